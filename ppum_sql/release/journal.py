"""The journal of a run in place: whole rows as they were, by which `undo` finds them and puts them back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.release.edits import new_value, not_as_planned
from ppum_sql.release.hazards import (
    row_id_aliases,
    selected_row_ids,
)
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, equal, fingerprint, listed

Header = dict[str, list[str]]
"""Column names: all `columns`, basket `keys`, the `group` with the item, `lowered`, and trigger-`stamped`.

After moves, `lowered` also has the columns that a line takes from its target.
"""


def journal_name(run_id: int, part: str = "") -> str:
    return f"journal_{run_id}_{part}".rstrip("_")


@dataclass(frozen=True)
class Journal:
    """A run's journal beside the table as it is now. Columns that have been dropped since are ignored."""

    db: Backend
    run_id: int
    table: Relation
    table_columns: Sequence[Column]
    header: Header
    part: str = ""  # for a journal of derived columns, the role of its table

    @property
    def name(self) -> str:
        return journal_name(self.run_id, self.part)

    @property
    def sql(self) -> Sql:
        return ident("ppum", self.name)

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

    def as_edited(self, columns: Sequence[Column]) -> list[Column]:
        lowered = self.columns("lowered")
        return [new_value(column) if column in lowered else column for column in columns]

    def changed_purchases(self) -> int:
        keys, purchase = self.columns("keys"), self.columns("group")
        query = self.db.sql(
            "journal.changed_purchases",
            journal=self.sql,
            purchases=self.sizes("group", self.sql, equal(purchase, "t", "w")),
            baskets=self.sizes("keys", self.sql, equal(keys, "t", "w")),
            same_purchase=equal(purchase, "j", "g"),
            same_basket=equal(keys, "j", "b"),
            stays=equal(keys, "j", "j", self.as_edited(keys)),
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
        purchase, as_wanted = self.columns("group"), self.as_edited if edited else list
        return self.db.sql(
            "journal.located",
            journal=self.sql,
            chosen=trusted("NOT deleted" if edited else "true"),
            wanted_image=fingerprint(self.db, as_wanted(columns), "j"),
            image=fingerprint(self.db, columns, "t"),
            rows=self.rows(),
            same_purchase=equal(purchase, "t", "w", as_wanted(purchase)),
            row_ids=listed(row_id_aliases(self.db), "t"),
        )

    def count(self, query: Sql) -> int:
        return int(self.db.one(self.db.sql("edits.count", table=fill("({query})", query=query)))[0])

    def confirm(self, updated: int, released: set[str]) -> None:
        """Require that the updated rows hold their new values, and note the columns that a trigger stamped."""

        def holds(columns: Sequence[Column]) -> bool:
            return self.count(self.located(columns, edited=True)) == updated

        if not holds(self.stable):
            ours = self.columns("group") + self.columns("lowered")
            self.header["stamped"] = [c.name for c in self.stable if c not in ours and not holds([*ours, c])]
            if released & set(self.header["stamped"]) or not holds(self.stable):
                raise not_as_planned("an updated row does not hold its new values")

    def require_unchanged(self, changed: int) -> None:
        if changed:
            raise PpumError(
                f"{changed:,} rows that run {self.run_id} edited have changed since.",
                f"Nothing was undone. Their original values are in ppum.{self.name}.",
                "changed_since",
                changed,
            )


def fire_deferred(db: Backend, table: Relation) -> None:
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
