"""A Lagrangian lower bound on the itemsets lost, strong where most of a secret's baskets must be edited.

An itemset that can fall at most M below the threshold, and ends `gap` below it, counts for at least
gap / M. So for any prices, from 0 to 1 / M on these gaps and from 0 up on the sensitive and protected ones,
a plan that meets the ceilings loses at least the priced sum of its gaps. That sum can be minimized basket
by basket, and its minimum is a bound whatever the prices. It needs utilities that are not negative.
"""

from __future__ import annotations

import math

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import Batch, State, hard_limits, set_edits
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.tree import Marked, totals
from ppum_sql.kernels import ZERO, bare_kernel, run_tasks
from ppum_sql.model.arrays import Bools, Floats, Int64s, Records, count_in

ROUNDING = 1e-9  # a relative allowance for float error, always taken against a bound

_SUM = np.dtype([("price", "f8"), ("utility", "f8")])


@bare_kernel
def _respond(batch: Batch, state: State, soft: Floats, hard: Floats, sums: Records, cuts: Int64s) -> None:
    """Give each basket the edits with the least priced gaps, by trying every set of surviving victims.

    `sums[kept]` totals the price, and the priced utility, of the occurrences whose victims all lie in `kept`.
    The objective is linear in each cut, so the best is none or the whole room.
    """
    for basket in range(len(state.deleted)):
        first, victims = batch.offsets[basket], batch.offsets[basket + 1] - batch.offsets[basket]
        everything, fixed = (1 << victims) - 1, 0
        for kept in range(everything + 1):
            sums[kept].price = sums[kept].utility = 0
        for kind in range(2):
            found, prices = (batch.hard, hard) if kind else (batch.soft, soft)
            for at in range(found.offsets[basket], found.offsets[basket + 1]):
                sums[found.marks[at]].price += prices[found.patterns[at]]
                sums[found.marks[at]].utility += prices[found.patterns[at]] * found.utility[at]
        for victim in range(victims):
            fixed |= (not batch.deletable[first + victim]) << victim
            for kept in range(everything + 1):
                if kept >> victim & 1:
                    sums[kept].price += sums[kept ^ 1 << victim].price
                    sums[kept].utility += sums[kept ^ 1 << victim].utility
        best, chosen = -np.inf, everything
        for kept in range(everything + 1):
            value = sums[kept].utility
            for victim in range(victims):
                saved = sums[kept & ~(1 << victim)].price - sums[kept].price
                value += batch.room[first + victim] * max(saved, 0.0)
            if value >= best and kept & fixed == fixed:
                best, chosen = value, kept
        for victim in range(victims):
            pays = sums[chosen & ~(1 << victim)].price > sums[chosen].price
            cuts[victim] = batch.room[first + victim] * pays
        set_edits(batch, state, basket, cuts, ZERO, everything ^ chosen)


def relaxed_bound(case: Case, counted: Bools, to_beat: int) -> int:
    """A bound on the losses among the `counted` itemsets at risk; it gives up early if far from `to_beat`.

    Baskets with too many victims to enumerate are assumed to give up their sensitive utility at no cost.
    """
    purchases, most = case.purchases, tuned.RELAXED_VICTIMS
    deep = case.excess > tuned.RELAXED_DEPTH * case.problem.sensitive.utility
    if case.signed or not counted.any() or not deep.any():
        return 0
    victims = count_in(purchases.offsets, case.is_victim)
    baskets = np.flatnonzero((victims > 0) & (victims <= most))
    entries = int(np.minimum(case.n_others[baskets], case.risked.size).sum() + (2 ** victims[baskets]).sum())
    if not len(baskets) or entries > tuned.RELAXED_ENTRIES:
        return 0
    tree, gaps = hard_limits(case, case.protected)
    batch = Batch.of(case, baskets, case.risked_tree, tree)
    waived = totals(tree, Marked.of(purchases, purchases.full), np.flatnonzero(victims > most)).utility
    state = State.untouched(batch, -case.slack, gaps - waived * (batch.sign > 0))
    at_stake = np.bincount(batch.soft.patterns, batch.soft.utility, case.risked.size)
    depth = at_stake * (1 + ROUNDING) - case.slack
    cap = np.where(counted & (depth >= 1), 1 / np.maximum(depth, 1), 0)
    utility = np.bincount(batch.hard.patterns, batch.hard.utility, tree.size) + 1
    hard = tuned.RELAXED_FIRST_PRICE * np.count_nonzero(cap) / (utility * len(case.excess))
    scale = np.concatenate([cap, hard])

    def ascend(_: int, stop: Int64s) -> float:
        """Each price moves by a factor of its own, which shrinks whenever its gap changes sign."""
        sums, cuts, split = np.empty(2**most, _SUM), np.empty(most, np.int64), len(cap)
        prices, before, best = scale / 2, np.zeros(len(scale)), 0.0
        steps = np.full(len(scale), tuned.FIRST_STEP)
        for done in range(tuned.RELAXED_ROUNDS):
            if stop[0] or (done == tuned.RELAXED_TRIAL and 2 * best <= to_beat):
                break
            _respond(batch, state, prices[:split], -batch.sign * prices[split:], sums, cuts)
            gap = np.concatenate([state.soft, state.hard])
            noise = ROUNDING * (prices * (np.concatenate([depth, utility]) + np.abs(gap))).sum()
            best = max(best, float((prices * gap).sum() - abs(noise)))
            steps *= np.where(before * gap < 0, tuned.STEP_SHRINK, tuned.STEP_GROWTH)
            steps, before = np.clip(steps, *tuned.STEP_RANGE), np.sign(gap)
            prices = np.where(gap >= 0, prices * (1 + steps), prices / (1 + steps))
            prices[:split] = np.minimum(prices[:split], cap)
        return best

    return math.ceil(run_tasks(ascend, 1, entries * tuned.RELAXED_ROUNDS)[0] - 1e-6)
