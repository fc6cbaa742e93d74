"""Extending a prefix by utility. A projection has an entry for every row at which the prefix can end.

A longer pattern's best occurrence continues one of those entries, and gains at most the positive
utilities after it: under a length limit, only the largest few. That is an entry's reach. A sequence may
also drop out, so it adds its greatest reach or 0 to a bound, whichever is more. An item is struck from
a subtree when the sequences whose postfixes hold it cannot reach the threshold together.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import bare_inner, i64, inlined, u32, u64
from ppum_sql.mining.sequences.events import Events
from ppum_sql.mining.sequences.stack import Stack, prefix_at, push
from ppum_sql.mining.storage import Records, UInt32s, integers
from ppum_sql.model.arrays import Int64s

_TALLY = integers("visit", "best", "reach", "entries", "utility", "support", "bound", "local")
"""An extension's `best` utility and `reach` in the sequence of the latest `visit`, then its totals, which are 0
between calls. `local` bounds the prefix's whole subtree over the sequences that hold the extension."""

_LARGEST_TRACKED = 12  # with more room, keeping the largest utilities in order costs more than it prunes
_STEPS_PER_ROW = 4  # a row is read twice, for two extensions


class UtilityScratch(NamedTuple):
    """A worker's scratch space. `cursors` are 0 between calls."""

    tallies: Records  # by code
    touched: UInt32s  # the codes met in the projection
    met: UInt32s  # the codes met in the current sequence
    cursors: Int64s  # by code: where its next entry goes
    alive: Int64s  # by item: it may extend the current prefixes of up to this many items
    before: Int64s  # the running maximum of one sequence's entries
    largest: Int64s  # the largest utilities after the current row, descending
    visits: Int64s  # shape (1,)

    @classmethod
    def empty(cls, n_items: int, longest: int) -> UtilityScratch:
        return cls(
            np.zeros(2 * n_items, _TALLY),
            np.empty(2 * n_items, np.uint32),
            np.empty(2 * n_items, np.uint32),
            np.zeros(2 * n_items, np.int64),
            np.ones(n_items, np.int64),
            np.empty(longest, np.int64),
            np.zeros(_LARGEST_TRACKED, np.int64),
            np.zeros(1, np.int64),
        )


@inlined
def _note(scratch: UtilityScratch, code: int, value: int, rest: int, met: int) -> int:
    """Count one end of an extension in the current sequence. Returns the new number of codes met."""
    tally = scratch.tallies[code]
    tally["entries"] += 1
    if tally["visit"] != scratch.visits[0]:
        tally["visit"], tally["best"] = scratch.visits[0], value
        tally["reach"] = max(value + rest, 0)
        scratch.met[u32(met)] = code
        return met + 1
    tally["best"] = max(tally["best"], value)
    tally["reach"] = max(tally["reach"], value + rest)
    return met


@inlined
def _scan(
    events: Events, stack: Stack, scratch: UtilityScratch, span: tuple[int, int], depth: int, room: int
) -> int:
    """Read backwards the postfix of the sequence whose entries are `span`. Returns the codes met."""
    first, stop = span
    entry = stop - 1
    largest, before, met, rest = scratch.largest, scratch.before, i64(0), i64(0)
    if room <= _LARGEST_TRACKED:
        for place in range(room):
            largest[place] = 0
    for signed in range(events.offsets[stack.pointers[first] + 1] - 1, stack.offsets[first], -1):
        row = u32(signed)
        item, utility = events.items[row], events.utilities[row]
        if scratch.alive[item] < depth:
            continue
        while stack.offsets[u64(entry)] >= row:
            entry -= 1
        earlier = entry - first
        if events.element_end[stack.offsets[u64(entry)]] > row:
            met = _note(scratch, u32(2 * item), stack.values[entry] + utility, rest, met)
            earlier -= 1
        if earlier >= 0:
            met = _note(scratch, u32(2 * item + 1), before[earlier] + utility, rest, met)
        if room > _LARGEST_TRACKED:
            rest += max(utility, 0)
        elif room > 0 and utility > largest[room - 1]:
            rest += utility - largest[room - 1]
            for place in range(room):
                largest[place], utility = max(largest[place], utility), min(largest[place], utility)
    return int(met)


