"""Opening whatever names a database, without ever showing a password."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

from ppum_sql.backends import Backend, backend_for, packages_of
from ppum_sql.errors import PpumError, option

Mode = Literal["read", "write", "create"]

_URL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_DUCKDB_URL = re.compile(r"duckdb:///([^?]+)", re.IGNORECASE)
_KEYWORDS = re.compile(r"\s*(host|hostaddr|port|dbname|user|password|passfile|service|sslmode|options)\s*=")
_LIBPQ_VARIABLES = ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE")


class Private:
    """A DuckDB in memory for frames, which lasts as long as a result refers to it."""

    def __init__(self) -> None:
        import duckdb

        self.conn = duckdb.connect(config={"temp_directory": ""})  # or it would spill into the current folder
        self.conn.execute("SET enable_progress_bar = false")


@contextmanager
def opened(given: object, mode: Mode) -> Iterator[Backend]:
    """The back end for any kind of connection. What is opened here is closed here."""
    is_alchemy = "sqlalchemy" in packages_of(given)
    if is_alchemy and hasattr(given, "render_as_string"):
        given = given.render_as_string(hide_password=False)
    with ExitStack() as stack:
        if isinstance(given, str | os.PathLike):
            target = _target(given)
            db, given = backend_for(stack.enter_context(_connect(target, mode))), _Named(target)
        elif isinstance(given, _Named):
            db = backend_for(stack.enter_context(_connect(given.target, mode)))
        elif is_alchemy:
            from ppum_sql.backends.alchemy import borrowed

            db = stack.enter_context(borrowed(given))
        else:
            db = backend_for(given.conn if isinstance(given, Private) else given)
        db.origin = db.origin or given
        yield db


class _Named:
    """A file, wherever the current folder is later, or a connection string, which no `repr` may show."""

    def __init__(self, target: str | Path) -> None:
        self.target = target.absolute() if isinstance(target, Path) else target


def _target(given: str | os.PathLike[Any]) -> str | Path:
    """A string for libpq, or a DuckDB file."""
    if isinstance(given, str):
        if _URL.match(given) or _KEYWORDS.match(given):
            return _URL.sub("postgresql://", given, count=1)
        if url := _DUCKDB_URL.fullmatch(given):
            given = url[1]
        elif not given or "://" in given or re.search(r"(?i)(password|token)\s*=|:.*@", given):
            cause = f"{option('conn')} is neither a DuckDB file nor a PostgreSQL URL."
            raise PpumError(
                cause, "A URL starts with postgresql://, or is duckdb:///<path>.", "bad_connection"
            )
        if given.startswith(":memory:"):
            cause = "A database in memory would be empty, and gone after the call."
            raise PpumError(cause, "Name a file, or pass an open connection.", "bad_connection")
    return Path(os.path.expanduser(os.fsdecode(given)))


def _connect(target: str | Path, mode: Mode) -> AbstractContextManager[Any]:
    return _duckdb(target, mode) if isinstance(target, Path) else connect_postgres(target)


def connect(target: str | None, mode: Mode) -> AbstractContextManager[Any]:
    """For the command: a DuckDB file, a URL or a libpq string, or with none of them libpq's variables."""
    if target:
        return _connect(_target(target), mode)
    if target is None and any(map(os.environ.get, _LIBPQ_VARIABLES)):
        return connect_postgres("")
    remedy = f"Pass {option('conn')} with a DuckDB file or a PostgreSQL URL, or set PPUM_DB or PGDATABASE."
    raise PpumError("No database is named.", remedy, "bad_connection")


def cannot_connect(how: str, error: BaseException, remedy: str) -> PpumError:
    cause = str(error).partition("\n")[0].removesuffix(".")
    return PpumError(f"Cannot connect {how}: {cause}.", remedy, "bad_connection")


@contextmanager
def connect_postgres(conninfo: str, **parameters: Any) -> Iterator[Any]:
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
        parameters = {"fallback_application_name": "ppum-sql"} | parameters
        conn = psycopg.connect(conninfo, autocommit=True, **parameters)
    except (psycopg.ProgrammingError, UnicodeError):
        raise malformed from None
    except psycopg.Error as error:
        remedy = f"Check {option('conn')}, and that the server is running."
        raise cannot_connect("to PostgreSQL", error, remedy) from None
    with conn:
        yield conn


def _create(path: Path) -> None:
    """A file keeps its storage format, and a newer DuckDB's own would shut out the oldest that we allow."""
    import duckdb

    duckdb.connect(path.absolute(), config={"storage_compatibility_version": "v1.4.0"}).close()


@contextmanager
def _duckdb(path: Path, mode: Mode) -> Iterator[Any]:
    import duckdb

    is_new = not os.path.lexists(path)
    if is_new and mode != "create":
        remedy = "Check the path. Only `load` creates a database."
        raise PpumError(f"The DuckDB file {str(path)!r} does not exist.", remedy, "bad_connection")
    try:
        if not is_new and not is_duckdb_file(path):  # DuckDB would open a CSV file as a throwaway database
            remedy = f"To read a data file, pass it to `load`, with {option('conn')} naming a new file."
            raise PpumError(f"{str(path)!r} is not a DuckDB file.", remedy, "bad_connection")
        if is_new:
            _create(path)
        try:
            conn = duckdb.connect(path.absolute(), read_only=mode == "read")
        except duckdb.ConnectionException:  # this process has it open for writing, and can only share that
            conn = duckdb.connect(path.absolute())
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
