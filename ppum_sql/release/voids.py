"""A void or return that outlived its sale would mark the edit. With cover, the two go together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.model.arrays import Bools, Int64s, Lines, offsets_of
from ppum_sql.model.result import Edit
from ppum_sql.release.edits import Edits, plain_number
from ppum_sql.release.handovers.baskets import run_ids
from ppum_sql.release.history import History
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.source.columns import ascending, equal, listed


@dataclass(frozen=True)
class Voids:
    """The voids in the working copy's baskets. Void n has line `lines[n]` of `table`."""

    table: Sql
    lines: Int64s
    start: Int64s  # its sale is the working copy's lines from `start` up to `end`
    end: Int64s
    editable: Bools
    owed: Bools  # it has arrived since a handover that lacked its sale

    def beside(self, lines: Lines, which: Bools) -> Bools:
        """The lines of the chosen voids' sales."""
        steps = np.zeros(len(lines.items) + 1, np.int64)
        np.add.at(steps, self.start[which], 1)
        np.add.at(steps, self.end[which], -1)
        return np.cumsum(steps[:-1]) > 0

    def fixing(self, lines: Lines, always: bool) -> Lines:
        """The lines, with a sale fixed if one of its voids is, or `always` if it has one."""
        return lines._replace(editable=lines.editable & ~self.beside(lines, ~self.editable | always))


def find_voids(db: Backend, copy: WorkingCopy, history: History) -> Voids | None:
    items, layout = copy.items, copy.items.layout
    if layout.qty is None or items.table_rows == items.rows.sum():
        return None
    keys, owed = listed(layout.keys), trusted("false")
    touched = [db.sql("tables.select", columns=keys, table=copy.table)]
    # Runs of format version 1, and those without cover, have handed their voids over.
    if history.pending and (
        runs := [run for run in history.lineage if run.cover and run.options is not None]
    ):
        touched.append(db.sql("edits.keys_of", keys=keys, query=history.pending))
        key, own_key = listed(layout.purchase_key, "p"), listed(layout.purchase_key, "v")
        owed = db.sql("voids.owed", pending=history.pending, key=key, own_key=own_key, runs=run_ids(db, runs))
    query = db.sql(
        "voids.rows",
        rows=layout.rows(db),
        dictionary=items.dictionary(db),
        baskets=joined(touched, " UNION ALL "),
        same_basket=equal(layout.keys, "r", "b"),
        order=ascending(db, (column.sortable(db, "r") for column in layout.columns)),
    )
    table, same = db.kept(query), equal(layout.purchase_key, "v", "l")
    found = db.all(db.sql("voids.sales", voids=table, lines=copy.table, owed=owed, same_purchase=same))
    if not found:
        return None
    line, first, last, editable, is_owed = np.array(found, np.int64).T
    return Voids(table, line, first, last + 1, editable > 0, is_owed > 0)


def with_voids(
    db: Backend, copy: WorkingCopy, edits: Edits, voids: Voids, units: Int64s, cover: bool
) -> Edits:
    """The edits, and the deletion of each void whose sale they, or a handover before them, take away."""
    layout = copy.items.layout
    assert layout.qty is not None
    left, free = (offsets_of(lines.astype(np.int64)) for lines in (units > 0, copy.lines.editable))
    is_gone, is_ours = left[voids.end] == left[voids.start], free[voids.end] > free[voids.start]
    chosen = voids.lines[is_gone & (voids.owed | (is_ours & cover))]
    if not len(chosen):
        return edits
    query = db.sql(
        "voids.edits",
        edits=edits.table,
        voids=voids.table,
        chosen=db.stage(line=chosen, edit_id=len(edits.listed) + 1 + np.arange(len(chosen))),
        qty=layout.qty.text(db, "l"),
        unchanged=listed(layout.lowered, "l"),
    )
    table, n = db.kept(query), len(layout.keys)
    columns = joined([listed(layout.purchase_key), trusted("old_text")])
    deleted = [
        Edit(key[0] if n == 1 else tuple(key[:n]), item, plain_number(Decimal(qty)), 0, *key[n:])
        for *key, item, qty in db.all(db.sql("voids.details", columns=columns, edits=table))
    ]
    return replace(
        edits,
        table=table,
        listed=edits.listed + deleted,
        deleted=edits.deleted + len(deleted),
        voids=len(deleted),
    )
