"""From whatever a public function gets as its connection, and the frames among its arguments, to a back end."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import wraps
from inspect import signature
from itertools import count
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from ppum_sql.backends import Access, Backend
from ppum_sql.backends.connect import Mode, Private, opened
from ppum_sql.backends.frames import arrow_of, is_frame
from ppum_sql.backends.text import ident
from ppum_sql.errors import PpumError, option
from ppum_sql.model.kind import Shape
from ppum_sql.model.result import Result
from ppum_sql.model.source import RELATED_ROLES, AnySource, Related, SequenceSource, Source
from ppum_sql.records.runs import all_runs, numbered
from ppum_sql.source import catalog
from ppum_sql.source.resolving import table_name, with_table

if TYPE_CHECKING:
    import pyarrow as pa

P = ParamSpec("P")
T = TypeVar("T")

_PATTERNS = ("sensitive", "protect", "reveal")


def _is_frames(conn: object) -> bool:
    return is_frame(conn) or isinstance(conn, Mapping)


def _key_names(source: AnySource) -> set[str]:
    given = [getattr(source, field, None) for field in ("tid", "sid", "pos", "item", "profit_item")]
    given += [getattr(getattr(source, role), "key", None) for role in RELATED_ROLES]
    names = (name for one in given for name in (one if isinstance(one, list | tuple) else [one]))
    return {"item", *(name.strip('"').lower() for name in names if isinstance(name, str))}


class Frames:
    """The frames of one call, by the names of the tables that hold them while it lasts."""

    def __init__(self) -> None:
        self.tables: dict[str, pa.Table] = {}

    def _add(self, name: str, frame: object, source: AnySource) -> str:
        position = str(source.pos).lower() if isinstance(source, SequenceSource) else None
        self.tables[name] = arrow_of(frame, _key_names(source), position)
        return name

    def take_database(self, given: Any, source: AnySource) -> None:
        """A mapping has its names, and a single frame is the table that the source names."""
        for name, frame in given.items() if isinstance(given, Mapping) else [(table_name(source), given)]:
            if not (isinstance(name, str) and is_frame(frame)):
                raise PpumError(
                    f"The table {name!r} is a {type(frame).__name__}, not a frame."
                    if isinstance(name, str)
                    else f"A frame in the place of a connection needs a name, not a {type(name).__name__}.",
                    'Pass the lines as the connection, or tables by name: {"transactions": lines, "profits": prices}.',
                    "bad_connection",
                )
            self._add(name, frame, source)

    def named(self, db: Backend, arguments: Mapping[str, Any], source: AnySource) -> dict[str, Any]:
        """The arguments that hold frames, with names in their place. No name hides a table of the database."""

        def name_of(given: Any, role: str) -> Any:
            if not is_frame(given):
                return given
            if arguments.get("in_place") and role not in ("profits", *_PATTERNS):
                raise _never_edited()
            names = (f"{role}_{n}" if n > 1 else role for n in count(1))
            with db.transaction(Access.READ):
                free = next(n for n in names if n not in self.tables and not catalog.find_relation(db, n))
            return self._add(free, given, source)

        changed = {
            role: name_of(arguments[role], role) for role in _PATTERNS if is_frame(arguments.get(role))
        }
        if source is arguments.get("source"):
            related = {
                role: replace(given, table=name_of(given.table, role))
                for role in RELATED_ROLES
                if isinstance(given := getattr(source, role), Related)
            }
            lines = name_of(table_name(source), str(table_name(type(source)())))
            changes: dict[str, Any] = {"profits": name_of(source.profits, "profits"), **related}
            changed["source"] = replace(with_table(source, lines), **changes)
        return changed

    def write(self, db: Backend, temporary: bool) -> None:
        from ppum_sql.backends.scratch import scratch
        from ppum_sql.source.transfer import copy_in

        with scratch() as work, db.transaction(Access.TEMP):
            for name, table in self.tables.items():
                copy_in(db, ident(name), work, work.rows_of(table), temporary)

    @contextmanager
    def lent(self, db: Backend) -> Iterator[None]:
        """Hold the frames in temporary tables."""
        if self.tables:
            self.write(db, temporary=True)
        try:
            yield
        finally:
            for name in self.tables:
                with suppress(PpumError), db.transaction(Access.TEMP):  # a rollback may have taken it already
                    db.execute(db.sql("tables.drop", table=ident(*db.temp_schema, name)))


def _never_edited() -> PpumError:
    remedy = f"Leave out {option('in_place', True)}, and take the release from the result's `to_arrow()`."
    return PpumError("A frame cannot be edited in place.", remedy, "not_editable")


def _origin(conn: object) -> object:
    return conn.maker.origin if isinstance(conn, Result) else conn


def require_run(db: Backend, result: Result) -> None:
    """After a rollback, another run may have got the number of a result's."""
    if result.run_id is None:
        raise PpumError(
            "A dry run leaves no run.", f"Sanitize without {option('dry_run', True)}.", "no_such_run"
        )
    if numbered(all_runs(db), result.run_id).created_at > result.maker.ended_at:
        cause = f"This run was rolled back, and the database's run {result.run_id} is another."
        raise PpumError(cause, "Sanitize again.", "no_such_run")


@contextmanager
def reading(
    conn: object, mode: Mode, arguments: Mapping[str, Any], shape: Shape | None = None
) -> Iterator[tuple[Backend, dict[str, Any], Frames]]:
    """For a call that reads a source: the back end, the arguments to replace, and the frames that are lent to it."""
    source = arguments.get("source")
    if not isinstance(source, Source | SequenceSource):
        source = SequenceSource() if shape is Shape.SEQUENCE else Source()
    frames = Frames()
    with ExitStack() as stack:
        if _is_frames(conn):
            if arguments.get("in_place"):
                raise _never_edited()
            frames.take_database(conn, source)
            if (
                shape is None and arguments.get("source") is None and is_frame(conn)
            ):  # its key tells its shape
                (table,) = frames.tables.values()
                if SequenceSource().sid in table.column_names:
                    frames.take_database(table, SequenceSource())
            conn = Private()
        db = stack.enter_context(opened(_origin(conn), mode))
        changed = frames.named(db, arguments, source)
        if isinstance(conn, Private):  # the result's later calls find the tables there
            frames.write(db, temporary=False)
            frames = Frames()
        stack.enter_context(frames.lent(db))
        yield db, changed, frames


def connecting(mode: Mode) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Let a function whose first parameter is `conn` take every kind of connection. It gets a back end.

    A `Result` stands for its database, and for its run unless the call names another.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        parameters = signature(function)

        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> T:
            bound = parameters.bind_partial(*arguments, **keywords)
            given, conn = bound.arguments, bound.arguments.get("conn")
            if "source" in parameters.parameters:
                default = parameters.parameters["source"].default
                with reading(conn, mode, given, getattr(default, "shape", None)) as (db, changed, _):
                    given |= changed | {"conn": db}
                    return function(*bound.args, **bound.kwargs)
            if _is_frames(conn):
                remedy = "Pass the result of `sanitize`, or a database, in its place."
                raise PpumError(
                    "A frame is no database, and has no record of runs.", remedy, "bad_connection"
                )
            with opened(_origin(conn), mode) as db:
                is_chosen = any(given.get(name) is not None for name in ("run_id", "name"))
                if isinstance(conn, Result) and "run_id" in parameters.parameters and not is_chosen:
                    with db.transaction(Access.READ):
                        require_run(db, conn)
                    given["run_id"] = conn.run_id
                given["conn"] = db
                return function(*bound.args, **bound.kwargs)

        return call

    return decorate
