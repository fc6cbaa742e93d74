"""The supports behind given itemsets' lifts, by intersecting bit sets."""

from __future__ import annotations

import numpy as np

from ppum_sql.kernels import cores, kernel, popcount, run_tasks
from ppum_sql.mining.counting import added
from ppum_sql.model.arrays import Baskets, Int32s, Int64s, PatternSet
from ppum_sql.model.lift import Rules
from ppum_sql.model.search import Sums

_BLOCK = 2**14  # baskets at a time: an item's bits are 2 KB, so that hundreds of items stay in cache


@kernel
def _count(offsets: Int64s, items: Int32s, row_of: Int64s, rows: int, wanted: Int32s, sums: Rules) -> None:
    """Add the baskets of `offsets` to the supports of the itemsets whose items are `wanted`, by `sums.offsets`.

    Item i has row `row_of[i]` of the bits, and row 0 takes the items that no itemset has. A basket holds the
    rest of an itemset if it holds all of it, or lacks that one item alone.
    """
    words = (len(offsets) + 62) // 64
    bits, held = np.zeros((rows, words), np.int64), np.zeros(rows, np.int64)
    for basket in range(len(offsets) - 1):
        for line in range(offsets[basket], offsets[basket + 1]):
            bits[row_of[items[line]], basket >> 6] |= 1 << (basket & 63)
            held[row_of[items[line]]] += 1
    whole, nearly = np.empty(words, np.int64), np.empty(words, np.int64)
    for itemset in range(len(sums.support)):
        whole[:], nearly[:], support = -1, 0, 0
        for entry in range(sums.offsets[itemset], sums.offsets[itemset + 1]):
            row = bits[row_of[wanted[entry]]]
            for word in range(words):
                nearly[word] = nearly[word] & row[word] | whole[word] & ~row[word]
                whole[word] &= row[word]
        for word in range(words):
            support += popcount(whole[word])
        sums.support[itemset] += support
        for entry in range(sums.offsets[itemset], sums.offsets[itemset + 1]):
            row, rest = bits[row_of[wanted[entry]]], support
            for word in range(words):
                rest += popcount(nearly[word] & ~row[word])
            sums.item[entry] += held[row_of[wanted[entry]]]
            sums.rest[entry] += rest


def count_rules(baskets: Baskets, itemsets: PatternSet) -> Sums:
    """A `Count` of the `support`, `item` and `rest` of `Rules`."""
    used = np.bincount(itemsets.items, minlength=baskets.n_items) > 0
    row_of, starts = np.where(used, np.cumsum(used), 0), range(0, len(baskets.offsets) - 1, _BLOCK)
    parts, rows = min(cores(), len(starts) + 1), int(used.sum()) + 1

    def count(part: int, stop: Int64s) -> Sums:
        item, rest = np.zeros((2, len(itemsets.items)), np.int64)
        sums = Rules(itemsets.offsets, np.zeros(itemsets.size, np.int64), item, rest, 0)
        for start in starts[part::parts]:
            if not stop[0]:
                _count(
                    baskets.offsets[start : start + _BLOCK + 1],
                    baskets.items,
                    row_of,
                    rows,
                    itemsets.items,
                    sums,
                )
        return sums.support, item, rest

    steps = len(baskets.items) + len(baskets.offsets) // 64 * len(itemsets.items)
    return added(run_tasks(count, parts, steps))


def rules_of(itemsets: PatternSet, sums: Sums, n_baskets: int) -> Rules:
    """From what `count_rules` gave for a table. `n_baskets` also counts those that hold none of the items."""
    support, item, rest = sums
    has_rule = np.repeat(itemsets.lengths > 1, itemsets.lengths)
    return Rules(itemsets.offsets, support, item * has_rule, rest * has_rule, n_baskets)
