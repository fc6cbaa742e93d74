"""The PostgreSQL back end, on psycopg 3."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, ClassVar, TypeGuard

import numpy as np
import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.postgres import register_default_adapters
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row
from psycopg.types.array import register_all_arrays

from ppum_sql.backends.base import (
    Access,
    Arrays,
    Backend,
    Dtypes,
    Row,
    Staged,
    StaleSnapshotError,
    commit_unknown,
    refusal,
)
from ppum_sql.backends.postgres_bytes import copied_lines, parsed, split
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError, some

if TYPE_CHECKING:
    import pyarrow as pa

_SHARED_TYPES = r"smallint|integer|bigint|boolean|uuid|decimal\(\d+,\d+\)"
_TYPES = {"bool": "BOOLEAN", "int32": "INTEGER", "int64": "BIGINT", "str": "TEXT"}
_HASHES = {np.int32: "hashint4", np.int64: "hashint8", np.str_: "hashtext"}
_ROWS_WORTH_A_WORKER = 200_000
_BLOCK_BYTES = 160_000_000  # each block is a scan, and the server holds two at once
_MOST_SCANS = 8  # beyond this, it is quicker to scan once and have the rows sorted into blocks
_TYPICAL_KEY_BYTES = 16


@contextmanager
def translated() -> Iterator[None]:
    """Turn the driver's errors into ours."""
    try:
        yield
    except psycopg.Error as error:
        details = [error.diag.message_primary or str(error), error.diag.message_detail]
        raise refusal(": ".join(filter(None, details))) from error


@cache
def _default_adapters() -> AdaptersMap:
    adapters = AdaptersMap(types=psycopg.postgres.types)
    register_default_adapters(adapters)
    register_all_arrays(adapters)
    return adapters


class _Cursor(psycopg.RawCursor[Row]):
    """A loader that the caller has registered, such as `FloatLoader`, could round our sums."""

    @property
    def adapters(self) -> AdaptersMap:
        return _default_adapters()


