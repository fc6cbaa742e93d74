"""The patterns among which a recipient would look for the secrets: the best ones below the threshold."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ppum_sql.auditing import tuning
from ppum_sql.mining.meter import over_budget
from ppum_sql.model.arrays import Baskets, PatternSet
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Miner, Search


class Neighbours(NamedTuple):
    """A release's patterns of two or more items, other than the secrets, in descending order."""

    high: PatternSet
    look_alikes: PatternSet


class Sight(NamedTuple):
    """What a recipient holds. Whatever the budget did not allow is None."""

    kind: Kind
    n_baskets: int
    secrets: PatternSet  # with their utility and support in these baskets
    neighbours: Neighbours | None
    baskets: Baskets | None  # at least the rows of the secrets' and look-alikes' items


def floor_of(threshold: int) -> int:
    return max(threshold // tuning.DEPTH, 1)


def neighbours(miner: Miner, search: Search, secrets: PatternSet, about_high: int = 0) -> Neighbours:
    """Mine the release around `search.threshold`, or raise `BudgetError`.

    A good guess at the number of high patterns saves a search, and does not change the answer.
    """
    wanted = tuning.LOOK_ALIKES_PER_SECRET * secrets.size
    wanted = min(max(wanted, tuning.LEAST_LOOK_ALIKES), tuning.MOST_LOOK_ALIKES)
    top_k = about_high + secrets.size + wanted + wanted // 4
    length = search.max_length and max(search.max_length, 2)
    query = replace(search, threshold=floor_of(search.threshold), min_length=2, max_length=length)
    while True:
        top_k = min(top_k, search.budget.patterns)
        found = miner(replace(query, top_k=top_k))
        others = found.take(~found.among(secrets)).ranked()
        is_high = others.utility >= search.threshold
        below = (~is_high).nonzero()[0]
        if len(below) >= wanted or found.size < top_k:
            return Neighbours(others.take(is_high), others.take(below[:wanted]))
        if top_k == search.budget.patterns:
            raise over_budget(search, f"finds more than {top_k:,} patterns", "budget.patterns")
        top_k = top_k + wanted if len(below) else 2 * top_k
