"""A prefix tree of itemsets, and the walk that finds those a basket holds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.hiding.itemsets.cells import GONE, Cells
from ppum_sql.hiding.itemsets.tasks import run_tasks
from ppum_sql.hiding.prefixes import prefixes
from ppum_sql.kernels import atomic_load, cores, kernel
from ppum_sql.model.arrays import Int32s, Int64s, PatternSet, offsets_of, owners

Masks = NDArray[np.uint32]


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


class Shelf(NamedTuple):
    """Baskets as the walk reads them. It reports only occurrences that hold a marked cell."""

    offsets: Int64s
    items: Int32s
    utility: Int64s  # `GONE` for a deleted cell
    marks: Masks

    @classmethod
    def of(cls, cells: Cells, utility: Int64s, marks: NDArray[np.generic] | None = None) -> Shelf:
        """Without `marks`, every cell is marked."""
        masks = np.ones(len(utility), np.uint32) if marks is None else marks.astype(np.uint32, copy=False)
        return cls(cells.offsets, cells.items, utility, masks)


class Occurrences(NamedTuple):
    """The itemsets in the n-th walked basket are entries `offsets[n]:offsets[n + 1]`."""

    offsets: Int64s
    patterns: Int32s
    utility: Int64s
    marks: Masks  # the union of its cells' marks


class Tally(NamedTuple):
    """Sums over the occurrences in the walked baskets."""

    utility: Int64s  # of each itemset
    support: Int64s  # of each itemset
    held: Int64s  # how many itemsets each basket holds


@kernel
def _walk(tree: Tree, shelf: Shelf, baskets: Int64s, sums: Tally, found: Occurrences, stop: Int64s) -> None:
    """Add the baskets' occurrences to `sums`, and list them in `found` unless its offsets are empty.

    The queue holds the nodes whose whole path lies in the basket, each once, so it cannot outgrow the tree.
    `cell_of` holds -1 for every item between baskets.
    """
    cell_of = np.full(len(tree.roots), -1, np.int64)
    nodes = np.empty(len(tree.items), np.int64)
    utility = np.empty(len(tree.items), np.int64)
    marks = np.empty(len(tree.items), np.uint32)
    listing = len(found.offsets) > 0
    for index in range(len(baskets)):
        if atomic_load(stop, 0):
            return
        first, last = shelf.offsets[baskets[index]], shelf.offsets[baskets[index] + 1]
        tail = 0
        for cell in range(first, last):
            if shelf.utility[cell] != GONE:
                cell_of[shelf.items[cell]] = cell
                root = tree.roots[shelf.items[cell]]
                if root >= 0:
                    nodes[tail], utility[tail], marks[tail] = root, shelf.utility[cell], shelf.marks[cell]
                    tail += 1
        head = held = 0
        while head < tail:
            node, value, mark = nodes[head], utility[head], marks[head]
            head += 1
            for child in range(tree.children[node], tree.children[node + 1]):
                cell = cell_of[np.uint32(tree.items[np.uint64(child)])]
                if cell >= 0:
                    nodes[tail] = child
                    utility[tail], marks[tail] = value + shelf.utility[cell], mark | shelf.marks[cell]
                    tail += 1
            pattern = tree.patterns[node]
            if pattern >= 0 and mark:
                sums.utility[pattern] += value
                sums.support[pattern] += 1
                if listing:
                    at = found.offsets[index] + held
                    found.patterns[at], found.utility[at], found.marks[at] = pattern, value, mark
                held += 1
        sums.held[index] = held
        for cell in range(first, last):
            cell_of[shelf.items[cell]] = -1


def _room_for(offsets: Int64s, count: int) -> Occurrences:
    return Occurrences(
        offsets, np.empty(count, np.int32), np.empty(count, np.int64), np.empty(count, np.uint32)
    )


def _walk_all(tree: Tree, shelf: Shelf, baskets: Int64s, found: Occurrences) -> Tally:
    steps = len(baskets) * min(len(tree.items), 2000)
    parts = cores() if steps > 1_000_000 else 1
    held = np.zeros(len(baskets), np.int64)

    def task(part: int, stop: Int64s) -> Tally:
        mine = baskets[part::parts].copy()
        sums = Tally(np.zeros(tree.size, np.int64), np.zeros(tree.size, np.int64), np.zeros_like(mine))
        _walk(tree, shelf, mine, sums, found._replace(offsets=found.offsets[part::parts].copy()), stop)
        held[part::parts] = sums.held
        return sums

    total, *rest = run_tasks(task, parts, steps)
    for sums in rest:
        total.utility[:] += sums.utility
        total.support[:] += sums.support
    return total._replace(held=held)


def tally(tree: Tree, shelf: Shelf, baskets: Int64s) -> Tally:
    """Sum the occurrences in the given baskets."""
    return _walk_all(tree, shelf, baskets, _room_for(np.zeros(0, np.int64), 0))


def occurrences(tree: Tree, shelf: Shelf, baskets: Int64s, held: Int64s | None = None) -> Occurrences:
    """List the occurrences in the given baskets. `held`, from an earlier tally, saves counting them."""
    offsets = offsets_of(tally(tree, shelf, baskets).held if held is None else held)
    found = _room_for(offsets, offsets[-1])
    _walk_all(tree, shelf, baskets, found)
    return found


def losses(tree: Tree, cells: Cells, utility: Int64s) -> Int64s:
    """How much each itemset loses when the cells get the given utilities."""
    edited = utility != cells.top
    baskets = cells.baskets_of(edited)
    before = Shelf.of(cells, cells.top, edited)
    return (
        tally(tree, before, baskets).utility - tally(tree, before._replace(utility=utility), baskets).utility
    )
