"""What a miner is asked to find, and how it gets its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ppum_sql.model.arrays import Block, Bools, Int64s, PatternSet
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


Miner = Callable[[Search], PatternSet]
"""Answers a search over one table, in any order, or raises `BudgetError`."""


class Rows(NamedTuple):
    """A stream of rows that is read once."""

    blocks: Iterator[Block]
    at_most: int  # an upper bound on the number of rows, for allocation


class Reader(Protocol):
    """A table that a miner can read whole or in slices. Arrays are indexed by item code."""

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

    def rows(self, items: Bools, roots: Bools | None = None) -> Rows:
        """The rows of `items`; with `roots`, only from the baskets that hold one of those."""
