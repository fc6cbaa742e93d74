"""One worker's depth-first search: a kernel with its own stack, which can pause and resume."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import atomic_add, atomic_load, bare_kernel, inlined
from ppum_sql.mining.itemsets.projection import (
    Merger,
    bound_items,
    has_exact_keys,
    make_salts,
    project,
    sweep_range,
    sweep_rows,
)
from ppum_sql.mining.itemsets.tables import EXTENSION, OCCURRENCE, Table, UInt32s, list_occurrences, tally
from ppum_sql.mining.ledger import STEPS, THRESHOLD, Ledger, claim, enlarged, must_pause, offer, record
from ppum_sql.mining.meter import over_budget
from ppum_sql.model.arrays import Int32s, Int64s
from ppum_sql.model.search import Search

_DONE, _PAUSED, _CRAMPED, _TOO_DEEP = range(4)
_LEVEL, _HELD, _TASK, _PENDING, _HELPING, _HELPED, _LIMIT, _ENTRIES, _ROWS = range(9)
_LENGTH, _NEXT, _END, _ENTRY_TOP, _OCCURRENCE_TOP, _EXTENSION_TOP = range(6)

_EXHAUSTED = 1 << 40
_STEPS_PER_NODE = 100
_STEPS_PER_OCCURRENCE = 10
_REUSE_FROM_LENGTH = 16
_SPARE_ENTRIES = 1 << 22
_SPARE_ENTRIES_PER_ROW = 1024  # enough for a row of 45 items at every level


class Job(NamedTuple):
    """What the workers share. Task t grows the root's extension `tasks[t]`."""

    root: Table
    tasks: Int64s
    claims: Int64s  # by task: the next of its node's extensions, so that idle workers can help with it
    min_length: int
    max_length: int


class Scratch(NamedTuple):
    """Arrays with a place for each item, and one more. `bounds` and `codes` are all 0 between nodes."""

    bounds: Int64s
    codes: UInt32s
    kept: Int64s
    heap: Int64s
    cursors: UInt32s
    strides: UInt32s


class Stack(NamedTuple):
    """The nodes from a task down to the current one. Their tables lie end to end in `table`.

    `frames[level]` has the prefix's length, the range of extensions still to visit, and where the node's
    part of each array ends, which is where the next level's starts. Level 0 is the root, and owns nothing.
    """

    table: Table
    frames: Int64s  # shape (longest + 2, 6)
    path: Int32s  # the prefix in search order
    prefix: Int32s  # the same items, ascending
    state: Int64s


@inlined
def _set_prefix(stack: Stack, length: int, item: int) -> None:
    """Cut the prefix back to its first `length` items, and append `item`."""
    prefix = stack.prefix
    for held in range(stack.state[_HELD], length, -1):
        gone, passed = stack.path[held - 1], 0
        for place in range(held - 1):
            passed |= prefix[place] == gone
            prefix[place] = prefix[place + passed]
    place = length
    while place > 0 and prefix[place - 1] > item:
        prefix[place] = prefix[place - 1]
        place -= 1
    prefix[place] = stack.path[length] = item
    stack.state[_HELD] = length + 1


