import signal
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppum_sql.errors import HidingError
from ppum_sql.hiding.itemsets import tuning
from ppum_sql.hiding.itemsets.classic import RULES
from tests import oracle
from tests.hiding.tables import Row, Task, shop, tasks, tiny
from tests.hiding.test_planner import assert_true_to_the_oracle

SMALL = {"baskets": 3, "items": 4, "units": 2, "rows": 7}


def lost(plan):
    return int((plan.others_after < plan.threshold).sum())


def best_classic(task, **options):
    return min(lost(task.plan(strategy, **options)) for strategy in RULES)


@settings(max_examples=100)
@given(st.one_of(tasks(**SMALL), tasks(**SMALL, signed=True, fixed=True)), st.booleans())
def test_exact_equals_brute_force_and_no_bound_exceeds_it(task, protecting):
    others = sorted(set(oracle.high(task.mine(task.units), task.threshold)) - set(task.sensitive))
    protect = others[:protecting]
    optimum = task.brute_force(protect)
    if optimum is None:
        with pytest.raises(HidingError):
            task.plan("exact", protect=protect)
        return
    plan = task.plan("exact", protect=protect)
    assert (lost(plan), task.removed(plan.units)) == optimum
    assert plan.lower_bound == optimum[0]


def test_optimize_nearly_always_equals_brute_force():
    matches = 0
    for seed in range(12):
        task = tiny(seed)
        plan, optimum = task.plan(), task.brute_force()
        assert plan.lower_bound <= optimum[0] <= lost(plan)
        matches += (lost(plan), task.removed(plan.units)) == optimum
    assert matches >= 11


@settings(max_examples=80)
@given(tasks(fixed=True, units=12, rows=22), st.sampled_from([1, 3]))
def test_the_bound_never_exceeds_the_proven_optimum(task, depth):
    task = Task(task.rows, task.sensitive, task.threshold // depth + 1)
    if task.hides([0 if row.editable else row.units for row in task.rows]):
        assert task.plan("hhuif").lower_bound <= lost(task.plan("exact", effort=0.2))


@settings(max_examples=40)
@given(tasks(signed=True, units=10**12), st.sampled_from([0, 20]))
def test_optimize_never_loses_more_than_a_classic_strategy(task, cover):
    plan = task.plan(cover=cover)
    assert_true_to_the_oracle(task, plan)
    rivals = [task.plan(strategy, cover=cover) for strategy in RULES]
    assert all(lost(plan) <= lost(rival) for rival in rivals if (rival.ceilings == plan.ceilings).all())


@pytest.mark.parametrize("seed", range(3))
def test_optimize_beats_the_classic_strategies_on_a_shop(seed):
    task = shop(seed)
    plan = task.plan(effort=0.2)
    assert_true_to_the_oracle(task, plan)
    assert lost(plan) < best_classic(task)


def test_huge_quantities_are_lowered_by_just_enough():
    task = Task([Row(0, 0, 10**12, 3), Row(0, 1, 10**12), Row(1, 0, 5, 3)], [(0, 1)], 35 * 10**11)
    plan = task.plan()
    assert lost(plan) == 0
    assert plan.sensitive_after.tolist() == [task.threshold - 1]


@pytest.mark.parametrize("entries", [tuning.BATCH_ENTRIES, 12_000])
def test_a_plan_repeats_on_any_number_of_cores_and_follows_the_seed(monkeypatch, entries):
    monkeypatch.setattr(tuning, "BATCH_ENTRIES", entries)
    task, plans = shop(4, baskets=1500), []
    for threads, seed in (("1", None), ("3", None), ("3", 7)):
        monkeypatch.setenv("PPUM_THREADS", threads)
        plans.append(task.plan(cover=2, seed=seed, effort=0.1).units.tolist())
    assert plans[0] == plans[1] != plans[2]


def test_a_case_too_large_for_one_batch_is_dealt_into_several(monkeypatch):
    task = shop(5, baskets=1500)
    whole = task.plan(effort=0.2)
    monkeypatch.setattr(tuning, "BATCH_ENTRIES", 12_000)
    monkeypatch.setattr(tuning, "SAMPLE", 60)
    dealt = task.plan(effort=0.2)
    assert_true_to_the_oracle(task, dealt)
    assert dealt.units.tolist() != whole.units.tolist()
    assert lost(dealt) < best_classic(task)


def test_a_secret_of_more_items_than_a_basket_has_victims(monkeypatch):
    rows = [Row(0, item, 2 + item % 3, editable=item > 1) for item in range(40)]
    secret = tuple(range(40))
    monkeypatch.setattr(
        oracle, "subsets", lambda items, _: [tuple(sorted(items)), *((item,) for item in items)]
    )
    task = Task(rows, [secret], 4)
    assert task.hides(task.plan().units)


@pytest.mark.parametrize("limit", ["EXACT_ENTRIES", "EXACT_NODE_WORK", "EXACT_POLLS"])
def test_exact_at_its_limit_returns_its_best_plan_and_a_gap(monkeypatch, limit):
    task = shop(1, baskets=30, items=8)
    monkeypatch.setattr(tuning, "EXACT_POLLS", 10_000)
    monkeypatch.setattr(tuning, limit, 1)
    plan = task.plan("exact")
    assert_true_to_the_oracle(task, plan)
    assert plan.lower_bound < lost(plan) <= lost(task.plan())


def test_the_bound_counts_what_no_division_of_the_excess_can_save():
    rows = [Row(basket, item, 5) for basket in range(20) for item in range(3)]
    task = Task(rows, [(0, 1)], 100)
    assert 2 <= task.plan("hhuif").lower_bound <= lost(task.plan())


def test_the_bound_counts_rare_supersets_that_cannot_all_be_spared():
    rows = [Row(basket, item, 1) for basket in range(40) for item in (0, 1)]
    rows += [Row(basket, 2 + basket // 2, 3) for basket in range(40)]
    task = Task(rows, [(0, 1)], 10)
    plan = task.plan()
    assert plan.lower_bound == lost(plan) == 18


def test_an_interrupt_ends_a_long_search():
    task = shop(6, baskets=1500)
    task.plan(effort=0.01)
    threads = threading.active_count()
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        task.plan(effort=1000)
    timer.join()
    for thread in threading.enumerate()[threads:]:
        thread.join(5)
    assert threading.active_count() <= threads
