"""Splitting a search by the first item of its patterns, so that each part needs only a slice of the table."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ppum_sql.mining.assemble import assemble
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.results import Results
from ppum_sql.mining.search import algorithm_for, search_order
from ppum_sql.model.arrays import Baskets, Block, Bools, Int64s, PatternSet, offsets_of
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Reader, Rows, Search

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


def search_slice(part: Slice, query: Search, n_rows: int) -> tuple[int, PatternSet]:
    """The steps and the patterns of one partition of a table of `n_rows` rows."""
    meter = Meter(query, n_rows)
    found = algorithm_for(query.kind).prepare(part.baskets, part.order, part.n_roots)(meter)
    return meter.steps, found


def next_query(results: Results) -> Search:
    """The search for a further partition: under `top_k`, with the threshold that the others have earned."""
    results.raise_threshold()
    return replace(results.meter.query, threshold=results.threshold)


def _mask(codes: Int64s, n_items: int) -> Bools:
    mask = np.zeros(n_items, np.bool_)
    mask[codes] = True
    return mask


class _TooLargeError(Exception):
    """A slice turned out to have more rows than fit."""


def _at_most(blocks: Iterator[Block], limit: int) -> Iterator[Block]:
    for block in blocks:
        limit -= len(block.item)
        if limit < 0:
            raise _TooLargeError
        yield block


def _cut(baskets: Baskets, items: Bools, roots: Bools) -> Baskets:
    """The rows of `items` in the baskets that hold one of `roots`. No basket may be empty."""
    starts = baskets.offsets[:-1]
    holds = np.logical_or.reduceat(roots[baskets.items], starts)
    kept = items[baskets.items] & np.repeat(holds, np.diff(baskets.offsets))
    offsets = offsets_of(np.add.reduceat(kept, starts, dtype=np.int32)[holds])
    utilities = baskets.utilities[kept] if len(baskets.utilities) else baskets.utilities
    elements = baskets.elements[kept] if len(baskets.elements) else baskets.elements
    return Baskets(offsets, baskets.items[kept], utilities, elements, baskets.n_items)


class Slicer:
    """Reads the slices of a table's candidate `items`, each within `memory` bytes unless it has one root.

    If the algorithm follows the order, a pattern's first item is its rarest, so a slice needs no rarer item.
    Its search thus takes the very steps that the whole table's search takes for the same roots.
    If the `whole` table is in memory, slices are cut from it instead.
    """

    def __init__(self, reader: Reader, kind: Kind, items: Bools, memory: int, whole: Baskets | None) -> None:
        self._reader, self._kind, self._whole = reader, kind, whole
        self.order = search_order(np.where(items, reader.item_rows, 0))
        self._rows = reader.item_rows[self.order]
        self._algorithm = algorithm_for(kind)
        self._limit = max(1, memory // self._algorithm.bytes_per_row)

    def read(self, partition: Partition, limit: int | None = None) -> Slice:
        """The partition's slice. Reading stops with `_TooLargeError` past `limit` rows."""
        first, end = partition
        n_items = len(self._reader.item_rows)
        order = self.order[first:] if self._algorithm.follows_order else np.roll(self.order, -first)
        items, roots = _mask(order, n_items), _mask(order[: end - first], n_items)
        if self._whole is not None:
            return Slice(_cut(self._whole, items, roots), order, end - first)
        rows = stream = self._reader.rows(items, roots)
        if limit is not None and stream.at_most > limit:
            rows = Rows(_at_most(stream.blocks, limit), limit)
        try:
            return Slice(assemble(rows, n_items, self._kind), order, end - first)
        finally:
            if isinstance(stream.blocks, Generator):
                stream.blocks.close()

    def slices(self, at_least: int = 1) -> Iterator[tuple[Partition, Slice]]:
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
                part = self.read(Partition(first, end), self._limit if end - first > 1 else None)
            except _TooLargeError:
                spread, lowest = 2 * self._limit / (rows[end] - rows[first]), first + 1
                continue
            spread = max(1.0, len(part.baskets.items) / (rows[end] - rows[first]))
            yield Partition(first, end), part
            del part
            end, lowest = first, 0
