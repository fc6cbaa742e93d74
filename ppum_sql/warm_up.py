"""Compiles the kernels that follow mining in a default run, by planning and judging a few made-up baskets.

`kernels/ahead.py` runs it in a child process, while the parent compiles the miner. It sees none of the
user's data: a kernel depends only on the types of its arguments.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np

from ppum_sql.auditing.figures import figures
from ppum_sql.hiding.planner import plan
from ppum_sql.kernels.ahead import end_with_parent
from ppum_sql.mining.counting import count_figures
from ppum_sql.model.arrays import Baskets, Lines, PatternSet
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.plan import Goal, Plan
from ppum_sql.model.search import Count, Search, Sums
from ppum_sql.model.threshold import Threshold
from ppum_sql.model.tuning import Tuning

_BASKETS, _ITEMS = 200, 5


@dataclass(frozen=True)
class _Listed:
    """A `Searchable` that has all its patterns at hand, and so needs none of the miner's kernels."""

    table: Baskets
    patterns: PatternSet

    def __call__(self, query: Search, /) -> PatternSet:
        return query.among(self.patterns)

    def baskets(self) -> int:
        return len(self.table.offsets) - 1

    def summed(self, count: Count, patterns: PatternSet, /) -> Sums:
        return count(self.table, patterns)


def _lines(shape: Shape) -> Lines:
    """Each basket has the first two items, and some of the rest. In a sequence each is an element."""
    random = np.random.default_rng(0)
    has = random.random((_BASKETS, _ITEMS)) < [1, 1, *[0.9] * (_ITEMS - 2)]
    items = has.nonzero()[1].astype(np.int32)
    elements = (has.cumsum(axis=1) - 1)[has].astype(np.int32) * np.int32(shape is Shape.SEQUENCE)
    units, ones = random.integers(1, 4, len(items)), np.ones(len(items), np.int64)
    return Lines(np.append(0, has.sum(axis=1).cumsum()), items, elements, units, ones, ones > 0, _ITEMS)


def _table(kind: Kind, lines: Lines) -> _Listed:
    """The lines with their patterns of two and three items, of which the first is the first two items."""
    chosen = [items for length in (2, 3) for items in combinations(range(_ITEMS), length)]
    patterns = PatternSet.of([items] if kind.shape is Shape.SET else zip(items) for items in chosen)
    baskets = lines.baskets(kind, lines.units)
    utility, support = count_figures(baskets, patterns)
    return _Listed(baskets, patterns._replace(utility=utility, support=support))


def warm_up(kind: Kind) -> Plan:
    lines = _lines(kind.shape)
    if kind.measure is Measure.SUPPORT:
        lines = lines._replace(units=lines.unit_utility)
    table = _table(kind, lines)
    secret = table.patterns.take(np.arange(1))
    search = Search(kind, int(secret.utility[0]) // 4)  # so deep a cut also needs the bound's kernels
    goal = Goal(
        search=search,
        high=table(search),
        sensitive=secret,
        protect=PatternSet.of([]),
        threshold=Threshold(Fraction(search.threshold)),
        total=int(lines.units.sum()),
        start=lines.units,
        hide_supersets=False,
        max_length=None,
        digits=None,
        describe=lambda patterns, index: str(patterns.nested(index)),
    )
    planned = plan(lines, goal, Tuning("optimize", cover=1, seed=0, effort=0.1), table)
    figures(kind, table, secret)
    return planned


if __name__ == "__main__":
    end_with_parent()
    warm_up(Kind(sys.argv[1]))
