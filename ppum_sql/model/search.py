"""What a miner is asked to find, and how it gets its rows."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from ppum_sql.model.arrays import Baskets, Block, Bools, Int64s, PatternSet
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Kind


@dataclass(frozen=True)
class Search:
    """Every pattern of `min_length` to `max_length` items whose utility is at least `threshold` (>= 1).

    With `top_k`, only the first k of them in the canonical order of `PatternSet.ranked`.
    """

    kind: Kind
    threshold: int
    max_length: int | None = None
    min_length: int = 1
    top_k: int | None = None
    budget: Budget = Budget()

    def admits(self, patterns: PatternSet) -> Bools:
        """Which of the patterns have a length that is asked for."""
        lengths = patterns.lengths
        return (lengths >= self.min_length) & (lengths <= (self.max_length or lengths))

    def spans(self, other: Search) -> bool:
        """Whether it asks for every length that the other does."""
        return self.min_length <= other.min_length and (self.max_length or inf) >= (other.max_length or inf)

    def least(self, utilities: Int64s) -> int:
        """A utility that the whole answer reaches, given those of some patterns that it admits."""
        if self.top_k is None or len(utilities) < self.top_k:
            return self.threshold
        return max(self.threshold, int(np.partition(utilities, -self.top_k)[-self.top_k]))

    def among(self, patterns: PatternSet) -> PatternSet:
        """The answer, if it lies among these patterns."""
        found = patterns.take(self.admits(patterns) & (patterns.utility >= self.threshold))
        return found.ranked().take(np.arange(self.top_k)) if self.top_k and found.size > self.top_k else found


Miner = Callable[[Search], PatternSet]
"""Answers a search over one table, in any order, or raises `BudgetError`."""

Sums = tuple[Int64s, ...]
Count = Callable[[Baskets, PatternSet], Sums]
"""Figures of some patterns that add up: those of a table are the sums of those of any split of its baskets."""


class Searchable(Protocol):
    """A `Miner` that also counts given patterns in its table, however large that is."""

    def __call__(self, query: Search, /) -> PatternSet: ...

    def baskets(self) -> int:
        """How many baskets have a row."""

    def summed(self, count: Count, patterns: PatternSet, /) -> Sums:
        """What `count` would give for the whole table. It sees at least the rows of the patterns' items."""


class Rows(NamedTuple):
    """A stream of rows that is read once."""

    blocks: Generator[Block]
    at_most: int  # an upper bound on the number of rows, for allocation


class Reader(Protocol):
    """A table that a miner can read whole or in shards. Arrays are indexed by item code."""

    @property
    def item_rows(self) -> Int64s:
        """How many rows each item has."""

    @property
    def item_utility(self) -> Int64s:
        """The sum of each item's utilities."""

    def baskets(self) -> int:
        """How many baskets have a row."""

    def candidates(self, threshold: int) -> Bools:
        """The items that may occur in a pattern that reaches the threshold."""

    def rows(self, items: Bools, is_large: bool = False, /) -> Rows:
        """The rows of `items`. If the stream `is_large`, nothing that grows with it is held meanwhile."""

    def ranges(self, items: Bools, count: int, /) -> list[Callable[[], Rows]]:
        """Those rows as `count` streams of whole baskets, which any process can unpickle and open.

        None at all, unless the table is in files.
        """
