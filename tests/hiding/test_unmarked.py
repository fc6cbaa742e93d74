"""With cover, no quantity, price or missing basket shows where an edit was made."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ppum_sql
from ppum_sql import HidingError, SequenceSource, Source
from ppum_sql.hiding.unmarked import Quantities
from tests import oracle
from tests.hiding.tables import ITEMSET_STRATEGIES, Row, Task, tasks
from tests.hiding.test_planner import assert_true_to_the_oracle

SOME = ["optimize", "hhuif"]
PROFITS = dict.fromkeys("ABCD", 1)


def sales(quantities, alone=0):
    """200 baskets with A, B and C, and then some with A alone."""
    draw = random.Random(0)
    rows = [(tid, item, draw.choice(quantities)) for tid in range(200) for item in "ABC"]
    return rows + [(200 + n, "A", draw.choice(quantities)) for n in range(alone)]


def worth(rows, items):
    return sum(row[2] for row in rows if row[1] in items)


def released(db, secret, threshold, **options):
    result = ppum_sql.sanitize(db.conn, [secret], threshold, **options)
    assert result.edits
    return db.rows(f"SELECT * FROM {result.table}")


@pytest.mark.parametrize("strategy", SOME)
@pytest.mark.parametrize("quantities", [[6, 12, 18, 60], [1, 2, 3, 4] * 20 + [0.125]])
def test_every_released_line_is_a_line_of_the_source(db, strategy, quantities):
    rows = sales(quantities)
    db.shop(rows, PROFITS, qty="DECIMAL(9, 3)")
    after = released(db, ("A", "B"), int(worth(rows, "AB") * 0.7), strategy=strategy)
    assert not Counter(after) - db.bag("transactions")


@pytest.mark.parametrize("strategy", SOME)
def test_a_secret_item_leaves_no_gap_in_the_basket_numbers(db, strategy):
    rows = sales([1], alone=200)
    db.shop(rows, PROFITS)
    after = released(db, ("A",), 300, strategy=strategy)
    assert {row[0] for row in after} == set(range(400))
    assert worth(after, "A") < 300


@pytest.mark.parametrize("strategy", SOME)
@pytest.mark.parametrize("quantities", [[6, 12, 30, 60], [2, 5, 9, 14] * 20 + [0.125]])
def test_a_basket_s_only_line_is_lowered_to_a_quantity_that_sells(db, strategy, quantities):
    rows = sales(quantities, alone=600)
    db.shop(rows, PROFITS, qty="DECIMAL(9, 3)")
    after = released(db, ("A",), int(worth(rows, "A") * 0.6), strategy=strategy)
    assert {row[0] for row in after} == set(range(800))
    assert {float(row[2]) for row in after} <= set(quantities)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_bulk_price_never_stands_beside_a_small_quantity(db, in_place):
    def price(qty):
        return 90 if qty >= 20 else 95 if qty >= 10 else 100

    rows = sales([1, 9, 10, 19, 20, 60], alone=600)
    db.shop(rows, PROFITS)
    db.table("priced", "tid INT, item TEXT, qty INT, price INT", [(*row, price(row[2])) for row in rows])
    source = Source("priced", keep=["price"])
    after = released(db, ("A",), int(worth(rows, "A") * 0.6), source=source, in_place=in_place)
    assert all(row[3] == price(row[2]) for row in after)
    assert len({row[0] for row in after}) == 800


def test_in_place_a_column_that_was_not_read_stops_any_lowering(db):
    rows = sales([1, 30], alone=600)
    db.shop(rows, PROFITS)
    db.table("tiered", "tid INT, item TEXT, qty INT, bulk BOOLEAN", [(*row, row[2] > 9) for row in rows])
    after = released(db, ("A",), int(worth(rows, "A") * 0.6), source=Source("tiered"), in_place=True)
    assert all(row[3] == (row[2] > 9) for row in after)


def test_a_sale_with_a_void_is_never_lowered(db):
    rows = sales([2, 30], alone=600)
    voids = [(tid, item, -qty) for tid, item, qty in rows if tid % 4 == 0 and item == "A"]
    db.shop(rows + voids, PROFITS)
    after = released(db, ("A",), int(worth(rows, "A") * 0.6))
    assert worth([row for row in after if row[0] % 4 == 0], "A") == 0


@pytest.mark.parametrize("strategy", ["optimize", "greedy"])
def test_a_secret_event_leaves_no_gap_in_the_sequence_numbers(db, strategy):
    rows = [(sid, 1, "A") for sid in range(100)] + [(sid, 2, "B") for sid in range(0, 100, 2)]
    db.table("events", "sid INT, pos INT, item TEXT", rows)
    result = ppum_sql.sanitize_sequences(db.conn, [[("A",)]], min_support=80, strategy=strategy)
    assert db.value(f"SELECT count(DISTINCT sid) FROM {result.table}") == 100


@pytest.mark.parametrize("strategy", ["optimize", "greedy"])
def test_a_sequence_keeps_its_pack_sizes(db, strategy):
    rows = [(tid, ord(item), item, qty) for tid, item, qty in sales([6, 12, 18])]
    db.shop([], PROFITS)
    db.table("events", "sid INT, pos INT, item TEXT, qty INT", rows)
    source = SequenceSource(qty="qty", profits="profits")
    result = ppum_sql.sanitize_sequences(
        db.conn, [[("A",), ("B",)]], min_utility=3500, source=source, strategy=strategy
    )
    assert result.rows_deleted > 0 == result.rows_updated


def test_a_basket_is_emptied_only_after_the_other_edits_are_used_up():
    rows = [Row(basket, 0, 1) for basket in range(60)] + [Row(basket, 1, 1) for basket in range(20)]
    task = Task(rows, [(0,)], 30)
    plan = task.plan(cover=20)
    assert_true_to_the_oracle(task, plan)
    assert not any(
        left for row, left in zip(task.rows, plan.units, strict=True) if row[:2] < (20, 1) and not row.item
    )


def test_a_line_is_lowered_where_deleting_it_would_lose_a_protected_itemset():
    rows = [
        Row(0, 0, 60),
        Row(0, 1, 6, editable=False),
        Row(0, 2, 80, editable=False),
        Row(1, 0, 6),
        Row(1, 1, 1, editable=False),
    ]
    task = Task([*rows, Row(2, 3, 1)], [(0, 1)], 60)
    plan = task.plan(cover=20, protect=[(0, 2)])
    assert plan.units[0] == 6


@settings(max_examples=150)
@given(
    st.booleans().flatmap(lambda untidy: tasks(signed=untidy, fixed=untidy)),
    st.sampled_from(ITEMSET_STRATEGIES),
    st.booleans(),
)
def test_a_released_quantity_is_one_that_the_item_sells_in(task, strategy, protecting):
    others = sorted(set(oracle.high(task.mine(task.units), task.threshold)) - set(task.sensitive))
    try:
        plan = task.plan(strategy, cover=20, protect=others[:protecting], effort=0.2)
    except HidingError:
        assume(False)
    assert_true_to_the_oracle(task, plan)
    sold = {(row.item, row.units) for row in task.rows}
    assert all((row.item, left) in sold for row, left in zip(task.rows, plan.units, strict=True) if left)


@settings(max_examples=100)
@given(tasks(baskets=8, items=3, units=1, rows=14, repeats=False), st.sampled_from(ITEMSET_STRATEGIES))
def test_no_basket_is_emptied_while_its_cheapest_line_can_stay(task, strategy):
    def cost(row):
        return (row.item,) in task.sensitive, row.profit

    baskets = {row.basket for row in task.rows}
    last = {min((row for row in task.rows if row.basket == basket), key=cost) for basket in baskets}
    assume(task.hides([int(row in last) for row in task.rows]))
    plan = task.plan(strategy, cover=20, effort=0.2)
    assert {row.basket for row, left in zip(task.rows, plan.units, strict=True) if left} == baskets


@settings(max_examples=40)
@given(tasks(baskets=3, items=4, units=2, rows=7), st.sampled_from(["optimize", "exact"]))
def test_the_bound_under_cover_holds_for_plans_that_lower_too(task, strategy):
    plan = task.plan(strategy, cover=20)
    assert plan.lower_bound <= task.brute_force(ceilings=plan.ceilings)[0]


def test_an_item_whose_lines_are_all_gone_has_no_quantity_to_offer():
    quantities = Quantities(np.array([0, 0, 1]), np.array([6, 18, 0]))
    assert (quantities.least < [6, 18, 0]).tolist() == [False, True, False]
    assert quantities.at_most(np.array([5, 17, 0])).tolist() == [0, 6, 0]
