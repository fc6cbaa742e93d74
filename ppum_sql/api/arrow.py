"""`Result.to_arrow`: the rows that an export would hold, under the same refusals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ppum_sql.api.connecting import Frames, require_run
from ppum_sql.api.export import accepted_codes, require_unguessable
from ppum_sql.api.verify import changed_release, copy_release
from ppum_sql.backends import Access, Backend, restarting
from ppum_sql.backends.connect import opened
from ppum_sql.backends.scratch import scratch
from ppum_sql.backends.text import ident
from ppum_sql.errors import HidingError, PpumError, some
from ppum_sql.formats.handover import OUTGOING, outgoing_related
from ppum_sql.model.findings import Findings
from ppum_sql.model.result import Result, exposed_among
from ppum_sql.progress import stage
from ppum_sql.records.runs import get_run
from ppum_sql.release.exposure import exposure, secrets_of
from ppum_sql.release.history import require_no_rival
from ppum_sql.release.rows import Released, is_intact, released
from ppum_sql.run import story
from ppum_sql.run.audit import audit_of
from ppum_sql.run.options import Options

if TYPE_CHECKING:
    import pyarrow as pa


def _of_run(db: Backend, work: Backend, result: Result, accepted: list[str]) -> Released:
    with db.transaction(Access.READ):
        require_run(db, result)
        run = get_run(db, result.run_id)
        if not is_intact(db, run):
            raise HidingError(*changed_release(db, run), "release_changed")
        if not run.handed_over:
            require_no_rival(db, run)
        require_unguessable(audit_of(db, run).audit, run.cover, accepted, Findings())
        copy_release(db, release := released(db, run), work)
        if exposed := exposed_among(exposure(work, OUTGOING, secrets_of(db, run), Findings())):
            cause = f"Sensitive patterns are exposed in the release: {some(exposed)}."
            raise HidingError(cause, "Sanitize again.", "exposed", len(exposed))
    return release


def _of_dry_run(
    db: Backend, work: Backend, result: Result, options: Options, accepted: list[str]
) -> Released:
    """A dry run has kept no rows, so it is made again. The same rows give the same edits."""
    with story.rehearsed(db, replace(options, client=None)) as (again, release):
        if (again.edits, again.sensitive, again.modification_ratio) != (
            result.edits,
            result.sensitive,
            result.modification_ratio,
        ):
            raise HidingError(
                "The rows have changed since the dry run.", "Sanitize again.", "release_changed"
            )
        if again.audit is not None:
            require_unguessable(again.audit, options.cover, accepted, Findings())
        copy_release(db, release, work)
    return release


@restarting
def to_arrow(
    origin: object,
    result: Result,
    options: Options,
    frames: Frames,
    related: str | None,
    accept: Sequence[str],
) -> pa.Table:
    accepted = accepted_codes(accept)
    with stage("Reading the release"), opened(origin, "read") as db, frames.lent(db), scratch() as work:
        if result.run_id is None:
            release = _of_dry_run(db, work, result, options, accepted)
        else:
            release = _of_run(db, work, result, accepted)
        tables = {link.role: outgoing_related(n) for n, (link, _) in enumerate(release.related)}
        if related is not None and related not in list(tables):
            remedy = f"Choose among: {', '.join(tables)}." if tables else "It has only the lines."
            raise PpumError(f"The release has no related table {related!r}.", remedy, "bad_argument")
        return work.to_arrow(ident(OUTGOING) if related is None else tables[related])
