"""Applying a decision's edits: to a new release, to the source itself, or only to a query."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ppum_sql.backends import Backend
from ppum_sql.errors import HidingError, PpumError, option, some
from ppum_sql.model.findings import Findings
from ppum_sql.progress import stage
from ppum_sql.records.row_profits import RowProfits, store_profits
from ppum_sql.release.derived import COUNTED
from ppum_sql.release.derived_in_place import derive_in_place
from ppum_sql.release.edits import edit_copy, preview
from ppum_sql.release.in_place import edit_in_place
from ppum_sql.release.journal import Header
from ppum_sql.release.related import Stored, related_in_place, write_related
from ppum_sql.release.rows import write_release
from ppum_sql.run.decide import Decision
from ppum_sql.run.preflight import Job
from ppum_sql.source.columns import listed
from ppum_sql.source.layout import Layout


@dataclass(frozen=True)
class Written:
    """The edited rows. The three are one, unless the table has left its per-row profits behind."""

    table: Layout
    priced: Layout  # at least the table's rows of the secrets' items, with their profits
    whole: Layout  # every edited row, with its profit
    journal: Header | None = None
    related: Sequence[Stored] = ()


def previewed(db: Backend, decision: Decision) -> Written:
    edited = preview(db, decision.copy, decision.edits)
    return Written(edited, edited, edited)


def _edit_source(db: Backend, job: Job, decision: Decision) -> Header:
    try:
        return edit_in_place(db, job.items.layout, decision.edits, job.run_id)
    except PpumError as error:
        if not (decision.edits.moved and "duplicate key" in error.cause.lower()):
            raise
        secrets = some([*job.group_secrets.names(), *job.items.describe(decision.plan.sensitive)])
        raise HidingError(
            f"Moves cannot hide {secrets} in place: a unique key is in the way. {error.cause}",
            f"If it numbers a basket's lines, name that column in {option('line_number')}. Or write a release.",
            "cannot_move",
        ) from error


def write(db: Backend, job: Job, decision: Decision, findings: Findings) -> Written:
    items, layout, journal = job.items, job.items.layout, None
    secrets = job.group_secrets.secrets.with_members(decision.plan.sensitive)
    with stage("Writing"):
        if job.options.in_place:
            journal, edited, table = _edit_source(db, job, decision), layout, layout
            journal |= derive_in_place(job.deriver, decision.edits, job.run_id)
            related = related_in_place(db, layout)
        else:
            edited = edit_copy(db, decision.copy, decision.edits)
            lines = job.deriver.lines(edited.rows(db))
            if job.deriver.columns and layout.links:  # each table reads them again
                lines = db.once(
                    db.sql("bulk.select", columns=listed([*layout.columns, COUNTED]), query=lines)
                )
            related = write_related(job.deriver, job.related, lines, job.replaced)
            table = write_release(
                db, replace(edited, substitute=lines), layout, job.target, job.replaced, findings
            )
        if layout.withholds_profit:
            store_profits(db, job.run_id, items, edited, secrets)
    if stamped := sorted(
        {name for role, names in (journal or {}).items() if role.endswith("stamped") for name in names}
    ):
        message = f"A trigger changed {some(stamped)} on the edited rows, which marks them."
        findings.add("warning", "stamped_columns", message, "Hand over an export, which leaves them out.")
    if table.profit == layout.profit:
        return Written(table, table, table, journal, related)
    wanted = {items.texts[code] for code in secrets.items.tolist()}
    return Written(
        table, RowProfits(db, [job.run_id], items.places).restored(db, table, wanted), edited, None, related
    )
