"""The table's baskets, with what a moved line takes from its new basket and what the two must share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.model.source import AnySource
from ppum_sql.source.columns import Column, ascending, listed, not_null
from ppum_sql.source.joined.expressions import Expression, as_value, expression, result_of
from ppum_sql.source.joined.join import LINES, Reach
from ppum_sql.source.layout import TRUE, Layout

_AGREEING = (
    10  # a column is the basket's if this many agree for each mixed one, as when a sale spans a minute
)


class Shared(NamedTuple):
    """A value on which two baskets must agree if a line is to move between them."""

    name: str
    value: Expression
    required: bool = True  # else only if it turns out to be the basket's


@dataclass(frozen=True)
class Baskets:
    """`table` is the output of moves.baskets. There each of these columns holds text, and has a `mixed` flag."""

    table: Sql
    carried: tuple[Column, ...]  # beside the keys; under the layout's aliases, if it reads them
    period: Column | None
    shared: tuple[Column, ...]  # the period too


def mixed(column: Column, table: str = "") -> Sql:
    return column.called(f"mixed_{column.alias}").of(table)


def named_groups(db: Backend, layout: Layout, texts: Sequence[str]) -> list[Shared]:
    groups = []
    for text in texts:
        try:
            groups.append(Shared(text, expression(db, layout.join, text, as_value(db, layout.join))))
        except PpumError as error:
            remedy = "Give an SQL expression with one value for each basket, such as store_id."
            cause = f"{text!r} in {option('keep_totals')} does not work. {error.cause}"
            raise PpumError(cause, remedy, "bad_expression") from None
    return groups


def _prices(db: Backend, layout: Layout, source: AnySource) -> list[Shared]:
    """What a line's money is computed from. A basket's discount would change it."""
    reads = {read for formula in layout.formulas if not formula.aggregates for read in formula.reads}
    if layout.profit and layout.profit.formula:
        reads |= expression(db, layout.join, source.value or source.profit, as_value(db, layout.join)).reads
    tables = {LINES: layout.table} | {link.role: link.table for link in layout.links}
    own = {(LINES, column.name) for column in _own(layout)}
    return [
        Shared(name, Expression(ident(tables[role].name, name), Reach([(role, name)])), False)
        for role, name in sorted(reads - own)
        if role != "items"
    ]


def _own(layout: Layout) -> list[Column]:
    """The columns that stay with a line, even if each basket happens to have one value."""
    derived = [formula.column for formula in layout.formulas]
    roles = [layout.item, layout.qty, layout.profit, layout.line_number, *layout.scale, *derived]
    return [column for column in roles if column]


def _says_nothing_of_baskets(db: Backend, layout: Layout, editable: str | None) -> bool:
    if editable is None:
        return False
    reads = expression(db, layout.join, editable, as_value(db, layout.join)).reads
    return bool(reads) and all(read[0] == "items" or read == (LINES, layout.item.name) for read in reads)


def _is_the_baskets(db: Backend, table: Sql, column: Column) -> bool:
    query = db.sql("moves.agreement", baskets=table, value=column.of(), mixed=mixed(column))
    differing, agreeing = db.one(query)
    return bool(differing * _AGREEING <= agreeing)


def _typed(db: Backend, layout: Layout, group: Shared, alias: str) -> Column:
    query = as_value(db, layout.join)(group.value.value, group.value.reads)
    return replace(result_of(db, query, group.name), alias=alias, formula=group.value.value)


def baskets_of(
    db: Backend,
    layout: Layout,
    source: AnySource,
    groups: Sequence[Shared],
    period: Shared | None,
    in_place: bool,
) -> Baskets:
    """In place a line takes all of its basket's columns, and the rows that `where` leaves out count too."""
    groups = [*filter(None, [period]), *groups, *_prices(db, layout, source)]
    values = [_typed(db, layout, group, f"g{n}") for n, group in enumerate(groups)]
    fixed, read = {c.name for c in (*layout.keys, *_own(layout))}, {c.name for c in layout.columns}
    unread = [
        c.called(f"u{n}") for n, c in enumerate(layout.table_columns) if in_place and c.name not in read
    ]
    candidates = [
        c for c in (*layout.columns, *unread) if c.name not in fixed and not (in_place and c.generated)
    ]
    editable = TRUE if _says_nothing_of_baskets(db, layout, source.editable) else layout.editable
    wide = replace(
        layout,
        extra=tuple(c.aliased(layout.table.name) for c in (*values, *unread)),
        substitute=None,
        reach=layout.reach.union(*(group.value.reads for group in groups)),
        where=TRUE if in_place else layout.where,
        editable=fill("({a} AND {b})", a=layout.where, b=editable) if in_place else editable,
    )
    attributes = (
        db.sql(
            "moves.attribute",
            text=db.sql("values.bytes", column=c.text(db, "r")),
            value=c.of(),
            mixed=mixed(c),
        )
        for c in (*values, *candidates)
    )
    query = db.sql(
        "moves.baskets",
        keys=listed(layout.keys),
        key_order=ascending(db, (column.sortable(db) for column in layout.keys)),
        has_keys=not_null(layout.keys),
        attributes=joined(attributes, ""),
        rows=wide.rows(db),
    )
    table = db.kept(query)
    carried = tuple(column for column in candidates if _is_the_baskets(db, table, column))
    changing, shared = {(LINES, column.name) for column in (*layout.keys, *carried)}, []
    for group, column in zip(groups, values, strict=True):
        if _is_the_baskets(db, table, column):
            shared.append(column)
        elif group.required and any(read[0] == "baskets" or read in changing for read in group.value.reads):
            raise PpumError(
                f"{group.name!r} differs between the lines of a basket, so moves cannot keep its totals.",
                "Name only the part that belongs to the basket. A line keeps its own columns when it moves.",
                "bad_expression",
            )
    return Baskets(table, carried, values[0] if period and values[0] in shared else None, tuple(shared))


def shared_values(baskets: Baskets, table: str) -> Sql:
    """For grouping by. There is always at least one."""
    return listed(baskets.shared, table) if baskets.shared else trusted("CAST(NULL AS TEXT)")
