"""Releases of lines, baskets and items together, with their totals and line numbers computed anew."""

import pytest

import ppum_sql
from ppum_sql import PpumError, Related, SequenceSource
from tests import grocery
from tests.grocery import SECRETS, SOURCE, TABLES, THRESHOLD, broken

RELEASED = [f"{table}_sanitized" for table in TABLES]


def hide(conn, source=SOURCE, min_utility=THRESHOLD, **options):
    return ppum_sql.sanitize(conn, SECRETS, min_utility, source=source, **options)


def names(db, table):
    return [column[0] for column in db.conn.execute(f"SELECT * FROM {table} LIMIT 0").description]


def codes(result):
    return {finding.code: finding.count for finding in result.findings}


@pytest.mark.parametrize("money", ["DECIMAL(10, 2)", "NUMERIC", "FLOAT8"])
@pytest.mark.parametrize("options", [{}, {"cover": 0, "strategy": "hhuif"}])
def test_every_formula_and_foreign_key_holds_on_every_row(db, money, options):
    grocery.open_shop(db, money)
    result = hide(db.conn, grocery.source(where="status = 'paid'"), **options)
    assert result.rows_deleted
    assert not result.findings
    assert broken(db, *RELEASED) == {}
    assert [names(db, table) for table in RELEASED] == [
        ["order_id", "product_id", "quantity", "unit_price", "discount", "line_total", "line_no"],
        ["order_id", "store_id", "ordered_at", "order_total"],
        ["id", "name", "category"],
    ]
    paid = db.rows("SELECT order_id FROM orders WHERE status = 'paid' ORDER BY 1")
    assert db.rows("SELECT order_id FROM orders_sanitized") == paid
    assert db.rows("SELECT id FROM products_sanitized") == [(n,) for n in range(1, 13)]
    assert ppum_sql.verify(db.conn)


def test_a_formula_is_applied_to_the_rows_that_it_fails_to_reproduce(db):
    grocery.open_shop(db)
    db.run("UPDATE order_lines SET line_total = 1 WHERE line_no = 1 AND order_id < 1007")
    db.run("UPDATE orders SET order_total = 1 WHERE order_id < 1003")
    found = [f.count for f in ppum_sql.check(db.conn, source=SOURCE) if f.code == "formula_differs"]
    assert found == [7, 3]
    hide(db.conn)
    assert broken(db, *RELEASED) == {}


@pytest.mark.parametrize("in_place", [False, True])
def test_formulas_read_each_other_and_columns_that_stay_behind(db, in_place):
    grocery.open_shop(db)
    db.run(
        "CREATE TABLE lines AS SELECT *, line_total AS gross, line_total AS running, line_total AS basket_total,"
        " CAST(10 * line_no AS SMALLINT) AS place FROM order_lines;"
        "ALTER TABLE lines DROP COLUMN line_total;"
        "CREATE TABLE heads AS SELECT order_id AS id, shipping, order_total, 0 AS size,"
        " order_total AS mean FROM orders;"
        "CREATE TABLE goods AS SELECT *, 0 AS sold FROM products"
    )
    derive = {
        "basket_total": "sum(gross) + shipping",
        "running": "sum(gross) OVER (PARTITION BY order_id ORDER BY place)",
        "gross": "(quantity * unit_price - discount) * (1 + cost)",
    }
    totals = {"mean": "order_total / size", "order_total": "sum(gross) + shipping", "size": "count(*)"}
    source = grocery.source(
        transactions="lines",
        keep=(),
        derive=derive,
        line_number="place",
        baskets=Related("heads", key="id", derive=totals),
        items=Related("goods", key="id", derive={"sold": "sum(quantity)"}),
    )
    assert hide(db.conn, source, in_place=in_place).edits
    lines, heads, goods = (name + ("" if in_place else "_sanitized") for name in ("lines", "heads", "goods"))
    assert in_place or not {"discount", "shipping", "cost"} & {*names(db, lines), *names(db, heads)}
    wrong = f"""
        SELECT count(*) FROM (
            SELECT order_id, sum(gross) AS gross, count(*) AS n, max(running) AS last, min(basket_total) AS total,
                   max(place) AS place FROM {lines} GROUP BY 1
        ) AS l JOIN {heads} AS h ON id = order_id JOIN orders AS o USING (order_id)
        WHERE last <> gross OR total <> gross + o.shipping OR h.order_total <> total OR size <> n OR place <> 10 * n
           OR abs(mean - total / n) > 0.005001"""
    assert db.value(wrong) == 0
    assert db.value(f"SELECT sum(sold) FROM {goods}") == db.value(f"SELECT sum(quantity) FROM {lines}")


@pytest.mark.parametrize("money", ["DECIMAL(10, 2)", "FLOAT8"])
def test_in_place_and_undone(db, money):
    grocery.open_shop(db, money)
    db.run("UPDATE orders SET order_total = 1 WHERE order_id = 1001")
    before, tables = [db.bag(table) for table in TABLES], db.tables()
    options = {"min_utility": 1000, "in_place": True, "cover": 0, "strategy": "hhuif"}
    result = hide(db.conn, **options)
    assert result.rows_deleted
    assert result.rows_updated
    assert broken(db, *TABLES) == {}
    assert ppum_sql.verify(db.conn)
    assert "already_sanitized" in codes(hide(db.conn, **options))

    db.run("UPDATE orders SET order_total = order_total + 1 WHERE order_id = 1001")
    assert "'orders'" in ppum_sql.verify(db.conn).findings[0].message
    edited = [db.bag(table) for table in TABLES]
    with pytest.raises(PpumError, match="journal_1_baskets"):
        ppum_sql.undo(db.conn)
    assert [db.bag(table) for table in TABLES] == edited

    db.run("UPDATE orders SET order_total = order_total - 1 WHERE order_id = 1001")
    if money == "FLOAT8":
        db.run("UPDATE orders SET order_total = CAST(order_total AS DECIMAL(9, 2)) WHERE order_id = 1001")
    ppum_sql.undo(db.conn)
    assert [db.bag(table) for table in TABLES] == before
    assert [t for t in db.tables() if t[0] != "ppum" or t[1].startswith("journal")] == tables


