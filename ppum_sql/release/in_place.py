"""Edits in place, with the journal of whole rows that lets `undo` take them back."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.records import schema
from ppum_sql.records.runs import Run
from ppum_sql.release.derived_in_place import PARTS, derived_journals, undo_derived
from ppum_sql.release.edits import Edits, apply, new_value, not_as_planned, update
from ppum_sql.release.hazards import (
    guarded,
    row_id_aliases,
    same_stored_row,
    shadows_row_ids,
)
from ppum_sql.release.journal import Header, Journal, fire_deferred, journal_name
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column, equal, listed
from ppum_sql.source.layout import Layout


def _capture(journal: Journal, layout: Layout, lowered: Sequence[Column], edits: Edits) -> None:
    db, purchase = journal.db, journal.columns("group")
    new_values = [
        db.sql(
            "journal.new_value",
            applies=db.sql("edits.is_moved") if ours in edits.carried else trusted("true"),
            old=stored.of("t"),
            new=new_value(ours).of("e"),
            alias=new_value(stored).of(),
        )
        for ours, stored in zip([*lowered, *edits.carried], journal.columns("lowered"), strict=True)
    ]
    keys = journal.columns("keys")
    query = db.sql(
        "journal.capture",
        columns=joined([listed(journal.columns(), "t"), *new_values]),
        rows=journal.rows(),
        edits=edits.table,
        same_row=equal(row_id_aliases(db), "t", "e"),
        purchases=journal.sizes("group", edits.table, equal(purchase, "t", "w", layout.purchase_key)),
        baskets=journal.sizes("keys", edits.table, equal(keys, "t", "w", layout.keys)),
        same_basket=equal(keys, "t", "b"),
        keys=listed(keys, "t"),
        same_purchase=equal(purchase, "t", "g"),
        purchase_key=listed(purchase, "t"),
    )
    if db.execute(db.sql("tables.create", table=journal.sql, query=query)) != len(edits.listed):
        raise PpumError(
            "Some rows to edit cannot be told from their twins, because a column is named rowid.",
            "Rename that column, or write a release instead of editing in place.",
            "not_editable",
        )
    schema.make_private(db, journal.name)


def _claim_deletions(db: Backend, layout: Layout, edits: Edits, same_row: Sql) -> int:
    """Without a lock, conflict with anyone who is updating a row to delete. Returns how many this deleted."""
    if db.locks_tables or not edits.deleted or layout.qty is None:
        return 0
    table, qty = layout.table.sql, ident(layout.qty.name)
    shadowed = shadows_row_ids(db, layout.table_columns)
    last = None if shadowed else db.one(db.sql("journal.last_row_id", table=table))[0]
    db.execute(db.sql("journal.claim", table=table, edits=edits.table, same_row=same_row, qty=qty))
    return 0 if shadowed else db.execute(db.sql("journal.delete_moved", table=table, last=last))


def edit_in_place(db: Backend, layout: Layout, edits: Edits, run_id: int) -> Header:
    """Journal the rows, edit them, and confirm that the table holds what the journal says."""
    lowered = [column for column in layout.lowered if not column.generated]
    roles = {
        "columns": layout.table_columns,
        "keys": layout.keys,
        "group": layout.purchase_key,
        "lowered": [*lowered, *edits.carried],
        "stamped": (),
    }
    header = {role: [column.name for column in columns] for role, columns in roles.items()}
    journal = Journal(db, run_id, layout.table, layout.table_columns, header)
    _capture(journal, layout, lowered, edits)
    same_row = same_stored_row(db, layout.table_columns)
    old_values = [fill("{now} = {old}", now=ident("t", c.name), old=c.of("e")) for c in lowered[:1]]
    deleted = _claim_deletions(db, layout, edits, same_row)
    apply(db, edits, layout.table.sql, joined([same_row, *old_values], " AND "), lowered, False, deleted)
    fire_deferred(db, layout.table)
    journal.confirm(edits.updated + edits.moved, {column.name for column in layout.stored})
    if journal.changed_purchases():
        raise not_as_planned("a deleted row is still there")
    return header


def undo_edits(db: Backend, run: Run) -> None:
    """Put back every row of a run in place, unless any has changed since."""
    assert run.journal is not None
    table = catalog.recorded(db, run.release)
    journal = Journal(db, run.run_id, table, catalog.columns_of(db, table), run.journal)
    derived = derived_journals(db, run)
    with ExitStack() as scope:
        for each in {each.table: each for each in (journal, *derived)}.values():
            scope.enter_context(guarded(db, each.table, each.table_columns))
        for each in (journal, *derived):
            each.require_columns()
        for each in derived:
            undo_derived(each)
        updated, deleted = db.one(db.sql("journal.counts", journal=journal.sql))
        found = db.temp(journal.located(journal.stable, edited=True))
        changed = updated - db.one(db.sql("edits.count", table=found))[0]
        journal.require_unchanged(changed + journal.changed_purchases())
        if updated:
            changes = [
                (ident(c.name), c.of("e")) for c in journal.columns("lowered") + journal.columns("stamped")
            ]
            update(db, table.sql, found, same_stored_row(db, journal.table_columns), changes)
        if deleted:
            stored = [column for column in journal.columns() if not column.generated]
            names = listed(replace(column, alias="") for column in stored)
            db.execute(
                db.sql(
                    "journal.reinsert",
                    table=table.sql,
                    names=names,
                    columns=listed(stored),
                    journal=journal.sql,
                )
            )
        fire_deferred(db, table)
        if journal.count(journal.located(journal.stable, edited=False)) != updated + deleted:
            raise not_as_planned("a restored row does not hold its original values")
    drop_journal(db, run)
    db.execute(db.sql("runs.mark_undone", run_id=run.run_id))


def drop_journal(db: Backend, run: Run) -> None:
    for part in ("", *PARTS):
        db.execute(db.sql("tables.drop", table=ident("ppum", journal_name(run.run_id, part))))
