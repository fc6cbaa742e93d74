"""From tables that nobody has described to a policy that runs."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

import ppum_sql
from ppum_sql import PpumError, Related, Source, draft_policy
from ppum_sql.policy import read_policy
from tests import grocery
from tests.drafting.shops import PLANTED, SCHEMAS, build


def facts(source):
    """The roles, and every column that leaves, without the quotes that only one engine needs."""
    found = {
        "roles": (source.transactions, source.tid, source.item, source.qty, source.value or source.profit)
    }
    tables = [table for table in (source, source.baskets, source.items) if table]
    found["keep"] = " | ".join(" ".join(table.keep) for table in tables)
    found["derive"] = [f"{name} = {text}" for table in tables for name, text in (table.derive or {}).items()]
    return re.sub('"', "", repr((*found.values(), source.line_number, source.label)).replace("\\", ""))


EXPECTED = {
    "northwind": (
        ("Order Details", "OrderID", "ProductID", "Quantity", "UnitPrice"),
        "UnitPrice Discount | OrderDate | ProductName CategoryID UnitPrice",
        [],
        None,
        "ProductName",
    ),
    "shopify": (
        ("line_items", "order_id", "product_id", "quantity", "price - cost_per_item"),
        "title price total_discount | created_at currency | title product_type",
        [
            "total_price = quantity * price - coalesce(total_discount, 0)",
            "total_tax = 0.2 * sum(line_items.total_price)",
            "subtotal_price = sum(line_items.total_price)",
            "total_price = sum(line_items.total_price) + total_tax + total_shipping",
        ],
        None,
        "title",
    ),
    "tpch": (
        ("lineitem", "l_orderkey", "l_partkey", "l_quantity", "l_extendedprice"),
        "l_extendedprice l_discount l_tax | o_orderdate | p_name p_brand p_retailprice",
        ["o_totalprice = sum(l_extendedprice * (1 - l_discount) * (1 + l_tax))"],
        "l_linenumber",
        "p_name",
    ),
    "instacart": (
        ("order_products", "order_id", "product_id", None, "profit"),
        " |  | product_name aisle_id",
        [],
        "add_to_cart_order",
        "product_name",
    ),
    "flat": (
        ("POS_EXPORT", ["STORE_NO", "RECEIPT_NO"], "SKU", "UNITS", "UNITS * UNIT_PRICE - COST"),
        "SALE_DATE ITEM_NAME PRICE UNIT_PRICE",
        ["TOTAL = sum(PRICE)"],
        None,
        "ITEM_NAME",
    ),
    "german": (
        ("Positionen", "Belegnummer", "Artikel-Nr", "Menge", "Einzelpreis - Einkaufspreis"),
        "Einzelpreis Datum | Bezeichnung",
        ["Gesamtpreis = Menge * Einzelpreis"],
        "Pos",
        "Bezeichnung",
    ),
    "amounts": (("ventas", "id_pedido", "id_producto", "cantidad", "importe"), "importe", [], None, None),
    "profits": (("sales", "basket", "product", "qty", "margin"), "", [], None, "name"),
    "pairs": (("bought", "tid", "item", None, "profit"), "", [], None, None),
}
LINES = "CREATE TABLE sales AS SELECT o AS order_id, i AS sku, {} FROM base"


def numbers(draft):
    return sorted(sorted(int(str(item).split()[-1]) for item in bundle.items) for bundle in draft.bundles)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_is_read_and_only_its_real_bundles_are_listed(db, name):
    build(db, SCHEMAS[name])
    draft = draft_policy(db.conn)
    assert facts(draft.arguments["source"]) == repr(EXPECTED[name])
    assert numbers(draft) == [sorted(bundle) for bundle in PLANTED]
    Path("policy.toml").write_text(draft.text, "utf-8")
    written = read_policy("policy.toml").arguments()
    assert written | {"sensitive": None} == draft.arguments | {"sensitive": None}
    assert [f for f in ppum_sql.check(db.conn, **written) if f.severity != "note"] == []


def test_the_demo_goes_from_a_draft_to_an_audited_export(db, ppum):
    assert ppum("demo", "--baskets", 2500, "--save", db.url).code == 0
    assert ppum("mine", "--write-policy", "p.toml", db=db).code == 0
    text = Path("p.toml").read_text()
    assert 10 <= text.count("# utility") <= 30
    assert "Steak" in tomllib.loads(text)["sensitive"][0]
    Path("p.toml").write_text(text.replace('# ["Salmon", "White wine"]', '["Salmon", "White wine"]'))
    assert len(ppum("sanitize", "--policy", "p.toml", "--strict", "--json", db=db).json["sensitive"]) == 4
    exported = ppum("export", "--to", "out/", db=db)
    assert exported.code == 0
    assert "cost" not in exported.out
    assert ppum("mine", "--write-policy", "again.toml", db=db).code == 0  # the release is no rival
    assert Path("again.toml").read_text() == text


def test_the_demo_replaces_no_table(duck, ppum):
    duck.run("CREATE TABLE orders AS SELECT 1 AS mine")
    assert "'orders' exists" in ppum("demo", "--baskets", 2000, "--save", duck.url).err
    assert duck.tables() == [("main", "orders")]


def test_foreign_keys_lead_to_tables_of_any_name(db):
    grocery.open_shop(db)
    source = draft_policy(db.conn).arguments["source"]
    assert source.baskets == grocery.SOURCE.baskets
    assert source.derive == {"line_total": "quantity * order_lines.unit_price - discount"}
    assert (source.profit, source.items.key) == ("order_lines.unit_price - cost", "id")
    build(
        db,
        "CREATE TABLE t1 (a INTEGER PRIMARY KEY, title TEXT); INSERT INTO t1 SELECT DISTINCT i, title FROM base;"
        "CREATE TABLE t2 (bon INTEGER, sku INTEGER REFERENCES t1); INSERT INTO t2 SELECT o, i FROM base",
    )
    assert draft_policy(db.conn, "t2").arguments["source"].items == Related("t1", key="a", keep=["title"])


def test_keep_totals_works_once_it_is_switched_on(duck):
    build(duck, SCHEMAS["flat"])
    Path("p.toml").write_text(draft_policy(duck.conn).text.replace("# keep_totals", "keep_totals"))
    result = ppum_sql.sanitize(duck.conn, **read_policy("p.toml").arguments())
    assert (result.rows_deleted, result.rows_moved > 0) == (0, True)


@pytest.mark.parametrize(
    ("statements", "asked", "answer"),
    [
        (
            LINES.format("q AS qty") + "; CREATE TABLE old AS FROM sales",
            "`table` to one of: old, sales",
            {"table": "old"},
        ),
        (LINES.format("q AS qty").replace("order_id", "k"), "`tid` to one of: k, sku, qty", {"tid": "k"}),
        (LINES.format("o // 2 AS invoice_no"), "`tid` to one of: order_id, invoice_no", {"tid": "order_id"}),
        (LINES.format("i % 20 AS product_id"), "`item` to one of: sku, product_id", {"item": "sku"}),
        (LINES.format("q AS maara"), "`qty` to one of: maara", {"qty": None}),
        (LINES.format("q AS qty, p AS hinta"), "`profit` to one of: hinta", {"profit": "hinta"}),
        (
            LINES.format("q AS qty, p AS price, c AS net_price"),
            "`profit` to one of: price, net_price",
            {"profit": "price"},
        ),
    ],
)
def test_what_cannot_be_told_is_asked(duck, statements, asked, answer):
    build(duck, statements)
    with pytest.raises(PpumError, match=asked) as raised:
        draft_policy(duck.conn)
    assert raised.value.code == "cannot_tell"
    assert numbers(draft_policy(duck.conn, **answer)) == [[1, 2], [3, 4], [5, 6]]


def test_what_the_user_gives_wins(duck):
    build(duck, SCHEMAS["german"])
    given = {"profit": "Einzelpreis", "period": "1", "label": "Kunde"}
    draft = draft_policy(duck.conn, min_utility=900, max_lift=2, name="agency", **given)
    source = draft.arguments["source"]
    assert replace(source, **given) == source
    assert [draft.arguments[key] for key in ("min_utility", "max_lift", "name")] == [900, 2, "agency"]
    assert (source.keep, source.derive) == (["Datum"], None)  # neither the profit nor a total that shows it
    assert draft_policy(duck.conn, keep=["Kunde"]).arguments["source"].keep == ["Kunde"]
    with pytest.raises(PpumError, match="Did you mean 'profit'"):
        draft_policy(duck.conn, proffit="x")


def test_a_source_that_is_described_gets_no_further_column(duck):
    build(duck, SCHEMAS["northwind"])
    given = {"tid": "OrderID", "item": "ProductID", "qty": "Quantity", "profits": None, "profit": "UnitPrice"}
    assert draft_policy(duck.conn, "Order Details", min_utility="3%", **given).arguments["source"] == Source(
        "Order Details", **given
    )


def test_remarks_on_a_few_lines_keep_the_names_from_leaving(duck):
    remark = (
        "CASE WHEN o = 800 THEN 'ring ' || buyer ELSE title END AS description, buyer AS name, buyer AS brand"
    )
    build(duck, LINES.format(remark))
    source = draft_policy(duck.conn).arguments["source"]
    assert (source.label, source.keep) == ("description", ())


def test_a_column_that_would_mark_the_edits_stays_behind(db):
    build(
        db,
        LINES.format(
            "q AS qty, p AS price, q * p * 0.1 AS discount, q * p * 0.9 AS line_total, q * p + n AS amount"
        ),
    )
    draft = draft_policy(db.conn)
    assert (draft.arguments["source"].keep, draft.arguments["source"].derive) == (["price"], None)
    assert "Would show the edits" in draft.text


def test_a_table_that_lacks_some_items_is_not_joined(duck):
    products = "CREATE TABLE products AS SELECT DISTINCT i AS sku, c AS cost FROM base WHERE i <> 9"
    build(duck, f"{LINES.format('q AS qty, p AS price')}; {products}")
    draft = draft_policy(duck.conn)
    assert (draft.arguments["source"].items, draft.arguments["source"].profit) == (None, "price")
    assert "has no row for the lines with sku '9'" in draft.remarks[0]


def test_tables_that_the_role_cannot_read_are_passed_over(pg, roles):
    build(pg, LINES.format("q AS qty") + "; CREATE TABLE products AS SELECT DISTINCT i AS sku FROM base")
    pg.run("CREATE SCHEMA other; CREATE TABLE other.sales AS TABLE sales; GRANT SELECT ON sales TO PUBLIC")
    source = draft_policy(roles[1]).arguments["source"]
    assert (source.transactions, source.items) == ("sales", None)


def test_charges_are_not_listed_and_odd_names_are_read_back(duck):
    names = "CASE i WHEN 1 THEN 'Postage' WHEN 3 THEN 'a \"b\"' || chr(10) "
    names += "WHEN 5 THEN 'twin' WHEN 9 THEN 'twin' ELSE title END"
    build(duck, LINES.format(f"{names} AS item_name"))
    draft = draft_policy(duck.conn)
    assert "patterns with Postage" in draft.text
    Path("p.toml").write_text(draft.text, "utf-8")
    result = ppum_sql.sanitize(duck.conn, **read_policy("p.toml").arguments(), dry_run=True)
    assert sorted(status.pattern for status in result.sensitive) == ["{3, 4}", "{5, 6}"]


def test_a_shop_without_real_bundles_gets_a_warning(duck):
    build(duck, LINES.format("q AS qty, p AS price") + " WHERE i > 6")
    assert [finding.code for finding in draft_policy(duck.conn).findings] == ["popular_items"]


def test_an_empty_table_is_called_empty(duck):
    duck.run("CREATE TABLE sales (order_id INTEGER, sku TEXT)")
    with pytest.raises(PpumError, match="'sales' is empty"):
        draft_policy(duck.conn)


def test_a_frame_is_drafted():
    lines = pa.table({"Basket": [1, 1, 2, 2, 3], "Product": ["a", "b", "a", "b", "a"]})
    draft = draft_policy(lines)
    assert ppum_sql.sanitize(lines, **draft.arguments).sensitive[0].pattern == "{a, b}"


def test_mining_in_vain_names_a_threshold_that_finds_something(shop, ppum):
    found = ppum_sql.mine(shop.conn, 1000)
    assert (len(found), found.within_reach) == (0, 162)
    assert "`min_utility` of 162" in repr(found)
    assert ppum_sql.mine(shop.conn, 162).within_reach is None
    assert ppum_sql.mine(shop.conn, 1000, containing="A").within_reach == 80
    assert ppum_sql.mine(shop.conn, min_support=9, min_length=3).within_reach == 3
    assert ppum_sql.mine(shop.conn, 1000, min_length=9).within_reach is None
    assert "--min-utility of 162" in ppum("mine", "--min-utility", "90%", db=shop).out
    assert (
        "--min-utility of 162" in ppum("mine", "--min-utility", 500, "--write-policy", "p.toml", db=shop).err
    )
