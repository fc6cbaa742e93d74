"""Lift: how many times as often an itemset occurs as chance would have it.

Each item gives a rule from the other items to it, whose lift is

    support(itemset) × baskets ÷ (support(the other items) × support(the item))

and the itemset's lift is the least of these. One that occurs nowhere has 0, and a single item has none.
A group counts as one item, which a basket holds if it holds any member.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ppum_sql.model.arrays import (
    Bools,
    Floats,
    Int32s,
    Int64s,
    PatternSet,
    count_in,
    gather,
    offsets_of,
    owners,
)


def rests(itemsets: PatternSet, entries: Int64s) -> PatternSet:
    """For each of some entries, its itemset without that item. Their figures mean nothing."""
    offsets, rows = gather(itemsets.offsets, owners(itemsets.offsets)[entries])
    items = itemsets.items[rows[rows != entries[owners(offsets)]]]
    return PatternSet(offsets_of(np.diff(offsets) - 1), items, np.zeros_like(items), entries, entries)


class GroupSecrets(NamedTuple):
    """Secrets that name groups. Their *terms*, each a group or an item, have codes from `first`, past all items.

    A secret's terms share no item. A *member* of it is an itemset with one item of each term.
    """

    patterns: PatternSet
    members: Sequence[Int32s]  # by term
    first: int

    @property
    def size(self) -> int:
        return self.patterns.size

    def items_of(self, code: int) -> Int32s:
        """Those that a term's code stands for, or an item's."""
        return self.members[code - self.first] if code >= self.first else np.array([code], np.int32)

    def terms(self, index: int) -> list[Int32s]:
        return [self.items_of(code) for code in self.patterns.items_of(index).tolist()]

    def after(self, itemsets: PatternSet) -> PatternSet:
        """The itemsets, and then these secrets."""
        return PatternSet.join([itemsets, self.patterns])

    def with_members(self, itemsets: PatternSet) -> PatternSet:
        """The itemsets, and then each term's items as one more."""
        return PatternSet.join([itemsets, PatternSet.of([own.tolist()] for own in self.members)])

    def held(self, index: int, offsets: Int64s, items: Int32s) -> Bools:
        """Shape (terms, runs): which of one secret's terms each run of items holds."""
        return np.array([count_in(offsets, np.isin(items, own)) > 0 for own in self.terms(index)])

    def within(self, itemsets: PatternSet) -> Bools:
        """Which itemsets contain a member of any of the secrets."""
        found = np.zeros(itemsets.size, np.bool_)
        for index in range(self.size):
            found |= self.held(index, itemsets.offsets, itemsets.items).all(axis=0)
        return found

    def are_members(self, itemsets: PatternSet, index: int | None = None) -> Bools:
        """Which itemsets are members of one secret, or by default of any."""
        found = np.zeros(itemsets.size, np.bool_)
        for n in range(self.size) if index is None else [index]:
            held = self.held(n, itemsets.offsets, itemsets.items)
            found |= held.all(axis=0) & (itemsets.lengths == len(held))
        return found


NO_GROUPS = GroupSecrets(PatternSet.of([]), (), 2**31)


class Rules(NamedTuple):
    """The supports behind some itemsets' lifts. `item` and `rest` have an entry for each item of each itemset."""

    offsets: Int64s
    support: Int64s
    item: Int64s
    rest: Int64s  # of the itemset without that item
    baskets: int

    @classmethod
    def of(cls, itemsets: PatternSet, baskets: int, count: Callable[[PatternSet], Int64s]) -> Rules:
        """`itemsets` carry their supports, and `count` gives those of any distinct others."""
        owner = owners(itemsets.offsets)
        entries = np.flatnonzero(itemsets.lengths[owner] > 1)
        items = itemsets.items[entries]
        singles = PatternSet(np.arange(len(items) + 1), items, np.zeros_like(items), entries, entries)
        parts, inverse = PatternSet.join([singles, rests(itemsets, entries)]).distinct()
        item, rest = np.zeros((2, len(owner)), np.int64)
        item[entries], rest[entries] = count(parts)[inverse].reshape(2, -1)
        return cls(itemsets.offsets, itemsets.support, item, rest, baskets)

    def _chance(self) -> Floats:
        return np.maximum.reduceat(self.item * self.rest.astype(np.float64), self.offsets[:-1])

    def expected(self) -> Floats:
        """The support at which each itemset would have a lift of 1."""
        return self._chance() / max(self.baskets, 1)

    def lifts(self) -> Floats:
        """NaN for a single item."""
        lifts = self.support * float(self.baskets) / np.maximum(self._chance(), 1)
        return np.where(np.diff(self.offsets) > 1, lifts, np.nan)

    def exact(self, index: int) -> Fraction:
        """One itemset's lift, with 0 for a single item."""
        span = slice(self.offsets[index], self.offsets[index + 1])
        chance = max(a * b for a, b in zip(self.item[span].tolist(), self.rest[span].tolist(), strict=True))
        return Fraction(int(self.support[index]) * self.baskets, chance) if chance else Fraction(0)

    def above(self, limit: Fraction) -> list[int]:
        return [index for index in range(len(self.support)) if self.exact(index) > limit]


def sides(sequences: PatternSet) -> tuple[PatternSet, PatternSet]:
    """The two sides of each sequence's rule: all but its last item, and that item. None may be a single item."""
    is_last = np.zeros(len(sequences.items), np.bool_)
    is_last[sequences.offsets[1:] - 1] = True
    offsets, ends = offsets_of(sequences.lengths - 1), sequences.items[is_last]
    return (
        sequences._replace(
            offsets=offsets, items=sequences.items[~is_last], elements=sequences.elements[~is_last]
        ),
        sequences._replace(offsets=np.arange(len(ends) + 1), items=ends, elements=np.zeros_like(ends)),
    )
