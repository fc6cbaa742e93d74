"""The published heuristics: one engine, and a rule for each that orders itemsets, baskets and items."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets.case import Case, Holders
from ppum_sql.hiding.itemsets.purchases import GONE, Purchases, nearest_cut
from ppum_sql.hiding.itemsets.tree import Marked, losses, totals
from ppum_sql.kernels import kernel
from ppum_sql.model.arrays import Int64s, PatternSet


class Choices(NamedTuple):
    """What a rule may look at, for the baskets that still hold one secret."""

    utility: Int64s  # shape (baskets, items)
    share: Int64s  # shape (baskets, 1): the itemset's utility there
    n_others: Callable[[], Int64s]  # shape (baskets, 1): how many other high itemsets each holds
    conflicts: Callable[[], Int64s]  # for each item, the secrets still high that have it
    uses: Int64s  # for each item, the other high itemsets that have it


class Heuristic(NamedTuple):
    """Sort keys, least first. `item` picks a purchase in each basket; `basket` orders those picks."""

    itemset: Callable[[PatternSet], Int64s]
    item: Callable[[Choices], Int64s]
    basket: Callable[[Choices], tuple[Int64s, ...]]


def _as_given(sensitive: PatternSet) -> Int64s:
    return np.arange(sensitive.size)


_HHUIF = Heuristic(_as_given, lambda c: -c.utility, lambda c: (-c.utility,))

RULES = {
    "hhuif": _HHUIF,
    "fputt": _HHUIF,
    "msicf": Heuristic(_as_given, lambda c: -c.conflicts(), lambda c: (-c.conflicts(), -c.utility)),
    "msu-mau": Heuristic(_as_given, lambda c: -c.utility, lambda c: (-c.share,)),
    "msu-miu": Heuristic(_as_given, lambda c: c.utility, lambda c: (-c.share,)),
    "smau": Heuristic(lambda s: -s.lengths, lambda c: -c.utility, lambda c: (c.n_others(), -c.share)),
    "smiu": Heuristic(lambda s: -s.lengths, lambda c: c.utility, lambda c: (c.n_others(), -c.share)),
    "fuld": Heuristic(lambda s: -s.utility, lambda c: c.uses, lambda c: (c.uses, c.n_others(), c.utility)),
}


@kernel
def _edit(purchases: Purchases, utility: Int64s, picks: Int64s, shares: Int64s, excess: int) -> int:
    """Edit the picked purchases in turn until `excess` is gone, and return how many were edited.

    `shares` is the itemset's utility in each pick's basket, or 0 where deleting the pick would not lower
    it or is not allowed. A pick is deleted if it is worth no more than the excess or cannot shed that much.
    """
    for done in range(len(picks)):
        if excess <= 0:
            return done
        purchase = picks[done]
        if shares[done] > 0 and utility[purchase] - purchases.floor[purchase] < excess:
            utility[purchase] = GONE
            excess -= shares[done]
        else:
            full = purchases.full[purchase]
            lowered = full - nearest_cut(purchases.spare, purchase, full - utility[purchase] + excess, True)
            excess -= utility[purchase] - lowered
            utility[purchase] = lowered
    return len(picks)


class _Engine:
    """Edits `utility` by one rule until no secret is above its ceiling or no edit helps."""

    def __init__(self, case: Case, purchases: Purchases, rule: Heuristic, utility: Int64s) -> None:
        self.case, self.purchases, self.rule, self.utility = case, purchases, rule, utility
        self.excess = case.excess - losses(case.secrets.tree, purchases, utility)
        self.uses = np.bincount(case.problem.others.items, minlength=purchases.n_items)
        self.marked = Marked.of(purchases, utility)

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
        return np.bincount(sensitive.items[high], minlength=self.purchases.n_items)

    def _lower(self, secret: int, deleting: bool) -> bool:
        """Make at most one edit in each of the itemset's baskets, and tell whether there was any to make."""
        purchases, secrets = self.purchases, self.case.secrets
        grid, items = secrets.grid(secret), secrets.patterns.items_of(secret)
        utility = self.utility[grid]
        share = utility.sum(axis=1, keepdims=True)
        deletable = purchases.deletable[grid] & (share > 0) & deleting
        whole = (utility != GONE).all(axis=1, keepdims=True)
        useful = (deletable | (utility > purchases.floor[grid])) & whole
        rows = np.flatnonzero(useful.any(axis=1))
        if not len(rows):
            return False
        baskets = secrets.baskets(secret)
        choices = Choices(
            utility,
            share,
            lambda: self.case.n_others[baskets, None],
            lambda: self._conflicts()[items],
            self.uses[items],
        )
        columns = np.where(useful, self.rule.item(choices), np.iinfo(np.int64).max).argmin(axis=1)[rows]
        keys = [np.broadcast_to(key, grid.shape)[rows, columns] for key in self.rule.basket(choices)]
        order = np.lexsort(keys[::-1])
        rows, columns = rows[order], columns[order]
        picks = grid[rows, columns]
        shares = share[rows, 0] * deletable[rows, columns]
        done = _edit(purchases, self.utility, picks, shares, self.excess[secret])

        picks, edited = picks[:done], baskets[rows[:done]]
        lowered = self.utility[picks]
        self.excess += totals(secrets.tree, self.marked, edited).utility
        self.utility[picks] = utility[rows[:done], columns[:done]]
        self.excess -= totals(secrets.tree, self.marked, edited).utility
        self.utility[picks] = lowered
        return True


def finish(case: Case, strategy: str, utility: Int64s, purchases: Purchases | None = None) -> Int64s:
    """Carry a plan on by a strategy's rule until the ceilings are met, if they can be.

    A basket that is lowered into a loss can offset fixed baskets, which a deleted one cannot. So when
    deletions lead to a dead end, lowering is tried first.
    """
    purchases, rule = purchases or case.purchases, RULES[strategy]
    engine = _Engine(case, purchases, rule, utility.copy())
    engine.run()
    if case.signed and (engine.excess > 0).any():
        gentle = _Engine(case, purchases, rule, utility.copy())
        gentle.run(deleting=False)
        return min(engine.utility, gentle.run(), key=case.score)
    return engine.utility


def classic(case: Case, strategy: str) -> Int64s:
    """A strategy's plan. If it loses a protected itemset, that itemset's purchases are fixed and it starts over."""
    purchases, problem = case.purchases, case.problem
    first = plan = finish(case, strategy, purchases.full)
    if not problem.protected.any():
        return plan
    guarded = Holders(purchases, problem.others.take(problem.protected))
    slack = guarded.patterns.utility - problem.threshold
    fixed = np.zeros(len(slack), np.bool_)
    while (broken := (losses(guarded.tree, purchases, plan) > slack) & ~fixed).any():
        fixed |= broken
        purchases = purchases._replace(floor=purchases.floor.copy(), deletable=purchases.deletable.copy())
        for index in np.flatnonzero(broken).tolist():
            grid = guarded.grid(index)
            purchases.floor[grid], purchases.deletable[grid] = purchases.full[grid], False
        plan = finish(case, strategy, purchases.full, purchases)
    return min(first, plan, key=case.score)
