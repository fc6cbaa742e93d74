"""The lower bound stays true, and stays useful, where the baskets are too many to study as a few are."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppum_sql.hiding.itemsets import tuning
from tests import oracle
from tests.hiding.tables import Row, Task, tasks
from tests.hiding.test_parts import plan_in_parts
from tests.hiding.test_searches import lost

COSTLY = {"BOUND_OCCURRENCES": 0, "BOUND_PER_PURCHASE": 0}


@contextmanager
def tuned(**constants):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in constants.items():
            patch.setattr(tuning, name, value)
        yield


def sampled(entries):
    return tuned(RELAXED_ENTRIES=0, RELAXED_SAMPLE=entries, RELAXED_BASKETS=1)


def common(secret, share, items, rare):
    """Items that are each in nine baskets of ten, beside one rare one. The threshold is a share of the secret's."""
    rng = np.random.default_rng(0)
    rows = [
        Row(basket, item, int(rng.integers(1, 4)))
        for basket in range(400)
        for item in (*np.flatnonzero(rng.random(items) < 0.9).tolist(), items + int(rng.integers(rare)))
    ]
    utility = oracle.itemsets([(row.basket, row.item, row.units) for row in rows])[secret][0]
    return Task(rows, [secret], int(utility * share))


SHALLOW = (0, 1, 2, 3), 0.8, 6, 4  # bounded by capacities
DEEP = (0, 1), 0.03, 2, 30  # bounded by prices


def test_a_secret_that_costs_more_than_the_allowance_is_still_studied():
    task = common(*SHALLOW)
    whole = task.plan("fuld").lower_bound
    with tuned(**COSTLY):
        assert task.plan("fuld").lower_bound == whole > 1
    with tuned(**COSTLY, BOUND_FIRST_PER_PURCHASE=3):
        assert 0 < task.plan("fuld").lower_bound < whole


def test_prices_from_a_sample_bound_nearly_as_well():
    task = common(*DEEP)
    plan = task.plan("fuld")
    with sampled(2000):
        assert 0.8 * plan.lower_bound <= task.plan("fuld").lower_bound <= lost(plan)
    with tuned(RELAXED_DEPTH=1):
        assert task.plan("fuld").lower_bound < 0.8 * plan.lower_bound


@pytest.mark.parametrize("shape", [SHALLOW, DEEP])
def test_parts_bound_nearly_as_well_as_the_whole(shape):
    task = common(*shape)
    whole = task.plan("fuld")
    assert 0 < 0.8 * whole.lower_bound <= plan_in_parts(task, 600, strategy="fuld").lower_bound <= lost(whole)


@settings(max_examples=30)
@given(tasks(fixed=True, units=12, rows=22), st.sampled_from([1, 4, 8]), st.integers(4, 30))
def test_no_sample_or_part_makes_the_bound_exceed_the_optimum(task, depth, size):
    task = Task(task.rows, task.sensitive, task.threshold // depth + 1)
    if task.hides([0 if row.editable else row.units for row in task.rows]):
        fewest = lost(task.plan("exact", effort=0.2))
        with sampled(size), tuned(**COSTLY, BOUND_FIRST_PER_PURCHASE=1):
            assert task.plan("hhuif").lower_bound <= fewest
        assert plan_in_parts(task, size // 2, strategy="hhuif").lower_bound <= fewest
