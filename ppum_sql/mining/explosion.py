"""What to protect when a table has more high patterns than the budget allows."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import replace

from ppum_sql.errors import BudgetError
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.search import Miner, Search

_DOUBLE_FROM = 16  # a search that still fits at this length has few, long patterns


def longest_that_fits(miner: Miner, query: Search) -> tuple[PatternSet, Search]:
    """The query's answer if it fits the budget, else that at the greatest `max_length` that does.

    Returns the search that gave it too. Length 1 always fits. A refusal costs a whole budget, whereas each
    length usually costs a multiple of the last, so short lengths are tried one by one; long ones are
    tried in strides, and then by bisection.
    """
    with suppress(BudgetError):
        return miner(query), query
    best = None
    fits, fails = 1, query.max_length
    bracketed = False
    while fails is None or fits + 1 < fails:
        length = fits + 1 + fits // 8 if fits < _DOUBLE_FROM else 2 * fits
        if fails is not None and (bracketed or length >= fails):
            length = (fits + fails) // 2
        shorter = replace(query, max_length=length)
        try:
            best, fits = (miner(shorter), shorter), length
        except BudgetError:
            fails, bracketed = length, True
    if best is not None:
        return best
    singles = replace(
        query, max_length=1, budget=replace(query.budget, patterns=sys.maxsize, steps=sys.maxsize)
    )
    return miner(singles), singles
