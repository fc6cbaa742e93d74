"""A worker's side of any search: the tasks that it claims, its threshold, its output and its step count."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import atomic_add, inlined
from ppum_sql.mining.storage import insert, integers, replace_least
from ppum_sql.model.arrays import Int64s, PatternSet

_STEPS_PER_TURN = 4_000_000  # some milliseconds, after which the budget and Ctrl-C take effect
_PATTERNS_PER_TURN, _ITEMS_PER_TURN = 1 << 15, 1 << 19  # a buffer of 5 MB, which makes a pause rare
_STATE = integers("steps", "found", "threshold", "floor", "last_task", "evicted", "offered")


class Status(IntEnum):
    """Why a search's kernel returned to Python, which ends its turn."""

    DONE, PAUSED, NEEDS_ROOM, TOO_DEEP = range(4)


class Worker(NamedTuple):
    """One thread's state. Only `next_task` and `best` are shared, and `best` is fixed while workers run.

    Under `top_k`, a task's threshold is the k-th greatest of `best` and the task's own offers. It thus
    never depends on what other threads do meanwhile, and neither does the number of steps.
    """

    state: np.void  # a `_STATE`; each task's threshold starts at `floor`
    next_task: Int64s  # shape (1,)
    best: Int64s  # the k best utilities of earlier waves, ascending, padded with the floor; else empty
    offers: Int64s  # a min-heap of the task's offers that displaced some of `best`
    found: PatternSet  # a buffer whose first `state["found"]` patterns are filled

    @classmethod
    def empty(cls, next_task: Int64s, best: Int64s, longest: int) -> Worker:
        """A worker with room for a pattern of `longest` items."""
        items, elements = np.zeros((2, _ITEMS_PER_TURN + longest), np.int32)
        offsets, utility, support = np.zeros((3, _PATTERNS_PER_TURN + 1), np.int64)
        found = PatternSet(offsets, items, elements, utility, support)
        return cls(np.zeros(1, _STATE)[0], next_task, best, np.empty_like(best), found)

    def drain(self) -> tuple[int, PatternSet]:
        """Hand over the steps and patterns since the last call."""
        steps, size = int(self.state["steps"]), int(self.state["found"])
        self.state["steps"] = self.state["found"] = 0
        offsets, items, elements, utility, support = self.found
        end = offsets[size]
        filled = (offsets[: size + 1], items[:end], elements[:end], utility[:size], support[:size])
        return steps, PatternSet._make(array.copy() for array in filled)


@inlined
def claim(worker: Worker) -> int:
    """Take the next task and reset the threshold for it. Returns -1 when the wave has none left."""
    state = worker.state
    state["threshold"], state["evicted"], state["offered"] = state["floor"], 0, 0
    task = atomic_add(worker.next_task, 0, 1)
    return task if task <= state["last_task"] else -1


@inlined
def offer(worker: Worker, utility: int) -> None:
    """Under `top_k`, count a pattern of a permitted length towards raising the threshold.

    Invariant: `best[evicted:]` and `offers[:offered]` are together the k greatest utilities known.
    """
    state, best, offers = worker.state, worker.best, worker.offers
    if len(best) == 0 or utility <= state["threshold"]:
        return
    if state["evicted"] < len(best) and best[state["evicted"]] == state["threshold"]:
        insert(offers, state["offered"], utility)
        state["evicted"] += 1
        state["offered"] += 1
    else:
        replace_least(offers, state["offered"], utility)
    state["threshold"] = min(offers[0], best[state["evicted"]]) if state["evicted"] < len(best) else offers[0]


@inlined
def must_pause(worker: Worker) -> bool:
    """Whether the kernel has to return. If not, the buffer has room for one more pattern."""
    found = worker.state["found"]
    full = found == _PATTERNS_PER_TURN or worker.found.offsets[found] > _ITEMS_PER_TURN
    return bool(full or worker.state["steps"] >= _STEPS_PER_TURN)


@inlined
def record(worker: Worker, length: int, utility: int, support: int) -> int:
    """Add a pattern, and return where in `found.items` and `found.elements` the caller must write it."""
    found, index = worker.found, worker.state["found"]
    found.offsets[index + 1] = found.offsets[index] + length
    found.utility[index], found.support[index] = utility, support
    worker.state["found"] += 1
    return int(found.offsets[index])
