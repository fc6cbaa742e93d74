"""Repeating handed-over edits on the working copy.

A purchase is the lines of one item in one basket. Each edit records its purchase's summed quantity, so the rows
themselves say whether they still await the edit, hold it already (after a run in place), or have changed.
"""

from __future__ import annotations

import json
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.errors import HidingError
from ppum_sql.model.arrays import Int64s
from ppum_sql.release.edits import Origin
from ppum_sql.release.history import History, start_over
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.source.columns import equal

Origins = dict[int, Origin]
"""By replayed line."""


class _Earlier(NamedTuple):
    first: int  # the purchase's first and last line
    last: int
    run_id: int
    edit_id: int
    group_qty: str
    old_qty: str
    new_qty: str
    row_profit: str | None
    twin: int
    scaled: str | None


def _replay_purchase(copy: WorkingCopy, edits: list[_Earlier], units: Int64s, origins: Origins) -> bool:
    """Apply each run's edits of one purchase that it awaits, and tell whether it ends as it was handed over."""
    items, layout = copy.items, copy.items.layout
    purchase = range(edits[0].first, edits[0].last + 1)
    step = int(items.step[copy.lines.items[purchase[0]]])
    slack = len(purchase) * items.qty_scale.rounded

    def scaled(text: str) -> int:
        return items.qty_scale.integer(Decimal(text))

    def sums_to(amount: int) -> bool:
        return abs(int(units[purchase.start : purchase.stop].sum()) * step - amount) <= slack

    def was(edit: _Earlier) -> int:
        return max(scaled(edit.old_qty), 1) if layout.weight else 1

    handed_over = 0
    for _, of_run in groupby(edits, lambda edit: edit.run_id):
        batch = list(of_run)
        before = scaled(batch[0].group_qty)
        handed_over = before - sum(was(edit) - scaled(edit.new_qty) for edit in batch)
        if not sums_to(before):
            continue
        held = {line: int(units[line]) * step for line in purchase}
        for edit in batch:
            alike = [line for line in purchase if held[line] == was(edit)]
            if (
                layout.profit and len(alike) > 1
            ):  # only then does a profit, which may be revised, tell the line
                profit = items.profit_scale.integer(Decimal(edit.row_profit or layout.default_profit or 0))
                alike = [line for line in alike if copy.lines.unit_utility[line] == profit * step]
            if edit.twin >= len(alike):
                return False
            units[alike[edit.twin]] = scaled(edit.new_qty) // step
            origins[alike[edit.twin]] = Origin(edit.run_id, edit.edit_id, json.loads(edit.scaled or "{}"))
    return sums_to(handed_over)


def replay(db: Backend, copy: WorkingCopy, history: History) -> tuple[Int64s, Origins]:
    """Each line's units after the earlier edits. A purchase that has left the table needs none."""
    if history.pending is None:
        return copy.lines.units, Origins()
    units, origins = copy.lines.units.copy(), Origins()
    same = equal(copy.items.layout.purchase_key, "p", "l")
    query = db.sql("history.pending_lines", pending=history.pending, lines=copy.table, same_purchase=same)
    for first, of_purchase in groupby(map(_Earlier._make, db.all(query)), lambda edit: edit.first):
        edits = list(of_purchase)
        if not _replay_purchase(copy, edits, units, origins):
            raise HidingError(
                f"A row of item {copy.items.texts[copy.lines.items[first]]!r} that run {edits[-1].run_id} edited and"
                f" handed over (edit {edits[-1].edit_id} in ppum.changes) has changed since.",
                f"Restore that row. {start_over()}",
                "earlier_release",
            )
    return units, origins
