"""The only code that imports a database driver."""

from ppum_sql.backends.base import Access, Backend, restarting
from ppum_sql.errors import PpumError

__all__ = ["Access", "Backend", "backend_for", "packages_of", "restarting"]


def packages_of(thing: object) -> set[str]:
    """The packages that a thing's classes come from, so that none need be imported to tell."""
    return {base.__module__.partition(".")[0].lstrip("_") for base in type(thing).__mro__}


def backend_for(conn: object) -> Backend:
    """Wrap a driver's connection. Only the driver in use is imported, and nothing is executed."""
    if isinstance(conn, Backend):
        return conn
    drivers = packages_of(conn)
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
        "Pass a connection of duckdb, psycopg 3 or SQLAlchemy, a URL, a DuckDB file's path, or a DataFrame.",
        "bad_connection",
    )