@inlined
def _push(job: Job, stack: Stack, scratch: Scratch, starts: UInt32s, width: int, ledger: Ledger) -> None:
    """Put a node on the stack for the rows at `starts`, whose `width` items are in `scratch.kept`.

    Deep down, it takes the place of a parent with nothing left to visit, so that the one chain through a
    very long basket needs linear memory.
    """
    table, frames, level = stack.table, stack.frames, stack.state[_LEVEL]
    length = frames[level, _LENGTH] + 1
    if length >= _REUSE_FROM_LENGTH and frames[level, _NEXT] == frames[level, _END]:
        level -= 1
        shift = starts[0] - frames[level, _ENTRY_TOP]
        for entry in range(starts[0], starts[-1]):
            table.items[entry - shift] = table.items[entry]
            table.utilities[entry - shift] = table.utilities[entry]
        for row in range(len(starts)):
            starts[row] -= shift
    first = frames[level, _EXTENSION_TOP]
    extensions = table.extensions[first : first + width]
    for index in range(width):
        extension = extensions[index]
        extension["item"] = scratch.kept[index]
        extension["utility"] = extension["bound"] = 0
        extension["support"] = extension["count"] = 0
    room = job.max_length - length - 1
    tally(table, starts, extensions, room, scratch.heap)
    if len(ledger.best) and length + 1 >= job.min_length:
        for index in range(width):
            offer(ledger, extensions[index]["utility"])

    threshold, spare = ledger.counts[THRESHOLD], frames[level, _OCCURRENCE_TOP]
    top, end = spare + 1, 0
    for index in range(width):
        extension = extensions[index]
        grows = room > 0 and extension["bound"] >= threshold
        if grows or extension["utility"] >= threshold:
            end = index + 1
        extension["bound"] *= grows
        extension["first"] = scratch.cursors[index] = top if grows else spare
        scratch.strides[index] = grows
        top += extension["count"] * grows
    if top > spare + 1:
        list_occurrences(table, starts, scratch.cursors, scratch.strides)
    level += 1
    frames[level, _LENGTH], frames[level, _NEXT], frames[level, _END] = length, 0, end
    frames[level, _ENTRY_TOP], frames[level, _OCCURRENCE_TOP] = starts[-1], top
    frames[level, _EXTENSION_TOP] = first + width
    stack.state[_LEVEL] = level


@inlined
def _grow(job: Job, stack: Stack, scratch: Scratch, merger: Merger, chosen: int, ledger: Ledger) -> int:
    """Push the node of the top node's extension `chosen`, unless no item can join it.

    Returns `_DONE`, or why it could not start.
    """
    state, frames, level = stack.state, stack.frames, stack.state[_LEVEL]
    source, siblings = job.root, job.root.extensions
    if level > 0:
        source = stack.table
        siblings = source.extensions[frames[level - 1, _EXTENSION_TOP] : frames[level, _EXTENSION_TOP]]
    first, count = siblings[chosen]["first"], siblings[chosen]["count"]
    occurrences = source.occurrences[first : first + count]
    span = 0
    for index in range(count):
        span += occurrences[index]["end"] - occurrences[index]["start"]
    if level == 0:
        state[_LIMIT] = min(_SPARE_ENTRIES + 4 * span + _SPARE_ENTRIES_PER_ROW * count, 2**32 - 1)
    state[_ENTRIES], state[_ROWS] = frames[level, _ENTRY_TOP] + span + count, count
    if state[_ENTRIES] > state[_LIMIT]:
        return _TOO_DEEP
    if (
        state[_ENTRIES] > len(stack.table.items)
        or count >= len(merger.starts)
        or frames[level, _EXTENSION_TOP] + len(siblings) > len(stack.table.extensions)
    ):
        return _CRAMPED

    kept, codes, threshold = scratch.kept, scratch.codes, ledger.counts[THRESHOLD]
    bound_items(
        source, occurrences, job.max_length - frames[level, _LENGTH] - 1, scratch.bounds, scratch.heap
    )
    if len(siblings) - chosen <= 4 * span:
        width = sweep_range(scratch.bounds, chosen + 1, len(siblings), threshold, kept)
    else:
        width = sweep_rows(scratch.bounds, source.items, occurrences, threshold, kept)
    steps = _STEPS_PER_NODE + _STEPS_PER_OCCURRENCE * count + span
    if width:
        for index in range(width):
            codes[kept[index]] = index + 1
        merger.starts[0] = frames[level, _ENTRY_TOP]
        n_rows = project(source, occurrences, codes, has_exact_keys(width), stack.table, merger)
        for index in range(width):
            codes[kept[index]] = 0
            kept[index] = siblings[kept[index]]["item"]
        steps = 2 * steps + 3 * (merger.starts[n_rows] - merger.starts[0] + width)
        _push(job, stack, scratch, merger.starts[: n_rows + 1], width, ledger)
    if level > 0 or not state[_HELPING]:
        ledger.counts[STEPS] += steps
    return _DONE


@inlined
def _next_task(job: Job, state: Int64s, ledger: Ledger) -> int:
    """A new task; when there are none, one that another worker has not finished; else -1.

    A helper builds the task's node again, uncharged. Under `top_k` nobody helps, since the threshold
    within a task would then depend on timing.
    """
    task = claim(ledger)
    state[_HELPING] = task < 0
    while task < 0 and len(ledger.best) == 0 and state[_HELPED] < len(job.tasks):
        if atomic_load(job.claims, state[_HELPED]) < _EXHAUSTED:
            task = state[_HELPED]
        state[_HELPED] += 1
    return task


