"""More lines than a strategy can hold are edited part by part."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppum_sql.errors import HidingError
from ppum_sql.hiding import planning
from tests.hiding.tables import shop, tasks
from tests.hiding.test_fair import bundle, shifts
from tests.hiding.test_planner import assert_true_to_the_oracle
from tests.hiding.test_searches import best_classic, lost


def plan_in_parts(task, lines, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "_MOST_LINES", lines)
        patch.setattr(planning, "_PART_LINES", lines)
        return task.plan(**options)


@settings(max_examples=60)
@given(tasks(fixed=True), st.sampled_from([0, 20]), st.integers(3, 9))
def test_parts_hide_whatever_the_whole_can(task, cover, lines):
    try:
        task.plan(cover=cover, effort=0.05)
    except HidingError:
        with pytest.raises(HidingError):
            plan_in_parts(task, lines, cover=cover, effort=0.05)
    else:
        assert_true_to_the_oracle(task, plan_in_parts(task, lines, cover=cover, effort=0.05))


def test_parts_lose_less_than_the_classic_strategies():
    task = shop(5, baskets=1500)
    plan = plan_in_parts(task, 2000, effort=0.2)
    assert_true_to_the_oracle(task, plan)
    assert lost(plan) < best_classic(task)


def test_parts_make_a_fair_sample():
    task = bundle(1)
    plan = plan_in_parts(task, 600, cover=20)
    assert_true_to_the_oracle(task, plan)
    assert shifts(task, plan.units).max() < 3
