"""Edits in place, with the journal of whole rows that lets `undo` take them back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.store import catalog, schema
from ppum_sql.store.catalog import Relation
from ppum_sql.store.columns import Column, equal, fingerprint, listed
from ppum_sql.store.edits import Edits, apply, new_value, not_as_planned, update
from ppum_sql.store.in_place import guarded, row_id_aliases, same_stored_row, selected_row_ids
from ppum_sql.store.layout import Layout
from ppum_sql.store.runs import Run

Header = dict[str, list[str]]
"""Column names: all `columns`, the `group` of basket and item, the `lowered`, and those that triggers `stamped`."""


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

    def group_sizes(self, wanted: Sql, same_group: Sql) -> Sql:
        group = listed(self.columns("group"))
        return self.db.sql(
            "journal.group_sizes", group=group, rows=self.rows(), wanted=wanted, same_group=same_group
        )

    def changed_groups(self) -> int:
        group = self.columns("group")
        sizes = self.group_sizes(self.sql, equal(group, "t", "w"))
        query = self.db.sql(
            "journal.changed_groups", journal=self.sql, sizes=sizes, same_group=equal(group, "j", "g")
        )
        return int(self.db.one(query)[0])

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
            same_group=equal(self.columns("group"), "t", "w"),
            row_ids=listed(row_id_aliases(self.db), "t"),
        )

    def count(self, query: Sql) -> int:
        return int(self.db.one(self.db.sql("edits.count", table=fill("({query})", query=query)))[0])


def _capture(journal: _Journal, layout: Layout, lowered: Sequence[Column], edits: Edits) -> None:
    db, group = journal.db, journal.columns("group")
    new_values = [
        fill("{value} AS {alias}", value=new_value(ours).of("e"), alias=new_value(stored).of())
        for ours, stored in zip(lowered, journal.columns("lowered"), strict=True)
    ]
    pairs = zip(group, layout.group, strict=True)
    edited_group = joined((fill("{a} = {b}", a=a.of("t"), b=b.of("w")) for a, b in pairs), " AND ")
    query = db.sql(
        "journal.capture",
        columns=joined([listed(journal.columns(), "t"), *new_values]),
        rows=journal.rows(),
        edits=edits.table,
        same_row=equal(row_id_aliases(db), "t", "e"),
        sizes=journal.group_sizes(edits.table, edited_group),
        same_group=equal(group, "t", "g"),
        group=listed(group, "t"),
    )
    if db.execute(db.sql("tables.create", table=journal.sql, query=query)) != len(edits.listed):
        raise PpumError(
            "Some rows to edit cannot be told from their twins, because a column is named rowid.",
            "Rename that column, or write a release instead of editing in place.",
            "not_editable",
        )
    schema.make_private(db, _name(journal.run_id))


def _fire_deferred(db: Backend) -> None:
    """A deferred trigger would otherwise run after our checks. The caller's transaction keeps its own mode."""
    if not db.nested:
        db.execute(db.sql("session.fire_deferred"))


def edit_in_place(db: Backend, layout: Layout, edits: Edits, run_id: int) -> Header:
    """Journal the rows, edit them, and confirm that the table holds what the journal says."""
    lowered = [column for column in layout.lowered if not column.generated]
    roles = {"columns": layout.table_columns, "group": layout.group, "lowered": lowered, "stamped": ()}
    header = {role: [column.name for column in columns] for role, columns in roles.items()}
    journal = _Journal(db, run_id, layout.table, layout.table_columns, header)
    _capture(journal, layout, lowered, edits)
    same_row = same_stored_row(db, layout.table_columns)
    old_values = [fill("{now} = {old}", now=ident("t", c.name), old=c.of("e")) for c in lowered[:1]]
    if db.engine == "duckdb" and edits.deleted and lowered:
        # DuckDB lets a DELETE pass another transaction's UPDATE of the row, but not an UPDATE.
        db.execute(
            db.sql(
                "edits.claim",
                table=layout.table.sql,
                edits=edits.table,
                same_row=same_row,
                qty=ident(lowered[0].name),
            )
        )
    apply(
        db,
        edits,
        layout.table.sql,
        joined([same_row, *old_values], " AND "),
        [(ident(c.name), c) for c in lowered],
    )
    _fire_deferred(db)

    def holds(columns: Sequence[Column]) -> bool:
        return journal.count(journal.located(columns, edited=True)) == edits.updated

    if not holds(journal.stable):
        ours = journal.columns("group") + journal.columns("lowered")
        header["stamped"] = [c.name for c in journal.stable if c not in ours and not holds([*ours, c])]
        released = {column.name for column in layout.columns}
        if released & set(header["stamped"]) or not holds(journal.stable):
            raise not_as_planned("an updated row does not hold its new values")
    if journal.changed_groups():
        raise not_as_planned("a deleted row is still there")
    return header


def undo_edits(db: Backend, run: Run) -> None:
    """Put back every row of a run in place, unless any has changed since."""
    assert run.journal is not None
    table = catalog.relation(db, (run.release_schema, run.release_table))
    journal = _Journal(db, run.run_id, table, catalog.columns_of(db, table), run.journal)
    for name in run.journal["group"] + run.journal["lowered"][:1]:
        if name not in [column.name for column in journal.table_columns]:
            raise PpumError(
                f"The column {name!r} is gone from {str(table)!r}.", "Put it back first.", "missing_column"
            )
    with guarded(db, table, journal.table_columns):
        updated, deleted = db.one(db.sql("journal.counts", journal=journal.sql))
        found = db.temp(journal.located(journal.stable, edited=True))
        if changed := updated - db.one(db.sql("edits.count", table=found))[0] + journal.changed_groups():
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
        _fire_deferred(db)
        if journal.count(journal.located(journal.stable, edited=False)) != updated + deleted:
            raise not_as_planned("a restored row does not hold its original values")
    drop_journal(db, run)
    db.execute(db.sql("runs.mark_undone", run_id=run.run_id))


def drop_journal(db: Backend, run: Run) -> None:
    db.execute(db.sql("tables.drop", table=ident("ppum", _name(run.run_id))))
