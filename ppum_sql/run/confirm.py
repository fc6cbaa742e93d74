"""Having SQL, with no kernel, find every secret hidden in the edited rows, and as planned."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.errors import some
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Measure
from ppum_sql.model.periods import Scope
from ppum_sql.model.plan import Effects
from ppum_sql.progress import stage
from ppum_sql.release.edits import not_as_planned
from ppum_sql.run.decide import Decision
from ppum_sql.run.groups import confirm_groups
from ppum_sql.run.periods import confirm_periods, note_periods
from ppum_sql.run.preflight import Job
from ppum_sql.run.write import Written
from ppum_sql.source.measure import measured, rules
from ppum_sql.source.survey import share_base, total_utility


def confirm(db: Backend, job: Job, decision: Decision, written: Written, findings: Findings) -> Effects:
    items, plan, given = job.items, decision.plan, job.options.required_threshold()
    with stage("Confirming the hiding in SQL"):
        after = measured(db, replace(items, layout=written.priced), written.priced, plan.sensitive)
        periods, total = None, 0
        if decision.divided and decision.by_stratum is not None:
            edited = written.table, written.priced, written.whole
            periods = confirm_periods(db, job, decision.divided, plan.sensitive, decision.by_stratum, edited)
            if not np.array_equal(
                periods.after.figures[decision.divided.periods.index(Scope.RELEASE)], after.utility
            ):
                raise not_as_planned("its periods do not add up")
        if given.is_share:
            total = int(periods.by_stratum[:-1].sum()) if periods else share_base(db, items, written.whole)
        threshold = given.scaled(items.places).at(total)
        if not periods and (high := after.utility >= threshold).any():
            raise not_as_planned(f"{some(items.describe(after.take(high)))} is still high")
        if threshold != plan.threshold or not np.array_equal(after.utility, plan.sensitive_after):
            raise not_as_planned("its utilities differ")
        if (limit := job.options.tuning.max_lift) is not None and not periods and decision.listed:
            listed = after.take(np.arange(decision.listed))
            if above := rules(db, items, written.table, listed).above(Fraction(limit)):
                raise not_as_planned(
                    f"the lift of {some(items.describe(listed.take(np.array(above))))} is too high"
                )
        groups = None
        if decision.groups:
            left, rows = periods.by_stratum if periods else np.array([total]), (written.table, written.priced)
            groups = confirm_groups(db, job, decision.divided, decision.groups, plan.sensitive, rows, left)
        if job.options.in_place:  # where a trigger or rule may have changed other rows
            if not given.is_share or job.options.kind.measure is Measure.SUPPORT:
                total = total_utility(db, items, written.whole)
            if total != items.total - decision.edits.removed:
                raise not_as_planned("its total utility differs")
        totals = decision.ledger.confirmed(db, items, written.whole) if decision.ledger else ({}, {})
    effects = Effects(
        decision.search,
        plan,
        decision.new,
        decision.new_after,
        after,
        decision.listed,
        totals,
        periods,
        groups,
    )
    if decision.divided and (found := effects.every_period):
        note_periods(job, decision.divided, job.group_secrets.secrets.after(plan.sensitive), found, findings)
    return effects