@bare_inner
def _tally(events: Events, stack: Stack, scratch: UtilityScratch, depth: int, room: int) -> tuple[int, int]:
    """Total every extension's figures. Returns how many codes were touched, and the rows read."""
    tallies, prefix, size, rows = scratch.tallies, prefix_at(stack, depth), 0, 0
    entry, stop = prefix["start"], prefix["end"]
    while entry < stop:
        first, best = entry, stack.values[entry]
        while entry < stop and stack.pointers[entry] == stack.pointers[first]:
            best = scratch.before[entry - first] = max(best, stack.values[entry])
            entry += 1
        scratch.visits[0] += 1
        rows += i64(events.offsets[stack.pointers[first] + 1]) - i64(stack.offsets[first])
        met, reach = _scan(events, stack, scratch, (first, entry), depth, room), 0
        for index in range(met):
            reach = max(reach, tallies[scratch.met[index]]["reach"])
        for index in range(met):
            tally = tallies[scratch.met[index]]
            if tally["support"] == 0:
                scratch.touched[size] = scratch.met[index]
                size += 1
            tally["support"] += 1
            tally["utility"] += tally["best"]
            tally["bound"] += tally["reach"]
            tally["local"] += reach
    return size, rows


@bare_inner
def _place(events: Events, stack: Stack, cursors: Int64s, prefix: np.void) -> None:
    """Write the entries of the extensions that have a cursor."""
    stop, best = prefix["end"], 0
    for entry in range(prefix["start"], stop):
        pointer, offset, value = stack.pointers[entry], stack.offsets[entry], stack.values[entry]
        fresh = entry == prefix["start"] or stack.pointers[entry - 1] != pointer
        best = value if fresh else max(best, value)
        middle, end = events.element_end[offset], events.offsets[pointer + 1]
        if entry + 1 < stop and stack.pointers[entry + 1] == pointer:
            end = events.element_end[stack.offsets[entry + 1]]
        for row in range(u32(offset + 1), end):
            code = u32(2 * events.items[row] + (row >= middle))
            at = u64(cursors[code])
            if at:
                stack.pointers[at], stack.offsets[at] = pointer, row
                stack.values[at] = (best if row >= middle else value) + events.utilities[row]
                cursors[code] += 1


@bare_inner
def extend_by_utility(
    events: Events, stack: Stack, scratch: UtilityScratch, depth: int, threshold: int, room: int
) -> int:
    """Push the extensions whose subtrees may reach the threshold, and return the steps taken.

    `room` is how many more items an extension may take.
    """
    tallies, frame = scratch.tallies, stack.frames[depth]
    size, rows = _tally(events, stack, scratch, depth, room)
    for index in range(size):
        code = i64(scratch.touched[index])
        scratch.alive[code >> 1] = depth + (tallies[code]["local"] >= threshold - tallies[code ^ 1]["local"])
    for index in range(size):
        code = i64(scratch.touched[index])
        tally = tallies[code]
        if tally["bound"] >= threshold:
            figures = (tally["utility"], tally["support"], tally["bound"])
            scratch.cursors[code] = push(stack, depth, code, tally["entries"], figures)["start"]
        tally["entries"] = tally["utility"] = tally["support"] = tally["bound"] = tally["local"] = 0
    if room > 0 and frame["end"] > frame["first"]:
        _place(events, stack, scratch.cursors, prefix_at(stack, depth))
    for child in range(frame["first"], frame["end"]):
        scratch.cursors[stack.extensions[child]["code"]] = 0
    return _STEPS_PER_ROW * (rows + size)
