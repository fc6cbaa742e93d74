"""The patterns among which a recipient would look for the secrets: the best ones below the threshold."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ppum_sql.auditing import tuning
from ppum_sql.auditing.figures import Figures, figures
from ppum_sql.errors import BudgetError
from ppum_sql.mining.counting import count_figures
from ppum_sql.mining.meter import over_budget
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Miner, Search, Searchable


class Neighbours(NamedTuple):
    """A release's patterns of two or more items, other than the secrets, in descending order."""

    high: PatternSet
    look_alikes: PatternSet


class Sight(NamedTuple):
    """What a recipient can tell from some baskets."""

    kind: Kind
    n_baskets: int
    secrets: PatternSet  # with their utility and support in these baskets
    neighbours: Neighbours | None  # None if they exceed the budget
    figures: Figures | None  # of the secrets of two or more items, and then of the look-alikes

    @classmethod
    def bare(cls, kind: Kind, n_baskets: int, secrets: PatternSet) -> Sight:
        """Where there is nothing to judge."""
        return cls(kind, n_baskets, secrets, Neighbours(PatternSet.of([]), PatternSet.of([])), None)


def floor_of(threshold: int) -> int:
    return max(threshold // tuning.DEPTH, 1)


def look_alikes_for(n_secrets: int) -> int:
    return min(
        max(tuning.LOOK_ALIKES_PER_SECRET * n_secrets, tuning.LEAST_LOOK_ALIKES), tuning.MOST_LOOK_ALIKES
    )


def neighbours(miner: Miner, search: Search, secrets: PatternSet, about_high: int = 0) -> Neighbours:
    """Mine the release around `search.threshold`, or raise `BudgetError`.

    A good guess at the number of high patterns saves a search, and does not change the answer.
    """
    wanted = look_alikes_for(secrets.size)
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


def look(
    table: Searchable, search: Search, secrets: PatternSet, about_high: int, is_measured: bool = True
) -> Sight:
    """Mine the table for `neighbours`, and measure them. The secrets may carry their figures in it already."""
    is_long, near = secrets.lengths > 1, None
    with suppress(BudgetError):
        near = neighbours(table, search, secrets, about_high) if is_long.any() else None
    if not is_long.any() or table.baskets() < tuning.BASKETS_TO_JUDGE:
        return Sight.bare(search.kind, table.baskets(), secrets)
    if near and not is_measured:
        utility, support = table.summed(count_figures, secrets)
        secrets = secrets._replace(utility=utility, support=support)
    found = near and figures(search.kind, table, PatternSet.join([secrets.take(is_long), near.look_alikes]))
    return Sight(search.kind, table.baskets(), secrets, near, found)
