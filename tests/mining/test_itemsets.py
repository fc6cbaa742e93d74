import _thread
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppum_sql.errors import BudgetError
from ppum_sql.mining import results
from ppum_sql.mining.itemsets import search as itemset_search
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.search import search
from ppum_sql.model.arrays import MAX_TOTAL
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Search
from tests.mining.tables import N_ITEMS, as_dict, baskets_of, expected, one_basket, random_table, small_tables

queries = st.builds(
    Search,
    st.just(Kind.ITEMSETS),
    st.integers(1, 60),
    max_length=st.none() | st.integers(1, 5),
    min_length=st.integers(1, 3),
    top_k=st.none() | st.integers(1, 30),
)


def itemsets(threshold, **options):
    return Search(Kind.ITEMSETS, threshold, **options)


def mined(rows, query, roots=None):
    return as_dict(search(baskets_of(rows), query, roots))


@settings(max_examples=400)
@given(small_tables(), queries)
def test_agrees_with_the_oracle(rows, query):
    assert mined(rows, query) == expected(rows, query)


@given(small_tables(), queries, st.sets(st.integers(0, N_ITEMS - 1)))
def test_roots_keep_the_itemsets_that_hold_one(rows, query, roots):
    everything = expected(rows, replace(query, top_k=None))
    wanted = [(itemset, figures) for itemset, figures in everything.items() if roots & set(itemset)]
    assert mined(rows, query, np.isin(np.arange(N_ITEMS), list(roots))) == dict(wanted[: query.top_k])


@pytest.mark.parametrize("least", [1, -15])
@pytest.mark.parametrize(
    ("shape", "query"),
    [
        ((3000, 2000, 7), itemsets(30)),  # most items are missing from each projection
        ((3000, 150, 6), itemsets(12)),  # more items in a projection than a key has bits
        ((200, 14, 14), itemsets(60)),  # many equal rows
        ((150, 40, 22), itemsets(50, max_length=3)),
        ((1500, 60, 8), itemsets(1, top_k=700, min_length=2)),
    ],
)
def test_larger_tables_agree_with_the_oracle(shape, query, least):
    rows = random_table(2, *shape, least)
    wanted = expected(rows, query)
    assert len(wanted) > 100
    assert mined(rows, query) == wanted


@pytest.mark.parametrize("top_k", [None, 300])
def test_threads_and_chunks_of_the_root_change_nothing(monkeypatch, top_k):
    monkeypatch.setenv("PPUM_THREADS", "3")
    monkeypatch.setattr(itemset_search, "_ROWS_PER_THREAD", 10)
    monkeypatch.setattr(itemset_search, "_CHUNK_ROWS", 10)
    monkeypatch.setattr(results, "_SPARE_CONTENDERS", 0)
    rows, query = random_table(3, 400, 30, 8, -3), itemsets(40, top_k=top_k)
    assert mined(rows, query) == expected(rows, query)


def test_a_negative_item_does_not_hide_a_high_one():
    assert mined(one_basket([10, -6]), itemsets(8)) == {(0,): (10, 1)}


def test_utilities_at_the_limit_are_exact():
    rows = one_basket([MAX_TOTAL // 2, MAX_TOTAL // 2 - 1, 1])
    assert mined(rows, itemsets(MAX_TOTAL - 1)) == {(0, 1): (MAX_TOTAL - 1, 1), (0, 1, 2): (MAX_TOTAL, 1)}


def test_more_patterns_than_one_buffer_holds():
    found = search(baskets_of(one_basket([1] * 17)), itemsets(1))
    assert len(np.unique(found.keys())) == found.size == 2**17 - 1
    assert (found.utility == found.lengths).all()


def test_top_k_rises_quickly_from_threshold_one():
    found = search(baskets_of(one_basket([1] * 40)), itemsets(1, top_k=50, budget=Budget(50, 10**8)))
    assert sorted(found.utility) == [38] * 9 + [39] * 40 + [40]


def test_one_long_basket_is_refused_with_the_remedies():
    with pytest.raises(BudgetError, match=r"`max_length` or `top_k`"):
        search(baskets_of(one_basket([1] * 40)), itemsets(1))


def test_a_very_long_basket_needs_no_deep_stack():
    found = search(baskets_of(one_basket([1] * 6000)), itemsets(6000))
    assert as_dict(found) == {tuple(range(6000)): (6000, 1)}


def test_long_itemsets_that_branch():
    whole = tuple(range(60))
    wanted = {whole: (60, 1)} | {whole[:gap] + whole[gap + 1 :]: (59, 1) for gap in whole}
    assert mined(one_basket([1] * 60), itemsets(59)) == wanted


def test_a_very_long_basket_that_branches_is_refused():
    with pytest.raises(BudgetError, match="memory"):
        search(baskets_of(one_basket([1] * 6000)), itemsets(5000, budget=Budget(patterns=10**60)))


def test_the_pattern_budget_is_exact():
    baskets = baskets_of(one_basket([1] * 6))
    assert search(baskets, itemsets(1, budget=Budget(patterns=63))).size == 63
    for query in (
        itemsets(1, budget=Budget(patterns=62)),
        itemsets(1, top_k=10**12, budget=Budget(patterns=62)),
    ):
        with pytest.raises(BudgetError, match="62 patterns"):
            search(baskets, query)


def steps_of(rows, query):
    meter = Meter(query, 0)
    search(baskets_of(rows), query, meter=meter)
    return meter.steps


@pytest.mark.parametrize("query", [itemsets(150), itemsets(100, max_length=4), itemsets(1, top_k=500)])
def test_steps_depend_on_neither_threads_nor_row_order(monkeypatch, query):
    rows, counts = random_table(4, 2000, 300, 18, -2), set()
    for threads in (1, 2, 5, 5):
        monkeypatch.setenv("PPUM_THREADS", str(threads))
        np.random.default_rng(threads).shuffle(rows)
        counts.add(steps_of(rows, query))
    (steps,) = counts
    assert steps_of(rows, replace(query, budget=Budget(steps=steps))) == steps
    with pytest.raises(BudgetError, match="steps"):
        steps_of(rows, replace(query, budget=Budget(steps=steps - 1)))


def test_an_interrupt_stops_every_thread():
    baskets = baskets_of(one_basket([1] * 60))
    search(baskets, itemsets(60))
    endless = itemsets(1, min_length=60, budget=Budget(steps=2**62))
    before = set(threading.enumerate())
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        search(baskets, endless)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
