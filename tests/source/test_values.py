"""A line's whole worth, given in place of quantity times profit."""

import random
from collections import Counter
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import ppum_sql
from ppum_sql import PpumError, Related, SequenceSource, Source

AB = [("A", "B")]
COLUMNS = "tid INTEGER, pos INTEGER, item TEXT, qty INTEGER, amount DECIMAL(8, 2)"
AMOUNTS = Source(value="amount")


def lines(baskets):
    """With repeated lines that agree in worth but not in quantity, and the other way round."""
    draw = random.Random(baskets[0])
    return [
        (
            tid,
            pos,
            draw.choice("AABBCDEFGH"),
            draw.randint(1, 3),
            Decimal(draw.choice(["1.00", "5.00", "7.01"])),
        )
        for tid in baskets
        for pos in range(5)
    ]


def worth(rows):
    """Of {A, B}, in rows of (tid, item, amount)."""
    held = {row[:2] for row in rows}
    return sum(row[2] for row in rows if row[1] in "AB" and {(row[0], "A"), (row[0], "B")} <= held)


def test_a_pair_is_worth_exactly_its_lines(db):
    db.table("transactions", COLUMNS, [(1, 1, "A", 3, Decimal("1.00")), (1, 2, "B", 2, Decimal("5.00"))])
    db.run("CREATE VIEW bare AS SELECT tid, item, amount FROM transactions")
    for source in (
        AMOUNTS,
        Source("bare", value="amount"),
        Source(value="2 * amount - amount", profits=None),
    ):
        assert [(p.items, p.utility) for p in ppum_sql.mine(db.conn, 6, source=source)] == [(("A", "B"), 6)]
    events = SequenceSource("transactions", sid="tid", qty="qty", value="amount")
    assert [p.utility for p in ppum_sql.mine_sequences(db.conn, min_utility=6, source=events)] == [6]


@pytest.mark.parametrize(
    ("value", "in_place", "threshold"),
    [("amount", False, "20%"), ("amount", True, 200), ("amount + 0", False, 200)],
)
def test_lines_go_whole_and_their_worth_stays_behind(db, value, in_place, threshold):
    db.table("transactions", COLUMNS, rows := lines(range(40)))
    result = ppum_sql.sanitize(db.conn, AB, threshold, source=Source(value=value), in_place=in_place, cover=0)
    assert result.rows_deleted == len(result.edits) > 0
    assert ppum_sql.verify(db.conn).sensitive == result.sensitive
    removed = db.rows("SELECT sum(utility_removed), sum(old_qty) FROM ppum.changes")[0]
    for name in ("r.parquet", "r.csv"):
        exported = ppum_sql.export(db.conn, name)
        assert exported.columns == ["tid", "item", "qty"]
        assert ppum_sql.verify(db.conn, file=name).sensitive == result.sensitive
    assert removed[1] == sum(row[3] for row in rows) - duckdb.read_csv("r.csv").sum("qty").fetchall()[0][0]
    with pytest.raises(PpumError, match="'amount"):
        ppum_sql.export(db.conn, "r.spmf")
    if in_place:
        left = db.rows("SELECT tid, item, amount FROM transactions")
        assert worth(left) == result.sensitive[0].utility < threshold
        assert removed[0] == pytest.approx(float(sum(row[4] for row in rows) - sum(row[2] for row in left)))
        ppum_sql.undo(db.conn)
        assert sorted(db.rows("SELECT * FROM transactions")) == rows


