import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.levelwise import levelwise
from tests.mining.tables import as_dict, baskets_of, expected, random_table, small_tables
from tests.mining.test_itemsets import itemsets, mined


@given(small_tables(), st.integers(1, 60), st.none() | st.integers(1, 4))
def test_the_baseline_agrees_with_the_oracle(rows, threshold, max_length):
    found, _ = levelwise(baskets_of(rows), threshold, max_length)
    assert as_dict(found) == expected(rows, itemsets(threshold, max_length=max_length))


@pytest.mark.parametrize("least", [1, -8])
@pytest.mark.parametrize(
    ("shape", "threshold", "max_length"), [((4000, 300, 24), 900, None), ((500, 200, 90), 2000, 3)]
)
def test_prefix_growth_agrees_with_the_baseline_beyond_the_oracles_reach(shape, threshold, max_length, least):
    rows = random_table(10, *shape, least)
    found, _ = levelwise(baskets_of(rows), threshold, max_length)
    assert found.size > 200
    assert mined(rows, itemsets(threshold, max_length=max_length)) == as_dict(found)
