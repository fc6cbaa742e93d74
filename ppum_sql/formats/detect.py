"""Telling a file's format, and reading the binary ones."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from ppum_sql.backends.connect import is_duckdb_file
from ppum_sql.errors import PpumError, some, suggestion
from ppum_sql.formats.files import (
    MAX_LINE,
    is_gzipped,
    opened,
    opened_zip,
    require_unpacked_size,
    suffix,
    temporary_copy,
)
from ppum_sql.formats.spmf import dialect_of
from ppum_sql.formats.workbook import INDEX

MAX_UNZIPPED = 20 * 10**9

_ZIP = b"PK\x03\x04"
_FOREIGN = {
    _ZIP: ("a spreadsheet or a zip archive", "Unpack it, or save its table as CSV."),
    b"\xd0\xcf\x11\xe0": (
        "a spreadsheet in an old format, or with a password",
        "Save it as .xlsx or CSV, without one.",
    ),
}


def named_format(given: str, known: list[str]) -> str:
    name = str(given).strip().lower()
    if name not in known:
        remedy = f"{suggestion(name, known)} The formats are {', '.join(known)}.".strip()
        raise PpumError(f"{given!r} is not a format.", remedy, "bad_argument")
    return name


def format_of(path: Path, encoding: str) -> str:
    """By its first bytes, else by its extension, else by its first lines."""
    with opened(path) as file:
        start = file.read(4)
    if start == b"PAR1":
        return "parquet"
    if is_duckdb_file(path):
        return "duckdb"
    if start in _FOREIGN:
        raise PpumError(f"{path.name!r} is {_FOREIGN[start][0]}.", _FOREIGN[start][1], "bad_file")
    if suffix(path) in (".csv", ".tsv", ".parquet"):
        return "parquet" if suffix(path) == ".parquet" else "csv"
    return dialect_of(path, encoding) or ("fimi" if suffix(path) == ".spmf" else "csv")


def _zipped_names(path: Path) -> list[str] | None:
    """The files in a zip archive, less those that an operating system adds. None for any other file."""
    with opened(path, unpack=False) as file:
        if file.read(4) != _ZIP:
            return None
    with opened_zip(path) as archive:
        return [name for name in archive.namelist() if not re.search(r"^__MACOSX/|(^|/)\.[^/]*$|/$", name)]


def is_workbook(path: Path) -> bool:
    return INDEX in (_zipped_names(path) or ())


def unzipped(path: Path) -> AbstractContextManager[Path]:
    """The file itself, or if it is a zip archive a temporary copy of the one file in it."""
    names = _zipped_names(path)
    if names is None or INDEX in names:
        return nullcontext(path)
    if len(names) != 1:
        cause = f"{path.name!r} is a zip archive of {len(names):,} files, not of one: {some([*map(repr, names)])}."
        raise PpumError(cause, "Unpack it. If it is a spreadsheet, save it as .xlsx or CSV.", "bad_file")

    def pieces(name: str) -> Iterator[bytes]:
        with opened_zip(path) as archive:
            require_unpacked_size(path, archive, MAX_UNZIPPED)
            with archive.open(name) as packed:
                yield from iter(lambda: packed.read(2**20), b"")

    return temporary_copy(Path(names[0]).name[-60:], pieces(names[0]))


def unpacked(path: Path) -> AbstractContextManager[Path]:
    """The file itself, or if it is gzipped a temporary copy in which a reader can seek."""

    def pieces() -> Iterator[bytes]:
        with opened(path) as packed:
            yield from iter(lambda: packed.read(2**20), b"")

    return temporary_copy(path.name, pieces()) if is_gzipped(path) else nullcontext(path)


@contextmanager
def blaming(path: Path, format: str) -> Iterator[None]:
    """What the scratch database refuses in the block is the file's fault."""
    try:
        yield
    except PpumError as error:
        if error.code != "database_error":
            raise
        if "Maximum line size" in error.cause:
            cause = f"{path.name!r} has a line of over {MAX_LINE:,} bytes."
            raise PpumError(cause, "Use Parquet for such rows.", "bad_file") from error
        cause = error.cause.partition(": ")[2].partition(" Possible ")[0][:400]
        remedy = "Check that it is complete and in that format."
        raise PpumError(f"{path.name!r} cannot be read as {format}: {cause}", remedy, "bad_file") from error
