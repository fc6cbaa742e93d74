"""The depth-first search over prefixes, and the tasks that spread it over the cores."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ppum_sql.errors import PpumError, option
from ppum_sql.kernels import ZERO, bare_inner, bare_kernel, cores, run_workers
from ppum_sql.mining.meter import Meter, over_budget
from ppum_sql.mining.results import Results, search_tasks
from ppum_sql.mining.sequences.by_support import SupportScratch, extend_by_support
from ppum_sql.mining.sequences.by_utility import UtilityScratch, extend_by_utility
from ppum_sql.mining.sequences.events import Events, Singles, index_events
from ppum_sql.mining.sequences.stack import EXTENSION, FRAME, Stack, best_first, prefix_at, push
from ppum_sql.mining.sequences.top_k import best_of
from ppum_sql.mining.storage import enlarged, integers
from ppum_sql.mining.worker import Status, Worker, claim, must_pause, offer, record
from ppum_sql.model.arrays import Baskets, Int64s, PatternSet, offsets_of, owners
from ppum_sql.model.kind import Measure
from ppum_sql.model.search import Search

_STATE = integers("depth", "task")
_MAX_ROWS = 2**31 - 1  # a row has up to two entries in a frame, and indexes have 32 bits
_SPARE_ENTRIES, _ENTRIES_PER_ROW = 1 << 24, 16  # a stack may hold 256 MB, and 16 times the table's rows
_MEMORY_PER_ENTRY = 128  # an entry has 16 bytes, and one worker's stack may take an eighth of the budget
_ENTRIES_PER_EXTENSION = 6  # it has six fields, and is counted as an entry for each
_STEPS_PER_NODE = 60  # a node's set-up, in rows read


class Tasks(NamedTuple):
    """One search. Task t takes every `parts[t]`-th subtree of the item `roots[t]`, from the `part[t]`-th on."""

    events: Events
    singles: Singles
    roots: Int64s
    part: Int64s
    parts: Int64s
    min_length: int
    max_length: int
    max_entries: int


@bare_inner
def _start(tasks: Tasks, stack: Stack, root: int) -> None:
    """Make the root the only extension of the empty prefix."""
    events, singles, entry, valued = tasks.events, tasks.singles, 0, len(stack.values) > 0
    for index in range(singles.starts[root], singles.starts[root + 1]):
        row = events.by_item[index]
        if valued or entry == 0 or stack.pointers[entry - 1] != events.sequence[row]:
            stack.pointers[entry], stack.offsets[entry] = events.sequence[row], row
            if valued:
                stack.values[entry] = events.utilities[row]
            entry += 1
    frame = stack.frames[0]
    frame["next"] = frame["end"] = frame["entry_top"] = 0
    figures = (singles.utility[root], singles.support[root], singles.bound[root])
    push(stack, ZERO, 2 * root + 1, entry, figures)


@bare_inner
def _report(stack: Stack, worker: Worker, length: int) -> None:
    prefix = prefix_at(stack, length)
    at = record(worker, length, prefix["utility"], prefix["support"]) - 1
    for depth in range(1, length + 1):
        worker.found.items[at + depth] = prefix_at(stack, depth)["code"] >> 1
        worker.found.elements[at + depth] = stack.frames[depth]["elements"] - 1


@bare_kernel
def _advance(
    tasks: Tasks,
    stack: Stack,
    state: np.void,
    worker: Worker,
    by_support: SupportScratch | None,
    by_utility: UtilityScratch | None,
) -> Status:
    """Visit extensions depth first: record the high ones, and grow those whose bound is high.

    One of the scratch spaces is None, and numba compiles only the other's branch. What several parts of a
    root repeat is charged and reported by part 0 alone, so totals are the same on any machine.
    """
    while not must_pause(worker):
        depth, task, threshold = state["depth"], state["task"], worker.state["threshold"]
        frame = stack.frames[depth]
        chosen = frame["next"]
        if chosen == frame["end"]:
            if depth > 0:
                state["depth"] -= 1
                continue
            state["task"] = claim(worker)
            if state["task"] < 0:
                return Status.DONE
            _start(tasks, stack, tasks.roots[state["task"]])
            continue
        if frame["entry_top"] + frame["end"] * _ENTRIES_PER_EXTENSION > tasks.max_entries:
            return Status.TOO_DEEP
        entries, extensions = 2 * len(tasks.events.items), 2 * len(tasks.singles.bound)
        if frame["entry_top"] + entries > len(stack.pointers) or frame["end"] + extensions >= len(
            stack.extensions
        ):
            return Status.NEEDS_ROOM
        frame["next"] += 1
        extension = stack.extensions[chosen]
        if extension["bound"] < threshold or (depth == 1 and chosen % tasks.parts[task] != tasks.part[task]):
            continue
        length, counted = depth + 1, depth > 0 or tasks.part[task] == 0
        top = stack.frames[length]
        top["prefix"], top["elements"] = chosen, frame["elements"] + (extension["code"] & 1)
        top["first"] = top["next"] = top["end"] = frame["end"]
        top["entry_top"] = frame["entry_top"]
        if counted and length >= tasks.min_length and extension["utility"] >= threshold:
            _report(stack, worker, length)
        steps, room = _STEPS_PER_NODE, tasks.max_length - length - 1
        if room >= 0:
            if by_support is not None:
                steps += extend_by_support(tasks.events, stack, by_support, length, threshold, room)
            if by_utility is not None:
                steps += extend_by_utility(tasks.events, stack, by_utility, length, threshold, room)
            if len(worker.best):
                best_first(stack.extensions, top["first"], top["end"])
                if length + 1 >= tasks.min_length:
                    for child in range(top["first"], top["end"]):
                        offer(worker, stack.extensions[child]["utility"])
            state["depth"] = length
        worker.state["steps"] += steps * counted
    return Status.PAUSED


class _DepthFirstSearch:
    """A worker's `Turn`: its arrays, which grow as the kernel asks."""

    def __init__(self, tasks: Tasks, query: Search, scratch: SupportScratch | UtilityScratch) -> None:
        self._tasks, self._query, self._state = tasks, query, np.zeros(1, _STATE)[0]
        self._scratch = (scratch, None) if isinstance(scratch, SupportScratch) else (None, scratch)
        entries = 4 * len(tasks.events.items)  # two frames of the largest size
        self._stack = Stack(
            np.zeros(tasks.max_length + 1, FRAME),
            np.empty(4 * len(tasks.singles.bound), EXTENSION),
            np.empty(entries, np.uint32),
            np.empty(entries, np.uint32),
            np.empty(0 if isinstance(scratch, SupportScratch) else entries, np.int64),
        )

    def __call__(self, worker: Worker) -> Status:
        status = _advance(self._tasks, self._stack, self._state, worker, *self._scratch)
        if status == Status.NEEDS_ROOM:
            self._make_room()
        if status == Status.TOO_DEEP:
            excess = f"needs more than {self._tasks.max_entries:,} projected rows at once"
            raise over_budget(self._query, excess, "budget.memory")
        return status

    def _make_room(self) -> None:
        frames, extensions, pointers, offsets, values = self._stack
        frame = frames[self._state["depth"]]
        top, needed = frame["entry_top"], frame["entry_top"] + 2 * len(self._tasks.events.items)
        self._stack = Stack(
            frames,
            enlarged(extensions, frame["end"], frame["end"] + 2 * len(self._tasks.singles.bound) + 1),
            enlarged(pointers, top, needed),
            enlarged(offsets, top, needed),
            enlarged(values, top, needed) if len(values) else values,
        )


