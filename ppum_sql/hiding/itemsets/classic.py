"""The published heuristics: one engine, and a rule for each that orders itemsets, baskets and items."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets.case import Case, Holders
from ppum_sql.hiding.itemsets.cells import GONE, Cells, rung
from ppum_sql.hiding.itemsets.tree import Shelf, losses, tally
from ppum_sql.kernels import kernel
from ppum_sql.model.arrays import Int64s, PatternSet


class Choices(NamedTuple):
    """What a rule may look at, for the baskets that still hold one sensitive itemset."""

    utility: Int64s  # shape (baskets, items)
    share: Int64s  # shape (baskets, 1): the itemset's utility there
    crowd: Callable[[], Int64s]  # shape (baskets, 1): how many other high itemsets each holds
    conflicts: Callable[[], Int64s]  # for each item, the sensitive itemsets still high that have it
    uses: Int64s  # for each item, the other high itemsets that have it


class Rule(NamedTuple):
    """Sort keys, least first. `item` picks a cell in each basket; `basket` orders those picks."""

    itemset: Callable[[PatternSet], Int64s]
    item: Callable[[Choices], Int64s]
    basket: Callable[[Choices], tuple[Int64s, ...]]


def _as_given(sensitive: PatternSet) -> Int64s:
    return np.arange(sensitive.size)


_HHUIF = Rule(_as_given, lambda c: -c.utility, lambda c: (-c.utility,))

RULES = {
    "hhuif": _HHUIF,
    "fputt": _HHUIF,
    "msicf": Rule(_as_given, lambda c: -c.conflicts(), lambda c: (-c.conflicts(), -c.utility)),
    "msu-mau": Rule(_as_given, lambda c: -c.utility, lambda c: (-c.share,)),
    "msu-miu": Rule(_as_given, lambda c: c.utility, lambda c: (-c.share,)),
    "smau": Rule(lambda s: -s.lengths, lambda c: -c.utility, lambda c: (c.crowd(), -c.share)),
    "smiu": Rule(lambda s: -s.lengths, lambda c: c.utility, lambda c: (c.crowd(), -c.share)),
    "fuld": Rule(lambda s: -s.utility, lambda c: c.uses, lambda c: (c.uses, c.crowd(), c.utility)),
}


@kernel
def _edit(cells: Cells, utility: Int64s, picks: Int64s, shares: Int64s, excess: int) -> int:
    """Edit the picked cells in turn until `excess` is gone, and return how many were edited.

    `shares` is the itemset's utility in each pick's basket, or 0 where deleting the pick would not lower
    it or is not allowed. A pick is deleted if it is worth no more than the excess or cannot shed that much.
    """
    for done in range(len(picks)):
        if excess <= 0:
            return done
        cell = picks[done]
        if shares[done] > 0 and utility[cell] - cells.floor[cell] < excess:
            utility[cell] = GONE
            excess -= shares[done]
        else:
            lowered = cells.top[cell] - rung(
                cells.ladder, cell, cells.top[cell] - utility[cell] + excess, True
            )
            excess -= utility[cell] - lowered
            utility[cell] = lowered
    return len(picks)


class _Engine:
    """Edits `utility` by one rule until no sensitive itemset is above its ceiling or no edit helps."""

    def __init__(self, case: Case, cells: Cells, rule: Rule, utility: Int64s) -> None:
        self.case, self.cells, self.rule, self.utility = case, cells, rule, utility
        self.excess = case.excess - losses(case.secrets.tree, cells, utility)
        self.uses = np.bincount(case.problem.others.items, minlength=cells.n_items)
        self.shelf = Shelf.of(cells, utility)

    def run(self, deleting: bool = True) -> Int64s:
        order = np.argsort(self.rule.itemset(self.case.problem.sensitive), kind="stable")
        progress = True
        while progress:
            progress = False
            for secret in order[self.excess[order] > 0]:
                while self.excess[secret] > 0 and self._lower(secret, deleting):
                    progress = True
        return self.utility

    def _conflicts(self) -> Int64s:
        sensitive = self.case.problem.sensitive
        high = np.repeat(self.excess > 0, sensitive.lengths)
        return np.bincount(sensitive.items[high], minlength=self.cells.n_items)

    def _lower(self, secret: int, deleting: bool) -> bool:
        """Make at most one edit in each of the itemset's baskets, and tell whether there was any to make."""
        cells, secrets = self.cells, self.case.secrets
        grid, items = secrets.grid(secret), secrets.items(secret)
        utility = self.utility[grid]
        share = utility.sum(axis=1, keepdims=True)
        deletable = cells.deletable[grid] & (share > 0) & deleting
        useful = (deletable | (utility > cells.floor[grid])) & (utility != GONE).all(axis=1, keepdims=True)
        rows = np.flatnonzero(useful.any(axis=1))
        if not len(rows):
            return False
        baskets = secrets.baskets(secret)
        choices = Choices(
            utility,
            share,
            lambda: self.case.crowd[baskets, None],
            lambda: self._conflicts()[items],
            self.uses[items],
        )
        columns = np.where(useful, self.rule.item(choices), np.iinfo(np.int64).max).argmin(axis=1)[rows]
        keys = [np.broadcast_to(key, grid.shape)[rows, columns] for key in self.rule.basket(choices)]
        order = np.lexsort(keys[::-1])
        rows, columns = rows[order], columns[order]
        picks = grid[rows, columns]
        done = _edit(
            cells, self.utility, picks, share[rows, 0] * deletable[rows, columns], self.excess[secret]
        )

        picks, edited = picks[:done], baskets[rows[:done]]
        lowered = self.utility[picks]
        self.excess += tally(secrets.tree, self.shelf, edited).utility
        self.utility[picks] = utility[rows[:done], columns[:done]]
        self.excess -= tally(secrets.tree, self.shelf, edited).utility
        self.utility[picks] = lowered
        return True


def finish(case: Case, strategy: str, utility: Int64s, cells: Cells | None = None) -> Int64s:
    """Carry a plan on by a strategy's rule until the ceilings are met, if they can be.

    A basket that is lowered into a loss can offset fixed baskets, which a deleted one cannot. So when
    deletions lead to a dead end, lowering is tried first.
    """
    cells, rule = cells or case.cells, RULES[strategy]
    engine = _Engine(case, cells, rule, utility.copy())
    engine.run()
    if case.signed and (engine.excess > 0).any():
        gentle = _Engine(case, cells, rule, utility.copy())
        gentle.run(deleting=False)
        return min(engine.utility, gentle.run(), key=case.score)
    return engine.utility


def classic(case: Case, strategy: str) -> Int64s:
    """A strategy's plan. If it loses a protected itemset, that itemset's cells are fixed and it starts over."""
    cells, problem = case.cells, case.problem
    first = plan = finish(case, strategy, cells.top)
    if not problem.required.any():
        return plan
    guarded = Holders(cells, problem.others.take(problem.required))
    slack = guarded.patterns.utility - problem.threshold
    fixed = np.zeros(len(slack), np.bool_)
    while (broken := (losses(guarded.tree, cells, plan) > slack) & ~fixed).any():
        fixed |= broken
        cells = cells._replace(floor=cells.floor.copy(), deletable=cells.deletable.copy())
        for index in np.flatnonzero(broken).tolist():
            grid = guarded.grid(index)
            cells.floor[grid], cells.deletable[grid] = cells.top[grid], False
        plan = finish(case, strategy, cells.top, cells)
    return min(first, plan, key=case.score)
