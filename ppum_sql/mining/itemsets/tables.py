"""The projected table that every node of the search works on, and the passes that summarize it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import bare_kernel, u32
from ppum_sql.mining.storage import Records, UInt32s, clear, replace_least
from ppum_sql.model.arrays import Int64s

OCCURRENCE = np.dtype([("start", "u4"), ("end", "u4"), ("bound", "i8")])
"""An item in a row: the entries `start:end` follow it, and `bound` is the row's prefix utility, plus the
item's, plus every positive utility among those entries."""

EXTENSION = np.dtype(
    [("utility", "i8"), ("bound", "i8"), ("support", "u4"), ("item", "u4"), ("first", "u4"), ("count", "u4")]
)
"""The prefix plus `item`. No longer itemset that starts so has more utility than `bound`. Its `count`
occurrences, those that other entries follow, are listed from `first` if it is worth growing."""


class Projection(NamedTuple):
    """Rows that hold a prefix, cut down to the items that may extend it.

    A row is a run of entries, ascending by item, and then one trailer. An entry has an item's index among
    the node's extensions, and its utility. The trailer has the number of baskets merged into the row in
    `items`, and the prefix's utility over them in `utilities`.
    """

    items: UInt32s
    utilities: Int64s
    occurrences: Records
    extensions: Records


@bare_kernel
def tally(table: Projection, starts: UInt32s, extensions: Records, room: int, heap: Int64s) -> None:
    """Add the rows' figures to `extensions`. Row r is `starts[r]:starts[r + 1]`, its trailer included.

    At most `room` items may follow an extension, so in one row they add no more than the `room` greatest
    positive utilities after it. A row whose best is negative bounds at 0, since a longer itemset may miss
    it. Merged baskets hold the same items, so an itemset gets all of their utility or none.
    """
    items, utilities = table.items, table.utilities
    for row in range(len(starts) - 1):
        start, end = starts[row], u32(starts[row + 1] - 1)
        weight, prefix = items[end], utilities[end]
        limited = room < end - start - 1
        if limited:
            clear(heap, room)
        rest = follows = 0
        for back in range(end - start):
            entry = u32(end - 1 - back)
            extension, utility = extensions[items[entry]], utilities[entry]
            extension["utility"] += prefix + utility
            extension["support"] += weight
            extension["bound"] += max(prefix + utility + rest, 0) * follows
            extension["count"] += follows
            follows = 1
            if not limited:
                rest += max(utility, 0)
            elif room > 0 and utility > heap[0]:
                rest += utility - heap[0]
                replace_least(heap, room, utility)


@bare_kernel
def list_occurrences(table: Projection, starts: UInt32s, cursors: UInt32s, strides: UInt32s) -> None:
    """Write each item's occurrences from `cursors[item]` on.

    `strides[item]` is 1, or 0 for an item that is not wanted: its cursor rests on a spare place, which
    costs less than a branch would.
    """
    items, utilities, occurrences = table.items, table.utilities, table.occurrences
    for row in range(len(starts) - 1):
        start, end = starts[row], u32(starts[row + 1] - 1)
        rest = utilities[end]
        for back in range(1, end - start):
            entry = u32(end - 1 - back)
            item = items[entry]
            rest += max(utilities[u32(entry + 1)], 0)
            occurrence = occurrences[cursors[item]]
            occurrence["start"], occurrence["end"] = entry + 1, end
            occurrence["bound"] = rest + utilities[entry]
            cursors[item] += strides[item]
