"""A prefix tree of itemsets, and the walk that finds those a basket holds."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.hiding.itemsets.dense import add_totals
from ppum_sql.hiding.itemsets.purchases import GONE, Purchases
from ppum_sql.hiding.prefixes import in_parts, prefixes
from ppum_sql.kernels import atomic_load, kernel, u32, u64
from ppum_sql.model.arrays import Int32s, Int64s, Lines, PatternSet, offsets_of, owners
from ppum_sql.model.kind import Measure

Masks = NDArray[np.uint32]

_NODES_WALKED = 2000  # a guess at how much of a large tree one basket reaches
_DENSE_PAIRS = 50_000_000  # of a basket and a node: fewer do not repay compiling the dense walk
_DENSE_SHARE, _PROBED = 0.04, 32  # it is quicker if so many baskets hold on average this much of the tree


class Tree(NamedTuple):
    """Nodes level by level. Node n's children are `children[n]:children[n + 1]`.

    Items that few itemsets share come first on a path, which keeps the lists of children short.
    """

    roots: Int32s  # the first-level node of each item, or -1
    children: Int64s
    items: Int32s
    patterns: Int32s  # the itemset that ends at each node, or -1
    size: int  # the number of itemsets

    @classmethod
    def of(cls, patterns: PatternSet, n_items: int) -> Tree:
        """The tree of distinct itemsets."""
        by_use = np.argsort(np.bincount(patterns.items, minlength=n_items), kind="stable").astype(np.int32)
        place = np.empty(n_items, np.int64)
        place[by_use] = np.arange(n_items)
        paths = np.sort(owners(patterns.offsets) * n_items + place[patterns.items]) % n_items
        parents, places, node = prefixes(patterns.offsets, paths)
        count = len(parents)
        children = np.searchsorted(parents, np.arange(count + 1))
        items = by_use[places]
        roots, ends = np.full(n_items, -1, np.int32), np.full(count, -1, np.int32)
        roots[items[: children[0]]] = np.arange(children[0])
        ends[node] = np.arange(patterns.size)
        return cls(roots, children, items, ends, patterns.size)


class Marked(NamedTuple):
    """Baskets as the walk reads them. It reports only occurrences that hold a marked purchase."""

    offsets: Int64s
    items: Int32s
    utility: Int64s  # `GONE` for a deleted purchase
    marks: Masks

    @classmethod
    def of(cls, purchases: Purchases, utility: Int64s, marks: NDArray[np.generic] | None = None) -> Marked:
        """Without `marks`, every purchase is marked."""
        masks = np.ones(len(utility), np.uint32) if marks is None else marks.astype(np.uint32, copy=False)
        return cls(purchases.offsets, purchases.items, utility, masks)


class Occurrences(NamedTuple):
    """The itemsets in basket b are entries `offsets[b]:offsets[b + 1]`."""

    offsets: Int64s
    patterns: Int32s
    utility: Int64s
    marks: Masks  # the union of its purchases' marks


class Totals(NamedTuple):
    """Sums over the occurrences in the walked baskets."""

    utility: Int64s  # of each itemset
    support: Int64s  # of each itemset
    counts: Int64s  # how many itemsets each basket holds


@kernel
def _walk(
    tree: Tree, marked: Marked, baskets: Int64s, sums: Totals, found: Occurrences, stop: Int64s
) -> None:
    """Add the baskets' occurrences to `sums`, and list them in `found` unless its offsets are empty.

    The queue holds the nodes whose whole path lies in the basket, each once, so it cannot outgrow the tree.
    `purchase_of` holds -1 for every item between baskets.
    """
    purchase_of = np.full(len(tree.roots), -1, np.int64)
    nodes = np.empty(len(tree.items), np.int64)
    utility = np.empty(len(tree.items), np.int64)
    marks = np.empty(len(tree.items), np.uint32)
    listing = len(found.offsets) > 0
    for basket in baskets:
        if atomic_load(stop, 0):
            return
        first, last = marked.offsets[basket], marked.offsets[basket + 1]
        tail = 0
        for purchase in range(first, last):
            if marked.utility[purchase] != GONE:
                purchase_of[marked.items[purchase]] = purchase
                root = tree.roots[marked.items[purchase]]
                if root >= 0:
                    nodes[tail] = root
                    utility[tail], marks[tail] = marked.utility[purchase], marked.marks[purchase]
                    tail += 1
        head = count = 0
        while head < tail:
            node, value, mark = nodes[head], utility[head], marks[head]
            head += 1
            for child in range(tree.children[node], tree.children[node + 1]):
                purchase = purchase_of[u32(tree.items[u64(child)])]
                if purchase >= 0:
                    nodes[tail], utility[tail] = child, value + marked.utility[purchase]
                    marks[tail] = mark | marked.marks[purchase]
                    tail += 1
            pattern = tree.patterns[node]
            if pattern >= 0 and mark:
                sums.utility[pattern] += value
                sums.support[pattern] += 1
                if listing:
                    at = found.offsets[basket] + count
                    found.patterns[at], found.utility[at], found.marks[at] = pattern, value, mark
                count += 1
        sums.counts[basket] = count
        for purchase in range(first, last):
            purchase_of[marked.items[purchase]] = -1


def _room_for(offsets: Int64s, count: int) -> Occurrences:
    return Occurrences(offsets, *(np.empty(count, dtype) for dtype in ("i4", "i8", "u4")))


def totals(
    tree: Tree, marked: Marked, baskets: Int64s | None = None, into: Occurrences | None = None
) -> Totals:
    """Sum the occurrences in the given baskets, or in all. `into` has room to list them."""
    counts, found = np.zeros(len(marked.offsets) - 1, np.int64), into or _room_for(np.zeros(0, np.int64), 0)
    baskets = np.arange(len(counts)) if baskets is None else baskets
    nodes, is_dense = len(tree.items), False

    def work(mine: Int64s, stop: Int64s) -> Totals:
        sums = Totals(np.zeros(tree.size, np.int64), np.zeros(tree.size, np.int64), counts)
        if is_dense:
            add_totals(tree, marked, mine, sums, stop)
        else:
            _walk(tree, marked, mine, sums, found, stop)
        return sums

    if into is None and len(baskets) * nodes > _DENSE_PAIRS:
        probed = baskets[:: len(baskets) // _PROBED + 1].copy()
        is_dense = work(probed, np.zeros(1, np.int64)).counts[probed].mean() > _DENSE_SHARE * nodes
    total, *rest = in_parts(work, baskets, len(baskets) * min(nodes, _NODES_WALKED))
    for sums in rest:
        total.utility[:] += sums.utility
        total.support[:] += sums.support
    return total


def occurrences(tree: Tree, marked: Marked) -> Occurrences:
    """List the occurrences in every basket."""
    offsets = offsets_of(totals(tree, marked).counts)
    found = _room_for(offsets, offsets[-1])
    totals(tree, marked, into=found)
    return found


def in_blocks(tree: Tree, marked: Marked, most: int) -> Iterator[tuple[slice, Occurrences]]:
    """Runs of baskets with their occurrences: about `most` at a time."""
    offsets = offsets_of(totals(tree, marked).counts)
    starts = np.flatnonzero(np.diff(offsets[:-1] // most, prepend=-1))
    for first, end in pairwise([*starts.tolist(), len(offsets) - 1]):
        found = _room_for(offsets[first : end + 1] - offsets[first], offsets[end] - offsets[first])
        totals(tree, marked._replace(offsets=marked.offsets[first : end + 1]), into=found)
        yield slice(first, end), found


def losses(tree: Tree, purchases: Purchases, utility: Int64s) -> Int64s:
    """How much each itemset loses when the purchases get the given utilities."""
    edited = utility != purchases.full
    baskets = purchases.baskets_of(edited)
    before, after = Marked.of(purchases, purchases.full, edited), Marked.of(purchases, utility, edited)
    return totals(tree, before, baskets).utility - totals(tree, after, baskets).utility


def utilities(_: Measure, lines: Lines, patterns: PatternSet) -> Int64s:
    purchases = Purchases.of(lines)
    return totals(Tree.of(patterns, lines.n_items), Marked.of(purchases, purchases.full)).utility


def containments(inner: PatternSet, outer: PatternSet) -> Int64s:
    n_items, rows = 1 + int(max(inner.items.max(initial=0), outer.items.max(initial=0))), len(outer.items)
    as_baskets = Marked(outer.offsets, outer.items, np.zeros(rows, np.int64), np.ones(rows, np.uint32))
    found = occurrences(Tree.of(inner, n_items), as_baskets)
    return np.column_stack([found.patterns, owners(found.offsets)])
