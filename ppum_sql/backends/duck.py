"""The DuckDB back end."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, ClassVar, TypeGuard

import duckdb
import numpy as np

from ppum_sql.backends.base import (
    BLOCK_ROWS,
    Access,
    Arrays,
    Backend,
    Dtypes,
    Row,
    Staged,
    commit_unknown,
    refusal,
)
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError

if TYPE_CHECKING:
    import pyarrow as pa

IS_BEFORE_2 = duckdb.__version__.startswith("1.")
_MANY_ROWS = 150_000_000  # about where sorting a table takes more than `_MEMORY`
_MEMORY, _MEMORY_PER_THREAD = 3 * 10**9, 500 * 10**6
_UNITS = {"GiB": 2**30, "TiB": 2**40}
_TYPES = {"bool": "BOOLEAN", "int32": "INTEGER", "int64": "BIGINT", "object": "TEXT", "str": "TEXT"}


@contextmanager
def translated() -> Iterator[None]:
    """Turn the driver's errors into ours."""
    try:
        yield
    except duckdb.Error as error:
        raise refusal(str(error)) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from error
        raise


def _as_arrow(arrays: Arrays) -> pa.Table:
    """DuckDB 1.x fails on a long array of objects that are mostly None."""
    import pyarrow as pa

    return pa.table({n: pa.array(a, pa.string() if a.dtype == object else None) for n, a in arrays.items()})


