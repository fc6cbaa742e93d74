"""Running a search's tasks on all cores, within its budget, and collecting what they find."""

from __future__ import annotations

import threading
from collections.abc import Callable

import numpy as np

from ppum_sql.kernels import cores, run_workers
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.worker import Status, Worker
from ppum_sql.model.arrays import Int64s, PatternSet
from ppum_sql.progress import stage

_SPARE_CONTENDERS = 100_000  # trimming sorts all that is held, so under a small k it waits for this many

Turn = Callable[[Worker], Status]
"""Lets one worker's kernel run until it has to return, and makes room if it asks for that."""


class Results:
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

    def add(self, steps: int, found: PatternSet) -> None:
        """Charge the steps and the patterns to the budget, and keep the patterns."""
        self.meter.charge(steps)
        if not found.size:
            return
        self.meter.charge_found(found)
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

    def patterns(self) -> PatternSet:
        if self._k:
            self._trim()
            self.meter.charge(0, self._held)
        return PatternSet.join(self._parts)


def search_tasks(results: Results, n_tasks: int, new_turn: Callable[[], Turn], longest: int) -> None:
    """Do the tasks on all cores, each with its own `new_turn()`. No pattern has more than `longest` items.

    Under `top_k` the threshold rises only between waves of tasks. It rises fastest at first, so the waves
    start with two tasks; each adds a third of those done, so that cores seldom wait for one to end.
    """
    next_task, first = np.zeros(1, np.int64), 0
    workers = [(new_turn(), Worker.empty(next_task, results.best, longest)) for _ in range(cores())]

    def work(index: int, stop: Int64s) -> None:
        turn, worker = workers[index]
        worker.state["floor"], worker.state["last_task"] = results.threshold, end - 1
        status = None
        while status != Status.DONE and not stop[0]:
            status = turn(worker)
            results.add(*worker.drain())

    with stage("Mining patterns", n_tasks) as progress:
        while first < n_tasks:
            end = min(n_tasks, first + 2 + first // 3) if len(results.best) else n_tasks
            results.raise_threshold()
            next_task[0] = first
            run_workers(
                work, len(workers), lambda: setattr(progress, "done", min(int(next_task[0]), n_tasks))
            )
            first = end
