"""`profit`, `where`, `editable` and `label` over the lines, their baskets and their items."""

import pytest

import ppum_sql
from ppum_sql import PpumError, Related, Source
from tests import grocery
from tests.grocery import SECRETS, THRESHOLD

FLAT = {"tid": "order_id", "item": "product_id", "qty": "quantity", "profits": None}


def reading(**changes):
    plain = {"derive": None, "line_number": None, "keep": (), "baskets": Related("orders")}
    return grocery.source(**plain | changes)


def mined(db, source):
    return [(p.items, p.utility) for p in ppum_sql.mine(db.conn, "5%", source=source)]


@pytest.mark.parametrize(
    ("profit", "meant"),
    [
        ("unit_price - cost", "l.unit_price - cost"),
        ("products.unit_price - cost -- as listed", "p.unit_price - cost"),
        ("COST", "cost"),
        (
            "CASE WHEN store_id = 1 THEN unit_price ELSE cost END",
            "CASE WHEN store_id = 1 THEN l.unit_price ELSE cost END",
        ),
        ("unit_price / 4", "l.unit_price * 0.25"),
    ],
)
def test_expressions_give_what_a_view_gives(db, profit, meant):
    grocery.open_shop(db)
    db.run(
        f"CREATE VIEW flat AS SELECT order_id, product_id, quantity, {meant} AS profit FROM order_lines AS l"
        " JOIN orders USING (order_id) JOIN products AS p ON id = product_id WHERE status = 'paid' AND id <> 3"
    )
    source = reading(profit=profit, where="status = 'paid' AND name <> 'product 3' AND order_id > 0")
    assert mined(db, source) == mined(db, Source("flat", **FLAT)) != []


def test_a_profits_table_takes_an_expression_and_a_column_wins(db):
    grocery.open_shop(db)
    listed = reading(profits="products", profit_item="id")
    assert mined(db, listed) == mined(db, reading(profit="products.unit_price - cost"))
    db.run('CREATE TABLE odd AS SELECT *, 1 AS "unit_price - discount" FROM order_lines')
    assert mined(db, Source("odd", **FLAT, profit="unit_price - discount")) == mined(
        db, reading(profit="0 + 1")
    )


@pytest.mark.parametrize("in_place", [False, True])
def test_a_computed_profit_stays_behind_and_the_release_verifies(db, in_place):
    grocery.open_shop(db)
    source = reading(
        where="status = 'paid'", editable="store_id <> 2 AND category = 'wine'", scale=["line_total"]
    )
    result = ppum_sql.sanitize(db.conn, SECRETS, THRESHOLD, source=source, in_place=in_place, cover=0)
    stores = dict(db.rows("SELECT order_id, store_id FROM orders WHERE status = 'paid'"))
    assert {(stores[basket] == 2, item) for basket, item, *_ in result.edits} == {(False, 1)}
    assert ppum_sql.verify(db.conn).sensitive == result.sensitive
    assert db.value("SELECT labels FROM ppum.patterns WHERE sensitive") == "{product 1, product 2}"
    assert ppum_sql.verify(db.conn, table="order_lines").ok is in_place


@pytest.mark.parametrize(
    ("changes", "code", "told"),
    [
        ({"profit": "unit_price - kost"}, "bad_expression", "kost"),
        ({"profit": "kost"}, "missing_column", "kost"),
        ({"profit": "1) AS a, (cost"}, "bad_expression", "profit"),
        ({"profit": "1); DROP TABLE order_lines; SELECT (1"}, "bad_expression", "profit"),
        ({"profit": "sum(cost)"}, "bad_expression", "profit"),
        ({"profit": "unnest(ARRAY[1, 2])"}, "bad_expression", "profit"),
        ({"profit": "COLUMNS(*) + 0"}, "bad_expression", "profit"),
        ({"profit": "name || 'x'"}, "not_a_number", "profit"),
        (
            {"profit": "products.unit_price + 0", "where": "unit_price > 0"},
            "bad_expression",
            "its table before it",
        ),
        ({"where": "state = 'paid'"}, "bad_predicate", "'orders'"),
        ({"items": Related("products")}, "missing_column", "items.key"),
        ({"items": "products"}, "bad_argument", "Related"),
        ({"baskets": Related("order_lines")}, "bad_argument", "called 'order_lines'"),
        ({"baskets": Related("orders", key=["order_id", "store_id"])}, "bad_argument", "2 columns"),
        ({"baskets": Related("twice")}, "duplicate_keys", "'1000', '1001'.* and 195 more"),
        ({"derive": {"line_total": "quantity *"}}, "bad_formula", "line_total.*such as"),
        ({"derive": {"line_total": "1) AS a, (cost"}}, "bad_formula", "line_total"),
        ({"derive": {"line_total": "line_total + 0"}}, "bad_formula", "own old value"),
        ({"derive": {"line_total": "(SELECT max(quantity) FROM order_lines)"}}, "bad_formula", "subquery"),
        ({"derive": {"quantity": "1"}}, "column_twice", "quantity"),
        ({"derive": {"total": "1"}}, "missing_column", "line_total"),
        ({"derive": ["line_total"]}, "bad_argument", "formula"),
        (
            {"baskets": grocery.SOURCE.baskets, "derive": {"discount": "order_total"}},
            "bad_formula",
            "after it",
        ),
        ({"baskets": Related("orders", derive={"order_total": "line_total"})}, "bad_formula", "sum"),
    ],
)
def test_what_does_not_work_is_refused_and_nothing_is_written(db, changes, code, told):
    grocery.open_shop(db)
    db.run("CREATE VIEW twice AS SELECT * FROM orders UNION ALL SELECT * FROM orders")
    before = db.tables()
    with pytest.raises(PpumError, match=told) as raised:
        ppum_sql.sanitize(db.conn, SECRETS, THRESHOLD, source=reading(**changes))
    assert raised.value.code == code
    assert db.tables() == before
