"""Extending a prefix by support. A projection has one entry per sequence: the prefix's earliest end.

Support never grows with a pattern, so an infrequent extension ends its branch, and only an item that
frequently follows a prefix can frequently follow a longer one.

Extensions are counted by scanning the postfixes. Where those are long, the scan also notes each frequent
item's last offset in each of them. The whole subtree then looks its few candidates up in that directory,
and gives up on each as soon as too many sequences lack it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import bare_inner, i64, inlined, prefetch, u32, u64
from ppum_sql.mining.sequences.events import Events
from ppum_sql.mining.sequences.stack import Stack, prefix_at, push
from ppum_sql.mining.storage import LOOK_AHEAD, UInt32s, integers
from ppum_sql.model.arrays import Int64s

_STATE = integers("owner", "visits")  # the depth of the frame that owns the directory, and the visits so far
_NO_OWNER = 1 << 62
_DIRECTORY_SIZE = 1 << 22  # 16 MB for each worker: in a larger one, every look-up would miss the cache
_PLACES_PER_ROW = 24  # clearing so many places of the directory costs about as much as scanning a row
_STEPS_PER_MISS = 8  # a look-up that is given up costs this, and twice the sequences that it may lack


class SupportScratch(NamedTuple):
    """A worker's scratch space. `counts` is all 0 between calls."""

    counts: UInt32s  # by code: a support; while entries are written, 1 + the extension's place in its frame
    touched: UInt32s  # the codes with a count
    stamps: Int64s  # by item: the last visit to a sequence in which it joined an element
    state: np.void
    directory: UInt32s  # at `columns[item] + pointer`, the item's last row in that postfix, or 0
    columns: UInt32s  # by item
    starts: UInt32s  # by pointer: where the postfix's next element starts
    repeats: bool  # whether any sequence holds an item twice
    wide: bool  # whether any element holds several items

    @classmethod
    def empty(cls, events: Events, n_items: int, repeats: bool, wide: bool) -> SupportScratch:
        return cls(
            np.zeros(2 * n_items, np.uint32),
            np.empty(2 * n_items + 1, np.uint32),
            np.zeros(n_items, np.int64),
            np.array([(_NO_OWNER, 0)], _STATE)[0],
            np.empty(min(_DIRECTORY_SIZE, _PLACES_PER_ROW * len(events.items)), np.uint32),
            np.empty(n_items, np.uint32),
            np.empty(len(events.offsets), np.uint32),
            repeats,
            wide,
        )


@inlined
def _fetch_ahead(events: Events, stack: Stack, entry: int, stop: int, links: UInt32s) -> None:
    """Start loading a later entry's rows. In a large table they are far apart, and each is a cache miss."""
    if entry + LOOK_AHEAD < stop:
        row = i64(stack.offsets[entry + LOOK_AHEAD])
        prefetch(events.element_end, row)
        prefetch(events.items, row)
        prefetch(links, row)
        prefetch(events.offsets, i64(stack.pointers[entry + LOOK_AHEAD]))


@bare_inner
def _count_s_extensions(
    events: Events, stack: Stack, scratch: SupportScratch, prefix: np.void
) -> tuple[int, int]:
    """Count the items in later elements. Returns how many codes were touched, and the rows read."""
    counts, touched, size, rows = scratch.counts, scratch.touched, 0, 0
    for entry in range(prefix["start"], prefix["end"]):
        _fetch_ahead(events, stack, entry, prefix["end"], events.previous)
        start, end = events.element_end[stack.offsets[entry]], events.offsets[stack.pointers[entry] + 1]
        rows += i64(end) - i64(start)
        for row in range(start, end):
            code = u32(2 * events.items[row] + 1)
            touched[u32(size)] = code
            size += counts[code] == 0
            counts[code] += events.previous[row] < start
    return size, rows


@bare_inner
def _place_s_extensions(
    events: Events, stack: Stack, scratch: SupportScratch, depth: int, listing: bool
) -> None:
    """Write the entries of the frame's extensions that open an element and, if `listing`, the directory."""
    extensions, prefix, before = stack.extensions, prefix_at(stack, depth), stack.frames[depth]["first"] - 1
    for entry in range(prefix["start"], prefix["end"]):
        _fetch_ahead(events, stack, entry, prefix["end"], events.previous)
        start, end = events.element_end[stack.offsets[entry]], events.offsets[stack.pointers[entry] + 1]
        pointer = u32(entry - prefix["start"]) if listing else stack.pointers[entry]
        for row in range(start, end):
            item = events.items[row]
            place = scratch.counts[u32(2 * item + 1)]
            if place:
                if listing:
                    scratch.directory[scratch.columns[item] + pointer] = row
                if events.previous[row] < start:
                    child = extensions[u32(before + place)]
                    at = u64(child["end"])
                    stack.pointers[at], stack.offsets[at] = pointer, row
                    child["end"] += 1


@inlined
def _repeats_element(events: Events, stack: Stack, depth: int, row: int) -> bool:
    """Whether the element of `row`, which has the prefix's last item, has all of the prefix's last element."""
    end = events.element_end[row]
    while not prefix_at(stack, depth)["code"] & 1:
        depth -= 1
        item = prefix_at(stack, depth)["code"] >> 1
        while events.items[row] > item and events.element_end[row - 1] == end:
            row -= 1
        if events.items[row] != item:
            return False
    return True


