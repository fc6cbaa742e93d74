"""The flat arrays that algorithms work on.

Items are codes from 0, numbered in the numeric or byte order of their keys, so comparing codes breaks ties
the same way on every engine. Utilities are exact scaled integers whose absolute values sum to at most
`MAX_TOTAL`. A sequence is a basket whose rows also carry an element number.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.model.kind import Kind, Measure, Shape

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]

MAX_TOTAL = 2**62


class Block(NamedTuple):
    """Rows as they leave the database: in any order, with an item possibly repeated in a basket."""

    basket: Int32s | Int64s  # equal within a basket; any value, not dense
    position: Int64s  # orders a sequence's elements; any value; empty for itemsets
    item: Int32s
    utility: Int64s  # empty for frequent sequences


class Baskets(NamedTuple):
    """A table as pointer and offset arrays: basket b is rows `offsets[b]:offsets[b + 1]`.

    Repeated lines are summed. An itemset basket lists each item once, in any order. A sequence's rows
    ascend by (element, item).
    """

    offsets: Int64s
    items: Int32s
    utilities: Int64s  # may be zero or negative; empty for frequent sequences
    elements: Int32s  # 0, 1, 2... within each sequence; empty for itemsets
    n_items: int

    def take(self, chosen: Int64s) -> Baskets:
        offsets, rows = gather(self.offsets, chosen)
        utilities = self.utilities[rows] if len(self.utilities) else self.utilities
        elements = self.elements[rows] if len(self.elements) else self.elements
        return Baskets(offsets, self.items[rows], utilities, elements, self.n_items)


class Lines(NamedTuple):
    """Every counted row of the baskets that an edit may touch, unmerged and in canonical order.

    Basket b is rows `offsets[b]:offsets[b + 1]`; baskets ascend by key, and rows by (element, item).
    A row's utility is `units * unit_utility`. An edit lowers `units`, and 0 deletes the row. For
    frequent sequences both are 1.
    """

    offsets: Int64s
    items: Int32s
    elements: Int32s  # 0, 1, 2... within each sequence; all 0 for itemsets
    units: Int64s
    unit_utility: Int64s  # may be zero or negative, and may differ between rows of one item
    editable: Bools
    n_items: int

    def take(self, baskets: Int64s) -> tuple[Lines, Int64s]:
        """The chosen baskets, and the rows that their lines come from."""
        offsets, rows = gather(self.offsets, baskets)
        columns = self.items[rows], self.elements[rows], self.units[rows], self.unit_utility[rows]
        return Lines(offsets, *columns, self.editable[rows], self.n_items), rows

    def baskets(self, kind: Kind, units: Int64s) -> Baskets:
        """The lines that have units, as a miner reads them."""
        live = np.flatnonzero(units)
        basket, element, item = owners(self.offsets)[live], self.elements[live], self.items[live]
        new_element = (np.diff(basket, prepend=-1) != 0) | (np.diff(element, prepend=-1) != 0)
        starts = np.flatnonzero(new_element | (np.diff(item, prepend=-1) != 0))
        counts = np.bincount(basket[starts])
        offsets = offsets_of(counts[counts > 0])
        numbers = np.cumsum(new_element[starts], dtype=np.int32)
        numbers -= numbers[offsets[:-1]][owners(offsets)]
        utilities = np.add.reduceat((units * self.unit_utility)[live], starts)
        return Baskets(
            offsets,
            item[starts],
            utilities[:0] if kind.measure is Measure.SUPPORT else utilities,
            numbers[:0] if kind.shape is Shape.SET else numbers,
            self.n_items,
        )


def offsets_of(lengths: NDArray[np.integer]) -> Int64s:
    """The offsets of consecutive runs with the given lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners(offsets: Int64s) -> Int64s:
    """For each row, the number of the run that it lies in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def count_in(offsets: Int64s, chosen: Bools | Int64s) -> Int64s:
    """For each run, how many of its rows are chosen (not zero)."""
    return np.diff(np.searchsorted(np.flatnonzero(chosen), offsets))


def grouped(keys: NDArray[np.integer], n_keys: int = 0) -> tuple[Int64s, Int64s]:
    """Offsets and rows, such that key k is in `rows[offsets[k]:offsets[k + 1]]`, which ascend."""
    return offsets_of(np.bincount(keys, minlength=n_keys)), np.argsort(keys, kind="stable")


def gather(offsets: Int64s, runs: NDArray[np.integer]) -> tuple[Int64s, Int64s]:
    """The offsets of the chosen runs laid end to end, and the rows that they come from."""
    lengths = offsets[runs + 1] - offsets[runs]
    packed = offsets_of(lengths)
    return packed, np.arange(packed[-1]) + np.repeat(offsets[runs] - packed[:-1], lengths)


class PatternSet(NamedTuple):
    """Patterns as flat arrays: pattern p is entries `offsets[p]:offsets[p + 1]`, by (element, item)."""

    offsets: Int64s
    items: Int32s
    elements: Int32s  # 0, 1, 2... within each pattern; all 0 for itemsets
    utility: Int64s  # the figure compared with the threshold: for frequent sequences, the support
    support: Int64s

    @property
    def size(self) -> int:
        return len(self.utility)

    @property
    def lengths(self) -> Int64s:
        return np.diff(self.offsets)

    @classmethod
    def of(cls, patterns: Iterable[Iterable[Iterable[int]]]) -> PatternSet:
        """Patterns given as lists of elements (an itemset has one), with zero utility and support."""
        entries = [[(e, i) for e, element in enumerate(p) for i in sorted(set(element))] for p in patterns]
        flat = np.array([entry for pattern in entries for entry in pattern], np.int32).reshape(-1, 2)
        offsets = offsets_of(np.array([len(pattern) for pattern in entries], np.int64))
        zeros = np.zeros(len(entries), np.int64)
        return cls(offsets, flat[:, 1].copy(), flat[:, 0].copy(), zeros, zeros.copy())

    @classmethod
    def join(cls, parts: Sequence[PatternSet]) -> PatternSet:
        """The parts laid end to end."""
        if len(parts) <= 1:
            return parts[0] if parts else cls.of([])
        return cls(
            offsets_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.items for part in parts]),
            np.concatenate([part.elements for part in parts]),
            np.concatenate([part.utility for part in parts]),
            np.concatenate([part.support for part in parts]),
        )

    def take(self, chosen: NDArray[np.integer] | Bools) -> PatternSet:
        """The patterns picked by a mask or by indexes."""
        picked = np.arange(self.size)[chosen]
        offsets, rows = gather(self.offsets, picked)
        return PatternSet(
            offsets, self.items[rows], self.elements[rows], self.utility[picked], self.support[picked]
        )

    def items_of(self, index: int) -> Int32s:
        return self.items[self.offsets[index] : self.offsets[index + 1]]

    def having(self, items: NDArray[np.integer]) -> Bools:
        """Which patterns have any of these items."""
        return np.logical_or.reduceat(np.isin(self.items, items, kind="table"), self.offsets[:-1])

    def nested(self, index: int) -> tuple[tuple[int, ...], ...]:
        """One pattern as a tuple of elements."""
        span = slice(self.offsets[index], self.offsets[index + 1])
        items, elements = self.items[span], self.elements[span]
        return tuple(tuple(items[elements == e].tolist()) for e in range(elements[-1] + 1))

    def keys(self, width: int = 0) -> NDArray[np.bytes_]:
        """A byte string per pattern that compares as its items do, padded to at least `width` items."""
        width = max(width, int(self.lengths.max(initial=1)))
        owner = owners(self.offsets)
        opens_element = np.diff(self.elements, prepend=np.int32(0)) > 0
        padded = np.zeros((self.size, width), ">u4")
        column = np.arange(len(owner)) - self.offsets[owner]
        padded[owner, column] = 2 * self.items.astype(np.int64) + 1 + opens_element
        return padded.view(f"S{4 * width}").ravel()

    def distinct(self) -> tuple[PatternSet, Int64s]:
        """Each pattern once, and where each of these stands among those."""
        _, first, inverse = np.unique(self.keys(), return_index=True, return_inverse=True)
        return self.take(first), inverse

    def among(self, other: PatternSet) -> Bools:
        """Which of these patterns `other` holds too."""
        if not self.size or not other.size:
            return np.zeros(self.size, np.bool_)
        if self.size < other.size:  # sorting is the dear part, so only the smaller set is sorted
            return self.among(other.take(other.among(self)).distinct()[0])
        own, known = self.keys(), np.sort(other.keys())
        return np.equal(known.take(known.searchsorted(own), mode="clip"), own)

    def ranked(self, by: Int64s | None = None) -> PatternSet:
        """The canonical order: descending utility (or `by`), then ascending items."""
        from ppum_sql.model.ranking import ranked

        return ranked(self, self.utility if by is None else by)
