"""Searching baskets that are already in memory."""

from __future__ import annotations

import numpy as np

from ppum_sql.mining.itemsets.root import grow, plant, search_order
from ppum_sql.mining.meter import Meter
from ppum_sql.model.arrays import Baskets, Bools, Kind, PatternSet
from ppum_sql.model.search import Search


def search(baskets: Baskets, query: Search, roots: Bools | None = None) -> PatternSet:
    """Answer the query, in any order, or raise `BudgetError`.

    With `roots`, only the itemsets that hold one of those items, or the sequences that start with one.
    """
    if query.kind != Kind.ITEMSETS:
        from ppum_sql.mining.sequences import search_sequences

        return search_sequences(baskets, query, roots)
    order = search_order(np.bincount(baskets.items, minlength=baskets.n_items))
    n_roots = None
    if roots is not None:
        order, n_roots = order[np.argsort(~roots[order], kind="stable")], int(roots[order].sum())
    return grow(plant(baskets, order), Meter(query, len(baskets.items)), n_roots)
