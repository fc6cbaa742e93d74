"""A column that depends on the quantity or on the basket's lines is derived or refused, or its lines go whole."""

import pytest

import ppum_sql
from ppum_sql import Related
from tests import grocery
from tests.grocery import SECRETS, THRESHOLD


def found(db, source, **options):
    """The code and the column of each finding."""
    return [(f.code, f.message.split("'")[1]) for f in ppum_sql.check(db.conn, source=source, **options)]


def flat(db, **changes):
    """The shop as one table, whose every line has its order's columns."""
    db.run(
        "CREATE TABLE IF NOT EXISTS flat AS SELECT l.*, store_id, shipping, order_total, cost,"
        " 100000 + order_id AS receipt,"
        " count(*) OVER (PARTITION BY order_id) AS size, 'EUR ' || order_total AS printed,"
        " round(order_total * 1.19 + store_id, 2) AS gross, CASE WHEN order_total < 50 THEN 4.95 ELSE 0 END AS fee,"
        " row_number() OVER (ORDER BY order_id, line_no) AS id"
        " FROM order_lines AS l JOIN orders USING (order_id) JOIN products AS p ON p.id = product_id"
    )
    plain = {"baskets": None, "items": None, "label": None, "derive": None, "line_number": None}
    return grocery.source(**{"transactions": "flat", **plain, **changes})


def test_totals_counts_and_line_numbers_are_refused(db):
    grocery.open_shop(db)
    leaks = ["line_total", "line_no", "order_total", "size", "printed", "gross", "id"]
    harmless = ["unit_price", "discount", "store_id", "shipping", "receipt"]
    refusals = [("leaking_column", name) for name in leaks]
    assert found(db, flat(db, keep=leaks + harmless)) == refusals
    assert found(db, flat(db, keep=["line_no", "id"]), cover=0) == [refusals[1], ("marking_column", "id")]
    assert found(db, flat(db, keep="fee")) == [("marking_column", "fee")]
    assert found(db, flat(db, scale="order_total"))[-1] == ("leaking_column", "order_total")
    stale = [("marking_column", name) for name in leaks[1:]]
    assert found(db, flat(db), in_place=True) == refusals[:1] + stale


def test_a_flat_table_derives_its_total_and_line_numbers(db):
    grocery.open_shop(db)
    derive = {**grocery.SOURCE.derive, "order_total": "sum(line_total) + max(shipping)"}
    source = flat(
        db, keep=["unit_price", "discount", "order_total", "line_no"], derive=derive, line_number="line_no"
    )
    result = ppum_sql.sanitize(db.conn, SECRETS, THRESHOLD, source=source)
    assert (bool(result.rows_deleted), result.findings) == (True, [])
    assert grocery.broken(db, "flat_sanitized", "flat_sanitized", "products") == {}


def test_a_header_is_guarded_whether_it_is_released_or_not(db):
    grocery.open_shop(db)
    assert found(db, grocery.SOURCE) == found(db, grocery.source(baskets=Related("orders"))) == []
    kept = grocery.source(baskets=Related("orders", keep=["order_total", "shipping", "customer", "store_id"]))
    assert found(db, kept) == [("leaking_column", "order_total")]
    assert found(db, grocery.source(baskets=None)) == [("header_total", "order_total")]
    assert found(db, grocery.source(baskets=Related("orders")), in_place=True) == [
        ("marking_column", "order_total")
    ]


def test_a_formula_cannot_pass_on_a_total_that_stays_as_it_was(db):
    grocery.open_shop(db)
    through_line = grocery.source(derive=None)
    through_header = grocery.source(baskets=Related("orders"), derive={"discount": "order_total / 100"})
    assert ("leaking_column", "line_total") in found(db, through_line)
    assert ("leaking_column", "order_total") in found(db, through_header)


def test_a_profit_of_the_whole_line_is_refused(db):
    grocery.open_shop(db)
    assert found(db, grocery.source(profit="line_total - quantity * cost"))[0][0] == "leaking_column"


def test_a_header_that_the_role_cannot_read_is_passed_over(pg, roles):
    grocery.open_shop(pg)
    pg.run("GRANT SELECT ON order_lines, products TO PUBLIC")
    assert ppum_sql.check(roles[0], source=grocery.source(baskets=None)) == []


@pytest.mark.parametrize("options", [{}, {"cover": 0}, {"cover": 0, "strategy": "hhuif"}])
def test_a_scaled_total_with_a_cash_discount_marks_no_row(db, options):
    grocery.open_shop(db)
    source = flat(db, scale="line_total")
    result = ppum_sql.sanitize(db.conn, SECRETS, 1000, source=source, **options)
    assert [finding.code for finding in result.findings] == ["whole_lines"]
    assert (bool(result.rows_deleted), result.rows_updated) == (True, 0)
    assert db.rows("SELECT * FROM flat_sanitized WHERE line_total <> quantity * unit_price - discount") == []


def test_a_profit_that_reads_the_quantity_is_edited_in_place(db):
    grocery.open_shop(db)
    source = grocery.source(profit="round(line_total / quantity, 2) - cost")
    result = ppum_sql.sanitize(
        db.conn, SECRETS, 1000, source=source, in_place=True, cover=0, strategy="hhuif"
    )
    assert (bool(result.rows_deleted), result.rows_updated) == (True, 0)
    assert ppum_sql.verify(db.conn)


@pytest.mark.parametrize("size", [2, 6, 30])
def test_columns_that_follow_nothing_pass_in_baskets_of_any_size(duck, size):
    columns = {
        "coupon": "CASE WHEN hash(n, 1) % 60 = 0 THEN 0.5 ELSE 0 END",
        "coupon_code": "CASE WHEN hash(n, 1) % 60 = 0 THEN 7 ELSE 0 END",
        "voucher": "CASE WHEN hash(n, 2) % 60 = 0 THEN 2 END",
        "flag": "hash(n, 3) % 2",
        "bay": "hash(n, 4) % 12",
        "aisle": "item % 9",
        "price": "1 + item / 10",
        "bulk_price": "price * CASE WHEN qty > 4 THEN 0.9 ELSE 1 END",
        "till": "hash(tid) % 5",
        "receipt": "7000 + tid",
    }
    selected = ", ".join(f"{value} AS {name}" for name, value in columns.items())
    duck.run(
        f"CREATE TABLE transactions AS SELECT tid, item, qty, 1 AS profit, {selected}"
        f" FROM (SELECT n, hash(n) % {6000 // size} AS tid, hash(n, 5) % 200 AS item, 1 + hash(n, 6) % 6 AS qty"
        " FROM range(6000) AS numbers (n))"
    )
    assert ppum_sql.check(duck.conn, source=ppum_sql.Source(profits=None, keep=list(columns))) == []


def test_a_total_is_found_although_no_table_has_its_prices(duck):
    duck.run(
        "CREATE TABLE transactions AS SELECT tid, item, 1 AS qty, 1 AS profit, tid % 30 AS day,"
        " 50 + hash(tid) % 9 AS age,"
        " 1 + sum(1 + hash(item) % 40) OVER (PARTITION BY tid) AS total"
        " FROM (SELECT n // 4 AS tid, hash(n) % 60 AS item FROM range(4000) AS numbers (n))"
    )
    source = ppum_sql.Source(profits=None, keep=["day", "age", "total"])
    assert found(duck, source) == [("leaking_column", "total")]
