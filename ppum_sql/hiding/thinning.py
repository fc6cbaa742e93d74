"""A ceiling on lift: taking each secret apart in a fair sample of its baskets.

Lowering a quantity leaves lift as it is, so a purchase goes whole. A secret has two items or more, so no
basket is emptied. A group is thinned as one item, whose lines are those of all its members.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from ppum_sql.model.arrays import Bools, Floats, Int64s, Lines, PatternSet, count_in, gather, grouped, owners
from ppum_sql.model.lift import Rules
from ppum_sql.model.plan import Goal

_GOLDEN = (5**0.5 - 1) / 2  # multiples of it, modulo 1, are spread as evenly as any can be
_COVER_DEPTH = 0.2  # cover draws a ceiling down to this share under the limit, so that none sits just at it


class Thinner:
    """Lowers the lifts of `goal.limited`. `rules` are theirs in the whole table, with the units of `lines`.

    If what goes from the units `moved_from` is moved to other baskets, no single item's support falls.
    A secret with less support than its entry in `fewest` counts as having no lift.
    """

    def __init__(
        self,
        lines: Lines,
        goal: Goal,
        rules: Rules,
        moved_from: Int64s | None,
        fewest: Floats | None = None,
    ) -> None:
        secrets, protect, self.goal, self.groups = goal.limited, goal.protect, goal, goal.groups
        self.lines, self.secrets, self.rules, self.moved_from = lines, secrets, rules, moved_from
        self.fewest = np.ones(secrets.size) if fewest is None else fewest
        self.basket = owners(lines.offsets)
        self.by_item = grouped(lines.items, lines.n_items)
        self.precious = np.zeros(len(lines.items), np.bool_)  # the lines of protected occurrences
        for index in range(protect.size):
            own, holds = self._holding(protect.items_of(index).tolist(), lines.units)
            for found in own:
                self.precious[found] |= holds[:, self.basket[found]].all(axis=0)
        self.outside = {  # what the baskets that are not among the lines add to each support
            index: self._supports(index) - self._supports_within(index, lines.units)
            for index in np.flatnonzero(secrets.lengths > 1).tolist()
        }

    def _holding(self, items: list[int], units: Int64s) -> tuple[list[Int64s], Bools]:
        """Each item's lines that have units, and which baskets hold each item, with shape (items, baskets)."""
        offsets, rows = self.by_item
        own = [rows[gather(offsets, self.groups.items_of(item))[1]] for item in items]
        own = [found[units[found] > 0] for found in own]
        holds = np.zeros((len(items), len(self.lines.offsets) - 1), np.bool_)
        for row, found in zip(holds, own, strict=True):
            row[self.basket[found]] = True
        return own, holds

    def _supports(self, index: int) -> Int64s:
        """Shape (3, items): the supports of the secret, of each item, and of the rest without it."""
        rules = self.rules
        span = slice(rules.offsets[index], rules.offsets[index + 1])
        return np.array(np.broadcast_arrays(rules.support[index], rules.item[span], rules.rest[span]))

    def _supports_within(self, index: int, units: Int64s) -> Int64s:
        _, holds = self._holding(self.secrets.items_of(index).tolist(), units)
        held = holds.sum(axis=0)
        whole, rests = (held == len(holds)).sum(), (held - holds == len(holds) - 1).sum(axis=1)
        return np.array(np.broadcast_arrays(whole, holds.sum(axis=1), rests))

    def _thin_one(
        self, index: int, units: Int64s, baskets: int, limit: Fraction, depth: float, draw: float
    ) -> bool:
        """If the secret's lift exceeds the limit, delete purchases from `units`. Tell whether it still does."""
        (support, *_), item, rest = (self.outside[index] + self._supports_within(index, units)).tolist()
        leaves = rest_leaves = self.moved_from is None
        if self.moved_from is not None:
            _, item, singles = (self.outside[index] + self._supports_within(index, self.moved_from)).tolist()
            rest, rest_leaves = (singles, False) if len(item) == 2 else (rest, True)

        def chance(victim: int | None = None) -> int:
            """The greatest of support(item) × support(rest), once the victim has left one more basket."""
            gone = victim is not None and rest_leaves
            pairs = enumerate(zip(item, rest, strict=True))
            return int(
                max((a - (leaves and n == victim)) * (b - (gone and n != victim)) for n, (a, b) in pairs)
            )

        def exceeds(ceiling: Fraction) -> bool:
            is_above = support * baskets * ceiling.denominator > chance() * ceiling.numerator
            return bool(is_above and support >= self.fewest[index])

        if exceeds(limit):
            ceiling = limit * Fraction(1 - _COVER_DEPTH * depth)
            own, holds = self._holding(self.secrets.items_of(index).tolist(), units)
            order, reluctance = self._candidates(own, holds, self._spared(index, units), units, draw)
            doomed = np.zeros_like(holds)
            for basket, costs in zip(order.tolist(), reluctance.T.tolist(), strict=True):
                cheapest = [n for n, cost in enumerate(costs) if cost == min(costs)]
                victim = max(cheapest if leaves else sorted(cheapest, key=item.__getitem__), key=chance)
                doomed[victim, basket] = True
                support, item[victim] = support - 1, item[victim] - leaves
                rest = [count - (rest_leaves and n != victim) for n, count in enumerate(rest)]
                if not exceeds(ceiling):
                    break
            for row, found in zip(doomed, own, strict=True):
                units[found[row[self.basket[found]]]] = 0
        return exceeds(limit)

    def _spared(self, index: int, units: Int64s) -> Bools:
        """The baskets that a group secret takes last: those of its members that were thinned before it."""
        plain, spared = self.goal.sensitive, np.zeros(len(self.lines.offsets) - 1, np.bool_)
        if index >= plain.size:
            for member in np.flatnonzero(self.groups.are_members(plain, index - plain.size)).tolist():
                spared |= self._holding(plain.items_of(member).tolist(), units)[1].all(axis=0)
        return spared

    def _candidates(
        self, own: list[Int64s], holds: Bools, spared: Bools, units: Int64s, draw: float
    ) -> tuple[Int64s, Int64s]:
        """The baskets that can lose the secret, and for each item there 0, 1 if it is protected or 2 if fixed.

        Any first few of them are spread evenly over the secret's utilities, so those left look as before.
        """
        reluctance, worth = np.zeros(holds.shape, np.int64), np.zeros(holds.shape[1])
        for row, found in zip(reluctance, own, strict=True):
            np.maximum.at(
                row, self.basket[found], np.where(self.lines.editable[found], self.precious[found], 2)
            )
            worth += np.bincount(
                self.basket[found], units[found] * self.lines.unit_utility[found], len(worth)
            )
        least = reluctance.min(axis=0)
        baskets = np.flatnonzero(holds.all(axis=0) & (least < 2))
        baskets = baskets[np.argsort(worth[baskets], kind="stable")]
        baskets = baskets[
            np.lexsort(((np.arange(len(baskets)) * _GOLDEN + draw) % 1, spared[baskets], least[baskets]))
        ]
        return baskets, reluctance[:, baskets]

    def thin(self, start: Int64s, limit: Fraction, depths: Floats, draws: Floats) -> tuple[Int64s, Bools]:
        """Units at which no secret's lift exceeds the limit, and the secrets that fixed lines keep above it.

        A secret that must be thinned goes its depth, from 0 to 1, into the cover. Thinning one can raise
        another that shares an item, so the rounds go on until one changes nothing.
        """
        units, stuck = start.copy(), np.zeros(self.secrets.size, np.bool_)
        filled = [np.count_nonzero(count_in(self.lines.offsets, u)) for u in (self.lines.units, units)]
        baskets, before = self.rules.baskets - int(filled[0] - filled[1]), None
        while before != (before := np.count_nonzero(units)):
            for index in self.outside:
                stuck[index] = self._thin_one(index, units, baskets, limit, depths[index], draws[index])
        return units, stuck

    def failed(self, stuck: Bools) -> PatternSet:
        """Those of the stuck ones whose lift is promised."""
        plain, place = self.goal.sensitive.size, np.arange(len(stuck))
        return self.secrets.take(stuck & ((place < plain - self.goal.members) | (place >= plain)))
