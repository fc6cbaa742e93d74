"""From an extension's occurrences to its own table: drop the hopeless items, then merge equal rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import i64, inlined, prefetch, u32, u64
from ppum_sql.mining.itemsets.tables import Projection
from ppum_sql.mining.storage import LOOK_AHEAD, SCRAMBLE, Records, UInt32s, clear, insert, replace_least
from ppum_sql.model.arrays import MAX_TOTAL, Int64s

_EXACT_KEYS = 64  # a key has a bit for each of this many items


class Merger(NamedTuple):
    """The hash table that finds equal rows. A row's key is the sum of its items' `salts`."""

    salts: Int64s  # by code; 0 for code 0, then one bit each for 64 codes, then random
    slots: UInt32s  # 1 + a row, or 0; at least four times as many as there are occurrences
    keys: Int64s  # by row
    starts: UInt32s  # by row, and one more

    @classmethod
    def empty(cls, n_items: int, n_rows: int) -> Merger:
        bits = np.int64(1) << np.arange(_EXACT_KEYS)
        mixed = np.arange(n_items, dtype=np.uint64) * SCRAMBLE
        mixed = (mixed ^ (mixed >> u64(29))) * SCRAMBLE
        salts = np.concatenate([[0], bits, (mixed ^ (mixed >> u64(32))).view(np.int64)])
        return cls(salts, np.empty(4 * n_rows, "u4"), np.empty(n_rows, "i8"), np.empty(n_rows, "u4"))


@inlined
def _look_ahead(source: Projection, occurrences: Records, index: int) -> None:
    if index + LOOK_AHEAD < len(occurrences):
        coming = occurrences[index + LOOK_AHEAD]
        prefetch(source.items, coming["start"])
        prefetch(source.items, coming["end"])
        prefetch(source.utilities, coming["start"] - 1)
        prefetch(source.utilities, coming["end"])


@inlined
def bound_items(source: Projection, occurrences: Records, room: int, bounds: Int64s, heap: Int64s) -> None:
    """Add to `bounds[item]` the most that an itemset with the new prefix and that item can be worth.

    At most `room` items join the prefix. In one row they add no more than the item's own utility and the
    `room` - 1 greatest positive ones of the others. With `cap` the least of the `room` greatest, that is
    their sum, less `cap`, plus the smaller of `cap` and the item's utility.
    """
    items, utilities = source.items, source.utilities
    for index in range(len(occurrences)):
        _look_ahead(source, occurrences, index)
        start, end = occurrences[index]["start"], occurrences[index]["end"]
        if end - start <= room:
            bound = max(occurrences[index]["bound"], 0)
            for entry in range(start, end):
                bounds[items[entry]] += bound
            continue
        base, cap = utilities[end] + utilities[start - 1], MAX_TOTAL
        if room > 1:
            clear(heap, room)
            for entry in range(start, end):
                if utilities[entry] > heap[0]:
                    base += utilities[entry] - heap[0]
                    replace_least(heap, room, utilities[entry])
            cap = heap[0]
            base -= cap
        for entry in range(start, end):
            bounds[items[entry]] += max(base + min(utilities[entry], cap), 0)


@inlined
def sweep_range(bounds: Int64s, first: int, end: int, threshold: int, kept: Int64s) -> int:
    """List in `kept` the items whose bound reaches the threshold, and zero `bounds`. Returns how many."""
    count = 0
    for item in range(first, end):
        kept[count] = item
        count += bounds[item] >= threshold
        bounds[item] = 0
    return count


@inlined
def sweep_rows(bounds: Int64s, items: UInt32s, occurrences: Records, threshold: int, kept: Int64s) -> int:
    """As `sweep_range`, for rows that hold few of the table's items."""
    count = 0
    for index in range(len(occurrences)):
        for entry in range(occurrences[index]["start"], occurrences[index]["end"]):
            kept[count] = items[entry]
            count += bounds[items[entry]] >= threshold
            bounds[items[entry]] = 0
    for size in range(count):  # a heap sort: these two loops leave the items ascending
        insert(kept, size, -kept[size])
    for size in range(count - 1, -1, -1):
        least = kept[0]
        replace_least(kept, size, kept[size])
        kept[size] = -least
    return count


@inlined
def project(
    source: Projection, occurrences: Records, codes: UInt32s, width: int, target: Projection, merger: Merger
) -> int:
    """Write the occurrences' rows to `target` from `merger.starts[0]` on, and return how many there are.

    An item becomes `codes[item]` - 1, or is dropped if that code is 0. Empty rows vanish, and rows with
    the same items are summed. No code is above `width`; up to 64, equal keys mean equal items.
    """
    items, utilities = target.items, target.utilities
    salts, slots, keys, starts = merger
    bits = 1
    while 1 << bits < 2 * len(occurrences):
        bits += 1
    for slot in range(1 << bits):
        slots[slot] = 0
    n_rows, exact = 0, width <= _EXACT_KEYS
    for index in range(len(occurrences)):
        _look_ahead(source, occurrences, index)
        first, last = occurrences[index]["start"], occurrences[index]["end"]
        start = end = starts[n_rows]
        key = 0
        for entry in range(first, last):
            code = codes[source.items[entry]]
            items[end], utilities[end] = code - 1, source.utilities[entry]
            end = u32(end + (code != 0))
            key += salts[code]
        if end == start:
            continue
        items[end], utilities[end] = source.items[last], source.utilities[last] + source.utilities[first - 1]
        slot = i64((u64(key) * SCRAMBLE) >> u64(64 - bits))
        while slots[slot]:
            row = u32(slots[slot] - 1)
            if keys[row] == key and (
                exact or _same_items(items, starts[row], starts[row + 1] - 1, start, end)
            ):
                twin = starts[row]
                for step in range(end - start + 1):
                    utilities[u32(twin + step)] += utilities[u32(start + step)]
                items[u32(twin + end - start)] += items[end]
                break
            slot = (slot + 1) & ((1 << bits) - 1)
        else:
            keys[n_rows] = key
            n_rows += 1
            slots[slot], starts[n_rows] = n_rows, end + 1
    return n_rows


@inlined
def _same_items(items: UInt32s, start: int, end: int, other_start: int, other_end: int) -> bool:
    if end - start != other_end - other_start:
        return False
    for step in range(end - start):  # noqa: SIM110
        if items[start + step] != items[other_start + step]:
            return False
    return True
