"""Copying rows between a user's database and the scratch DuckDB. No value is rounded on the way."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

import pyarrow as pa

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.findings import Findings
from ppum_sql.progress import stage
from ppum_sql.source.columns import Column, Family
from ppum_sql.source.layout import Layout

MAX_COLUMNS = 1000  # in any file that is read or written
MAX_DIGITS = 38
_DOUBLE_DIGITS = 15  # a double gives back any decimal number of this length
_SECOND_PLACES = {r".*_ns": 9, r".*_ms": 3, r".*_s": 0}


def typed(name: str, type_name: str) -> Column:
    return Column(name, type_name, type_name.lower())


def decimal_type(whole: int, places: int) -> str | None:
    """A DECIMAL with room for these digits before and after the point, if DuckDB has one."""
    fits = [width for width in (18, MAX_DIGITS) if whole + places <= width]
    return f"DECIMAL({fits[0]},{places})" if fits else None


def described(duck: Backend, query: Sql) -> list[Column]:
    """The columns of a query on DuckDB."""
    return [typed(*row) for row in duck.all(duck.sql("bulk.describe", query=query))]


def create_table(db: Backend, table: Sql, columns: Sequence[Column], temporary: bool = False) -> None:
    definitions = joined(fill("{name} {type}", name=ident(c.name), type=trusted(c.type)) for c in columns)
    db.execute(db.sql("bulk.create_temp" if temporary else "bulk.create", table=table, columns=definitions))


def _mapped(types: Mapping[str, str], column: Column) -> str:
    """The type that one of a back end's maps gives for a column's, if any."""
    matches = ((re.fullmatch(pattern, column.type, re.I | re.S), to) for pattern, to in types.items())
    return next((match.expand(to) for match, to in matches if match), "")


def as_text(db: Backend, column: Column) -> Sql:
    """Text that casts back to the same value, in any session."""
    text = column.text(db)
    return db.sql("bulk.zoned", column=column.of(), text=text) if column.family is Family.ZONED else text


def _in_transit(target: Backend, source: Backend, column: Column) -> Sql:
    """Arrow carries plain numbers as they are. Every other type travels as text that casts back."""
    if column.is_number and "hugeint" not in column.base:
        return column.of()
    if column.base == "blob":
        return target.sql("bulk.blob", column=column.of())
    return as_text(source, column)


def _copy_rows(target: Backend, table: Sql, source: Backend, query: Sql, columns: Sequence[Column]) -> int:
    """Append a query's rows in their order, a block at a time, and count them."""
    values = joined(_in_transit(target, source, column) for column in columns)
    blocks = source.batches(source.sql("bulk.select", columns=values, query=query))
    with stage("Copying rows") as progress, closing(blocks):

        def counted() -> Iterator[pa.RecordBatch]:
            for block in blocks:
                progress.done += len(block)
                progress.title = f"Copying rows: {progress.done:,.0f}"
                yield block

        return target.insert_rows(table, [column.name for column in columns], counted())


def _second_places(column: Column) -> int:
    declared = re.search(r"\((\d)\)", column.base)
    named = (places for types, places in _SECOND_PLACES.items() if re.fullmatch(types, column.base))
    return int(declared[1]) if declared else next(named, 6)


def _losses(column: Column, target: Column) -> list[str]:
    """Patterns for the texts of which a cast to a time or an unbounded number would drop a part."""
    if target.base == "numeric":
        return [r"^[-+]?0\d"] if column.family is Family.TEXT else []
    patterns = [] if target.base.startswith("timestamp") else [r"^\d+-\d"]  # a date
    if not column.base.startswith("time") or _second_places(column) > _second_places(target):
        patterns.append(rf":\d\d\.\d{{{_second_places(target)}}}0*[1-9]")
    if column.family is Family.TEXT and not re.search("with time zone|tz", target.base):
        patterns.append(r":\d\d(\.\d+)? ?[-+][0:]*[1-9]")  # an offset
    return patterns


