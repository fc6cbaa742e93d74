"""What a recipient can measure in a table, with as few reads of it as will do."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.model.arrays import Baskets, Int64s, Lines, PatternSet, count_in
from ppum_sql.model.kind import Kind, Shape
from ppum_sql.model.lift import Rules
from ppum_sql.model.plan import Plan
from ppum_sql.model.search import Search, Searchable
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import rules, strengths
from ppum_sql.source.reader import TableReader

if TYPE_CHECKING:  # these import numba, which bad input and a stored audit need not wait for
    from ppum_sql.auditing.look_alikes import Sight
    from ppum_sql.mining.table import TableMiner

_ROWS_FOR_ARRAYS = 100_000  # in fewer, SQL is done before a kernel has been loaded, let alone compiled
_SHARE_OF_STEPS = 16  # to foresee the release; if that fails, reading it has the whole budget


def is_large(items: Items) -> bool:
    return items.table_rows > _ROWS_FOR_ARRAYS


def miner_of(
    db: Backend, items: Items, layout: Layout, search: Search, client: Any = None, **outlook: Any
) -> TableMiner:
    """For searches of this kind and budget. `outlook` are the fields of an `Outlook`."""
    from ppum_sql.kernels.ahead import compile_ahead
    from ppum_sql.mining.table import Outlook, TableMiner

    compile_ahead("ppum_sql.warm_up", search.kind)
    miner = TableMiner(TableReader(db, items, layout), search.kind, client, Outlook(**outlook))
    miner.memory = search.budget.memory
    return miner


def rules_in(db: Backend, items: Items, miner: Callable[[], Searchable], itemsets: PatternSet) -> Rules:
    """As `rules`. SQL joins each item of an itemset with all the rest, so in a large table arrays do it far sooner."""
    if not is_large(items) or not itemsets.size:
        return rules(db, items, items.layout, itemsets)
    from ppum_sql.mining.supports import count_rules, rules_of

    table = miner()
    return rules_of(itemsets, table.summed(count_rules, itemsets), table.baskets())


def strengths_in(
    db: Backend, items: Items, layout: Layout, miner: Searchable, secrets: PatternSet
) -> list[float]:
    """As `strengths`. `miner` has the layout's table."""
    is_long = secrets.lengths > 1
    if not is_large(items) or not is_long.any():
        return list(strengths(db, items, layout, secrets).tolist())
    from ppum_sql.auditing.figures import figures

    found = np.full(secrets.size, np.nan)
    kind = Kind.FREQUENT_ITEMSETS if layout.kind.shape is Shape.SET else layout.kind  # spares the shortfalls
    found[is_long] = figures(kind, miner, secrets.take(is_long)).strength
    return list(found.tolist())


def high_after(plan: Plan) -> int:
    return int((np.append(plan.others_after, plan.neighbours_after) >= plan.threshold).sum())


def _edited(kind: Kind, lines: Lines, units: Int64s) -> tuple[Baskets, Baskets]:
    """The baskets whose lines get other units, before and after."""
    edited, rows = lines.take(np.flatnonzero(count_in(lines.offsets, units != lines.units)))
    return edited.baskets(kind, edited.units), edited.baskets(kind, units[rows])


def foreseen(source: Searchable, items: Items, lines: Lines, plan: Plan, search: Search) -> Sight | None:
    """The sight of the release, for a plan that raises no utility. None if reading the release is quicker."""
    from ppum_sql.auditing.look_alikes import look
    from ppum_sql.mining.edited import EditedMiner

    miner = EditedMiner(source, *_edited(search.kind, lines, plan.units), items.table_rows)
    budget = replace(search.budget, steps=search.budget.steps // _SHARE_OF_STEPS)
    query = replace(search, threshold=plan.threshold, budget=budget)
    sight = look(miner, query, miner.measured(plan.sensitive), high_after(plan))
    return sight if sight.neighbours else None
