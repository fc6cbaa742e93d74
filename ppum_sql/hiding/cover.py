"""Ceilings that leave a secret among its neighbours below the threshold, and its rank among them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppum_sql.errors import BudgetError
from ppum_sql.model.arrays import Bools, Floats, Int64s, PatternSet
from ppum_sql.model.kind import Shape
from ppum_sql.model.plan import Goal
from ppum_sql.model.search import Miner
from ppum_sql.progress import stage

_LEAST_NEIGHBOURS = 5  # mined for each secret even without cover, so that its rank can be told
_SHALLOW = 0.3  # of its further places, skipped too: near the threshold, few share a deep dent
_FEW_HIGH, _HIGH_PER_SPARE = 50_000, 8  # each search finds the high ones again, so past many it goes deeper
_WIDEST = 4  # times `cover`; wider still hides hardly better, and loses more


def _draw(neighbours: Int64s, draws: Floats, places: Int64s, cover: int) -> Int64s:
    """For each draw, one of the first `places` descending utilities, past those that the rank test reads."""
    places = np.minimum(places, len(neighbours))
    skipped = np.minimum(2 * len(draws), places // 2)
    skipped += (_SHALLOW * np.maximum(places - cover * len(draws), 0)).astype(np.int64)
    return neighbours.take(skipped + (draws * (places - skipped)).astype(np.int64))


class Band:
    """The original patterns of two or more items that lie just below the threshold, mined on demand.

    `patterns` descend by utility. Together with the high ones they include every pattern from `floor` up.
    """

    def __init__(self, goal: Goal, miner: Miner, cover: int) -> None:
        self._search, self._miner, self._cover = goal.search, miner, cover
        self._high = int((goal.high.lengths > 1).sum())
        self._over_budget = False
        self.patterns = PatternSet.of([])
        self.floor = goal.search.threshold

    def _places(self, threshold: int, utility: Int64s) -> Int64s:
        """Among how many neighbours each secret hides.

        An itemset that must lose more leaves a deeper dent in the confidence of its rules. Only the neighbours
        that sink with it share that dent, and they spread further down, so it gets more places.
        """
        height = np.clip(utility / threshold, 1, _WIDEST if self._search.kind.shape is Shape.SET else 1)
        places: Int64s = (self._cover * len(utility) * np.minimum(height * height, _WIDEST)).astype(np.int64)
        return places

    def _neighbours(self, threshold: int, sensitive: PatternSet, places: int) -> Int64s:
        """The utilities of the other patterns in the upper half below `threshold`: enough, or all there are."""
        wanted = max(places, _LEAST_NEIGHBOURS * sensitive.size)
        half = (threshold + 1) // 2
        while True:
            utility = self.patterns.utility[~self.patterns.among(sensitive)]
            near = utility[(utility < threshold) & (utility >= half)]
            if len(near) >= wanted or self.floor <= half or self._over_budget:
                return near
            self._mine(half, 2 * self.patterns.size + wanted + sensitive.size)

    def _mine(self, least: int, count: int) -> None:
        most = self._search.budget.patterns
        self._over_budget = self._high + count > most
        if self._over_budget:
            return
        top_k = min(self._high + max(count, (self._high - _FEW_HIGH) // _HIGH_PER_SPARE), most)
        try:
            with stage("Finding cover"):
                found = self._miner(replace(self._search, threshold=least, min_length=2, top_k=top_k))
        except BudgetError:
            self._over_budget = True
            return
        self.floor = least if found.size < top_k else int(found.utility.min()) + 1
        self.patterns = found.take(found.utility < self._search.threshold).ranked()

    def ceilings(self, threshold: int, sensitive: PatternSet, draws: Floats) -> Int64s:
        """A ceiling for each pattern, placed by its draw from [0, 1). One that is low need only stay low."""
        ceilings = np.full(sensitive.size, threshold - 1)
        half = (threshold + 1) // 2
        high = sensitive.utility >= threshold
        places, wanted = self._places(threshold, sensitive.utility), self._cover * sensitive.size
        near = self._neighbours(threshold, sensitive, int(places.max(initial=0)))
        if not wanted or half == threshold:
            return ceilings
        if len(near) >= wanted:
            drawn = _draw(near, draws, places, self._cover)
        else:
            drawn = np.maximum(threshold - 1 - (draws * (threshold - half)).astype(np.int64), half)
        return np.where(high, drawn, ceilings)

    def deeper(self, threshold: int, after: Int64s, rivals: PatternSet, draws: Floats) -> Int64s:
        """New ceilings for patterns that the edits left short of cover, because their neighbours sank too.

        `after` and `rivals` are as in the release. A pattern that has cover, or can get none, keeps `after`.
        """
        count, utility = len(after), rivals.utility[rivals.lengths > 1]
        near = -np.sort(-utility[(utility < threshold) & (2 * utility >= threshold)])[: self._cover * count]
        if not count or len(near) < 2 * count:
            return after
        return np.where(
            after > near[count - 1], _draw(near, draws, np.full(count, len(near)), self._cover), after
        )

    def knows(self, utility: Int64s) -> Bools:
        """Whether every pattern that had at least this utility is high or in the band."""
        return utility >= self.floor


def ranks(sensitive: PatternSet, rivals: PatternSet, threshold: int) -> Int64s:
    """Each secret's place, from 1, among the patterns of two or more items below the threshold.

    Both sets carry their utility in the release, and no rival is sensitive. Ties go by the items.
    """
    ahead = (rivals.utility < threshold) & (rivals.utility >= sensitive.utility.min(initial=threshold))
    field = PatternSet.join([sensitive, rivals.take(ahead)])
    order = np.lexsort((field.keys(), -field.utility))
    counted = (field.lengths > 1)[order]
    places = np.empty(field.size, np.int64)
    places[order] = np.cumsum(counted) - counted + 1
    return places[: sensitive.size]
