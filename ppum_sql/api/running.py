"""One run from start to finish, for itemsets and sequences alike."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from ppum_sql.api.preflight import Job, Request, preflight
from ppum_sql.backends import Access, Backend, backend_for, restarting
from ppum_sql.errors import some
from ppum_sql.model.arrays import Kind, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.plan import Outcome
from ppum_sql.model.result import Result
from ppum_sql.progress import stage
from ppum_sql.store import catalog, runs, schema
from ppum_sql.store.calls import call_digest, non_defaults
from ppum_sql.store.edits import edit_copy, not_as_planned, preview
from ppum_sql.store.journal import edit_in_place
from ppum_sql.store.layout import Layout, pinned
from ppum_sql.store.measure import measured, statuses
from ppum_sql.store.record import record
from ppum_sql.store.release import digest, note_positions, write_release
from ppum_sql.store.row_profits import RowProfits, store_profits
from ppum_sql.store.survey import share_base, total_utility
from ppum_sql.store.verify import exposure, secrets_of

if TYPE_CHECKING:
    from ppum_sql.api.deciding import Decision


@restarting
def run(conn: object, request: Request) -> Result:
    db, findings = backend_for(conn), Findings()
    access = Access.READ if not request.writes else Access.EDIT if request.in_place else Access.WRITE
    with stage("Sanitizing"), db.transaction(access), ExitStack() as scope:
        job = preflight(db, request, findings, scope)
        findings.raise_errors()
        assert job is not None
        if not request.writes:
            return rehearse(db, job, findings)
        schema.prepare(db)
        if request.in_place and (repeated := _repeated(db, job, findings)):
            return repeated
        from ppum_sql.api.deciding import decide  # imports numba, which bad input need not wait for

        decision = decide(db, job, findings)
        run_id = 1 + max((run.run_id for run in job.runs), default=0)
        return _result(db, job, decision, _write(db, job, decision, run_id, findings), run_id, findings)


def rehearse(db: Backend, job: Job, findings: Findings) -> Result:
    """The run with nothing written."""
    if job.request.in_place and (repeated := _repeated(db, job, findings)):
        return repeated
    from ppum_sql.api.deciding import decide

    decision = decide(db, job, findings)
    edited = preview(db, decision.copy, decision.edits)
    return _result(db, job, decision, _confirmed(db, job, decision, edited, edited), None, findings)


def _call_digest(job: Job, withheld: bool = False) -> str:
    request, items = job.request, job.items
    secrets = (
        sorted(items.describe(job.sensitive)) if isinstance(job.sensitive, PatternSet) else job.sensitive
    )
    assert secrets is not None
    assert job.threshold is not None
    options: dict[str, object] = {
        **non_defaults(request.tuning),
        "max_length": request.max_length,
        "hide_supersets": request.hide_supersets,
    }
    layout = replace(items.layout, withholds_profit=True) if withheld else items.layout
    source = replace(pinned(request.source, layout), editable=request.source.editable)
    return call_digest(
        request.kind, source, secrets, sorted(items.describe(job.protect)), job.threshold, options
    )


def _repeated(db: Backend, job: Job, findings: Findings) -> Result | None:
    """The result of doing nothing, if this call has run in place and its rows and utility are unchanged."""
    items, calls = (
        job.items,
        {_call_digest(job), _call_digest(job, withheld=True)},
    )  # the second releases less
    same = [
        r
        for r in runs.on_source(job.runs, catalog.identity(db, job.target))
        if r.in_effect and r.call_digest in calls
    ]
    if not same or same[-1].total_after * 10**items.places != items.total * 10 ** same[-1].places:
        return None
    last = same[-1]
    if digest(db, items.layout) != (last.release_rows, last.release_digest):
        return None
    hidden = () if last.purged else tuple(exposure(db, job.target.parts, secrets_of(db, last)))
    message = f"Run {last.run_id} made this same call, and the rows have not changed since."
    findings.add("note", "already_sanitized", message, "Nothing was edited.")
    return Result(
        run_id=last.run_id if job.request.writes else None,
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
        findings=list(findings),
        committed=job.request.writes and not db.nested,
    )


def _confirmed(db: Backend, job: Job, decision: Decision, written: Layout, edited: Layout) -> Outcome:
    """Have SQL, with no kernel, find every sensitive pattern hidden, and as planned.

    `written` has at least the rows of the secrets' items, and `edited` has every row with its profit.
    """
    items, plan = job.items, decision.outcome.plan
    assert job.threshold is not None
    after = measured(db, replace(items, layout=written), written, plan.sensitive)
    total = share_base(db, items, edited) if job.threshold.is_share else 0
    threshold = job.threshold.scaled(items.places).at(total)
    if (after.utility >= threshold).any():
        raise not_as_planned(f"{some(items.describe(after.take(after.utility >= threshold)))} is still high")
    if threshold != plan.threshold or not np.array_equal(after.utility, plan.sensitive_after):
        raise not_as_planned("its utilities differ")
    # Only in place can a trigger or rule have changed other rows.
    if job.request.in_place:
        is_measured = job.threshold.is_share and written.kind is not Kind.FREQUENT_SEQUENCES
        if (
            total if is_measured else total_utility(db, items, written)
        ) != items.total - decision.edits.removed:
            raise not_as_planned("its total utility differs")
    return replace(decision.outcome, after=after)


def _write(db: Backend, job: Job, decision: Decision, run_id: int, findings: Findings) -> Outcome:
    request, items, edits, layout = job.request, job.items, decision.edits, job.items.layout
    assert job.threshold is not None
    journal = None
    note_positions(db, layout, job.runs, request.fresh, findings)
    with stage("Writing"):
        if request.in_place:
            journal, edited, written = edit_in_place(db, layout, edits, run_id), layout, layout
        else:
            edited = edit_copy(db, decision.copy, edits)
            written = write_release(db, edited, layout, job.target, job.replaced, findings)
        secrets, priced = decision.outcome.plan.sensitive, written
        if layout.withholds_profit:
            store_profits(db, run_id, items, edited, secrets)
        if written.profit == layout.profit:
            edited = written
        else:
            wanted = {items.texts[code] for code in secrets.items.tolist()}
            priced = RowProfits(db, [run_id], items.places).restored(db, written, wanted)
    if journal and journal["stamped"]:
        message = f"A trigger changed {some(journal['stamped'])} on the edited rows, which marks them."
        findings.add("warning", "stamped_columns", message, "Hand over an export, which leaves them out.")
    with stage("Confirming the hiding in SQL"):
        outcome = _confirmed(db, job, decision, priced, edited)
        rows, content = digest(db, written)
    if rows != items.table_rows - edits.deleted:
        raise not_as_planned(f"it has {rows:,} rows, not {items.table_rows - edits.deleted:,}")
    run = runs.Run(
        run_id=run_id,
        created_at=datetime.now(UTC).replace(tzinfo=None),
        kind=request.kind,
        source_identity=catalog.identity(db, layout.table),
        source_schema=layout.table.schema,
        source_table=layout.table.name,
        source=pinned(request.source, layout),
        release_is_temporary=job.target.database != db.database,
        release_schema=job.target.schema,
        release_table=job.target.name,
        in_place=request.in_place,
        strategy=request.tuning.strategy,
        cover=request.tuning.cover,
        threshold=str(job.threshold.value),
        threshold_is_share=job.threshold.is_share,
        places=items.places,
        threshold_before=job.least,
        threshold_after=outcome.plan.threshold,
        total_before=items.total,
        total_after=items.total - edits.removed,
        max_length=outcome.search.max_length,
        max_length_is_automatic=outcome.search.max_length != request.max_length,
        lower_bound=int(outcome.plan.lower_bound),
        release_rows=rows,
        release_digest=content,
        call_digest=_call_digest(job),
        findings=list(findings),
        journal=journal,
        fresh=request.fresh,
        own_edits=len(edits.listed) - edits.replayed,
        known_handover=job.history.known_handover,
        beneath=list(job.history.beneath),
    )
    runs.insert(db, run)
    record(db, run_id, items, edits, outcome)
    return outcome


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _result(
    db: Backend, job: Job, decision: Decision, outcome: Outcome, run_id: int | None, findings: Findings
) -> Result:
    items, edits, plan = job.items, decision.edits, outcome.plan
    lost = int((plan.others_after < job.least).sum())
    exposed = int((outcome.after.utility >= plan.threshold).sum())
    return Result(
        run_id=run_id,
        table=catalog.sql_name(db, job.target),
        hiding_failure=_ratio(exposed, int((plan.sensitive.utility >= job.least).sum())),
        misses_cost=_ratio(lost + outcome.new.size, plan.others.size),
        modification_ratio=_ratio(edits.removed, items.total),
        lost=lost,
        new=outcome.new.size,
        lower_bound=int(plan.lower_bound),
        rows_updated=edits.updated,
        rows_deleted=edits.deleted,
        max_length=outcome.search.max_length,
        sensitive=tuple(statuses(items.describe(outcome.after), outcome.after, plan.threshold, items.places)),
        edits=edits.listed,
        findings=list(findings),
        committed=run_id is not None and not db.nested,
    )