class Duck(Backend):
    """DuckDB has no savepoints and no table locks, and any error aborts the open transaction."""

    engine = "duckdb"
    temp_schema = ("temp", "main")
    row_ids = ("rowid",)
    has_roles = locks_tables = hashes_cheaply = False
    opens_several = reads_files = True
    max_name_bytes = math.inf
    # An enumeration's type would carry values that no row holds.
    types_from_scratch: ClassVar = {r".*(enum\(|variant).*": "varchar", ".*": r"\g<0>"}
    types_to_scratch = types_from_scratch
    closer_types: ClassVar = {"u?hugeint": "DECIMAL(38,0)"}  # Parquet would hold it as a float

    def __init__(self, conn: duckdb.DuckDBPyConnection, roll_back: Callable[[], None] | None = None) -> None:
        """`roll_back` ends the caller's transaction so that its owner knows. Only with it may a call write there."""
        super().__init__()
        self.conn: duckdb.DuckDBPyConnection = conn
        self._roll_back = roll_back
        self._staged: list[str] = []

    @staticmethod
    def accepts(conn: object) -> TypeGuard[duckdb.DuckDBPyConnection]:
        return isinstance(conn, duckdb.DuckDBPyConnection)

    def sql(self, statement: str, /, **fragments: object) -> Sql:
        triggers = super().sql("session.no_triggers" if IS_BEFORE_2 else "session.triggers")
        return super().sql(statement, triggers=triggers, **fragments)

    def fold(self, name: str) -> str:
        return name.encode().lower().decode()  # ASCII letters only

    def identity(self, database: str, schema: str, table: str) -> list[str]:
        """The current database may be opened under any name."""
        return [part.lower() for part in ("" if database == self.database else database, schema, table)]

    @contextmanager
    def _transaction(self, access: Access) -> Iterator[None]:
        probe = self.sql("session.transaction_id")
        self.nested = self._is_in_transaction()
        joins = self.nested and access in (Access.WRITE, Access.EDIT)
        if joins and not self._roll_back:
            raise PpumError(
                "The DuckDB connection has an open transaction, and DuckDB has no savepoints to protect it.",
                "Commit or roll back first.",
                "open_transaction",
            )
        try:
            with translated():
                if not self.nested:
                    self.conn.begin()
                yield
                self._unstage()
                if not self.nested:
                    self.all(probe)  # commit() would discard an aborted transaction silently
                    try:
                        self.conn.commit()
                    except duckdb.FatalException as error:  # as when the checkpoint after it fails
                        raise commit_unknown(str(error)) from error
        except BaseException as error:
            if joins and self._roll_back:
                self._roll_back()
                if isinstance(error, PpumError):
                    error.remedy += " DuckDB has no savepoints, so your whole transaction was rolled back."
            elif self.nested and isinstance(error, PpumError) and not self._answers(probe):
                error.remedy = "DuckDB has aborted your open transaction: roll it back and repeat its work."
            with suppress(duckdb.Error, PpumError):
                if self.nested:
                    self._drop_temps()
                    self._unstage()
                else:
                    self.conn.rollback()
            self._staged.clear()
            raise

    @contextmanager
    def transaction(self, access: Access) -> Iterator[None]:
        with self._frugal(), super().transaction(access):
            yield

    def _is_in_transaction(self) -> bool:
        probe = self.sql("session.transaction_id")
        return self.one(probe) == self.one(probe)

    @contextmanager
    def _frugal(self) -> Iterator[None]:
        """With a large table in a file, DuckDB would fill most of the machine's memory. A user's own limit stays."""
        with ExitStack() as restoring:
            if self.one(self.sql("session.most_rows"))[0] > _MANY_ROWS and not self._is_in_transaction():
                limit, threads, held = self.one(self.sql("session.memory"))
                with duckdb.connect() as fresh:
                    default, _, _ = Duck(fresh).one(self.sql("session.memory"))
                wanted = max(_MEMORY, _MEMORY_PER_THREAD * threads) + held
                amount, unit = limit.split()
                if limit == default and float(amount) * _UNITS.get(unit, 0) > wanted:
                    with suppress(PpumError):  # the settings may be locked
                        self.execute(self.sql("session.limit_memory", limit=f"{wanted}B"))
                        restoring.callback(self._answers, self.sql("session.reset_memory"))
                        restoring.callback(self._answers, self.sql("session.limit_memory", limit=limit))
            yield

    def _answers(self, query: Sql) -> bool:
        with suppress(PpumError):
            return bool(self.all(query))
        return False

    def _unstage(self) -> None:
        while self._staged:
            self.conn.unregister(self._staged.pop())

    def execute(self, statement: Sql) -> int:
        rows = self.all(statement)
        return int(rows[0][0]) if rows else 0

    def all(self, query: Sql) -> list[Row]:
        with translated():
            return self.conn.execute(*query.render()).fetchall()

    def try_query(self, query: Sql) -> None:
        text, _ = query.render()
        with translated():
            if len(self.conn.extract_statements(text)) != 1:
                raise refusal("it holds several statements")
            self.conn.sql(text)  # binds without running

    def blocks(self, query: Sql, columns: Dtypes, rows: int, is_scan: bool = False) -> Generator[Arrays]:
        casts = joined(
            fill("CAST({name} AS {type})", name=ident(name), type=trusted(_TYPES[np.dtype(dtype).name]))
            for name, dtype in columns.items()
        )
        with closing(self.batches(self.sql("session.select", columns=casts, query=query))) as batches:
            for batch in batches:
                yield {
                    n: batch[i] if t is np.str_ else batch[i].to_numpy()
                    for i, (n, t) in enumerate(columns.items())
                }

    def batches(self, query: Sql) -> Generator[pa.RecordBatch]:
        text, values = query.render()
        with translated():
            try:
                with self.conn.sql(text, params=values).arrow(BLOCK_ROWS) as reader:
                    yield from reader
            except OSError as error:  # how Arrow reports an engine's error in mid-stream
                raise refusal(str(error)) from error

    def insert_rows(self, table: Sql, names: Sequence[str], blocks: Iterable[pa.RecordBatch]) -> int:
        count, columns = 0, joined(map(ident, names))
        for block in blocks:
            with translated():
                self.conn.register(
                    "ppum_incoming", block.rename_columns([f"c{n}" for n in range(len(names))])
                )
            count += self.execute(self.sql("bulk.insert", table=table, columns=columns))
            self.conn.unregister("ppum_incoming")
        return count

    def analyze(self, table: Sql) -> None:
        """DuckDB keeps its statistics as it writes."""

    def stage(self, **columns: Staged) -> Sql:
        arrays = {
            name: np.ascontiguousarray(values) if isinstance(values, np.ndarray) else np.array(values, object)
            for name, values in columns.items()
        }
        view = f"ppum_staged_{len(self._staged)}"
        with translated():
            self.conn.register(view, _as_arrow(arrays) if IS_BEFORE_2 else arrays)
        self._staged.append(view)
        casts = joined(
            fill("CAST({name} AS {type}) AS {name}", name=ident(name), type=trusted(_TYPES[array.dtype.name]))
            for name, array in arrays.items()
        )
        return self.sql("session.staged", columns=casts, view=ident(view))

    @contextmanager
    def guard(self, table: Sql, columns: Sequence[Sql]) -> Iterator[None]:
        self.execute(self.sql("session.pin_row_ids", table=table, column=columns[0]))
        if table.render()[0].startswith('"temp".'):
            yield
            return
        contents = self.sql("session.contents", table=table, columns=joined(columns))
        before = self.one(contents)

        def is_as_committed() -> bool:
            with translated(), self.conn.cursor() as outside, suppress(duckdb.CatalogException):
                return outside.execute(*contents.render()).fetchall() == [before]
            return False

        if self.nested and not is_as_committed():
            cause = "The open transaction sees other rows than are committed, so another writer could go unnoticed."
            raise PpumError(cause, "Commit before editing in place.", "open_transaction")
        yield
        if not is_as_committed():
            raise PpumError(
                "Another connection changed the table during the run.",
                "Nothing was changed. Stop other writers and try again.",
                "concurrent_write",
            )
