"""Mining each shard by itself, at its share of a level, and adding up what they find.

A shard that does not report a pattern holds less of it than its own threshold. So each pattern has an upper
bound, and one that no shard reports is below the sum of the shares. That holds for any utilities and any split
of the baskets. Where the bound leaves doubt, the shards that were silent count the pattern.
"""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import replace
from enum import Enum
from fractions import Fraction
from functools import partial

import numpy as np

from ppum_sql.errors import BudgetError
from ppum_sql.mining.counting import count_figures
from ppum_sql.mining.meter import Meter, over_budget
from ppum_sql.mining.search import prepared
from ppum_sql.mining.shards import Runner, Shard, Shards, counted
from ppum_sql.model.arrays import MAX_TOTAL, Baskets, Bools, Int64s, PatternSet
from ppum_sql.model.search import Search

_MARGIN = Fraction(4, 5)  # of the threshold: every large shard then reports nearly every high pattern
_DEPTH, _LEAST_DEPTH = 1.5, 1000  # a probe is mined for so many times the patterns wanted, and more
_SAMPLE_STRIDE, _OVERRUN = 16, 8  # every so many baskets make a sample, which may be so many times wrong
_HEAVY = 2  # a basket is heavy if it is worth half its shard's threshold
_SHARE_OF_STEPS = 16  # shards may spend 1/16 of the budget beyond their rows' allowance, since they may fail


def _share(amount: int, rows: int, total: int) -> int:
    """A threshold for some rows. The shares, less 1 each, add up to less than the amount."""
    return (amount - 1) * rows // max(total, 1) + 1


def _limited(query: Search, threshold: int, rows: int, total: int) -> Search:
    """The search of some rows of a table, at this threshold, with their share of the steps."""
    budget = replace(query.budget, steps=_share(query.budget.steps, rows, total * _SHARE_OF_STEPS))
    return replace(query, threshold=threshold, budget=budget, top_k=None)


def _heaviest(baskets: Baskets) -> int:
    """The most that one basket adds to any pattern."""
    if not len(baskets.utilities):
        return 1
    return int(np.add.reduceat(np.maximum(baskets.utilities, 0), baskets.offsets[:-1]).max())


def _mine(query: Search, total: int, level: int, shard: Shard) -> tuple[int, PatternSet]:
    """An excess, and every pattern that reaches the shard's share of the level plus that.

    It is 0 unless the shard explodes and has a heavy basket, whose subsets would all reach the share alone.
    """
    own = _limited(query, _share(level, shard.rows, total), shard.rows, total)
    search = prepared(shard.baskets, query.kind)
    try:
        return 0, search(Meter(own, shard.rows))
    except BudgetError:
        excess = _heaviest(shard.baskets)
        if _HEAVY * excess < own.threshold or excess >= query.threshold:
            raise
    return excess, search(Meter(replace(own, threshold=own.threshold + excess), shard.rows))


