"""The one relation over which users' expressions are read: the lines, joined to what an expression reaches."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined
from ppum_sql.model.source import Related
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, comparable

LINES = "lines"

Reach = frozenset[tuple[str, str]]
"""Columns, each as the role of its table and its name."""


@dataclass(frozen=True)
class Formula:
    """How a released column is computed anew."""

    column: Column
    value: Sql
    result: Column  # has the type of `value`
    reads: Reach  # the columns of all three tables that it may read
    joins: Reach  # those that must be joined for it
    aggregates: bool  # over the lines of a basket, or of the related row


@dataclass(frozen=True)
class Link:
    """A table with a row for each basket or for each item."""

    role: str  # baskets or items, as in `Source`
    table: Relation
    table_columns: tuple[Column, ...]
    keys: tuple[Column, ...]
    line_keys: tuple[Column, ...]  # the lines' columns that refer to `keys`
    keep: tuple[Column, ...] = ()  # the derived ones too
    formulas: tuple[Formula, ...] = ()  # each after those that it reads
    substitute: Sql | None = None  # a query that stands in for the table, under its column names

    @property
    def released(self) -> list[Column]:
        return [*self.keys, *self.keep]

    @property
    def origin(self) -> Sql:
        return fill("({query})", query=self.substitute) if self.substitute else self.table.sql

    def pinned(self, given: Related) -> Related:
        """What a run stores of it."""
        return Related(
            (self.table.schema, self.table.name),
            key=tuple(c.name for c in self.keys),
            keep=tuple(c.name for c in self.keep),
            derive=dict(given.derive) if given.derive else None,
        )

    def rows(self, db: Backend, columns: Iterable[Column]) -> Sql:
        """Some columns of every row, under our aliases."""
        return db.sql("tables.select", columns=joined(c.aliased() for c in columns), table=self.origin)

    def referenced(self, db: Backend, columns: Iterable[Column], lines: Sql) -> Sql:
        """As `rows`, for those to which some lines refer. The keys must be among the columns."""
        return db.sql(
            "joined.referenced", related=self.rows(db, columns), lines=lines, refers=self.refers(db, "l", "r")
        )

    def refers(self, db: Backend, lines: str, related: str) -> Sql:
        """Joins two subqueries: one with the aliases of `line_keys`, and one with those of `keys`."""
        return _matching(db, self.line_keys, lines, self.keys, related)

    def joined_key(self, n: int) -> Column:
        """A key column as the joined relation calls it, which clashes with none of the user's."""
        return self.keys[n].called(f"ppum_{self.role}_{n}")


def _matching(db: Backend, left: Iterable[Column], a: str, right: Iterable[Column], b: str) -> Sql:
    sides = (comparable(db, one, a, other, b) for one, other in zip(left, right, strict=True))
    return joined((fill("{a} = {b}", a=one, b=other) for one, other in sides), " AND ")


@dataclass(frozen=True)
class Join:
    """The lines' table and its links. In an expression each goes by its own name, without its schema."""

    table: Relation
    table_columns: tuple[Column, ...]
    links: tuple[Link, ...] = ()

    def sql(self, db: Backend, reach: Reach, lines: Sql | None = None) -> Sql:
        """For a FROM clause. A related table shows only the columns in `reach`, and is left out if none is.

        `lines` is a query that stands in for the table, under its column names.
        """
        name = self.table.name
        relation = db.sql("joined.renamed", query=lines, name=ident(name)) if lines else self.table.sql
        for link in self.links:
            if not any(role == link.role for role, _ in reach):
                continue
            keys = [link.joined_key(n) for n in range(len(link.keys))]
            shown = [ident(c.name) for c in link.table_columns if (link.role, c.name) in reach]
            relation = db.sql(
                "joined.left_join",
                lines=relation,
                related=db.sql(
                    "tables.select",
                    columns=joined([*(key.aliased() for key in keys), *shown]),
                    table=link.origin,
                ),
                name=ident(link.table.name),
                refers=_matching(db, (c.called("") for c in link.line_keys), name, keys, link.table.name),
            )
        return relation
