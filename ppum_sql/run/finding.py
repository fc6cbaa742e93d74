"""Mining for its own sake: the patterns that a user asks to see."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppum_sql.backends import Access, Backend, backend_for, restarting
from ppum_sql.errors import BudgetError, option, whole_number
from ppum_sql.model.arrays import Floats, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Kind, Shape
from ppum_sql.model.search import Search
from ppum_sql.model.source import AnySource
from ppum_sql.model.threshold import Threshold
from ppum_sql.progress import stage
from ppum_sql.run.options import LIFT, Options
from ppum_sql.run.sight import miner_of
from ppum_sql.source.items import Items
from ppum_sql.source.naming.names import Names
from ppum_sql.source.resolving import layout_of
from ppum_sql.source.secrets import encode
from ppum_sql.source.survey import share_base, steady, survey

_WIDENING = 8  # how many times as many of the best are mined next, while too few of them pass the filters
_HINT_STEPS = 30_000_000  # a hint is worth a fraction of a second


class Wanted(NamedTuple):
    """Which of the patterns that reach the threshold to return."""

    top_k: int | None = None
    min_length: int = 1
    min_lift: object = None
    containing: object = ()


class Found(NamedTuple):
    db: Backend
    items: Items
    patterns: PatternSet
    labels: list[str] | None
    lifts: Callable[[PatternSet], Floats] | None  # of any of the patterns, if they are itemsets
    within_reach: int | None = None  # if there is no pattern: a threshold at which there is one


class Finder:
    """Searches one surveyed table, as often as is asked, for the patterns that pass the user's filters."""

    def __init__(self, db: Backend, items: Items, options: Options, wanted: Wanted) -> None:
        self.db, self.items, self.options, self.kind = db, items, options, items.layout.kind
        self.names = Names(db, items)
        self.top_k = None if wanted.top_k is None else whole_number(wanted.top_k, option("top_k"))
        self.min_length = whole_number(wanted.min_length, option("min_length"))
        self._min_lift = (
            0.0 if wanted.min_lift is None else float(LIFT.checked(wanted.min_lift, option("min_lift")))
        )
        named = (
            wanted.containing if isinstance(wanted.containing, list | tuple | set) else [wanted.containing]
        )
        self._required = encode(self.names, [[list(named)]] if named else [], "containing").items
        self._miner = miner_of(
            db, items, items.layout, Search(self.kind, 1, budget=options.budget), options.client
        )

    @cached_property
    def total(self) -> int:
        return share_base(self.db, self.items)

    def scaled(self, threshold: Threshold) -> int:
        return threshold.scaled(self.items.places).at(self.total if threshold.is_share else 0)

    @property
    def query(self) -> Search:
        """What the user asked for."""
        options = self.options
        least = self.scaled(options.threshold) if options.threshold else 1
        return Search(self.kind, least, options.max_length, self.min_length, self.top_k, options.budget)

    def __call__(self, query: Search) -> Found:
        miner, top_k = self._miner, query.top_k
        while True:
            found = mined = miner(query)
            for item in self._required:
                found = found.take(found.having(item[None]))
            lifts = miner.lifts(found) if self.kind.shape is Shape.SET else None
            if lifts and self._min_lift:
                found = found.take(lifts(found) >= self._min_lift)
            if not (top_k and query.top_k) or found.size >= top_k or mined.size < query.top_k:
                break
            query = replace(query, top_k=_WIDENING * query.top_k)
        if top_k and found.size > top_k:
            found = found.ranked().take(np.arange(top_k))
        return Found(self.db, self.items, found, self.names.labels, lifts)

    def within_reach(self, query: Search) -> int | None:
        """The figure of the best pattern, or where that is hard to find, of the best short one."""
        budget = replace(query.budget, steps=min(query.budget.steps, _HINT_STEPS))
        shortest = max(query.min_length, len(self._required), 2)
        for length in (query.max_length, min(shortest, query.max_length or shortest)):
            with suppress(BudgetError):
                best = self(replace(query, threshold=1, max_length=length, top_k=1, budget=budget)).patterns
                return int(best.utility[0]) if best.size else None
        return None


@contextmanager
def surveyed(db: Backend, source: AnySource, kind: Kind) -> Iterator[Items]:
    """The items of a table, which must not change while the block reads it."""
    findings = Findings()
    with steady(db) as watched:
        items = survey(db, layout_of(db, source, kind), findings)
        findings.raise_errors()
        watched.append(items)
        yield items


def valid(given: Options, shape: Shape) -> Options:
    findings = Findings()
    options = given.validated(findings, shape)
    findings.raise_errors()
    return options


@restarting
def find(conn: object, given: Options, shape: Shape, wanted: Wanted) -> Found:
    options, db = valid(given, shape), backend_for(conn)
    if wanted.top_k is None:
        options.required_threshold()
    with stage("Mining"), db.transaction(Access.READ), surveyed(db, options.table, options.kind) as items:
        finder = Finder(db, items, options, wanted)
        found = finder(query := finder.query)
        is_too_high = not found.patterns.size and query.threshold > 1
        return found._replace(within_reach=finder.within_reach(query)) if is_too_high else found
