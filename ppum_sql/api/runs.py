"""`runs`, `undo` and `purge`."""

from __future__ import annotations

from ppum_sql.api.connecting import connecting
from ppum_sql.backends import Access, backend_for
from ppum_sql.errors import PpumError
from ppum_sql.records import schema
from ppum_sql.records.runs import Run, all_runs, chosen_by, forget, get_run, numbered, on_source
from ppum_sql.release.in_place import drop_journal, undo_edits


@connecting("read")
def runs(conn: object, *, name: str | None = None) -> list[Run]:
    """Every run recorded in the database, or those of one name, oldest first."""
    db = backend_for(conn)
    with db.transaction(Access.READ):
        return chosen_by(all_runs(db), name)


@connecting("write")
def undo(conn: object, run_id: int | None = None) -> Run:
    """Restore every row that a run in place changed; by default, the latest such run.

    Refuses if any of those rows has changed since, or if a later run on the table still stands.
    """
    db = backend_for(conn)
    with db.transaction(Access.EDIT):
        schema.prepare(db)
        standing = [run for run in all_runs(db) if run.in_effect]
        journalled = [run for run in standing if not run.purged]
        run = get_run(db, journalled[-1].run_id if journalled and run_id is None else run_id)
        if not run.in_place:
            raise PpumError(
                f"Run {run.run_id} wrote a release and left its source untouched, so there is nothing to undo.",
                f"Drop the table {run.release_table!r} if it is not wanted.",
                "nothing_to_undo",
            )
        latest = on_source(standing, run.source_identity)[-1]
        if latest.run_id != run.run_id:
            remedy = "It was purged, so neither can be undone." if latest.purged else "Undo that first."
            raise PpumError(
                f"Run {latest.run_id} edited the table after run {run.run_id}.", remedy, "undo_order"
            )
        undo_edits(db, run)
        return numbered(all_runs(db), run.run_id)


@connecting("write")
def purge(conn: object, run_id: int) -> Run:
    """Drop a run's journal, sensitive patterns and edits for good. Its release stays."""
    db = backend_for(conn)
    with db.transaction(Access.WRITE):
        schema.prepare(db)
        run = numbered(all_runs(db), run_id)
        drop_journal(db, run)
        forget(db, run)
        return numbered(all_runs(db), run.run_id)
