"""A proven lower bound on the itemsets that any plan loses.

Take one secret S. Whatever a plan takes from S in a basket can be charged to S's items: to a
deleted one if there is any, else to each its own cut. These *charges* add up to at least S's excess. Another
itemset can stay high only while the charges on its items total at most its *capacity*. So the plan loses at
least the fewest itemsets that any division of the excess overloads. Bounds over disjoint sets of itemsets add.

Itemsets with an item that has a negative line are left out, since an edit can raise them. What is measured in
the baskets adds up, so they may come in parts.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import MAX_VICTIMS
from ppum_sql.hiding.itemsets.case import Case, Parts
from ppum_sql.hiding.itemsets.relaxation import ROUNDING, relaxed_bound
from ppum_sql.hiding.itemsets.tree import Marked, Occurrences, Tree, in_blocks
from ppum_sql.kernels import bare_kernel, cores, run_tasks
from ppum_sql.model.arrays import MAX_TOTAL, Bools, Floats, Int64s, gather


class Capacities(NamedTuple):
    """The itemsets that one secret's excess could overload."""

    excess: int
    itemsets: Int64s  # indexes among those at risk
    shared: Int64s  # a bit for each of the sensitive items that it has
    capacity: Int64s  # below `excess`
    length: int


class _Study(NamedTuple):
    """A secret, and the itemsets whose capacities for it are worked out. Any choice of them gives a bound."""

    secret: int
    itemsets: Int64s  # indexes among those at risk
    tree: Tree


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


def _rarest(case: Case, secret: int, eligible: Bools, allowance: int) -> _Study:
    """A study of as many of the itemsets that share an item with the secret as the allowance covers."""
    near = np.flatnonzero(eligible & case.risked.having(case.problem.sensitive.items_of(secret)))
    near = near[np.argsort(case.support[near], kind="stable")]
    near = near[np.cumsum(np.minimum(case.support[near], case.secrets.support[secret])) <= allowance]
    return _Study(secret, near, Tree.of(case.risked.take(near), case.purchases.n_items))


def _studies(parts: Parts, secrets: Int64s, eligible: Bools) -> Iterator[_Study]:
    """The secrets that the allowance covers. The first has one of its own, so that some secret always counts."""
    case, size, left = parts.first, len(parts.first.purchases.full), tuned.BOUND_OCCURRENCES
    if not parts.rest:
        left = max(left, min(int(case.n_others.sum()), tuned.BOUND_PER_PURCHASE * size))
    overhead = tuned.BOUND_PER_OTHER * case.risked.size + tuned.BOUND_PER_SECRET
    everything = np.arange(case.risked.size)
    for secret in secrets.tolist():
        cost = int(case.n_others[case.secrets.baskets(secret)].sum()) + overhead
        if cost <= 2 * left:
            left -= cost
            yield _Study(secret, everything, case.risked_tree)
        elif secret == secrets[0]:
            yield _rarest(case, secret, eligible, max(left, tuned.BOUND_FIRST_PER_PURCHASE * size))


def _shelter(case: Case, study: _Study) -> Floats:
    """What `_add_shelter` gives in the case's baskets, of shape (itemsets, rates)."""
    purchases, grid, rates = case.purchases, case.secrets.grid(study.secret), np.array(tuned.RATES)
    whole = purchases.full[grid].sum(axis=1).astype(np.float64)
    room = whole - purchases.floor[grid].sum(axis=1)
    offsets, rows = gather(purchases.offsets, case.secrets.baskets(study.secret))
    items = purchases.items[rows]
    is_own = np.isin(items, case.problem.sensitive.items_of(study.secret), kind="table")
    marked = Marked(offsets, items, purchases.full[rows], is_own.astype(np.uint32))
    shelter = np.zeros((len(study.itemsets), len(rates)))
    for block, found in in_blocks(study.tree, marked, tuned.BOUND_BLOCK):
        _add_shelter(found, whole[block], room[block], rates, shelter)
    return shelter


def _shelters(case: Case, studies: list[_Study]) -> Iterator[Floats]:
    """Each study's shelter. They are worked out side by side, a few at a time, since each can be large."""

    def task(index: int, _: Int64s) -> Floats:
        return _shelter(case, wave[index])

    size = tuned.BOUND_STUDIES_PER_CORE * cores()
    for first in range(0, len(studies), size):
        wave = studies[first : first + size]
        baskets = sum(int(case.secrets.support[study.secret]) for study in wave)
        yield from run_tasks(task, len(wave), baskets * tuned.BOUND_STEPS_PER_BASKET)


def _sheltered(parts: Parts, studies: list[_Study]) -> Iterator[Floats]:
    """Each study's shelter in all parts. A part is built once for all of them."""
    if not parts.rest:
        return _shelters(parts.first, studies)
    sums = [np.zeros((len(study.itemsets), len(tuned.RATES))) for study in studies]
    for case in parts.cases() if studies else ():
        for total, shelter in zip(sums, _shelters(case, studies), strict=True):
            total += shelter
    return iter(sums)


def _capacities(case: Case, study: _Study, shelter: Floats, eligible: Bools) -> Capacities:
    """Capacities by duality: at any rate, charges <= S's utility - shelter + rate * the itemset's slack."""
    secrets, risked, secret = case.problem.sensitive, case.risked, study.secret
    is_near = eligible[study.itemsets] & (shelter[:, -1] > 0)
    near, whole = study.itemsets[is_near], float(secrets.utility[secret])
    by_rate = whole * (1 + ROUNDING) - shelter[is_near] + np.outer(case.slack[near], tuned.RATES)
    capacity, excess, items = by_rate.min(axis=1), int(case.excess[secret]), secrets.items_of(secret)
    tight = capacity < excess * (1 - ROUNDING)
    bit = np.zeros(case.purchases.n_items, np.uint32)
    bit[items] = 1 << np.arange(len(items))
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


def lower_bound(parts: Parts) -> tuple[int, Bools]:
    """The bound, and which of the first part's itemsets at risk are lost in every plan."""
    case, problem = parts.first, parts.first.problem
    negative = parts.lines.items[parts.lines.unit_utility < 0]
    eligible = ~case.risked.having(negative)
    doomed = eligible & (case.slack < 0)
    usable = ~problem.sensitive.having(negative) & (problem.sensitive.lengths <= MAX_VICTIMS)
    usable &= (case.excess > 0) & (case.excess < MAX_TOTAL // MAX_VICTIMS)
    secrets = np.flatnonzero(usable)[np.argsort(-case.excess[usable], kind="stable")]

    studies, studied = list(_studies(parts, secrets, eligible & ~doomed)), []
    for study, shelter in zip(studies, _sheltered(parts, studies), strict=True):
        limits = _capacities(case, study, shelter, eligible & ~doomed)
        doomed[limits.itemsets[limits.shared == 2**limits.length - 1]] = True
        studied.append(limits)

    certain = bound = int(doomed.sum())
    free = ~doomed
    for limits in studied:
        fewest = _fewest_overloaded(limits, free, tuned.COMPARISONS // len(studied))
        bound += fewest
        if fewest:
            free[limits.itemsets] = False
    return max(bound, certain + relaxed_bound(parts, ~doomed, bound - certain)), doomed
