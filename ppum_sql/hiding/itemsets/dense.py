"""The sums of `tree.totals`, 64 baskets at a time. That is several times quicker where each holds much of the tree."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets.purchases import GONE
from ppum_sql.kernels import atomic_load, bare_kernel, popcount
from ppum_sql.model.arrays import Int64s

if TYPE_CHECKING:
    from ppum_sql.hiding.itemsets.tree import Marked, Totals, Tree

LANES = 64  # a basket to each bit of a word


class _Lanes(NamedTuple):
    """For each item, or for each prefix of the current path, what the baskets at hand have of it."""

    held: Int64s  # a bit for each basket that holds it
    marked: Int64s  # and for each in which it has a marked purchase
    utility: Int64s  # shape (rows, LANES); arbitrary where it is not held

    @classmethod
    def of(cls, rows: int) -> _Lanes:
        return cls(np.zeros(rows, np.int64), np.zeros(rows, np.int64), np.zeros((rows, LANES), np.int64))


class _Scratch(NamedTuple):
    slots: Int64s  # each item's row in `items`; row 0 takes those that are not in the tree
    items: _Lanes
    path: _Lanes  # row 0 is the empty prefix
    spans: Int64s  # shape (prefixes, 2): its next child, and the end of its children
    counts: Int64s  # by lane


@bare_kernel
def _add(tree: Tree, marked: Marked, baskets: Int64s, sums: Totals, scratch: _Scratch, stop: Int64s) -> None:
    """Walk the tree depth first for each run of baskets, and leave out the subtrees that none of them reaches."""
    slots, items, path, spans, counts = scratch
    for first in range(0, len(baskets), LANES):
        if atomic_load(stop, 0):
            return
        for slot in range(len(items.held)):
            items.held[slot] = items.marked[slot] = 0
        lanes = min(LANES, len(baskets) - first)
        for lane in range(lanes):
            basket, counts[lane] = baskets[first + lane], 0
            for purchase in range(marked.offsets[basket], marked.offsets[basket + 1]):
                slot = slots[marked.items[purchase]]
                items.held[slot] |= (marked.utility[purchase] != GONE) << lane
                items.marked[slot] |= (marked.marks[purchase] != 0) << lane
                items.utility[slot, lane] = marked.utility[purchase]
        depth, path.held[0], spans[0, 0], spans[0, 1] = 0, -1, 0, tree.children[0]
        while depth >= 0:
            node = spans[depth, 0]
            if node == spans[depth, 1]:
                depth -= 1
                continue
            spans[depth, 0], slot = node + 1, slots[tree.items[node]]
            held, mark = path.held[depth] & items.held[slot], path.marked[depth] | items.marked[slot]
            if not held:
                continue
            before, own, pattern = path.utility[depth], items.utility[slot], tree.patterns[node]
            if pattern >= 0:
                found, total = held & mark, 0
                for lane in range(LANES):
                    total += (before[lane] + own[lane]) & -(found >> lane & 1)
                    counts[lane] += found >> lane & 1
                sums.utility[pattern] += total
                sums.support[pattern] += popcount(found)
            if tree.children[node] < tree.children[node + 1]:
                depth += 1
                path.held[depth], path.marked[depth], after = held, mark, path.utility[depth]
                spans[depth, 0], spans[depth, 1] = tree.children[node], tree.children[node + 1]
                for lane in range(LANES):
                    after[lane] = before[lane] + own[lane]
        for lane in range(lanes):
            sums.counts[baskets[first + lane]] = counts[lane]


def add_totals(tree: Tree, marked: Marked, baskets: Int64s, sums: Totals, stop: Int64s) -> None:
    """Add the baskets' occurrences to `sums`."""
    used = np.bincount(tree.items, minlength=len(tree.roots)) > 0
    levels, end = 2, tree.children[0]
    while end < len(tree.items):
        levels, end = levels + 1, tree.children[end]
    spans, counts = np.zeros((levels, 2), np.int64), np.zeros(LANES, np.int64)
    slots, items = np.where(used, np.cumsum(used), 0), _Lanes.of(int(used.sum()) + 1)
    _add(tree, marked, baskets, sums, _Scratch(slots, items, _Lanes.of(levels), spans, counts), stop)
