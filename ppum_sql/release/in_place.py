"""Edits in place, with the journal of whole rows that lets `undo` take them back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.records import schema
from ppum_sql.records.runs import Run
from ppum_sql.release.edits import Edits, apply, new_value, not_as_planned, update
from ppum_sql.release.hazards import (
    guarded,
    row_id_aliases,
    same_stored_row,
    selected_row_ids,
    shadows_row_ids,
)
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, equal, fingerprint, listed
from ppum_sql.source.layout import Layout

Header = dict[str, list[str]]
"""Column names: all `columns`, basket `keys`, the `group` with the item, `lowered`, and trigger-`stamped`."""


def _name(run_id: int) -> str:
    return f"journal_{run_id}"


@dataclass(frozen=True)
class _Journal:
    """A run's journal beside the table as it is now. Columns that have been dropped since are ignored."""

    db: Backend
    run_id: int
    table: Relation
    table_columns: Sequence[Column]
    header: Header

    @property
    def sql(self) -> Sql:
        return ident("ppum", _name(self.run_id))

    def columns(self, role: str = "columns") -> list[Column]:
        now = {column.name: column for column in self.table_columns}
        aliases = {name: f"c{n}" for n, name in enumerate(self.header["columns"])}
        return [now[name].called(aliases[name]) for name in self.header[role] if name in now]

    @property
    def stable(self) -> list[Column]:
        """The columns whose values only an edit, or someone else, changes."""
        return [c for c in self.columns() if not c.generated and c.name not in self.header["stamped"]]

    def rows(self) -> Sql:
        selected = [*(c.aliased() for c in self.columns()), *selected_row_ids(self.db, self.table_columns)]
        return self.db.sql("tables.select", columns=joined(selected), table=self.table.sql)

    def sizes(self, role: str, wanted: Sql, same: Sql) -> Sql:
        """How many rows the table has for each wanted basket or purchase."""
        columns = listed(self.columns(role))
        return self.db.sql(
            "journal.sizes", purchase_key=columns, rows=self.rows(), wanted=wanted, same_purchase=same
        )

    def changed_purchases(self) -> int:
        keys, purchase = self.columns("keys"), self.columns("group")
        query = self.db.sql(
            "journal.changed_purchases",
            journal=self.sql,
            purchases=self.sizes("group", self.sql, equal(purchase, "t", "w")),
            baskets=self.sizes("keys", self.sql, equal(keys, "t", "w")),
            same_purchase=equal(purchase, "j", "g"),
            same_basket=equal(keys, "j", "b"),
        )
        return int(self.db.one(query)[0])

    def require_columns(self) -> None:
        """Refuse if a column that is needed, or that may have been renamed rather than dropped, is missing."""
        now = {column.name for column in self.table_columns}
        any_new = bool(now - set(self.header["columns"]))
        for n, name in enumerate(self.header["columns"]):
            if name in now:
                continue
            held = self.db.sql("journal.values_held", journal=self.sql, column=ident(f"c{n}"))
            if name in self.header["group"] + self.header["lowered"][:1] or (
                any_new and self.db.one(held)[0]
            ):
                cause = f"The column {name!r}, which the journal holds, is gone from {str(self.table)!r}."
                raise PpumError(cause, "Rename it back, or add it again, and then undo.", "missing_column")

    def located(self, columns: Sequence[Column], edited: bool) -> Sql:
        """The journal's rows that the table holds, as edited or as they were, with their row ids."""
        lowered = self.columns("lowered") if edited else []
        return self.db.sql(
            "journal.located",
            journal=self.sql,
            chosen=trusted("NOT deleted" if edited else "true"),
            wanted_image=fingerprint(self.db, (new_value(c) if c in lowered else c for c in columns), "j"),
            image=fingerprint(self.db, columns, "t"),
            rows=self.rows(),
            same_purchase=equal(self.columns("group"), "t", "w"),
            row_ids=listed(row_id_aliases(self.db), "t"),
        )

    def count(self, query: Sql) -> int:
        return int(self.db.one(self.db.sql("edits.count", table=fill("({query})", query=query)))[0])


