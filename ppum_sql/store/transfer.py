"""Copying a query's rows from one database into another, with types that both engines have."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing

import pyarrow as pa

from ppum_sql.backends import Backend
from ppum_sql.backends.bulk import insert_rows, read_rows
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.progress import stage
from ppum_sql.store.columns import Column, Family

MAX_DIGITS = 38

_SHARED = r"smallint|integer|bigint|boolean|date|uuid|(decimal|numeric)\(\d+,\d+\)"
_FOR_POSTGRES = {
    r"u?tinyint": "smallint",
    r"usmallint": "integer",
    r"uinteger": "bigint",
    r"ubigint|u?hugeint": "numeric",
    r"double": "double precision",
    r"float": "real",
    r"blob": "bytea",
    r"time": "time",
    r"timestamp(_m?s|_ns)?": "timestamp",
    r"timestamp with time zone": "timestamptz",
}
_FOR_DUCKDB = {
    r"double precision": "double",
    r"real": "float",
    r"time(\(\d\))? without time zone": "time",
    r"timestamp(\(\d\))? without time zone": "timestamp",
    r"timestamp(\(\d\))? with time zone": "timestamp with time zone",
}


def typed(name: str, type_name: str) -> Column:
    return Column(name, type_name, type_name.lower())


def decimal_type(whole: int, places: int) -> str | None:
    """A DECIMAL with room for these digits before and after the point, if DuckDB has one."""
    fits = [width for width in (18, MAX_DIGITS) if whole + places <= width]
    return f"DECIMAL({fits[0]},{places})" if fits else None


def described(duck: Backend, query: Sql) -> list[Column]:
    """The columns of a query on DuckDB."""
    return [typed(*row) for row in duck.all(duck.sql("bulk.describe", query=query))]


def _type_in(target: Backend, source: Backend, query: Sql, column: Column) -> str:
    """An enumeration becomes text, since its type would carry values that no row holds."""
    if column.family is Family.TEXT:
        return "varchar" if target.engine == "duckdb" else "text"
    if source.engine == target.engine:
        if "hugeint" in column.base:  # Parquet would hold it as a float
            return f"DECIMAL({MAX_DIGITS},0)"
        return "varchar" if "enum(" in column.base else column.type
    if source.engine == "postgres" and column.family is Family.DECIMAL:
        declared = re.fullmatch(r"numeric\((\d+),(\d+)\)", column.base)
        if not declared or not int(declared[2]) <= int(declared[1]) <= MAX_DIGITS:
            whole, places, finite = source.one(source.sql("bulk.digits", column=column.of(), query=query))
            return (finite and decimal_type(whole, places)) or "double"
    if re.fullmatch(_SHARED, column.base):
        return column.base
    known = _FOR_DUCKDB if target.engine == "duckdb" else _FOR_POSTGRES
    fallback = "varchar" if target.engine == "duckdb" else "text"
    return next((to for types, to in known.items() if re.fullmatch(types, column.base)), fallback)


def _in_transit(target: Backend, source: Backend, column: Column) -> Sql:
    """Arrow carries plain numbers as they are. Every other type travels as text that casts back."""
    if column.is_number and "hugeint" not in column.base:
        return column.of()
    if column.base == "blob" and target.engine == "postgres":
        return source.sql("bulk.bytea", column=column.of())
    return column.text(source)


def create_table(db: Backend, table: Sql, columns: Sequence[Column]) -> None:
    definitions = joined(fill("{name} {type}", name=ident(c.name), type=trusted(c.type)) for c in columns)
    db.execute(db.sql("bulk.create", table=table, columns=definitions))


def create_like(
    target: Backend, table: Sql, source: Backend, query: Sql, columns: Sequence[Column]
) -> list[Column]:
    """Create a table that can hold a query's rows, and return its columns."""
    made = [typed(column.name, _type_in(target, source, query, column)) for column in columns]
    create_table(target, table, made)
    return made


def copy_rows(target: Backend, table: Sql, source: Backend, query: Sql, columns: Sequence[Column]) -> int:
    """Append a query's rows in their order, a block at a time, and count them."""
    values = joined(_in_transit(target, source, column) for column in columns)
    blocks = read_rows(source, source.sql("bulk.select", columns=values, query=query), len(columns))
    with stage("Copying rows") as progress, closing(blocks):

        def counted() -> Iterator[pa.Table]:
            for block in blocks:
                progress.done += len(block)
                progress.title = f"Copying rows: {progress.done:,.0f}"
                yield block

        return insert_rows(target, table, [column.name for column in columns], counted())
