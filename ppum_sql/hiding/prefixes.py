"""The prefix tree through which many patterns are matched at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.model.arrays import Int64s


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
