"""A run's periods: measuring them before the edits, and having SQL confirm each afterwards."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from itertools import compress
from math import ceil
from typing import NamedTuple

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.errors import option, some
from ppum_sql.model.arrays import Bools, Int64s, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.lift import Rules
from ppum_sql.model.periods import Confirmed, Periods, Scope, lifts_above
from ppum_sql.release.edits import not_as_planned
from ppum_sql.release.handovers.held import Held, held_by
from ppum_sql.release.handovers.strata import Strata
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.run.preflight import Job
from ppum_sql.source.layout import Layout


class Divided(NamedTuple):
    """A source that has several periods, or a history."""

    strata: Strata
    periods: Periods
    held: Held


def divide(db: Backend, job: Job, strata: Strata, copy: WorkingCopy, secrets: PatternSet) -> Divided:
    """`secrets` are as measured in the source."""
    items, lineage, measures = job.items, job.history.lineage, strata.measures(db)
    held, (baskets, totals) = held_by(db, lineage), measures.sizes(items, items.layout)

    def held_figures(patterns: PatternSet) -> Int64s:
        amounts = (held.figures.get(text, 0) for text in items.describe(patterns))
        return np.array([ceil(amount * 10**items.places) for amount in amounts], np.int64)

    def is_late(patterns: PatternSet) -> Bools:
        counts = (held.hidden_in[text] for text in items.describe(patterns))
        return np.array([count < max(held.handovers, 1) for count in counts], np.bool_)

    periods = Periods(
        listed=strata.periods(),
        is_new=np.array(strata.is_new),
        of_lines=measures.of_lines(items.layout, copy.table, len(copy.lines.offsets) - 1),
        baskets=baskets,
        totals=totals,
        threshold=job.options.required_threshold().scaled(items.places),
        held=held_figures,
        held_total=int(held.total * 10**items.places),
        is_late=is_late,
        excuses=any(strata.is_new) or bool(_said_before(job)),  # else there is nothing left to hide it in
        secrets=secrets,
    )
    return Divided(strata, periods, held)


def _said_before(job: Job) -> list[str]:
    return [f.message for run in job.history.lineage[-1:] for f in run.findings if f.code == "already_out"]


def lifts_by_period(
    periods: Periods, rules: Callable[[Bools], Rules], limit: Fraction, secrets: int
) -> tuple[Bools, Bools]:
    """Shape (periods, secrets): where a lift exceeds the limit, and where instead it is out already."""
    above, is_out = np.zeros((2, len(periods.listed), secrets), np.bool_)
    for n, scope, within in periods.lift_periods():
        if scope is not Scope.RELEASE or periods.excuses:
            is_out[n] = lifts_above(rules(within & ~periods.is_new), limit, scope)
        above[n] = lifts_above(rules(within), limit, scope) & ~is_out[n]
    return above, is_out


def confirm_periods(
    db: Backend,
    job: Job,
    divided: Divided,
    secrets: PatternSet,
    before: Int64s,
    edited: tuple[Layout, Layout, Layout],
) -> Confirmed:
    """`before` has the secrets' figures in the source, by stratum. `edited` is as in `Written`."""
    (strata, periods, _), (table, priced, whole), items = divided, edited, job.items
    measures = strata.measures(db)
    figures = measures.figures(replace(items, layout=priced), priced, secrets)
    baskets, totals = measures.sizes(items, whole)
    after = periods.levels(secrets, figures, totals)
    exposed, lift_is_out = after.exposed, np.zeros_like(after.is_out)
    if (limit := job.options.tuning.max_lift) is not None and periods.secrets.size:
        rules, listed = measures.rules(items, table, periods.secrets), periods.secrets.size
        above, lift_is_out[:, :listed] = lifts_by_period(periods, rules, Fraction(limit), listed)
        exposed[:, :listed] |= above
    for period, which in zip(periods.listed, exposed, strict=True):
        if which.any():
            raise not_as_planned(f"{some(items.describe(secrets.take(which)))} is exposed in {period.name}")
    if strata.some_are_gone:
        totals[-1] = max(periods.held_total - totals[~periods.is_new].sum(), 0)
        before = np.vstack([before[:-1], after.figures[-1] - figures.sum(axis=0)])
    members = periods.members.astype(np.int64)
    return Confirmed(
        periods.listed, members @ baskets, members @ totals, members @ before, after, lift_is_out, totals
    )


def _note_what_is_out(
    job: Job, divided: Divided, secrets: PatternSet, found: Confirmed, findings: Findings
) -> None:
    names = job.group_secrets.items.describe(secrets)
    # An amount is shared among ever more periods, so one that has left was judged by the share that it had then.
    is_share = divided.periods.threshold.is_share
    counts = np.array([is_share or period.scope in (Scope.RELEASE, Scope.HELD) for period in found.periods])
    is_out = (found.after.is_out & counts[:, None]) | found.lift_is_out
    if out := list(compress(names, is_out.any(axis=0))):
        places = [p.name for p in compress(found.periods, is_out.any(axis=1)) if p.scope is Scope.PERIOD]
        opening = f"Baskets that were handed over expose {some(out, 3)}"
        findings.add(
            "note"
            if any(said.partition(": see ")[0].rstrip(".") == opening for said in _said_before(job))
            else "warning",
            "already_out",
            f"{opening}{f': see {some(places, 3)}' * bool(places)}.",
            "That is already out, and no edit can take it back. The new baskets hide it, and that fall may show.",
            len(out),
        )
    groups = job.group_secrets.secrets
    is_member = groups.are_members(secrets)  # its group's name tells
    unknown = [name for name in compress(names, ~is_member) if not divided.held.hidden_in[name]]
    if unknown and divided.strata.some_are_gone:
        message = (
            f"Baskets that have left the source were handed over before {some(unknown, 3)} was a secret."
        )
        remedy = "It may be already out: mine the earlier exports to see. It is hidden in the new baskets."
        findings.add("warning", "already_out", message, remedy, len(unknown))


def note_periods(
    job: Job, divided: Divided, secrets: PatternSet, found: Confirmed, findings: Findings
) -> None:
    """Say what no edit can take back, and where earlier handovers leave the new baskets too little room."""
    names, after = job.group_secrets.items.describe(secrets), found.after
    _note_what_is_out(job, divided, secrets, found, findings)
    if divided.periods.threshold.is_share or not divided.strata.has_history:
        return
    new = divided.periods.index(Scope.NEW)
    fair = after.thresholds[-1] * (found.totals[new] / max(found.totals[-1], 1))
    is_squeezed = (after.thresholds[-1] - after.handed[-1] < fair) & ~after.is_out[-1]
    if squeezed := list(compress(names, is_squeezed & (after.figures[new] < found.before[new]))):
        findings.add(
            "warning",
            "threshold_used_up",
            f"Earlier handovers leave little of the threshold, so {some(squeezed, 3)} drops in the new baskets.",
            f"A drop can give a secret away. Give {option(f'min_{job.options.kind.measure}')} as a share.",
            len(squeezed),
        )