class Postgres(Backend):
    """Inside the caller's transaction a run is a savepoint, and the settings that it needs are put back."""

    engine = "postgres"
    temp_schema = ("pg_temp",)
    row_ids = ("tableoid", "ctid")  # a ctid alone is not unique across partitions
    has_roles = locks_tables = hashes_cheaply = True
    opens_several = reads_files = False
    max_name_bytes = 63
    types_from_scratch: ClassVar = {
        _SHARED_TYPES + "|date": r"\g<0>",
        "u?tinyint": "smallint",
        "usmallint": "integer",
        "uinteger": "bigint",
        "ubigint|u?hugeint|bignum": "numeric",
        "double": "double precision",
        "float": "real",
        "blob": "bytea",
        "time(_ns)?": "time",
        "timestamp(_m?s|_ns)?": "timestamp",
        "timestamp with time zone|timestamptz_ns": "timestamptz",
        ".*": "text",
    }
    types_to_scratch: ClassVar = {
        _SHARED_TYPES: r"\g<0>",
        "double precision": "double",
        "real": "float",
        r"time(\(\d\))? without time zone": "time",
        ".*": "varchar",
    }
    closer_types: ClassVar = {
        r"numeric(\(.*\))?|money": "numeric",
        "date": "date",
        r"interval[\w ()]*": "interval",
        r"timestamp(\(\d\))? without time zone": "timestamp",
        r"timestamp(\(\d\))? with time zone": "timestamp with time zone",
    }

    def __init__(self, conn: psycopg.Connection[Any]) -> None:
        super().__init__()
        self.conn: psycopg.Connection[Any] = conn

    @staticmethod
    def accepts(conn: object) -> TypeGuard[psycopg.Connection[Any]]:
        return isinstance(conn, psycopg.Connection)

    def cursor(self) -> psycopg.RawCursor[Row]:
        """A cursor that ignores the caller's factories and adapters, and reads `%` as an ordinary character."""
        return _Cursor(self.conn, row_factory=tuple_row)

    def fold(self, name: str) -> str:
        return name

    def identity(self, database: str, schema: str, table: str) -> list[str]:
        return [re.sub(r"^pg_temp_\d+$", "pg_temp", schema), table]

    @contextmanager
    def _transaction(self, access: Access) -> Iterator[None]:
        status = self.conn.info.transaction_status
        if status == TransactionStatus.INERROR:
            raise PpumError("The connection's transaction has failed.", "Roll it back.", "open_transaction")
        if not self.conn.closed and self.conn.info.parameter_status("client_encoding") == "SQL_ASCII":
            remedy = "Connect with client_encoding=UTF8, or whichever encoding its text is in."
            raise PpumError(
                "The connection's encoding is SQL_ASCII, which leaves text undecoded.",
                remedy,
                "bad_connection",
            )
        self.nested = status == TransactionStatus.INTRANS
        committing = False
        with translated():
            try:
                while not committing:
                    with self.conn.transaction(force_rollback=access is Access.READ):
                        if not self._begin(access):
                            self.all(self.sql("session.wait_for_turn"))
                            continue
                        with self._adjusted(), self._current():
                            yield
                        committing = True
            except psycopg.Error as error:
                if committing and self.conn.closed and not (self.nested or access is Access.READ):
                    raise commit_unknown(str(error)) from error
                raise

    @contextmanager
    def _adjusted(self) -> Iterator[None]:
        names, values, _ = map(list, zip(*self.all(self.sql("session.adjust_settings")), strict=True))
        yield
        if self.nested:
            self.all(self.sql("session.restore_settings", names=names, values=values))

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Discard the block's result, or its error, if it read a table that its snapshot cannot see whole.

        TRUNCATE, a rewrite and a swap of tables or partitions all hide rows from older snapshots. Which
        tables a view or predicate reads is known only afterwards, from the locks. A new start waits for none.
        """
        has_snapshot, failure = self.stable, None
        try:
            yield
        except PpumError as error:
            if self.conn.info.transaction_status != TransactionStatus.INTRANS:
                raise
            failure = error
        if has_snapshot and (names := [name for (name,) in self.all(self.sql("session.replaced_tables"))]):
            raise (PpumError if self.nested else StaleSnapshotError)(
                f"Another connection emptied or replaced {some(names)} after this transaction had begun.",
                "Nothing was changed. Try again, in a new transaction.",
                "concurrent_write",
            )
        if failure:
            raise failure

    def _begin(self, access: Access) -> bool:
        """Set the isolation and take our turn. A wait makes the snapshot stale, so it means a new start."""
        if not self.nested:
            self.execute(self.sql("session.see_commits" if access is Access.EDIT else "session.snapshot"))
        self.stable, self.has_temp = self.one(self.sql("session.abilities"))
        if access is Access.EDIT and self.stable:
            raise PpumError(
                "The open transaction's snapshot may miss rows that others have committed since.",
                "Commit first, or use READ COMMITTED, before editing in place.",
                "open_transaction",
            )
        if access in (Access.READ, Access.TEMP):
            return True
        if self.nested:
            self.all(self.sql("session.wait_for_turn"))
        return bool(self.one(self.sql("session.take_turn"))[0])

    def execute(self, statement: Sql) -> int:
        text, values = statement.render()
        with translated(), self.cursor() as cursor:
            return cursor.execute(text, values, prepare=False, binary=True).rowcount

    def all(self, query: Sql) -> list[Row]:
        text, values = query.render()
        with translated(), self.cursor() as cursor:
            return cursor.execute(text, values, prepare=False).fetchall()

    def try_query(self, query: Sql) -> None:
        # Binary results need the extended protocol, which refuses several statements in one text.
        with translated(), self.conn.transaction():
            self.execute(query)

    def temp(self, query: Sql) -> Sql:
        """Unlogged if there is a place for it, since no parallel worker can read a temporary table.

        It is never committed, so no other session sees it.
        """
        if places := self.all(self.sql("session.work_place")):
            ((schema, session),) = places
            table = ident(schema, f"ppum_work_{session}_{len(self._temps)}")
            self.execute(self.sql("session.create_unlogged", table=table, query=query))
            self._temps.append(table)
        else:
            table = super().temp(query)
        self.analyze(table)
        return table

    def analyze(self, table: Sql) -> None:
        self.execute(self.sql("session.analyze", table=table))

    def blocks(self, query: Sql, columns: Dtypes, rows: int, is_scan: bool = False) -> Generator[Arrays]:
        narrow, wide = (
            [name for name in columns if columns[name] is dtype] for dtype in (np.int32, np.int64)
        )
        numbers = {name: np.dtype(columns[name]) for name in [*wide, *narrow]}
        senders = [self.sql("session.send_int64", column=ident(name)) for name in wide]
        for high, low in zip_longest(narrow[::2], narrow[1::2]):  # each call allocates
            pair = {"column": ident(high)} | ({"low": ident(low)} if low else {})
            senders.append(self.sql("session.send_two_int32" if low else "session.send_int32", **pair))
        record = np.dtype([(name, dtype.newbyteorder(">")) for name, dtype in numbers.items()])
        first = next(iter(columns))
        keys = Sql() if first in numbers else self.sql("session.send_key", column=ident(first))
        block = partial(self.sql, query=query, packed=joined(senders, " || "), keys=keys, first=ident(first))
        # string_agg is not parallel before PostgreSQL 16, but the branches of a UNION ALL are.
        lanes = 2 if is_scan and rows > _ROWS_WORTH_A_WORKER else 1
        size = _BLOCK_BYTES // (record.itemsize + (0 if first in numbers else _TYPICAL_KEY_BYTES))
        parts = max(lanes, 1 << (rows // size).bit_length())
        part = partial(
            block,
            "session.block",
            hash=trusted(_HASHES[columns[first]]),
            type=trusted(_TYPES[np.dtype(columns[first]).name]),
            parts=trusted(parts),
        )
        queries = (
            joined((part(part=trusted(start + lane)) for lane in range(lanes)), " UNION ALL ")
            for start in range(0, parts, lanes)
        )
        for statement in (
            queries if parts <= _MOST_SCANS else [block("session.blocks", size=trusted(size // 8 + 1))]
        ):
            with translated(), self.cursor() as cursor:
                for data, *texts in cursor.stream(*statement.render(), binary=True):
                    if data:
                        found = np.frombuffer(data, record)
                        arrays: Arrays = {name: found[name].astype(dtype) for name, dtype in numbers.items()}
                        yield arrays | {first: split(texts[0])} if texts else arrays

    def batches(self, query: Sql) -> Generator[pa.RecordBatch]:
        text, values = self.sql("bulk.copy_out", query=query).render()
        assert not values, "COPY takes no bound values"
        with translated(), self.cursor() as cursor, cursor.copy(text):
            for lines in copied_lines(self.conn.pgconn):
                yield from parsed(lines, len(cursor.description or ())).to_batches()

    def insert_rows(self, table: Sql, names: Sequence[str], blocks: Iterable[pa.RecordBatch]) -> int:
        from pyarrow import BufferOutputStream, csv

        count, statement = 0, self.sql("bulk.copy_in", table=table, columns=joined(map(ident, names)))
        with translated(), self.cursor() as cursor, cursor.copy(statement.render()[0]) as copy:
            for block in blocks:
                lines = BufferOutputStream()
                csv.write_csv(block, lines, csv.WriteOptions(include_header=False))
                copy.write(memoryview(lines.getvalue()).cast("B"))
                count += len(block)
        return count

    def stage(self, **columns: Staged) -> Sql:
        arrays = []
        for values in columns.values():
            if isinstance(values, np.ndarray):
                literal = "{" + repr(values.tolist())[1:-1] + "}"  # far quicker than adapting a list
                arrays.append(fill("CAST({v} AS {t}[])", v=literal, t=trusted(_TYPES[values.dtype.name])))
            else:
                arrays.append(fill("CAST({v} AS TEXT[])", v=list(values)))
        return self.sql("session.staged", arrays=joined(arrays), names=joined(map(ident, columns)))

    @contextmanager
    def guard(self, table: Sql, columns: Sequence[Sql]) -> Iterator[None]:
        self.execute(self.sql("session.lock", table=table))
        self.stable = True
        yield
