"""Lift, and itemsets by support, against the oracle."""

import random
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest

import ppum_sql
from ppum_sql import Budget, HidingError, MostFrequent, PpumError, Source
from tests import oracle, paper

PROFITS = dict(zip("ABCDEFG", (5, 3, 1, 6, 2, 4, 1), strict=True))
BARE = Source(qty=None, profits=None)


def random_shop(seed, baskets=40):
    """Two bundles that share an item, among noise and repeated lines."""
    draw = random.Random(seed)
    bought = (
        draw.choice(["AB", "BCD", "", ""]) + "".join(draw.choices("ABCDEFFGG", k=2)) for _ in range(baskets)
    )
    return [(tid, item, draw.randint(1, 4)) for tid, items in enumerate(bought) for item in items]


class Truth:
    def __init__(self, rows):
        self.found = oracle.itemsets((tid, item, qty * PROFITS[item]) for tid, item, qty in rows)
        self.baskets = len({row[0] for row in rows})

    def lift(self, itemset):
        return oracle.lift(self.found, itemset, self.baskets)


@pytest.mark.parametrize("seed", range(3))
def test_mined_lifts_and_filters(db, seed):
    rows = [*random_shop(seed), (99, "G", 1)]
    db.shop(rows, PROFITS)
    truth = Truth(rows)
    by_measure = {"min_utility": (90, truth.found), "min_support": (3, oracle.by_support(truth.found))}
    for name, (threshold, figures) in by_measure.items():
        for budget in (Budget(), Budget(memory=1500)):
            found = list(ppum_sql.mine(db.conn, budget=budget, **{name: threshold}))
            assert {p.items: p.support for p in found} == {
                s: f[1] for s, f in oracle.high(figures, threshold).items()
            }
            assert [p.lift for p in found] == [pytest.approx(truth.lift(p.items)) for p in found]
        passing = [p for p in found if len(p.items) > 1 and p.lift >= 1.05 and "B" in p.items]
        filters = {"min_length": 2, "min_lift": 1.05, "containing": "B", name: threshold}
        assert list(ppum_sql.mine(db.conn, **filters)) == passing != []
        assert list(ppum_sql.mine(db.conn, top_k=2, **filters)) == passing[:2]


def test_lifts_outlive_the_table_and_span_many_baskets(duck):
    duck.run(
        "CREATE TABLE transactions AS SELECT tid, item FROM range(60000) AS t (tid), (VALUES (2), (3), (4)) AS i (item)"
        " WHERE tid % item = 0 UNION ALL SELECT range, 1 FROM range(60000)"
    )
    found = ppum_sql.mine(duck.conn, min_support="10%", min_length=2, containing=[2], source=BARE)
    duck.close()
    assert {p.items: p.lift for p in found} == {(1, 2): 1, (2, 4): 2, (2, 3): 1, (1, 2, 3): 1, (1, 2, 4): 1}


@pytest.mark.parametrize("seed", range(6))
def test_no_secret_keeps_a_lift_above_the_limit(db, seed):
    rows, secrets = random_shop(seed), [("A", "B"), ("B", "C", "D"), ("C", "D"), ("E",)]
    db.shop(rows, PROFITS)
    options = [{"min_utility": 150}, {"min_support": 8}, {"min_utility": "12%"}][seed % 3]
    result = ppum_sql.sanitize(db.conn, secrets, max_lift=1.1, cover=20 * (seed % 2), effort=0.1, **options)
    before, after = Truth(rows), Truth(db.rows(f"SELECT * FROM {result.table}"))
    assert max(before.lift(secret) for secret in secrets[:3]) > Fraction(11, 10)
    assert max(after.lift(secret) for secret in secrets[:3]) <= Fraction(11, 10)
    figures = [oracle.by_support(t.found) if "min_support" in options else t.found for t in (before, after)]
    threshold = Fraction(db.value("SELECT threshold_before FROM ppum.runs"))
    lost, new, misses_cost = oracle.side_effects(*figures, secrets, threshold)
    assert (result.lost, result.new, result.misses_cost) == (len(lost), len(new), float(misses_cost))
    assert [s.utility for s in result.sensitive] == [figures[1].get(s, (0,))[0] for s in secrets]
    assert result.lower_bound <= result.lost
    assert ppum_sql.verify(db.conn)


