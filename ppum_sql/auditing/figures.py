"""What a recipient can measure of a pattern, given the baskets."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.mining.supports import count_rules
from ppum_sql.model.arrays import Baskets, Floats, Int64s, Lines, PatternSet
from ppum_sql.model.kind import Measure, Shape
from ppum_sql.model.lift import sides


class Figures(NamedTuple):
    """For each pattern. Its rule leads from the other items to one: a sequence's last, or the one of least lift."""

    strength: Floats  # an itemset's lift, or a sequence's confidence
    expected: Floats  # its support, if the two sides of the rule were unrelated


def _of_itemsets(baskets: Baskets, n_baskets: int, patterns: PatternSet) -> Figures:
    rules = count_rules(baskets, patterns, n_baskets)
    return Figures(rules.lifts(), rules.expected())


def _of_sequences(baskets: Baskets, n_baskets: int, patterns: PatternSet) -> Figures:
    """Of the places that an unrelated last item could take among a pattern's elements, only one is the end."""
    from ppum_sql.hiding.sequences.tree import utilities

    ones = np.ones(len(baskets.items), np.int64)
    lines = Lines(baskets.offsets, baskets.items, baskets.elements, ones, ones, ones > 0, baskets.n_items)
    heads, ends = np.split(utilities(Measure.SUPPORT, lines, PatternSet.join(sides(patterns))), 2)
    elements = patterns.elements[patterns.offsets[1:] - 1] + 1
    expected = heads * (ends / n_baskets) / elements
    return Figures(patterns.support / np.maximum(heads, 1), expected)


def figures(shape: Shape, baskets: Baskets, n_baskets: int, patterns: PatternSet) -> Figures:
    """`baskets` has every row of the patterns' items, out of a table of `n_baskets`. No pattern is one item."""
    return (_of_itemsets if shape is Shape.SET else _of_sequences)(baskets, n_baskets, patterns)


def supersets(itemsets: PatternSet, high: PatternSet) -> Int64s:
    """How many of `high` are each itemset with one more item. Sets are compared by a sum of random 64-bit tags."""
    if not high.size:
        return np.zeros(itemsets.size, np.int64)
    n_items = 1 + max(itemsets.items.max(), high.items.max())
    tags = np.random.default_rng(0).integers(2**64, size=n_items, dtype=np.uint64)
    own, sums = (np.add.reduceat(tags[p.items], p.offsets[:-1]) for p in (itemsets, high))
    one_less = np.sort(np.repeat(sums, high.lengths) - tags[high.items])
    return one_less.searchsorted(own, "right") - one_less.searchsorted(own)
