import _thread
import threading
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppum_sql.errors import BudgetError
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.search import search
from ppum_sql.model.arrays import Baskets
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Search
from tests import oracle
from tests.sequences import (
    KINDS,
    N_ITEMS,
    PAPER,
    as_dict,
    baskets_of,
    clicks,
    event_rows,
    figures,
    spelled,
)

FREQUENT, UTILITY = KINDS
LIMITS = st.none() | st.integers(1, 4)


def runs(items, copies=1):
    """Copies of one sequence of single items."""
    elements = np.tile(np.arange(len(items), dtype=np.int32), copies)
    rows = np.tile(np.array(items, np.int32), copies)
    return Baskets(
        np.arange(copies + 1) * len(items), rows, np.ones(len(rows), np.int64), elements, max(items) + 1
    )


def test_the_papers_53_patterns():
    found = as_dict(search(baskets_of(PAPER), Search(FREQUENT, 2)))
    assert Counter(pattern[0][0] for pattern in found) == dict(enumerate([19, 8, 4, 4, 13, 5]))
    assert found[(0, 1),] == (2, 2)
    assert found[(0,), (1,)] == (4, 4)
    assert found == oracle.high(figures(FREQUENT, PAPER), 2)


def test_a_pattern_may_skip_elements():
    assert as_dict(search(baskets_of(spelled("a b c", "a c")), Search(FREQUENT, 2)))[(0,), (2,)] == (2, 2)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=200)
@given(rows=event_rows(), level=st.integers(1, 3), max_length=LIMITS, min_length=st.integers(1, 3), k=LIMITS)
def test_agrees_with_the_oracle(kind, rows, level, max_length, min_length, k):
    query = Search(kind, level if kind == FREQUENT else level**3, max_length, min_length)
    high = oracle.high(figures(kind, rows, max_length), query.threshold)
    found = search(baskets_of(rows), query)
    assert as_dict(found) == {p: f for p, f in high.items() if sum(map(len, p)) >= min_length}
    if k:
        best = search(baskets_of(rows), replace(query, top_k=k * k))
        assert as_dict(best) == as_dict(found.ranked().take(np.arange(min(k * k, found.size))))


@pytest.mark.parametrize("kind", KINDS)
@given(rows=event_rows(), roots=st.lists(st.booleans(), min_size=N_ITEMS, max_size=N_ITEMS))
def test_roots_select_by_first_item(kind, rows, roots):
    found = search(baskets_of(rows), Search(kind, 2), np.array(roots))
    assert as_dict(found) == {p: f for p, f in oracle.high(figures(kind, rows), 2).items() if roots[p[0][0]]}


@pytest.mark.parametrize(("kind", "threshold"), [(FREQUENT, 3), (UTILITY, 45)])
@pytest.mark.parametrize("items", [12, 400])
def test_agrees_with_the_oracle_on_larger_tables(kind, threshold, items):
    rows = clicks(1, items=items) + [(100 + s, 0, 0, 1) for s in range(3000)]
    found = search(baskets_of(rows), Search(kind, threshold))
    assert as_dict(found) == oracle.high(figures(kind, rows), threshold)


@pytest.mark.parametrize(("kind", "threshold"), [(FREQUENT, 3), (UTILITY, 45)])
@pytest.mark.parametrize("top_k", [None, 40])
def test_work_depends_on_neither_threads_nor_order(kind, threshold, top_k, monkeypatch):
    outcomes = []
    for threads, sign in [(1, 1), (2, -1), (7, 1)]:
        monkeypatch.setenv("PPUM_THREADS", str(threads))
        baskets = baskets_of([(sign * sequence, *rest) for sequence, *rest in clicks(2)])
        query = Search(kind, threshold, top_k=top_k)
        meter = Meter(query, len(baskets.items))
        outcomes.append((as_dict(search(baskets, query, None, meter)), meter.steps, meter.patterns))
    assert outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("items", [range(40), [0] * 50_000, range(20_000)])
def test_an_explosion_is_refused(kind, items):
    with pytest.raises(BudgetError, match="max_length"):
        search(runs(items), Search(kind, 1, budget=Budget(patterns=20_000, steps=30_000_000)))


def test_projections_too_large_for_memory_are_refused():
    with pytest.raises(BudgetError, match="projected rows"):
        search(runs([0] * 20_000), Search(UTILITY, 20_000, budget=Budget(memory=1)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_pattern_longer_than_any_call_stack(kind):
    found = search(runs([0] * 3000, 2), Search(kind, 2, min_length=3000))
    assert as_dict(found) == {((0,),) * 3000: (2 if kind == FREQUENT else 6000, 2)}


def test_utilities_near_the_limit_are_exact():
    rows = [(0, 0, 0, 2**61), (0, 0, 1, 2**60), (0, 1, 1, 2**60 - 1), (0, 2, 2, 1)]
    found = search(baskets_of(rows), Search(Kind.UTILITY_SEQUENCES, 2**62))
    assert as_dict(found) == {((0, 1), (1,), (2,)): (2**62, 1)}


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_to_find(kind):
    assert search(baskets_of([]), Search(kind, 1)).size == 0
    assert search(baskets_of(PAPER), Search(kind, 1000)).size == 0


def test_top_k_steps_back_from_a_floor_at_which_patterns_explode():
    sparse = [(s, p, 30 + s % 5 + 5 * p, 1) for s in range(300) for p in range(2)]
    dense = [(1000 + s, p, p, 1) for s in range(40) for p in range(30)]
    rare = [(2000 + s, p, 50 + p, 1) for s in range(45) for p in range(6)]
    query = Search(FREQUENT, 1, top_k=70, budget=Budget(steps=200_000_000))
    found = search(baskets_of(sparse + dense + rare), query)
    assert sorted(found.support.tolist()) == [45] * 55 + [60] * 15


def test_top_k_among_astronomically_many_ties_is_refused():
    with pytest.raises(BudgetError, match="max_length"):
        search(runs(range(40)), Search(FREQUENT, 1, top_k=5, budget=Budget(steps=30_000_000)))


@pytest.mark.parametrize("kind", KINDS)
def test_an_interrupt_ends_an_endless_search(kind):
    search(runs(range(3)), Search(kind, 1))
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        search(runs(range(60)), Search(kind, 1, min_length=60, budget=Budget(steps=2**62)))