def test_an_emptied_order_keeps_no_total(db):
    grocery.open_shop(db)
    db.run(
        "INSERT INTO orders VALUES (1, 1, '2025-01-01', 'paid', 'x', 0, 6);"
        "INSERT INTO order_lines VALUES (1, 1, 13, 2, 3, 0, 6)"
    )
    for in_place in (False, True):
        ppum_sql.sanitize(db.conn, [(13,)], 1, source=SOURCE, in_place=in_place, cover=0, max_length=1)
    assert db.rows("SELECT * FROM orders_sanitized WHERE order_id = 1") == []
    assert db.value("SELECT order_total FROM orders WHERE order_id = 1") == 0
    ppum_sql.undo(db.conn)
    assert db.value("SELECT order_total FROM orders WHERE order_id = 1") == 6


def test_a_line_without_its_order_is_refused(db):
    grocery.open_shop(db)
    db.run("CREATE VIEW most AS SELECT * FROM orders WHERE order_id NOT IN (1003, 1150)")
    before = db.tables()
    for where in (None, "status = 'paid'"):
        with pytest.raises(PpumError, match="order_id '1003', '1150'") as raised:
            hide(db.conn, grocery.source(baskets=Related("most"), where=where))
        assert (raised.value.code, raised.value.count) == ("missing_related_rows", 2)
    assert db.tables() == before
    assert hide(db.conn, grocery.source(baskets=Related("most"), where="order_id NOT IN (1003, 1150)")).edits


def test_a_table_of_the_user_is_never_replaced(db):
    grocery.open_shop(db)
    db.table("products_sanitized", "mine INT", [(1,)])
    before = db.tables()
    for options in ({}, {"into": "orders_sanitized"}):
        with pytest.raises(PpumError) as raised:
            hide(db.conn, **options)
        assert raised.value.code == "target_not_ours"
    assert (db.tables(), db.rows("SELECT * FROM products_sanitized")) == (before, [(1,)])


def test_a_lost_mark_is_made_up_for_by_the_rows(db):
    grocery.open_shop(db)
    hide(db.conn)
    db.run("COMMENT ON TABLE orders_sanitized IS NULL")
    hide(db.conn)
    db.run("COMMENT ON TABLE orders_sanitized IS NULL; UPDATE orders_sanitized SET store_id = 9")
    with pytest.raises(PpumError, match="orders_sanitized"):
        hide(db.conn)


def test_two_releases_never_share_a_table(db):
    grocery.open_shop(db)
    db.run("CREATE SCHEMA bank")
    first = hide(db.conn, into="supplier")
    assert "related_renamed" in codes(hide(db.conn, into="agency", seed=5))
    assert not hide(db.conn, into="bank.lines", seed=6).findings
    assert ppum_sql.verify(db.conn, run_id=first.run_id)
    assert broken(db, "supplier", *RELEASED[1:]) == {}
    assert broken(db, "agency", "agency_orders", "agency_products") == {}
    assert broken(db, "bank.lines", *(f"bank.{table}" for table in RELEASED[1:])) == {}
    assert codes(hide(db.conn, grocery.source(baskets=None), into="supplier"))["stale_related"] == 1


def test_an_ordinary_role_releases_and_grants_survive(pg, roles):
    owner, stranger = roles
    grocery.open_shop(pg)
    me, partner = (conn.execute("SELECT current_user").fetchone()[0] for conn in roles)
    pg.run(
        f"GRANT SELECT ON order_lines, orders TO {me}; GRANT SELECT (id, name, category, cost) ON products TO {me}"
    )
    hide(owner)
    owner.execute(
        f"REVOKE ALL ON orders_sanitized FROM {partner}; GRANT SELECT (order_id) ON orders_sanitized TO {partner}"
    )
    grocery.trade(pg, 2)
    with owner.transaction():
        hide(owner)
    assert broken(pg, *RELEASED) == {}
    assert stranger.execute("SELECT count(order_id) FROM orders_sanitized").fetchone() == (400,)
    assert not pg.value(
        "SELECT has_column_privilege($1, 'orders_sanitized', 'order_total', 'SELECT')", partner
    )
    (lacking,) = [f for f in ppum_sql.check(owner, source=SOURCE, in_place=True) if f.severity == "error"]
    assert "UPDATE on orders" in lacking.message
    assert "DELETE on orders" not in lacking.message


def test_sessions_leave_with_their_events(db):
    db.table("sessions", "sid TEXT, device TEXT, clicks INT", [(f"s{n}", "phone", 3) for n in range(9)])
    db.table(
        "events", "sid TEXT, pos INT, item TEXT", [(f"s{n}", *e) for n in range(9) for e in enumerate("abc")]
    )
    source = SequenceSource(baskets=Related("sessions", keep="device", derive={"clicks": "count(*)"}))
    result = ppum_sql.sanitize_sequences(db.conn, [[("a",), ("b",)]], min_support=5, source=source)
    assert db.value("SELECT sum(clicks) FROM sessions_sanitized") == 27 - result.rows_deleted < 27
