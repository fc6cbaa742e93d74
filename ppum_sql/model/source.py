"""Where the data is: the user's tables and columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ppum_sql.errors import PpumError, option, whole_number
from ppum_sql.model.threshold import Amount

TableName = str | tuple[str, ...]
"""A name as it is, a dotted and quoted name as in SQL, or the parts (schema, table)."""

Names = str | Sequence[str]


def names(given: object, argument: str) -> tuple[str, ...]:
    """One column name or several, as a tuple."""
    listed = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not all(isinstance(name, str) and name for name in listed):
        raise PpumError(f"{option(argument)} is {given!r}.", "Give column names as text.", "bad_argument")
    return tuple(map(str, listed))


@dataclass(frozen=True, kw_only=True)
class _Options:
    item: str = "item"
    profit: str = "profit"
    profit_item: str | None = None
    default_profit: Amount | None = None
    where: str | None = None
    editable: str | None = None
    keep: Names = ()
    scale: Names = ()
    label: str | None = None


@dataclass(frozen=True)
class Source(_Options):
    """A table of baskets, one row per line.

    `tid` may be several columns. `profits=None` takes `profit` from each row of the transactions table;
    `profit_item` names the item column of the profits table when it differs. `where` and `editable` are
    SQL predicates: which rows count and are released, and which may change. `keep` names further columns
    to release unchanged, and `scale` those to lower in proportion to the quantity. `label` names a column
    of either table that holds the items' names.
    """

    transactions: TableName = "transactions"
    _: KW_ONLY
    tid: Names = "tid"
    qty: str = "qty"
    profits: TableName | None = "profits"


@dataclass(frozen=True)
class SequenceSource(_Options):
    """A table of events. Those of one `sid` with equal `pos` form one element of a sequence.

    Without `qty` every event counts once. Profits matter only with `min_utility`. The other options are
    those of `Source`.
    """

    events: TableName = "events"
    _: KW_ONLY
    sid: Names = "sid"
    pos: str = "pos"
    qty: str | None = None
    profits: TableName | None = None


AnySource = Source | SequenceSource


@dataclass(frozen=True)
class _Best:
    k: int

    def __post_init__(self) -> None:
        whole_number(self.k, f"The k of {type(self).__name__}")


class MostFrequent(_Best):
    """As sensitive patterns: the k high ones of two or more items with the most support."""


class MostValuable(_Best):
    """As sensitive patterns: the k high ones of two or more items with the most utility."""


Listed = str | Iterable[Iterable[Any]]
"""Itemsets, or sequences as lists of elements, or the name of a table that holds them."""

Sensitive = Listed | MostFrequent | MostValuable
