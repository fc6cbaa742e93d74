"""Finding the columns that a `Source` names."""

from __future__ import annotations

from dataclasses import replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident
from ppum_sql.errors import PpumError, option
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import AnySource, derived_names, names
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, Family
from ppum_sql.source.joined.expressions import Expression, as_value, expression, result_of
from ppum_sql.source.joined.join import Join


def _require_number(column: Column, table: Relation, argument: str) -> None:
    if not column.is_number or (argument, column.base) == ("qty", "money"):
        raise PpumError(
            f"The column {column.name!r} of {str(table)!r} is {column.type}, not a number.",
            "Change its type, or read it through a view that casts it.",
            "not_a_number",
        )


class Picker:
    """Finds columns in one table, and records each one that is missing or unfit."""

    def __init__(self, db: Backend, table: Relation, findings: Findings) -> None:
        self.db = db
        self.table = table
        self.columns = tuple(catalog.columns_of(db, table))
        self.findings = findings

    def several(self, given: object, argument: str, alias: str, number: bool = False) -> list[Column]:
        picked: list[Column] = []
        with self.findings.catching():
            for name in names(given, argument):
                with self.findings.catching():
                    column = catalog.column(self.table, self.columns, name, argument)
                    if number:
                        _require_number(column, self.table, argument)
                    if column.name not in [c.name for c in picked]:
                        picked.append(column.called(alias.format(len(picked))))
        return picked

    def one(self, given: object, argument: str, alias: str = "", number: bool = False) -> Column | None:
        return next(iter(self.several([given], argument, alias or argument, number)), None)

    def has(self, name: object) -> bool:
        return isinstance(name, str) and catalog.find_column(self.columns, name) is not None

    def kept(self, source: AnySource) -> list[Column]:
        """The columns of `keep`, and after them the derived ones."""
        with self.findings.catching():
            derived = self.several(derived_names(source.derive, "derive"), "derive", "")
            if source.line_number is not None:
                derived += self.several([source.line_number], "line_number", "", number=True)
            return self.several([*names(source.keep, "keep"), *(c.name for c in derived)], "keep", "x{}")
        return []

    def amount(self, given: object, argument: str, join: Join) -> tuple[Column | None, Expression]:
        """A number on each row: this table's column, else a related table's, else an expression over them."""
        if self.has(given) or not isinstance(given, str):
            return self.one(given, argument, number=True), Expression(Sql())
        with self.findings.catching():
            for link in join.links:
                if column := catalog.find_column(link.table_columns, given):
                    _require_number(column, link.table, argument)
                    reach, value = frozenset({(link.role, column.name)}), ident(link.table.name, column.name)
                    return replace(column, alias=argument, formula=value), Expression(value, reach, reach)
            return self._computed(given, argument, join)
        return None, Expression(Sql())

    def _computed(self, text: str, argument: str, join: Join) -> tuple[Column | None, Expression]:
        db = self.db
        try:
            found = expression(db, join, text, as_value(db, join))
        except PpumError as error:
            if text.replace(" ", "").isidentifier() or not text:
                return self.one(text, argument), Expression(Sql())
            cause = f"{option(argument)} is neither a column of {str(self.table)!r} nor a working expression."
            remedy = "Give a column, or SQL such as unit_price - cost."
            raise PpumError(f"{cause} {error.cause}", remedy, "bad_expression") from None
        query = db.sql("joined.no_values", value=found.value, table=join.sql(db, found.joins))
        column, value = result_of(db, query, text), found.value
        if not column.is_number:
            cause = f"{option(argument)} gives {column.type}, not a number."
            raise PpumError(cause, "Give SQL such as unit_price - cost.", "not_a_number")
        if "/" in text and column.family is Family.DECIMAL and column.base != "money":
            # PostgreSQL gives a quotient more places than exact sums can hold. DuckDB's is a float already.
            column = Column(text, "DOUBLE PRECISION", "double precision")
            value = column.cast(db, value)
        return replace(column, alias=argument, formula=value), found
