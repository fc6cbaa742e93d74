"""A private DuckDB in which files are read, checked and written, whichever engine holds the data."""

from __future__ import annotations

import errno
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa

from ppum_sql.backends.base import Row
from ppum_sql.backends.duck import Duck, translated
from ppum_sql.backends.text import Sql, ident, trusted
from ppum_sql.cores import cores
from ppum_sql.errors import PpumError

_MEMORY_LIMIT = "1500MB"  # beyond it, tables spill into the temporary folder
_MAX_THREADS = 6  # each needs its own share of that memory
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _no_room(code: int) -> PpumError:
    return PpumError(
        f"Temporary files cannot be written: {os.strerror(code)}.",
        "Make room in the temporary folder, or set TMPDIR to one that has more.",
        "cannot_write",
    )


@contextmanager
def blaming_tmpdir() -> Iterator[None]:
    """If the block finds no room for a file, that is the temporary folder's fault."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise _no_room(error.errno) from error


class Scratch(Duck):
    """It reports a full disk as Python does, by `OSError`, unless that disk is the one that it spills to."""

    spill: str

    @contextmanager
    def _room(self) -> Iterator[None]:
        try:
            yield
        except PpumError as error:
            if "max_temp_directory_size" in error.cause:
                raise _no_room(errno.ENOSPC) from error
            for code in _NO_ROOM:
                if os.strerror(code) in error.cause and "Could not " in error.cause:
                    full = _no_room(code) if self.spill in error.cause else OSError(code, os.strerror(code))
                    raise full from error
            raise

    def all(self, query: Sql) -> list[Row]:
        with self._room():
            return super().all(query)

    def batches(self, query: Sql) -> Generator[pa.RecordBatch]:
        with self._room():
            yield from super().batches(query)

    def rows_of(self, table: pa.Table) -> Sql:
        """A query for an Arrow table's rows, valid until the next call."""
        with translated():
            self.conn.register("ppum_frame", table)
        return self.sql("tables.select", columns=trusted("*"), table=ident("ppum_frame"))

    def to_arrow(self, table: Sql) -> pa.Table:
        """A table's rows in their order."""
        query, _ = self.sql("tables.select", columns=trusted("*"), table=table).render()
        with self._room(), translated():
            return self.conn.sql(query).to_arrow_table()


@contextmanager
def scratch() -> Iterator[Scratch]:
    """An empty database that needs no transaction and is gone after the block."""
    with ExitStack() as stack:
        with blaming_tmpdir():
            spill = stack.enter_context(TemporaryDirectory(prefix="ppum-"))
        conn = stack.enter_context(duckdb.connect())
        db = Scratch(conn)
        db.spill = spill
        settings = {
            "temp_directory": spill,
            "memory_limit": _MEMORY_LIMIT,
            "threads": min(cores(), _MAX_THREADS),
            "autoinstall_known_extensions": False,
            "enable_progress_bar": False,
            "TimeZone": "UTC",
        }
        for name, value in settings.items():
            conn.execute(f"SET {name} = $1", [value])
        yield db
