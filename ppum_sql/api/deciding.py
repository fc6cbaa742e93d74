"""From a checked job to edits: mine, pick the secrets, plan, and see what else the plan changes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppum_sql.api.preflight import Job, note_low
from ppum_sql.backends import Backend
from ppum_sql.hiding.planner import plan
from ppum_sql.mining.explosion import longest_that_fits
from ppum_sql.mining.table import TableMiner
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.plan import Goal, Outcome
from ppum_sql.model.search import Search
from ppum_sql.model.source import MostFrequent, MostValuable
from ppum_sql.progress import stage
from ppum_sql.store.columns import Family
from ppum_sql.store.edits import Edits, preview, stage_edits
from ppum_sql.store.history import exports_holding
from ppum_sql.store.lines import WorkingCopy, working_copy
from ppum_sql.store.measure import measured, occurrences
from ppum_sql.store.reader import TableReader
from ppum_sql.store.replay import replay

_FLOAT_DIGITS = {Family.REAL: 6, Family.DOUBLE: 15}


@dataclass(frozen=True)
class Decision:
    copy: WorkingCopy
    edits: Edits
    outcome: Outcome  # `after` is the plan's forecast until the written table is measured


def _best(rule: MostFrequent | MostValuable, high: PatternSet, job: Job, findings: Findings) -> PatternSet:
    eligible = high.take((high.lengths >= 2) & ~high.among(job.protect))
    if isinstance(rule, MostFrequent):
        eligible = eligible.ranked(eligible.support)
    if eligible.size < rule.k:
        message = f"Only {eligible.size:,} high patterns have two or more items, not {rule.k:,}."
        findings.add(
            "warning", "too_few_patterns", message, "Lower the threshold to find more.", eligible.size
        )
    return eligible.take(np.arange(min(rule.k, eligible.size)))


def decide(db: Backend, job: Job, findings: Findings) -> Decision:
    request, items, layout = job.request, job.items, job.items.layout
    assert job.threshold is not None
    assert job.sensitive is not None
    miner = TableMiner(TableReader(db, items), request.kind, request.client, floor=max(job.least // 2, 1))
    search = Search(request.kind, job.least, request.max_length, budget=request.budget)
    with stage("Mining the patterns to keep"):
        if isinstance(job.sensitive, PatternSet):
            high, search = longest_that_fits(miner, search)
            high, sensitive = high.ranked(), job.sensitive
        else:  # an automatic limit must not narrow what is secret
            high = miner(search).ranked()
            sensitive = _best(job.sensitive, high, job, findings)
    with stage("Reading the baskets that hold sensitive patterns"):
        copy = working_copy(db, items, sensitive, job.history.pending, job.history.frozen)
        start, origins = replay(db, copy, job.history)
        sensitive = measured(db, items, copy.layout(db), sensitive)
    note_low(db, job, sensitive, findings)
    goal = Goal(
        search=search,
        high=high,
        sensitive=sensitive,
        protect=job.protect,
        threshold=job.threshold.scaled(items.places),
        total=job.base,
        start=start,
        hide_supersets=request.hide_supersets,
        max_length=request.max_length,
        digits=_FLOAT_DIGITS.get(layout.qty.family) if layout.qty else None,
        describe=lambda patterns, index: items.describe(patterns.take(np.array([index])))[0],
        blame=lambda stuck: exports_holding(db, layout, job.history, occurrences(db, items, layout, stuck)),
    )
    while True:
        planned = plan(copy.lines, goal, request.tuning, miner)
        miner.release()
        edits = stage_edits(db, copy, planned.units, origins)
        high_after, fitting = _high_after(db, job, copy, edits, goal.search)
        if fitting.max_length == goal.search.max_length:
            break
        goal = replace(goal, search=fitting, high=high.take(high.lengths <= (fitting.max_length or 0)))
    new = high_after.take(~high_after.among(high) & ~high_after.among(planned.sensitive))
    if goal.search.max_length != request.max_length:
        message = f"The high patterns exceed the budget, so those up to length {goal.search.max_length} were protected."
        findings.add(
            "note", "length_limited", message, "Misses Cost covers only these. Every secret is hidden."
        )
    if planned.sensitive.size > sensitive.size:
        planned = replace(planned, sensitive=measured(db, items, copy.layout(db), planned.sensitive))
    after = planned.sensitive._replace(utility=planned.sensitive_after)
    return Decision(
        copy, edits, Outcome(goal.search, planned, measured(db, items, layout, new), new.utility, after)
    )


def _high_after(
    db: Backend, job: Job, copy: WorkingCopy, edits: Edits, search: Search
) -> tuple[PatternSet, Search]:
    """The edited table's high patterns, if any can be new. That takes a negative utility."""
    if not edits.listed or not (copy.lines.unit_utility < 0).any():
        return PatternSet.of([]), search
    reader = TableReader(db, job.items, preview(db, copy, edits))
    with stage("Mining for new patterns"):
        found, fitting = longest_that_fits(TableMiner(reader, search.kind, job.request.client), search)
    return found.ranked(), fitting
