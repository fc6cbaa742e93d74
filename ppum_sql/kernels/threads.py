"""Running kernels on threads, so that Ctrl-C still works."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from contextvars import ContextVar, copy_context
from typing import TypeVar

import numpy as np

from ppum_sql.cores import cores
from ppum_sql.kernels.intrinsics import Int64s

T = TypeVar("T")

_STEPS_WORTH_A_THREAD = 2_000_000  # a few milliseconds: less neither repays a thread nor delays Ctrl-C
_POLL_SECONDS = 0.05  # too short for a person to notice after Ctrl-C
_WIND_DOWN_SECONDS = 0.5  # a worker that takes longer to stop, as one that is compiling does, is left behind

_STOP: ContextVar[Int64s | None] = ContextVar("stop", default=None)  # of the worker that the caller is


def run_workers(
    work: Callable[[int, Int64s], T], count: int = 1, tick: Callable[[], object] | None = None
) -> list[T]:
    """Run `work(worker, stop)` on `count` threads and return the results in worker order.

    A kernel on the main thread would ignore Ctrl-C. Here the main thread only waits, calling `tick` now
    and then, and sets `stop[0]` on an interrupt or a worker's error. Kernels poll it with `atomic_load`.
    Workers see the caller's context variables, so their errors spell options as the caller's would.
    A worker may run workers of its own, which stop with it.
    """
    stop, outer = np.zeros(1, np.int64), _STOP.get()
    futures: list[Future[T]] = [Future() for _ in range(count)]

    def run(worker: int) -> None:
        _STOP.set(stop)
        try:
            futures[worker].set_result(work(worker, stop))
        except BaseException as error:
            futures[worker].set_exception(error)

    try:
        for worker in range(count):
            threading.Thread(target=copy_context().run, args=(run, worker), daemon=True).start()
        while True:
            done, pending = wait(futures, _POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            if not pending:
                return [future.result() for future in futures]
            if outer is not None and outer[0]:
                raise CancelledError
            if tick is not None:
                tick()
    except BaseException:
        stop[0] = 1
        wait(futures, _WIND_DOWN_SECONDS)
        raise


def run_tasks(
    task: Callable[[int, Int64s], T],
    count: int,
    steps: float = math.inf,
    tick: Callable[[], object] | None = None,
) -> list[T]:
    """Deal `task(index, stop)` for each index below `count` to all cores, and return the results in order.

    `steps` estimates the work of all the tasks. Brief work runs on the caller's thread.
    """
    if steps < _STEPS_WORTH_A_THREAD:
        never = np.zeros(1, np.int64)
        return [task(index, never) for index in range(count)]
    waiting = iter(range(count))
    results: dict[int, T] = {}

    def work(_: int, stop: Int64s) -> None:
        for index in waiting:
            if not stop[0]:
                results[index] = task(index, stop)

    run_workers(work, min(cores(), count), tick)
    return [results[index] for index in range(count)]
