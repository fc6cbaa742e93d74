"""`load`: from a file to a table."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from dataclasses import replace as changed
from pathlib import Path

from ppum_sql.backends import Access, Backend, backend_for
from ppum_sql.backends.scratch import scratch
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.errors import PpumError, whole_number
from ppum_sql.formats.cells import read_csv
from ppum_sql.formats.delimited import CsvOptions
from ppum_sql.formats.detect import blaming, format_of, named_format, unpacked
from ppum_sql.formats.files import AnyPath, existing_file, literal
from ppum_sql.formats.spmf import DIALECTS, read_spmf
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.source import Names, TableName, names
from ppum_sql.progress import stage
from ppum_sql.store import catalog
from ppum_sql.store.catalog import Relation
from ppum_sql.store.columns import Column, Family
from ppum_sql.store.transfer import copy_rows, create_like, described, typed

FORMATS = ["csv", "parquet", *DIALECTS]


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


def _fitted(work: Backend, rows: Sql, column: Column, target: Column) -> Sql:
    """A file's column under the name and type of a table's. Both engines would round a value silently."""
    if target.base == "numeric" or target.is_float or not (target.is_number or target.base == "date"):
        return target.restored(column.of())
    types = {"type": trusted(target.base), "own_type": trusted(column.type)}
    for (value,) in work.all(work.sql("files.changed_by_cast", query=rows, column=column.of(), **types)):
        message = f"The column {target.name!r} is {target.type} and cannot hold the file's {str(value)!r}."
        raise PpumError(message, "Change the column's type, or load into another table.", "bad_file")
    return target.restored(typed(target.name, target.base).cast(work, column.of()))


def _target(db: Backend, name: TableName, replace: bool, remedy: str) -> Relation:
    """Where a new table goes, with the way cleared."""
    target = catalog.new_relation(db, name)
    if catalog.existing(db, target) and not replace:
        raise PpumError(f"The table {str(target)!r} exists.", remedy, "table_exists")
    return target


def _write(db: Backend, target: Relation, work: Backend, rows: Sql) -> int:
    columns = described(work, rows)
    for column in columns:
        if db.engine == "postgres" and len(column.name.encode()) > 63:
            raise PpumError(f"PostgreSQL would cut the column name {column.name!r} short.", "Shorten it.")
    db.execute(db.sql("tables.drop", table=target.sql))
    create_like(db, target.sql, work, rows, columns)
    count = copy_rows(db, target.sql, work, rows, columns)
    if db.engine == "postgres":
        db.execute(db.sql("session.analyze", table=target.sql))
    return count


def _append(db: Backend, table: Relation, work: Backend, rows: Sql) -> int:
    columns, held = described(work, rows), catalog.columns_of(db, table)
    for column in held:
        if not column.generated and catalog.find_column(columns, column.name) is None:
            message = f"The file has no column {column.name!r}, which the table {str(table)!r} has."
            raise PpumError(message, "Add the column, or load into another table.", "missing_column")
    values = (
        _fitted(work, rows, c, catalog.column(table, held, c.name, "the file's header")) for c in columns
    )
    rows = work.sql("bulk.select", columns=joined(values), query=rows)
    return copy_rows(db, table.sql, work, rows, described(work, rows))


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
    encoding: str = "utf-8-sig",
    delimiter: str | None = None,
    skip: int | None = None,
    columns: Names = (),
    text: Names = (),
    null: Names = (),
    decimal: str | None = None,
    date_format: str | None = None,
) -> Loaded:
    """Read a CSV, Parquet, FIMI or SPMF file, gzipped or not, into a table: all of it or nothing.

    `table` defaults to `transactions`, or `events` for sequences. An existing one is kept unless `replace`
    or `append` is set. SPMF's utilities become quantities and the table `profits`. With `generate`, a file
    without them gets quantities from 1 to 10, and a log-normal profit for each value of the column `item`.

    For CSV: `skip` counts the lines above the header, `columns` names the columns of a file without one,
    `text` lists columns to keep as text, `null` lists words for a missing value, `decimal` is "." or ",",
    and `date_format` is a strptime format. Each is needed only where the file is ambiguous.
    """
    db = backend_for(conn)
    path = existing_file(path)
    seed = whole_number(seed, "seed", 0)
    format = format_of(path, encoding) if format is None else named_format(format, FORMATS)
    if format not in FORMATS:
        raise PpumError(f"{path.name!r} is a DuckDB database.", "Open it with --db.", "bad_file")
    dialect = DIALECTS.get(format)
    if append and (replace or generate or dialect):
        remedy = "It takes a CSV or Parquet file, without --replace or --generate."
        raise PpumError("These options cannot be combined with --append.", remedy, "bad_argument")
    if generate and dialect and dialect.has_utilities:
        raise PpumError(f"{path.name!r} has utilities of its own.", "Leave out --generate.", "bad_argument")
    if table is None:
        table = "events" if dialect and dialect.is_sequence else "transactions"
    options = CsvOptions(encoding, delimiter, skip, columns, text, null, decimal, date_format)
    findings = Findings()

    with stage(f"Loading {path.name!r}"), ExitStack() as stack, db.transaction(Access.WRITE):
        grown = catalog.find_relation(db, table) if append else None
        target = grown or _target(
            db, table, replace, "Pass --replace or --append, or choose another --table."
        )
        work = stack.enter_context(scratch())
        prices = None
        with blaming(path, format):
            if dialect:
                rows, prices = read_spmf(work, path, format, encoding, findings)
            elif format == "parquet":
                rows = work.sql("files.parquet", path=literal(stack.enter_context(unpacked(path))))
                described(work, rows)
            else:
                held = catalog.columns_of(db, grown) if grown else []
                codes = [column.name for column in held if column.family is Family.TEXT]
                rows = read_csv(work, path, changed(options, text=[*names(text, "text"), *codes]), findings)
        if generate:
            rows, prices = _generated(work, path, rows, item, seed)
        elif format == "fimi":
            rows = work.sql("files.with_ones", query=rows)
            message = "A FIMI file has no quantities or profits: every quantity is 1."
            findings.add("note", "no_profits", message, "Load a profits table too, or pass --generate.")

        price_list = None
        if prices:
            price_list = _target(
                db, profits, replace, "Pass --replace, or choose another name with --profits."
            )
            if price_list == target:
                raise PpumError(f"Rows and profits both go to {str(target)!r}.", "Choose another --profits.")
            _write(db, price_list, work, prices)
            if dialect and dialect.is_sequence:
                remedy = f"To mine by utility, pass --qty qty --profits {price_list}."
                findings.add("note", "sequence_utilities", "Sequences use no quantities by default.", remedy)
        count = (_append if grown else _write)(db, target, work, rows)
        if not count:
            raise PpumError(f"{path.name!r} has no data rows.", "Check how it was made.", "bad_file")
        types = {column.name: column.type for column in catalog.columns_of(db, target)}
    made = str(price_list) if price_list else None
    return Loaded(str(target), format, count, types, made, list(findings), not db.nested)
