"""One run from start to finish, for itemsets and sequences alike."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ppum_sql.backends import Access, Backend, restarting
from ppum_sql.errors import PpumError, option
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.kind import Shape
from ppum_sql.model.result import Result
from ppum_sql.progress import stage
from ppum_sql.records import schema
from ppum_sql.records.audits import record_audit
from ppum_sql.release.rows import Released, as_released
from ppum_sql.run.audit import audit_edits
from ppum_sql.run.confirm import confirm
from ppum_sql.run.decide import chosen_secrets, decide
from ppum_sql.run.options import Options
from ppum_sql.run.popularity import note_popular
from ppum_sql.run.preflight import Job, note_secrets, preflight
from ppum_sql.run.record import record, repeated, result_of
from ppum_sql.run.write import previewed, write
from ppum_sql.source.layout import Layout
from ppum_sql.source.resolving import holds_sequences


def _carry_out(db: Backend, job: Job, findings: Findings) -> tuple[Result, Layout]:
    """The result, and the edited rows."""
    if job.writes:
        schema.prepare(db)
    if earlier := repeated(db, job, findings):
        return earlier, job.items.layout
    decision = decide(db, job, findings)
    written = write(db, job, decision, findings) if job.writes else previewed(db, decision)
    effects = confirm(db, job, decision, written, findings)
    audit, look_alikes = audit_edits(db, job, decision, written.whole, effects, findings)
    if job.writes:
        record(db, job, decision.edits, written, effects, findings)
        record_audit(db, job.run_id, audit.secrets, look_alikes)
    return result_of(db, job, decision.edits, effects, audit, findings), written.whole


@contextmanager
def _running(db: Backend, options: Options) -> Iterator[tuple[Job, Findings]]:
    access = Access.READ if options.dry_run else Access.EDIT if options.in_place else Access.WRITE
    with stage("Sanitizing"), db.transaction(access), ExitStack() as scope:
        findings = Findings()
        job = preflight(db, options, not options.dry_run, findings, scope)
        findings.raise_errors()
        assert job is not None
        yield job, findings


@restarting
def sanitize(db: Backend, options: Options) -> Result:
    """`options` are `complete`."""
    with _running(db, options) as (job, findings):
        return _carry_out(db, job, findings)[0]


@contextmanager
def rehearsed(db: Backend, options: Options) -> Iterator[tuple[Result, Released]]:
    """A dry run, whose rows can be read within the block."""
    with _running(db, options) as (job, findings):
        result, edited = _carry_out(db, job, findings)
        yield result, as_released(job.deriver, edited, findings)


def complete(given: Options, shape: Shape) -> Options:
    """The options validated, and known to have all that a run needs."""
    findings = Findings()
    options = given.validated(findings, shape)
    findings.raise_errors()
    options.required_threshold()
    if options.sensitive is None:
        raise PpumError(f"{option('sensitive')} is None.", "Name the patterns to hide.", "bad_patterns")
    return options


def check(db: Backend, given: Options) -> list[Finding]:
    findings = Findings()

    @restarting
    def look(options: Options, so_far: int) -> None:
        del findings[so_far:]
        with stage("Checking"), db.transaction(Access.READ), ExitStack() as scope:
            job = preflight(db, options, False, findings, scope)
            if job is None:
                return
            secrets = chosen_secrets(db, job)
            note_popular(db, job, secrets, findings)
            is_limited = job.history.frozen or options.table.editable or options.groups is not None
            if is_limited or job.group_secrets.stored or job.lasting.size or job.protect.size:
                _carry_out(db, job, findings)
            elif isinstance(job.secrets, PatternSet):
                note_secrets(db, job.items, secrets, job.threshold, findings)

    try:
        shape = None
        if given.source is None and given.min_support is not None:
            with db.transaction(Access.READ):
                shape = Shape.SEQUENCE if holds_sequences(db, None) else Shape.SET
        look(given.validated(findings, shape), len(findings))
    except PpumError as error:
        findings.add("error", error.code, error.cause, error.remedy, error.count)
    return list(findings)
