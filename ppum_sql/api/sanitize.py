"""`sanitize` and `sanitize_sequences`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import islice
from typing import Any

import numpy as np

from ppum_sql.api.arguments import checked_budget, optional_count, sequence_kind, threshold_for
from ppum_sql.api.preflight import Request
from ppum_sql.api.running import run
from ppum_sql.errors import PpumError, option, whole_number
from ppum_sql.model.arrays import Kind
from ppum_sql.model.budget import Budget
from ppum_sql.model.findings import Findings
from ppum_sql.model.plan import Tuning
from ppum_sql.model.result import Result
from ppum_sql.model.source import Listed, Sensitive, SequenceSource, Source, TableName
from ppum_sql.model.threshold import Amount, exact
from ppum_sql.store.targets import MAX_ENTRIES

MAX_COVER = 1_000_000
MAX_EFFORT = 10_000
STRATEGIES = (
    ("optimize", "exact", "hhuif", "fputt", "msicf", "msu-mau", "msu-miu", "smau", "smiu", "fuld"),
    ("optimize", "greedy"),
)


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


def _tuning(kind: Kind, given: dict[str, Any]) -> Tuning:
    strategy, cover, seed, effort = (given.get(field.name, field.default) for field in fields(Tuning))
    if strategy not in (known := STRATEGIES[kind is not Kind.ITEMSETS]):
        cause = f"There is no strategy named {strategy!r} for {'itemsets' if kind is Kind.ITEMSETS else 'sequences'}."
        raise PpumError(cause, f"Choose one of {', '.join(known)}.", "unknown_strategy")
    if (factor := exact(effort)) is None or not 0 < factor <= MAX_EFFORT:
        remedy = f"Give a number above 0, up to {MAX_EFFORT:,}."
        raise PpumError(f"{option('effort')} is {effort!r}.", remedy, "bad_argument")
    if (places := whole_number(cover, option("cover"), 0)) > MAX_COVER:
        raise PpumError(f"{option('cover')} is {cover!r}.", f"Give at most {MAX_COVER:,}.", "bad_argument")
    return Tuning(
        str(strategy), places, None if seed is None else whole_number(seed, option("seed"), 0), float(factor)
    )


def request_for(kind: Kind, threshold: object, given: dict[str, Any], findings: Findings) -> Request:
    """The request that `given` arguments make. One that is unusable is among the findings, and left out."""
    flags = {flag: given.get(flag, False) for flag in ("in_place", "dry_run", "hide_supersets", "fresh")}
    for flag, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            findings.add("error", "bad_argument", f"{option(flag)} is {value!r}.", "Give True or False.")
    sensitive, protect = (  # a call that starts again reads them again
        list(islice(listed, MAX_ENTRIES + 1)) if isinstance(listed, Iterator) else listed
        for listed in (given["sensitive"], given.get("protect", ()))
    )
    switches: dict[str, Any] = {flag: bool(value) for flag, value in flags.items()}
    request = Request(
        kind, sensitive, threshold, given["source"], given.get("into"), protect=protect, **switches
    )
    with findings.catching():
        request = replace(request, tuning=_tuning(kind, given))
    with findings.catching():
        request = replace(request, max_length=optional_count(given.get("max_length"), "max_length"))
    with findings.catching():
        request = replace(request, budget=checked_budget(given.get("budget", Budget())))
    return replace(request, client=given.get("client"))


def _sanitize(kind: Kind, threshold: object, given: dict[str, Any]) -> Result:
    threshold_for(kind, threshold)
    if given["sensitive"] is None:
        raise PpumError(f"{option('sensitive')} is None.", "Name the patterns to hide.", "bad_patterns")
    findings = Findings()
    request = request_for(kind, threshold, given, findings)
    findings.raise_errors()
    return run(given["conn"], replace(request, writes=not request.dry_run))
