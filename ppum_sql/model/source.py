"""Where the data is: the user's tables and columns, and patterns in the user's own item values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import islice
from typing import Any, ClassVar, Literal

from ppum_sql.errors import PpumError, option, whole_number
from ppum_sql.model.declared import AMOUNT, COLUMN, COLUMNS, CONDITION, TABLE, Declaration, Form, declared
from ppum_sql.model.kind import Shape
from ppum_sql.model.threshold import Amount

TableName = str | tuple[str, ...]
"""A name as it is, a dotted and quoted name as in SQL, or the parts (schema, table)."""

Rows = TableName | Any
"""A table by its name, or a pandas, polars or Arrow table."""

Names = str | Sequence[str]


def names(given: object, argument: str) -> tuple[str, ...]:
    """One column name or several, as a tuple."""
    listed = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not all(isinstance(name, str) and name for name in listed):
        raise PpumError(f"{option(argument)} is {given!r}.", "Give column names as text.", "bad_argument")
    return tuple(map(str, listed))


def derived_names(given: object, argument: str) -> tuple[str, ...]:
    """The columns that a `derive` has formulas for."""
    if not isinstance(given, Mapping | None):
        remedy = 'Give a formula for each column: {"line_total": "quantity * unit_price"}.'
        raise PpumError(f"{option(argument)} is {given!r}.", remedy, "bad_argument")
    return names(list(given or ()), argument)


_FORMULAS = Form(dict[str, str], 'a section of lines such as total = "qty * price"', dict, "COLUMN=SQL")
_PERIOD = CONDITION._replace(description="a column's name or SQL, in quotes")
_RELATED = Form(dict[str, Any], "a section that names a table")
_PROFITS = Form(
    str | list[str] | Literal[False], "a table's name in quotes, or false for a profit on each row"
)
_QTY = COLUMN._replace(
    in_policy=str | Literal[False], description="a column's name in quotes, or false for none"
)


@dataclass(frozen=True)
class Related:
    """A table with one row for each basket, or for each item, that is released with the lines.

    Only its key and the columns in `keep` and `derive` leave, and only the rows to which a released line
    refers. `key` names its key where the lines call it otherwise. `derive` maps columns to SQL formulas, whose
    aggregates run over the row's released lines.
    """

    table: Rows = field(
        metadata={"declaration": Declaration(TABLE, "The table with a row for each of the {}.")}
    )
    _: KW_ONLY
    key: Names | None = declared(None, COLUMNS, "Its key, if the lines call it otherwise; repeatable.")
    keep: Names = declared((), COLUMNS, "Release this column of it; repeatable.")
    derive: Mapping[str, str] | None = declared(None, _FORMULAS, "Compute this column of it; repeatable.")


@dataclass(frozen=True, kw_only=True)
class _Columns:
    item: str = declared("item", COLUMN, "The item. Default: item.")
    profit: str = declared("profit", COLUMN, "One unit's profit: a column or SQL. Default: profit.")
    value: str | None = declared(None, COLUMN, "A whole line's worth, in place of a profit: a column or SQL.")
    profit_item: str | None = declared(None, COLUMN, "The profits table's item column, if its name differs.")
    default_profit: Amount | None = declared(
        None, AMOUNT._replace(description="a number"), "The profit of an item that has none."
    )
    where: str | None = declared(None, CONDITION, "Which rows count and are released.")
    editable: str | None = declared(None, CONDITION, "Which rows may change.")
    period: str | None = declared(None, _PERIOD, "Also hide within each value of this. Default: the month.")
    keep: Names = declared((), COLUMNS, "Release this column unchanged; repeatable.")
    scale: Names = declared((), COLUMNS, "Lower this with the quantity; repeatable.")
    label: str | None = declared(None, COLUMN, "The items' names, in any of the tables.")
    derive: Mapping[str, str] | None = declared(None, _FORMULAS, "Compute this column anew; repeatable.")
    line_number: str | None = declared(None, COLUMN, "Number each basket's lines anew in this column.")
    baskets: Related | None = declared(None, _RELATED)
    items: Related | None = declared(None, _RELATED)


@dataclass(frozen=True)
class Source(_Columns):
    """A table of baskets, one row per line.

    `tid` may be several columns. With `qty=None` every line counts once. `profits=None` takes `profit` from
    each row of the transactions table; `profit_item` names the item column of the profits table when it
    differs. `where` and `editable` are SQL predicates: which rows count and are released, and which may
    change. `keep` names further columns to release unchanged, and `scale` those to lower in proportion to
    the quantity. `label` names a column that holds the items' names.

    `value` is a line's whole worth, as a column or SQL, in place of quantity × profit. No profits table or
    quantity is needed then, and a line is never lowered: it goes whole or not at all.

    `derive` maps columns to SQL formulas, by which they are computed on every released row, and `line_number`
    names a column to number anew. `baskets` and `items` are released with the lines. `profit`, `value`,
    `where`, `editable` and the formulas may read the columns of all three tables.
    """

    shape: ClassVar[Shape] = Shape.SET
    transactions: Rows = declared("transactions", TABLE)
    _: KW_ONLY
    tid: Names = declared("tid", COLUMNS, "The basket key; repeatable. Default: tid.")
    qty: str | None = declared("qty", _QTY, "The quantity. Default: qty, and none for sequences.")
    profits: Rows | None = declared(
        "profits", _PROFITS, "The table of profits. Default: profits, and none for sequences."
    )


@dataclass(frozen=True)
class SequenceSource(_Columns):
    """A table of events. Those of one `sid` with equal `pos` form one element of a sequence.

    Without `qty` every event counts once. Profits matter only with `min_utility`. The other options are
    those of `Source`.
    """

    shape: ClassVar[Shape] = Shape.SEQUENCE
    events: Rows = declared("events", TABLE, "For sequences: the table of events. Default: events.")
    _: KW_ONLY
    sid: Names = declared("sid", COLUMNS, "The sequence key; repeatable. Default: sid.")
    pos: str = declared("pos", COLUMN, "What orders a sequence's events. Default: pos.")
    qty: str | None = None
    profits: Rows | None = None


AnySource = Source | SequenceSource
RELATED_ROLES = ("baskets", "items")


@dataclass(frozen=True)
class Rule:
    """Picks the secrets among the high patterns."""

    k: int

    def __post_init__(self) -> None:
        whole_number(self.k, f"The k of {type(self).__name__}")


class MostFrequent(Rule):
    """As sensitive patterns: the k high ones of two or more items with the most support."""


class MostValuable(Rule):
    """As sensitive patterns: the k high ones of two or more items with the most utility."""


class Group:
    """In a secret: any item that has all these attributes, as in `Group(category="wine", brand="own")`.

    A column is one of the profits table, the items or the lines. A list of values means any of them, and letter
    case and padding do not matter. A mapping takes columns whose names are no keywords.
    """

    def __init__(self, attributes: Mapping[str, object] | None = None, /, **more: object) -> None:
        given = {**attributes, **more} if isinstance(attributes, Mapping) else attributes or more
        if not isinstance(given, dict) or not given or not all(isinstance(name, str) for name in given):
            remedy = 'Give a value for at least one column, as in Group(category="wine").'
            raise PpumError(f"A group has the attributes {given!r}.", remedy, "bad_group")
        self.attributes = tuple((name, self._texts(name, given[name])) for name in sorted(given))

    @staticmethod
    def _texts(column: str, given: object) -> tuple[str, ...]:
        values = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
        if not values or any(
            v is None or (isinstance(v, Iterable) and not isinstance(v, str)) for v in values
        ):
            raise PpumError(
                f"A group's {column} is {given!r}.", "Give a value, or a list of them.", "bad_group"
            )
        return tuple(sorted(set(map(str, values))))

    @staticmethod
    def loosely(value: str) -> str:
        return " ".join(value.split()).casefold()

    @classmethod
    def parse(cls, text: str) -> Group | None:
        """From text such as `brand=own & category=wine|beer`, as a group prints. A value may hold a bare &."""
        pairs = [part.partition("=") for part in re.split(r"&(?=[^&=]+=)", text)]
        given = {name.strip(): [value.strip() for value in values.split("|")] for name, _, values in pairs}
        return (
            cls(given)
            if len(given) == len(pairs) and all(given) and all(p[2].strip() for p in pairs)
            else None
        )

    def _identity(self) -> frozenset[object]:
        return frozenset(
            (name.lower(), frozenset(map(self.loosely, values))) for name, values in self.attributes
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __str__(self) -> str:
        return " & ".join(f"{name}={'|'.join(values)}" for name, values in self.attributes)

    def __repr__(self) -> str:
        return f"Group({self})"


class Key(str):
    """An item's key as mining gave it, which is never taken for a name."""


