"""The depth-first search over prefixes, and the tasks that spread it over the cores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.errors import PpumError, option
from ppum_sql.kernels import bare_inner, bare_kernel, cores, i64, run_workers
from ppum_sql.mining.crew import Crew, Harvest
from ppum_sql.mining.ledger import STEPS, THRESHOLD, Ledger, claim, enlarged, must_pause, offer, record
from ppum_sql.mining.meter import Meter, over_budget
from ppum_sql.mining.sequences.by_support import Counter, extend_by_support
from ppum_sql.mining.sequences.by_utility import Appraiser, extend_by_utility
from ppum_sql.mining.sequences.events import Events, Singles, index_events
from ppum_sql.mining.sequences.stack import (
    BOUND,
    CODE,
    CURSOR,
    ELEMENT,
    END,
    FIRST,
    NODE,
    SUPPORT,
    TOP,
    UTILITY,
    Stack,
    best_first,
    push,
)
from ppum_sql.mining.sequences.top_k import best_of
from ppum_sql.model.arrays import Baskets, Bools, Int64s, Kind, PatternSet, offsets_of, owners
from ppum_sql.model.search import Search

_MAX_ROWS = 2**31 - 1
_SPARE_ENTRIES, _ENTRIES_PER_ROW = 1 << 24, 16
_STEPS_PER_NODE = 60
_FINISHED, _PAUSED, _CRAMPED = range(3)
_DEPTH, _TASK = range(2)


class Job(NamedTuple):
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
def _start(job: Job, stack: Stack, root: int) -> None:
    """Make the root the only extension of the empty prefix."""
    events, singles, entry = job.events, job.singles, 0
    valued = len(stack.values) > 0
    for index in range(singles.starts[root], singles.starts[root + 1]):
        row = events.by_item[index]
        if valued or entry == 0 or stack.pointers[entry - 1] != events.sequence[row]:
            stack.pointers[entry], stack.offsets[entry] = events.sequence[row], row
            if valued:
                stack.values[entry] = events.utilities[row]
            entry += 1
    stack.frames[0, CURSOR] = stack.frames[0, END] = stack.frames[0, TOP] = 0
    figures = (singles.utility[root], singles.support[root], singles.bound[root])
    push(stack, i64(0), 2 * root + 1, entry, figures)


@bare_inner
def _report(stack: Stack, ledger: Ledger, length: int) -> None:
    node = stack.frames[length, NODE]
    at = record(ledger, length, stack.nodes[node, UTILITY], stack.nodes[node, SUPPORT]) - 1
    for depth in range(1, length + 1):
        ledger.found.items[at + depth] = stack.nodes[stack.frames[depth, NODE], CODE] >> 1
        ledger.found.elements[at + depth] = stack.frames[depth, ELEMENT] - 1


@bare_kernel
def _grow(
    job: Job,
    stack: Stack,
    place: Int64s,
    ledger: Ledger,
    counter: Counter | None,
    appraiser: Appraiser | None,
) -> int:
    """Search on from `place` (depth, task) until the tasks run out, the ledger is full or the stack is.

    One of `counter` and `appraiser` is None, and numba compiles only the other's branch. What several
    parts of a root repeat is charged and reported by part 0 alone, so totals are the same on any machine.
    """
    frames, nodes, counts = stack.frames, stack.nodes, ledger.counts
    while not must_pause(ledger):
        depth, task = place[_DEPTH], place[_TASK]
        node = frames[depth, CURSOR]
        if node == frames[depth, END]:
            if depth > 0:
                place[_DEPTH] -= 1
                continue
            place[_TASK] = claim(ledger)
            if place[_TASK] < 0:
                return _FINISHED
            _start(job, stack, job.roots[place[_TASK]])
            continue
        if (
            frames[depth, TOP] + 2 * len(job.events.items) > len(stack.pointers)
            or frames[depth, TOP] + frames[depth, END] * nodes.shape[1] > job.max_entries
            or frames[depth, END] + 2 * len(job.singles.bound) > len(nodes)
        ):
            return _CRAMPED
        frames[depth, CURSOR] += 1
        if nodes[node, BOUND] < counts[THRESHOLD] or (
            depth == 1 and node % job.parts[task] != job.part[task]
        ):
            continue
        length, counted = depth + 1, depth > 0 or job.part[task] == 0
        frames[length, NODE], frames[length, TOP] = node, frames[depth, TOP]
        frames[length, ELEMENT] = frames[depth, ELEMENT] + (nodes[node, CODE] & 1)
        frames[length, FIRST] = frames[length, CURSOR] = frames[length, END] = frames[depth, END]
        if counted and length >= job.min_length and nodes[node, UTILITY] >= counts[THRESHOLD]:
            _report(stack, ledger, length)
        steps, room = _STEPS_PER_NODE, job.max_length - length - 1
        if room >= 0:
            if counter is not None:
                steps += extend_by_support(job.events, stack, counter, length, counts[THRESHOLD], room)
            if appraiser is not None:
                steps += extend_by_utility(job.events, stack, appraiser, length, counts[THRESHOLD], room)
            if len(ledger.best):
                best_first(nodes, frames[length, FIRST], frames[length, END])
                if length + 1 >= job.min_length:
                    for child in range(frames[length, FIRST], frames[length, END]):
                        offer(ledger, nodes[child, UTILITY])
            place[_DEPTH] = length
        counts[STEPS] += steps * counted
    return _PAUSED


class _Worker:
    """One thread's arrays, which grow between the kernel's turns."""

    def __init__(self, job: Job, query: Search, scratch: Counter | Appraiser) -> None:
        self._job, self._query = job, query
        self._scratch = (scratch, None) if isinstance(scratch, Counter) else (None, scratch)
        self._place = np.zeros(2, np.int64)
        entries = 4 * len(job.events.items)
        self._stack = Stack(
            np.zeros((job.max_length + 1, ELEMENT + 1), np.int64),
            np.empty((4 * len(job.singles.bound), BOUND + 1), np.int64),
            np.empty(entries, np.uint32),
            np.empty(entries, np.uint32),
            np.empty(0 if isinstance(scratch, Counter) else entries, np.int64),
        )

    def __call__(self, ledger: Ledger) -> bool:
        outcome = _grow(self._job, self._stack, self._place, ledger, *self._scratch)
        if outcome == _CRAMPED:
            self._make_room()
        return outcome != _FINISHED

    def _make_room(self) -> None:
        frames, nodes, pointers, offsets, values = self._stack
        top, end = frames[self._place[_DEPTH], [TOP, END]]
        columns = nodes.shape[1]
        if top + end * columns > self._job.max_entries:
            raise over_budget(
                self._query,
                f"needs more than {self._job.max_entries:,} projected rows at once",
                "budget.memory",
            )
        needed = top + 2 * len(self._job.events.items)
        flat = enlarged(nodes.ravel(), end * columns, (end + 2 * len(self._job.singles.bound)) * columns)
        self._stack = Stack(
            frames,
            flat.reshape(-1, columns),
            enlarged(pointers, top, needed),
            enlarged(offsets, top, needed),
            enlarged(values, top, needed) if len(values) else values,
        )


def _tasks(singles: Singles, query: Search, roots: Bools | None) -> tuple[Int64s, Int64s, Int64s]:
    """`Job.roots`, `part` and `parts`: the most promising roots first, and those too big for one core split."""
    chosen = np.flatnonzero((singles.bound >= query.threshold) & (True if roots is None else roots))
    chosen = chosen[np.argsort(-singles.utility[chosen], kind="stable")]
    weight = singles.bound[chosen].astype(np.float64) ** 2
    threads = cores() if query.top_k is None else 1
    parts = np.clip(2 * (threads - 1) * weight / max(weight.sum(), 1), 1, threads).astype(np.int64)
    offsets = offsets_of(parts)
    owner = owners(offsets)
    return chosen[owner], np.arange(len(owner)) - offsets[owner], parts[owner]


def search_sequences(
    baskets: Baskets, query: Search, roots: Bools | None = None, meter: Meter | None = None
) -> PatternSet:
    """The patterns that answer the query, in any order; with `roots`, those whose first item is one."""
    n_rows = len(baskets.items)
    if n_rows > _MAX_ROWS:
        raise PpumError(
            f"One search reads at most {_MAX_ROWS:,} events.", f"Lower {option('budget.memory')}."
        )
    if n_rows == 0:
        return PatternSet.of([])
    by_support = query.kind == Kind.FREQUENT_SEQUENCES
    if by_support:
        baskets = baskets._replace(utilities=np.empty(0, np.int64))
    ((events, singles, repeats),) = run_workers(lambda *_: index_events(baskets))
    longest = int(np.diff(baskets.offsets).max())
    wide = bool((events.element_end[1:] == events.element_end[:-1]).any())
    max_entries = max(_SPARE_ENTRIES, query.budget.memory // 128) + _ENTRIES_PER_ROW * n_rows
    lengths = min(query.min_length, longest + 1), min(query.max_length or longest, longest)

    def run(own: Meter) -> PatternSet:
        job = Job(events, singles, *_tasks(singles, own.query, roots), *lengths, max_entries)

        def hire() -> _Worker:
            if by_support:
                return _Worker(job, query, Counter.open(events, baskets.n_items, repeats, wide))
            return _Worker(job, query, Appraiser.open(baskets.n_items, longest))

        harvest = Harvest(own)
        Crew(harvest, hire, job.max_length).run(0, len(job.roots))
        return harvest.result()

    meter = meter or Meter(query, n_rows)
    return run(meter) if query.top_k is None else best_of(run, meter, query.top_k, int(singles.bound.max()))
