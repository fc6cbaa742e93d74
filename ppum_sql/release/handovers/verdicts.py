"""Whether a run's secrets are hidden in each of its periods, in a table that has the release's baskets."""

from __future__ import annotations

from fractions import Fraction
from itertools import zip_longest

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.errors import some
from ppum_sql.model.arrays import Bools, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.periods import Scope, lifts_above
from ppum_sql.model.result import AlreadyOut, Status
from ppum_sql.records.periods import StoredPeriods
from ppum_sql.release.handovers.measures import ByStratum
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout


def exposed_periods(
    db: Backend, stored: StoredPeriods, items: Items, whole: Layout, patterns: PatternSet, present: Bools
) -> list[list[str]]:
    """For each secret, the periods that expose it. `items.layout` has at least the rows of the secrets' items.

    Each basket is in the period that the run found for it, and each period has the threshold that it had then.
    """
    options, size = stored.run.options or {}, 1 + max(max(p.strata, default=0) for p in stored.periods)
    measures = ByStratum(db, stored.strata(db, whole), size)
    places: list[list[str]] = [[] for _ in present]
    figures = np.zeros((size, patterns.size), np.int64)
    figures[:, present] = measures.figures(items, items.layout, patterns.take(present))
    listed = np.flatnonzero(present[: options.get("listed")] if options.get("max_lift") else [])
    rules = measures.rules(items, whole, patterns.take(listed)) if len(listed) else None
    for n, period in enumerate(stored.periods):
        if period.scope is Scope.RELEASE:
            continue
        within = np.isin(np.arange(size), period.strata)
        amounts = [Fraction(figure, 10**items.places) for figure in figures[within].sum(axis=0).tolist()]
        if period.scope is Scope.HELD:
            gone = (stored.figures[n] - stored.figures[n - 1]).tolist()
            amounts = [amount + stored.amount(more) for amount, more in zip(amounts, gone, strict=True)]
        high = [a >= stored.amount(limit) for a, limit in zip(amounts, stored.thresholds[n], strict=True)]
        exposed = np.array(high, np.bool_) & ~stored.is_out[n]
        if rules and period.scope is not Scope.HELD:
            above = lifts_above(rules(within), Fraction(options["max_lift"]), period.scope)
            exposed[listed] |= above & ~stored.lift_is_out[n, listed]
        for index in np.flatnonzero(exposed).tolist():
            places[index].append(period.name)
    return places


def with_periods(
    found: list[Status], stored: StoredPeriods, places: list[list[str]], findings: Findings
) -> list[Status]:
    """The secrets' statuses in the whole table, given the periods that expose each."""
    n, judged = stored.index(Scope.RELEASE), []
    for status, is_excused, high_in in zip_longest(found, stored.is_out[n] | stored.lift_is_out[n], places):
        if high_in and (status.hidden or is_excused):
            message = f"{status.pattern} is exposed in {some(high_in, 3)}."
            findings.add("note", "exposed_period", message, "", len(high_in))
            judged.append(status._replace(hidden=False))
        else:
            judged.append(AlreadyOut(*status) if is_excused and not status.hidden else status)
    findings += [finding for finding in stored.run.findings if finding.code == "already_out"]
    return judged
