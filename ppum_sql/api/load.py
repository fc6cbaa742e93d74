"""`load`: from a file to a table."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ppum_sql.api.connecting import connecting
from ppum_sql.backends import Access, Backend, backend_for
from ppum_sql.backends.scratch import scratch
from ppum_sql.backends.text import Sql
from ppum_sql.errors import PpumError, option, whole_number
from ppum_sql.formats.delimited import CsvOptions
from ppum_sql.formats.detect import named_format
from ppum_sql.formats.files import AnyPath, as_path, existing_file
from ppum_sql.formats.inputs import BASKETS, FORMATS, opened_input
from ppum_sql.formats.spmf import DIALECTS
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.source import Names, TableName
from ppum_sql.progress import stage
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Family
from ppum_sql.source.transfer import append_rows, copy_in, described


@dataclass(frozen=True)
class Loaded:
    """What `load` wrote. `columns` maps names to types; `profits` names a second table, if one was made."""

    table: str
    format: str
    rows: int
    columns: dict[str, str]
    profits: str | None
    findings: list[Finding]
    committed: bool


def _generated(work: Backend, path: Path, rows: Sql, item: str, seed: int) -> tuple[Sql, Sql]:
    """The rows with a quantity, unless they have one, and a profit for each item."""
    columns = described(work, rows)
    key = catalog.column(Relation("", "", path.name, path_rank=0), columns, item, "item")
    profits = work.sql("files.generated_profits", query=rows, item=key.of(), seed=str(seed))
    if catalog.find_column(columns, "qty") is None:
        rows = work.sql("files.with_quantities", query=rows, seed=str(seed))
    return rows, profits


def _target(db: Backend, name: TableName, replace: bool, argument: str) -> Relation:
    """Where a new table goes."""
    target = catalog.new_relation(db, name)
    if catalog.existing(db, target) and not replace:
        ways = option("replace", True) + f" or {option('append', True)}" * (argument == "table")
        remedy = f"Pass {ways}, or choose another {option(argument)}."
        raise PpumError(f"The table {str(target)!r} exists.", remedy, "table_exists")
    return target


def _write(db: Backend, target: Relation, work: Backend, rows: Sql, replace: bool) -> int:
    if replace:  # otherwise CREATE fails on a table that the lookup has missed
        db.execute(db.sql("tables.drop", table=target.sql))
    return copy_in(db, target.sql, work, rows)


def _append(db: Backend, table: Relation, work: Backend, rows: Sql) -> int:
    columns, held = described(work, rows), catalog.columns_of(db, table)
    for column in held:
        if not column.generated and catalog.find_column(columns, column.name) is None:
            message = f"The file has no column {column.name!r}, which the table {str(table)!r} has."
            raise PpumError(message, "Add the column, or load into another table.", "missing_column")
    targets = [catalog.column(table, held, column.name, "the file's header") for column in columns]
    return append_rows(db, table.sql, targets, work, rows)


@connecting("create")
def load(
    conn: object,
    path: AnyPath,
    table: TableName | None = None,
    *,
    format: str | None = None,
    replace: bool = False,
    append: bool = False,
    generate: bool = False,
    seed: int = 0,
    item: str = "item",
    profits: TableName = "profits",
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    delimiter: str | None = None,
    skip: int | None = None,
    columns: Names = (),
    text: Names = (),
    null: Names = (),
    decimal: str | None = None,
    date_format: str | None = None,
) -> Loaded:
    """Read a CSV, Excel, Parquet, FIMI or SPMF file, or a folder of Parquet parts: all of it or nothing.

    `table` defaults to `transactions`, or `events` for sequences. An existing one is kept unless `replace`
    or `append` is set. SPMF's utilities become quantities and the table `profits`. With `generate`, a file
    without them gets quantities from 1 to 10, and a log-normal profit for each value of the column `item`.

    The formats `baskets` and `one-hot` have a basket to a row, and give a row for each item. `item` then names
    the column that holds the lists of items, if one does. A file may be gzipped or zipped.

    For CSV and Excel: `skip` counts the lines above the header, `columns` names the columns of a file without
    one, `text` lists columns to keep as text, `null` lists words for a missing value, `decimal` is "." or ",",
    `date_format` is a strptime format, and `sheet` a sheet's name. Each is needed only where the file is
    ambiguous. `text` applies to Parquet too.
    """
    db = backend_for(conn)
    path = as_path(path) if os.path.isdir(as_path(path)) else existing_file(path)
    seed = whole_number(seed, "seed", 0)
    format = None if format is None else named_format(format, FORMATS)
    options = CsvOptions(encoding, delimiter, skip, columns, text, null, decimal, date_format)
    findings = Findings()

    with stage(f"Loading {path.name!r}"), ExitStack() as stack, db.transaction(Access.WRITE):
        file = stack.enter_context(opened_input(path, format, options, sheet, findings))
        dialect = DIALECTS.get(file.format)
        if append and (replace or generate or dialect):
            others = f"{option('replace', True)} nor {option('generate', True)}"
            remedy = f"It takes no FIMI or SPMF file, and neither {others}."
            cause = f"These options cannot be combined with {option('append', True)}."
            raise PpumError(cause, remedy, "bad_argument")
        if generate and dialect and dialect.has_utilities:
            remedy = f"Leave out {option('generate', True)}."
            raise PpumError(f"{path.name!r} has utilities of its own.", remedy, "bad_argument")
        if table is None:
            table = "events" if dialect and dialect.is_sequence else "transactions"
        grown = catalog.find_relation(db, table) if append else None
        target = grown or _target(db, table, replace, "table")
        work = stack.enter_context(scratch())
        held = catalog.columns_of(db, grown) if grown else []
        codes = [column.name for column in held if column.family is Family.TEXT]
        read = file.read(work, item, codes, findings)
        format, rows, prices = read.format, read.rows, read.profits
        if grown and read.is_numbered:
            cause = f"The baskets of {path.name!r} have no keys, so they would join those that the table has."
            raise PpumError(
                cause, "Give the file a column tid, or load it into another table.", "bad_argument"
            )
        if generate:
            rows, prices = _generated(work, path, rows, "item" if format in BASKETS else item, seed)
        elif format == "fimi" or format in BASKETS:
            if catalog.find_column(described(work, rows), "qty") is None:
                rows = work.sql("files.with_ones", query=rows)
            message = "Such a file has no profits" + ", and every quantity is 1" * (format != "one-hot")
            remedy = (
                f"Mine it by {option('min_support')}, load profits too, or pass {option('generate', True)}."
            )
            findings.add("note", "no_profits", f"{message}.", remedy)

        price_list = None
        if prices:
            price_list = _target(db, profits, replace, "profits")
            if price_list == target:
                remedy = f"Choose another {option('profits')}."
                raise PpumError(f"Rows and profits both go to {str(target)!r}.", remedy)
            _write(db, price_list, work, prices, replace)
            if dialect and dialect.is_sequence:
                remedy = f"To mine by utility, pass {option('qty', 'qty')} and {option('profits', str(price_list))}."
                findings.add("note", "sequence_utilities", "Sequences use no quantities by default.", remedy)
        count = _append(db, target, work, rows) if grown else _write(db, target, work, rows, replace)
        if not count:
            raise PpumError(f"{path.name!r} has no data rows.", "Check how it was made.", "bad_file")
        types = {column.name: column.type for column in catalog.columns_of(db, target)}
    made = str(price_list) if price_list else None
    return Loaded(str(target), format, count, types, made, list(findings), not db.nested)
