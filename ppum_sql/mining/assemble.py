"""Turning a stream of rows, in any order, into baskets."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.errors import PpumError
from ppum_sql.kernels import bare_inner, bare_kernel, i64, inlined, prefetch, run_workers, u64
from ppum_sql.mining.storage import LOOK_AHEAD, SCRAMBLE
from ppum_sql.model.arrays import Baskets, Int32s, Int64s, grouped, offsets_of
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.search import Rows
from ppum_sql.progress import stage


class Piece(NamedTuple):
    """Some rows, as runs of one basket each. There is at least one, and the integers may have any width."""

    keys: NDArray[Any]  # by run
    lengths: NDArray[Any]  # by run
    columns: dict[str, NDArray[Any]]  # by row


@inlined
def _home(key: int, mask: int) -> int:
    return i64((u64(key ^ (key >> 32)) * SCRAMBLE) >> u64(32)) & mask


@bare_kernel
def _number_keys(keys: Int64s, numbers: Int32s, slots: Int32s, distinct: Int64s, count: int) -> int:
    """Give each key its index in `distinct[:count]`, appending new ones, and return the new count.

    `slots` is a hash table of those indexes, -1 where empty. Its size is a power of two and it never fills.
    """
    mask = len(slots) - 1
    for index in range(len(keys)):
        if index + 2 * LOOK_AHEAD < len(keys):
            prefetch(slots, _home(keys[index + 2 * LOOK_AHEAD], mask))
            prefetch(distinct, max(slots[_home(keys[index + LOOK_AHEAD], mask)], 0))
        key = keys[index]
        slot = _home(key, mask)
        while slots[slot] >= 0 and distinct[slots[slot]] != key:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], distinct[count] = count, key
            count += 1
        numbers[index] = slots[slot]
    return count


@bare_kernel
def _deliver(
    source: NDArray[Any], lengths: Int32s, numbers: Int32s, cursors: Int64s, target: NDArray[Any]
) -> int:
    """Copy consecutive runs of `source` to their baskets' cursors in `target`. Returns the rows copied."""
    row = 0
    for run in range(len(lengths)):
        if run + 2 * LOOK_AHEAD < len(lengths):
            prefetch(cursors, numbers[run + 2 * LOOK_AHEAD])
            prefetch(target, cursors[numbers[run + LOOK_AHEAD]])
        at = cursors[numbers[run]]
        for step in range(lengths[run]):
            target[at + step] = source[row + step]
        cursors[numbers[run]] += lengths[run]
        row += lengths[run]
    return row


@bare_kernel
def _sum_repeats(offsets: Int64s, items: Int32s, utilities: Int64s, latest: Int64s) -> None:
    """Merge each basket's rows of one item, in place. `latest` (n_items,) starts at -1. `utilities` may be empty."""
    kept = start = 0
    for basket in range(1, len(offsets)):
        first = kept
        for row in range(start, offsets[basket]):
            item = items[row]
            if latest[item] < first:
                latest[item], items[kept] = kept, item
                if len(utilities):
                    utilities[kept] = utilities[row]
                kept += 1
            elif len(utilities):
                utilities[latest[item]] += utilities[row]
        start, offsets[basket] = offsets[basket], kept


@bare_inner
def _sort_events(positions: Int64s, items: Int32s, utilities: Int64s, start: int, end: int) -> None:
    """Shell-sort the rows `start:end` by (position, item). `utilities` may be empty. Gaps shrink by Tokuda's 9/4."""
    gap = 1
    while 9 * gap < end - start:
        gap = 9 * gap // 4 + 2
    while gap > 0:
        for row in range(start + gap, end):
            at = row
            while at - gap >= start and (positions[at - gap], items[at - gap]) > (positions[at], items[at]):
                positions[at - gap], positions[at] = positions[at], positions[at - gap]
                items[at - gap], items[at] = items[at], items[at - gap]
                if len(utilities):
                    utilities[at - gap], utilities[at] = utilities[at], utilities[at - gap]
                at -= gap
        gap = 4 * (gap - 1) // 9


@bare_kernel
def _number_elements(sequences: Baskets, positions: Int64s) -> None:
    """Sort each sequence, merge its repeated events and fill `elements`, all in place."""
    offsets, items, utilities, elements, _ = sequences
    kept = start = 0
    for sequence in range(1, len(offsets)):
        end = offsets[sequence]
        for row in range(start + 1, end):
            if (positions[row - 1], items[row - 1]) > (positions[row], items[row]):
                _sort_events(positions, items, utilities, start, end)
                break
        element = -1
        for row in range(start, end):
            if row == start or positions[row] != positions[row - 1]:
                element += 1
            elif items[row] == items[kept - 1]:
                if len(utilities):
                    utilities[kept - 1] += utilities[row]
                continue
            items[kept], elements[kept] = items[row], element
            if len(utilities):
                utilities[kept] = utilities[row]
            kept += 1
        start, offsets[sequence] = end, kept


