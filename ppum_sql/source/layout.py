"""A `Source`, resolved against the catalog: which column plays which role."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.model.kind import Kind, Measure
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, listed, not_null
from ppum_sql.source.joined.join import Formula, Join, Link, Reach

TRUE = trusted("true")


@dataclass(frozen=True)
class Lookup:
    """A table that gives a value for each item: its profit or its label."""

    table: Relation
    item: Column
    value: Column


@dataclass(frozen=True)
class Layout:
    """A table whose columns have roles. `pos`, `qty` and a per-row `profit` may be absent."""

    kind: Kind
    table: Relation
    table_columns: tuple[Column, ...]
    keys: tuple[Column, ...]
    pos: Column | None
    item: Column
    qty: Column | None
    profit: Column | None
    keep: tuple[Column, ...]
    scale: tuple[Column, ...]
    profits: Lookup | None
    labels: Lookup | None
    default_profit: Decimal | None
    where: Sql
    editable: Sql
    withholds_profit: bool = False  # there is a per-row profit, and `keep` does not name it
    is_valued: bool = False  # the per-row profit is that of the whole line, whatever its quantity
    extra: tuple[Sql, ...] = ()  # further entries of the select list
    substitute: Sql | None = None  # a query that stands in for the table's rows
    selected: Sql | None = (
        None  # a query for the table's rows that are considered at all, under its own names
    )
    links: tuple[Link, ...] = ()
    reach: Reach = frozenset()  # the columns that `where`, `editable`, `profit` and their like read
    formulas: tuple[Formula, ...] = ()  # for columns of `keep`, each after those that it reads
    line_number: Column | None = None  # one of `keep`
    inputs: tuple[Column, ...] = ()  # read only for a formula, and never released

    @property
    def element_key(self) -> list[Column]:
        """What identifies a basket, or one element of a sequence."""
        return [*self.keys, *filter(None, [self.pos])]

    @property
    def purchase_key(self) -> list[Column]:
        """What the repeated lines of one item in one basket or element have in common."""
        return [*self.element_key, self.item]

    @property
    def weight(self) -> Column | None:
        """The quantity column, if it counts towards utility."""
        return self.qty if self.kind.measure is Measure.UTILITY and not self.is_valued else None

    @property
    def lowered(self) -> list[Column]:
        """The columns that an update changes."""
        return [self.qty, *self.scale] if self.qty else []

    @property
    def columns(self) -> list[Column]:
        """The columns that are read, in their order."""
        return [
            *self.purchase_key,
            *filter(None, [self.qty, self.profit]),
            *self.keep,
            *self.scale,
            *self.inputs,
        ]

    @property
    def stored(self) -> list[Column]:
        """Those that a later call finds in the table, knowing none of this one's expressions."""
        return [column for column in self.columns if not column.formula and column not in self.inputs]

    @property
    def released(self) -> list[Column]:
        """The columns that leave."""
        return [column for column in self.stored if column != self.profit or not self.withholds_profit]

    @property
    def leaves_rows_out(self) -> bool:
        return self.selected is not None or self.where != TRUE

    @property
    def join(self) -> Join:
        return Join(self.table, self.table_columns, self.links)

    def origin(self, db: Backend) -> Sql:
        """For a FROM clause: the table, joined to what its expressions read."""
        return self.join.sql(db, self.reach, self.selected)

    def rows(self, db: Backend) -> Sql:
        """The rows that pass `where`, under our aliases, with `counted` and `editable`."""
        if self.substitute:
            return self.substitute
        name = self.table.name
        tests = [not_null((c.called("") for c in self.purchase_key), name)]
        tests += [fill("{c} > 0", c=ident(name, self.qty.name))] if self.qty else []
        return db.sql(
            "source.rows",
            columns=joined([*(c.aliased(name) for c in self.columns), *self.extra]),
            counted=joined(tests, " AND "),
            editable=self.editable,
            table=self.origin(db),
            where=self.where,
        )

    def reading(self, db: Backend, table: Sql) -> Layout:
        """The same roles over a copy of `rows`."""
        columns = joined([listed(self.columns), trusted("counted, editable")])
        return replace(self, substitute=db.sql("tables.select", columns=columns, table=table))

    def over(self, table: Relation) -> Layout:
        """The same roles over a release, whose rows have passed `where` already."""
        profit = None if self.withholds_profit else self.profit
        changes: dict[str, Any] = {"where": TRUE, "editable": TRUE, "extra": (), "substitute": None}
        changes |= {"links": (), "reach": Reach(), "formulas": (), "line_number": None, "inputs": ()}
        changes |= {"selected": None}
        return replace(self, table=table, profit=profit, withholds_profit=False, **changes)
