"""`sanitize`, `sanitize_sequences` and `check`, whose arguments after the connection are those of `Options`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import wraps
from inspect import signature
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar, cast

from ppum_sql.api.connecting import Frames, reading
from ppum_sql.backends.connect import Mode
from ppum_sql.model.findings import Finding
from ppum_sql.model.kind import Shape
from ppum_sql.model.result import Result
from ppum_sql.run import story
from ppum_sql.run.options import Options, SequenceOptions

if TYPE_CHECKING:
    import pyarrow as pa

P = ParamSpec("P")
T = TypeVar("T")


def _taking(
    gather: Callable[P, Options],
) -> Callable[[Callable[[object, Options], T]], Callable[Concatenate[object, P], T]]:
    """Give a function the parameters of an `Options` class, for callers, type checkers and `help` alike."""

    def decorate(function: Callable[[object, Options], T]) -> Callable[Concatenate[object, P], T]:
        @wraps(function)
        def call(conn: object, *arguments: P.args, **keywords: P.kwargs) -> T:
            return function(conn, gather(*arguments, **keywords))

        own = signature(function)
        parameters = [own.parameters["conn"], *signature(gather).parameters.values()]
        vars(call)["__signature__"] = own.replace(parameters=parameters)
        return cast("Callable[Concatenate[object, P], T]", call)

    return decorate


@dataclass(frozen=True, repr=False)
class _Call:
    """What a result needs to find its rows again."""

    origin: object
    ended_at: datetime
    options: Options
    frames: Frames

    def to_arrow(self, result: Result, related: str | None, accept: Sequence[str]) -> pa.Table:
        from ppum_sql.api.arrow import to_arrow  # imports the file formats

        return to_arrow(self.origin, result, self.options, self.frames, related, accept)


def _sanitized(conn: object, given: Options, shape: Shape) -> Result:
    mode: Mode = "read" if given.dry_run is True else "write"
    with reading(conn, mode, vars(given), shape) as (db, changed, frames):
        options = story.complete(replace(given, **changed), shape)
        result = story.sanitize(db, options)
    now = datetime.now(UTC).replace(tzinfo=None)
    return result.made_by(_Call(db.origin, now, options, frames if options.dry_run else Frames()))


@_taking(Options)
def sanitize(conn: object, options: Options) -> Result:
    """Edit rows until no sensitive itemset reaches `min_utility`, losing as few other itemsets as possible.

    `sensitive` is a list of itemsets, the name of a table (itemset_id, item), `MostFrequent(k)` or
    `MostValuable(k)`. The release goes `into` a new table, by default `<table>_sanitized`; `in_place` edits
    the source with a journal for `undo`; `dry_run` writes nothing. Nothing is committed unless SQL finds
    every sensitive itemset hidden in the written table.

    `min_support` hides frequent itemsets instead. `max_lift` also caps each sensitive itemset's lift.
    `keep_totals` moves lines to other baskets and deletes none: True, or the expressions that those must share.
    `cover` sinks each sensitive itemset among that many others below the threshold, and 0 hides minimally.
    `protect` lists itemsets that must stay high. `name` says whose release it is. The secrets of
    that name's handovers stay hidden until `reveal` lists them, and `fresh` ignores those handovers.
    `only_new` leaves out the baskets that they had.
    """
    return _sanitized(conn, options, Shape.SET)


@_taking(SequenceOptions)
def sanitize_sequences(conn: object, options: Options) -> Result:
    """Hide sequential patterns: by `min_support`, deleting events, or by `min_utility`, lowering them too.

    A sequence is a list of elements, as in `[("a",), ("b", "c")]`. The options are those of `sanitize`.
    """
    return _sanitized(conn, options, Shape.SEQUENCE)


@_taking(Options)
def check(conn: object, options: Options) -> list[Finding]:
    """Everything that `sanitize` would refuse or warn of, all at once. Any argument may be left out.

    Nothing is written. The check is for sequences with a `SequenceSource`, or with `min_support` and no source
    where there is a table `events`. Where rows are fixed or moved, or patterns are protected, only a plan can
    tell whether the secrets can be hidden, so it makes one.
    """
    with reading(conn, "read", vars(options)) as (db, changed, _):
        return story.check(db, replace(options, **changed))
