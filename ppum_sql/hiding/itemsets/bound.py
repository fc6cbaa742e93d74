"""A proven lower bound on the itemsets that any plan loses.

Take one secret S. Whatever a plan takes from S in a basket can be charged to S's items: to a
deleted one if there is any, else to each its own cut. These *charges* add up to at least S's excess. Another
itemset can stay high only while the charges on its items total at most its *capacity*. So the plan loses at
least the fewest itemsets that any division of the excess overloads. Bounds over disjoint sets of itemsets add.

Itemsets with an item that has a negative line are left out, since an edit can raise them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import MAX_VICTIMS
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.relaxation import ROUNDING, relaxed_bound
from ppum_sql.hiding.itemsets.tree import Marked, Occurrences, occurrences
from ppum_sql.kernels import bare_kernel
from ppum_sql.model.arrays import MAX_TOTAL, Bools, Floats, Int64s, gather, offsets_of


class Capacities(NamedTuple):
    """The itemsets that one secret's excess could overload."""

    excess: int
    itemsets: Int64s  # indexes among those at risk
    shared: Int64s  # a bit for each of the sensitive items that it has
    capacity: Int64s  # below `excess`
    length: int


@bare_kernel
def _add_shelter(found: Occurrences, whole: Floats, room: Floats, rates: Floats, shelter: Floats) -> None:
    """Add, for each itemset and rate, the least of (utility that S keeps) + rate * (utility that it loses).

    In a basket S has utility `whole`, of which cuts can take `room`. Charging the itemset's items with nothing,
    with cuts or with a deletion gives the three terms; other edits lie between them or cost the itemset more.
    """
    for basket in range(len(whole)):
        for at in range(found.offsets[basket], found.offsets[basket + 1]):
            itemset, utility = found.patterns[at], found.utility[at]
            cut = min(room[basket], utility)
            for column in range(len(rates)):
                kept = min(whole[basket], whole[basket] - cut + rates[column] * cut)
                shelter[itemset, column] += min(kept, rates[column] * utility)


def _capacities(case: Case, secret: int, eligible: Bools) -> Capacities:
    """Capacities by duality: at any rate, charges <= S's utility - shelter + rate * the itemset's slack."""
    purchases, risked = case.purchases, case.risked
    baskets, grid = case.secrets.baskets(secret), case.secrets.grid(secret)
    items, rates = case.problem.sensitive.items_of(secret), np.array(tuned.RATES)
    whole = purchases.full[grid].sum(axis=1).astype(np.float64)
    room = whole - purchases.floor[grid].sum(axis=1)
    shelter = np.zeros((risked.size, len(rates)))
    bit = np.zeros(purchases.n_items, np.uint32)
    bit[items] = 1 << np.arange(len(items))
    sizes = np.minimum(case.n_others[baskets], risked.size) + np.diff(purchases.offsets)[baskets]
    starts = np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // tuned.BOUND_BLOCK, prepend=-1))
    for block in np.split(np.arange(len(baskets)), starts[1:]):
        offsets, rows = gather(purchases.offsets, baskets[block])
        marked = Marked(offsets, purchases.items[rows], purchases.full[rows], bit[purchases.items[rows]])
        found = occurrences(case.risked_tree, marked)
        _add_shelter(found, whole[block], room[block], rates, shelter)
    near = np.flatnonzero(eligible & (shelter[:, -1] > 0))
    by_rate = whole.sum() * (1 + ROUNDING) - shelter[near] + np.outer(case.slack[near], rates)
    capacity, excess = by_rate.min(axis=1), int(case.excess[secret])
    tight = capacity < excess * (1 - ROUNDING)
    shared = np.bitwise_or.reduceat(bit[risked.items], risked.offsets[:-1])[near[tight]].astype(np.int64)
    return Capacities(excess, near[tight], shared, capacity[tight].astype(np.int64), len(items))


