"""A proven lower bound on the itemsets that any plan loses.

Take one sensitive itemset S. Whatever a plan takes from S in a basket can be charged to S's items: to a
deleted one if there is any, else to each its own cut. These *charges* add up to at least S's excess. Another
itemset can stay high only while the charges on its items total at most its *capacity*. So the plan loses at
least the fewest itemsets that any division of the excess overloads. Bounds over disjoint sets of itemsets add.

Itemsets with an item that has a negative line are left out, since an edit can raise them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.relaxation import relaxed_bound
from ppum_sql.hiding.itemsets.tree import Occurrences, Shelf, occurrences
from ppum_sql.kernels import bare_kernel
from ppum_sql.model.arrays import Bools, Floats, Int64s, PatternSet, gather, offsets_of

_RATES = np.array([0.125, 0.25, 0.5, 0.7, 0.85, 1, 1.15, 1.3, 1.5, 1.75, 2, 2.5, 3, 4, 8, 64])
_ROUNDING = 1e-9
_BLOCK = 2_000_000
_OCCURRENCES = 12_000_000
_COMPARISONS = 20_000_000
_ROUNDS = 48
_MARKS = 32


class Strain(NamedTuple):
    """The itemsets that one sensitive itemset's excess could overload."""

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


def _strain(case: Case, secret: int, eligible: Bools) -> Strain:
    """Capacities by duality: at any rate, charges <= S's utility - shelter + rate * the itemset's slack."""
    cells, risked = case.cells, case.risked
    baskets, grid, items = case.secrets.baskets(secret), case.secrets.grid(secret), case.secrets.items(secret)
    whole = cells.top[grid].sum(axis=1).astype(np.float64)
    room = whole - cells.floor[grid].sum(axis=1)
    shelter = np.zeros((risked.size, len(_RATES)))
    bit = np.zeros(cells.n_items, np.uint32)
    bit[items] = 1 << np.arange(len(items))
    sizes = np.minimum(case.crowd[baskets], risked.size) + np.diff(cells.offsets)[baskets]
    starts = np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // _BLOCK, prepend=-1))
    for block in np.split(np.arange(len(baskets)), starts[1:]):
        offsets, rows = gather(cells.offsets, baskets[block])
        shelf = Shelf(offsets, cells.items[rows], cells.top[rows], bit[cells.items[rows]])
        found = occurrences(case.risked_tree, shelf, np.arange(len(block)))
        _add_shelter(found, whole[block], room[block], _RATES, shelter)
    near = np.flatnonzero(eligible & (shelter[:, -1] > 0))
    capacity = (whole.sum() * (1 + _ROUNDING) - shelter[near] + np.outer(case.slack[near], _RATES)).min(
        axis=1
    )
    excess = int(case.excess[secret])
    tight = capacity < excess * (1 - _ROUNDING)
    shared = np.bitwise_or.reduceat(bit[risked.items], risked.offsets[:-1])[near[tight]].astype(np.int64)
    return Strain(excess, near[tight], shared, capacity[tight].astype(np.int64), len(items))


def _fewest_overloaded(strain: Strain, free: Bools, comparisons: int) -> int:
    """Branch and bound over boxes of charges. Stopped at any point, the least count of an open box is a bound."""
    chosen = free[strain.itemsets]
    capacity, excess = strain.capacity[chosen], strain.excess
    masks, group = np.unique(strain.shared[chosen], return_inverse=True)
    inside = masks >> np.arange(strain.length)[:, None] & 1
    if not inside.any(axis=1).all():
        return 0

    def overloaded(low: Int64s, high: Int64s) -> Int64s:
        least = np.maximum(low @ inside, excess - high @ (1 - inside))
        return (least[:, group] > capacity).sum(axis=1)  # type: ignore[no-any-return]

    corners = np.eye(strain.length, dtype=np.int64) * excess
    reached = int(overloaded(corners, corners).min())
    low, high = np.zeros((1, strain.length), np.int64), np.full((1, strain.length), excess)
    counts = overloaded(low, high)
    batch = int(np.clip(comparisons // (2 * _ROUNDS * (len(capacity) + 2 * inside.size)), 1, 256))
    for _ in range(_ROUNDS):
        order = np.argsort(counts, kind="stable")[: (counts < reached).sum()]
        if not len(order):
            break
        split, rest = order[:batch], order[batch:]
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


def _unsigned(patterns: PatternSet, negative: Bools) -> Bools:
    return ~np.logical_or.reduceat(negative[patterns.items], patterns.offsets[:-1])


def lower_bound(case: Case) -> tuple[int, Bools]:
    """The bound, and which of the itemsets at risk are lost in every plan."""
    problem = case.problem
    negative = np.zeros(case.cells.n_items, np.bool_)
    negative[problem.lines.items[problem.lines.unit_utility < 0]] = True
    eligible = _unsigned(case.risked, negative)
    doomed = eligible & (case.slack < 0)
    usable = _unsigned(problem.sensitive, negative) & (problem.sensitive.lengths <= _MARKS)
    usable &= (case.excess > 0) & (case.excess < 2**62 // _MARKS)
    secrets = np.flatnonzero(usable)[np.argsort(-case.excess[usable], kind="stable")]

    strains, allowance = [], max(_OCCURRENCES, min(int(case.crowd.sum()), 20 * len(case.cells.top)))
    for secret in secrets:
        cost = int(case.crowd[case.secrets.baskets(secret)].sum()) + 8 * case.risked.size + 20_000
        if cost > 2 * allowance:
            continue
        allowance -= cost
        strain = _strain(case, secret, eligible & ~doomed)
        doomed[strain.itemsets[strain.shared == 2**strain.length - 1]] = True
        strains.append(strain)

    bound, free = int(doomed.sum()), ~doomed
    for strain in strains:
        fewest = _fewest_overloaded(strain, free, _COMPARISONS // len(strains))
        bound += fewest
        if fewest:
            free[strain.itemsets] = False
    certain = int(doomed.sum())
    return max(bound, certain + relaxed_bound(case, ~doomed, bound - certain)), doomed
