"""The high patterns that contain a sensitive one. They occur only in baskets that hold it."""

from __future__ import annotations

from dataclasses import replace

from ppum_sql.model.arrays import Int64s, Lines, PatternSet
from ppum_sql.model.plan import Goal


def high_in(lines: Lines, units: Int64s, goal: Goal, threshold: int) -> PatternSet:
    """The patterns that reach `threshold` in these lines alone, under the user's own length limit only."""
    from ppum_sql.mining.search import search

    query = replace(goal.search, threshold=threshold, max_length=goal.max_length, min_length=2, top_k=None)
    return search(lines.baskets(query.kind, units), query).ranked()
