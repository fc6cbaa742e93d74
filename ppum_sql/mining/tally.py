"""Mining each shard by itself, at its share of a level, and adding up what they find.

A shard that does not report a pattern holds less of it than its own threshold. So each pattern has an upper
bound, and one that no shard reports is below the sum of the shares. That holds for any utilities and any split
of the baskets. Where the bound leaves doubt, the shards that were silent count the pattern.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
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
_DEPTH, _LEAST_DEPTH = 1.5, 1000  # the first shard is mined for so many times the patterns wanted, and more
_SAMPLE_STRIDE, _OVERRUN = 16, 8  # every so many baskets make a sample, which may be so many times wrong
_SHARE_OF_STEPS = 16  # shards may spend 1/16 of the budget beyond their rows' allowance, since they may fail


def _share(amount: int, rows: int, total: int) -> int:
    """A threshold for some rows. The shares, less 1 each, add up to less than the amount."""
    return (amount - 1) * rows // max(total, 1) + 1


def _limited(query: Search, threshold: int, rows: int, total: int) -> Search:
    """The search of some rows of a table, at this threshold, with their share of the steps."""
    budget = replace(query.budget, steps=_share(query.budget.steps, rows, total * _SHARE_OF_STEPS))
    return replace(query, threshold=threshold, budget=budget, top_k=None)


def _mine(query: Search, total: int, spare: int | None, level: int, shard: Shard) -> tuple[int, PatternSet]:
    """A level for the table, and every pattern that reaches the shard's share of it.

    That is `level`. With `spare`, it is raised while well more patterns remain than the query wants, plus so many.
    """
    own = _limited(query, _share(level, shard.rows, total), shard.rows, total)
    search = prepared(shard.baskets, query.kind)
    if spare is None:
        return level, search(Meter(own, shard.rows))
    high = replace(own, threshold=_share(query.threshold, shard.rows, total))
    wanted = query.top_k or search(Meter(high, shard.rows)).size
    top_k = int(_DEPTH * (wanted + spare)) + _LEAST_DEPTH
    found = search(Meter(replace(own, top_k=top_k), shard.rows))
    if found.size == top_k:
        level = -(-int(found.utility.min()) * total // shard.rows) + 1
        if level > MAX_TOTAL // 2:
            raise over_budget(query, "finds nearly all the utility in one shard")
    return level, found.take(found.utility >= _share(level, shard.rows, total))


def _lowest(query: Search, floor: int | None) -> int:
    return int(_MARGIN * min(query.threshold, floor or query.threshold)) + 1


def deep_search(baskets: Baskets, query: Search, floor: int | None, spare: int) -> Search:
    """A cheap search by threshold that should find `spare` more patterns than the query, going by a sample."""
    sample, total = baskets.take(np.arange(0, len(baskets.offsets) - 1, _SAMPLE_STRIDE)), len(baskets.items)
    level, found = _mine(query, total, spare, _lowest(query, floor), Shard(sample, len(sample.items)))
    deep = _limited(query, level, total, total)
    most = min(query.budget.patterns, _OVERRUN * (found.size + _LEAST_DEPTH))
    return replace(deep, budget=replace(deep.budget, patterns=most))


class Tally:
    """The patterns that some shard has reported, with their figures in the shards that know them."""

    def __init__(self, shards: Shards, query: Search) -> None:
        self._shards, self._query = shards, query
        self._patterns = PatternSet.of([])
        self._known: list[tuple[Int64s, int]] = []  # by shard: its patterns, and the most of any other

    @property
    def level(self) -> int:
        """Every pattern that reaches this is here."""
        return 1 + sum(most for _, most in self._known)

    def add(self, level: int, found: PatternSet) -> None:
        """Take the next shard's patterns: those that reach its share of the level."""
        threshold = _share(level, self._shards.rows_of(len(self._known)), self._shards.rows)
        size, both = self._patterns.size, PatternSet.join([self._patterns, found])
        _, first, inverse = np.unique(both.keys(), return_index=True, return_inverse=True)
        places = first[inverse[size:]]
        is_new = places >= size
        places[is_new] = size + np.arange(is_new.sum())
        self._patterns = PatternSet.join([self._patterns, found.take(is_new)])
        self._patterns.utility[places[~is_new]] += found.utility[~is_new]
        self._patterns.support[places[~is_new]] += found.support[~is_new]
        self._known.append((places, threshold - 1))
        if self._patterns.size > self._query.budget.patterns:
            raise over_budget(self._query, "finds too many patterns in its shards")

    def _bounds(self) -> tuple[Int64s, Bools]:
        """The most that each pattern is worth, and whether every shard knows it."""
        bounds, shards = self._patterns.utility + (self.level - 1), np.zeros(self._patterns.size, np.int64)
        for places, most in self._known:
            bounds[places] -= most
            shards[places] += 1
        return bounds, shards == len(self._known)

    def _settle(self, doubtful: Int64s, run: Runner) -> None:
        silent = (np.setdiff1d(doubtful, places, assume_unique=True) for places, _ in self._known)
        asked = {index: places for index, places in enumerate(silent) if len(places)}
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


class ShardMiner:
    """Answers searches from one tally for as long as that is deep enough.

    Later searches may want `spare` more patterns than the first, down to the threshold `floor`.
    """

    def __init__(self, shards: Shards, floor: int | None, spare: int) -> None:
        self._shards, self._floor, self._spare = shards, floor, spare
        self._latest: tuple[Search, Tally] | None = None

    def _tally(self, query: Search, level: int, spare: int | None, run: Runner) -> Tally:
        """Mine every shard at its share of `level`. With `spare`, the first shard may raise that."""
        shards, tally, self._latest = self._shards, Tally(self._shards, query), None
        if spare is not None:
            [(level, found)] = shards.each({0: partial(_mine, query, shards.rows, spare, level)}, run)
            tally.add(level, found)
        rest = dict.fromkeys(
            range(spare is not None, shards.count), partial(_mine, query, shards.rows, None, level)
        )
        for _, found in shards.each(rest, run):
            tally.add(level, found)
        self._latest = query, tally
        return tally

    def _deeper(self, query: Search, attempt: int, run: Runner) -> Tally | None:
        """The latest tally, and then new ones, from the most useful to the least likely to explode."""
        if attempt == 0:
            return self._latest[1] if self._latest and self._latest[0].spans(query) else None
        if attempt == 1 and (query.top_k or self._spare):
            return self._tally(query, _lowest(query, self._floor), self._spare, run)
        if attempt == 2:
            return self._tally(query, _lowest(query, None), None, run)
        return self._tally(query, query.threshold, None, run) if attempt == 3 else None

    def __call__(self, query: Search, run: Runner) -> PatternSet | int:
        """The answer, perhaps with further ties. If the shards explode, a threshold that the answer reaches."""
        for attempt in range(4):
            with suppress(BudgetError):
                tally = self._deeper(query, attempt, run)
                if tally and (query.top_k or tally.level <= query.threshold):
                    found = tally.best(query, run)
                    query = replace(query, threshold=query.least(found.utility))
                    if tally.level <= query.threshold:
                        return found
        return query.threshold