def _capture(journal: _Journal, layout: Layout, lowered: Sequence[Column], edits: Edits) -> None:
    db, purchase = journal.db, journal.columns("group")
    new_values = [
        fill("{value} AS {alias}", value=new_value(ours).of("e"), alias=new_value(stored).of())
        for ours, stored in zip(lowered, journal.columns("lowered"), strict=True)
    ]
    same = [
        fill("{a} = {b}", a=a.of("t"), b=b.of("w"))
        for a, b in zip(purchase, layout.purchase_key, strict=True)
    ]
    keys = journal.columns("keys")
    query = db.sql(
        "journal.capture",
        columns=joined([listed(journal.columns(), "t"), *new_values]),
        rows=journal.rows(),
        edits=edits.table,
        same_row=equal(row_id_aliases(db), "t", "e"),
        purchases=journal.sizes("group", edits.table, joined(same, " AND ")),
        baskets=journal.sizes("keys", edits.table, joined(same[: len(keys)], " AND ")),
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
    schema.make_private(db, _name(journal.run_id))


def _fire_deferred(db: Backend, table: Relation) -> None:
    """A deferred trigger would run after our checks. Firing it early would change the caller's transaction."""
    if not db.nested:
        db.execute(db.sql("session.fire_deferred"))
    elif late := [
        name
        for code, name in db.all(catalog.about(db, "catalog.hazards", table))
        if code == "deferred_trigger"
    ]:
        cause = f"The trigger {late[0]!r} may run when you commit, after the edits were checked."
        raise PpumError(cause, "Commit first, so that the call has its own transaction.", "open_transaction")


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
        "lowered": lowered,
        "stamped": (),
    }
    header = {role: [column.name for column in columns] for role, columns in roles.items()}
    journal = _Journal(db, run_id, layout.table, layout.table_columns, header)
    _capture(journal, layout, lowered, edits)
    same_row = same_stored_row(db, layout.table_columns)
    old_values = [fill("{now} = {old}", now=ident("t", c.name), old=c.of("e")) for c in lowered[:1]]
    deleted = _claim_deletions(db, layout, edits, same_row)
    changes = [(ident(column.name), column) for column in lowered]
    apply(db, edits, layout.table.sql, joined([same_row, *old_values], " AND "), changes, deleted)
    _fire_deferred(db, layout.table)

    def holds(columns: Sequence[Column]) -> bool:
        return journal.count(journal.located(columns, edited=True)) == edits.updated

    if not holds(journal.stable):
        ours = journal.columns("group") + journal.columns("lowered")
        header["stamped"] = [c.name for c in journal.stable if c not in ours and not holds([*ours, c])]
        released = {column.name for column in layout.columns}
        if released & set(header["stamped"]) or not holds(journal.stable):
            raise not_as_planned("an updated row does not hold its new values")
    if journal.changed_purchases():
        raise not_as_planned("a deleted row is still there")
    return header


def undo_edits(db: Backend, run: Run) -> None:
    """Put back every row of a run in place, unless any has changed since."""
    assert run.journal is not None
    table = catalog.recorded(db, run.release)
    journal = _Journal(db, run.run_id, table, catalog.columns_of(db, table), run.journal)
    journal.require_columns()
    with guarded(db, table, journal.table_columns):
        updated, deleted = db.one(db.sql("journal.counts", journal=journal.sql))
        found = db.temp(journal.located(journal.stable, edited=True))
        if changed := updated - db.one(db.sql("edits.count", table=found))[0] + journal.changed_purchases():
            raise PpumError(
                f"{changed:,} rows that run {run.run_id} edited have changed since.",
                f"Nothing was undone. Their original values are in ppum.{_name(run.run_id)}.",
                "changed_since",
                changed,
            )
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
        _fire_deferred(db, table)
        if journal.count(journal.located(journal.stable, edited=False)) != updated + deleted:
            raise not_as_planned("a restored row does not hold its original values")
    drop_journal(db, run)
    db.execute(db.sql("runs.mark_undone", run_id=run.run_id))


def drop_journal(db: Backend, run: Run) -> None:
    db.execute(db.sql("tables.drop", table=ident("ppum", _name(run.run_id))))