@bare_inner
def _scan_i_extensions(
    events: Events, stack: Stack, scratch: SupportScratch, depth: int, size: int
) -> tuple[int, int]:
    """Visit the items that can join the prefix's last element, at any of its occurrences.

    With `size` codes touched so far, count them, and return the new size and the rows read. With a `size`
    of -1, write their entries instead.
    """
    counts, extensions, prefix, rows = scratch.counts, stack.extensions, prefix_at(stack, depth), 0
    renumber = scratch.state["owner"] == depth
    for entry in range(prefix["start"], prefix["end"]):
        _fetch_ahead(events, stack, entry, prefix["end"], events.following)
        scratch.state["visits"] += 1
        visit, last = scratch.state["visits"], stack.offsets[entry]
        end = events.offsets[events.sequence[last] + 1] if scratch.repeats else u32(last + 1)
        while last < end:
            rows += 2
            if last == stack.offsets[entry] or _repeats_element(events, stack, depth, i64(last)):
                rows += i64(events.element_end[last]) - i64(last)
                for row in range(u32(last + 1), events.element_end[last]):
                    item = events.items[row]
                    code = u32(2 * item)
                    if size >= 0:
                        scratch.touched[u32(size)] = code
                        size += counts[code] == 0
                        counts[code] += scratch.stamps[item] != visit
                        scratch.stamps[item] = visit
                    elif counts[code] and scratch.stamps[item] != visit:
                        scratch.stamps[item] = visit
                        child = extensions[stack.frames[depth]["first"] + counts[code] - 1]
                        at = child["end"]
                        stack.pointers[at] = entry - prefix["start"] if renumber else stack.pointers[entry]
                        stack.offsets[at] = row
                        child["end"] += 1
            last = events.following[last]
    return size, rows


@bare_inner
def _look_up(events: Events, stack: Stack, scratch: SupportScratch, depth: int, threshold: int) -> int:
    """Extend the prefix by each sibling that opens an element, through the directory. Returns the steps."""
    extensions, pointers, offsets, starts = stack.extensions, stack.pointers, stack.offsets, scratch.starts
    prefix = prefix_at(stack, depth)
    first, end = u64(prefix["start"]), u64(prefix["end"])
    size, one = prefix["end"] - prefix["start"], u64(1)
    for entry in range(first, end):
        starts[pointers[entry]] = events.element_end[offsets[entry]]
    steps = size
    for sibling in range(stack.frames[depth - 1]["first"], stack.frames[depth - 1]["end"]):
        code = extensions[sibling]["code"]
        if not code & 1 or extensions[sibling]["end"] - extensions[sibling]["start"] < threshold:
            continue
        column = scratch.columns[code >> 1]
        top = at = u64(stack.frames[depth]["entry_top"])
        entry, spare = first, size - threshold
        while entry < end and spare >= 0:
            pointer = pointers[entry]
            last = scratch.directory[column + pointer]
            pointers[at], offsets[at] = pointer, last
            found = last >= starts[pointer]
            at += u64(found)
            spare += i64(found) - 1
            entry += one
        steps += size if spare >= 0 else min(size, 2 * (size - threshold) + _STEPS_PER_MISS)
        if spare >= 0:
            support = i64(at - top)
            push(stack, depth, code, support, (support, support, support))
            if scratch.repeats:
                for entry in range(top, at):
                    while events.previous[offsets[entry]] >= starts[pointers[entry]]:
                        offsets[entry] = events.previous[offsets[entry]]
                        steps += 1
    return int(steps)


@bare_inner
def _open_directory(stack: Stack, scratch: SupportScratch, depth: int, s_extensions: int, rows: int) -> bool:
    """Clear a directory for the frame's subtree, if it fits and costs little beside the scan."""
    prefix, frame = prefix_at(stack, depth), stack.frames[depth]
    width = prefix["end"] - prefix["start"]
    if s_extensions * width > min(len(scratch.directory), _PLACES_PER_ROW * rows):
        return False
    scratch.state["owner"], column = depth, 0
    for child in range(frame["first"], frame["end"]):
        if stack.extensions[child]["code"] & 1:
            scratch.columns[stack.extensions[child]["code"] >> 1] = column
            column += width
    for place in range(u64(column)):
        scratch.directory[place] = 0
    return True


@bare_inner
def extend_by_support(
    events: Events, stack: Stack, scratch: SupportScratch, depth: int, threshold: int, room: int
) -> int:
    """Push the frequent extensions of the frame's prefix, and return the steps taken.

    `room` is how many more items an extension may take. Below the directory's owner, a pointer is a
    sequence's place in the owner's projection; elsewhere it is the sequence's number.
    """
    counts, frame, size, rows, steps = scratch.counts, stack.frames[depth], i64(0), 0, 0
    if depth <= scratch.state["owner"]:
        scratch.state["owner"] = _NO_OWNER
        size, rows = _count_s_extensions(events, stack, scratch, prefix_at(stack, depth))
    else:
        steps = _look_up(events, stack, scratch, depth, threshold)
    if scratch.wide:
        size, read = _scan_i_extensions(events, stack, scratch, depth, size)
        steps += 2 * read
    s_extensions = i_extensions = i64(0)
    for index in range(size):
        code = i64(scratch.touched[index])
        support, counts[code] = i64(counts[code]), 0
        if support >= threshold:
            extension = push(stack, depth, code, support, (support, support, support))
            extension["end"] = extension["start"]  # it advances as the entries are written
            counts[code] = frame["end"] - frame["first"]
            s_extensions += code & 1
            i_extensions += 1 - (code & 1)
    if room > 0 and s_extensions:
        listing = _open_directory(stack, scratch, depth, s_extensions, rows)
        _place_s_extensions(events, stack, scratch, depth, listing)
    if room > 0 and i_extensions:
        _scan_i_extensions(events, stack, scratch, depth, i64(-1))
    for child in range(frame["first"], frame["end"]):
        counts[stack.extensions[child]["code"]] = 0
    return steps + 2 * rows + size
