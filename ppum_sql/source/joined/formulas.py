"""`derive`, resolved: formulas that work, in an order in which they can be computed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import AnySource
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column
from ppum_sql.source.joined.expressions import Trial, brings_rows, expression, result_of
from ppum_sql.source.joined.join import LINES, Formula, Join, Link, Reach

_EXAMPLE = {LINES: "quantity * unit_price - discount", "baskets": "sum(line_total) + shipping"}


def grouping(join: Join, keys: Sequence[Column], role: str, joins: Reach) -> Sql:
    """What an aggregate is grouped by: the lines' keys, and what the formula reads of the row they refer to."""
    own = "baskets" if role == LINES else role
    table = {link.role: link.table.name for link in join.links}
    read = [ident(table[own], name) for other, name in sorted(joins) if other == own]
    return joined([*(ident(join.table.name, key.name) for key in keys), *read])


def _trial(db: Backend, join: Join, keys: Sequence[Column], role: str, aggregates: bool) -> Trial:
    def trial(value: Sql, joins: Reach) -> Sql:
        table, groups = join.sql(db, joins), grouping(join, keys, role, joins)
        if aggregates:
            return db.sql("joined.try_aggregate", value=value, table=table, groups=groups)
        return db.sql(
            "joined.try_formula", value=value, table=table, key=ident(join.table.name, keys[0].name)
        )

    return trial


def _formula(
    db: Backend, join: Join, keys: Sequence[Column], role: str, column: Column, text: str
) -> Formula:
    """A line's formula is read for each line if it can be, and otherwise for each basket."""
    if brings_rows(str(text)):
        cause = f"The formula for {column.name!r} has a subquery or an unnest, whose rows no edit reaches."
        raise PpumError(cause, "Use the columns of the lines, baskets and items.", "bad_formula")
    causes = []
    for aggregates in (False, True) if role == LINES else (True,):
        trial = _trial(db, join, keys, role, aggregates)
        try:
            found = expression(db, join, text, trial)
            result = result_of(db, trial(found.value, found.joins), column.name)
            db.try_query(trial(column.cast(db, found.value), found.joins))
        except PpumError as error:
            causes.append(error.cause)
        else:
            return Formula(column, found.value, result, found.reads, found.joins, aggregates)
    remedy = f"Give one SQL expression, such as {_EXAMPLE.get(role, 'sum(quantity)')}."
    raise PpumError(f"The formula for {column.name!r} does not work. {causes[0]}", remedy, "bad_formula")


def _in_order(formulas: Sequence[Formula], role: str) -> tuple[Formula, ...]:
    by_name = {formula.column.name: formula for formula in formulas}
    needs = {
        name: [n for r, n in sorted(f.reads) if r == role and n in by_name] for name, f in by_name.items()
    }
    try:
        return tuple(by_name[name] for name in TopologicalSorter(needs).static_order())
    except CycleError as error:
        cause = f"The formula for {some([repr(n) for n in error.args[1][1:]])} reads its own old value."
        raise PpumError(cause, "Compute it from the other columns.", "bad_formula") from None


def _formulas_of(
    db: Backend,
    join: Join,
    keys: Sequence[Column],
    role: str,
    kept: Sequence[Column],
    derive: Mapping[str, str] | None,
    findings: Findings,
) -> tuple[Formula, ...]:
    """The formulas of one table. `keys` are the lines' columns by which an aggregate is grouped."""
    formulas: list[Formula] = []
    for name, text in (derive or {}).items():
        with findings.catching():
            column = catalog.find_column(kept, name)
            if column is None or column in [formula.column for formula in formulas]:
                remedy = (
                    f"Name each column once, and leave keys, quantity and profit out of {option('derive')}."
                )
                raise PpumError(f"The column {name!r} is given two roles.", remedy, "column_twice")
            formulas.append(_formula(db, join, keys, role, column, text))
    return _in_order(formulas, role)


def _require_current_inputs(own: Sequence[Formula], links: Sequence[Link]) -> None:
    """Lines are derived first, and then each related table by itself. So none may read another's old totals."""
    derived = {(link.role, formula.column.name) for link in links for formula in link.formulas}
    for role, formulas in [(LINES, own), *((link.role, link.formulas) for link in links)]:
        for formula in formulas:
            if stale := sorted(name for other, name in formula.reads & derived if other != role):
                cause = (
                    f"The formula for {formula.column.name!r} reads {stale[0]!r}, which is derived after it."
                )
                remedy = "Compute it from the lines, as in sum(line_total) OVER (PARTITION BY order_id)."
                raise PpumError(cause, remedy, "bad_formula")


def resolve_formulas(
    db: Backend,
    join: Join,
    keys: Sequence[Column],
    kept: Sequence[Column],
    source: AnySource,
    findings: Findings,
) -> tuple[tuple[Formula, ...], tuple[Link, ...]]:
    """The lines' formulas, and the links with theirs."""
    own, links = _formulas_of(db, join, keys, LINES, kept, source.derive, findings), []
    for link in join.links:
        derive = getattr(source, link.role).derive
        formulas = _formulas_of(db, join, link.line_keys, link.role, link.keep, derive, findings)
        links.append(replace(link, formulas=formulas))
    _require_current_inputs(own, links)
    return own, tuple(links)