class _Runs:
    """The stream's runs of rows with one basket id, block by block."""

    def __init__(self) -> None:
        self._keys: list[Int64s] = []
        self._lengths: list[Int32s] = []
        self._ascending = True

    def add(self, keys: Int64s, lengths: Int32s) -> None:
        if self._keys and self._keys[-1][-1] == keys[0]:
            self._lengths[-1][-1] += lengths[0]
            keys, lengths = keys[1:], lengths[1:]
        if len(keys):
            follows = not self._keys or self._keys[-1][-1] < keys[0]
            self._ascending = self._ascending and follows and bool((keys[1:] > keys[:-1]).all())
            self._keys.append(keys)
            self._lengths.append(lengths)

    def _numbers(self) -> tuple[list[Int32s], int]:
        """Each run's basket, numbered by first appearance, and how many there are. Frees the keys."""
        numbers, count = [], 0
        slots, distinct = np.empty(0, np.int32), np.empty(0, np.int64)
        self._keys.reverse()
        while self._keys:
            keys = self._keys.pop()
            if count + len(keys) > len(distinct):
                known, size = distinct[:count], 1 << (count + len(keys)).bit_length()
                slots, distinct = np.full(2 * size, -1, np.int32), np.empty(size, np.int64)
                _number_keys(known, np.empty(count, np.int32), slots, distinct, 0)
            numbers.append(np.empty(len(keys), np.int32))
            count = _number_keys(keys, numbers[-1], slots, distinct, count)
        return numbers, count

    def group(self, columns: dict[str, NDArray[Any]]) -> Int64s:
        """Replace the columns so that each basket's rows are adjacent, and return the offsets."""
        if not self._ascending:
            numbers, count = self._numbers()
            if count < sum(map(len, numbers)):
                return self._regroup(columns, numbers, count)
        return offsets_of(np.concatenate([np.empty(0, np.int32), *self._lengths]))

    def _regroup(self, columns: dict[str, NDArray[Any]], numbers: list[Int32s], count: int) -> Int64s:
        sizes = np.zeros(count, np.int32)
        for lengths, baskets in zip(self._lengths, numbers, strict=True):
            np.add.at(sizes, baskets, lengths)
        offsets = offsets_of(sizes)
        for name in columns:
            target, cursors, row = np.empty_like(columns[name]), offsets.copy(), 0
            for lengths, baskets in zip(self._lengths, numbers, strict=True):
                row += _deliver(columns[name][row:], lengths, baskets, cursors, target)
            columns[name] = target
        return offsets


def pieces_of(rows: Rows, n_items: int, kind: Kind) -> Generator[Piece]:
    """The stream's blocks, checked against what was announced. Close it: the stream occupies a connection."""
    with stage("Reading rows", rows.at_most) as progress, closing(rows.blocks):
        for block in rows.blocks:
            if not len(block.item):
                continue
            progress.done += len(block.item)
            if progress.done > rows.at_most or block.item.min() < 0 or block.item.max() >= n_items:
                raise PpumError(
                    "The table changed while it was being read.",
                    "Run again when nothing else writes to it.",
                    "table_changed",
                )
            starts = np.flatnonzero(np.concatenate([[True], block.basket[1:] != block.basket[:-1]]))
            lengths = np.diff(starts, append=len(block.item)).astype(np.int32)
            columns = {name: getattr(block, name) for name in _columns(kind)}
            yield Piece(block.basket[starts].astype(np.int64), lengths, columns)


def _columns(kind: Kind) -> dict[str, type[np.integer]]:
    """Those of a `Block` that this kind of pattern needs."""
    columns: dict[str, type[np.integer]] = {"item": np.int32}
    if kind.measure is Measure.UTILITY:
        columns["utility"] = np.int64
    if kind.shape is Shape.SEQUENCE:
        columns["position"] = np.int64
    return columns


def deal(piece: Piece, owners: Int32s, count: int) -> Iterator[tuple[int, Piece]]:
    """Split a piece by the owner of each run, from 0 to `count`. An owner without a run is left out."""
    ends = offsets_of(np.bincount(owners, piece.lengths, count).astype(np.int64))
    columns = {name: np.empty_like(column) for name, column in piece.columns.items()}
    for name, column in columns.items():
        _deliver(
            np.require(piece.columns[name], None, ["C", "W"]), piece.lengths, owners, ends.copy(), column
        )
    firsts, runs = grouped(owners.astype(np.min_scalar_type(count)), count)
    for owner in np.flatnonzero(np.diff(firsts)).tolist():
        own, rows = runs[firsts[owner] : firsts[owner + 1]], slice(ends[owner], ends[owner + 1])
        yield owner, Piece(piece.keys[own], piece.lengths[own], {n: c[rows] for n, c in columns.items()})


def assemble_pieces(pieces: Iterable[Piece], at_most: int, n_items: int, kind: Kind) -> Baskets:
    """As `assemble`, for pieces of at most so many rows in all."""
    columns: dict[str, NDArray[Any]] = {name: np.empty(at_most, t) for name, t in _columns(kind).items()}
    runs, filled = _Runs(), 0
    for piece in pieces:
        start, filled = filled, filled + len(piece.columns["item"])
        for name in columns:
            columns[name][start:filled] = piece.columns[name]
        runs.add(piece.keys.astype(np.int64, copy=False), piece.lengths.astype(np.int32, copy=False))
    columns = {name: column[:filled] for name, column in columns.items()}
    offsets = runs.group(columns)
    del runs
    items, utilities = columns["item"], columns.get("utility", np.empty(0, np.int64))
    elements = np.empty(0 if kind.shape is Shape.SET else len(items), np.int32)
    if kind.shape is Shape.SET:
        run_workers(lambda *_: _sum_repeats(offsets, items, utilities, np.full(n_items, -1, np.int64)))
    else:
        sequences = Baskets(offsets, items, utilities, elements, int(n_items))
        run_workers(lambda *_: _number_elements(sequences, columns["position"]))
    end = offsets[-1]
    return Baskets(offsets, items[:end], utilities[:end], elements[:end], int(n_items))


def assemble(rows: Rows, n_items: int, kind: Kind) -> Baskets:
    """Read the stream into baskets, in time linear in its rows. Baskets come in order of first appearance."""
    with closing(pieces_of(rows, n_items, kind)) as pieces:
        return assemble_pieces(pieces, rows.at_most, n_items, kind)
