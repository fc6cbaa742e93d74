"""What the rest of the package may ask of a database."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from enum import Enum, auto
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppum_sql.backends.text import Sql, fill, ident, templates, trusted
from ppum_sql.errors import PpumError

if TYPE_CHECKING:
    import pyarrow as pa

Row = tuple[Any, ...]
Dtype = type[np.int32] | type[np.int64] | type[np.str_]
Dtypes = Mapping[str, Dtype]
Arrays = dict[str, Any]
Staged = NDArray[np.integer] | NDArray[np.bool_] | Sequence[str | None]

P = ParamSpec("P")
T = TypeVar("T")

BLOCK_ROWS = 2**19
_RESTARTS = 4  # a reload replaces a few tables at most, each of which can cost one


class Access(Enum):
    """What a transaction is for."""

    READ = auto()  # one snapshot; nothing is kept
    TEMP = auto()  # as READ, but it makes or drops temporary tables that outlast it
    WRITE = auto()  # one snapshot; one writing transaction of this package at a time
    EDIT = auto()  # as WRITE, but it sees all that was committed before it locks a user's table


class Backend(ABC):
    """A thin wrapper around the caller's connection. Every statement runs inside `transaction`."""

    conn: Any
    engine: ClassVar[str]  # names the folder of its statements in sql/
    temp_schema: ClassVar[tuple[str, ...]]
    row_ids: ClassVar[tuple[str, ...]]  # the system columns that together identify a stored row
    has_roles: ClassVar[bool]  # tables have owners and grants, which a new table of the same name would lack
    locks_tables: ClassVar[bool]  # `guard` keeps writers out, and does not only notice them
    hashes_cheaply: ClassVar[bool]  # hashing each of a row's texts costs less than joining them
    opens_several: ClassVar[bool]  # a name of two parts may start with a database as well as with a schema
    reads_files: ClassVar[bool]  # a view may read Parquet files, and then a scratch DuckDB can run it too
    max_name_bytes: ClassVar[float]  # a longer name would be cut short

    # Files are handled in a scratch DuckDB. These map a pattern for a type to a type; the first match counts.
    types_from_scratch: ClassVar[Mapping[str, str]]
    types_to_scratch: ClassVar[Mapping[str, str]]  # one that holds every value
    closer_types: ClassVar[Mapping[str, str]]  # a better one there, if it holds a column's values

    def __init__(self) -> None:
        self.nested = False  # the caller has a transaction open, so nothing is committed here
        self.stable = True  # every statement sees the same snapshot
        self.has_temp = True  # temporary tables can be created
        self.origin: object = None  # what `connect.opened` takes to reach this database again
        self._temps: list[Sql] = []

    def sql(self, statement: str, /, **fragments: object) -> Sql:
        """The statement `topic.name` from `sql/`, filled in."""
        topic, name = statement.split(".")
        return fill(templates(self.engine, topic)[name], **fragments)

    @cached_property
    def database(self) -> str:
        """The name of the current database."""
        return str(self.one(self.sql("tables.database"))[0])

    def one(self, query: Sql) -> Row:
        """The only row of a query."""
        (row,) = self.all(query)
        return row

    def mapping(self, query: Sql) -> dict[Any, Any]:
        """A query of two columns, as a dict."""
        return {row[0]: row[1] for row in self.all(query)}

    def execute_each(self, query: Sql) -> None:
        """Run the statements that a query of one column writes."""
        for (statement,) in self.all(query):
            self.execute(trusted(statement))

    def temp(self, query: Sql) -> Sql:
        """Copy a query's rows into a table that is dropped before the transaction ends."""
        table = ident(*self.temp_schema, f"ppum_work_{len(self._temps)}")
        self.execute(self.sql("tables.create_temp", table=table, query=query))
        self._temps.append(table)
        return table

    def kept(self, query: Sql) -> Sql:
        """As `temp` where that is allowed; on a read-only connection, the query as a subquery."""
        return self.temp(query) if self.has_temp else fill("({query})", query=query)

    def clustered(self, query: Sql, column: Sql) -> Sql:
        """A query over a `temp` copy, in which the rows that have one value of a column are found without a scan."""
        table = self.temp(self.sql("tables.sorted", query=query, column=column))
        self.execute(self.sql("session.index", table=table, column=column))
        return self.sql("tables.select", columns=trusted("*"), table=table)

    def once(self, query: Sql) -> Sql:
        """A query for the same rows, which are worked out only once if they can be `kept`."""
        return self.sql("tables.select", columns=trusted("*"), table=self.kept(query))

    @contextmanager
    def transaction(self, access: Access) -> Iterator[None]:
        """All or nothing, with the connection left as it was found."""
        self._temps = []
        with self._transaction(access):
            yield
            self._drop_temps()

    def _drop_temps(self) -> None:
        while self._temps:
            self.execute(self.sql("tables.drop", table=self._temps.pop()))

    @abstractmethod
    def fold(self, name: str) -> str:
        """Equal for two quoted names exactly when the engine takes them for one."""

    @abstractmethod
    def identity(self, database: str, schema: str, table: str) -> list[str]:
        """What makes two tables the same one in any session. It is stored, so it never changes."""

    @abstractmethod
    def _transaction(self, access: Access) -> AbstractContextManager[None]: ...

    @abstractmethod
    def execute(self, statement: Sql) -> int:
        """Run a statement and return the number of rows that it changed."""

    @abstractmethod
    def all(self, query: Sql) -> list[Row]:
        """A query's rows as tuples."""

    @abstractmethod
    def try_query(self, query: Sql) -> None:
        """Raise `PpumError` if the engine rejects a query, and leave the transaction usable."""

    @abstractmethod
    def blocks(self, query: Sql, columns: Dtypes, rows: int, is_scan: bool = False) -> Generator[Arrays]:
        """Stream about `rows` rows of integer columns without NULLs, in no promised order.

        `is_scan` says that the query only filters and looks up, so that running it in parts wastes little.
        Neighbouring rows that agree on the first column stay together. That one may be text, and then comes
        as an Arrow array of opaque bytes. No other statement may run until the stream is exhausted or closed.
        """

    def arrays(self, query: Sql, columns: Dtypes, rows: int) -> Arrays:
        """As `blocks`, all at once."""
        blocks = [{name: np.zeros(0, dtype) for name, dtype in columns.items()}]
        blocks += [
            {name: values.copy() for name, values in b.items()} for b in self.blocks(query, columns, rows)
        ]
        return {name: np.concatenate([block[name] for block in blocks]) for name in columns}

    @abstractmethod
    def batches(self, query: Sql) -> Generator[pa.RecordBatch]:
        """Stream a query's rows in order, perhaps as text. No other statement may run until the stream ends."""

    @abstractmethod
    def insert_rows(self, table: Sql, names: Sequence[str], blocks: Iterable[pa.RecordBatch]) -> int:
        """Append blocks to the named columns, in order, and count the rows. Text is cast to the column's type."""

    @abstractmethod
    def analyze(self, table: Sql) -> None:
        """Give the planner statistics on a table that has just been filled."""

    @abstractmethod
    def stage(self, **columns: Staged) -> Sql:
        """A subquery over the given columns, valid until the transaction ends."""

    @abstractmethod
    def guard(self, table: Sql, columns: Sequence[Sql]) -> AbstractContextManager[None]:
        """Keep other writers off a table, or fail on leaving the block if one has got through."""


def refusal(message: str) -> PpumError:
    """An engine's error as ours, without the excerpt of our statement that DuckDB appends."""
    cause = " ".join(message.split("\n\nLINE ")[0].split())
    return PpumError(
        f"The database refused a statement: {cause.removesuffix('.')}.",
        "Nothing was changed. Remove the cause and try again.",
        "database_error",
    )


def commit_unknown(message: str) -> PpumError:
    return PpumError(
        f"The connection failed during COMMIT, so the outcome is unknown: {message.splitlines()[0].rstrip('.')}.",
        "Either everything was written or nothing. Connect again, and see `runs` or the table before you repeat it.",
        "commit_unknown",
    )


class StaleSnapshotError(PpumError):
    """A table was replaced after the transaction's snapshot was taken. Nothing was kept, and a new start will do."""


def restarting(call: Callable[P, T]) -> Callable[P, T]:
    """Repeat a call whose transaction turns out to have seen less than its tables hold."""

    @wraps(call)
    def patient(*arguments: P.args, **keywords: P.kwargs) -> T:
        for _ in range(_RESTARTS):
            with suppress(StaleSnapshotError):
                return call(*arguments, **keywords)
        return call(*arguments, **keywords)

    return patient
