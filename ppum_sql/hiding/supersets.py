"""The high patterns that contain a sensitive one. They occur only in baskets that hold it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppum_sql.model.arrays import Baskets, Int64s, Lines, PatternSet, offsets_of, owners
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.plan import Goal


def _baskets(kind: Kind, lines: Lines, units: Int64s) -> Baskets:
    """The lines that have units, as a miner reads them."""
    live = np.flatnonzero(units)
    basket, element, item = owners(lines.offsets)[live], lines.elements[live], lines.items[live]
    new_element = (np.diff(basket, prepend=-1) != 0) | (np.diff(element, prepend=-1) != 0)
    starts = np.flatnonzero(new_element | (np.diff(item, prepend=-1) != 0))
    counts = np.bincount(basket[starts])
    offsets = offsets_of(counts[counts > 0])
    numbers = np.cumsum(new_element[starts], dtype=np.int32)
    numbers -= numbers[offsets[:-1]][owners(offsets)]
    utilities = np.add.reduceat((units * lines.unit_utility)[live], starts)
    return Baskets(
        offsets,
        item[starts],
        utilities[:0] if kind.measure is Measure.SUPPORT else utilities,
        numbers[:0] if kind.shape is Shape.SET else numbers,
        lines.n_items,
    )


def high_in(lines: Lines, units: Int64s, goal: Goal, threshold: int) -> PatternSet:
    """The patterns that reach `threshold` in these lines alone, under the user's own length limit only."""
    from ppum_sql.mining.search import search

    query = replace(goal.search, threshold=threshold, max_length=goal.max_length, min_length=2, top_k=None)
    return search(_baskets(query.kind, lines, units), query).ranked()