class Unquoted(str):
    """An item as it was typed in the command, where a comma may also lie within a name."""


def as_keys(values: Iterable[Any]) -> list[Any]:
    return [Key(value) if isinstance(value, str) else value for value in values]


Listed = str | Iterable[Iterable[Any]]
"""Itemsets, or sequences as lists of elements, or the name of a table that holds them."""

Sensitive = Listed | Rule

MAX_ENTRIES = 1_000_000  # items in all listed patterns together
MAX_ELEMENTS = 100

Nested = list[list[list[Any]]]
"""Patterns as lists of elements. An itemset has one."""

_EXAMPLES = {
    Shape.SET: 'itemsets, as in [("A", "B"), ("C",)]',
    Shape.SEQUENCE: 'sequences of elements, as in [[("a",), ("b", "c")]]',
}


def _members(given: object, role: str, shape: Shape) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        cause = f"{option(role)} has {given!r} where a list belongs."
        raise PpumError(cause, f"Give a list of {_EXAMPLES[shape]}.", "bad_patterns")
    return list(islice(given, MAX_ENTRIES + 1))


def _elements(listed: Any, role: str, shape: Shape) -> list[Any]:
    is_mined = hasattr(listed, "elements")
    if shape is Shape.SET:
        return [as_keys(listed.items) if is_mined else listed]
    if isinstance(listed, set | frozenset):
        raise PpumError(
            f"A sequence in {option(role)} is a set, which has no order.", "Give a list.", "bad_patterns"
        )
    return _members(map(as_keys, listed.elements) if is_mined else listed, role, shape)


def nested(given: object, role: str, shape: Shape) -> Nested:
    """The patterns of the argument `role`, within the limits. Iterators are read only as far as those."""
    patterns: Nested = []
    entries = 0
    for listed in _members(given, role, shape):
        patterns.append([])
        for element in _elements(listed, role, shape):
            patterns[-1].append(_members(element, role, shape))
            entries += len(patterns[-1][-1])
            if entries > MAX_ENTRIES or len(patterns[-1]) > MAX_ELEMENTS:
                cause = f"{option(role)} is past the limit of {MAX_ENTRIES:,} items, or {MAX_ELEMENTS} elements in one."
                raise PpumError(cause, "List fewer or shorter patterns.", "too_large")
    if not all(pattern and all(pattern) for pattern in patterns):
        raise PpumError(f"{option(role)} holds an empty pattern or element.", "Remove it.", "bad_patterns")
    return patterns
