from functools import partial
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppum_sql.errors import BudgetError
from ppum_sql.mining import explosion
from ppum_sql.mining.explosion import longest_that_fits, richest_basket, surely_high
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.search import search
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Search
from tests.mining.tables import as_dict, baskets_of, expected, one_basket, random_table, small_tables
from tests.mining.test_itemsets import itemsets


@pytest.mark.parametrize(
    ("patterns", "asked", "used"),
    [
        (1023, None, None),
        (1023, 4, 4),
        (1022, None, 9),
        (175, None, 3),
        (174, 3, 2),
        (54, 2, 1),
        (3, None, 1),
    ],
)
def test_the_greatest_length_within_the_budget(patterns, asked, used):
    miner = partial(search, baskets_of(one_basket([1] * 10)))
    found, query = longest_that_fits(miner, itemsets(1, max_length=asked, budget=Budget(patterns=patterns)))
    assert query.max_length == used
    assert found.size == sum(comb(10, length) for length in range(1, (used or 10) + 1))
    assert query.budget == Budget(patterns=patterns) or used == 1
    assert miner(query).size == found.size


@pytest.mark.parametrize("longest", [1, 2, 7, 8, 9, 15, 16, 17, 100, 1000])
def test_few_searches_find_any_length(longest):
    refused = []

    def miner(query):
        if query.max_length is None or query.max_length > longest:
            refused.append(query)
            raise BudgetError("Too much.")
        return PatternSet.of([[range(query.max_length)]])

    assert longest_that_fits(miner, itemsets(1))[1].max_length == longest
    assert len(refused) <= (2 if longest < 8 else 12)


BY_UTILITY = [Kind.ITEMSETS, Kind.UTILITY_SEQUENCES]


def with_a_huge_basket(rows):
    return rows + [(-1, item, item, 5 + item % 3) for item in range(3000)]


@pytest.mark.parametrize("kind", BY_UTILITY)
@pytest.mark.parametrize("max_length", [None, 200])
def test_a_huge_basket_is_refused_without_a_step(kind, max_length):
    meter = Meter(query := Search(kind, 1000, max_length), 0)
    with pytest.raises(BudgetError, match="more than 2,000,000 patterns"):
        search(baskets_of(with_a_huge_basket([]), kind), query, meter=meter)
    assert meter.steps == 0


@given(
    small_tables(least=-2, positions=3),
    st.sampled_from(BY_UTILITY),
    st.integers(1, 40),
    st.none() | st.integers(1, 5),
    st.integers(1, 3),
    st.integers(1, 12),
)
def test_a_basket_proves_no_more_patterns_than_there_are(rows, kind, threshold, longest, shortest, budget):
    rows = [(basket % 2, *rest) for basket, *rest in rows[:14]]
    query = Search(kind, threshold, longest, shortest, budget=Budget(patterns=budget))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explosion, "_LONG_BASKET", 1)
        proven = surely_high(richest_basket(baskets_of(rows, kind)), query)
    assert proven == 0 or budget < proven <= len(expected(rows, query))


@pytest.mark.parametrize("wanted", [2, 7])
def test_lengths_that_only_a_huge_basket_reaches_are_not_sought(wanted):
    baskets, lengths = baskets_of(with_a_huge_basket(random_table(1, 500, 12, 5))), []

    def miner(query):
        lengths.append(query.max_length)
        return search(baskets, query)

    found, query = longest_that_fits(miner, itemsets(500), wanted)
    longest = found.lengths.max()
    assert as_dict(found) == as_dict(search(baskets, itemsets(500, max_length=30)))
    assert query.max_length == max(longest, wanted)
    assert lengths == [None, *range(2, max(longest + 1, wanted) + 1)]


def test_long_sequences_are_not_read_for_items_that_no_short_pattern_can_lift():
    rows = [(basket, click, click % 500, 5) for basket in range(3) for click in range(5000)]
    meter = Meter(query := Search(Kind.UTILITY_SEQUENCES, 46, max_length=3), len(rows))
    assert search(baskets_of(rows, query.kind), query, meter=meter).size == 0
    assert meter.steps == 0


def test_a_length_that_one_basket_floods_is_left_out_unless_it_is_asked_for():
    rows = random_table(1, 500, 12, 5) + [(-1, 0, item, 1 if item else 500) for item in range(600)]
    miner = partial(search, baskets_of(rows))
    assert longest_that_fits(miner, itemsets(500))[1].max_length == 2
    assert longest_that_fits(miner, itemsets(500, max_length=3))[0].size > comb(599, 2)
