"""Computing the derived columns. Every released row gets its formula's value, so that none marks an edit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import option
from ppum_sql.model.findings import Findings
from ppum_sql.source.columns import Column, Family, ascending, equal, listed
from ppum_sql.source.fixed_point import declared_places
from ppum_sql.source.joined.formulas import grouping
from ppum_sql.source.joined.join import LINES, Formula, Join, Link, Reach
from ppum_sql.source.layout import Layout

COUNTED = Column("counted", "boolean", "boolean", alias="counted")

_CENTS = (
    2  # the fewest places for a type that declares none, in case all its values so far happen to be whole
)
_CLEAN_PLACES = 6  # a float column with more holds the noise of its arithmetic, and is not rounded
_GUARD_PLACES = 3  # rounding first to so many more keeps the order of a float sum from deciding a tie


def old(column: Column) -> Column:
    return column.called(f"old_{column.alias}")


def _as(value: Sql, column: Column) -> Sql:
    return fill("{value} AS {alias}", value=value, alias=column.of())


def _with_old(db: Backend, rows: Sql, columns: Sequence[Column]) -> Sql:
    return db.sql("release.added", columns=joined(_as(c.of("r"), old(c)) for c in columns), rows=rows)


class Deriver:
    """Make it before any edit: it learns from the source how each column is rounded and numbered."""

    def __init__(self, db: Backend, source: Layout) -> None:
        self.db = db
        self.source = source
        self.span = (
            1  # above every line number. A line moved in place gets a multiple of it added, to stay unique
        )
        self.formulas = self._formulas()

    @property
    def columns(self) -> list[Column]:
        """The lines' derived columns."""
        return [
            *(formula.column for formula in self.source.formulas),
            *filter(None, [self.source.line_number]),
        ]

    def _places(self, column: Column, rows: Sql) -> int:
        if (declared := declared_places(column)) is not None:
            return declared
        places = self.db.sql("values.places", column=column.of())
        (used,) = self.db.one(
            self.db.sql("source.column_places", places=places, column=column.of(), rows=rows)
        )
        return max(int(used), _CENTS)

    def _typed(self, formula: Formula, rows: Sql) -> Sql:
        """The formula in its column's type and rounding, alike on both engines."""
        db, column, value = self.db, formula.column, formula.value
        if not (column.is_number and formula.result.is_number):
            return column.cast(db, value)
        places = self._places(column, rows)
        if column.is_float and places > _CLEAN_PLACES:
            if not (formula.aggregates or re.search(r"(?i)\bover\b", value.render()[0])):
                return column.cast(db, value)
            places = _CLEAN_PLACES
        value = db.sql("values.text", column=value) if formula.result.is_float else value
        wider = trusted(max(places, _CLEAN_PLACES) + _GUARD_PLACES)
        return column.cast(db, db.sql("release.rounded", value=value, wider=wider, places=trusted(places)))

    def _numbering(self, column: Column) -> Formula:
        """From the source's first number and in its steps, if those are 0, 1, 2... or such as 10, 20, 30..."""
        db, layout = self.db, self.source
        least, odd, greatest = db.one(db.sql("release.numbering", column=column.of(), rows=layout.rows(db)))
        first = 1 if least is None or odd else int(least) if least >= 0 else 0
        self.span = int(greatest or 0) + 1
        name, order = layout.table.name, [c for c in layout.released if c not in self.columns]
        place = db.sql(
            "release.own_number",
            number=ident(name, f"ppum_{column.alias}"),
            type=trusted("BIGINT" if column.family is Family.INTEGER else "DECIMAL(38, 6)"),
            span=trusted(self.span),
        )
        value = db.sql(
            "release.line_number",
            first=trusted(first),
            step=trusted(first or 1),
            keys=joined(ident(name, key.name) for key in layout.keys),
            order=ascending(db, [place, *(c.called(f"ppum_{c.alias}").sortable(db, name) for c in order)]),
        )
        return Formula(column, column.cast(db, value), column, Reach(), Reach(), False)

    def _formulas(self) -> dict[str, list[Formula]]:
        """By role, ready to be selected. Line numbers come first, since a formula may read them."""
        db, layout = self.db, self.source
        tables = [(LINES, layout.formulas, layout.rows(db))]
        tables += [(link.role, link.formulas, link.rows(db, link.keep or link.keys)) for link in layout.links]
        ready = {role: [replace(f, value=self._typed(f, rows)) for f in own] for role, own, rows in tables}
        ready[LINES][:0] = [self._numbering(layout.line_number)] if layout.line_number else []
        return ready

    def _joined(self, join: Join, formula: Formula, rows: Sql, carried: Sequence[Column]) -> Sql:
        """Some rows in the place of the lines' table: under its names, and under our aliases after ppum_."""
        named = [column.as_stored("r") for column in self.source.columns if not column.formula]
        ours = [_as(c.of("r"), c.called(f"ppum_{c.alias}")) for c in carried]
        return join.sql(
            self.db, formula.joins, self.db.sql("release.named", columns=joined(named + ours), rows=rows)
        )

    def _aggregated(self, join: Join, role: str, keys: Sequence[Column], formula: Formula, rows: Sql) -> Sql:
        return self.db.sql(
            "release.aggregated",
            keys=joined(_as(ident(join.table.name, key.name), key) for key in keys),
            value=formula.value,
            lines=self._joined(join, formula, rows, []),
            groups=grouping(join, keys, role, formula.joins),
        )

    def lines(self, rows: Sql, further: Sequence[Column] = (COUNTED,)) -> Sql:
        """The same rows, with the layout's columns and some further ones, each derived one beside its `old`."""
        db, layout = self.db, self.source
        if not self.columns:
            return rows
        rows, carried = (
            _with_old(db, rows, self.columns),
            [*layout.columns, *further, *map(old, self.columns)],
        )
        for formula in self.formulas[LINES]:
            others = [column for column in carried if column != formula.column]
            if formula.aggregates:
                rows = db.sql(
                    "release.with_aggregate",
                    join=trusted("LEFT JOIN"),
                    columns=joined([listed(others, "r"), _as(ident("a", "value"), formula.column)]),
                    rows=rows,
                    aggregated=self._aggregated(layout.join, LINES, layout.keys, formula, rows),
                    refers=equal(layout.keys, "a", "r"),
                )
            else:
                values = [_as(ident(layout.table.name, f"ppum_{c.alias}"), c) for c in others]
                columns = joined([*values, _as(formula.value, formula.column)])
                rows = db.sql(
                    "release.selected",
                    columns=columns,
                    lines=self._joined(layout.join, formula, rows, carried),
                )
        return rows

    def related(self, link: Link, lines: Sql) -> Sql:
        """The released columns of the rows to which some derived lines refer, each derived one beside its `old`."""
        db, formulas = self.db, self.formulas[link.role]
        derived = [formula.column for formula in formulas]
        read = {name for formula in formulas for role, name in formula.reads if role == link.role}
        read -= {column.name for column in link.released}
        inputs = [c.called(f"i{n}") for n, c in enumerate(link.table_columns) if c.name in read]
        if not formulas:
            return link.referenced(db, link.released, lines)
        rows = link.rows(db, [*link.released, *inputs])  # the join with an aggregate leaves those referred to
        rows, carried, current = (
            _with_old(db, rows, derived),
            [*link.released, *inputs, *map(old, derived)],
            link,
        )
        for formula in formulas:
            if any((link.role, column.name) in formula.reads for column in derived):
                named = joined(column.as_stored("r") for column in (*link.released, *inputs))
                current = replace(link, substitute=db.sql("release.named", columns=named, rows=rows))
            links = tuple(current if other.role == link.role else other for other in self.source.links)
            others = [column for column in carried if column != formula.column]
            rows = db.sql(
                "release.with_aggregate",
                join=trusted("JOIN"),
                columns=joined([listed(others, "r"), _as(ident("a", "value"), formula.column)]),
                rows=rows,
                aggregated=self._aggregated(
                    replace(self.source.join, links=links), link.role, link.line_keys, formula, lines
                ),
                refers=link.refers(db, "a", "r"),
            )
        return rows

    def differs(self, column: Column, table: str = "r") -> Sql:
        """Whether a row's derived value is not its old one."""
        values = [c.of(table) if c.is_number else c.text(self.db, table) for c in (column, old(column))]
        return self.db.sql("release.differs", new=values[0], old=values[1])


def check_formulas(deriver: Deriver, findings: Findings) -> None:
    """Say on how many rows of the source each formula gives another value than they hold."""
    db, layout = deriver.db, deriver.source
    lines = deriver.lines(layout.rows(db))
    tables = [(layout.table, [formula.column for formula in layout.formulas], lines)]
    tables += [(k.table, [f.column for f in k.formulas], deriver.related(k, lines)) for k in layout.links]
    for table, columns, rows in tables:
        if not columns:
            continue
        tests = (
            db.sql("release.is_far", new=c.of("r"), old=old(c).of("r")) if c.is_float else deriver.differs(c)
            for c in columns
        )
        counts = joined(db.sql("release.count_where", test=test) for test in tests)
        total, *wrong = db.one(db.sql("release.counts", counts=counts, rows=rows))
        for column, count in zip(columns, wrong, strict=True):
            if count:
                findings.add(
                    "warning",
                    "formula_differs",
                    f"The formula for {column.name!r} fails to reproduce {count:,} of {total:,} rows"
                    f" of {str(table)!r}.",
                    f"They get its value too, so that no edit stands out. Check {option('derive')}.",
                    count,
                )
