"""The same sales under the names of several well-known schemas. None declares a key."""

PLANTED = [{1, 2}, {3, 4}, {5, 6}]

_SALES = """
CREATE TABLE base AS
WITH drawn AS (
    SELECT CAST(o AS INTEGER) AS o, CAST(i AS INTEGER) AS i, x * x % 1000003 AS x
    FROM (
        SELECT o, i, (CAST(o AS BIGINT) * 7919 + i * 104729 + o * i * 31 + 12345) % 1000003 AS x
        FROM generate_series(1, 900) AS a (o), generate_series(1, 24) AS b (i)
    ) AS mixed
), sold AS (
    SELECT o, i, CAST(1 + x % 7 % 5 AS INTEGER) AS q, CAST(2 + i * 0.25 AS DECIMAL(8, 2)) AS p,
           CAST(1 + i * 0.1 AS DECIMAL(8, 2)) AS c,
           CAST(CASE WHEN x % 11 = 0 THEN 0.1 ELSE 0 END AS DECIMAL(4, 2)) AS d,
           x % 97 AS place
    FROM drawn WHERE x % 1000 < CASE WHEN i <= 6 THEN CASE WHEN (i + 1) - (i + 1) % 2 = 2 * (o % 8) THEN 900 ELSE 30 END
                                     WHEN i <= 8 THEN 700 ELSE 70 END
)
SELECT *, CAST(row_number() OVER (PARTITION BY o ORDER BY place, i) AS INTEGER) AS n, 'product ' || i AS title,
       DATE '2025-01-01' + o % 59 AS day, 1 + o % 3 AS shop, 'buyer ' || o % 211 AS buyer,
       CAST(CASE WHEN o % 5 = 0 THEN 3.5 ELSE 0 END AS DECIMAL(4, 2)) AS fee
FROM sold
"""

SCHEMAS = {
    "northwind": """
        CREATE TABLE "Order Details" AS SELECT o AS "OrderID", i AS "ProductID", p AS "UnitPrice", q AS "Quantity",
            CAST(d AS REAL) AS "Discount" FROM base;
        CREATE TABLE "Orders" AS SELECT DISTINCT o AS "OrderID", buyer AS "CustomerID", o % 9 AS "EmployeeID",
            day AS "OrderDate", fee AS "Freight", buyer AS "ShipName", buyer AS "ShipAddress" FROM base;
        CREATE TABLE "Products" AS SELECT DISTINCT i AS "ProductID", title AS "ProductName", i % 4 AS "SupplierID",
            i % 5 AS "CategoryID", p AS "UnitPrice", i * 7 AS "UnitsInStock" FROM base;
        CREATE TABLE "Customers" AS SELECT DISTINCT buyer AS "CustomerID" FROM base""",
    "shopify": """
        CREATE TABLE line_items AS SELECT o * 100 + n AS id, o AS order_id, i AS product_id, i + 500 AS variant_id,
            'S-' || i AS sku, title, q AS quantity, p AS price, nullif(d, 0) AS total_discount,
            q * p - d AS total_price, 'gift for ' || buyer AS note FROM base;
        CREATE TABLE orders AS SELECT o AS id, '#' || o AS name, buyer || '@example.org' AS email,
            CAST(day AS TIMESTAMP WITH TIME ZONE) AS created_at, 'EUR' AS currency, fee AS total_shipping,
            sum(q * p - d) AS subtotal_price, round(0.2 * sum(q * p - d), 2) AS total_tax,
            sum(q * p - d) + round(0.2 * sum(q * p - d), 2) + fee AS total_price FROM base GROUP BY o, buyer, day, fee;
        CREATE TABLE products AS SELECT DISTINCT i AS id, title, 'a long text' AS description, 'food' AS product_type,
            c AS cost_per_item FROM base""",
    "tpch": """
        CREATE TABLE lineitem AS SELECT o AS l_orderkey, i AS l_partkey, i % 4 AS l_suppkey, n AS l_linenumber,
            CAST(q AS DECIMAL(15, 2)) AS l_quantity, q * p AS l_extendedprice, d AS l_discount, 0.01 * (i % 3) AS l_tax,
            day + n AS l_shipdate, buyer AS l_comment FROM base;
        CREATE TABLE orders AS SELECT o AS o_orderkey, o % 211 AS o_custkey, day AS o_orderdate, buyer AS o_clerk,
            round(sum(q * p * (1 - d) * (1 + 0.01 * (i % 3))), 2) AS o_totalprice FROM base GROUP BY o, day, buyer;
        CREATE TABLE part AS SELECT DISTINCT i AS p_partkey, title AS p_name, 'B' || i % 3 AS p_brand,
            p AS p_retailprice, 'x' AS p_comment FROM base;
        CREATE TABLE partsupp AS SELECT DISTINCT i AS ps_partkey, o % 2 AS ps_suppkey, c AS ps_supplycost FROM base""",
    "instacart": """
        CREATE TABLE order_products AS SELECT o AS order_id, i AS product_id, n AS add_to_cart_order,
            CAST(x AS INTEGER) AS reordered FROM (SELECT *, place % 2 AS x FROM base) AS b;
        CREATE TABLE orders AS SELECT DISTINCT o AS order_id, o % 211 AS user_id, o % 9 AS order_number,
            0.5 * (o % 30) AS days_since_prior_order FROM base;
        CREATE TABLE products AS SELECT DISTINCT i AS product_id, title AS product_name, i % 6 AS aisle_id FROM base""",
    "flat": """
        CREATE TABLE "POS_EXPORT" AS SELECT shop AS "STORE_NO", CAST(floor(o / 3.0) AS INTEGER) AS "RECEIPT_NO",
            CAST(day AS TIMESTAMP) AS "SALE_DATE", i AS "SKU", title AS "ITEM_NAME", buyer AS "NAME", q AS "UNITS",
            q * p AS "PRICE", p AS "UNIT_PRICE", q * c AS "COST", p - c AS "MARGIN", o % 211 AS "LOYALTY_CARD",
            sum(q * p) OVER (PARTITION BY o) AS "TOTAL" FROM base""",
    "german": """
        CREATE TABLE "Positionen" AS SELECT 'B' || o AS "Belegnummer", n * 10 AS "Pos", i AS "Artikel-Nr", q AS "Menge",
            p AS "Einzelpreis", q * p AS "Gesamtpreis", buyer AS "Kunde", day AS "Datum" FROM base;
        CREATE TABLE "Artikel" AS SELECT DISTINCT i AS "Artikel-Nr", title AS "Bezeichnung", c AS "Einkaufspreis"
            FROM base""",
    "amounts": """
        CREATE TABLE ventas AS SELECT o AS id_pedido, i AS id_producto, q AS cantidad, q * p - d AS importe,
            buyer AS nombre FROM base""",
    "profits": """
        CREATE TABLE sales AS SELECT o AS basket, i AS product, q AS qty FROM base;
        CREATE TABLE margins AS SELECT DISTINCT i AS sku, title AS name, p - c AS margin FROM base""",
    "pairs": "CREATE TABLE bought AS SELECT o AS tid, title AS item FROM base",
}


def build(db, statements):
    """The tables that the statements make of `base`, and no other."""
    db.run(f"{_SALES}; {statements}; DROP TABLE base")
