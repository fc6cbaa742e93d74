"""The classic rules, cover and protect, on tables whose answers can be worked out by hand."""

import numpy as np
import pytest

from ppum_sql.errors import BudgetError, HidingError
from tests.hiding.tables import ITEMSET_STRATEGIES, Row, Task, shop

A, B, C, D = range(4)
PROFITS = (5, 3, 1, 6)
PAPER = [{B: 6, C: 4, D: 3}, {B: 5, C: 3, D: 9}, {A: 1, B: 6, C: 2, D: 5}, {A: 3, C: 10, D: 3}]


def paper(sensitive, threshold):
    rows = [
        Row(b, item, qty, PROFITS[item]) for b, basket in enumerate(PAPER) for item, qty in basket.items()
    ]
    return Task(rows, sensitive, threshold)


def edits(task, plan):
    return {
        row[:2]: left for row, left in zip(task.rows, plan.units.tolist(), strict=True) if left != row.units
    }


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("hhuif", {(2, D): 3}),
        ("fputt", {(2, D): 3}),
        ("msicf", {(3, A): 1}),
        ("msu-mau", {(3, D): 1}),
        ("msu-miu", {(3, C): 2}),
        ("smau", {(3, D): 1}),
        ("smiu", {(3, C): 2}),
        ("fuld", {(3, A): 1}),
    ],
)
def test_each_classic_rule_picks_its_own_row(strategy, expected):
    task = paper([(A, C, D)], 73)
    assert edits(task, task.plan(strategy)) == expected


def test_optimize_takes_one_unit_from_the_papers_table():
    task = paper([(A, C, D)], 80)
    plan = task.plan()
    assert task.removed(plan.units) == 1
    assert not task.lost(plan.units)


@pytest.mark.parametrize("strategy", ITEMSET_STRATEGIES)
def test_a_repeated_line_needs_one_edit(strategy):
    task = Task([Row(0, A, 2), Row(0, A, 3), Row(0, B, 1)], [(A, B)], 6)
    assert len(np.flatnonzero(task.plan(strategy).units != task.units)) == 1


@pytest.mark.parametrize("strategy", ITEMSET_STRATEGIES)
def test_a_basket_is_lowered_into_a_loss_to_offset_fixed_ones(strategy):
    rows = [Row(0, A, 20, 1, False), Row(0, B, 1, -1, False), Row(1, A, 30), Row(1, B, 10, -1, False)]
    task = Task(rows, [(A, B)], 11)
    assert task.hides(task.plan(strategy).units)


@pytest.mark.parametrize("strategy", ITEMSET_STRATEGIES)
def test_a_protected_itemset_stays_high(strategy):
    task = paper([(A, C, D)], 68)
    assert (A, D) in task.lost(task.plan("hhuif").units)
    plan = task.plan(strategy, protect=[(A, D)])
    assert task.hides(plan.units)
    assert (A, D) not in task.lost(plan.units)


@pytest.mark.parametrize("strategy", ITEMSET_STRATEGIES)
def test_a_conflict_with_protect_names_both_sides(strategy):
    task = Task([Row(0, A, 5), Row(0, B, 5)], [(A, B)], 5)
    with pytest.raises(HidingError, match=r"protected \(.,\).* hiding \(0, 1\)") as refusal:
        task.plan(strategy, protect=[(A,), (B,)])
    assert refusal.value.code == "protect_conflict"


def test_a_protected_superset_conflicts_with_hide_supersets():
    with pytest.raises(HidingError, match=r"hide_supersets.*\(1, 2, 3\)"):
        paper([(B, C)], 60).plan(protect=[(B, C, D)], hide_supersets=True)


@pytest.mark.parametrize("strategy", ["optimize", "hhuif", "smiu"])
@pytest.mark.parametrize("seed", range(3))
def test_cover_defeats_the_rank_test(strategy, seed):
    task = shop(seed)
    bare, covered = (task.plan(strategy, cover=cover, effort=0.1) for cover in (0, 20))
    assert bare.ranks.min() <= len(task.sensitive) < covered.ranks.min()
    assert (2 * covered.ceilings >= task.threshold).all()


def test_cover_is_drawn_from_the_upper_half_when_neighbours_exceed_the_budget(monkeypatch):
    task, miner = shop(0), Task.miner

    def short_of_budget(self, search):
        if search.min_length > 1:
            raise BudgetError("Too many.")
        return miner(self, search)

    monkeypatch.setattr(Task, "miner", short_of_budget)
    plan = task.plan("fuld", cover=20)
    assert len(set(plan.ceilings.tolist())) == len(task.sensitive)
    assert (2 * plan.ceilings >= task.threshold).all()
    assert not plan.rank_is_exact.any()


def test_cover_goes_as_low_as_fixed_rows_allow():
    task = Task([Row(0, A, 999, 1, False), Row(1, A, 500)], [(A,)], 1000)
    plan = task.plan(cover=20)
    assert plan.sensitive_after.tolist() == plan.ceilings.tolist() == [999]


def test_cover_is_drawn_again_when_the_neighbours_sink_with_the_secret():
    # Each rival is the secret's dearest item with a third, so HHUIF's deletions sink the nearest ones.
    rows = [Row(basket, item, 10 - 9 * item) for basket in range(200) for item in (A, B)]
    rows += [Row(basket, C, 1) for basket in range(98)]
    rows += [Row(200 + n, 4 + 2 * n + side, 300 + n) for n in range(4) for side in range(2)]
    task = Task(rows, [(A, B)], 1200)
    plan = task.plan("hhuif", cover=2)
    assert plan.ranks[0] > 1
    assert 600 <= plan.ceilings[0] <= 606
