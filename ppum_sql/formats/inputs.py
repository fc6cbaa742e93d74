"""From whatever `load` is given to the reader for it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql
from ppum_sql.errors import PpumError, option
from ppum_sql.formats.baskets.reading import read_baskets
from ppum_sql.formats.baskets.rows import query_rows, text_rows
from ppum_sql.formats.baskets.telling import arrangement_of
from ppum_sql.formats.cells import read_csv
from ppum_sql.formats.delimited import CsvOptions
from ppum_sql.formats.detect import blaming, format_of, is_workbook, unpacked, unzipped
from ppum_sql.formats.parquet import checked_rows, parquet_rows
from ppum_sql.formats.parts import read_parts
from ppum_sql.formats.spmf import DIALECTS, read_spmf
from ppum_sql.formats.workbook import sheet_as_csv
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import names

BASKETS = ["baskets", "one-hot"]  # arrangements of the cells of a CSV, Excel or Parquet file
FORMATS = ["csv", "parquet", "xlsx", *BASKETS, *DIALECTS]


class Read(NamedTuple):
    """Queries on the scratch database."""

    format: str
    rows: Sql
    profits: Sql | None = None
    is_numbered: bool = False  # its baskets had no keys of their own


@dataclass(frozen=True)
class Input:
    path: Path  # which its reader can take as it is
    format: str  # as a table, or one of `DIALECTS`
    named: str | None  # the format that the user gave
    options: CsvOptions

    def read(self, work: Backend, item: str, codes: Sequence[str], findings: Findings) -> Read:
        """The columns named in `codes` stay text, if the file has them."""
        path, options, table = self.path, self.options, None
        with blaming(path, self.format):
            if self.format in DIALECTS:
                return Read(self.format, *read_spmf(work, path, self.format, options.encoding, findings))
            if self.format == "parquet":
                table = (
                    read_parts(work, path, options, findings) if path.is_dir() else parquet_rows(work, path)
                )
                table = checked_rows(work, path, table, names(options.text, "text"))
            if self.named in BASKETS or not (self.named or options.columns):
                rows = query_rows(work, path, table) if table else text_rows(path, options)
                if (format := self.named or arrangement_of(rows, self.format)) in BASKETS:
                    lines, has_keys = read_baskets(work, rows, format, options, item, codes, findings)
                    return Read(format, lines, is_numbered=not has_keys)
            return Read(self.format, table or read_csv(work, path, options, codes, findings))


def _format(path: Path, named: str | None, options: CsvOptions) -> str:
    if path.is_dir() or is_workbook(path):
        found = "parquet" if path.is_dir() else "xlsx"
        if named in (None, found, *BASKETS):
            return found
    elif named is None or named in BASKETS:
        found = format_of(path, options.encoding)
        if found == "duckdb":
            raise PpumError(f"{path.name!r} is a DuckDB database.", "Connect to it instead.", "bad_file")
        is_fimi = (named, found, options.delimiter) == ("baskets", "fimi", None)
        return "csv" if found in DIALECTS and (options.columns or (named and not is_fimi)) else found
    elif named != "xlsx":
        return named
    raise PpumError(
        f"{path.name!r} is not in the format {named}.", f"Leave out {option('format')}.", "bad_file"
    )


@contextmanager
def opened_input(
    path: Path, named: str | None, options: CsvOptions, sheet: str | None, findings: Findings
) -> Iterator[Input]:
    """Any temporary copy lasts until the block ends."""
    with ExitStack() as stack:
        path = path if path.is_dir() else stack.enter_context(unzipped(path))
        format = _format(path, named, options)
        if format == "xlsx":
            path = stack.enter_context(sheet_as_csv(path, sheet, options.decimal, findings))
            options = replace(options, encoding="utf-8", delimiter=",", is_sheet=True)
        elif sheet is not None:
            raise PpumError(f"{path.name!r} is no workbook.", f"Leave out {option('sheet')}.", "bad_argument")
        elif format == "parquet" and not path.is_dir():
            path = stack.enter_context(unpacked(path))
        yield Input(path, format, named, options)
