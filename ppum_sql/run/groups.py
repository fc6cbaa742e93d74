"""A run's group secrets: which members the planner must see, and having SQL confirm all of them afterwards.

A member that could reach a threshold is planned as a secret of its own. No edit can make any other high, so
those are only measured. A group secret's own figure is that of its best member.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.errors import PpumError, some
from ppum_sql.model.arrays import Bools, Int64s, Lines, PatternSet, count_in, owners
from ppum_sql.model.kind import Measure
from ppum_sql.model.lift import Rules
from ppum_sql.model.periods import Columns, Levels, Period, Periods, Scope
from ppum_sql.model.plan import GroupEffects
from ppum_sql.release.edits import not_as_planned
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.run.periods import Divided, lifts_by_period
from ppum_sql.run.preflight import Job
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import rules
from ppum_sql.source.naming.members import Members, members_in

MAX_OCCURRENCES = 5_000_000  # of member itemsets, in all baskets together
_ERRORS = 4.0  # standard errors by which a member's support must exceed its share: chance gives 1 in 30,000


class InSource(NamedTuple):
    """The group secrets before any edit."""

    members: Members
    rules: Rules


def _periods(job: Job, divided: Divided | None, baskets: int = 0) -> Periods:
    """As they apply to members, which are not listed. An undivided table is one period."""
    none, one = PatternSet.of([]), np.ones(1, np.int64)
    if divided:
        return replace(divided.periods, secrets=none, is_late=lambda members: np.ones(members.size, np.bool_))
    return Periods(
        listed=[Period(Scope.RELEASE, "the release", (0,))],
        of_lines=np.zeros(baskets, np.int64),
        is_new=one > 0,
        baskets=one,
        totals=one * job.total,
        threshold=job.options.required_threshold().scaled(job.items.places),
        held=lambda members: members.utility,
        held_total=0,
        is_late=lambda members: np.zeros(members.size, np.bool_),
        excuses=False,
        secrets=none,
    )


def measure_groups(db: Backend, job: Job, copy: WorkingCopy) -> InSource:
    """The members are counted first, since a few large baskets can hold very many."""
    lines, groups = copy.lines, job.group_secrets.secrets
    is_first = np.diff(owners(lines.offsets) * lines.n_items + lines.items, prepend=-1) != 0
    counts = [
        np.prod(
            [count_in(lines.offsets, is_first & np.isin(lines.items, own)) for own in groups.terms(n)],
            0,
            float,
        ).sum()
        for n in range(groups.size)
    ]
    if sum(counts) > MAX_OCCURRENCES:
        worst = job.group_secrets.names()[int(np.argmax(counts))]
        raise PpumError(
            f"The groups' members meet in {sum(counts):,.0f} ways in the baskets, above all in {worst}."
            f" The limit is {MAX_OCCURRENCES:,}.",
            "Narrow the groups, or use fewer in one secret.",
            "too_large",
        )
    members = members_in(db, job.items, copy.layout(db), groups, job.strata.table if job.strata else None)
    return InSource(members, rules(db, job.group_secrets.items, job.items.layout, groups.patterns))


def _least_totals(job: Job, periods: Periods, lines: Lines, start: Int64s, secrets: PatternSet) -> Int64s:
    """By stratum, what is left if every line goes that any plan could touch."""
    worth, totals = lines.units * lines.unit_utility, periods.totals.copy()
    may_go = np.isin(lines.items, job.group_secrets.secrets.with_members(secrets).items)
    may_go = (may_go | job.options.hide_supersets | (worth < 0).any()) & lines.editable | (
        start != lines.units
    )
    if job.options.kind.measure is Measure.SUPPORT:
        np.subtract.at(totals, periods.of_lines, count_in(lines.offsets, ~may_go) == 0)
    else:
        np.subtract.at(totals, periods.of_lines[owners(lines.offsets)], np.maximum(worth, 0) * may_go)
    return totals


def _standing_out(job: Job, members: Members) -> Bools:
    """Those that have far more of their secret's occurrences than their items' sales explain."""
    itemsets, groups, rows = members.itemsets, job.group_secrets.secrets, job.items.rows.astype(float)
    sales = np.array([np.prod([rows[own].sum() for own in groups.terms(n)]) for n in range(groups.size)])
    share = np.multiply.reduceat(rows[itemsets.items], itemsets.offsets[:-1]) / sales[members.secret]
    expected = share * np.bincount(members.secret, itemsets.support)[members.secret]
    # The square root of a count has a standard error of a half.
    return np.asarray(np.sqrt(itemsets.support) > np.sqrt(expected + 1) + _ERRORS / 2)


def planned_members(
    job: Job, members: Members, lines: Lines, start: Int64s, secrets: PatternSet, divided: Divided | None
) -> PatternSet:
    """Beside `secrets`: those that could be high in some period and, for `max_lift`, those that stand out."""
    periods = _periods(job, divided, len(lines.offsets) - 1)
    least = _least_totals(job, periods, lines, start, secrets)
    chosen = _standing_out(job, members) & bool(job.options.max_lift)
    # A period's part of an amount is least if only its own total falls.
    slack = 1 if periods.threshold.is_share else min(max(least.sum(), 0) / max(periods.totals.sum(), 1), 1)
    for some_members, reach in members.tables(members.reach, len(least)):
        levels = periods.levels(members.itemsets.take(some_members), reach, least)
        is_part = np.array([[period.scope not in (Scope.RELEASE, Scope.HELD)] for period in periods.listed])
        lowest = np.where(is_part, (levels.thresholds * slack).astype(np.int64), levels.thresholds)
        chosen[some_members] |= (levels.figures >= np.clip(lowest, 1, levels.thresholds)).any(axis=0)
    found = members.itemsets.take(chosen).distinct()[0]
    return found.take(~found.among(secrets)).ranked()


def _best(
    job: Job, periods: Periods, members: Members, totals: Int64s, planned: PatternSet
) -> tuple[Levels, PatternSet]:
    """The levels of each secret's best member, and the members that are exposed though they were not planned."""
    size = job.group_secrets.secrets.size
    absent = replace(periods, held=lambda patterns: patterns.utility)
    best = absent.levels(job.group_secrets.secrets.patterns, np.zeros((len(totals), size), np.int64), totals)
    exposed = np.zeros(members.itemsets.size, np.bool_)
    for some_members, figures in members.tables(members.figure, len(totals)):
        levels, secret = (
            periods.levels(members.itemsets.take(some_members), figures, totals),
            members.secret[some_members],
        )
        np.maximum.at(best.figures.T, secret, levels.figures.T)
        exposed[some_members] = levels.exposed.any(axis=0)
    found = members.itemsets.take(exposed)
    # The planned ones are confirmed as any secret is, so one of them that is still high was out already.
    return best._replace(is_out=best.figures >= best.thresholds), found.take(~found.among(planned))


