"""The kernel behind `PatternSet.ranked`. It is imported late, since it needs numba."""

from __future__ import annotations

import numpy as np

from ppum_sql.kernels import bare_kernel, inlined
from ppum_sql.model.arrays import Int64s, PatternSet


@inlined
def _precedes(patterns: PatternSet, one: int, other: int) -> bool:
    """The order of `PatternSet.keys`: by item, then by element, and a prefix before its extensions."""
    offsets, items, elements = patterns.offsets, patterns.items, patterns.elements
    length, other_length = offsets[one + 1] - offsets[one], offsets[other + 1] - offsets[other]
    for step in range(min(length, other_length)):
        a, b = offsets[one] + step, offsets[other] + step
        if items[a] != items[b]:
            return bool(items[a] < items[b])
        if elements[a] != elements[b]:
            return bool(elements[a] < elements[b])
    return bool(length < other_length)


@inlined
def _merge_sort(patterns: PatternSet, order: Int64s, spare: Int64s) -> None:
    width = 1
    while width < len(order):
        for start in range(0, len(order) - width, 2 * width):
            for step in range(width):
                spare[step] = order[start + step]
            left, right, end = 0, start + width, min(start + 2 * width, len(order))
            while left < width:
                place = right - width + left
                if right < end and _precedes(patterns, order[right], spare[left]):
                    order[place] = order[right]
                    right += 1
                else:
                    order[place] = spare[left]
                    left += 1
        width *= 2


@bare_kernel
def _arrange(patterns: PatternSet, figure: Int64s, order: Int64s, spare: Int64s, target: PatternSet) -> None:
    """Sort each run of `order` that ties on `figure`, and copy the patterns to `target` in that order."""
    end = filled = 0
    for rank in range(len(order)):
        if rank == end:
            while end < len(order) and figure[order[end]] == figure[order[rank]]:
                end += 1
            _merge_sort(patterns, order[rank:end], spare)
        index = order[rank]
        for entry in range(patterns.offsets[index], patterns.offsets[index + 1]):
            target.items[filled], target.elements[filled] = patterns.items[entry], patterns.elements[entry]
            filled += 1
        target.offsets[rank + 1] = filled
        target.utility[rank], target.support[rank] = patterns.utility[index], patterns.support[index]


def ranked(patterns: PatternSet, figure: Int64s) -> PatternSet:
    """The patterns by descending `figure`, then ascending items."""
    order = np.argsort(-figure)
    target = PatternSet._make(np.zeros_like(array) for array in patterns)
    _arrange(patterns, figure, order, np.empty_like(order), target)
    return target
