"""The baskets that may take a line, and finding those among them that suit one."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets.purchases import GONE
from ppum_sql.hiding.itemsets.tree import Marked, Occurrences, Tree, occurrences, totals
from ppum_sql.hiding.moves import tuning as tuned
from ppum_sql.model.arrays import (
    Bools,
    Floats,
    Int32s,
    Int64s,
    PatternSet,
    gather,
    grouped,
    offsets_of,
    owners,
)
from ppum_sql.model.lift import GroupSecrets
from ppum_sql.model.plan import Targets


class Movers(NamedTuple):
    """Lines that have left their baskets."""

    item: Int32s
    utility: Int64s
    group: Int64s
    size: Int64s  # the purchases that its basket had

    def take(self, chosen: Int64s) -> Movers:
        return Movers(self.item[chosen], self.utility[chosen], self.group[chosen], self.size[chosen])


class Pool:
    """`Targets` as the moves so far have left them. A purchase that has left is `GONE`, and may not come back."""

    def __init__(self, targets: Targets, n_items: int) -> None:
        self.targets, self.n_items = targets, n_items
        self.size = len(targets.groups)
        self.keys = owners(targets.offsets) * n_items + targets.items  # ascending
        self._terms: dict[int, Bools] = {}

    @cached_property
    def sizes(self) -> Int64s:
        return np.diff(self.targets.offsets)

    @cached_property
    def worths(self) -> Int64s:
        """The most that each basket can add to an itemset."""
        return np.diff(offsets_of(np.maximum(self.targets.utility, 0))[self.targets.offsets])

    def _find(self, baskets: Int64s, items: Int32s) -> tuple[Int64s, Bools]:
        """Where each purchase is or would be, and whether it is there."""
        keys = baskets * self.n_items + items
        places = self.keys.searchsorted(keys)
        return places, self.keys.take(places, mode="clip") == keys

    def lacks(self, baskets: Int64s, items: Int32s) -> Bools:
        return ~self._find(baskets, items)[1]

    def terms_held(self, groups: GroupSecrets, index: int) -> Bools:
        """Shape (terms, baskets), for one group secret."""
        if index not in self._terms:
            offsets, items, utility, _ = self.targets[:4]
            self._terms[index] = groups.held(index, offsets, np.where(utility == GONE, -1, items))
        return self._terms[index]

    def without(self, baskets: Int64s, items: Int32s, amounts: Int64s, is_gone: Bools) -> Pool:
        """The pool once some lines have left it, of which some were the last of their purchase."""
        utility, places = self.targets.utility.copy(), self._find(baskets, items)[0]
        np.subtract.at(utility, places, amounts)
        utility[places[is_gone]] = GONE
        return Pool(self.targets._replace(utility=utility), self.n_items)

    def joined(self, baskets: Int64s, movers: Movers) -> Pool:
        order = np.lexsort((movers.item, baskets))
        targets, places = self.targets, self._find(baskets[order], movers.item[order])[0]
        grown = targets._replace(
            offsets=targets.offsets + offsets_of(np.bincount(baskets, minlength=self.size)),
            items=np.insert(targets.items, places, movers.item[order]),
            utility=np.insert(targets.utility, places, movers.utility[order]),
        )
        return Pool(grown, self.n_items)

    def gains(self, tree: Tree, baskets: Int64s, movers: Movers, with_held: bool = False) -> Occurrences:
        """For each pair of a basket and a line, the occurrences that the line would complete there, or all."""
        offsets, rows = gather(self.targets.offsets, baskets)
        ends, is_replaced = offsets[1:], self.targets.items[rows] == movers.item[owners(offsets)]
        items = np.insert(self.targets.items[rows], ends, movers.item)
        utility = np.insert(np.where(is_replaced, GONE, self.targets.utility[rows]), ends, movers.utility)
        marks = np.insert(np.full(len(rows), with_held, np.uint32), ends, 1)
        return occurrences(tree, Marked(offsets + np.arange(len(offsets)), items, utility, marks))

    def span(self, groups: Int64s) -> tuple[Int64s, Int64s]:
        """The first basket of each group, and the one after its last."""
        return self.targets.groups.searchsorted(groups), self.targets.groups.searchsorted(groups, "right")

    @cached_property
    def _by_size(self) -> tuple[Int64s, Int64s]:
        keys = self.targets.groups * (self.n_items + 1) + self.sizes
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def alike(self, movers: Movers, draws: Floats) -> Int64s:
        """For each line, a basket of its group that it would bring near the size of the one that it left, or -1."""
        keys, order = self._by_size
        wanted, (first, end) = movers.group * (self.n_items + 1) + movers.size - 1, self.span(movers.group)
        reach = tuned.SIZE_SPREAD * tuned.BLIND
        low = np.maximum(keys.searchsorted(wanted) - reach, first)
        high = np.minimum(keys.searchsorted(wanted, "right") + reach, end)
        return np.where(
            high > low, order.take(low + (draws * (high - low)).astype(np.int64), mode="clip"), -1
        )

    def any_of(self, movers: Movers, draws: Floats) -> Int64s:
        """For each line, any basket of its group, or -1."""
        first, end = self.span(movers.group)
        return np.where(end > first, first + (draws * (end - first)).astype(np.int64), -1)

    def holding(self, itemsets: PatternSet, random: np.random.Generator) -> Int64s:
        """Ascending keys, itemset × `size` + basket, of where the itemsets occur: in all baskets, or in a sample."""
        tree, (offsets, items, utility, _) = Tree.of(itemsets, self.n_items), self.targets[:4]
        marks = np.ones(len(items), np.uint32)
        probed = totals(
            tree, Marked(offsets, items, utility, marks), random.integers(self.size, size=tuned.PROBE)
        )
        share = tuned.ENTRIES / (self.size * (probed.counts.mean() + self.sizes.mean()))
        baskets = np.flatnonzero(random.random(self.size) < share)
        offsets, rows = gather(offsets, baskets)
        found = occurrences(tree, Marked(offsets, items[rows], utility[rows], marks[rows]))
        _, order = grouped(found.patterns)
        return found.patterns[order].astype(np.int64) * self.size + baskets[owners(found.offsets)[order]]
