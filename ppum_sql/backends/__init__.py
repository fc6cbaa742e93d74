"""The only code that imports a database driver."""

from ppum_sql.backends.base import Access, Backend, restarting
from ppum_sql.errors import PpumError

__all__ = ["Access", "Backend", "backend_for", "restarting"]


def backend_for(conn: object) -> Backend:
    """Wrap the caller's connection. Only the driver in use is imported, and nothing is executed."""
    drivers = {base.__module__.partition(".")[0].lstrip("_") for base in type(conn).__mro__}
    if "duckdb" in drivers:
        from ppum_sql.backends.duck import Duck

        if Duck.accepts(conn):
            return Duck(conn)
    if "psycopg" in drivers:
        from ppum_sql.backends.postgres import Postgres

        if Postgres.accepts(conn):
            return Postgres(conn)
    raise PpumError(
        f"A {type(conn).__module__}.{type(conn).__qualname__} is not a supported connection.",
        "Pass the result of duckdb.connect(...) or of psycopg.connect(...) from psycopg 3.",
        "bad_connection",
    )
