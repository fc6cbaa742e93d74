"""Which algorithm mines which kind of pattern, and searching baskets that are already in memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ppum_sql.mining.explosion import richest_basket, surely_high
from ppum_sql.mining.meter import Meter
from ppum_sql.model.arrays import Baskets, Bools, Int64s, PatternSet
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.search import Search

Prepared = Callable[[Meter], PatternSet]
"""Baskets laid out for searching. It answers the query of any meter, in any order."""
Prepare = Callable[[Baskets, Int64s, int], Prepared]


class Algorithm(NamedTuple):
    """`prepare(baskets, order, n_roots)` serves the patterns whose first item is one of `order[:n_roots]`."""

    prepare: Prepare
    bytes_per_row: int  # about the most that reading and searching hold at once
    follows_order: bool  # a pattern grows only by later items of `order`, so its first is the earliest there


def _guarded(prepare: Prepare, baskets: Baskets, order: Int64s, n_roots: int) -> Prepared:
    """Refuse at once what one basket proves to be over budget. The search would take the whole budget to tell."""
    answer = prepare(baskets, order, n_roots)
    if n_roots < len(order) or not len(richest := richest_basket(baskets)):
        return answer

    def guarded(meter: Meter) -> PatternSet:
        meter.charge(0, surely_high(richest, meter.query))
        return answer(meter)

    return guarded


def algorithm_for(kind: Kind) -> Algorithm:
    """Itemsets by utility have a miner of their own. PrefixSpan does the rest: a set is a single element."""
    if kind.shape is Shape.SET and kind.measure is Measure.UTILITY:
        from ppum_sql.mining.itemsets import search as itemsets

        return Algorithm(partial(_guarded, itemsets.prepare), 28, follows_order=True)
    from ppum_sql.mining.sequences import search as sequences

    size = 68 if kind.measure is Measure.UTILITY else 44
    return Algorithm(partial(_guarded, sequences.prepare), size, follows_order=False)


def search_order(item_rows: Int64s) -> Int64s:
    """The items that occur, rarest first: a rare item has few rows to project, a common one short rows."""
    order = np.argsort(item_rows, kind="stable")
    return order[item_rows[order] > 0]


def prepared(baskets: Baskets, kind: Kind) -> Prepared:
    order = search_order(np.bincount(baskets.items, minlength=baskets.n_items))
    return algorithm_for(kind).prepare(baskets, order, len(order))


def search(
    baskets: Baskets, query: Search, roots: Bools | None = None, meter: Meter | None = None
) -> PatternSet:
    """Answer the query, in any order, or raise `BudgetError`. A `meter` of that query counts the work.

    With `roots`, only the patterns that start with one of those items; an itemset by utility, with any of its own.
    """
    order = search_order(np.bincount(baskets.items, minlength=baskets.n_items))
    is_root = np.ones(len(order), np.bool_) if roots is None else roots[order]
    order = order[np.argsort(~is_root, kind="stable")]
    prepared = algorithm_for(query.kind).prepare(baskets, order, int(is_root.sum()))
    return prepared(meter or Meter(query, len(baskets.items)))