@bare_kernel
def _advance(job: Job, stack: Stack, scratch: Scratch, merger: Merger, ledger: Ledger) -> int:
    """Visit extensions depth first: record the high ones, and grow those whose bound is high.

    `state[_PENDING]` is an extension of the top node that is still to be grown, or -1.
    """
    state, frames = stack.state, stack.frames
    while not must_pause(ledger):
        level = state[_LEVEL]
        if state[_PENDING] >= 0:
            status = _grow(job, stack, scratch, merger, state[_PENDING], ledger)
            if status != _DONE:
                return status
            state[_PENDING] = -1
            continue
        if level == 0:
            if state[_TASK] >= 0:
                atomic_add(job.claims, state[_TASK], _EXHAUSTED)
            state[_TASK] = _next_task(job, state, ledger)
            if state[_TASK] < 0:
                return _DONE
            chosen = job.tasks[state[_TASK]]
            extension = job.root.extensions[chosen]
        else:
            chosen = atomic_add(job.claims, state[_TASK], 1) if level == 1 else frames[level, _NEXT]
            if chosen >= frames[level, _END]:
                state[_LEVEL] -= 1
                continue
            frames[level, _NEXT] = chosen + 1
            extension = stack.table.extensions[frames[level - 1, _EXTENSION_TOP] + chosen]
        threshold, length = ledger.counts[THRESHOLD], frames[level, _LENGTH] + 1
        high = extension["utility"] >= threshold and length >= max(job.min_length, 2)
        if extension["bound"] >= threshold:
            state[_PENDING] = chosen
        elif not high:
            continue
        _set_prefix(stack, length - 1, extension["item"])
        if high:
            start = record(ledger, length, extension["utility"], extension["support"])
            for place in range(length):
                ledger.found.items[start + place] = stack.prefix[place]
    return _PAUSED


class Worker:
    """The arrays of one thread's search, which grow as the kernel asks."""

    def __init__(self, job: Job, query: Search, longest: int) -> None:
        self._job, self._query = job, query
        size = len(job.root.extensions) + 1
        self._scratch = Scratch._make(np.zeros(size, kind) for kind in ("i8", "u4", "i8", "i8", "u4", "u4"))
        self._merger = Merger(make_salts(size), *(np.empty(0, kind) for kind in ("u4", "i8", "u4")))
        table = Table._make(np.empty(0, kind) for kind in ("u4", "i8", OCCURRENCE, EXTENSION))
        frames, state = np.zeros((longest + 2, _EXTENSION_TOP + 1), np.int64), np.zeros(_ROWS + 1, np.int64)
        state[_TASK] = state[_PENDING] = -1
        self._stack = Stack(table, frames, np.empty(longest, np.int32), np.empty(longest, np.int32), state)

    def _make_room(self) -> None:
        table, state = self._stack.table, self._stack.state
        entries, occurrences, extensions = self._stack.frames[state[_LEVEL], _ENTRY_TOP:].tolist()
        needed = max(int(state[_ENTRIES]), 1 << 16)
        table = Table(
            enlarged(table.items, entries, needed),
            enlarged(table.utilities, entries, needed),
            enlarged(table.occurrences, occurrences, needed),
            enlarged(table.extensions, extensions, extensions + len(self._scratch.kept) + 1024),
        )
        self._stack = self._stack._replace(table=table)
        if state[_ROWS] >= len(self._merger.starts):
            rows = max(2 * int(state[_ROWS]), 1 << 12)
            arrays = np.empty(4 * rows, np.uint32), np.empty(rows, np.int64), np.empty(rows, np.uint32)
            self._merger = Merger(self._merger.salts, *arrays)

    def __call__(self, ledger: Ledger) -> bool:
        while (status := _advance(self._job, self._stack, self._scratch, self._merger, ledger)) == _CRAMPED:
            self._make_room()
        if status == _TOO_DEEP:
            raise over_budget(self._query, "needs too much memory for patterns of thousands of items")
        return status == _PAUSED
