"""One worker's depth-first search: a kernel with its own stack, which can pause and resume."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import atomic_add, atomic_load, bare_kernel, inlined
from ppum_sql.mining.itemsets.projection import Merger, bound_items, project, sweep_range, sweep_rows
from ppum_sql.mining.itemsets.tables import EXTENSION, OCCURRENCE, Projection, list_occurrences, tally
from ppum_sql.mining.meter import over_budget
from ppum_sql.mining.storage import Records, UInt32s, enlarged, integers
from ppum_sql.mining.worker import Status, Worker, claim, must_pause, offer, record
from ppum_sql.model.arrays import Int32s, Int64s
from ppum_sql.model.search import Search

_FRAME = integers("length", "next", "end", "entry_top", "occurrence_top", "extension_top")
"""A prefix of `length` items, with the extensions `next:end` still to visit. Its part of each array of the
stack's table ends at that array's top, where the next frame's starts."""

_STATE = integers("depth", "length", "task", "pending", "helping", "helped", "max_entries", "entries", "rows")
"""`pending` is an extension of the top node that is still to be grown, or -1, and needs room for `entries`
and `rows`. `helping` says that the task is another worker's; those before `helped` need no more help."""

_EXHAUSTED = 1 << 40  # added to a finished task's claims: more than any node has extensions
_STEPS_PER_NODE, _STEPS_PER_OCCURRENCE = 100, 10  # a node's set-up, and a jump in memory, in entries read
_STEPS_PER_ENTRY_KEPT = 3  # it is written, tallied and listed
_SWEEP_RATIO = 4  # sweeping the rows jumps about and needs a sort, so it pays only if they are far shorter
_REUSE_FROM_LENGTH = 16  # below it, the stack is too shallow to repay moving a table
_SPARE_ENTRIES, _SPARE_COPIES = 1 << 22, 4  # a task may hold 50 MB, and a few tables as large as its first
_SPARE_ENTRIES_PER_ROW = 1024  # and enough for a row of 45 items at every depth
_FIRST_ENTRIES, _FIRST_ROWS = 1 << 16, 1 << 12  # under 1 MB, which spares small searches repeated growing


class Tasks(NamedTuple):
    """What the workers share. Task t grows the extension `roots[t]` of the empty prefix's `table`."""

    table: Projection
    roots: Int64s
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
    """The nodes from a task down to the current one, with their tables end to end. The root, 0, owns none."""

    table: Projection
    frames: Records  # two more than the longest itemset has items
    path: Int32s  # the prefix in search order
    prefix: Int32s  # the same items, ascending
    state: np.void


@inlined
def _set_prefix(stack: Stack, length: int, item: int) -> None:
    """Cut the prefix back to its first `length` items, and append `item`."""
    prefix = stack.prefix
    for held in range(stack.state["length"], length, -1):
        gone, passed = stack.path[held - 1], 0
        for place in range(held - 1):
            passed |= prefix[place] == gone
            prefix[place] = prefix[place + passed]
    place = length
    while place > 0 and prefix[place - 1] > item:
        prefix[place] = prefix[place - 1]
        place -= 1
    prefix[place] = stack.path[length] = item
    stack.state["length"] = length + 1


