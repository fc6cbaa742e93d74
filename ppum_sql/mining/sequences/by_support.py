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
from ppum_sql.mining.sequences.events import Events, Indexes
from ppum_sql.mining.sequences.stack import CODE, END, FIRST, NODE, START, STOP, TOP, Stack, push
from ppum_sql.model.arrays import Int64s

_DIRECTORY_CELLS = 1 << 22
_CELLS_PER_ROW = 24
_AHEAD = 12
_OWNER, _VISITS = range(2)
_NO_OWNER = 1 << 62


class Counter(NamedTuple):
    """A worker's scratch space. `counts` is all 0 between calls."""

    counts: Indexes  # by code: a support; while entries are written, 1 + the node's place in its frame
    touched: Indexes  # the codes with a count
    stamps: Int64s  # by item: the last visit to a sequence in which it joined an element
    state: Int64s  # the depth of the frame that owns the directory, and the visits so far
    directory: Indexes  # at `shelves[item] + pointer`, the item's last row in that postfix, or 0
    shelves: Indexes
    starts: Indexes  # by pointer: where the postfix's next element starts
    repeats: bool  # whether any sequence holds an item twice
    wide: bool  # whether any element holds several items

    @classmethod
    def open(cls, events: Events, n_items: int, repeats: bool, wide: bool) -> Counter:
        return cls(
            np.zeros(2 * n_items, np.uint32),
            np.empty(2 * n_items + 1, np.uint32),
            np.zeros(n_items, np.int64),
            np.array([_NO_OWNER, 0], np.int64),
            np.empty(min(_DIRECTORY_CELLS, _CELLS_PER_ROW * len(events.items)), np.uint32),
            np.empty(n_items, np.uint32),
            np.empty(len(events.offsets), np.uint32),
            repeats,
            wide,
        )


@inlined
def _fetch_ahead(events: Events, stack: Stack, entry: int, stop: int, links: Indexes) -> None:
    """Start loading a later entry's rows. In a large table they are far apart, and each is a cache miss."""
    if entry + _AHEAD < stop:
        row = i64(stack.offsets[entry + _AHEAD])
        prefetch(events.element_end, row)
        prefetch(events.items, row)
        prefetch(links, row)
        prefetch(events.offsets, i64(stack.pointers[entry + _AHEAD]))


@bare_inner
def _count_followers(events: Events, stack: Stack, counter: Counter, node: int) -> tuple[int, int]:
    """Count the items in later elements. Returns how many codes were touched, and the rows read."""
    counts, touched, size, rows = counter.counts, counter.touched, 0, 0
    for entry in range(stack.nodes[node, START], stack.nodes[node, STOP]):
        _fetch_ahead(events, stack, entry, stack.nodes[node, STOP], events.previous)
        start, end = events.element_end[stack.offsets[entry]], events.offsets[stack.pointers[entry] + 1]
        rows += i64(end) - i64(start)
        for row in range(start, end):
            code = u32(2 * events.items[row] + 1)
            touched[u32(size)] = code
            size += counts[code] == 0
            counts[code] += events.previous[row] < start
    return size, rows


@bare_inner
def _place_followers(events: Events, stack: Stack, counter: Counter, depth: int, listing: bool) -> None:
    """Write the entries of the frame's extensions that open an element and, if `listing`, the directory."""
    nodes, node, before = stack.nodes, stack.frames[depth, NODE], stack.frames[depth, FIRST] - 1
    for entry in range(nodes[node, START], nodes[node, STOP]):
        _fetch_ahead(events, stack, entry, stack.nodes[node, STOP], events.previous)
        start, end = events.element_end[stack.offsets[entry]], events.offsets[stack.pointers[entry] + 1]
        pointer = u32(entry - nodes[node, START]) if listing else stack.pointers[entry]
        for row in range(start, end):
            item = events.items[row]
            place = counter.counts[u32(2 * item + 1)]
            if place:
                if listing:
                    counter.directory[counter.shelves[item] + pointer] = row
                if events.previous[row] < start:
                    child = u32(before + place)
                    at = u64(nodes[child, STOP])
                    stack.pointers[at], stack.offsets[at] = pointer, row
                    nodes[child, STOP] += 1


@inlined
def _repeats_element(events: Events, stack: Stack, depth: int, row: int) -> bool:
    """Whether the element of `row`, which has the prefix's last item, has all of the prefix's last element."""
    end = events.element_end[row]
    while not stack.nodes[stack.frames[depth, NODE], CODE] & 1:
        depth -= 1
        item = stack.nodes[stack.frames[depth, NODE], CODE] >> 1
        while events.items[row] > item and events.element_end[row - 1] == end:
            row -= 1
        if events.items[row] != item:
            return False
    return True


