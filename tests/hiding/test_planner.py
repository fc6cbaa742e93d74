import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ppum_sql.errors import HidingError
from ppum_sql.hiding.itemsets.classic import RULES
from tests import oracle
from tests.hiding.tables import ITEMSET_STRATEGIES, Row, Task, itemsets_of, tasks

strategies = st.sampled_from(ITEMSET_STRATEGIES)


def assert_true_to_the_oracle(task, plan, start=None):
    for row, first, left in zip(task.rows, task.units if start is None else start, plan.units, strict=True):
        assert 0 <= left <= first
        assert row.editable or left == first
    before, after = task.mine(task.units), task.mine(plan.units)
    assert plan.threshold == task.threshold_at(plan.units)
    for patterns, figures in ((plan.sensitive, plan.sensitive_after), (plan.others, plan.others_after)):
        assert patterns.utility.tolist() == [before.get(p, (0, 0))[0] for p in itemsets_of(patterns)]
        assert figures.tolist() == [after.get(p, (0, 0))[0] for p in itemsets_of(patterns)]
    assert (plan.sensitive_after <= plan.ceilings).all()
    assert (plan.sensitive_after < plan.threshold).all()
    secrets, others = itemsets_of(plan.sensitive), itemsets_of(plan.others)
    assert plan.lower_bound <= len(task.lost(plan.units, secrets))
    contained = {(s, o) for s, a in enumerate(secrets) for o, b in enumerate(others) if set(a) < set(b)}
    assert set(map(tuple, plan.supersets.tolist())) == contained
    below = sorted((-u, p) for p, (u, _) in after.items() if len(p) > 1 and u < plan.threshold)
    for secret, utility, rank, is_exact in zip(
        secrets, plan.sensitive_after, plan.ranks, plan.rank_is_exact, strict=True
    ):
        if is_exact:
            assert rank == 1 + sum(entry < (-utility, secret) for entry in below)


@settings(max_examples=150)
@given(tasks(signed=True), strategies, st.sampled_from([0, 1, 20]))
def test_every_strategy_hides_on_untidy_tables(task, strategy, cover):
    assert_true_to_the_oracle(task, task.plan(strategy, cover=cover))


@settings(max_examples=120)
@given(tasks(fixed=True), strategies, st.sampled_from([0, 20]))
def test_hiding_is_refused_only_when_the_fixed_rows_stay_high(task, strategy, cover):
    if task.hides([0 if row.editable else row.units for row in task.rows]):
        assert_true_to_the_oracle(task, task.plan(strategy, cover=cover))
    else:
        with pytest.raises(HidingError) as refusal:
            task.plan(strategy, cover=cover)
        assert refusal.value.code == "cannot_hide"
        assert any(str(secret) in refusal.value.cause for secret in task.sensitive)


@settings(max_examples=120)
@given(tasks(signed=True, fixed=True), strategies, st.integers(5, 60), st.booleans(), st.sampled_from([0, 2]))
def test_a_share_is_of_the_released_total(task, strategy, percent, supersets, cover):
    task = Task(task.rows, task.sensitive, f"{percent}%")
    assume(task.total(task.units) > 0)
    try:
        plan = task.plan(strategy, hide_supersets=supersets, cover=cover)
    except HidingError:
        assume(False)
    assert_true_to_the_oracle(task, plan)
    if supersets:
        for itemset in oracle.high(task.mine(plan.units), plan.threshold):
            assert not any(set(secret) <= set(itemset) for secret in task.sensitive)


@settings(max_examples=50)
@given(tasks(signed=True), strategies, st.sampled_from([None, 1, 2]))
def test_supersets_are_hidden_past_an_automatic_length_limit(task, strategy, limit):
    plan = task.plan(strategy, hide_supersets=True, limit=limit)
    assert_true_to_the_oracle(task, plan)
    for itemset in oracle.high(task.mine(plan.units), task.threshold):
        assert not any(set(secret) <= set(itemset) for secret in task.sensitive)


@settings(max_examples=50)
@given(tasks(), strategies, st.data())
def test_editing_carries_on_from_replayed_edits(task, strategy, data):
    start = np.array([data.draw(st.sampled_from([row.units, row.units // 2])) for row in task.rows])
    plan = task.plan(strategy, start=start)
    assert_true_to_the_oracle(task, plan, start)
    assert not task.hides(start) or (plan.units == start).all()


def test_a_share_that_cannot_be_met_is_refused():
    with pytest.raises(HidingError, match="share cannot be met"):
        Task([Row(0, 0, 10**12)], [(0,)], "99.9%").plan()


def test_a_low_itemset_does_not_become_high_as_the_total_falls():
    task = Task(
        [Row(0, 0, 60), Row(1, 1, 29), *(Row(2 + n, 2 + n, 1) for n in range(11))], [(0,), (1,)], "30%"
    )
    plan = task.plan()
    assert task.hides(plan.units)
    assert plan.units[1] < 29


def test_lowered_quantities_fit_the_digits_of_a_float_column():
    task = Task([Row(0, 0, 123_456_789), Row(1, 1, 987_654_321)], [(0,)], 100_765_432)
    assert task.plan(digits=4).units.tolist() == [100_700_000, 987_654_321]


def test_the_strategies_on_offer_are_the_searches_and_the_classic_rules():
    assert ("optimize", "exact", *RULES) == ITEMSET_STRATEGIES


def test_no_sensitive_itemsets_means_no_edits():
    task = Task([Row(0, 0, 5), Row(0, 1, 2)], [], "50%")
    assert task.plan(cover=20, hide_supersets=True).units.tolist() == task.units