def _fitted(work: Backend, rows: Sql, column: Column, target: Column) -> Sql:
    """A file's column under the name and type of a table's. Both engines would round a value silently."""
    value, changed = column.of(), Sql()
    if re.fullmatch(r"numeric|time[\w() ]*", target.base):
        if losses := _losses(column, target):
            changed = work.sql("files.text_matches", column=value, pattern="|".join(losses))
    elif (target.is_number or target.base == "date") and target.base != column.base:
        base = "DECIMAL(19,2)" if target.base == "money" else target.base
        test = (
            "files.changed_by_float" if target.is_float and not column.is_float else "files.changed_by_cast"
        )
        changed = work.sql(test, column=value, type=trusted(base), own_type=trusted(column.type))
        value = typed(target.name, base).cast(work, value)
    if changed:
        for (text,) in work.all(work.sql("files.first", column=column.of(), query=rows, test=changed)):
            raise PpumError(
                f"The column {target.name!r} is {target.type} and cannot hold the file's {text!r}.",
                f"Round it in the file, or load it as text into a new table with {option('text', column.name)}.",
                "bad_file",
            )
    return target.restored(value)


def append_rows(db: Backend, table: Sql, targets: Sequence[Column], work: Backend, rows: Sql) -> int:
    """Add a scratch query's rows to a table, each of its columns to one of `targets`, and count them."""
    pairs = zip(described(work, rows), targets, strict=True)
    rows = work.sql("bulk.select", columns=joined(_fitted(work, rows, *pair) for pair in pairs), query=rows)
    return _copy_rows(db, table, work, rows, described(work, rows))


def copy_in(db: Backend, table: Sql, work: Backend, rows: Sql, temporary: bool = False) -> int:
    """Create a table from a scratch query, and count its rows."""
    columns = described(work, rows)
    made = [typed(column.name, _mapped(db.types_from_scratch, column)) for column in columns]
    for column, target in zip(columns, made, strict=True):
        if len(column.name.encode()) > db.max_name_bytes:
            raise PpumError(f"The database would cut the column name {column.name!r} short.", "Shorten it.")
        if column.base.endswith("_ns"):
            _fitted(work, rows, column, target)
    create_table(db, table, made, temporary)
    count = _copy_rows(db, table, work, rows, columns)
    db.analyze(table)
    return count


def _narrowed(work: Backend, table: Sql, column: Column, wanted: str) -> str:
    """Give a scratch column the first type that holds all its values, and return that."""

    def becomes(type_name: str | None, value: Sql) -> bool:
        if type_name is None:
            return False
        try:
            cast = typed(column.name, type_name).cast(work, value)
            work.execute(
                work.sql("bulk.retype", table=table, column=column.of(), type=trusted(type_name), value=cast)
            )
        except PpumError as error:
            if "Conversion Error" not in error.cause:
                raise
            return False
        return True

    value = column.of()
    if wanted != "numeric":
        value = value if column.is_number else work.sql("bulk.respelled_time", column=value)
        return wanted if becomes(wanted, value) else column.type if column.is_number else "varchar"
    declared = re.fullmatch(r"numeric\((\d+),(\d+)\)", column.base)
    if declared and int(declared[2]) <= int(declared[1]) <= MAX_DIGITS and becomes(column.base, value):
        return column.base
    whole, places, finite = work.one(work.sql("bulk.digits", column=value, table=table))
    exact = decimal_type(whole, places) if finite else "double" if whole + places <= _DOUBLE_DIGITS else None
    if not becomes(exact, value):
        becomes("varchar", work.sql("bulk.without_zeros", column=value))
    return exact or "varchar"


def copy_out(work: Backend, table: Sql, db: Backend, query: Sql, columns: Sequence[Column]) -> list[Column]:
    """Create a scratch table from a query, and return its columns. What no type can hold stays text."""
    made = [typed(column.name, _mapped(db.types_to_scratch, column)) for column in columns]
    create_table(work, table, made)
    _copy_rows(work, table, db, query, columns)
    for n, column in enumerate(columns):
        if closer := _mapped(db.closer_types, column):
            made[n] = typed(column.name, _narrowed(work, table, column, closer))
    return made


def find_unexportable(layout: Layout, findings: Findings) -> None:
    for columns in (layout.released, *(link.released for link in layout.links)):
        _find_unexportable([column.name for column in columns], findings)


def _find_unexportable(names: Sequence[str], findings: Findings) -> None:
    """Refuse a release that no file could hold. Any value can leave, as text if need be."""
    folded = [name.encode().lower() for name in names]  # as DuckDB folds them
    problems = []
    if len(names) > MAX_COLUMNS:
        problems.append(f"it has over {MAX_COLUMNS:,} columns")
    if twins := [repr(name) for name, key in zip(names, folded, strict=True) if folded.count(key) > 1]:
        problems.append(f"the names of the columns {some(twins)} differ only in case")
    for problem in problems:
        remedy = "Read the table through a view that drops or renames the columns concerned."
        findings.add("error", "not_exportable", f"The release could not be exported: {problem}.", remedy)
