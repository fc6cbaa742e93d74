"""Mining for its own sake: the patterns that a user asks to see."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppum_sql.backends import Access, Backend, backend_for, restarting
from ppum_sql.errors import option, whole_number
from ppum_sql.model.arrays import Floats, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Shape
from ppum_sql.model.search import Search
from ppum_sql.progress import stage
from ppum_sql.run.options import LIFT, Options
from ppum_sql.source.items import Items
from ppum_sql.source.naming.names import Names
from ppum_sql.source.reader import TableReader
from ppum_sql.source.resolving import layout_of
from ppum_sql.source.secrets import encode
from ppum_sql.source.survey import share_base, steady, survey

_WIDENING = 8  # how many times as many of the best are mined next, while too few of them pass the filters


class Wanted(NamedTuple):
    """Which of the patterns that reach the threshold to return."""

    top_k: int | None
    min_length: int
    min_lift: object
    containing: object


class Found(NamedTuple):
    db: Backend
    items: Items
    patterns: PatternSet
    labels: list[str] | None
    lifts: Callable[[PatternSet], Floats] | None  # of any of the patterns, if they are itemsets


def _search(db: Backend, items: Items, options: Options, query: Search, wanted: Wanted) -> Found:
    from ppum_sql.mining.table import TableMiner  # imports numba, which bad input need not wait for

    min_lift = None if wanted.min_lift is None else float(LIFT.checked(wanted.min_lift, option("min_lift")))
    named = wanted.containing if isinstance(wanted.containing, list | tuple | set) else [wanted.containing]
    required = encode(Names(db, items), [[list(named)]] if named else [], "containing").items
    miner, top_k = TableMiner(TableReader(db, items), options.kind, options.client), query.top_k
    miner.counts_supports = options.kind.shape is Shape.SET
    while True:
        found = mined = miner(query)
        for item in required:
            found = found.take(found.having(item[None]))
        lifts = miner.lifts(found, query.budget.memory) if miner.counts_supports else None
        if lifts and min_lift:
            found = found.take(lifts(found) >= min_lift)
        if not (top_k and query.top_k) or found.size >= top_k or mined.size < query.top_k:
            break
        query = replace(query, top_k=_WIDENING * query.top_k)
    if top_k and found.size > top_k:
        found = found.ranked().take(np.arange(top_k))
    return Found(db, items, found, items.labels(db), lifts)


@restarting
def find(conn: object, given: Options, shape: Shape, wanted: Wanted) -> Found:
    findings = Findings()
    options = given.validated(findings, shape)
    findings.raise_errors()
    top_k = None if wanted.top_k is None else whole_number(wanted.top_k, option("top_k"))
    min_length = whole_number(wanted.min_length, option("min_length"))
    threshold, db = options.threshold if top_k else options.required_threshold(), backend_for(conn)
    with stage("Mining"), db.transaction(Access.READ), steady(db) as watched:
        items = survey(db, layout_of(db, options.table, options.kind), findings)
        findings.raise_errors()
        watched.append(items)
        least = 1
        if threshold:
            least = threshold.scaled(items.places).at(share_base(db, items) if threshold.is_share else 0)
        query = Search(options.kind, least, options.max_length, min_length, top_k, options.budget)
        return _search(db, items, options, query, wanted)
