"""A `Source`, resolved against the catalog: which column plays which role."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, is_sendable, joined, trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.source import AnySource, SequenceSource, Source, TableName, names
from ppum_sql.model.threshold import exact
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, listed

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
    extra: tuple[Sql, ...] = ()  # further entries of the select list
    substitute: Sql | None = None  # a query that stands in for the table's rows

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
        return self.qty if self.kind.measure is Measure.UTILITY else None

    @property
    def lowered(self) -> list[Column]:
        """The columns that an update changes."""
        return [self.qty, *self.scale] if self.qty else []

    @property
    def columns(self) -> list[Column]:
        """The columns that are read, in their order."""
        return [*self.purchase_key, *filter(None, [self.qty, self.profit]), *self.keep, *self.scale]

    @property
    def released(self) -> list[Column]:
        """The columns that leave."""
        return [column for column in self.columns if column != self.profit or not self.withholds_profit]

    def rows(self, db: Backend) -> Sql:
        """The rows that pass `where`, under our aliases, with `counted` and `editable`."""
        if self.substitute:
            return self.substitute
        tests = [fill("{c} IS NOT NULL", c=ident(c.name)) for c in self.purchase_key]
        tests += [fill("{c} > 0", c=ident(self.qty.name))] if self.qty else []
        return db.sql(
            "source.rows",
            columns=joined([*(c.aliased() for c in self.columns), *self.extra]),
            counted=joined(tests, " AND "),
            editable=self.editable,
            table=self.table.sql,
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
        return replace(self, table=table, profit=profit, withholds_profit=False, **changes)


def table_name(source: AnySource) -> TableName:
    return source.transactions if isinstance(source, Source) else source.events


def with_table(source: AnySource, table: TableName) -> AnySource:
    return (
        replace(source, transactions=table) if isinstance(source, Source) else replace(source, events=table)
    )


class _Picker:
    """Finds columns in one table, and records each one that is missing or unfit."""

    def __init__(self, db: Backend, table: Relation, findings: Findings) -> None:
        self.table = table
        self.columns = catalog.columns_of(db, table)
        self.findings = findings

    def several(self, given: object, argument: str, alias: str, number: bool = False) -> list[Column]:
        picked: list[Column] = []
        with self.findings.catching():
            for name in names(given, argument):
                with self.findings.catching():
                    column = catalog.column(self.table, self.columns, name, argument)
                    if number and (not column.is_number or (argument, column.base) == ("qty", "money")):
                        raise PpumError(
                            f"The column {column.name!r} of {str(self.table)!r} is {column.type}, not a number.",
                            "Change its type, or read it through a view that casts it.",
                            "not_a_number",
                        )
                    if column.name not in [c.name for c in picked]:
                        picked.append(column.called(alias.format(len(picked))))
        return picked

    def one(self, given: object, argument: str, alias: str = "", number: bool = False) -> Column | None:
        return next(iter(self.several([given], argument, alias or argument, number)), None)

    def has(self, name: object) -> bool:
        return isinstance(name, str) and catalog.find_column(self.columns, name) is not None


def _predicate(db: Backend, table: Relation, text: object, argument: str, findings: Findings) -> Sql:
    if text is None:
        return TRUE
    predicate = db.sql("source.predicate", text=trusted(str(text)))
    try:
        if not str(text).strip() or not is_sendable(str(text)):
            raise PpumError("It is empty, or is not text that SQL can hold.")
        db.try_query(db.sql("source.try_predicate", table=table.sql, predicate=predicate))
    except PpumError as error:
        remedy = f"Give an SQL condition on the columns of {str(table)!r}."
        findings.add("error", "bad_predicate", f"{option(argument)} does not work. {error.cause}", remedy)
    return predicate


def _default_profit(source: AnySource, findings: Findings) -> Decimal | None:
    number = exact(source.default_profit)
    if number is None and source.default_profit is not None:
        findings.add(
            "error",
            "bad_argument",
            f"{option('default_profit')} is {source.default_profit!r}.",
            "Give a number.",
        )
    return number


def _require_one_role_each(roles: Sequence[Column], findings: Findings) -> None:
    taken = [column.name for column in roles]
    for name in sorted({name for name in taken if taken.count(name) > 1}):
        remedy = f"Name each column once, and leave keys, quantity and profit out of {option('scale')}."
        findings.add("error", "column_twice", f"The column {name!r} is given two roles.", remedy)


def resolve(db: Backend, source: AnySource, kind: Kind, findings: Findings) -> Layout | None:
    """The layout, or None once every reason why there is none is among the findings."""
    errors = len(findings.errors)
    main = prices = None
    with findings.catching():
        main = _Picker(db, catalog.relation(db, table_name(source)), findings)
    priced = kind.measure is Measure.UTILITY
    if source.profits is not None and (priced or source.label):
        with findings.catching():
            hint = f"If each row has its own profit, pass {option('profits', None)}."
            prices = _Picker(db, catalog.relation(db, source.profits, "profits table", hint), findings)
    if main is None:
        return None

    if isinstance(source, Source):
        keys, pos = main.several(source.tid, "tid", "k{}"), None
    else:
        keys, pos = main.several(source.sid, "sid", "k{}"), main.one(source.pos, "pos")
    item = main.one(source.item, "item")
    # Support needs no quantities, so a table of baskets may then lack the default column.
    has_qty = source.qty is not None and (
        priced or source.shape is Shape.SEQUENCE or source.qty != "qty" or main.has("qty")
    )
    qty = main.one(source.qty, "qty", number=True) if has_qty else None
    default_profit = _default_profit(source, findings)
    profit = profits = labels = None
    needs_profit = default_profit is None and source.profit != ""  # a stored source has its profits apart
    prices_item = prices and prices.one(source.profit_item or source.item, "profit_item", "item")
    if priced and source.profits is None and (main.has(source.profit) or needs_profit):
        profit = main.one(source.profit, "profit", number=True)
    elif priced and prices and (value := prices.one(source.profit, "profit", number=True)) and prices_item:
        profits = Lookup(prices.table, prices_item, value)
    if source.label is not None:
        holder, key = (prices, prices_item) if prices and prices.has(source.label) else (main, item)
        label = holder.one(source.label, "label")
        labels = Lookup(holder.table, key, label) if key and label else None
    scale = main.several(source.scale, "scale", "s{}", number=True)
    roles = [*keys, *filter(None, [pos, item, qty, profit])]
    kept = main.several(source.keep, "keep", "x{}")
    keep = [column for column in kept if column.name not in [role.name for role in roles]]
    _require_one_role_each([*roles, *keep, *scale], findings)
    where = _predicate(db, main.table, source.where, "where", findings)
    editable = _predicate(db, main.table, source.editable, "editable", findings)
    if not keys and len(findings.errors) == errors:
        findings.add("error", "bad_argument", "The basket key names no column.", "Name at least one.")
    if item is None or len(findings.errors) > errors:
        return None
    return Layout(
        kind=kind,
        table=main.table,
        table_columns=tuple(main.columns),
        keys=tuple(keys),
        pos=pos,
        item=item,
        qty=qty,
        profit=profit,
        keep=tuple(keep),
        scale=tuple(scale),
        profits=profits,
        labels=labels,
        default_profit=default_profit,
        where=where,
        editable=editable,
        withholds_profit=profit is not None and profit.name not in [column.name for column in kept],
    )


def layout_of(db: Backend, source: AnySource, kind: Kind) -> Layout:
    """As `resolve`, raising what it finds."""
    findings = Findings()
    layout = resolve(db, source, kind, findings)
    findings.raise_errors()
    assert layout is not None
    return layout


def stored_layout(db: Backend, source: AnySource, table: Relation, kind: Kind) -> Layout:
    """The layout of a stored source over a table, which may have left its per-row profit behind."""
    if source.profit and catalog.find_column(catalog.columns_of(db, table), source.profit) is None:
        source = replace(source, profit="")
    return layout_of(db, with_table(source, table.parts), kind)


def holds_sequences(db: Backend, name: TableName | None) -> bool:
    """Whether a table, by default `events`, has the default key of sequences. `min_support` alone may mean either."""
    default = SequenceSource()
    table = catalog.find_relation(db, name or default.events)
    return (
        table is not None and catalog.find_column(catalog.columns_of(db, table), str(default.sid)) is not None
    )


def pinned(source: AnySource, layout: Layout) -> AnySource:
    """What a run stores of its source: the released columns as the table spells them, and `where`."""
    keys = tuple(c.name for c in layout.keys)
    qty = layout.qty.name if layout.qty else None
    if isinstance(source, Source):
        source = replace(source, tid=keys, qty=qty)
    else:
        source = replace(source, sid=keys, qty=qty, pos=layout.element_key[-1].name)
    return replace(
        with_table(source, (layout.table.schema, layout.table.name)),
        item=layout.item.name,
        profit=layout.profit.name if layout.profit else "",
        keep=tuple(c.name for c in layout.released if c == layout.profit or c in layout.keep),
        scale=tuple(c.name for c in layout.scale),
        default_profit=None if layout.default_profit is None else str(layout.default_profit),
        profits=None,
        profit_item=None,
        editable=None,
        label=None,
    )
