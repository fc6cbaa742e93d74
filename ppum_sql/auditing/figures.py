"""What a recipient can measure of a pattern, given the baskets."""

from __future__ import annotations

from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from ppum_sql.auditing.shortfall import count_sizes, shortfall
from ppum_sql.mining.counting import added
from ppum_sql.mining.supports import count_rules, rules_of
from ppum_sql.model.arrays import Baskets, Floats, Int64s, Lines, PatternSet
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.lift import sides
from ppum_sql.model.search import Searchable, Sums

_ROWS_AT_ONCE = 2**21  # of sequences: matching takes about 100 bytes for each


class Figures(NamedTuple):
    """For each pattern. Its rule leads from the other items to one: a sequence's last, or the one of least lift."""

    strength: Floats  # an itemset's lift, or a sequence's confidence
    expected: Floats  # its support, if the two sides of the rule were unrelated
    shortfall: Floats | None = None  # of an itemset by utility


def _count_with_sizes(baskets: Baskets, itemsets: PatternSet) -> Sums:
    return *count_rules(baskets, itemsets), *count_sizes(baskets, itemsets)


def _of_itemsets(table: Searchable, itemsets: PatternSet, has_sizes: bool) -> Figures:
    sums = table.summed(_count_with_sizes if has_sizes else count_rules, itemsets)
    rules = rules_of(itemsets, sums[:3], table.baskets())
    return Figures(rules.lifts(), rules.expected(), shortfall(itemsets, sums[3:]) if has_sizes else None)


def _count_sequences(baskets: Baskets, patterns: PatternSet) -> Sums:
    from ppum_sql.hiding.sequences.tree import utilities

    def supports(first: int, end: int) -> Sums:
        offsets = baskets.offsets[first : end + 1]
        items, elements = (column[offsets[0] : offsets[-1]] for column in (baskets.items, baskets.elements))
        ones = np.ones(len(items), np.int64)
        lines = Lines(offsets - offsets[0], items, elements, ones, ones, ones > 0, baskets.n_items)
        return (utilities(Measure.SUPPORT, lines, patterns),)

    cuts = baskets.offsets.searchsorted(np.arange(0, len(baskets.items), _ROWS_AT_ONCE))
    spans = pairwise(np.unique(np.append(cuts, len(baskets.offsets) - 1)))
    return added([(np.zeros(patterns.size, np.int64),), *starmap(supports, spans)])


def _of_sequences(table: Searchable, patterns: PatternSet) -> Figures:
    """Of the places that an unrelated last item could take among a pattern's elements, only one is the end."""
    heads, ends = np.split(table.summed(_count_sequences, PatternSet.join(sides(patterns)))[0], 2)
    elements = patterns.elements[patterns.offsets[1:] - 1] + 1
    expected = heads * (ends / max(table.baskets(), 1)) / elements
    return Figures(patterns.support / np.maximum(heads, 1), expected)


def figures(kind: Kind, table: Searchable, patterns: PatternSet) -> Figures:
    """In one pass over the table. The patterns carry their supports there, and none is one item."""
    if kind.shape is Shape.SET:
        return _of_itemsets(table, patterns, kind.measure is Measure.UTILITY)
    return _of_sequences(table, patterns)


def supersets(itemsets: PatternSet, high: PatternSet) -> Int64s:
    """How many of `high` are each itemset with one more item. Sets are compared by a sum of random 64-bit tags."""
    if not high.size:
        return np.zeros(itemsets.size, np.int64)
    n_items = 1 + max(itemsets.items.max(), high.items.max())
    tags = np.random.default_rng(0).integers(2**64, size=n_items, dtype=np.uint64)
    own, sums = (np.add.reduceat(tags[p.items], p.offsets[:-1]) for p in (itemsets, high))
    one_less = np.sort(np.repeat(sums, high.lengths) - tags[high.items])
    return one_less.searchsorted(own, "right") - one_less.searchsorted(own)
