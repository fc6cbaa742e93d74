"""A run's row in the ppum schema, and its result for the caller."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import ident, joined, trusted
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.audit import Audit
from ppum_sql.model.findings import Findings
from ppum_sql.model.plan import Effects
from ppum_sql.model.result import AlreadyOut, Result
from ppum_sql.records import runs
from ppum_sql.records.calls import call_digest
from ppum_sql.records.effects import record_effects
from ppum_sql.records.periods import record_periods
from ppum_sql.release.edits import Edits, new_value, not_as_planned
from ppum_sql.release.exposure import exposure, secrets_of
from ppum_sql.release.handovers.baskets import not_handed
from ppum_sql.release.related import changed_tables
from ppum_sql.release.rows import digest
from ppum_sql.run.audit import audit_of, warnings
from ppum_sql.run.preflight import Job
from ppum_sql.run.write import Written
from ppum_sql.source import catalog
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import statuses
from ppum_sql.source.resolving import pinned


def _call_digest(job: Job, layout: Layout) -> str:
    options, describe = job.options, job.items.describe
    secrets = sorted(describe(job.secrets)) if isinstance(job.secrets, PatternSet) else job.secrets
    source, protect = (
        replace(pinned(options.table, layout), editable=options.table.editable),
        describe(job.protect),
    )
    steering = options.steering | ({"reveal": sorted(job.reveal)} if job.reveal else {})
    steering |= {"groups": job.group_secrets.stored} if job.group_secrets.stored else {}
    steering |= {"reveal_groups": job.reveal_groups} if job.reveal_groups else {}
    return call_digest(options.kind, source, secrets, sorted(protect), options.required_threshold(), steering)


def repeated(db: Backend, job: Job, findings: Findings) -> Result | None:
    """The result of doing nothing, if this call has run in place and its rows and utility are unchanged."""
    if not job.options.in_place:
        return None
    items, layout = job.items, job.items.layout
    calls = {
        _call_digest(job, layout),
        _call_digest(job, replace(layout, withholds_profit=True)),
    }  # or releasing less
    mine = runs.on_source(job.runs, catalog.identity(db, job.target))
    last = next((run for run in reversed(mine) if run.in_effect and run.call_digest in calls), None)
    if last is None or last.total_after * 10**items.places != items.total * 10**last.places:
        return None
    if digest(db, layout) != (last.release_rows, last.release_digest) or changed_tables(db, last, layout):
        return None
    hidden = () if last.purged else tuple(exposure(db, job.target.parts, secrets_of(db, last), findings))
    message = f"Run {last.run_id} made this same call, and the rows have not changed since."
    findings.add("note", "already_sanitized", message, "Nothing was edited.")
    audit = None if last.purged else audit_of(db, last).audit
    findings += warnings(audit, last.cover) if audit is not None else []
    return Result(
        run_id=last.run_id if job.writes else None,
        table=catalog.sql_name(db, job.target),
        hiding_failure=0.0,
        misses_cost=0.0,
        modification_ratio=0.0,
        lost=0,
        new=0,
        lower_bound=0,
        rows_updated=0,
        rows_deleted=0,
        max_length=last.max_length,
        sensitive=hidden,
        edits=[],
        audit=audit,
        findings=list(findings),
        committed=job.writes and not db.nested,
    )


def record(
    db: Backend, job: Job, edits: Edits, written: Written, effects: Effects, findings: Findings
) -> None:
    options, items, layout, threshold = (
        job.options,
        job.items,
        job.items.layout,
        job.options.required_threshold(),
    )
    rows, content = digest(db, written.table)
    if rows != items.table_rows - edits.deleted:
        raise not_as_planned(f"it has {rows:,} rows, not {items.table_rows - edits.deleted:,}")
    further = {
        "name": options.name,
        "run_by": runs.current_user(db),
        "continues": job.history.continues,
        "reveal": job.reveal,
        "groups": job.group_secrets.stored,
        "reveal_groups": job.reveal_groups,
        "max_lift": options.max_lift and str(options.max_lift),
        "related": written.related,
        "keep_totals": options.groups is not None and (options.groups or True),
        "moved": edits.moved,
        "follows": bool(job.history.lineage),
        "new_content": job.history.lineage and digest(db, not_handed(db, written.table, job.history.lineage)),
        "has_periods": effects.periods is not None,
    }
    run = runs.Run(
        run_id=job.run_id,
        created_at=datetime.now(UTC).replace(tzinfo=None),
        kind=options.kind,
        source_identity=catalog.identity(db, layout.table),
        source_schema=layout.table.schema,
        source_table=layout.table.name,
        source=pinned(options.table, layout),
        release_is_temporary=job.target.database != db.database,
        release_schema=job.target.schema,
        release_table=job.target.name,
        in_place=options.in_place,
        strategy=options.strategy,
        cover=options.cover,
        threshold=str(threshold.value),
        threshold_is_share=threshold.is_share,
        places=items.places,
        threshold_before=job.threshold,
        threshold_after=effects.plan.threshold,
        total_before=items.total,
        total_after=items.total - edits.removed,
        max_length=effects.search.max_length,
        max_length_is_automatic=effects.search.max_length != options.max_length,
        lower_bound=int(effects.plan.lower_bound),
        release_rows=rows,
        release_digest=content,
        call_digest=_call_digest(job, layout),
        findings=list(findings),
        journal=written.journal,
        fresh=options.fresh,
        options={key: value for key, value in further.items() if value} | {"listed": effects.listed},
        own_edits=len(edits.listed) - edits.replayed - edits.voids,
        known_handover=job.history.known_handover,
        beneath=list(job.history.beneath),
    )
    runs.insert(db, run)
    record_effects(db, job.run_id, job.names, job.group_secrets, edits.table, effects)
    if edits.moved:
        keys = joined(new_value(key).text(db, "e") for key in layout.keys)
        db.execute(db.sql("moves.insert_moves", run_id=trusted(job.run_id), keys=keys, edits=edits.table))
        for table in ("edits", "moves"):  # or the views would join them row by row
            db.analyze(db.sql("moves.joined_by", table=ident(table)))
    if job.strata and (periods := effects.every_period):
        record_periods(db, job.run_id, layout, job.strata.table, periods)


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def result_of(
    db: Backend, job: Job, edits: Edits, effects: Effects, audit: Audit, findings: Findings
) -> Result:
    items, plan = job.items, effects.plan
    lost = int((plan.others_after < job.threshold).sum())
    before, after = plan.sensitive, effects.after
    if effects.groups:
        before, after = (
            PatternSet.join([before, effects.groups.before]),
            PatternSet.join([after, effects.groups.after]),
        )
    exposed = int((after.utility >= plan.threshold).sum())
    found = statuses(job.group_secrets.items.describe(after), after, plan.threshold, items.places)
    for index in np.flatnonzero(periods.excused) if (periods := effects.every_period) else ():
        found[index] = AlreadyOut(*found[index]._replace(hidden=False))
    return Result(
        run_id=job.run_id if job.writes else None,
        table=catalog.sql_name(db, job.target),
        hiding_failure=_ratio(exposed, int((before.utility >= job.threshold).sum())),
        misses_cost=_ratio(lost + effects.new.size, plan.others.size),
        modification_ratio=_ratio(edits.removed, items.total),
        lost=lost,
        new=effects.new.size,
        lower_bound=int(plan.lower_bound),
        rows_updated=edits.updated,
        rows_deleted=edits.deleted,
        rows_moved=edits.moved,
        max_length=effects.search.max_length,
        sensitive=tuple(found),
        edits=edits.listed,
        audit=audit,
        findings=list(findings),
        committed=job.writes and not db.nested,
    )
