"""A private DuckDB in which files are read, checked and written, whichever engine holds the data."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import duckdb

from ppum_sql.backends import Backend
from ppum_sql.backends.duck import Duck
from ppum_sql.cores import cores

_MEMORY_LIMIT = "1500MB"  # beyond it, tables spill into the temporary folder
_MAX_THREADS = 6  # each needs its own share of that memory


@contextmanager
def scratch() -> Iterator[Backend]:
    """An empty database that needs no transaction and is gone after the block."""
    with TemporaryDirectory(prefix="ppum-") as spill, duckdb.connect() as conn:
        db = Duck(conn)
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
