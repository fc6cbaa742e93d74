from functools import partial
from math import comb

import pytest

from ppum_sql.errors import BudgetError
from ppum_sql.mining.explosion import longest_that_fits
from ppum_sql.mining.search import search
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.budget import Budget
from tests.mining.tables import baskets_of, one_basket
from tests.mining.test_itemsets import itemsets


@pytest.mark.parametrize(
    ("patterns", "given", "used"),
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
def test_the_greatest_length_within_the_budget(patterns, given, used):
    miner = partial(search, baskets_of(one_basket([1] * 10)))
    found, query = longest_that_fits(miner, itemsets(1, max_length=given, budget=Budget(patterns=patterns)))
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
        return PatternSet.of([])

    assert longest_that_fits(miner, itemsets(1))[1].max_length == longest
    assert len(refused) <= (2 if longest < 8 else 12)