def confirm_groups(
    db: Backend,
    job: Job,
    divided: Divided | None,
    source: InSource,
    planned: PatternSet,
    edited: tuple[Layout, Layout],
    totals: Int64s,
) -> GroupEffects:
    """`edited` is the table and its priced rows, as in `Written`. `totals` are its own, by stratum."""
    groups, periods, (table, priced) = job.group_secrets, _periods(job, divided), edited
    patterns, names = groups.secrets.patterns, groups.names()
    after = members_in(
        db,
        replace(job.items, layout=priced),
        priced,
        groups.secrets,
        job.strata.table if job.strata else None,
    )
    levels, exposed = _best(job, periods, after, totals, planned)
    if exposed.size:
        raise not_as_planned(f"the member {some(job.items.describe(exposed))} is still high")
    if divided:
        within = divided.strata.measures(db).rules(groups.items, table, patterns)
        counted = within(np.ones_like(periods.is_new))
    else:
        counted = rules(db, groups.items, table, patterns)

        def within(_: Bools) -> Rules:
            return counted

    lift_is_out = np.zeros_like(levels.is_out)
    if (limit := job.options.tuning.max_lift) is not None:
        above, lift_is_out = lifts_by_period(periods, within, Fraction(limit), patterns.size)
        if above.any():
            raise not_as_planned(f"the lift of {names[int(above.any(axis=0).argmax())]} is too high")
    before, was = source
    unplanned = ~after.itemsets.among(planned) & (not periods.threshold.is_share)
    return GroupEffects(
        names=names,
        before=patterns._replace(
            utility=before.best(before.itemsets.utility, patterns.size), support=was.support
        ),
        after=patterns._replace(
            utility=after.best(after.itemsets.utility, patterns.size), support=counted.support
        ),
        rules_before=was,
        rules_after=counted,
        periods=Columns(_best(job, periods, before, periods.totals, planned)[0].figures, levels, lift_is_out),
        excused=(levels.is_out | lift_is_out)[periods.index(Scope.RELEASE)],
        unplanned=after.itemsets.take(unplanned),
        unplanned_new=after.within(periods.is_new)[unplanned],
    )
