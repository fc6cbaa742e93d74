"""Opening the connection that `--db` names, without ever showing a password."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Literal

from ppum_sql.errors import PpumError

Mode = Literal["read", "write", "create"]

_URL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_KEYWORDS = re.compile(r"\s*(host|hostaddr|port|dbname|user|password|passfile|service|sslmode|options)\s*=")
_LIBPQ_VARIABLES = ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE")


def connect(target: str | None, mode: Mode) -> AbstractContextManager[Any]:
    """A DuckDB file, a PostgreSQL URL or libpq string, or with none of them libpq's variables."""
    if not target:
        if target is None and any(map(os.environ.get, _LIBPQ_VARIABLES)):
            return _postgres("")
        remedy = "Pass --db with a DuckDB file or a PostgreSQL URL, or set PPUM_DB or PGDATABASE."
        raise PpumError("No database is named.", remedy, "bad_connection")
    if _URL.match(target) or _KEYWORDS.match(target):
        return _postgres(_URL.sub("postgresql://", target, count=1))
    if "://" in target or re.search(r"(?i)password\s*=|:.*@", target):
        remedy = "A URL starts with postgresql://."
        raise PpumError("--db is neither a DuckDB file nor a PostgreSQL URL.", remedy, "bad_connection")
    return _duckdb(Path(os.path.expanduser(target)), mode)


@contextmanager
def _postgres(conninfo: str) -> Iterator[Any]:
    import psycopg

    # libpq quotes the part that it cannot parse, and takes the rest of such a password for the host's name.
    malformed = PpumError(
        "The PostgreSQL connection string is malformed.",
        "Percent-encode @ / ? % and spaces in a URL's password, or give it in PGPASSWORD or ~/.pgpass.",
        "bad_connection",
    )
    if re.match(r"postgresql://([^@/]*@[^/?]*@|[^@/]*:[^@/]*/[^=]*@)", conninfo):
        raise malformed
    try:
        conn = psycopg.connect(conninfo, autocommit=True, fallback_application_name="ppum-sql")
    except (psycopg.ProgrammingError, UnicodeError):
        raise malformed from None
    except psycopg.Error as error:
        cause = str(error).splitlines()[0].removesuffix(".")
        remedy = "Check --db, and that the server is running."
        raise PpumError(f"Cannot connect to PostgreSQL: {cause}.", remedy, "bad_connection") from None
    with conn:
        yield conn


@contextmanager
def _duckdb(path: Path, mode: Mode) -> Iterator[Any]:
    import duckdb

    is_new = not os.path.lexists(path)
    if is_new and mode != "create":
        remedy = "Check the path. Only `load` creates a database."
        raise PpumError(f"The DuckDB file {str(path)!r} does not exist.", remedy, "bad_connection")
    try:
        if not is_new and not is_duckdb_file(path):  # DuckDB would open a CSV file as a throwaway database
            remedy = "To read a data file, pass it to `load`, with --db naming a new file."
            raise PpumError(f"{str(path)!r} is not a DuckDB file.", remedy, "bad_connection")
        conn = duckdb.connect(path.absolute(), read_only=mode == "read")
    except (OSError, duckdb.Error) as error:
        remedy = "Check its permissions, and close other programs that have it open."
        cause = str(error).splitlines()[0].partition(" See also")[0].removesuffix(".")
        raise PpumError(f"Cannot open {str(path)!r}: {cause}.", remedy, "bad_connection") from error
    try:
        with conn:
            conn.execute("SET enable_progress_bar = false")
            yield conn
    except BaseException:
        if is_new:
            path.unlink(missing_ok=True)
        raise


def is_duckdb_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(20)
    return start[8:12] == b"DUCK" and b"\0" in start[12:]
