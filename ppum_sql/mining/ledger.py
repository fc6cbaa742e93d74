"""A worker's side of a search: the tasks that it claims, its threshold, its output and its step count."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.kernels import atomic_add, inlined
from ppum_sql.model.arrays import Int64s, PatternSet

STEPS, FOUND, THRESHOLD, FLOOR, LAST_TASK, EVICTED, OFFERED = range(7)
"""The places in `Ledger.counts`."""

STEPS_PER_TURN = 4_000_000
"""A kernel returns to Python after about this many steps, so that budgets and Ctrl-C take effect."""

_PATTERNS_PER_TURN = 1 << 15
_ITEMS_PER_TURN = 1 << 19


class Ledger(NamedTuple):
    """One worker's accounts. Only `ticket` and `best` are shared, and `best` is fixed while workers run.

    Under `top_k`, a task's threshold is the k-th greatest of `best` and the task's own offers. It thus
    never depends on what other threads do meanwhile, and neither does the number of steps.
    """

    counts: Int64s
    ticket: Int64s  # shape (1,): the next task
    best: Int64s  # the k best utilities of earlier waves, ascending, padded with the floor; else empty
    offers: Int64s  # a min-heap of the task's offers that displaced some of `best`
    found: PatternSet  # a buffer whose first `counts[FOUND]` patterns are filled

    @classmethod
    def open(cls, ticket: Int64s, best: Int64s, longest: int) -> Ledger:
        """An empty ledger with room for a pattern of `longest` items."""
        items = _ITEMS_PER_TURN + longest
        found = PatternSet(
            np.zeros(_PATTERNS_PER_TURN + 1, np.int64),
            np.empty(items, np.int32),
            np.zeros(items, np.int32),
            np.empty(_PATTERNS_PER_TURN, np.int64),
            np.empty(_PATTERNS_PER_TURN, np.int64),
        )
        return cls(np.zeros(OFFERED + 1, np.int64), ticket, best, np.empty_like(best), found)

    def drain(self) -> tuple[int, PatternSet]:
        """Hand over the steps and patterns since the last call."""
        steps, size = int(self.counts[STEPS]), int(self.counts[FOUND])
        self.counts[STEPS] = self.counts[FOUND] = 0
        offsets, items, elements, utility, support = self.found
        end = offsets[size]
        filled = (offsets[: size + 1], items[:end], elements[:end], utility[:size], support[:size])
        return steps, PatternSet._make(array.copy() for array in filled)


def enlarged(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    """The array if it has `needed` places, else a larger one that starts with its first `used`."""
    if needed <= len(array):
        return array
    larger = np.empty(max(needed, 2 * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger


@inlined
def replace_least(heap: Int64s, size: int, value: int) -> None:
    """Replace the least value of the min-heap `heap[:size]`."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = value


@inlined
def claim(ledger: Ledger) -> int:
    """Take the next task and reset the threshold for it. Returns -1 when the wave has none left."""
    counts = ledger.counts
    counts[THRESHOLD], counts[EVICTED], counts[OFFERED] = counts[FLOOR], 0, 0
    task = atomic_add(ledger.ticket, 0, 1)
    return task if task <= counts[LAST_TASK] else -1


@inlined
def offer(ledger: Ledger, utility: int) -> None:
    """Under `top_k`, count a pattern of a permitted length towards raising the threshold.

    Invariant: `best[EVICTED:]` and `offers[:OFFERED]` are together the k greatest utilities known.
    """
    counts, best, offers = ledger.counts, ledger.best, ledger.offers
    if len(best) == 0 or utility <= counts[THRESHOLD]:
        return
    place = counts[OFFERED]
    if counts[EVICTED] < len(best) and best[counts[EVICTED]] == counts[THRESHOLD]:
        counts[EVICTED] += 1
        counts[OFFERED] += 1
        while place > 0 and offers[(place - 1) >> 1] > utility:
            offers[place] = offers[(place - 1) >> 1]
            place = (place - 1) >> 1
        offers[place] = utility
    else:
        replace_least(offers, place, utility)
    counts[THRESHOLD] = offers[0]
    if counts[EVICTED] < len(best) and best[counts[EVICTED]] < offers[0]:
        counts[THRESHOLD] = best[counts[EVICTED]]


@inlined
def must_pause(ledger: Ledger) -> bool:
    """Whether the kernel has to return. If not, the buffer has room for one more pattern."""
    found = ledger.counts[FOUND]
    return bool(
        ledger.counts[STEPS] >= STEPS_PER_TURN
        or found == _PATTERNS_PER_TURN
        or ledger.found.offsets[found] > _ITEMS_PER_TURN
    )


@inlined
def record(ledger: Ledger, length: int, utility: int, support: int) -> int:
    """Add a pattern, and return where in `found.items` and `found.elements` the caller must write it."""
    found, index = ledger.found, ledger.counts[FOUND]
    found.offsets[index + 1] = found.offsets[index] + length
    found.utility[index], found.support[index] = utility, support
    ledger.counts[FOUND] += 1
    return int(found.offsets[index])
