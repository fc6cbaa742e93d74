"""Reading a Parquet file, where DuckDB alone would round some of its types."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ppum_sql.backends import Backend
from ppum_sql.backends.duck import IS_BEFORE_2
from ppum_sql.backends.text import Sql, joined
from ppum_sql.errors import PpumError, option
from ppum_sql.formats import keys
from ppum_sql.formats.files import excerpt, literal, require_narrow
from ppum_sql.source import catalog
from ppum_sql.source.columns import Family
from ppum_sql.source.transfer import MAX_DIGITS, as_text, described

_EXACT_INTEGERS = {Family.REAL: 2**24, Family.DOUBLE: 2**53}


def _require_whole_microseconds(path: Path) -> None:
    """DuckDB 1.x drops the nanoseconds of zoned times, and of Spark's old ones."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as fine, pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as coarse:
        for field, other in zip(fine.schema_arrow, coarse.schema_arrow, strict=True):
            if (
                pa.types.is_timestamp(field.type)
                and field.type.unit == "ns"
                and (field.type.tz or field != other)
            ):
                held, rounded = (file.read([field.name])[0] for file in (fine, coarse))
                rounded = rounded.cast(pa.timestamp("us", field.type.tz), safe=False)
                if held != rounded.cast(field.type, safe=False):  # far years wrap around alike
                    cause = f"The column {field.name!r} has nanoseconds, which this version of DuckDB would round."
                    raise PpumError(cause, "Upgrade DuckDB to 2.0, or save them as text.", "bad_file")


def parquet_rows(work: Backend, path: Path) -> Sql:
    """The query for a file's rows."""
    columns, too_long, has_int96 = work.one(work.sql("files.parquet_types", path=literal(path)))
    require_narrow(columns)
    if too_long:
        cause = f"The column {too_long!r} is a decimal of over {MAX_DIGITS} digits, and would be rounded."
        raise PpumError(cause, "Save it with fewer digits, or as text.", "bad_file")
    rows = work.sql("files.parquet", path=literal(path))
    if IS_BEFORE_2:
        _require_whole_microseconds(path)
    if IS_BEFORE_2 or not has_int96:
        return rows
    # Spark's old times hold nanoseconds in any year, but DuckDB's only from 1678 to 2261.
    fine = work.sql("files.parquet_nanoseconds", path=literal(path))
    times = [c.of() for c in described(work, fine) if c.base == "timestamp_ns"]
    found = [work.one(work.sql("files.nanoseconds", column=time, query=fine)) for time in times]
    if not any(has_nanoseconds for has_nanoseconds, _ in found):
        return rows
    if any(is_far for _, is_far in found):
        cause = "The file has times with nanoseconds, and times outside the years 1678 to 2261."
        raise PpumError(cause, "No type holds both. Save them in microseconds, or as text.", "bad_file")
    return fine


def checked_rows(work: Backend, path: Path, rows: Sql, text: Sequence[str]) -> Sql:
    """The rows of a user's file, with the columns named in `text` as text."""
    columns = described(work, rows)
    file = catalog.Relation("", "", path.name, path_rank=0)
    named = [catalog.column(file, columns, name, "text") for name in text]
    for column in columns:
        if column in named or not keys.is_key(column.name):
            continue
        if column.is_float:
            test = work.sql("files.at_least", column=column.of(), size=_EXACT_INTEGERS[column.family])
        elif column.family is Family.TEXT:
            test = work.sql("files.text_matches", column=column.of(), pattern=f"^({keys.ROUNDED})$")
        else:
            continue
        for (value,) in work.all(work.sql("files.first", column=column.of(), query=rows, test=test)):
            remedy = f"{keys.REPAIR}. To load it as it is, pass {option('text', column.name)}."
            cause = f"The column {column.name!r} has {excerpt(value)}: {keys.DAMAGE}."
            raise PpumError(cause, remedy, "rounded_key")
    values = (
        column.restored(as_text(work, column)) if column in named else column.of() for column in columns
    )
    return work.sql("bulk.select", columns=joined(values), query=rows)
