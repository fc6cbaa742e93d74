"""Small tables as rows, streams and readers. A row is (basket, position, item, utility)."""

import numpy as np
from hypothesis import strategies as st

from ppum_sql.mining.assemble import assemble
from ppum_sql.model.arrays import Block
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Rows
from tests import oracle

N_ITEMS = 8


def small_tables(least=-6, positions=1):
    row = st.tuples(
        st.integers(0, 7), st.integers(0, positions - 1), st.integers(0, N_ITEMS - 1), st.integers(least, 12)
    )
    return st.lists(row, max_size=45 if positions == 1 else 20)


def random_table(seed, n_baskets, n_items, longest, least=1, positions=1):
    """Baskets of skewed items, with some repeated lines."""
    rng = np.random.default_rng(seed)
    basket = np.repeat(np.arange(n_baskets), rng.integers(1, longest + 1, n_baskets))
    item = (n_items * rng.random(len(basket)) ** 2).astype(int)
    columns = basket, rng.integers(0, positions, len(basket)), item, rng.integers(least, 20, len(basket))
    return [tuple(row) for row in np.column_stack(columns).tolist()]


def one_basket(utilities):
    return [(0, 0, item, utility) for item, utility in enumerate(utilities)]


def stream(rows, block_size=1000):
    table = np.array(rows, np.int64).reshape(-1, 4)
    table.flags.writeable = False
    parts = (table[start : start + block_size].T for start in range(0, len(table), block_size))
    return Rows((Block(part[0], part[1], part[2].astype(np.int32), part[3]) for part in parts), len(table))


def count_items(rows):
    return max([N_ITEMS, *(row[2] + 1 for row in rows)])


def baskets_of(rows, kind=Kind.ITEMSETS):
    return assemble(stream(rows), count_items(rows), kind)


def as_dict(found, kind=Kind.ITEMSETS):
    """The oracle's form of some patterns, none of which may repeat."""
    patterns = [found.nested(index) for index in range(found.size)]
    keys = [pattern[0] for pattern in patterns] if kind == Kind.ITEMSETS else patterns
    assert len(set(keys)) == len(keys)
    return dict(zip(keys, zip(found.utility.tolist(), found.support.tolist(), strict=True), strict=True))


def expected(rows, query):
    """The oracle's answer to a search."""
    if query.kind == Kind.ITEMSETS:
        found = oracle.itemsets(
            [(basket, item, utility) for basket, _, item, utility in rows], query.max_length
        )
        found = {itemset: figures for itemset, figures in found.items() if len(itemset) >= query.min_length}
    else:
        found = oracle.sequences(rows, query.max_length)
        found = oracle.by_support(found) if query.kind == Kind.FREQUENT_SEQUENCES else found
    high = oracle.high(found, query.threshold)
    return dict(sorted(high.items(), key=lambda entry: (-entry[1][0], entry[0]))[: query.top_k])


class ListReader:
    """A `Reader` over rows in memory, which notes how many rows each read delivered."""

    def __init__(self, rows, kind=Kind.ITEMSETS):
        self.table = np.array(rows, np.int64).reshape(-1, 4)
        basket, _, item, utility = self.table.T
        n_items = count_items(rows)
        self.item_rows = np.bincount(item, minlength=n_items)
        self.item_utility = np.bincount(item, utility, n_items).astype(np.int64)
        worth = np.ones(len(item)) if kind == Kind.FREQUENT_SEQUENCES else np.maximum(utility, 0)
        self.bounds = np.bincount(item, np.bincount(basket, worth)[basket], n_items)
        self.reads = []

    def candidates(self, threshold):
        return self.bounds >= threshold

    def baskets(self):
        return len(set(self.table[:, 0]))

    def rows(self, items, _is_large=False):
        chosen = items[self.table[:, 2]]
        self.reads.append(int(chosen.sum()))
        return Rows(stream(self.table[chosen], 50).blocks, len(self.table))

    def ranges(self, _items, _count):
        return []


class Held:
    """Baskets in memory, as a table to count patterns in."""

    def __init__(self, baskets):
        self._baskets = baskets

    def baskets(self):
        return len(self._baskets.offsets) - 1

    def summed(self, count, patterns):
        return count(self._baskets, patterns)
