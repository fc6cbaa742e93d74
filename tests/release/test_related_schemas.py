"""Related tables as real schemas have them: odd names and keys, triggers, constraints and generated columns."""

import pytest

import ppum_sql
from ppum_sql import PpumError, Related, Source
from tests import grocery
from tests.grocery import SECRETS, SOURCE, TABLES, THRESHOLD, broken
from tests.release.test_related import RELEASED, hide


@pytest.mark.parametrize("in_place", [False, True])
def test_names_that_we_use_ourselves_and_keys_of_several_columns_and_types(db, in_place):
    grocery.open_shop(db)
    db.run(
        'CREATE TABLE r AS SELECT order_id % 7 AS k1, order_id AS "K 0", product_id AS item, quantity AS x0,'
        " unit_price AS value,"
        ' quantity * unit_price AS "it\'s ""{all}""", line_no AS line FROM order_lines;'
        "INSERT INTO r VALUES (NULL, NULL, 1, 1, 2, 2, 1), (6, 1000, NULL, 1, 2, 2, 99);"
        'CREATE TABLE "A" AS SELECT CAST(order_id AS TEXT) AS k0, CAST(order_id % 7 AS BIGINT) AS i0,'
        " order_total AS value FROM orders;"
        "CREATE TABLE t AS SELECT id AS qty, cost AS counted FROM products"
    )
    total = '"it\'s ""{all}"""'
    source = Source(
        "r",
        tid=["k1", "K 0"],
        qty="x0",
        profits=None,
        profit="value - counted",
        default_profit=0,
        keep="value",
        line_number="line",
        derive={total: "x0 * value"},
        baskets=Related("A", key=["i0", "k0"], derive={"value": f"sum({total})"}),
        items=Related("t", key="qty"),
    )
    before = [db.bag(table) for table in ("r", '"A"')]
    result = hide(db.conn, source, in_place=in_place)
    heads = '"A"' if in_place else '"A_sanitized"'
    assert result.edits
    sums = f'SELECT CAST("K 0" AS TEXT), sum(x0 * value) FROM {result.table} WHERE k1 >= 0 GROUP BY 1'
    assert dict(db.rows(sums)) == dict(db.rows(f"SELECT k0, value FROM {heads}"))
    assert (
        ppum_sql.export(db.conn, "out/", accept=["guessable"]).rows == before[0].total() - result.rows_deleted
    )
    if in_place:
        ppum_sql.undo(db.conn)
    assert [db.bag(table) for table in ("r", '"A"')] == before


@pytest.mark.parametrize("formula", ["COLUMNS(*)", "*", "quantity, cost", "unnest(ARRAY[1, 2])"])
def test_a_formula_gives_one_value(db, formula):
    grocery.open_shop(db)
    with pytest.raises(PpumError) as raised:
        hide(db.conn, grocery.source(derive={"line_total": formula}))
    assert raised.value.code == "bad_formula"


def test_a_dry_run_needs_no_right_to_write(db):
    grocery.open_shop(db)
    edits = hide(db.conn).edits
    db.close()
    settings = (
        {"read_only": True} if db.engine == "duckdb" else {"options": "-c default_transaction_read_only=on"}
    )
    assert hide(db.connect(**settings), dry_run=True).edits == edits


def test_foreign_keys_between_the_released_tables_survive(pg):
    grocery.open_shop(pg)
    hide(pg.conn)
    pg.run(
        "ALTER TABLE orders_sanitized ADD PRIMARY KEY (order_id); ALTER TABLE products_sanitized ADD PRIMARY KEY (id);"
        "ALTER TABLE order_lines_sanitized ADD FOREIGN KEY (order_id) REFERENCES orders_sanitized,"
        " ADD FOREIGN KEY (product_id) REFERENCES products_sanitized"
    )
    grocery.trade(pg, 2)
    hide(pg.conn)
    assert (broken(pg, *RELEASED), pg.value("SELECT count(*) FROM orders_sanitized")) == ({}, 400)
    assert (
        pg.value("SELECT count(*) FROM pg_constraint WHERE conrelid = 'order_lines_sanitized'::regclass") == 2
    )


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE order_lines ADD CHECK (line_total = quantity * unit_price - discount)",
        "ALTER TABLE order_lines DROP line_total,"
        " ADD line_total NUMERIC GENERATED ALWAYS AS (quantity * unit_price - discount) STORED",
        "ALTER TABLE orders ALTER order_total TYPE MONEY, ALTER shipping TYPE MONEY;"
        "ALTER TABLE products ALTER cost TYPE MONEY;"
        "ALTER TABLE order_lines ALTER line_total TYPE MONEY, ALTER unit_price TYPE MONEY,"
        " ALTER discount TYPE MONEY",
        """CREATE FUNCTION total() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               UPDATE orders SET order_total = shipping + (
                   SELECT coalesce(sum(line_total), 0) FROM order_lines AS l WHERE l.order_id = orders.order_id
               ) WHERE order_id IN (OLD.order_id, NEW.order_id);
               RETURN NULL;
           END $$;
           CREATE TRIGGER total AFTER INSERT OR UPDATE OR DELETE ON order_lines
           FOR EACH ROW EXECUTE FUNCTION total()""",
    ],
    ids=["check", "generated", "money", "trigger"],
)
def test_in_place_where_the_database_has_a_say_in_the_totals(pg, change):
    grocery.open_shop(pg)
    pg.run(change)
    before = [pg.bag(table) for table in TABLES]
    hide(pg.conn)
    assert hide(pg.conn, min_utility=1000, in_place=True, cover=0, strategy="hhuif").edits
    pg.run(
        "CREATE VIEW l AS SELECT order_id, product_id, line_no,"
        " quantity, unit_price::numeric, discount::numeric,"
        " line_total::numeric FROM order_lines;"
        "CREATE VIEW o AS SELECT order_id, order_total::numeric, shipping::numeric FROM orders"
    )
    assert broken(pg, "l", "o", "products", "o") == {}
    ppum_sql.undo(pg.conn)
    assert [pg.bag(table) for table in TABLES] == before


def test_a_failure_in_the_last_table_leaves_all_three_as_they_were(pg):
    grocery.open_shop(pg)
    hide(pg.conn)
    pg.run(
        "ALTER TABLE products_sanitized ADD CHECK (name <> 'new'); UPDATE products SET name = 'new' WHERE id = 5"
    )
    before = [pg.bag(table) for table in RELEASED]
    grocery.trade(pg, 2)
    with pytest.raises(PpumError, match="check constraint"):
        hide(pg.conn)
    assert [pg.bag(table) for table in RELEASED] == before


def test_purge_drops_every_journal(db):
    grocery.open_shop(db)
    ppum_sql.purge(
        db.conn, ppum_sql.sanitize(db.conn, SECRETS, THRESHOLD, source=SOURCE, in_place=True).run_id
    )
    assert [name for _, name in db.tables() if name.startswith("journal")] == []