@inlined
def _push(tasks: Tasks, stack: Stack, scratch: Scratch, starts: UInt32s, width: int, worker: Worker) -> None:
    """Put a node on the stack for the rows at `starts`, whose `width` items are in `scratch.kept`.

    Deep down, it takes the place of a parent with nothing left to visit, so that the one chain through a
    very long basket needs linear memory.
    """
    table, frames, depth = stack.table, stack.frames, stack.state["depth"]
    length = frames[depth]["length"] + 1
    if length >= _REUSE_FROM_LENGTH and frames[depth]["next"] == frames[depth]["end"]:
        depth -= 1
        shift = starts[0] - frames[depth]["entry_top"]
        for entry in range(starts[0], starts[-1]):
            table.items[entry - shift] = table.items[entry]
            table.utilities[entry - shift] = table.utilities[entry]
        for row in range(len(starts)):
            starts[row] -= shift
    first = frames[depth]["extension_top"]
    extensions = table.extensions[first : first + width]
    for index in range(width):
        extension = extensions[index]
        extension["item"] = scratch.kept[index]
        extension["utility"] = extension["bound"] = extension["support"] = extension["count"] = 0
    room = tasks.max_length - length - 1
    tally(table, starts, extensions, room, scratch.heap)
    if len(worker.best) and length + 1 >= tasks.min_length:
        for index in range(width):
            offer(worker, extensions[index]["utility"])

    threshold, spare = worker.state["threshold"], frames[depth]["occurrence_top"]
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
    frame, stack.state["depth"] = frames[depth + 1], depth + 1
    frame["length"], frame["next"], frame["end"] = length, 0, end
    frame["entry_top"], frame["occurrence_top"], frame["extension_top"] = starts[-1], top, first + width


@inlined
def _grow(
    tasks: Tasks, stack: Stack, scratch: Scratch, merger: Merger, chosen: int, worker: Worker
) -> Status:
    """Push the node of the top node's extension `chosen`, unless no item can join it, or say why not yet."""
    state, frames, depth = stack.state, stack.frames, stack.state["depth"]
    frame, source, siblings = frames[depth], tasks.table, tasks.table.extensions
    if depth > 0:
        source = stack.table
        siblings = source.extensions[frames[depth - 1]["extension_top"] : frame["extension_top"]]
    first, count = siblings[chosen]["first"], siblings[chosen]["count"]
    occurrences = source.occurrences[first : first + count]
    span = 0
    for index in range(count):
        span += occurrences[index]["end"] - occurrences[index]["start"]
    if depth == 0:
        spare = _SPARE_ENTRIES + _SPARE_COPIES * span + _SPARE_ENTRIES_PER_ROW * count
        state["max_entries"] = min(spare, 2**32 - 1)
    state["entries"], state["rows"] = frame["entry_top"] + span + count, count
    if state["entries"] > state["max_entries"]:
        return Status.TOO_DEEP
    if (
        state["entries"] > len(stack.table.items)
        or count >= len(merger.starts)
        or frame["extension_top"] + len(siblings) > len(stack.table.extensions)
    ):
        return Status.NEEDS_ROOM

    kept, codes, threshold = scratch.kept, scratch.codes, worker.state["threshold"]
    bound_items(source, occurrences, tasks.max_length - frame["length"] - 1, scratch.bounds, scratch.heap)
    if len(siblings) - chosen <= _SWEEP_RATIO * span:
        width = sweep_range(scratch.bounds, chosen + 1, len(siblings), threshold, kept)
    else:
        width = sweep_rows(scratch.bounds, source.items, occurrences, threshold, kept)
    steps = _STEPS_PER_NODE + _STEPS_PER_OCCURRENCE * count + span
    if width:
        for index in range(width):
            codes[kept[index]] = index + 1
        merger.starts[0] = frame["entry_top"]
        n_rows = project(source, occurrences, codes, width, stack.table, merger)
        for index in range(width):
            codes[kept[index]] = 0
            kept[index] = siblings[kept[index]]["item"]
        steps = 2 * steps + _STEPS_PER_ENTRY_KEPT * (merger.starts[n_rows] - merger.starts[0] + width)
        _push(tasks, stack, scratch, merger.starts[: n_rows + 1], width, worker)
    if depth > 0 or not state["helping"]:
        worker.state["steps"] += steps
    return Status.DONE


@inlined
def _next_task(tasks: Tasks, state: np.void, worker: Worker) -> int:
    """A new task; when there are none, one that another worker has not finished; else -1.

    A helper builds the task's node again, uncharged. Under `top_k` nobody helps, since the threshold
    within a task would then depend on timing.
    """
    task = claim(worker)
    state["helping"] = task < 0
    while task < 0 and len(worker.best) == 0 and state["helped"] < len(tasks.roots):
        if atomic_load(tasks.claims, state["helped"]) < _EXHAUSTED:
            task = state["helped"]
        state["helped"] += 1
    return task


