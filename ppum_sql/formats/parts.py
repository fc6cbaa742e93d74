"""A folder of Parquet files that are the parts of one table, as Spark, Hive, pandas and DuckDB write it."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.errors import PpumError, some
from ppum_sql.formats.cells import typed_cells
from ppum_sql.formats.delimited import CsvOptions, Header
from ppum_sql.formats.files import opened, require_narrow
from ppum_sql.formats.parquet import parquet_rows
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import names
from ppum_sql.source.columns import Column, Family
from ppum_sql.source.fixed_point import declared_places
from ppum_sql.source.transfer import create_table, decimal_type, described, typed

_NULL = "__HIVE_DEFAULT_PARTITION__"
_ONE_TABLE = "Keep only the parts of one table in the folder, or load the files one by one."


class _Part(NamedTuple):
    name: str  # within the folder
    rows: Sql
    columns: dict[str, Column]  # by name in lower case
    partition: dict[str, str]  # from folders such as month=3


def _files(folder: Path) -> list[Path]:
    """In order, with 2 before 10. Names that start with _ or a dot are the writer's own."""

    def refuse(error: OSError) -> None:
        cause = f"{error.filename!r} cannot be read: {error.strerror}."
        raise PpumError(cause, "Check that you may read it.", "bad_file")

    found = []
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if log := {"_delta_log", ".hoodie"}.intersection(folders):
            cause = (
                f"{folder.name!r} has a {log.pop()}, so some of its files may hold rows that were deleted."
            )
            raise PpumError(cause, "Export the table as plain Parquet.", "bad_file")
        folders[:] = [name for name in folders if name[0] not in "_." or "=" in name]
        found += [
            Path(parent, name) for name in files if name[0] not in "_." and not name.endswith("_$folder$")
        ]
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _part(db: Backend, folder: Path, path: Path) -> _Part:
    name, is_parquet = path.relative_to(folder), path.is_file()
    if is_parquet:
        with opened(path, unpack=False) as file:
            is_parquet = file.read(4) == b"PAR1"
    if not is_parquet:
        raise PpumError(f"{str(name)!r} in {folder.name!r} is not a Parquet file.", _ONE_TABLE, "bad_file")
    rows = parquet_rows(db, path)
    columns = {column.name.lower(): column for column in described(db, rows)}
    pairs = (map(unquote, level.split("=", 1)) for level in name.parts[:-1] if "=" in level[1:])
    return _Part(str(name), rows, columns, {key: value for key, value in pairs if key.lower() not in columns})


def _common_type(db: Backend, key: str, parts: list[_Part]) -> str:
    """One that changes no value. A part in which the column is empty has no say."""
    if len({part.columns[key].type for part in parts}) > 1:
        queries = [
            db.sql("files.count_values", column=part.columns[key].of(), query=part.rows) for part in parts
        ]
        parts = [part for part, query in zip(parts, queries, strict=True) if db.one(query)[0]] or parts[:1]
    examples = {part.columns[key].type: part for part in parts}
    columns = [part.columns[key] for part in examples.values()]
    families, common = {column.family for column in columns}, None
    if len(columns) == 1:
        common = columns[0].type
    elif families == {Family.INTEGER}:
        common = "BIGINT"
    elif families == {Family.INTEGER, Family.DOUBLE}:  # as a data frame saves whole numbers that have gaps
        common = "DOUBLE"
    elif families <= {Family.INTEGER, Family.DECIMAL}:
        places = [declared_places(column) or 0 for column in columns]
        widths = [int(found[0]) if (found := re.search(r"\d+", c.base)) else 20 for c in columns]
        common = decimal_type(max(w - p for w, p in zip(widths, places, strict=True)), max(places))
    if common is None:
        types = " but ".join(f"{type_name} in {part.name!r}" for type_name, part in [*examples.items()][:3])
        raise PpumError(f"The column {columns[0].name!r} is {types}.", "Save it as one type.", "bad_file")
    return common


def _partitions(
    db: Backend, folder: Path, parts: list[_Part], options: CsvOptions, findings: Findings
) -> Sql:
    """A query with a row for each part. The folders' values are typed as cells are."""
    keys = list(parts[0].partition)
    values = {
        f"c{n}": [None if (value := part.partition[key]) in ("", _NULL) else value for part in parts]
        for n, key in enumerate(keys)
    }
    db.execute(db.sql("cells.from_texts", texts=db.stage(**values)))
    text = [name for name in names(options.text, "text") if name.lower() in map(str.lower, keys)]
    given = CsvOptions(text=text, date_format=options.date_format)
    return typed_cells(db, folder, Header(",", keys, 0), given, (), findings)


def read_parts(db: Backend, folder: Path, options: CsvOptions, findings: Findings) -> Sql:
    """Copy the parts into the scratch database, and return the query for their rows."""
    parts = [_part(db, folder, path) for path in _files(folder)]
    if not parts:
        raise PpumError(f"The folder {folder.name!r} has no Parquet files.", "Check the path.", "bad_file")
    widest, holders = max(parts, key=lambda part: len(part.columns)), defaultdict(list)
    for part in parts:
        for key in part.columns:
            holders[key].append(part)
        if part.columns.keys() - widest.columns.keys() or part.partition.keys() != widest.partition.keys():
            cause = f"{part.name!r} and {widest.name!r} in {folder.name!r} have different columns."
            raise PpumError(cause, _ONE_TABLE, "bad_file")
    if lacking := [
        repr(column.name) for key, column in widest.columns.items() if len(holders[key]) < len(parts)
    ]:
        message = f"Some files lack the columns {some(lacking)}, which are NULL on their rows."
        findings.add(
            "warning", "uneven_parts", message, "Check that all are parts of one table.", len(lacking)
        )
    columns = [
        typed(column.name, _common_type(db, key, holders[key])) for key, column in widest.columns.items()
    ]
    keys: list[Column] = []
    values: list[tuple[object, ...]] = [()] * len(parts)
    if widest.partition:
        query = _partitions(db, folder, parts, options, findings)
        keys, values = described(db, query), list(map(tuple, db.all(query)))
    require_narrow(len(columns) + len(keys))
    create_table(db, ident("parts"), [*columns, *keys])
    for part, own in zip(parts, values, strict=True):
        constants = (
            db.sql("files.constant", value=v, name=key.of()) for key, v in zip(keys, own, strict=True)
        )
        db.execute(db.sql("files.add_part", columns=joined([trusted("*"), *constants]), query=part.rows))
    return db.sql("tables.select", columns=trusted("*"), table=ident("parts"))
