"""An itemset problem with the indexes that its strategies share."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets.cells import Cells
from ppum_sql.hiding.itemsets.tree import Shelf, Tree, losses, occurrences, tally
from ppum_sql.hiding.problem import Problem
from ppum_sql.kernels import kernel
from ppum_sql.model.arrays import Bools, Int32s, Int64s, PatternSet, offsets_of, owners


class Score(NamedTuple):
    """What a plan costs, most important first, so that the lesser score is the better plan."""

    exposed: int  # sensitive itemsets that are still high
    excess: float  # their utility above the ceilings
    broken: int  # protected itemsets lost
    lost: int
    removed: int


@kernel
def _locate(offsets: Int64s, items: Int32s, wanted: Int32s, baskets: Int64s) -> Int64s:
    """The cells, shape (baskets, wanted), of ascending items that each of the baskets holds."""
    found = np.empty((len(baskets), len(wanted)), np.int64)
    for row in range(len(baskets)):
        cell = offsets[baskets[row]]
        for column in range(len(wanted)):
            while items[cell] != wanted[column]:
                cell += 1
            found[row, column] = cell
    return found


class Holders:
    """The baskets that hold each of some itemsets."""

    def __init__(self, cells: Cells, patterns: PatternSet) -> None:
        self.cells, self.patterns = cells, patterns
        self.tree = Tree.of(patterns, cells.n_items)
        found = occurrences(self.tree, Shelf.of(cells, cells.top), np.arange(len(cells.offsets) - 1))
        self.support = np.bincount(found.patterns, minlength=patterns.size)
        self._offsets = offsets_of(self.support)
        self._baskets = owners(found.offsets)[np.argsort(found.patterns, kind="stable")]

    def items(self, index: int) -> Int32s:
        return self.patterns.items[self.patterns.offsets[index] : self.patterns.offsets[index + 1]]

    def baskets(self, index: int) -> Int64s:
        return self._baskets[self._offsets[index] : self._offsets[index + 1]]

    def grid(self, index: int) -> Int64s:
        """One itemset's cells, with a row for each basket that holds it."""
        return _locate(self.cells.offsets, self.cells.items, self.items(index), self.baskets(index))


class Case:
    """A problem over cells. `ceilings` are the problem's, raised where fixed rows put them out of reach."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.cells = cells = Cells.of(problem.lines)
        self.secrets = Holders(cells, problem.sensitive)
        self.signed = bool((cells.ladder.unit_utility < 0).any())
        self.ceilings = problem.ceilings.copy()
        self.open: Bools = np.zeros(len(cells.top), np.bool_)  # the cells that a plan may edit
        # Only a negative utility lets an edit raise an itemset, so otherwise the low ones stay low.
        for secret in np.flatnonzero((problem.sensitive.utility > problem.ceilings) | self.signed).tolist():
            grid = self.secrets.grid(secret)
            self.open[grid] = True
            least = cells.floor[grid].sum(axis=1)
            least[(least > 0) & cells.deletable[grid].any(axis=1)] = 0
            self.ceilings[secret] = max(self.ceilings[secret], least.sum())
        self.open &= cells.deletable | (cells.floor < cells.top)
        self.excess = problem.sensitive.utility - self.ceilings

    @cached_property
    def _survey(self) -> tuple[Int64s, Int64s]:
        """How many of the other itemsets each basket holds, and the most that each of them could lose."""
        cells = self.cells
        tree = Tree.of(self.problem.others, cells.n_items)
        baskets = cells.baskets_of(self.open | self.signed)
        worth = np.abs(self.problem.lines.units[cells.lines] * cells.ladder.unit_utility)
        sums = tally(tree, Shelf.of(cells, np.add.reduceat(worth, cells.ladder.offsets[:-1])), baskets)
        crowd = np.zeros(len(cells.offsets) - 1, np.int64)
        crowd[baskets] = sums.held
        return crowd, sums.utility

    @property
    def crowd(self) -> Int64s:
        """How many of the other itemsets each basket with an open cell holds."""
        return self._survey[0]

    @cached_property
    def at_risk(self) -> Int64s:
        """The other itemsets that a plan can leave below the threshold."""
        others, threshold = self.problem.others, self.problem.threshold
        is_open = np.zeros(self.cells.n_items, np.bool_)
        is_open[self.cells.items[self.open | self.signed]] = True
        touched = np.logical_or.reduceat(is_open[others.items], others.offsets[:-1])
        return np.flatnonzero(others.utility - self._survey[1] * touched < threshold)

    @cached_property
    def risked(self) -> PatternSet:
        return self.problem.others.take(self.at_risk)

    @cached_property
    def risked_tree(self) -> Tree:
        return Tree.of(self.risked, self.cells.n_items)

    @property
    def slack(self) -> Int64s:
        """How much each itemset at risk can lose and stay high."""
        return self.risked.utility - self.problem.threshold

    @property
    def required(self) -> Bools:
        return self.problem.required[self.at_risk]

    def overshoot(self, utility: Int64s) -> Int64s:
        """How far a plan leaves each sensitive itemset above its ceiling."""
        return np.maximum(self.excess - losses(self.secrets.tree, self.cells, utility), 0)

    def score(self, utility: Int64s, removed: int | None = None) -> Score:
        over = self.overshoot(utility)
        lost = losses(self.risked_tree, self.cells, utility) > self.slack
        return Score(
            exposed=int(((over > 0) & (self.ceilings + over >= self.problem.threshold)).sum()),
            excess=float(over.sum(dtype=np.float64)),
            broken=int((lost & self.required).sum()),
            lost=int(lost.sum()),
            removed=self.cells.removed(utility) if removed is None else removed,
        )

    def score_units(self, units: Int64s) -> Score:
        """The score of a plan that is given line by line."""
        lines = self.problem.lines
        return self.score(
            self.cells.utility(units), int(np.abs((lines.units - units) * lines.unit_utility).sum())
        )