def test_next_month_repeats_the_very_lines(db):
    db.table("transactions", COLUMNS, lines(range(60)))
    source, released = Source(value="amount", keep="amount", period="tid % 2"), []
    for month in (1, 2):
        result = ppum_sql.sanitize(db.conn, AB, "15%", source=source, cover=0, strategy="hhuif")
        released.append(sorted(db.rows(f"SELECT tid, item, amount, qty FROM {result.table}")))
        assert worth(released[-1]) == result.sensitive[0].utility
        for half in (0, 1):
            rows = [row for row in released[-1] if row[0] % 2 == half]
            assert worth(rows) < sum(row[2] for row in rows) * Decimal("0.15")
        assert ppum_sql.export(db.conn, f"{month}.spmf").sensitive == result.sensitive
        db.insert("transactions", lines(range(60 * month, 60 * month + 30)))
    assert released[0] == [row for row in released[1] if row[0] < 60]
    with pytest.raises(PpumError) as refused:
        ppum_sql.sanitize(db.conn, AB, "15%", source=Source(profits=None, default_profit=1))
    assert refused.value.code == "earlier_release"


def test_moves_keep_quantities_and_money(db):
    db.table("transactions", COLUMNS, rows := lines(range(60)))
    source = Source(value="amount", keep="amount")
    result = ppum_sql.sanitize(db.conn, [("C", "D")], 60, source=source, keep_totals=True)
    assert result.rows_moved == len(result.edits) > 0
    assert Counter(db.rows(f"SELECT item, qty, amount FROM {result.table}")) == Counter(
        row[2:] for row in rows
    )
    for item, qty, money in db.rows("SELECT item, qty_after, utility_after FROM ppum.item_totals"):
        assert (qty, money) == pytest.approx(
            [float(sum(row[n] for row in rows if row[2] == item)) for n in (3, 4)]
        )


def test_a_total_of_values_is_refused_or_derived_and_a_void_goes_with_its_sale(db):
    db.table("transactions", COLUMNS, lines(range(60)))
    db.run("INSERT INTO transactions SELECT tid, pos, item, -qty, -amount FROM transactions WHERE pos = 0")
    db.run("CREATE TABLE orders AS SELECT tid, sum(amount) AS total FROM transactions GROUP BY tid")
    with pytest.raises(PpumError, match="'total' follows"):
        ppum_sql.sanitize(
            db.conn, AB, 100, source=Source(value="amount", baskets=Related("orders", keep="total"))
        )
    source = Source(value="amount", keep="amount", baskets=Related("orders", derive={"total": "sum(amount)"}))
    table = ppum_sql.sanitize(db.conn, AB, 100, source=source).table
    sums = db.rows(f"SELECT tid, sum(amount) FROM {table} GROUP BY tid ORDER BY tid")
    assert db.rows("SELECT tid, total FROM orders_sanitized ORDER BY tid") == sums
    assert not db.rows(f"SELECT tid FROM {table} GROUP BY tid, item HAVING max(qty) < 0")


def test_sequences_by_value(db):
    db.table("events", COLUMNS, lines(range(30)))
    source = SequenceSource(sid="tid", value="amount")
    result = ppum_sql.sanitize_sequences(db.conn, [[["A"], ["B"]]], min_utility=40, source=source)
    assert result.edits
    assert ppum_sql.verify(db.conn).sensitive == result.sensitive


@pytest.mark.parametrize("rival", [{"profit": "qty"}, {"profits": "prices"}])
def test_a_value_takes_no_profit_beside_it(duck, rival):
    duck.table("transactions", COLUMNS, lines(range(2)))
    with pytest.raises(PpumError, match=r"Both .?value"):
        ppum_sql.mine(duck.conn, 1, source=Source(value="amount", **rival))


def test_the_command_and_the_policy_take_a_value(duck, ppum):
    duck.table("transactions", COLUMNS, lines(range(20)))
    Path("p.toml").write_text('min_utility = 50\nsensitive = [["A", "B"]]\n[source]\nvalue = "amount"\n')
    by_flags = ppum("sanitize", "--value", "amount", "--hide", "A,B", "--min-utility", 50, "--json", db=duck)
    assert by_flags.json["sensitive"][0]["hidden"]
    assert ppum("sanitize", "--policy", "p.toml", db=duck).code == 0