@bare_inner
def _scan_joiners(events: Events, stack: Stack, counter: Counter, depth: int, size: int) -> tuple[int, int]:
    """Visit the items that can join the prefix's last element, at any of its occurrences.

    With `size` codes touched so far, count them, and return the new size and the rows read. With a `size`
    of -1, write their entries instead.
    """
    counts, nodes, node, rows = counter.counts, stack.nodes, stack.frames[depth, NODE], 0
    renumber = counter.state[_OWNER] == depth
    for entry in range(nodes[node, START], nodes[node, STOP]):
        _fetch_ahead(events, stack, entry, nodes[node, STOP], events.following)
        counter.state[_VISITS] += 1
        visit, last = counter.state[_VISITS], stack.offsets[entry]
        end = events.offsets[events.sequence[last] + 1] if counter.repeats else u32(last + 1)
        while last < end:
            rows += 2
            if last == stack.offsets[entry] or _repeats_element(events, stack, depth, i64(last)):
                rows += i64(events.element_end[last]) - i64(last)
                for row in range(u32(last + 1), events.element_end[last]):
                    item = events.items[row]
                    code = u32(2 * item)
                    if size >= 0:
                        counter.touched[u32(size)] = code
                        size += counts[code] == 0
                        counts[code] += counter.stamps[item] != visit
                        counter.stamps[item] = visit
                    elif counts[code] and counter.stamps[item] != visit:
                        counter.stamps[item] = visit
                        child = stack.frames[depth, FIRST] + counts[code] - 1
                        at = nodes[child, STOP]
                        stack.pointers[at] = entry - nodes[node, START] if renumber else stack.pointers[entry]
                        stack.offsets[at] = row
                        nodes[child, STOP] += 1
            last = events.following[last]
    return size, rows


@bare_inner
def _look_up(events: Events, stack: Stack, counter: Counter, depth: int, threshold: int) -> int:
    """Extend the prefix by each sibling that opens an element, through the directory. Returns the steps."""
    nodes, pointers, offsets, starts = stack.nodes, stack.pointers, stack.offsets, counter.starts
    node = stack.frames[depth, NODE]
    first, end = u64(nodes[node, START]), u64(nodes[node, STOP])
    size, one = nodes[node, STOP] - nodes[node, START], u64(1)
    for entry in range(first, end):
        starts[pointers[entry]] = events.element_end[offsets[entry]]
    steps = size
    for sibling in range(stack.frames[depth - 1, FIRST], stack.frames[depth - 1, END]):
        code = nodes[sibling, CODE]
        if not code & 1 or nodes[sibling, STOP] - nodes[sibling, START] < threshold:
            continue
        shelf = counter.shelves[code >> 1]
        top = at = u64(stack.frames[depth, TOP])
        entry, spare = first, size - threshold
        while entry < end and spare >= 0:
            pointer = pointers[entry]
            last = counter.directory[shelf + pointer]
            pointers[at], offsets[at] = pointer, last
            found = last >= starts[pointer]
            at += u64(found)
            spare += i64(found) - 1
            entry += one
        steps += size if spare >= 0 else min(size, 2 * (size - threshold) + 8)
        if spare >= 0:
            support = i64(at - top)
            push(stack, depth, code, support, (support, support, support))
            if counter.repeats:
                for entry in range(top, at):
                    while events.previous[offsets[entry]] >= starts[pointers[entry]]:
                        offsets[entry] = events.previous[offsets[entry]]
                        steps += 1
    return int(steps)


@bare_inner
def _open_directory(stack: Stack, counter: Counter, depth: int, followers: int, rows: int) -> bool:
    """Clear a directory for the frame's subtree, if it fits and costs little beside the scan."""
    node = stack.frames[depth, NODE]
    width = stack.nodes[node, STOP] - stack.nodes[node, START]
    if followers * width > min(len(counter.directory), _CELLS_PER_ROW * rows):
        return False
    counter.state[_OWNER], shelf = depth, 0
    for child in range(stack.frames[depth, FIRST], stack.frames[depth, END]):
        if stack.nodes[child, CODE] & 1:
            counter.shelves[stack.nodes[child, CODE] >> 1] = shelf
            shelf += width
    for cell in range(u64(shelf)):
        counter.directory[cell] = 0
    return True


@bare_inner
def extend_by_support(
    events: Events, stack: Stack, counter: Counter, depth: int, threshold: int, room: int
) -> int:
    """Push the frequent extensions of the frame's prefix, and return the steps taken.

    `room` is how many more items an extension may take. Below the directory's owner, a pointer is a
    sequence's place in the owner's projection; elsewhere it is the sequence's number.
    """
    counts, size, rows, steps = counter.counts, i64(0), 0, 0
    if depth <= counter.state[_OWNER]:
        counter.state[_OWNER] = _NO_OWNER
        size, rows = _count_followers(events, stack, counter, stack.frames[depth, NODE])
    else:
        steps = _look_up(events, stack, counter, depth, threshold)
    if counter.wide:
        size, read = _scan_joiners(events, stack, counter, depth, size)
        steps += 2 * read
    followers = joiners = i64(0)
    for index in range(size):
        code = i64(counter.touched[index])
        support, counts[code] = i64(counts[code]), 0
        if support >= threshold:
            start = push(stack, depth, code, support, (support, support, support))
            stack.nodes[stack.frames[depth, END] - 1, STOP] = start
            counts[code] = stack.frames[depth, END] - stack.frames[depth, FIRST]
            followers += code & 1
            joiners += 1 - (code & 1)
    if room > 0 and followers:
        _place_followers(
            events, stack, counter, depth, _open_directory(stack, counter, depth, followers, rows)
        )
    if room > 0 and joiners:
        _scan_joiners(events, stack, counter, depth, i64(-1))
    for child in range(stack.frames[depth, FIRST], stack.frames[depth, END]):
        counts[stack.nodes[child, CODE]] = 0
    return steps + 2 * rows + size
