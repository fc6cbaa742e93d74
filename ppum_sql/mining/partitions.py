"""Splitting a search by the first item of its patterns, so that each part needs only a slice of the table.

Unlike a shard, a slice is searched at the table's own threshold, so it never explodes where the table would not.
But slices overlap, and each costs a pass over the shards.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from math import inf
from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import bare_kernel, u32, u64
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.results import Results
from ppum_sql.mining.search import algorithm_for, search_order
from ppum_sql.mining.shards import Job, Runner, Shard, Shards
from ppum_sql.model.arrays import Baskets, Bools, Int64s, PatternSet, offsets_of
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Search
from ppum_sql.progress import Stage, stage

_FIRST_GUESS = 8.0  # rows in a slice for each row of its roots: an ordinary basket's length
_MARGIN = 0.85  # a slice that overflows is read twice, so aim below the limit
_OVERHEAD = 0.5  # a root's row costs something even if nothing follows it, counted in shares of the table


class Partition(NamedTuple):
    """The patterns whose first item is one of `order[first:end]`."""

    first: int
    end: int


@dataclass(frozen=True)
class Slice:
    """All that is needed to search one partition, and all that a cluster's worker is sent."""

    baskets: Baskets
    order: Int64s  # the roots, then the other items that the slice may hold
    n_roots: int


def search_slice(query: Search, n_rows: int, part: Slice) -> tuple[int, PatternSet]:
    """The steps and the patterns of one partition of a table of `n_rows` rows."""
    meter = Meter(query, n_rows)
    found = algorithm_for(query.kind).prepare(part.baskets, part.order, part.n_roots)(meter)
    return meter.steps, found


def _mask(codes: Int64s, n_items: int) -> Bools:
    mask = np.zeros(n_items, np.bool_)
    mask[codes] = True
    return mask


class _TooLargeError(Exception):
    """A slice turned out to have more rows than fit."""


@bare_kernel
def _keep(baskets: Baskets, items: Bools, roots: Bools) -> int:
    """Move the rows of `items` in the baskets that hold one of `roots` to the front, and count those baskets."""
    offsets, count, start = baskets.offsets, 0, 0
    for basket in range(1, len(offsets)):
        end, kept, holds = offsets[basket], offsets[count], False
        for row in range(u64(start), u64(end)):
            holds |= roots[u32(baskets.items[row])]
        for row in range(start, end if holds else start):
            if items[baskets.items[row]]:
                baskets.items[kept] = baskets.items[row]
                if len(baskets.utilities):
                    baskets.utilities[kept] = baskets.utilities[row]
                if len(baskets.elements):
                    baskets.elements[kept] = baskets.elements[row]
                kept += 1
        start, count = end, count + holds
        offsets[count] = kept
    return count


def _cut(items: Bools, roots: Bools, shard: Shard) -> Baskets:
    """A shard's part of a slice. The shard is used up."""
    offsets, codes, utilities, elements, n_items = shard.baskets
    offsets = offsets[: _keep(shard.baskets, items, roots) + 1].copy()
    end = offsets[-1]
    return Baskets(offsets, codes[:end].copy(), utilities[:end].copy(), elements[:end].copy(), n_items)


class _Slicer:
    """Cuts slices from shards, each within `memory` bytes unless it has one root.

    If the algorithm follows the order, a pattern's first item is its rarest, so a slice needs no rarer item.
    Its search thus takes the very steps that the whole table's search takes for the same roots.
    """

    def __init__(self, shards: Shards, kind: Kind, item_rows: Int64s, memory: int) -> None:
        self._shards, self._n_items = shards, len(item_rows)
        self.order = search_order(item_rows)
        self._rows = item_rows[self.order]
        self._algorithm = algorithm_for(kind)
        self._limit = max(1, memory // self._algorithm.bytes_per_row)

    def read(self, partition: Partition, limit: float = inf) -> Slice:
        """The partition's slice. Reading stops with `_TooLargeError` past `limit` rows."""
        (first, end), n_items, parts = partition, self._n_items, []
        order = self.order[first:] if self._algorithm.follows_order else np.roll(self.order, -first)
        cut = partial(_cut, _mask(order, n_items), _mask(order[: end - first], n_items))
        with closing(self._shards.every(cut)) as cuts:
            for part in cuts:
                parts.append(part)
                limit -= len(part.items)
                if limit < 0:
                    raise _TooLargeError
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        items, utilities, elements = map(np.concatenate, zip(*(part[1:4] for part in parts), strict=True))
        return Slice(Baskets(offsets, items, utilities, elements, n_items), order, end - first)

    def slices(self, at_least: int) -> Iterator[tuple[Partition, Slice]]:
        """The partitions from the commonest roots to the rarest, about `at_least` of them or more.

        A slice's size is guessed from the last one's, and a slice that overflows is read again with half
        the roots. Work is guessed as the roots' rows, each weighted by `_OVERHEAD` plus the share of
        the table that may follow it.
        """
        rows = np.concatenate([[0], np.cumsum(self._rows)]).astype(np.float64)
        following = (1 + _OVERHEAD) * rows[-1] - (rows[:-1] if self._algorithm.follows_order else 0)
        work = np.concatenate([[0], np.cumsum(self._rows * following)])
        end, spread, lowest = len(self.order), _FIRST_GUESS, 0
        while end:
            by_memory = np.searchsorted(rows, rows[end] - _MARGIN * self._limit / spread)
            if self._algorithm.follows_order or rows[-1] <= self._limit:
                by_memory = min(by_memory, np.searchsorted(rows, rows[-1] - self._limit))
            by_work = np.searchsorted(work, work[end] - work[-1] / at_least, "right") - 1
            first = min(int(max(by_memory, by_work, lowest)), end - 1)
            try:
                part = self.read(Partition(first, end), self._limit if end - first > 1 else inf)
            except _TooLargeError:
                spread, lowest = 2 * self._limit / (rows[end] - rows[first]), first + 1
                continue
            spread = max(1.0, len(part.baskets.items) / (rows[end] - rows[first]))
            yield Partition(first, end), part
            del part
            end, lowest = first, 0


def by_partition(shards: Shards, item_rows: Int64s, meter: Meter, run: Runner, at_least: int) -> PatternSet:
    """Answer the meter's query. `item_rows` is 0 for the items that the shards lack.

    Under `top_k`, each partition gets the threshold that those before it have earned, and the first runs alone.
    """
    results, query = Results(meter), meter.query
    slicer = _Slicer(shards, query.kind, item_rows, query.budget.memory)

    def jobs(progress: Stage) -> Iterator[Job]:
        for partition, part in slicer.slices(at_least):
            results.raise_threshold()
            work = partial(search_slice, replace(query, threshold=results.threshold), meter.n_rows)
            yield Job(work, part, partial(slicer.read, partition))
            del part
            progress.done += partition.end - partition.first

    with stage("Mining partitions", len(slicer.order)) as progress:
        waiting = jobs(progress)
        for some in islice(waiting, bool(query.top_k)), waiting:
            with closing(run(some)) as done:
                for steps, found in done:
                    results.add(steps, found)
    return results.patterns()
