"""Lines merged into purchases, one for each item of a basket, so that strategies need not know untidy rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import inlined
from ppum_sql.model.arrays import Bools, Int32s, Int64s, Lines, count_in, gather, offsets_of, owners

GONE = -(2**63)
"""The utility of a purchase whose lines are all deleted."""


class Spare(NamedTuple):
    """The amounts by which a purchase can be lowered: its lines give up their spare units one after another.

    Purchase p is entries `offsets[p]:offsets[p + 1]`. Only editable lines of positive utility have spare units,
    and a purchase made of such lines alone holds one unit back, since losing that deletes it.
    """

    offsets: Int64s
    units: Int64s
    unit_utility: Int64s


class Purchases(NamedTuple):
    """Basket b is purchases `offsets[b]:offsets[b + 1]`, by item. A plan gives each a utility, or `GONE`."""

    offsets: Int64s
    items: Int32s
    full: Int64s  # the utility before any edit
    floor: Int64s  # the least utility short of deletion
    deletable: Bools
    spare: Spare
    lines: Int64s  # the line behind each entry of `spare`
    n_items: int

    @classmethod
    def of(cls, lines: Lines) -> Purchases:
        """The purchases of the lines that still have units."""
        live = np.flatnonzero(lines.units)
        first_line = np.searchsorted(live, lines.offsets)
        items, worth, editable = lines.items[live], lines.unit_utility[live], lines.editable[live]
        opens = np.ones(len(live) + 1, np.bool_)
        opens[1:-1] = items[1:] != items[:-1]
        opens[first_line] = True
        bounds = np.flatnonzero(opens)
        starts = bounds[:-1]

        spare = lines.units[live]
        full = np.add.reduceat(spare * worth, starts)
        lowerable = editable & (worth > 0)
        spare *= lowerable
        cheapest = np.flatnonzero(worth == np.repeat(np.minimum.reduceat(worth, starts), np.diff(bounds)))
        last_cheapest = cheapest[np.searchsorted(cheapest, bounds[1:]) - 1]
        spare[last_cheapest[np.logical_and.reduceat(lowerable, starts)]] -= 1
        return cls(
            offsets=np.searchsorted(bounds, first_line),
            items=items[starts],
            full=full,
            floor=full - np.add.reduceat(spare * worth, starts),
            deletable=np.logical_and.reduceat(editable, starts),
            spare=Spare(bounds, spare, worth),
            lines=live,
            n_items=lines.n_items,
        )

    def units(self, lines: Lines, utility: Int64s) -> Int64s:
        """The units of every line once each purchase has the given utility."""
        units = lines.units.copy()
        edited = np.flatnonzero(utility != self.full)
        offsets, entries = gather(self.spare.offsets, edited)
        owner = owners(offsets)
        purchase = edited[owner]
        spare, worth = self.spare.units[entries], np.maximum(self.spare.unit_utility[entries], 1)
        earlier = offsets_of(spare * worth)
        cut = self.full[purchase] - np.maximum(utility[purchase], self.floor[purchase])
        taken = np.clip((cut - earlier[:-1] + earlier[offsets[owner]]) // worth, 0, spare)
        line = self.lines[entries]
        units[line] = np.where(utility[purchase] == GONE, 0, units[line] - taken)
        return units

    def utility(self, units: Int64s) -> Int64s:
        """The utility of every purchase once the lines have the given units."""
        left, starts = units[self.lines], self.spare.offsets[:-1]
        utility = np.add.reduceat(left * self.spare.unit_utility, starts)
        return np.where(np.add.reduceat(left, starts) > 0, utility, GONE)

    def removed(self, utility: Int64s) -> int:
        """How much utility a plan takes out. Deleting a loss counts as much as deleting a gain."""
        edited = np.flatnonzero(utility != self.full)
        return int(np.abs(self.full[edited] - np.where(utility[edited] == GONE, 0, utility[edited])).sum())

    def baskets_of(self, chosen: Bools) -> Int64s:
        """The baskets that hold any of the chosen purchases."""
        return np.flatnonzero(count_in(self.offsets, chosen))


@inlined
def nearest_cut(spare: Spare, purchase: int, amount: int, upward: bool) -> int:
    """The cut that the purchase allows nearest to `amount` (>= 0), from above or below; at most its whole room."""
    cut = 0
    for entry in range(spare.offsets[purchase], spare.offsets[purchase + 1]):
        worth = spare.unit_utility[entry]
        whole = spare.units[entry] * worth
        if cut + whole > amount:
            return int(cut + (amount - cut + (worth - 1) * upward) // worth * worth)
        cut += whole
    return cut
