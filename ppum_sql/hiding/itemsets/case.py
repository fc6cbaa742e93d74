"""An itemset problem with the indexes that its strategies share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets.purchases import Purchases
from ppum_sql.hiding.itemsets.tree import Marked, Totals, Tree, losses, occurrences, totals
from ppum_sql.hiding.problem import Problem, Score
from ppum_sql.kernels import kernel
from ppum_sql.model.arrays import Bools, Int32s, Int64s, Lines, PatternSet, grouped, owners


@kernel
def _locate(offsets: Int64s, items: Int32s, wanted: Int32s, baskets: Int64s) -> Int64s:
    """The purchases, shape (baskets, wanted), of ascending items that each of the baskets holds."""
    found = np.empty((len(baskets), len(wanted)), np.int64)
    for row in range(len(baskets)):
        purchase = offsets[baskets[row]]
        for column in range(len(wanted)):
            while items[purchase] != wanted[column]:
                purchase += 1
            found[row, column] = purchase
    return found


class Holders:
    """The baskets that hold each of some itemsets."""

    def __init__(self, purchases: Purchases, patterns: PatternSet) -> None:
        self.purchases, self.patterns = purchases, patterns
        self.tree = Tree.of(patterns, purchases.n_items)
        found = occurrences(self.tree, Marked.of(purchases, purchases.full))
        self._offsets, order = grouped(found.patterns, patterns.size)
        self.support, self._baskets = np.diff(self._offsets), owners(found.offsets)[order]

    def baskets(self, index: int) -> Int64s:
        return self._baskets[self._offsets[index] : self._offsets[index + 1]]

    def grid(self, index: int) -> Int64s:
        """One itemset's purchases, with a row for each basket that holds it."""
        wanted = self.patterns.items_of(index)
        return _locate(self.purchases.offsets, self.purchases.items, wanted, self.baskets(index))


class Case:
    """A problem over purchases. `ceilings` are the problem's, raised where fixed rows put them out of reach."""

    def __init__(self, problem: Problem, reach: int = 1) -> None:
        """A plan is taken to cost an itemset at most `reach` times what it has in these lines."""
        self.problem, self._reach = problem, reach
        self.purchases = purchases = Purchases.of(problem.lines)
        self.secrets = Holders(purchases, problem.sensitive)
        self.signed = bool((purchases.spare.unit_utility < 0).any())
        self.ceilings = problem.ceilings.copy()
        self.is_victim: Bools = np.zeros(len(purchases.full), np.bool_)  # the purchases that a plan may edit
        # Only a negative utility lets an edit raise an itemset, so otherwise the low ones stay low.
        for secret in np.flatnonzero((problem.sensitive.utility > problem.ceilings) | self.signed).tolist():
            grid = self.secrets.grid(secret)
            self.is_victim[grid] = True
            least = purchases.floor[grid].sum(axis=1)
            least[(least > 0) & purchases.deletable[grid].any(axis=1)] = 0
            self.ceilings[secret] = max(self.ceilings[secret], least.sum())
        self.is_victim &= purchases.deletable | (purchases.floor < purchases.full)
        self.excess = problem.sensitive.utility - self.ceilings

    @cached_property
    def baskets(self) -> Int64s:
        """Those with a victim."""
        return self.purchases.baskets_of(self.is_victim)

    @cached_property
    def _exposure(self) -> Totals:
        """The others in the baskets with a victim. Their utility there is the most that they could lose."""
        purchases, spare = self.purchases, self.purchases.spare
        worth = np.abs(self.problem.lines.units[purchases.lines] * spare.unit_utility)
        marked = Marked.of(purchases, np.add.reduceat(worth, spare.offsets[:-1]))
        tree = Tree.of(self.problem.others, purchases.n_items)
        return totals(tree, marked, purchases.baskets_of(self.is_victim | self.signed))

    @property
    def n_others(self) -> Int64s:
        """How many of the other itemsets each basket with a victim holds."""
        return self._exposure.counts

    @cached_property
    def at_risk(self) -> Int64s:
        """The other itemsets that a plan can leave below the threshold."""
        others, threshold = self.problem.others, self.problem.threshold
        touched = others.having(self.purchases.items[self.is_victim | self.signed])
        return np.flatnonzero((others.utility - threshold) // self._reach < self._exposure.utility * touched)

    @cached_property
    def risked(self) -> PatternSet:
        return self.problem.others.take(self.at_risk)

    @cached_property
    def risked_tree(self) -> Tree:
        return Tree.of(self.risked, self.purchases.n_items)

    @property
    def slack(self) -> Int64s:
        """How much each itemset at risk can lose and stay high."""
        return self.risked.utility - self.problem.threshold

    @property
    def support(self) -> Int64s:
        """How many baskets with a victim hold each itemset at risk."""
        return self._exposure.support[self.at_risk]

    @property
    def protected(self) -> Bools:
        return self.problem.protected[self.at_risk]

    def overshoot(self, utility: Int64s) -> Int64s:
        """How far a plan leaves each secret above its ceiling."""
        return np.maximum(self.excess - losses(self.secrets.tree, self.purchases, utility), 0)

    def score(self, utility: Int64s) -> Score:
        over = self.overshoot(utility)
        lost = losses(self.risked_tree, self.purchases, utility) > self.slack
        return Score(
            exposed=int(((over > 0) & (self.ceilings + over >= self.problem.threshold)).sum()),
            excess=float(over.sum(dtype=np.float64)),
            broken=int((lost & self.protected).sum()),
            lost=int(lost.sum()),
            removed=self.purchases.removed(utility),
        )

    def score_units(self, units: Int64s) -> Score:
        """The score of a plan that is given line by line."""
        removed = np.abs((self.problem.lines.units - units) * self.problem.lines.unit_utility).sum()
        return self.score(self.purchases.utility(units))._replace(removed=int(removed))


class Parts(NamedTuple):
    """A problem's baskets, as cases that are held one at a time. All have the whole table's figures."""

    first: Case  # its itemsets at risk serve for all
    lines: Lines  # of all parts
    rest: Sequence[Int64s] = ()  # the baskets of each further part

    @classmethod
    def of(cls, problem: Problem, parts: Sequence[Int64s]) -> Parts:
        """The parts must be alike. Without any, the whole is one."""
        own = problem._replace(lines=problem.lines.take(parts[0])[0]) if parts else problem
        return cls(Case(own, max(2 * len(parts), 1)), problem.lines, parts[1:])

    def cases(self) -> Iterator[Case]:
        yield self.first
        for baskets in self.rest:
            yield Case(self.first.problem._replace(lines=self.lines.take(baskets)[0]))