def _probe(query: Search, total: int, spare: int, level: int, shard: Shard) -> tuple[int, PatternSet]:
    """A level for the table, and every pattern that reaches the shard's share of it.

    The given level is raised while that leaves well more patterns than the query wants, plus `spare`.
    """
    own = _limited(query, _share(level, shard.rows, total), shard.rows, total)
    search = prepared(shard.baskets, query.kind)
    high = replace(own, threshold=_share(query.threshold, shard.rows, total))
    wanted = query.top_k or search(Meter(high, shard.rows)).size
    top_k = int(_DEPTH * (wanted + spare)) + _LEAST_DEPTH
    found = search(Meter(replace(own, top_k=top_k), shard.rows))
    if found.size == top_k:
        level = -(-int(found.utility.min()) * total // shard.rows) + 1
    return level, found.take(found.utility >= _share(level, shard.rows, total))


def _lowest(query: Search, floor: int | None) -> int:
    return int(_MARGIN * min(query.threshold, floor or query.threshold)) + 1


def deep_search(baskets: Baskets, query: Search, floor: int | None, spare: int) -> Search:
    """A cheap search by threshold that should find `spare` more patterns than the query, going by a sample."""
    sample, total = baskets.take(np.arange(0, len(baskets.offsets) - 1, _SAMPLE_STRIDE)), len(baskets.items)
    level, found = _probe(query, total, spare, _lowest(query, floor), Shard(sample, len(sample.items)))
    deep = _limited(query, min(level, MAX_TOTAL), total, total)
    most = min(query.budget.patterns, _OVERRUN * (found.size + _LEAST_DEPTH))
    return replace(deep, budget=replace(deep.budget, patterns=most))


class Tally:
    """The patterns that some shard has reported, with their figures in the shards that know them."""

    def __init__(self, shards: Shards, query: Search) -> None:
        self._shards, self._query = shards, query
        self._patterns = PatternSet.of([])
        self.aim = query.threshold  # what the answer is expected to reach
        self.excess = 0  # by so much its level is higher than was asked
        self._known: dict[int, tuple[Int64s, int]] = {}  # by shard: its patterns, and the most of any other

    @property
    def level(self) -> int:
        """Every pattern that reaches this is here."""
        return 1 + sum(most for _, most in self._known.values())

    def add(self, index: int, level: int, excess: int, found: PatternSet) -> None:
        """Take a shard's patterns: those that reach its share of the level, plus the excess."""
        most = _share(level, self._shards.rows_of(index), self._shards.rows) - 1 + excess
        self.excess += excess
        if self.excess >= self.aim or self.level + most > MAX_TOTAL // 2:
            raise over_budget(self._query, "has too many heavy baskets in its shards")
        size, both = self._patterns.size, PatternSet.join([self._patterns, found])
        _, first, inverse = np.unique(both.keys(), return_index=True, return_inverse=True)
        places = first[inverse[size:]]
        is_new = places >= size
        places[is_new] = size + np.arange(is_new.sum())
        self._patterns = PatternSet.join([self._patterns, found.take(is_new)])
        self._patterns.utility[places[~is_new]] += found.utility[~is_new]
        self._patterns.support[places[~is_new]] += found.support[~is_new]
        self._known[index] = places, most
        if self._patterns.size > self._query.budget.patterns:
            raise over_budget(self._query, "finds too many patterns in its shards")

    def _bounds(self) -> tuple[Int64s, Bools]:
        """The most that each pattern is worth, and whether every shard knows it."""
        bounds, shards = self._patterns.utility + (self.level - 1), np.zeros(self._patterns.size, np.int64)
        for places, most in self._known.values():
            bounds[places] -= most
            shards[places] += 1
        return bounds, shards == len(self._known)

    def _settle(self, doubtful: Int64s, run: Runner) -> None:
        silent = {
            n: np.setdiff1d(doubtful, places, assume_unique=True) for n, (places, _) in self._known.items()
        }
        asked = {index: places for index, places in silent.items() if len(places)}
        works = {
            index: partial(counted, count_figures, self._patterns.take(places))
            for index, places in asked.items()
        }
        for (index, places), (utility, support) in zip(
            asked.items(), self._shards.each(works, run), strict=True
        ):
            self._patterns.utility[places] += utility
            self._patterns.support[places] += support
            self._known[index] = np.append(self._known[index][0], places), self._known[index][1]

    def best(self, query: Search, run: Runner) -> PatternSet:
        """Those here that the query asks for, with their figures in the whole table. Ties at `top_k` all stay."""
        fits = query.admits(self._patterns)
        while True:
            bounds, is_exact = self._bounds()
            fits &= bounds >= query.least(bounds[fits & is_exact])
            if is_exact[fits].all():
                return self._patterns.take(fits)
            self._settle(np.flatnonzero(fits & ~is_exact), run)


class _Attempt(Enum):
    """Ways to a tally that is deep enough: from the cheapest and most useful to the least likely to explode."""

    LATEST, PROBE, OTHER_PROBE, MARGIN, NO_MARGIN = range(5)


class ShardMiner:
    """Answers searches from one tally for as long as that is deep enough.

    Later searches may want `spare` more patterns than the first, down to the threshold `floor`.
    """

    def __init__(self, shards: Shards, floor: int | None, spare: int) -> None:
        self._shards, self._floor, self._spare = shards, floor, spare
        self._latest: tuple[Search, Tally] | None = None
        self._excess = 0  # that of the latest whole tally: the heavy baskets will claim it again

    def _tally(self, query: Search, level: int, probe: int | None, run: Runner) -> Tally:
        """Mine every shard at its share of `level`, which the shard `probe` goes first and may raise."""
        shards, tally, self._latest = self._shards, Tally(self._shards, query), None
        if probe is not None:
            [(level, found)] = shards.each(
                {probe: partial(_probe, query, shards.rows, self._spare, level)}, run
            )
            tally.add(probe, level, 0, found)
            if query.top_k and found.size >= query.top_k:
                kth = int(np.partition(found.utility, -query.top_k)[-query.top_k])
                tally.aim = max(tally.aim, kth * shards.rows // shards.rows_of(probe))
        mine = partial(_mine, replace(query, threshold=tally.aim), shards.rows, level)
        works = {n: mine for n in range(shards.count) if n != probe}
        with closing(shards.each(works, run)) as mined:
            for index, (excess, found) in zip(works, mined, strict=True):
                tally.add(index, level, excess, found)
        self._latest, self._excess = (query, tally), tally.excess
        return tally

    def _deeper(self, query: Search, attempt: _Attempt, run: Runner) -> Tally | None:
        left = query.threshold - self._excess
        match attempt:
            case _Attempt.LATEST if self._latest and self._latest[0].spans(query):
                return self._latest[1]
            case _Attempt.PROBE if query.top_k or self._spare:
                return self._tally(query, _lowest(query, self._floor), 0, run)
            case _Attempt.OTHER_PROBE if query.top_k and self._shards.count > 1:
                return self._tally(query, _lowest(query, self._floor), 1, run)
            case _Attempt.MARGIN if left > 0:
                return self._tally(query, int(_MARGIN * left) + 1, None, run)
            case _Attempt.NO_MARGIN if left > 0:
                return self._tally(query, left, None, run)
        return None

    def __call__(self, query: Search, run: Runner) -> PatternSet | int:
        """The answer, perhaps with further ties. If the shards explode, a threshold that the answer reaches."""
        for attempt in _Attempt:
            with suppress(BudgetError):
                tally = self._deeper(query, attempt, run)
                if tally and (query.top_k or tally.level <= query.threshold):
                    found = tally.best(query, run)
                    query = replace(query, threshold=query.least(found.utility))
                    if tally.level <= query.threshold:
                        return found
        return query.threshold
