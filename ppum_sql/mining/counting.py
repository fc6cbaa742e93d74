"""The utility and support of given patterns, of any kind, in some baskets."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import numpy as np

from ppum_sql.kernels import atomic_load, bare_kernel, cores, i64, inlined, run_tasks, trailing_zeros, u64
from ppum_sql.model.arrays import Baskets, Int64s, PatternSet
from ppum_sql.model.search import Sums

_WORD = 64  # baskets at a time, one to a bit
_ABSENT = -(2**63)  # below any utility


def added(parts: Iterable[Sums]) -> Sums:
    """The sums of one `Count` over several sets of baskets, of which there is at least one."""
    return reduce(lambda total, part: tuple(a + b for a, b in zip(total, part, strict=True)), parts)


@inlined
def _best_occurrence(
    baskets: Baskets, basket: int, patterns: PatternSet, start: int, end: int, best: Int64s
) -> int:
    """The utility in a sequence of the pattern `start:end`, or `_ABSENT`.

    `best[n]` is the best occurrence of the pattern's first n items in the elements so far. Longer beginnings
    are extended first, so that no element serves twice.
    """
    best[0] = 0
    for length in range(1, end - start + 1):
        best[length] = _ABSENT
    low, last = baskets.offsets[basket], baskets.offsets[basket + 1]
    while low < last:
        high = low + 1
        while high < last and baskets.elements[high] == baskets.elements[low]:
            high += 1
        after = end
        while after > start:
            first = after - 1
            while first > start and patterns.elements[first - 1] == patterns.elements[first]:
                first -= 1
            if best[first - start] != _ABSENT:
                entry, value = first, best[first - start]
                for row in range(low, high):
                    if entry < after and baskets.items[row] == patterns.items[entry]:
                        value += baskets.utilities[row] if len(baskets.utilities) else 0
                        entry += 1
                if entry == after:
                    best[after - start] = max(best[after - start], value)
            after = first
        low = high
    return int(best[end - start])


@bare_kernel
def _add(
    baskets: Baskets,
    patterns: PatternSet,
    slots: tuple[Int64s, Int64s],
    scratch: tuple[Int64s, Int64s, Int64s],
    span: tuple[int, int],
    stop: Int64s,
) -> None:
    """Add a span of baskets to the patterns' figures. `slots` number the items, and the patterns' entries.

    For the 64 baskets at hand, `held` has the bits of those that hold each slot's item, and `values`, of shape
    (slots, 64), its utility where a bit is set. Slot 0 takes the items that no pattern has.
    """
    (of_item, of_entry), (held, values, best) = slots, scratch
    for first in range(span[0], span[1], _WORD):
        if atomic_load(stop, 0):
            return
        for slot in range(len(held)):
            held[slot] = 0
        for bit in range(min(_WORD, span[1] - first)):
            for row in range(baskets.offsets[first + bit], baskets.offsets[first + bit + 1]):
                slot = of_item[baskets.items[row]]
                held[slot] |= 1 << bit
                values[slot, bit] = baskets.utilities[row] if len(baskets.utilities) else 0
        for pattern in range(len(patterns.support)):
            start, end = patterns.offsets[pattern], patterns.offsets[pattern + 1]
            whole = i64(-1)
            for entry in range(u64(start), u64(end)):
                whole &= held[u64(of_entry[entry])]
            while whole:
                bit, value = trailing_zeros(whole), 0
                whole &= whole - 1
                if len(baskets.elements):
                    value = _best_occurrence(baskets, first + bit, patterns, start, end, best)
                else:
                    for entry in range(u64(start), u64(end)):
                        value += values[of_entry[entry], bit]
                if value != _ABSENT:
                    patterns.utility[pattern] += value if len(baskets.utilities) else 1
                    patterns.support[pattern] += 1


def count_figures(baskets: Baskets, patterns: PatternSet) -> Sums:
    """A `Count` of the patterns' utility and support. Where the baskets have no utilities, both are supports."""
    used = np.bincount(patterns.items, minlength=baskets.n_items) > 0
    of_item, n_slots = np.where(used, np.cumsum(used), 0), int(used.sum()) + 1
    slots, cuts = (of_item, of_item[patterns.items]), np.linspace(0, len(baskets.offsets) - 1, cores() + 1)

    def count(part: int, stop: Int64s) -> Sums:
        utility, support = np.zeros((2, patterns.size), np.int64)
        best = np.empty(patterns.lengths.max(initial=0) + 1, np.int64)
        scratch = np.empty(n_slots, np.int64), np.empty((n_slots, _WORD), np.int64), best
        sums, span = (
            patterns._replace(utility=utility, support=support),
            (int(cuts[part]), int(cuts[part + 1])),
        )
        _add(baskets, sums, slots, scratch, span, stop)
        return utility, support

    return added(run_tasks(count, len(cuts) - 1, len(baskets.items) * max(patterns.size, 1)))
