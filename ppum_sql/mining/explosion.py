"""Tables with more high patterns than the budget allows: telling so early, and what to protect in them."""

from __future__ import annotations

import sys
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from math import comb

import numpy as np

from ppum_sql.errors import BudgetError
from ppum_sql.model.arrays import Baskets, Int64s, PatternSet
from ppum_sql.model.search import Miner, Search

_DOUBLE_FROM = 16  # a search that still fits at this length has few, long patterns
_LEAST_TRIED = 4  # a bundle this long is often high although none of its parts is
_MANY, _FEW_BASKETS = 100_000, 3  # so many patterns, most in so few baskets, are no habits of customers
_LONG_BASKET = 64  # a search floods so fast in a shorter one that it needs no proof
_MOST_CHOSEN = 16  # items; the ways to choose more are no more telling


def richest_basket(baskets: Baskets) -> Int64s:
    """The descending utilities of the items of the most valuable long basket, if there is one.

    An item counts once, and not at all if it makes a loss anywhere. So each choice among them is a pattern
    of its own, which is worth at least their sum in the whole table.
    """
    long = np.flatnonzero(np.diff(baskets.offsets) > _LONG_BASKET)
    if not len(long) or not len(baskets.utilities):
        return np.zeros(0, np.int64)
    edges = np.column_stack([baskets.offsets[long], baskets.offsets[long + 1] - 1]).ravel()
    basket = baskets.take(long[[np.add.reduceat(baskets.utilities, edges)[::2].argmax()]])
    best = np.zeros(baskets.n_items, np.int64)
    np.maximum.at(best, basket.items, basket.utilities)
    best[baskets.items[baskets.utilities < 0]] = 0
    return -np.sort(-best[best > 0])


def _fewest_with(ways: int, chosen: int, most: int) -> int:
    """The fewest things among which there are more than so many ways to choose; `most` + 1 if that is too few."""
    return bisect_right(range(most + 1), ways, key=lambda among: comb(among, chosen))


def surely_high(utilities: Int64s, query: Search) -> int:
    """A number of patterns past the budget that `richest_basket` alone makes high, or 0 if there is no proof.

    They have its best items, and any few of the next best. If the worst such choice is high, all are.
    """
    size = len(utilities)
    longest = min(query.max_length or size, size) if query.top_k is None else 0
    for chosen in range(1, min(longest, _MOST_CHOSEN) + 1):
        among = _fewest_with(query.budget.patterns, chosen, size)
        fixed = min(longest - chosen, size - among)
        if fixed >= max(query.min_length - chosen, 0):
            worst = utilities[:fixed].sum() + utilities[fixed + among - chosen : fixed + among].sum()
            if worst >= query.threshold:
                return comb(among, chosen)
    return 0


def longest_that_fits(miner: Miner, query: Search, wanted: int = 2) -> tuple[PatternSet, Search]:
    """The query's answer if it fits the budget, else that at the greatest `max_length` that is worth having.

    Returns the search that has that answer too. Length 1 always fits. A refusal costs a whole budget, whereas
    each length usually costs a multiple of the last, so short lengths are tried one by one; long ones are
    tried in strides, and then by bisection.

    Patterns that are high only through a few huge baskets would swamp the choice of edits, cover and the audit.
    So it stops short of a length that gives mostly those, and from `wanted` on at one that adds no pattern.
    """
    with suppress(BudgetError):
        return miner(query), query
    best = None
    fits, fails = 1, query.max_length
    longest, bracketed = 1, False
    while (fails is None or fits + 1 < fails) and (longest == fits or fits < max(wanted, _LEAST_TRIED)):
        length = fits + 1 + fits // 8 if fits < _DOUBLE_FROM else 2 * fits
        if fails is not None and (bracketed or length >= fails):
            length = (fits + fails) // 2
        try:
            found = miner(replace(query, max_length=length))
        except BudgetError:
            fails, bracketed = length, True
            continue
        if best is not None and found.size > _MANY and np.median(found.support) <= _FEW_BASKETS:
            break
        best, fits, longest = found, length, int(found.lengths.max(initial=1))
    if best is not None:
        return best, replace(query, max_length=min(fits, max(longest, wanted)))
    singles = replace(
        query, max_length=1, budget=replace(query.budget, patterns=sys.maxsize, steps=sys.maxsize)
    )
    return miner(singles), singles
