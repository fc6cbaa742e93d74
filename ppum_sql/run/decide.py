"""From a checked job to edits: mine, pick the secrets, plan, and see what else the plan changes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.hiding.whole import in_whole_lines
from ppum_sql.mining.explosion import longest_that_fits
from ppum_sql.model.arrays import Int64s, Lines, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.plan import Goal, Plan
from ppum_sql.model.search import Miner, Search, Searchable
from ppum_sql.model.source import MostFrequent, Rule
from ppum_sql.progress import stage
from ppum_sql.release.edits import Edits, preview
from ppum_sql.release.handovers.lasting import known_patterns, with_lasting
from ppum_sql.release.history import exports_holding, start_over
from ppum_sql.release.moves.totals import Ledger, ledger_of
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.run.groups import InSource
from ppum_sql.run.periods import Divided
from ppum_sql.run.preflight import Job, note_secrets
from ppum_sql.run.sight import foreseen, is_large, miner_of, rules_in, strengths_in
from ppum_sql.run.touched import Touched, read_touched
from ppum_sql.source.columns import Family
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import measured, occurrences, rules

if TYPE_CHECKING:
    from ppum_sql.auditing.look_alikes import Sight
    from ppum_sql.mining.table import TableMiner

_FLOAT_DIGITS = {Family.REAL: 6, Family.DOUBLE: 15}


@dataclass(frozen=True)
class Decision:
    copy: WorkingCopy
    edits: Edits
    plan: Plan
    search: Search  # the original threshold, and the length that Misses Cost covers
    new: PatternSet  # the other patterns that the edits make high; utility before
    new_after: Int64s
    listed: int  # how many of the plan's secrets were named or picked; the rest are members of groups, or supersets
    groups: InSource | None
    ledger: Ledger | None  # if lines are moved
    divided: Divided | None
    by_stratum: Int64s | None  # the figures of the plan's secrets in the source
    strengths: list[float]  # their lifts or confidences there
    sight: Sight | None  # of the release, if it follows from the source's arrays


def _search(job: Job) -> Search:
    options = job.options
    return Search(options.kind, job.threshold, options.max_length, budget=options.budget)


def _miner(db: Backend, job: Job, layout: Layout, **outlook: Any) -> TableMiner:
    return miner_of(db, job.items, layout, _search(job), job.options.client, **outlook)


def _source_miner(db: Backend, job: Job, foresees: bool) -> TableMiner:
    """Cover reaches down to half the threshold. The audit goes deeper, from a threshold that may have fallen."""
    from ppum_sql.auditing.look_alikes import floor_of, look_alikes_for  # this imports numba

    if not foresees:
        return _miner(db, job, job.items.layout, floor=max(job.threshold // 2, 1))
    spare = look_alikes_for(job.secrets.size if isinstance(job.secrets, PatternSet) else job.secrets.k)
    floor = floor_of(job.threshold // 2)
    return _miner(db, job, job.items.layout, floor=floor, spare=spare, counts_utilities=True)


def _best(rule: Rule, high: PatternSet, spared: PatternSet, findings: Findings) -> PatternSet:
    eligible = high.take((high.lengths >= 2) & ~high.among(spared))
    if isinstance(rule, MostFrequent):
        eligible = eligible.ranked(eligible.support)
    if eligible.size < rule.k:
        message = f"Only {eligible.size:,} high patterns have two or more items, not {rule.k:,}."
        findings.add(
            "warning", "too_few_patterns", message, "Lower the threshold to find more.", eligible.size
        )
    return eligible.take(np.arange(min(rule.k, eligible.size)))


def _high_and_secrets(
    db: Backend, job: Job, miner: Miner, findings: Findings
) -> tuple[Search, PatternSet, PatternSet]:
    search = _search(job)
    with stage("Mining the patterns to keep"):
        if isinstance(job.secrets, PatternSet):
            high, search = longest_that_fits(miner, search, int(job.secrets.lengths.max(initial=2)))
            return search, high.ranked(), job.secrets
        high = miner(search).ranked()  # an automatic limit must not narrow what is secret
        spared = PatternSet.join([job.protect, known_patterns(db, job.items, job.reveal)])
        return search, high, _best(job.secrets, high, spared, findings)


def chosen_secrets(db: Backend, job: Job) -> PatternSet:
    """The secrets, as measured in the source. Those of a rule have to be mined."""
    if isinstance(job.secrets, PatternSet):
        return measured(db, job.items, job.items.layout, job.secrets)
    return _high_and_secrets(db, job, _miner(db, job, job.items.layout), Findings())[2]


def _goal(
    db: Backend, job: Job, touched: Touched, miner: Searchable, search: Search, high: PatternSet
) -> Goal:
    options, items, layout = job.options, job.items, job.items.layout
    secrets, (rolled, groups, _) = touched.secrets, job.group_secrets
    periods, limited = touched.divided and touched.divided.periods, groups.after(secrets)
    if job.strata and periods and options.max_lift:
        periods = replace(periods, rules=job.strata.measures(db).rules(rolled, layout, limited))
    counted = None
    if options.max_lift and not periods:
        counted = (
            rules(db, rolled, layout, limited) if groups.size else rules_in(db, items, lambda: miner, secrets)
        )
    return Goal(
        search=search,
        high=high,
        sensitive=secrets,
        protect=job.protect,
        threshold=options.required_threshold().scaled(items.places),
        total=job.total,
        start=touched.start,
        hide_supersets=options.hide_supersets,
        max_length=options.max_length,
        digits=_FLOAT_DIGITS.get(layout.qty.family) if layout.qty else None,
        describe=lambda patterns, index: rolled.describe(patterns.take(np.array([index])))[0],
        blame=lambda stuck: exports_holding(db, layout, job.history, occurrences(db, rolled, layout, stuck)),
        rules=counted,
        twins=lambda: touched.twins(db, options.in_place),
        periods=periods,
        groups=groups,
        members=secrets.size - touched.listed,
    )


def _planned(job: Job, touched: Touched, goal: Goal, miner: Miner) -> Plan:
    from ppum_sql.hiding.planner import plan  # this imports numba

    def planner(lines: Lines, goal: Goal) -> Plan:
        return (touched.moving.plan if touched.moving else plan)(lines, goal, job.options.tuning, miner)

    lines = touched.copy.lines
    return in_whole_lines(lines, goal, planner) if job.whole else planner(lines, goal)


def _note_limits(job: Job, search: Search, edits: Edits, findings: Findings) -> None:
    if (length := search.max_length) != job.options.max_length:
        message = f"The high patterns exceed the budget, so those up to length {length} were protected."
        findings.add(
            "note", "length_limited", message, "Misses Cost covers only these. Every secret is hidden."
        )
    if job.options.groups is not None and (short := edits.updated + edits.deleted):
        message = (
            f"{short:,} rows were handed over lowered or deleted, and are so again. Their totals are short."
        )
        findings.add("warning", "totals_short", message, start_over(), short)


def decide(db: Backend, job: Job, findings: Findings) -> Decision:
    items = job.items
    # In place, a trigger may change further rows, so the audit reads the table as it has become.
    foresees = is_large(items) and not job.options.in_place and job.options.groups is None
    miner = _source_miner(db, job, foresees)
    search, high, secrets = _high_and_secrets(db, job, miner, findings)
    touched = read_touched(db, job, with_lasting(items, secrets, job.lasting, findings))
    members = (
        touched.secrets.size - touched.listed
        if touched.groups and touched.groups.rules.support.any()
        else None
    )
    note_secrets(db, items, touched.secrets, job.threshold, findings, members)
    copy, goal = touched.copy, _goal(db, job, touched, miner, search, high)
    while True:
        plan, high_after = _planned(job, touched, goal, miner), PatternSet.of([])
        edits = touched.staged(db, job, plan)
        if edits.moved or (edits.listed and (copy.lines.unit_utility < 0).any()):
            foresees = False
            miner.release()
            with stage("Mining for new patterns"):  # no other edits can make one
                high_after, search = longest_that_fits(_miner(db, job, preview(db, copy, edits)), search)
        if search.max_length == goal.search.max_length:
            break
        goal = replace(goal, search=search, high=high.take(high.lengths <= (search.max_length or 0)))
    _note_limits(job, search, edits, findings)
    new = high_after.take(~high_after.among(high) & ~high_after.among(plan.sensitive)).ranked()
    if plan.sensitive.size > touched.secrets.size:
        plan = replace(plan, sensitive=measured(db, items, copy.layout(db), plan.sensitive))
    with stage("Looking at the release as a recipient"):
        strengths = strengths_in(db, items, items.layout, miner, plan.sensitive)
        sight = foreseen(miner, items, copy.lines, plan, search) if foresees else None
    miner.release()
    strata, moving = job.strata, touched.moving
    return Decision(
        copy=copy,
        edits=edits,
        plan=plan,
        search=search,
        new=measured(db, items, items.layout, new),
        new_after=new.utility,
        listed=touched.listed,
        groups=touched.groups,
        ledger=ledger_of(db, copy, moving.baskets, plan) if moving and edits.moved else None,
        divided=touched.divided,
        by_stratum=strata.measures(db).figures(items, copy.layout(db), plan.sensitive) if strata else None,
        strengths=strengths,
        sight=sight,
    )
