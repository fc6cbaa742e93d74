"""The one copy of the sequences that every projection points into."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import kernel
from ppum_sql.mining.storage import UInt32s
from ppum_sql.model.arrays import Baskets, Int64s


class Events(NamedTuple):
    """Sequences with links between their rows. All but `offsets` have one entry per row."""

    offsets: UInt32s
    items: UInt32s
    utilities: Int64s  # empty by support
    sequence: UInt32s
    element_end: UInt32s  # the row after the last one of this row's element
    previous: UInt32s  # the item's previous row in the table, or 0
    following: UInt32s  # the item's next row in the table, or the number of rows
    by_item: UInt32s  # the rows, ordered by item. Walking `following` instead would wait on each cache miss


class Singles(NamedTuple):
    """The patterns of one item, indexed by item code."""

    starts: Int64s  # an item's rows are `by_item[starts[item]:starts[item + 1]]`
    support: Int64s
    utility: Int64s
    bound: Int64s  # no pattern that holds the item has a greater utility


@kernel
def link(baskets: Baskets, events: Events, singles: Singles, max_length: int) -> bool:
    """Fill the links and the singles. Returns whether any sequence holds an item twice.

    The bound is safe because a pattern is worth at most the positive utilities of each sequence that holds it,
    and at most `max_length` times the greatest.
    """
    n_rows, valued, repeats = len(baskets.items), len(baskets.utilities) > 0, False
    latest = np.full(baskets.n_items, -1, np.int64)
    best = np.full(baskets.n_items, 0, np.int64)
    filled = np.full(baskets.n_items, 0, np.int64)
    for item in events.items:
        filled[item] += 1
    for item in range(baskets.n_items):
        singles.starts[item + 1] = singles.starts[item] + filled[item]
        filled[item] = singles.starts[item]
    for sequence in range(len(baskets.offsets) - 1):
        start, end = baskets.offsets[sequence], baskets.offsets[sequence + 1]
        element_end, worth, greatest = end, 0 if valued else 1, 1
        for row in range(end - 1, start - 1, -1):
            if row + 1 < end and baskets.elements[row] != baskets.elements[row + 1]:
                element_end = row + 1
            events.element_end[row] = element_end
            if valued:
                worth += max(baskets.utilities[row], 0)
                greatest = max(greatest, baskets.utilities[row])
        if worth // greatest >= max_length:
            worth = max_length * greatest
        for row in range(start, end):
            item = events.items[row]
            before, value = latest[item], baskets.utilities[row] if valued else 1
            events.sequence[row] = sequence
            events.previous[row], events.following[row] = max(before, 0), n_rows
            events.by_item[filled[item]] = row
            filled[item] += 1
            if before >= 0:
                events.following[before] = row
            if before < start:
                singles.support[item] += 1
                singles.utility[item] += value
                singles.bound[item] += worth
                best[item] = value
            else:
                repeats = True
                singles.utility[item] += max(value - best[item], 0)
                best[item] = max(value, best[item])
            latest[item] = row
    return repeats


def index_events(baskets: Baskets, max_length: int) -> tuple[Events, Singles, bool]:
    """The linked rows, the single items' figures, and whether any sequence holds an item twice."""
    offsets, items = baskets.offsets.astype(np.uint32), baskets.items.view(np.uint32)
    events = Events(offsets, items, baskets.utilities, *np.empty((5, len(items)), np.uint32))
    singles = Singles(np.zeros(baskets.n_items + 1, np.int64), *np.zeros((3, baskets.n_items), np.int64))
    return events, singles, link(baskets, events, singles, max_length)
