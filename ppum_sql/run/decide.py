"""From a checked job to edits: mine, pick the secrets, plan, and see what else the plan changes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.hiding.whole import in_whole_lines
from ppum_sql.mining.explosion import longest_that_fits
from ppum_sql.model.arrays import Int64s, Lines, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.plan import Goal, Plan
from ppum_sql.model.search import Miner, Search
from ppum_sql.model.source import MostFrequent, Rule
from ppum_sql.progress import stage
from ppum_sql.release.edits import Edits, preview, stage_edits
from ppum_sql.release.handovers.lasting import known_patterns, with_lasting
from ppum_sql.release.history import exports_holding, start_over
from ppum_sql.release.moves.staging import pending_moves, with_moves
from ppum_sql.release.moves.totals import Ledger, ledger_of
from ppum_sql.release.replay import replay
from ppum_sql.release.voids import find_voids, with_voids
from ppum_sql.release.working_copy import WorkingCopy, working_copy
from ppum_sql.run.moving import prepare_moves
from ppum_sql.run.periods import Divided, divide
from ppum_sql.run.preflight import Job, note_secrets
from ppum_sql.source.columns import Family
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import measured, occurrences, rules
from ppum_sql.source.reader import TableReader

_FLOAT_DIGITS = {Family.REAL: 6, Family.DOUBLE: 15}


@dataclass(frozen=True)
class Decision:
    copy: WorkingCopy
    edits: Edits
    plan: Plan
    search: Search  # the original threshold, and the length that Misses Cost covers
    new: PatternSet  # the other patterns that the edits make high; utility before
    new_after: Int64s
    listed: int  # how many of the plan's secrets were named or picked; the rest are their supersets
    ledger: Ledger | None  # if lines are moved
    divided: Divided | None
    by_stratum: Int64s | None  # the figures of the plan's secrets in the source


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
    options = job.options
    search = Search(options.kind, job.threshold, options.max_length, budget=options.budget)
    with stage("Mining the patterns to keep"):
        if isinstance(job.secrets, PatternSet):
            high, search = longest_that_fits(miner, search)
            return search, high.ranked(), job.secrets
        high = miner(search).ranked()  # an automatic limit must not narrow what is secret
        spared = PatternSet.join([job.protect, known_patterns(db, job.items, job.reveal)])
        return search, high, _best(job.secrets, high, spared, findings)


def chosen_secrets(db: Backend, job: Job) -> PatternSet:
    """The secrets, as measured in the source. Those of a rule have to be mined."""
    if isinstance(job.secrets, PatternSet):
        return measured(db, job.items, job.items.layout, job.secrets)
    from ppum_sql.mining.table import TableMiner

    miner = TableMiner(TableReader(db, job.items), job.options.kind, job.options.client)
    return _high_and_secrets(db, job, miner, Findings())[2]


def decide(db: Backend, job: Job, findings: Findings) -> Decision:
    from ppum_sql.hiding.planner import plan  # these import numba, which bad input need not wait for
    from ppum_sql.mining.table import TableMiner

    def miner_of(layout: Layout, floor: int | None = None) -> TableMiner:
        return TableMiner(TableReader(db, items, layout), options.kind, options.client, floor)

    def twins() -> Int64s:
        voided = voids.beside(copy.lines, np.ones(len(voids.lines), np.bool_)) if voids else False
        return np.where(voided, -1, copy.twins(db, options.in_place))

    options, items, layout = job.options, job.items, job.items.layout
    miner = miner_of(layout, max(job.threshold // 2, 1))  # cover reaches down to half the threshold
    search, high, secrets = _high_and_secrets(db, job, miner, findings)
    secrets = with_lasting(items, secrets, job.lasting, findings)
    with stage("Reading the baskets that hold sensitive patterns"):
        pending = pending_moves(db, layout, job.history)
        copy = working_copy(
            db, items, secrets, [*filter(None, [job.history.pending, pending])], job.history.frozen
        )
        start, origins = replay(db, copy, job.history)
        moves = options.groups is not None  # a sale cannot be moved without its void
        if (voids := find_voids(db, copy, job.history)) and (options.cover or moves):
            copy = replace(copy, lines=voids.fixing(copy.lines, moves))
        moving = prepare_moves(db, job, copy, pending, origins)
        secrets = measured(db, items, copy.layout(db), secrets)
    note_secrets(db, items, secrets, job.threshold, findings)
    divided = divide(db, job, job.strata, copy, secrets) if job.strata else None
    goal = Goal(
        search=search,
        high=high,
        sensitive=secrets,
        protect=job.protect,
        threshold=options.required_threshold().scaled(items.places),
        total=job.total,
        start=start,
        hide_supersets=options.hide_supersets,
        max_length=options.max_length,
        digits=_FLOAT_DIGITS.get(layout.qty.family) if layout.qty else None,
        describe=lambda patterns, index: items.describe(patterns.take(np.array([index])))[0],
        blame=lambda stuck: exports_holding(db, layout, job.history, occurrences(db, items, layout, stuck)),
        rules=rules(db, items, layout, secrets) if options.max_lift and not divided else None,
        twins=twins,
        periods=divided.periods if divided else None,
    )

    def planner(lines: Lines, goal: Goal) -> Plan:
        return (moving.plan if moving else plan)(lines, goal, options.tuning, miner)

    while True:
        planned = in_whole_lines(copy.lines, goal, planner) if job.whole else planner(copy.lines, goal)
        miner.release()
        edits, high_after = (
            stage_edits(db, copy, planned.units, origins, planned.moves.lines),
            PatternSet.of([]),
        )
        if voids:
            edits = with_voids(db, copy, edits, voids, planned.units, options.cover > 0)
        if moving and edits.moved:
            edits = with_moves(
                db, copy, edits, moving.baskets, planned.moves, job.deriver.span if options.in_place else None
            )
        if edits.moved or (
            edits.listed and (copy.lines.unit_utility < 0).any()
        ):  # only then can a pattern be new
            with stage("Mining for new patterns"):
                high_after, search = longest_that_fits(miner_of(preview(db, copy, edits)), search)
        if search.max_length == goal.search.max_length:
            break
        goal = replace(goal, search=search, high=high.take(high.lengths <= (search.max_length or 0)))
    new = high_after.take(~high_after.among(high) & ~high_after.among(planned.sensitive)).ranked()
    if search.max_length != options.max_length:
        message = (
            f"The high patterns exceed the budget, so those up to length {search.max_length} were protected."
        )
        findings.add(
            "note", "length_limited", message, "Misses Cost covers only these. Every secret is hidden."
        )
    if planned.sensitive.size > secrets.size:
        planned = replace(planned, sensitive=measured(db, items, copy.layout(db), planned.sensitive))
    if moves and (short := edits.updated + edits.deleted):
        message = (
            f"{short:,} rows were handed over lowered or deleted, and are so again. Their totals are short."
        )
        findings.add("warning", "totals_short", message, start_over(), short)
    ledger = ledger_of(db, copy, moving.baskets, planned) if moving and edits.moved else None
    by_stratum = (
        job.strata.measures(db).figures(items, copy.layout(db), planned.sensitive) if job.strata else None
    )
    return Decision(
        copy,
        edits,
        planned,
        search,
        measured(db, items, layout, new),
        new.utility,
        secrets.size,
        ledger,
        divided,
        by_stratum,
    )