def _split(singles: Singles, query: Search, roots: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """`Tasks.roots`, `part` and `parts`: the most promising roots first, and those too big for one core split."""
    chosen = roots[singles.bound[roots] >= query.threshold]
    chosen = chosen[np.argsort(-singles.utility[chosen], kind="stable")]
    weight = singles.bound[chosen].astype(np.float64) ** 2  # more sequences, and more patterns in each
    threads = cores() if query.top_k is None else 1
    parts = np.clip(2 * (threads - 1) * weight / max(weight.sum(), 1), 1, threads).astype(np.int64)
    offsets = offsets_of(parts)
    owner = owners(offsets)
    return chosen[owner], np.arange(len(owner)) - offsets[owner], parts[owner]


def prepare(baskets: Baskets, order: Int64s, n_roots: int) -> Callable[[Meter], PatternSet]:
    """Baskets that are sets become sequences of one element, which ascends by item."""
    if len(baskets.elements) < len(baskets.items):
        items = baskets.items[np.lexsort((baskets.items, owners(baskets.offsets)))]
        baskets = baskets._replace(items=items, elements=np.zeros_like(items))
    return partial(_search, baskets, np.sort(order[:n_roots]))


def _search(baskets: Baskets, roots: Int64s, meter: Meter) -> PatternSet:
    """Answer `meter.query`, for the patterns whose first item is one of `roots`."""
    query, n_rows = meter.query, len(baskets.items)
    if n_rows > _MAX_ROWS:
        raise PpumError(
            f"One search reads at most {_MAX_ROWS:,} events.", f"Lower {option('budget.memory')}."
        )
    if n_rows == 0:
        return PatternSet.of([])
    by_support = query.kind.measure is Measure.SUPPORT
    if by_support:
        baskets = baskets._replace(utilities=np.empty(0, np.int64))
    longest = int(np.diff(baskets.offsets).max())
    lengths = min(query.min_length, longest + 1), min(query.max_length or longest, longest)
    ((events, singles, repeats),) = run_workers(lambda *_: index_events(baskets, lengths[1]))
    wide = bool((events.element_end[1:] == events.element_end[:-1]).any())
    max_entries = max(_SPARE_ENTRIES, query.budget.memory // _MEMORY_PER_ENTRY) + _ENTRIES_PER_ROW * n_rows

    def new_scratch() -> SupportScratch | UtilityScratch:
        if by_support:
            return SupportScratch.empty(events, baskets.n_items, repeats, wide)
        return UtilityScratch.empty(baskets.n_items, longest)

    def run(own: Meter) -> PatternSet:
        tasks = Tasks(events, singles, *_split(singles, own.query, roots), *lengths, max_entries)
        results = Results(own)
        search_tasks(
            results,
            len(tasks.roots),
            lambda: _DepthFirstSearch(tasks, query, new_scratch()),
            tasks.max_length,
        )
        return results.patterns()

    return run(meter) if query.top_k is None else best_of(run, meter, query.top_k, int(singles.bound.max()))
