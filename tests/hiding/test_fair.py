"""With cover, `optimize` takes each secret out of a fair sample of its baskets."""

import signal
import threading
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppum_sql
from ppum_sql.errors import HidingError
from ppum_sql.hiding.itemsets import tuning
from tests import oracle
from tests.hiding.tables import Row, Task, shop, tasks
from tests.hiding.test_planner import assert_true_to_the_oracle
from tests.hiding.test_searches import best_classic, lost

COMPANION = 2


def bundle(seed):
    """Items 0 and 1 in 600 baskets, half of which have a companion that makes a superset worth sparing."""
    rng = np.random.default_rng(seed)
    rows = [Row(b, item, int(rng.integers(1, 11)), 1) for b in range(600) for item in (0, 1)]
    rows += [Row(b, COMPANION, int(rng.integers(1, 11)), 1) for b in range(0, 600, 2)]
    rows += [Row(b, 3 + n, 1, 1) for b in range(600) for n in range(rng.integers(3))]
    return Task(rows, [(0, 1)], 4000)


def shifts(task, units):
    """How far the baskets that keep the secret are from all of its baskets, in standard errors of a blind sample."""
    before, after = np.zeros((2, 600, 8))
    for row, left in zip(task.rows, units, strict=True):
        before[row.basket, row.item], after[row.basket, row.item] = row.units, left
    kept = (after[:, :2] > 0).all(axis=1)
    traits = np.c_[before[:, :2], before[:, COMPANION] > 0, (before > 0).sum(axis=1)]
    error = traits.std(axis=0) * np.sqrt((1 - kept.mean()) / kept.sum())
    return np.abs(traits[kept].mean(axis=0) - traits.mean(axis=0)) / error


@pytest.mark.parametrize("seed", range(3))
def test_the_baskets_that_are_left_pass_for_a_blind_sample(seed):
    task = bundle(seed)
    plan = task.plan(cover=20, seed=seed)
    assert_true_to_the_oracle(task, plan)
    assert shifts(task, plan.units).max() < 3
    assert shifts(task, task.plan("smau", cover=20, seed=seed).units).max() > 6


@pytest.mark.parametrize("seed", range(3))
def test_a_fair_sample_still_loses_less_than_the_classic_strategies(seed):
    task = shop(seed, baskets=600)
    assert lost(task.plan(cover=2, seed=seed)) <= best_classic(task, cover=2, seed=seed)


@settings(max_examples=150)
@given(st.booleans().flatmap(lambda signed: tasks(signed=signed, fixed=True)), st.booleans(), st.booleans())
def test_sampling_agrees_with_the_oracle_on_untidy_tables(task, protecting, supersets):
    others = sorted(set(oracle.high(task.mine(task.units), task.threshold)) - set(task.sensitive))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "FEWEST_BASKETS", 0)
        try:
            plan = task.plan(cover=20, protect=others[:protecting], hide_supersets=supersets)
        except HidingError:
            signed = any(row.profit < 0 for row in task.rows)
            fixed = [0 if row.editable else row.units for row in task.rows]
            assert signed or protecting or supersets or not task.hides(fixed)
            return
    assert_true_to_the_oracle(task, plan)
    assert not set(others[:protecting]) & set(task.lost(plan.units))


def test_a_protected_itemset_is_kept_by_a_fair_sample():
    task = bundle(0)
    task = Task([*task.rows, *(Row(600 + b, 0, 5) for b in range(220))], [(0, 1)], 4000)
    plan = task.plan(cover=20, seed=0, protect=[(0,)])
    assert (0,) not in task.lost(plan.units)
    within = Task([row for row in task.rows if row.basket < 600], [(0, 1)], 4000)
    assert shifts(within, plan.units[: len(within.rows)]).max() < 3


def test_many_batches_make_a_fair_sample_too(monkeypatch):
    task = bundle(1)
    whole = task.plan(cover=20)
    monkeypatch.setattr(tuning, "BATCH_ENTRIES", 8_000)
    dealt = task.plan(cover=20)
    assert_true_to_the_oracle(task, dealt)
    assert dealt.units.tolist() != whole.units.tolist()
    assert shifts(task, dealt.units).max() < 3


@pytest.mark.parametrize("entries", [tuning.BATCH_ENTRIES, 12_000])
def test_an_interrupt_ends_a_long_search(monkeypatch, entries):
    monkeypatch.setattr(tuning, "BATCH_ENTRIES", entries)
    task = shop(6, baskets=1500)
    task.plan(cover=20, effort=0.01)
    threads = threading.active_count()
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        task.plan(cover=20, effort=10_000)
    timer.join()
    for thread in threading.enumerate()[threads:]:
        thread.join(5)
    assert threading.active_count() <= threads


def test_by_support_a_superset_falls_with_the_secret(db):
    rows = [(row.basket, str(row.item), 1) for row in bundle(3).rows]
    db.shop(rows + rows[::7], {})
    source, superset = ppum_sql.Source(qty=None, profits=None), {"0", "1", str(COMPANION)}
    shares = {}
    for cover in (0, 20):
        result = ppum_sql.sanitize(
            db.conn, [("0", "1")], min_support=280, source=source, cover=cover, fresh=True
        )
        baskets = defaultdict(set)
        for tid, item in db.rows(f"SELECT tid, item FROM {result.table}"):
            baskets[tid].add(item)
        holding = [items for items in baskets.values() if {"0", "1"} <= items]
        assert len(holding) < 280
        shares[cover] = np.mean([superset <= items for items in holding])
    assert shares[20] == pytest.approx(0.5, abs=0.08)
    assert shares[0] != pytest.approx(0.5, abs=0.08)


def test_small_periods_do_not_add_up_to_a_slanted_sample(duck):
    task = bundle(4)
    duck.shop([], {str(item): 1 for item in range(8)})
    rows = [(row.basket, str(row.item), row.units, row.basket // 15) for row in task.rows]
    duck.table("weekly", "tid INT, item TEXT, qty INT, week INT", rows)
    source = ppum_sql.Source("weekly", keep=["week"], period="week")
    result = ppum_sql.sanitize(duck.conn, [("0", "1")], 4000, source=source)
    left = duck.bag(result.table)
    assert shifts(task, [row[2] * left[row] for row in rows]).max() < 3


def test_the_lines_that_lose_their_partner_do_not_run_high():
    rng = np.random.default_rng(0)
    rows = [Row(b, item, int(rng.geometric(0.5)), 1) for b in range(1500) for item in (0, 1)]
    task = Task(rows, [(0, 1)], 1000)
    left = task.plan(cover=20).units.reshape(-1, 2)
    together = left.all(axis=1)
    for quantities in left.T:
        usual = quantities[quantities > 0]
        assert abs(quantities[together].mean() - usual.mean()) < 2 * usual.std() / together.sum() ** 0.5
