"""Independent tasks on all cores, with results that do not depend on how many there are."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ppum_sql.kernels import cores, run_workers
from ppum_sql.model.arrays import Int64s

T = TypeVar("T")

_WORTH_A_THREAD = 2_000_000


def run_tasks(
    task: Callable[[int, Int64s], T], count: int, steps: float, tick: Callable[[], None] | None = None
) -> list[T]:
    """`task(index, stop)` for each index, in order. `steps` estimates the work: brief work runs in place."""
    if steps < _WORTH_A_THREAD:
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
