"""Small tables for the planner, with every figure taken from the oracle."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from ppum_sql.hiding.planner import plan
from ppum_sql.model.arrays import Lines, PatternSet, offsets_of
from ppum_sql.model.kind import Kind
from ppum_sql.model.plan import Goal
from ppum_sql.model.search import Search
from ppum_sql.model.threshold import Threshold
from ppum_sql.model.tuning import STRATEGIES, Tuning
from tests import oracle

ITEMSET_STRATEGIES = STRATEGIES[Kind.ITEMSETS]


class Row(NamedTuple):
    basket: int
    item: int
    units: int
    profit: int = 1
    editable: bool = True


def pattern_set(itemsets, found):
    figures = np.array([found.get(itemset, (0, 0)) for itemset in itemsets], np.int64).reshape(-1, 2)
    patterns = PatternSet.of([[itemset] for itemset in itemsets])
    return patterns._replace(utility=figures[:, 0].copy(), support=figures[:, 1].copy())


def itemsets_of(patterns):
    return [patterns.nested(index)[0] for index in range(patterns.size)]


@dataclass(frozen=True)
class Task:
    rows: list
    sensitive: list
    threshold: int | str

    def __post_init__(self):
        self.rows.sort(key=lambda row: row[:2])

    @property
    def units(self):
        return [row.units for row in self.rows]

    def total(self, units):
        return sum(int(left) * row.profit for row, left in zip(self.rows, units, strict=True))

    def removed(self, units):
        return sum((r.units - int(left)) * abs(r.profit) for r, left in zip(self.rows, units, strict=True))

    def threshold_at(self, units):
        return Threshold.parse(self.threshold, "min_utility").at(self.total(units))

    def mine(self, units, max_length=None):
        kept = [
            (r.basket, r.item, int(left) * r.profit) for r, left in zip(self.rows, units, strict=True) if left
        ]
        return oracle.itemsets(kept, max_length)

    def lost(self, units, sensitive=None):
        before, after = self.mine(self.units), self.mine(units)
        return oracle.side_effects(before, after, sensitive or self.sensitive, self.threshold_at(self.units))[
            0
        ]

    def hides(self, units):
        return not set(self.sensitive) & set(oracle.high(self.mine(units), self.threshold_at(units)))

    def brute_force(self, protect=(), ceilings=None):
        """The least (itemsets lost, utility removed) over every way to lower editable rows, if any hides."""
        choices = product(*(range(row.units + 1) if row.editable else [row.units] for row in self.rows))
        others = set(oracle.high(self.mine(self.units), self.threshold)) - set(self.sensitive)
        costs = []
        for units in choices:
            found = self.mine(units)
            high, left = (
                set(oracle.high(found, self.threshold)),
                [found.get(s, [0])[0] for s in self.sensitive],
            )
            if np.all(
                np.array(left) <= (self.threshold - 1 if ceilings is None else ceilings)
            ) and high.issuperset(protect):
                costs.append((len(others - high), self.removed(units)))
        return min(costs, default=None)

    def miner(self, search):
        found = oracle.high(self.mine(self.units, search.max_length), search.threshold)
        ranked = pattern_set(
            [itemset for itemset in found if len(itemset) >= search.min_length], found
        ).ranked()
        return ranked.take(np.arange(ranked.size)[: search.top_k])

    def plan(self, strategy="optimize", *, cover=0, seed=None, effort=1.0, protect=(), limit=None, **changes):
        basket, item, units, profit, editable = np.array(self.rows, np.int64).T.copy()
        offsets = offsets_of(np.unique(basket, return_counts=True)[1])
        items = item.astype(np.int32)
        lines = Lines(offsets, items, np.zeros_like(items), units, profit, editable > 0, 40)
        found = self.mine(self.units)
        search = Search(Kind.ITEMSETS, self.threshold_at(self.units), limit)
        goal = Goal(
            search=search,
            high=self.miner(search),
            sensitive=pattern_set(self.sensitive, found),
            protect=pattern_set(protect, found),
            threshold=Threshold.parse(self.threshold, "min_utility"),
            total=self.total(self.units),
            start=units,
            hide_supersets=False,
            max_length=None,
            digits=None,
            describe=lambda patterns, index: str(patterns.nested(index)[0]),
        )
        return plan(lines, replace(goal, **changes), Tuning(strategy, cover, seed, effort), self.miner)


@st.composite
def tasks(draw, *, baskets=6, items=5, units=6, rows=24, signed=False, fixed=False, repeats=True):
    """A table, and a threshold at which its first sensitive itemset is high if its utility is positive."""
    row = st.builds(
        Row,
        st.integers(0, baskets - 1),
        st.integers(0, items - 1),
        st.integers(1, units),
        st.integers(-3 if signed else 0, 7),
        st.integers(0, 3).map(lambda n: n < 3) if fixed else st.just(True),
    )
    table = draw(
        st.lists(row, min_size=rows // 2, max_size=rows, unique_by=None if repeats else lambda r: r[:2])
    )
    found = oracle.itemsets([(r.basket, r.item, r.units * r.profit) for r in table])
    ranked = sorted(found, key=lambda itemset: -found[itemset][0])
    sensitive = draw(st.lists(st.sampled_from(ranked), min_size=1, max_size=3, unique=True))
    return Task(table, sensitive, max(found[sensitive[0]][0] * draw(st.integers(4, 10)) // 10, 1))


def shop(seed, baskets=300, items=12, sensitive=4):
    """Baskets built around a few bundles, with a threshold that leaves about 80 itemsets high."""
    rng = np.random.default_rng(seed)
    profits = rng.integers(1, 11, items).tolist()
    bundles = [rng.choice(items, 4, replace=False).tolist() for _ in range(5)]
    rows = [
        Row(basket, item, int(rng.integers(1, 11)), profits[item])
        for basket in range(baskets)
        for item in sorted({*bundles[rng.integers(5)][rng.integers(2) :], *rng.choice(items, 2).tolist()})
    ]
    found = oracle.itemsets([(r.basket, r.item, r.units * r.profit) for r in rows])
    ranked = sorted(found, key=lambda itemset: -found[itemset][0])[:80]
    long = [itemset for itemset in ranked if len(itemset) > 1]
    secrets = [long[index] for index in rng.choice(len(long), sensitive, replace=False)]
    return Task(rows, secrets, found[ranked[-1]][0])


def tiny(seed):
    """Three or four baskets with nine rows, few enough for brute force, and one or two high secrets."""
    rng = np.random.default_rng(seed)
    profits = rng.integers(1, 8, 4).tolist()
    places = rng.choice(4 * rng.integers(3, 5), 9, replace=False).tolist()
    units = rng.permutation([1, 1, 1, 1, 1, 2, 2, 3, 4]).tolist()
    rows = [Row(at // 4, at % 4, count, profits[at % 4]) for at, count in zip(places, units, strict=True)]
    found = oracle.itemsets([(r.basket, r.item, r.units * r.profit) for r in rows])
    ranked = sorted(found, key=lambda itemset: -found[itemset][0])[: rng.integers(5, 11)]
    secrets = [ranked[index] for index in rng.choice(len(ranked), rng.integers(1, 3), replace=False)]
    return Task(rows, secrets, found[ranked[-1]][0])