def test_a_low_secret_is_thinned_no_further_than_needed_and_verify_sees_its_lift(db):
    """A and B never occur apart, so deleting only one of them would leave the lift as it is."""
    rows = [(tid, item, 1) for tid in range(200) for item in ("AB" if tid < 40 else "C")]
    db.table("transactions", "tid INT, item TEXT, qty INT, profit INT", [(*row, 1) for row in rows])
    result = ppum_sql.sanitize(
        db.conn, [("A", "B")], 1000, max_lift="1.2", cover=0, source=Source(profits=None)
    )
    assert Truth(db.rows(f"SELECT * FROM {result.table}")).lift(("A", "B")) == Fraction(2 * 200, 21 * 21)
    assert sorted(Counter(edit.item for edit in result.edits).values()) == [19, 19]  # one fewer leaves 1.3
    assert ppum_sql.export(db.conn, "r.csv").sensitive == result.sensitive
    assert "exposed by their lift" in ppum_sql.verify(db.conn, table="transactions").findings[-1].message


def test_fixed_and_protected_rows_limit_thinning(db):
    rows = [
        (tid, item, 1) for tid in range(60) for item in ("ABC" if tid < 10 else "AB" if tid < 20 else "D")
    ]
    db.shop(rows, PROFITS)
    with pytest.raises(HidingError, match=r"\{A, B\}.* lift above `max_lift`"):
        ppum_sql.sanitize(db.conn, [("A", "B")], 1000, max_lift=1.2, source=Source(editable="tid < 3"))
    result = ppum_sql.sanitize(db.conn, [("A", "B")], 60, max_lift=1.2, protect=[("A", "C")])
    assert {edit.item for edit in result.edits if edit.tid < 10} <= {"B"}
    for bad in (0, "high", float("nan")):
        assert ppum_sql.check(db.conn, max_lift=bad)[0].code == "bad_argument"


def test_a_table_of_baskets_and_items_alone(db):
    db.table("transactions", "tid INT, item INT", [(1, 10), (1, 11), (2, 10), (2, 11)])
    assert [(p.items, p.support, p.utility) for p in ppum_sql.mine(db.conn, min_support=2, source=BARE)] == [
        ((10,), 2, None),
        ((10, 11), 2, None),
        ((11,), 2, None),
    ]
    assert len(ppum_sql.mine(db.conn, top_k=2, source=BARE)) == 2
    assert ppum_sql.check(db.conn, [(10, 11)], min_support=2) == []
    result = ppum_sql.sanitize(db.conn, MostFrequent(1), min_support=2, source=BARE, in_place=True, cover=0)
    assert (result.rows_deleted, result.sensitive[0].support) == (1, 1)
    for name in ("r.csv", "r.spmf"):
        assert ppum_sql.export(db.conn, name).sensitive == ppum_sql.verify(db.conn, file=name).sensitive
    assert ppum_sql.report(db.conn, "r.html").ok
    assert ppum_sql.undo(db.conn).undone
    assert db.bag("transactions").total() == 4
    with pytest.raises(PpumError, match="Both"):
        ppum_sql.mine(db.conn, 5, min_support=2)


def test_the_table_tells_what_min_support_means_to_the_command(shop, ppum):
    Path("p.toml").write_text('sensitive = [["B", "C"]]\nmin_support = 2\nmax_lift = 0.9')
    assert (
        ppum("sanitize", "--policy", "p.toml", "--json", db=shop).json["sensitive"][0]["pattern"] == "{B, C}"
    )
    mined = ppum(
        "mine", "--min-support", 2, "--min-lift", 1, "--containing", "A", "--write-policy", "q.toml", db=shop
    )
    assert "Lift" in mined.out
    shop.table("events", "sid INT, pos INT, item TEXT", [(*row[:2], row[2].upper()) for row in paper.EVENTS])
    assert "has no lift" in ppum("sanitize", "--policy", "p.toml", db=shop).err
    assert ppum("sanitize", "--policy", "q.toml", "--json", db=shop).json["table"] == "transactions_sanitized"
    assert "{B} > {C}" in ppum("sanitize", "--hide", "B>C", "--min-support", 2, db=shop).out
    assert (
        "{B, C}"
        in ppum("sanitize", "--table", "transactions", "--hide", "B,C", "--min-support", 2, db=shop).out
    )
