"""Running a search's tasks on all cores, within its budget, and collecting what they find."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ppum_sql.kernels import cores, run_workers
from ppum_sql.mining.ledger import FLOOR, LAST_TASK, Ledger
from ppum_sql.mining.meter import Meter
from ppum_sql.model.arrays import Int64s, PatternSet
from ppum_sql.progress import stage

Turn = Callable[[Ledger], bool]
"""Lets one worker's kernel run until `must_pause`. Returns False once `claim` has no more tasks."""

_SPARE_CONTENDERS = 100_000


def waves(first: int, end: int) -> Iterator[tuple[int, int]]:
    """Split a range of tasks into runs that start small and grow."""
    while first < end:
        stop = min(end, first + 2 + first // 3)
        yield first, stop
        first = stop


class Harvest:
    """The patterns found so far. Under `top_k` it drops those that cannot be among the best."""

    def __init__(self, meter: Meter) -> None:
        query = meter.query
        self.meter = meter
        self.threshold = query.threshold
        self._k = min(query.top_k or 0, query.budget.patterns + 1)
        self.best = np.full(self._k, query.threshold, np.int64)
        self._parts: list[PatternSet] = []
        self._held = 0
        self._lock = threading.Lock()

    def add(self, found: PatternSet) -> None:
        """Keep patterns that were already charged for."""
        with self._lock:
            self._parts.append(found)
            self._held += found.size
            if self._k and self._held > 2 * self._k + _SPARE_CONTENDERS:
                self._trim()

    def _kth_and_better(self) -> Int64s:
        floor = np.full(self._k, self.meter.query.threshold, np.int64)
        utilities = np.concatenate([floor, *(part.utility for part in self._parts)])
        return np.sort(np.partition(utilities, -self._k)[-self._k :])

    def _trim(self) -> None:
        found = PatternSet.join(self._parts)
        found = found.take(found.utility >= self._kth_and_better()[0])
        if found.size > self._k:
            found = found.ranked().take(np.arange(self._k))
        self._parts, self._held = [found], found.size

    def raise_threshold(self) -> None:
        """Under `top_k`, take all that was found into account. No worker may be running."""
        if self._k:
            self.best[:] = self._kth_and_better()
            self.threshold = int(self.best[0])

    def result(self) -> PatternSet:
        if self._k:
            self._trim()
            self.meter.charge(0, self._held)
        return PatternSet.join(self._parts)


class Crew:
    """One worker for each core. `hire` makes a worker; no pattern has more than `longest` items."""

    def __init__(self, harvest: Harvest, hire: Callable[[], Turn], longest: int) -> None:
        self._harvest = harvest
        self._ticket = np.zeros(1, np.int64)
        self._workers = [(hire(), Ledger.open(self._ticket, harvest.best, longest)) for _ in range(cores())]

    def _work(self, last_task: int, worker: int, stop: Int64s) -> None:
        harvest = self._harvest
        turn, ledger = self._workers[worker]
        ledger.counts[FLOOR], ledger.counts[LAST_TASK] = harvest.threshold, last_task
        busy = True
        while busy and not stop[0]:
            busy = turn(ledger)
            steps, found = ledger.drain()
            harvest.meter.charge(steps)
            if found.size:
                harvest.meter.charge_found(found)
                harvest.add(found)

    def run(self, first: int, end: int) -> None:
        """Do the tasks from `first` up to `end`. Under `top_k`, the threshold rises between waves of them."""
        with stage("Mining patterns", end - first) as progress:

            def tick() -> None:
                progress.done = min(int(self._ticket[0]), end) - first

            for start, stop in waves(first, end) if len(self._harvest.best) else [(first, end)]:
                self._harvest.raise_threshold()
                self._ticket[0] = start
                run_workers(partial(self._work, stop - 1), len(self._workers), tick)
