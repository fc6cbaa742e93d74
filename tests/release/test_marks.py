"""Nothing that a recipient or another role can see marks the edits or names a secret."""

import random
from decimal import Decimal
from itertools import pairwise

import psycopg
import pytest

import ppum_sql
from ppum_sql import PpumError, SequenceSource, Source
from tests import paper

ACD = [("A", "C", "D")]
PRICES = {"A": Decimal("2.55"), "B": Decimal("0.85"), "C": Decimal("12.75"), "D": Decimal("1.10")}


def order_lines(db, **columns):
    """Random lines with a `price` that varies by row, and further columns given as (type, expression)."""
    draw = random.Random(1)
    rows = [
        (
            tid,
            item,
            draw.choice([1, 1, 1, 2, 3, 6, 12]),
            price + Decimal(draw.randrange(3)) / 10,
            price,
            draw.randrange(1, 5),
        )
        for tid in range(60)
        for item, price in PRICES.items()
    ]
    db.table("raw", "tid INT, item TEXT, qty INT, price DECIMAL(8, 2), listed DECIMAL(8, 2), noise INT", rows)
    db.table("profits", "item TEXT, profit INT", paper.PROFITS.items())
    extra = "".join(f", CAST({value} AS {type_}) AS {name}" for name, (type_, value) in columns.items())
    db.run(
        f"DROP TABLE IF EXISTS transactions; CREATE TABLE transactions AS SELECT tid, item, qty, price{extra} FROM raw"
    )


def leaking(db, **options):
    return [f.message.split("'")[1] for f in ppum_sql.check(db.conn, **options) if f.code == "leaking_column"]


def test_columns_that_follow_the_quantity_are_found(db):
    leaks = {
        "total": ("DECIMAL(10, 2)", "qty * price"),
        "taxed": ("DECIMAL(10, 2)", "qty * price * 1.19"),
        "by_item": ("FLOAT8", "qty * listed"),
        "with_fee": ("DECIMAL(10, 2)", "qty * price + 4.95"),
        "discounted": ("DECIMAL(10, 2)", "qty * price * (1 - noise / 100.0)"),
        "as_text": ("TEXT", "'$' || qty * price"),
        "copy": ("INT", "qty"),
        "mostly": ("DECIMAL(10, 2)", "CASE WHEN tid % 15 = 0 THEN 1 ELSE qty * price END"),
        "sparse": ("DECIMAL(10, 2)", "CASE WHEN tid % 3 = 0 THEN qty * price END"),
    }
    harmless = {
        "line_no": ("INT", "noise"),
        "constant": ("INT", "1"),
        "zero": ("FLOAT8", "0"),
        "weight": ("DECIMAL(8, 2)", "listed"),
        "customer": ("BIGINT", "1000000 + tid"),
        "note": ("TEXT", "item"),
    }
    order_lines(db, **leaks, **harmless)
    assert leaking(db, source=Source(keep=["price", *leaks, *harmless])) == list(leaks)
    assert leaking(db, in_place=True) == list(leaks)
    assert leaking(db, in_place=True, source=Source(scale=[n for n in leaks if n != "as_text"])) == [
        "as_text"
    ]
    assert leaking(db, source=Source(profits=None, profit="total")) == ["total"]
    assert leaking(db) == []
    with pytest.raises(PpumError, match=r"'total'.*`scale`"):
        ppum_sql.sanitize(db.conn, ACD, 900, source=Source(keep="total"))


def test_a_line_total_in_four_baskets(shop):
    shop.run(
        "ALTER TABLE transactions ADD COLUMN total INT;"
        "UPDATE transactions SET total = qty * profit FROM profits WHERE profits.item = transactions.item"
    )
    assert leaking(shop, in_place=True) == ["total"]


@pytest.mark.parametrize("in_place", [False, True])
def test_scaled_columns_look_like_their_neighbours(db, in_place):
    formulas = {
        "exact": ("DECIMAL(10, 2)", "qty * price"),
        "free": ("NUMERIC", "qty * price"),
        "rounded": ("FLOAT8", "qty * price"),
        "noisy": ("FLOAT8", "qty * CAST(price AS FLOAT8)"),
        "cents": ("INT", "qty * price * 100"),
        "taxed": ("DECIMAL(10, 2)", "qty * price * 1.19"),
        "single": ("FLOAT4", "CAST(qty AS FLOAT4) * CAST(price AS FLOAT4)"),
        "cash": ("MONEY" if db.engine == "postgres" and in_place else "DECIMAL(9, 2)", "qty * price"),
    }
    order_lines(db, **formulas)
    before = db.bag("transactions")
    source = Source(keep="price", scale=list(formulas))
    result = ppum_sql.sanitize(
        db.conn,
        [("A",), ("B",), ("C",), ("D",)],
        200,
        source=source,
        in_place=in_place,
        strategy="hhuif",
        cover=0,
    )
    assert result.rows_updated
    for name, (type_, value) in formulas.items():
        marked = f"CAST({name} AS TEXT) <> CAST(CAST({value} AS {type_}) AS TEXT)"
        assert db.rows(f"SELECT * FROM {result.table} WHERE {marked}") == []
    if in_place:
        ppum_sql.undo(db.conn)
    assert db.bag("transactions") == before


