"""A Lagrangian lower bound on the itemsets lost, strong where most of a secret's baskets must be edited.

An itemset that can fall at most M below the threshold, and ends `gap` below it, counts for at least
gap / M. So for any prices, from 0 to 1 / M on these gaps and from 0 up on the sensitive and protected ones,
a plan that meets the ceilings loses at least the priced sum of its gaps. That sum can be minimized basket
by basket, and its minimum is a bound whatever the prices. It needs utilities that are not negative.

Among many baskets, the prices are sought in a sample, and the sum is then minimized in all, a batch at a time.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import Batch, State, hard_limits, set_edits
from ppum_sql.hiding.itemsets.case import Case, Parts
from ppum_sql.hiding.itemsets.tree import Marked, Tree, totals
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


class _Gaps(NamedTuple):
    """The soft itemsets and then the hard ones, in the baskets whose edits are tried."""

    soft: Tree
    hard: Tree
    untouched: Int64s
    at_stake: Int64s  # the utility of the occurrences with a victim
    sizes: Floats  # how far each gap can go, which also bounds the float error in it

    def state(self, batch: Batch, gaps: Int64s) -> State:
        return State.untouched(batch, *np.split(gaps, [self.soft.size]))

    def respond(self, batch: Batch, state: State, prices: Floats) -> Int64s:
        """The gaps once the batch has the edits that cost least at these prices."""
        most, (soft, hard) = tuned.RELAXED_VICTIMS, np.split(prices, [self.soft.size])
        _respond(batch, state, soft, -batch.sign * hard, np.empty(2**most, _SUM), np.empty(most, np.int64))
        return np.concatenate([state.soft, state.hard])

    def priced(self, prices: Floats, gaps: Floats | Int64s) -> float:
        return float((prices * gaps).sum() - abs(ROUNDING * (prices * (self.sizes + np.abs(gaps))).sum()))


def _tried(case: Case) -> tuple[Int64s, Int64s]:
    """The baskets whose sets of deletions are tried, and how many victims each basket has."""
    victims = count_in(case.purchases.offsets, case.is_victim)
    return np.flatnonzero((victims > 0) & (victims <= tuned.RELAXED_VICTIMS)), victims


def _at_stake(case: Case, soft: Tree, hard: Tree, baskets: Int64s) -> Int64s:
    marked = Marked.of(case.purchases, case.purchases.full, case.is_victim)
    return np.concatenate([totals(tree, marked, baskets).utility for tree in (soft, hard)])


def _gaps(parts: Parts) -> _Gaps:
    """Baskets with too many victims to try are assumed to give up their sensitive utility at no cost."""
    first, soft = parts.first, parts.first.risked_tree
    hard, limits = hard_limits(first, first.protected)
    at_stake, count = np.zeros(soft.size + hard.size, np.int64), len(first.excess)
    for case in parts.cases():
        baskets, victims = _tried(case)
        at_stake += _at_stake(case, soft, hard, baskets)
        crowded = np.flatnonzero(victims > tuned.RELAXED_VICTIMS)
        limits[:count] -= totals(hard, Marked.of(case.purchases, case.purchases.full), crowded).utility[
            :count
        ]
    most = at_stake.astype(np.float64)
    sizes = np.append(most[: soft.size] * (1 + ROUNDING) - first.slack, most[soft.size :] + 1)
    return _Gaps(soft, hard, np.append(-first.slack, limits), at_stake, sizes)


def _ascend(gaps: _Gaps, batch: Batch, counted: Bools, to_beat: int, stop: Int64s) -> tuple[float, Floats]:
    """The best priced sum that is found, and its prices. The batch stands for all baskets.

    Each price moves by a factor of its own, which shrinks whenever its gap changes sign.
    """
    split = gaps.soft.size
    held = [np.zeros(tree.size, np.int64) for tree in (gaps.soft, gaps.hard)]
    for utility, found in zip(held, (batch.soft, batch.hard), strict=True):
        np.add.at(utility, found.patterns, found.utility)
    here = np.concatenate(held)
    share = np.maximum(here, 1) / np.maximum(gaps.at_stake, 1)
    state = gaps.state(batch, np.where(share == 1, gaps.untouched, (gaps.untouched * share).astype(np.int64)))
    depth, worth = np.split(gaps.sizes, [split])
    cap = np.where(counted & (depth >= 1), 1 / np.maximum(depth, 1), 0)
    hard = tuned.RELAXED_FIRST_PRICE * np.count_nonzero(cap) / (worth * np.count_nonzero(batch.sign > 0))
    prices = np.concatenate([cap, hard]) * (here > 0) / 2
    best, before, steps = (0.0, prices), np.zeros(len(prices)), np.full(len(prices), tuned.FIRST_STEP)
    for done in range(tuned.RELAXED_ROUNDS):
        if stop[0] or (done == tuned.RELAXED_TRIAL and 2 * best[0] <= to_beat):
            break
        gap = gaps.respond(batch, state, prices / share) / share
        best = max(best, (gaps.priced(prices, gap), prices), key=lambda entry: entry[0])
        steps *= np.where(before * gap < 0, tuned.STEP_SHRINK, tuned.STEP_GROWTH)
        steps, before = np.clip(steps, *tuned.STEP_RANGE), np.sign(gap)
        prices = np.where(gap >= 0, prices * (1 + steps), prices / (1 + steps))
        prices[:split] = np.minimum(prices[:split], cap)
    return best


def _in_all(parts: Parts, gaps: _Gaps, prices: Floats, count: int) -> float:
    """The least priced sum in all baskets. Each part is dealt to `count` batches."""

    def change(index: int, _: Int64s) -> Int64s:
        batch = Batch.of(case, baskets[index::count], gaps.soft, gaps.hard)
        return gaps.respond(batch, gaps.state(batch, np.zeros_like(total)), prices)

    total = gaps.untouched.copy()
    for case in parts.cases():
        baskets = _tried(case)[0]
        total += sum(run_tasks(change, min(count, len(baskets))))
    return gaps.priced(prices, total)


def relaxed_bound(parts: Parts, counted: Bools, to_beat: int) -> int:
    """A bound on the losses among the `counted` itemsets at risk; it gives up early if far from `to_beat`."""
    case = parts.first
    deep = case.excess > tuned.RELAXED_DEPTH * case.problem.sensitive.utility
    is_signed = (parts.lines.unit_utility < 0).any() if parts.rest else case.signed
    if is_signed or not counted.any() or not deep.any():
        return 0
    baskets, victims = _tried(case)
    entries = int(np.minimum(case.n_others[baskets], case.risked.size).sum() + (2 ** victims[baskets]).sum())
    stride = 1 if entries <= tuned.RELAXED_ENTRIES else -(-entries // tuned.RELAXED_SAMPLE)
    if not len(baskets) or (stride > 1 and len(baskets) < stride * tuned.RELAXED_BASKETS):
        return 0
    gaps = _gaps(parts)
    sample = Batch.of(case, baskets[::stride], gaps.soft, gaps.hard)
    steps = entries * tuned.RELAXED_ROUNDS
    [(bound, prices)] = run_tasks(lambda _, stop: _ascend(gaps, sample, counted, to_beat, stop), 1, steps)
    if stride > 1 or parts.rest:
        bound = _in_all(parts, gaps, prices, stride) if bound > to_beat else 0
    return max(math.ceil(bound - 1e-6), 0)