def _fewest_overloaded(limits: Capacities, free: Bools, comparisons: int) -> int:
    """Branch and bound over boxes of charges. Stopped at any point, the least count of an open box is a bound."""
    chosen = free[limits.itemsets]
    capacity, excess = limits.capacity[chosen], limits.excess
    masks, group = np.unique(limits.shared[chosen], return_inverse=True)
    inside = masks >> np.arange(limits.length)[:, None] & 1
    if not inside.any(axis=1).all():
        return 0

    def overloaded(low: Int64s, high: Int64s) -> Int64s:
        least = np.maximum(low @ inside, excess - high @ (1 - inside))
        return (least[:, group] > capacity).sum(axis=1)  # type: ignore[no-any-return]

    corners = np.eye(limits.length, dtype=np.int64) * excess
    reached = int(overloaded(corners, corners).min())
    low, high = np.zeros((1, limits.length), np.int64), np.full((1, limits.length), excess)
    counts = overloaded(low, high)
    per_split = 2 * (len(capacity) + 2 * inside.size)
    at_once = int(np.clip(comparisons // (tuned.SPLIT_ROUNDS * per_split), 1, tuned.MOST_SPLITS))
    for _ in range(tuned.SPLIT_ROUNDS):
        order = np.argsort(counts, kind="stable")[: (counts < reached).sum()]
        if not len(order):
            break
        split, rest = order[:at_once], order[at_once:]
        lows, highs = np.tile(low[split], (2, 1)), np.tile(high[split], (2, 1))
        rows, side = np.arange(len(split)), (high[split] - low[split]).argmax(axis=1)
        middle = (lows[rows, side] + highs[rows, side]) // 2
        highs[rows, side], lows[len(split) + rows, side] = middle, middle + 1
        lows = np.maximum(lows, excess - highs.sum(axis=1, keepdims=True) + highs)
        highs = np.minimum(highs, excess - lows.sum(axis=1, keepdims=True) + lows)
        real = (lows <= highs).all(axis=1)
        lows, highs = lows[real], highs[real]
        found = overloaded(lows, highs)
        reached = int(found[(lows == highs).all(axis=1)].min(initial=reached))
        low, high = np.vstack([low[rest], lows]), np.vstack([high[rest], highs])
        counts = np.concatenate([counts[rest], found])
    return int(counts.min(initial=reached))


def lower_bound(case: Case) -> tuple[int, Bools]:
    """The bound, and which of the itemsets at risk are lost in every plan."""
    problem = case.problem
    negative = problem.lines.items[problem.lines.unit_utility < 0]
    eligible = ~case.risked.having(negative)
    doomed = eligible & (case.slack < 0)
    usable = ~problem.sensitive.having(negative) & (problem.sensitive.lengths <= MAX_VICTIMS)
    usable &= (case.excess > 0) & (case.excess < MAX_TOTAL // MAX_VICTIMS)
    secrets = np.flatnonzero(usable)[np.argsort(-case.excess[usable], kind="stable")]

    linear = min(int(case.n_others.sum()), tuned.BOUND_PER_PURCHASE * len(case.purchases.full))
    studied, allowance = [], max(tuned.BOUND_OCCURRENCES, linear)
    overhead = tuned.BOUND_PER_OTHER * case.risked.size + tuned.BOUND_PER_SECRET
    for secret in secrets:
        cost = int(case.n_others[case.secrets.baskets(secret)].sum()) + overhead
        if cost > 2 * allowance:
            continue
        allowance -= cost
        limits = _capacities(case, secret, eligible & ~doomed)
        doomed[limits.itemsets[limits.shared == 2**limits.length - 1]] = True
        studied.append(limits)

    certain = bound = int(doomed.sum())
    free = ~doomed
    for limits in studied:
        fewest = _fewest_overloaded(limits, free, tuned.COMPARISONS // len(studied))
        bound += fewest
        if fewest:
            free[limits.itemsets] = False
    return max(bound, certain + relaxed_bound(case, ~doomed, bound - certain)), doomed