@bare_kernel
def _advance(tasks: Tasks, stack: Stack, scratch: Scratch, merger: Merger, worker: Worker) -> Status:
    """Visit extensions depth first: record the high ones, and grow those whose bound is high."""
    state, frames = stack.state, stack.frames
    while not must_pause(worker):
        depth = state["depth"]
        if state["pending"] >= 0:
            status = _grow(tasks, stack, scratch, merger, state["pending"], worker)
            if status != Status.DONE:
                return status
            state["pending"] = -1
            continue
        if depth == 0:
            if state["task"] >= 0:
                atomic_add(tasks.claims, state["task"], _EXHAUSTED)
            state["task"] = _next_task(tasks, state, worker)
            if state["task"] < 0:
                return Status.DONE
            chosen = tasks.roots[state["task"]]
            extension = tasks.table.extensions[chosen]
        else:
            chosen = atomic_add(tasks.claims, state["task"], 1) if depth == 1 else frames[depth]["next"]
            if chosen >= frames[depth]["end"]:
                state["depth"] -= 1
                continue
            frames[depth]["next"] = chosen + 1
            extension = stack.table.extensions[frames[depth - 1]["extension_top"] + chosen]
        threshold, length = worker.state["threshold"], frames[depth]["length"] + 1
        high = extension["utility"] >= threshold and length >= max(tasks.min_length, 2)
        if extension["bound"] >= threshold:
            state["pending"] = chosen
        elif not high:
            continue
        _set_prefix(stack, length - 1, extension["item"])
        if high:
            start = record(worker, length, extension["utility"], extension["support"])
            for place in range(length):
                worker.found.items[start + place] = stack.prefix[place]
    return Status.PAUSED


class DepthFirstSearch:
    """A worker's `Turn`: its arrays, which grow as the kernel asks."""

    def __init__(self, tasks: Tasks, query: Search) -> None:
        self._tasks, self._query = tasks, query
        size = len(tasks.table.extensions) + 1
        self._scratch = Scratch._make(np.zeros(size, kind) for kind in ("i8", "u4", "i8", "i8", "u4", "u4"))
        self._merger = Merger.empty(size, 0)
        table = Projection._make(np.empty(0, kind) for kind in ("u4", "i8", OCCURRENCE, EXTENSION))
        state, (path, prefix) = np.zeros(1, _STATE)[0], np.empty((2, tasks.max_length), np.int32)
        state["task"] = state["pending"] = -1
        self._stack = Stack(table, np.zeros(tasks.max_length + 2, _FRAME), path, prefix, state)

    def __call__(self, worker: Worker) -> Status:
        status = _advance(self._tasks, self._stack, self._scratch, self._merger, worker)
        if status == Status.NEEDS_ROOM:
            self._make_room()
        if status == Status.TOO_DEEP:
            raise over_budget(self._query, "needs too much memory for patterns of thousands of items")
        return status

    def _make_room(self) -> None:
        table, state = self._stack.table, self._stack.state
        frame, needed = self._stack.frames[state["depth"]], max(int(state["entries"]), _FIRST_ENTRIES)
        extensions = frame["extension_top"]
        table = Projection(
            enlarged(table.items, frame["entry_top"], needed),
            enlarged(table.utilities, frame["entry_top"], needed),
            enlarged(table.occurrences, frame["occurrence_top"], needed),
            enlarged(table.extensions, extensions, extensions + len(self._scratch.kept) + _FIRST_ROWS),
        )
        self._stack = self._stack._replace(table=table)
        if state["rows"] >= len(self._merger.starts):
            self._merger = Merger.empty(len(self._scratch.kept), max(2 * int(state["rows"]), _FIRST_ROWS))
