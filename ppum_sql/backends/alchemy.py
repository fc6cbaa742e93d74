"""The driver's connection behind a SQLAlchemy engine, connection or session. Imported only when one is passed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, orm
from sqlalchemy.exc import SQLAlchemyError

from ppum_sql.backends import Backend, backend_for
from ppum_sql.backends.connect import cannot_connect, connect_postgres
from ppum_sql.backends.text import templates
from ppum_sql.errors import PpumError

_USE_PSYCOPG = "Create the engine with a URL that starts with postgresql+psycopg://"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        cause = getattr(error, "orig", None) or error
        raise cannot_connect("through SQLAlchemy", cause, "Check the engine and its transaction.") from None


def _bound(given: object) -> Engine | Connection:
    """What to work on. A connection that has been closed since, as by the end of its block, gives way to its engine."""
    if isinstance(given, orm.scoped_session):
        given = given()
    if isinstance(given, orm.Session):
        if given.autoflush:
            given.flush()
        given = given.connection() if given.in_transaction() else given.get_bind()
    if isinstance(given, Connection):
        return given.engine if given.closed else given
    if isinstance(given, Engine):
        return given
    remedy = "Pass an Engine, a Connection or a Session, and none of their asyncio forms."
    raise PpumError(f"A SQLAlchemy {type(given).__name__} is not a connection.", remedy, "bad_connection")


def _psycopg(conn: Connection, driver: Any) -> Backend:
    """SQLAlchemy begins lazily, and a run on an idle connection would commit."""
    if conn.in_transaction() and driver.info.transaction_status.name == "IDLE":
        conn.exec_driver_sql("SELECT 1")
    return backend_for(driver)


def _psycopg2(conn: Connection, driver: Any, stack: ExitStack) -> Backend:
    """A psycopg 3 connection of our own, to the same database, with the same role and search path."""
    if (conn.in_transaction() and not driver.autocommit) or driver.info.transaction_status:
        cause = "A run cannot join a transaction of psycopg2, so a rollback would not undo it."
        raise PpumError(cause, f"{_USE_PSYCOPG}, or pass the engine itself.", "open_transaction")
    statements = templates("postgres", "session")
    with driver.cursor() as cursor:
        cursor.execute(statements["standpoint"])
        standpoint = cursor.fetchone()
    driver.commit()
    given = {name: value for name, value in driver.info.dsn_parameters.items() if f"{name}=" in driver.dsn}
    own = stack.enter_context(connect_postgres("", **given | {"password": driver.info.password}))
    own.execute(statements["take_standpoint"], standpoint)
    return backend_for(own)


def _duckdb(conn: Connection, wrapper: Any) -> Backend:
    from ppum_sql.backends.duck import Duck, translated

    with translated():
        driver = wrapper.execute("SELECT 1")  # answers with the connection that it wraps
    transaction = conn.get_transaction()
    return Duck(driver, transaction.rollback if transaction else None)


@contextmanager
def borrowed(given: object) -> Iterator[Backend]:
    """An open transaction is joined. Without one, a call commits, as on a driver's own connection."""
    with ExitStack() as stack:
        with _translated():
            bound = _bound(given)
            name, driver = bound.dialect.name, bound.dialect.driver
            if bound.dialect.is_async or not (name == "duckdb" or driver in ("psycopg", "psycopg2")):
                cause = f"The SQLAlchemy dialect {name}+{driver}{' for asyncio' * bound.dialect.is_async}"
                raise PpumError(
                    f"{cause} is not supported.", f"{_USE_PSYCOPG} or duckdb:///.", "bad_connection"
                )
            conn = stack.enter_context(bound.connect()) if isinstance(bound, Engine) else bound
            held: Any = conn.connection.driver_connection
            if name == "duckdb":
                db = _duckdb(conn, held)
            else:
                if (
                    conn is not bound
                ):  # a listener may have left a transaction open, which the pool would roll back
                    held.commit()
                db = _psycopg(conn, held) if driver == "psycopg" else _psycopg2(conn, held, stack)
        yield db
