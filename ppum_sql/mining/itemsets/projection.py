"""From an extension's occurrences to its own table: drop the hopeless items, then merge equal rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import inlined, prefetch
from ppum_sql.mining.itemsets.tables import Records, Table, UInt32s, clear
from ppum_sql.mining.ledger import replace_least
from ppum_sql.model.arrays import MAX_TOTAL, Int64s

_LOOK_AHEAD = 12
_EXACT_KEYS = 64
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class Merger(NamedTuple):
    """The hash table that finds equal rows. A row's key is the sum of its items' `salts`."""

    salts: Int64s  # by code; 0 for code 0, then one bit each for 64 codes, then random
    slots: UInt32s  # 1 + a row, or 0; at least four times as many as there are occurrences
    keys: Int64s  # by row
    starts: UInt32s  # by row, and one more


def make_salts(n_items: int) -> Int64s:
    bits = np.int64(1) << np.arange(_EXACT_KEYS)
    mixed = np.arange(n_items, dtype=np.uint64) * _SCRAMBLE
    mixed = (mixed ^ (mixed >> np.uint64(29))) * _SCRAMBLE
    return np.concatenate([[0], bits, (mixed ^ (mixed >> np.uint64(32))).view(np.int64)])


@inlined
def _look_ahead(source: Table, occurrences: Records, index: int) -> None:
    if index + _LOOK_AHEAD < len(occurrences):
        coming = occurrences[index + _LOOK_AHEAD]
        prefetch(source.items, coming["start"])
        prefetch(source.items, coming["end"])
        prefetch(source.utilities, coming["start"] - 1)
        prefetch(source.utilities, coming["end"])


@inlined
def bound_items(source: Table, occurrences: Records, room: int, bounds: Int64s, heap: Int64s) -> None:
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
        place, value = size, -kept[size]
        while place > 0 and kept[(place - 1) >> 1] > value:
            kept[place] = kept[(place - 1) >> 1]
            place = (place - 1) >> 1
        kept[place] = value
    for size in range(count - 1, -1, -1):
        least = kept[0]
        replace_least(kept, size, kept[size])
        kept[size] = -least
    return count


@inlined
def project(
    source: Table, occurrences: Records, codes: UInt32s, exact: bool, target: Table, merger: Merger
) -> int:
    """Write the occurrences' rows to `target` from `merger.starts[0]` on, and return how many there are.

    An item becomes `codes[item]` - 1, or is dropped if that code is 0. Empty rows vanish, and rows with
    the same items are summed. If `exact`, no code is above 64, so equal keys mean equal items.
    """
    items, utilities = target.items, target.utilities
    salts, slots, keys, starts = merger
    bits = 1
    while 1 << bits < 2 * len(occurrences):
        bits += 1
    for slot in range(1 << bits):
        slots[slot] = 0
    n_rows = 0
    for index in range(len(occurrences)):
        _look_ahead(source, occurrences, index)
        first, last = occurrences[index]["start"], occurrences[index]["end"]
        start = end = starts[n_rows]
        key = 0
        for entry in range(first, last):
            code = codes[source.items[entry]]
            items[end], utilities[end] = code - 1, source.utilities[entry]
            end = np.uint32(end + (code != 0))
            key += salts[code]
        if end == start:
            continue
        items[end], utilities[end] = source.items[last], source.utilities[last] + source.utilities[first - 1]
        slot = int(np.int64((np.uint64(key) * _SCRAMBLE) >> np.uint64(64 - bits)))
        while slots[slot]:
            row = np.uint32(slots[slot] - 1)
            if keys[row] == key and (
                exact or _same_items(items, starts[row], starts[row + 1] - 1, start, end)
            ):
                twin = starts[row]
                for step in range(end - start + 1):
                    utilities[np.uint32(twin + step)] += utilities[np.uint32(start + step)]
                items[np.uint32(twin + end - start)] += items[end]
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


@inlined
def has_exact_keys(width: int) -> bool:
    return width <= _EXACT_KEYS