def test_order_system_columns_and_default_columns_mark_nothing(db):
    order_lines(db, line_no=("INT", "row_number() OVER ()"), updated_at=("TIMESTAMP", "'2020-01-01'"))
    db.run("CREATE INDEX by_qty ON transactions (qty)")
    assert ppum_sql.sanitize(db.conn, ACD, 1000).edits
    cursor = db.conn.execute("SELECT * FROM transactions_sanitized")
    assert [column[0] for column in cursor.description] == ["tid", "item", "qty"]
    rows = cursor.fetchall()
    assert rows == sorted(rows)
    if db.engine == "duckdb":
        assert db.rows("SELECT rowid FROM transactions_sanitized") == [(n,) for n in range(len(rows))]
    else:
        marks = "SELECT DISTINCT xmin::text, xmax::text, cmin::text FROM transactions_sanitized"
        assert len(db.rows(marks)) == 1
        places = [
            tuple(map(int, text.strip("()").split(",")))
            for (text,) in db.rows("SELECT ctid::text FROM transactions_sanitized")
        ]
        assert all(b in ((a[0], a[1] + 1), (a[0] + 1, 1)) for a, b in pairwise(places))


@pytest.mark.parametrize("number", ["SMALLINT", "DECIMAL(5, 1)", "FLOAT8"])
def test_no_gap_marks_a_deleted_event(db, number):
    db.table("events", f"sid INT, pos {number}, item TEXT", paper.EVENTS)
    result = ppum_sql.sanitize_sequences(db.conn, [[("c",), ("c",)]], min_support=1, source=SequenceSource())
    assert result.rows_deleted >= 3
    assert (
        db.rows("SELECT sid FROM events_sanitized GROUP BY sid HAVING max(pos) <> count(DISTINCT pos)") == []
    )


def test_a_role_without_grants_finds_no_secret(pg, roles):
    owner, stranger = roles
    owner.execute(
        "CREATE TABLE transactions AS SELECT n / 2 AS tid, 'secret-' || n % 2 AS item, 1 AS qty, 1 AS profit"
        " FROM generate_series(0, 99) AS n; REVOKE ALL ON transactions FROM "
        + stranger.execute("SELECT current_user").fetchone()[0]
    )
    for threshold in (60, 30):
        ppum_sql.sanitize(
            owner, [("secret-0", "secret-1")], threshold, source=Source(profits=None), in_place=True
        )
    owner.execute("ANALYZE ppum.edits, ppum.patterns, ppum.items, ppum.journal_1, ppum.journal_2")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        stranger.execute("SELECT * FROM ppum.sensitive_status")
    readable = stranger.execute(
        "SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace"
        " AND relkind IN ('r', 'v') AND has_table_privilege(oid, 'SELECT')"
    ).fetchall()
    assert ("pg_stats",) in readable
    for (table,) in readable:
        if table != "pg_stat_activity":  # it shows this very query, since both roles share one login
            query = psycopg.sql.SQL("SELECT count(*) FROM {} AS t WHERE t::text ~ 'secret-[01]'")
            assert stranger.execute(query.format(psycopg.sql.SQL(table))).fetchone() == (0,), table


def test_row_level_security_is_refused(pg, roles):
    owner, _ = roles
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    pg.run(
        "GRANT SELECT ON transactions, profits TO PUBLIC; ALTER TABLE transactions ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY some_rows ON transactions USING (tid < 4)"
    )
    assert [finding.code for finding in ppum_sql.check(owner)] == ["row_security"]
    with pytest.raises(PpumError, match=r"(?i)row-level security"):
        ppum_sql.mine(owner, 40)
    pg.run("ALTER TABLE transactions DISABLE ROW LEVEL SECURITY")
    assert ppum_sql.sanitize(owner, ACD, 40).committed
