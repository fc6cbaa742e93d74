"""Edits that leave no mark, for any strategy: it is shown lines on which every edit looks like a real sale.

A purchase is shown as one line of one unit, so that it can only go whole. A line that may be lowered is shown
in its item's packs, and ends at the quantity of a *twin*: a line of the source that is released with the same
values, apart from its basket and quantity. A line that keeps its basket from being emptied is shown as fixed.
"""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.problem import Problem
from ppum_sql.model.arrays import MAX_TOTAL, Bools, Int64s, Lines, PatternSet, count_in, offsets_of, owners
from ppum_sql.model.kind import Measure


def _least_in_each(lines: Lines, candidates: Bools) -> Int64s:
    """In each basket that has candidates, the one of least utility."""
    rows = np.flatnonzero(candidates)
    basket = owners(lines.offsets)[rows]
    order = np.lexsort((lines.units[rows] * lines.unit_utility[rows], basket))
    chosen: Int64s = rows[order[np.unique(basket[order], return_index=True)[1]]]
    return chosen


def _is_secret(lines: Lines, secrets: PatternSet) -> Bools:
    """Which lines hold a secret all by themselves."""
    return np.isin(lines.items, secrets.take(secrets.lengths == 1).items)


def last_lines(lines: Lines, secrets: PatternSet) -> Int64s:
    """A line to keep in each basket that hiding could empty: one whose every line is a secret by itself."""
    live = lines.units > 0
    safe = count_in(lines.offsets, live & ~(lines.editable & _is_secret(lines, secrets))) > 0
    return _least_in_each(lines, live & ~np.repeat(safe, np.diff(lines.offsets)))


def refilled(lines: Lines, secrets: PatternSet, units: Int64s) -> Int64s:
    """Give each emptied basket a line back, if it has one that is no secret. One line holds no longer pattern."""
    emptied = np.repeat(count_in(lines.offsets, units) == 0, np.diff(lines.offsets))
    if emptied.any():
        units, rows = (
            units.copy(),
            _least_in_each(lines, emptied & (lines.units > 0) & ~_is_secret(lines, secrets)),
        )
        units[rows] = lines.units[rows]
    return units


class Quantities:
    """The quantities that each line's twins have in the source. Twins share a number, as in `Goal.twins`."""

    def __init__(self, twins: Int64s, units: Int64s) -> None:
        self._values, places = np.unique(np.append(units, 0), return_inverse=True)
        self.whole: Bools = twins < 0
        groups = np.unique(twins, return_inverse=True)[1]
        self._bases = groups * len(self._values)
        self._keys = np.unique(np.append(self._bases + places[:-1], self._bases))
        starts = np.flatnonzero(self._keys % len(self._values) == 0)
        sold = self._values[self._keys % len(self._values)]
        self.least: Int64s = np.minimum.reduceat(np.where(sold > 0, sold, MAX_TOTAL), starts)[groups]
        self.pack: Int64s = np.gcd.reduceat(sold, starts)[groups]

    def at_most(self, units: Int64s) -> Int64s:
        """For each line, its twins' greatest quantity that does not exceed these units, or else 0."""
        wanted = self._bases + np.searchsorted(self._values, units, side="right") - 1
        keys = self._keys[np.searchsorted(self._keys, wanted, side="right") - 1]
        found: Int64s = self._values[keys - self._bases]
        return found


class Shown:
    """`problem` is what a strategy is shown. Without `quantities` nothing is lowered. The `kept` lines never go."""

    def __init__(self, problem: Problem, kept: Int64s, quantities: Quantities | None = None) -> None:
        lines = problem.lines
        self._units, self._quantities = lines.units, quantities
        self._pack, least = lines.units, lines.units
        opens = np.ones(len(lines.units), np.bool_)  # whether a line starts a part, which is edited as one
        columns = owners(lines.offsets), lines.elements, lines.items, lines.editable
        opens[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
        if quantities:
            opens |= ~quantities.whole
            lowerable = (quantities.least < lines.units) & ~quantities.whole
            self._pack = np.where(lowerable, np.gcd(quantities.pack, lines.units), lines.units)
            least = np.where(lowerable, quantities.least, lines.units)
        self._part, first = np.cumsum(opens) - 1, np.flatnonzero(opens)
        units = np.maximum.reduceat(lines.units // np.maximum(self._pack, 1), first)
        fixed = np.zeros_like(units)
        fixed[self._part[kept]] = least[kept] // self._pack[kept]
        # A kept line that can be lowered is shown as two: what stays, and the rest.
        split = (fixed > 0) & (fixed < units)
        self._starts = offsets_of(1 + split)
        part, at = owners(self._starts), self._starts[:-1]
        shown, editable = units[part], lines.editable[first[part]]
        editable[at[fixed > 0]] = False
        shown[at[split]], shown[at[split] + 1] = fixed[split], (units - fixed)[split]
        worth = np.add.reduceat(lines.unit_utility * self._pack, first)[part]
        lines = lines._replace(
            offsets=self._starts[np.searchsorted(first, lines.offsets)],
            items=lines.items[first[part]],
            elements=lines.elements[first[part]],
            units=shown,
            unit_utility=worth if problem.kind.measure is Measure.UTILITY else np.ones_like(worth),
            editable=editable,
        )
        self.problem = problem._replace(lines=lines)

    def units(self, shown: Int64s) -> Int64s:
        """The real lines' units under a plan for the lines shown."""
        units: Int64s = np.add.reduceat(shown, self._starts[:-1])[self._part] * self._pack
        if self._quantities:
            return np.where(units == self._units, units, self._quantities.at_most(units))
        return units
