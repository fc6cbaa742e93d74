"""Giving staged edits their targets: those that a plan has placed, and those that were handed over before."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.errors import HidingError, option
from ppum_sql.model.plan import Moves
from ppum_sql.model.result import Move
from ppum_sql.release.edits import Edits, new_value
from ppum_sql.release.handovers.baskets import run_ids, typed
from ppum_sql.release.history import History, start_over
from ppum_sql.release.moves.baskets import Baskets
from ppum_sql.release.replay import Origins
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.source.columns import equal, listed
from ppum_sql.source.layout import Layout


def pending_moves(db: Backend, layout: Layout, history: History) -> Sql | None:
    """The moves to replay, each with its item and the keys of its target."""
    runs = [run for run in history.lineage if run.moved]
    if not runs:
        return None
    return db.sql("moves.pending", keys=typed(db, layout, layout.purchase_key), runs=run_ids(db, runs))


def replayed_moves(db: Backend, copy: WorkingCopy, baskets: Baskets, pending: Sql, origins: Origins) -> Moves:
    """A move may be in the table already, or have left it with both its baskets. Half a move is refused."""
    layout, lines = copy.items.layout, {(was.run_id, was.edit_id): line for line, was in origins.items()}
    query = db.sql(
        "moves.pending_targets",
        pending=pending,
        baskets=baskets.table,
        lines=copy.table,
        same_basket=equal(layout.keys, "p", "b"),
        keys=listed(layout.keys),
        selected_basket=equal(layout.keys, "p", "s"),
        purchase_key=listed(layout.purchase_key),
        same_purchase=equal(layout.purchase_key, "p", "l"),
    )
    found = []
    for run_id, edit_id, number, has_item in db.all(query):
        line = lines.get((run_id, edit_id))
        if (line is not None) != (number >= 0 and not has_item):
            raise HidingError(
                f"Run {run_id} moved a line and was handed over (edit {edit_id} in ppum.changes),"
                " and one of its two baskets has changed or left the table since.",
                f"Restore that basket, or leave out both, as whole periods do with {option('where')}. {start_over()}",
                "earlier_release",
            )
        found += [(line, number)] * (line is not None)
    return Moves(*np.array(sorted(found), np.int64).reshape(-1, 2).T)


def with_moves(
    db: Backend, copy: WorkingCopy, edits: Edits, baskets: Baskets, moves: Moves, span: int | None
) -> Edits:
    """With the `span` of the line numbers, a moved line gets a number that is free until it is derived anew."""
    layout = copy.items.layout
    values = {key: key.of("b") for key in layout.keys} | {c: c.cast(db, c.of("b")) for c in baskets.carried}
    if span and (number := layout.line_number) and not number.generated:
        values[number] = number.cast(
            db, db.sql("moves.spare_number", number=number.of("e"), span=trusted(span))
        )
    carried = (
        db.sql(
            "moves.carried",
            old=c.of("e") if c in layout.columns else trusted("NULL"),
            new=new,
            alias=new_value(c).of(),
        )
        for c, new in values.items()
    )
    query = db.sql(
        "moves.edits",
        edits=edits.table,
        baskets=baskets.table,
        moves=db.stage(line=moves.lines, number=moves.targets),
        carried=joined(carried),
    )
    table, listing = db.kept(query), list(edits.listed)
    for edit_id, *keys in db.all(
        db.sql("moves.new_keys", edits=table, keys=listed(map(new_value, layout.keys)))
    ):
        tid, item, qty = listing[edit_id - 1][:3]
        listing[edit_id - 1] = Move(tid, item, qty, qty, None, keys[0] if len(keys) == 1 else tuple(keys))
    return replace(edits, table=table, listed=listing, carried=tuple(values))
