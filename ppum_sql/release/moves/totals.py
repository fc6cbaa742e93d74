"""Each moved item's rows, quantity and utility in each group, as SQL finds them before and after the edits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import trusted
from ppum_sql.errors import some
from ppum_sql.model.arrays import Bools
from ppum_sql.model.plan import Plan, Totals
from ppum_sql.release.edits import not_as_planned
from ppum_sql.release.moves.baskets import Baskets, shared_values
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.source.columns import equal
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout


def _totals(db: Backend, items: Items, layout: Layout, baskets: Baskets, chosen: Bools) -> Totals:
    query = db.sql(
        "moves.totals",
        priced=items.priced(db, layout.rows(db), chosen),
        baskets=baskets.table,
        same_basket=equal(layout.keys, "r", "b"),
        period=baskets.period.of("b") if baskets.period else trusted("CAST(NULL AS TEXT)"),
        qty=db.sql("moves.unweighted") if layout.qty and not layout.weight else trusted("r.units"),
        values=shared_values(baskets, "b"),
    )
    return {
        (code, period, tuple(group)): (int(rows), items.qty_scale.number(qty), int(utility))
        for code, period, *group, rows, qty, utility in db.all(query)
    }


@dataclass(frozen=True)
class Ledger:
    baskets: Baskets
    moved: Bools  # by item
    short: Bools  # by item: replayed edits lower or delete some of its lines
    before: Totals

    def confirmed(self, db: Backend, items: Items, written: Layout) -> tuple[Totals, Totals]:
        """The totals before and after, which must be equal."""
        after = _totals(db, items, written, self.baskets, self.moved)
        differing = {key[0] for key, _ in self.before.items() ^ after.items() if not self.short[key[0]]}
        if differing:
            raise not_as_planned(
                f"the totals of {some([items.texts[code] for code in sorted(differing)])} differ"
            )
        return self.before, after


def ledger_of(db: Backend, copy: WorkingCopy, baskets: Baskets, plan: Plan) -> Ledger:
    lines, others = copy.lines, plan.units != copy.lines.units
    others[plan.moves.lines] = False
    moved, short = (
        np.isin(np.arange(lines.n_items), lines.items[rows]) for rows in (plan.moves.lines, others)
    )
    return Ledger(baskets, moved, short, _totals(db, copy.items, copy.items.layout, baskets, moved))
