"""Whether a run's secrets are hidden in each of its periods, in a table that has the release's baskets."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from itertools import zip_longest

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.errors import some
from ppum_sql.model.arrays import Bools, Int64s, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.lift import Rules
from ppum_sql.model.periods import Scope, lifts_above
from ppum_sql.model.result import AlreadyOut, Status
from ppum_sql.records.periods import StoredPeriods
from ppum_sql.release.handovers.measures import ByStratum
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import rules, statuses
from ppum_sql.source.naming.groups import Groups
from ppum_sql.source.naming.members import members_in


def exposed_periods(
    measures: ByStratum,
    stored: StoredPeriods,
    items: Items,
    whole: Layout,
    patterns: PatternSet,
    present: Bools,
) -> list[list[str]]:
    """For each secret, the periods that expose it. `items.layout` has at least the rows of the secrets' items.

    Each basket is in the period that the run found for it, and each period has the threshold that it had then.
    """
    options, figures = stored.run.options or {}, np.zeros((stored.size, patterns.size), np.int64)
    figures[:, present] = measures.figures(items, items.layout, patterns.take(present))
    listed = np.flatnonzero(present[: options.get("listed")] if options.get("max_lift") else [])
    rules = measures.rules(items, whole, patterns.take(listed)) if len(listed) else None
    own = stored.of_secrets(slice(patterns.size))
    return exposing(own, items.places, lambda within: figures[within].sum(axis=0), rules, listed)


def exposing(
    stored: StoredPeriods,
    scale: int,
    figures: Callable[[Bools], Int64s],
    rules: Callable[[Bools], Rules] | None,
    listed: Int64s,
) -> list[list[str]]:
    """From the secrets' `figures` in any strata, with `scale` decimal places, and the `rules` of those `listed`."""
    options = stored.run.options or {}
    places: list[list[str]] = [[] for _ in stored.figures.T]
    for n, period in enumerate(stored.periods):
        if period.scope is Scope.RELEASE:
            continue
        within = np.isin(np.arange(stored.size), period.strata)
        amounts = [Fraction(figure, 10**scale) for figure in figures(within).tolist()]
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


def exposed_groups(
    db: Backend,
    groups: Groups,
    whole: Layout,
    least: int,
    limit: Fraction | None,
    scope: Scope,
    by_stratum: tuple[ByStratum, StoredPeriods] | None,
) -> tuple[list[Status], list[list[str]]]:
    """The group secrets' statuses against the threshold `least`, and the periods that expose each."""
    items, patterns = groups.items, groups.secrets.patterns
    members = members_in(
        db, items, items.layout, groups.secrets, by_stratum[0].strata if by_stratum else None
    )
    counted = rules(db, items, whole, patterns)
    best = patterns._replace(
        utility=members.best(members.itemsets.utility, patterns.size), support=counted.support
    )
    found = statuses(groups.names(), best, least, items.places)
    for index in np.flatnonzero(lifts_above(counted, limit, scope)) if limit else ():
        found[index] = found[index]._replace(hidden=False)
    if by_stratum is None:
        return found, []
    measures, stored = by_stratum
    return found, exposing(
        stored.of_secrets(slice(-patterns.size, None)),
        items.places,
        lambda within: members.best(members.within(within), patterns.size),
        measures.rules(items, whole, patterns) if limit else None,
        np.arange(patterns.size),
    )
