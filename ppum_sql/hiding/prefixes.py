"""What the prefix trees of both shapes share: their nodes, and walking many baskets on all cores."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ppum_sql.kernels import cores, run_tasks
from ppum_sql.model.arrays import Int64s

T = TypeVar("T")

_STEPS_WORTH_SPLITTING, _BASKETS_PER_PART = 1_000_000, 64  # less does not repay a part's own sums and scratch


class Prefixes(NamedTuple):
    """Nodes are numbered level by level, and ascend by (parent, step). The root is -1, and has no entry."""

    parents: Int64s
    steps: Int64s  # the step that leads to each node
    ends: Int64s  # the node at which each path ends


def prefixes(offsets: Int64s, paths: Int64s) -> Prefixes:
    """The tree of the paths `paths[offsets[p]:offsets[p + 1]]`, whose steps are not negative."""
    base, lengths = int(paths.max(initial=0)) + 1, np.diff(offsets)
    growing, ends = np.arange(len(lengths)), np.full(len(lengths), -1)
    levels, count = [np.zeros(0, np.int64)], 0
    for depth in range(lengths.max(initial=0)):
        growing = growing[lengths[growing] > depth]
        level, index = np.unique(ends[growing] * base + paths[offsets[growing] + depth], return_inverse=True)
        ends[growing] = count + index
        count += len(level)
        levels.append(level)
    parents, steps = np.divmod(np.concatenate(levels), base)
    return Prefixes(parents, steps, ends)


def in_parts(work: Callable[[Int64s, Int64s], T], baskets: Int64s, steps: float = np.inf) -> list[T]:
    """`work(some of the baskets, stop)` for a part on each core. `steps` estimates the work in all."""
    parts = min(cores(), 1 + len(baskets) // _BASKETS_PER_PART) if steps > _STEPS_WORTH_SPLITTING else 1
    return run_tasks(lambda part, stop: work(baskets[part::parts].copy(), stop), parts, steps)
