"""A column's type, and the expressions that depend on it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted


class Family(Enum):
    """Types that are read, compared and ordered alike."""

    INTEGER = auto()  # fits BIGINT
    DECIMAL = auto()
    DOUBLE = auto()
    REAL = auto()
    TEXT = auto()
    ZONED = auto()  # a timestamp with time zone, whose text depends on the session
    ORDERED = auto()  # ordered alike on both engines
    OTHER = auto()  # as a key or an item, ordered by its text


_FAMILIES = {
    Family.INTEGER: r"u?(tinyint|smallint|integer)|bigint",
    Family.DECIMAL: r"ubigint|u?hugeint|(decimal|numeric)(\(.*\))?|money",
    Family.DOUBLE: r"double( precision)?",
    Family.REAL: r"real|float",
    Family.TEXT: r"varchar|enum\(.*\)",
    Family.ZONED: r"timestamp(\(\d\))? with time zone",
    Family.ORDERED: r"date|time[\w() ]*|interval|uuid|boolean|bytea|blob",
}


@dataclass(frozen=True)
class Column:
    """A user's column. Our queries call it `alias`, so that its own name can clash with nothing."""

    name: str
    type: str  # as the engine spells it
    base: str  # in lower case, with domains resolved; any enumeration of PostgreSQL's is enum()
    generated: bool = False
    loose: bool = False  # values with different bytes may compare equal
    collation: str = ""  # as PostgreSQL spells it
    alias: str = ""
    formula: Sql | None = None  # for a value that the table lacks: what is read in its place

    @cached_property
    def family(self) -> Family:
        matches = (f for f, types in _FAMILIES.items() if re.fullmatch(types, self.base, re.DOTALL))
        return next(matches, Family.OTHER)

    @property
    def is_float(self) -> bool:
        return self.family in (Family.DOUBLE, Family.REAL)

    @property
    def is_number(self) -> bool:
        return self.is_float or self.family in (Family.INTEGER, Family.DECIMAL)

    @property
    def is_whole(self) -> bool:
        return self.family is Family.INTEGER or bool(re.fullmatch(r"\w+int|\w+\(\d+,0\)", self.base))

    @property
    def is_plain_text(self) -> bool:
        """Whether it is text, or a UUID, and two values are equal exactly when their bytes are."""
        return self.base == "uuid" or (self.family is Family.TEXT and not self.loose)

    @property
    def is_free_text(self) -> bool:
        """Whether it is text with no order of its own, unlike an enumeration."""
        return self.base in ("varchar", "json")

    @property
    def is_loose_text(self) -> bool:
        return self.loose and self.base == "varchar"

    @property
    def is_list(self) -> bool:
        return self.base.endswith("]") or self.base.startswith("map(")

    @property
    def prints_by_session(self) -> bool:
        """Whether it holds time-zoned timestamps inside an array or range, whose text we cannot pin."""
        return self.family is Family.OTHER and bool(re.search("tstz|with time zone", self.base))

    def called(self, alias: str) -> Column:
        return replace(self, alias=alias)

    def of(self, table: str = "") -> Sql:
        """The aliased column of one of our subqueries, or with no alias the column itself."""
        return ident(*filter(None, [table, self.alias or self.name]))

    def aliased(self, table: str = "") -> Sql:
        """For a select list over the user's table.

        In PostgreSQL, money has no arithmetic and a domain over an enumeration no comparison, so both are cast.
        """
        value = self.formula or ident(*filter(None, [table, self.name]))
        if read_as := {"money": "NUMERIC", "enum()": self.type}.get(self.base):
            value = fill("CAST({value} AS {type})", value=value, type=trusted(read_as))
        return fill("{value} AS {alias}", value=value, alias=ident(self.alias))

    def restored(self, value: Sql) -> Sql:
        """For a select list that the user sees."""
        return fill("{value} AS {name}", value=value, name=ident(self.name))

    def as_stored(self, table: str) -> Sql:
        """For a select list that stands in for the user's table: `aliased`, undone."""
        value = self.of(table)
        return self.restored(fill("CAST({value} AS MONEY)", value=value) if self.base == "money" else value)

    def cast(self, db: Backend, value: Sql) -> Sql:
        return db.sql(
            "values.cast", value=value, type=trusted("NUMERIC" if self.base == "money" else self.type)
        )

    def text(self, db: Backend, table: str = "") -> Sql:
        """Text that `cast` turns back into the same value."""
        name = "values.zoned_text" if self.family is Family.ZONED else "values.text"
        return db.sql(name, column=self.of(table))

    def sortable(self, db: Backend, table: str = "") -> Sql:
        """An expression in numeric or byte order, whatever the collation. A position keeps its own order."""
        if self.alias != "pos" and self.family in (Family.TEXT, Family.OTHER):
            return db.sql("values.bytes", column=self.of(table))
        return self.in_own_order(db, table)

    def in_own_order(self, db: Backend, table: str = "") -> Sql:
        """An expression in the order of the column's type. That of text is the order of its bytes."""
        return db.sql("values.bytes", column=self.of(table)) if self.is_free_text else self.of(table)


def listed(columns: Iterable[Column], table: str = "") -> Sql:
    return joined(column.of(table) for column in columns)


def equal(columns: Sequence[Column], left: str, right: str, others: Sequence[Column] = ()) -> Sql:
    """A join condition between two subqueries that both have these columns, or of which the right has `others`."""
    pairs = zip(columns, others or columns, strict=True)
    return joined((fill("{a} = {b}", a=a.of(left), b=b.of(right)) for a, b in pairs), " AND ")


def comparable(
    db: Backend, left: Column, left_table: str, right: Column, right_table: str
) -> tuple[Sql, Sql]:
    """Two key columns as the sides of a join. Unlike types meet as text, so "007" never equals 7."""
    alike = left.family is right.family is Family.TEXT and "enum" not in left.base + right.base
    if left.collation != right.collation and alike:  # PostgreSQL would not choose between them
        collation = trusted(next((c.collation for c in (left, right) if c.loose and c.collation), '"C"'))
        return fill("{text} COLLATE {by}", text=left.text(db, left_table), by=collation), right.text(
            db, right_table
        )
    if left.type == right.type or (left.is_number and right.is_number):
        return left.of(left_table), right.of(right_table)
    return left.text(db, left_table), right.text(db, right_table)


def not_null(columns: Iterable[Column], table: str = "r") -> Sql:
    return joined((fill("{c} IS NOT NULL", c=column.of(table)) for column in columns), " AND ")


def ascending(db: Backend, values: Iterable[Sql]) -> Sql:
    return joined(db.sql("values.ascending", value=value) for value in values)


def fingerprint(db: Backend, columns: Iterable[Column], table: str = "") -> Sql:
    """Text that is equal for two rows exactly when these columns print alike."""
    fields = [
        c.text(db, table) if c.is_number else db.sql("values.sized_field", text=c.text(db, table))
        for c in columns
    ]
    # PostgreSQL passes at most 100 arguments to a function.
    parts = (joined(fields[n : n + 20], ", '|', ") for n in range(0, len(fields), 20))
    return joined((db.sql("values.fingerprint", fields=part) for part in parts), " || '|' || ")
