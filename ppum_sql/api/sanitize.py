"""`sanitize` and `sanitize_sequences`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ppum_sql.api.arguments import checked_budget, optional_count, sequence_kind, threshold_for
from ppum_sql.api.preflight import Request
from ppum_sql.api.running import run
from ppum_sql.errors import PpumError, whole_number
from ppum_sql.model.arrays import Kind
from ppum_sql.model.budget import Budget
from ppum_sql.model.plan import Tuning
from ppum_sql.model.result import Result
from ppum_sql.model.source import Listed, Sensitive, SequenceSource, Source, TableName
from ppum_sql.model.threshold import Amount, exact

MAX_COVER = 1_000_000
MAX_EFFORT = 10_000


def sanitize(
    conn: object,
    sensitive: Sensitive,
    min_utility: Amount,
    *,
    source: Source = Source(),
    into: TableName | None = None,
    in_place: bool = False,
    dry_run: bool = False,
    strategy: str = "optimize",
    cover: int = 20,
    seed: int | None = None,
    effort: float = 1.0,
    max_length: int | None = None,
    protect: Listed = (),
    hide_supersets: bool = False,
    fresh: bool = False,
    budget: Budget = Budget(),
    client: Any = None,
) -> Result:
    """Lower quantities until no sensitive itemset reaches `min_utility`, losing as few others as possible.

    `sensitive` is a list of itemsets, the name of a table (itemset_id, item), `MostFrequent(k)` or
    `MostValuable(k)`. The release goes `into` a new table, by default `<table>_sanitized`; `in_place` edits
    the source with a journal for `undo`; `dry_run` writes nothing. Nothing is committed unless SQL finds
    every sensitive itemset hidden in the written table.

    `cover` sinks each sensitive itemset among that many others below the threshold, and 0 hides minimally.
    `protect` lists itemsets that must stay high. `fresh` ignores the releases handed over before.
    """
    return _sanitize(Kind.ITEMSETS, min_utility, locals())


def sanitize_sequences(
    conn: object,
    sensitive: Sensitive,
    *,
    min_support: Amount | None = None,
    min_utility: Amount | None = None,
    source: SequenceSource = SequenceSource(),
    into: TableName | None = None,
    in_place: bool = False,
    dry_run: bool = False,
    strategy: str = "optimize",
    cover: int = 20,
    seed: int | None = None,
    effort: float = 1.0,
    max_length: int | None = None,
    protect: Listed = (),
    hide_supersets: bool = False,
    fresh: bool = False,
    budget: Budget = Budget(),
    client: Any = None,
) -> Result:
    """Hide sequential patterns: by `min_support`, deleting events, or by `min_utility`, lowering them too.

    A sequence is a list of elements, as in `[("a",), ("b", "c")]`. The options are those of `sanitize`.
    """
    threshold = min_support if min_utility is None else min_utility
    return _sanitize(sequence_kind(min_support, min_utility), threshold, locals())


def _tuning(strategy: object, cover: object, seed: object, effort: object) -> Tuning:
    if (factor := exact(effort)) is None or not 0 < factor <= MAX_EFFORT:
        raise PpumError(
            f"effort is {effort!r}.", f"Give a number above 0, up to {MAX_EFFORT:,}.", "bad_argument"
        )
    if whole_number(cover, "cover", 0) > MAX_COVER:
        raise PpumError(f"cover is {cover!r}.", f"Give at most {MAX_COVER:,}.", "bad_argument")
    chosen_seed = None if seed is None else whole_number(seed, "seed", 0)
    return Tuning(str(strategy), whole_number(cover, "cover", 0), chosen_seed, float(factor))


def _sanitize(kind: Kind, threshold: object, given: dict[str, Any]) -> Result:
    threshold_for(kind, threshold)
    if given["sensitive"] is None:
        raise PpumError("`sensitive` is None.", "Name the patterns to hide.", "bad_patterns")
    for flag in ("in_place", "dry_run", "hide_supersets", "fresh"):
        if not isinstance(given[flag], bool | np.bool_):
            raise PpumError(f"{flag} is {given[flag]!r}.", "Give True or False.", "bad_argument")
    request = Request(
        kind=kind,
        sensitive=given["sensitive"],
        threshold=threshold,
        source=given["source"],
        into=given["into"],
        in_place=bool(given["in_place"]),
        protect=given["protect"],
        fresh=bool(given["fresh"]),
        writes=not given["dry_run"],
        tuning=_tuning(given["strategy"], given["cover"], given["seed"], given["effort"]),
        max_length=optional_count(given["max_length"], "max_length"),
        hide_supersets=bool(given["hide_supersets"]),
        budget=checked_budget(given["budget"]),
        client=given["client"],
    )
    return run(given["conn"], request)
