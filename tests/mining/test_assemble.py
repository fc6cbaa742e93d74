from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppum_sql.errors import PpumError
from ppum_sql.mining.assemble import assemble
from ppum_sql.model.kind import Kind, Measure, Shape
from tests.mining.tables import N_ITEMS, random_table, small_tables, stream


def by_definition(rows, kind):
    baskets = defaultdict(Counter)
    for basket, position, item, utility in rows:
        baskets[basket][0 if kind.shape is Shape.SET else position, item] += utility
    listed = []
    for basket in baskets.values():
        positions = sorted({position for position, _ in basket})
        worth = int(kind.measure is Measure.UTILITY)
        listed.append(sorted((positions.index(at), item, worth * basket[at, item]) for at, item in basket))
    return listed


def listed(baskets, kind):
    zeros = np.zeros(len(baskets.items), int)
    elements = zeros if kind.shape is Shape.SET else baskets.elements
    utilities = zeros if kind.measure is Measure.SUPPORT else baskets.utilities
    rows = list(zip(elements.tolist(), baskets.items.tolist(), utilities.tolist(), strict=True))
    runs = [rows[start:end] for start, end in zip(baskets.offsets, baskets.offsets[1:], strict=False)]
    return [sorted(run) for run in runs] if kind.shape is Shape.SET else runs


@pytest.mark.parametrize("kind", Kind)
@given(rows=small_tables(positions=4), block_size=st.integers(1, 9), grouped=st.sampled_from([0, 1, -1]))
def test_rows_in_any_order_and_blocks_give_their_baskets(kind, rows, block_size, grouped):
    rows = [((basket - 4) << 60, *rest) for basket, *rest in sorted(rows, key=lambda row: grouped * row[0])]
    assert listed(assemble(stream(rows, block_size), N_ITEMS, kind), kind) == by_definition(rows, kind)


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize(("n_baskets", "longest"), [(3000, 4), (3, 3000)])
def test_shuffled_tables(kind, n_baskets, longest):
    rows = random_table(1, n_baskets, 50, longest, positions=40)
    np.random.default_rng(0).shuffle(rows)
    assert listed(assemble(stream(rows, 100), 50, kind), kind) == by_definition(rows, kind)


def test_a_loose_bound_is_harmless():
    baskets = assemble(stream([(5, 0, 1, 2)])._replace(at_most=100), N_ITEMS, Kind.ITEMSETS)
    assert listed(baskets, Kind.ITEMSETS) == [[(0, 1, 2)]]


@pytest.mark.parametrize(("at_most", "item"), [(1, 0), (2, N_ITEMS), (2, -1)])
def test_rows_that_were_not_announced_are_refused(at_most, item):
    rows = stream([(1, 0, 1, 1), (2, 0, item, 1)], 1)._replace(at_most=at_most)
    with pytest.raises(PpumError, match="changed"):
        assemble(rows, N_ITEMS, Kind.ITEMSETS)
