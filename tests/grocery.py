"""A shop of three tables, with foreign keys, a cash discount, line numbers and an order total."""

import random
from dataclasses import replace
from datetime import date
from decimal import Decimal

from ppum_sql import Related, Source

SECRETS = [(1, 2)]
THRESHOLD = "10%"
PRODUCTS = [
    (n, f"product {n}", "wine" if n % 2 else "cheese", Decimal(149 + 173 * n % 700) / 100, Decimal("0.77"))
    for n in range(1, 14)  # the last is never sold
]
SOURCE = Source(
    "order_lines",
    tid="order_id",
    item="product_id",
    qty="quantity",
    profits=None,
    profit="unit_price - cost",
    keep=["unit_price", "discount"],
    line_number="line_no",
    derive={"line_total": "quantity * unit_price - discount"},
    baskets=Related(
        "orders", keep=["store_id", "ordered_at"], derive={"order_total": "sum(line_total) + shipping"}
    ),
    items=Related("products", key="id", keep=["name", "category"]),
    label="name",
)
TABLES = ("order_lines", "orders", "products")


def source(**changes):
    return replace(SOURCE, **changes)


def open_shop(db, money="DECIMAL(10, 2)"):
    """With January's orders. `products` has a `unit_price` too, which is not what was paid."""
    db.table(
        "products",
        "id INT PRIMARY KEY, name TEXT, category TEXT, unit_price DECIMAL(8, 2), cost DECIMAL(8, 2)",
        PRODUCTS,
    )
    db.run(
        "CREATE TABLE orders (order_id INT PRIMARY KEY, store_id INT, ordered_at DATE, status TEXT, customer TEXT,"
        f" shipping DECIMAL(6, 2), order_total {money} NOT NULL);"
        "CREATE TABLE order_lines (order_id INT REFERENCES orders, line_no INT CHECK (line_no > 0),"
        f" product_id INT REFERENCES products, quantity INT, unit_price DECIMAL(8, 2),"
        f" discount DECIMAL(8, 2), line_total {money}, PRIMARY KEY (order_id, line_no))"
    )
    trade(db, 1)


def trade(db, month):
    draw, orders, lines = random.Random(month), [], []
    for order in range(1000 * month, 1000 * month + 200):
        bought = {
            *draw.sample(range(1, 13), draw.randint(1, 6)),
            *(SECRETS[0] if draw.random() < 0.3 else ()),
        }
        total = shipping = Decimal(draw.choice(["0", "2.50"]))
        for number, product in enumerate(draw.sample(sorted(bought), len(bought)), 1):
            quantity, discount = draw.randint(1, 9), Decimal(draw.choice(["0", "0.50"]))
            price = PRODUCTS[product - 1][3] + Decimal(draw.randrange(3)) / 10
            lines.append((order, number, product, quantity, price, discount, quantity * price - discount))
            total += lines[-1][-1]
        status = "cancelled" if order % 25 == 0 else "paid"
        day = date(2025, month, draw.randint(1, 28))
        orders.append((order, draw.randint(1, 3), day, status, f"customer {order % 17}", shipping, total))
    db.insert("orders", orders)
    db.insert("order_lines", lines)


def broken(db, lines, orders, products, shipping="orders"):
    """How many rows break each formula and foreign key, where any do."""
    queries = {
        "line_total": f"{lines} WHERE abs(line_total - (quantity * unit_price - discount)) > 1e-9",
        "line_no": f"(SELECT line_no, row_number() OVER (PARTITION BY order_id ORDER BY line_no) AS n"
        f" FROM {lines}) AS l WHERE n <> line_no",
        "order_total": f"{orders} AS o JOIN (SELECT order_id, shipping FROM {shipping}) AS s USING (order_id)"
        f" JOIN (SELECT order_id, sum(line_total) AS t FROM {lines} GROUP BY 1) AS l USING (order_id)"
        " WHERE abs(order_total - t - s.shipping) > 1e-9",
        "order_id": f"{lines} WHERE order_id NOT IN (SELECT order_id FROM {orders})",
        "product_id": f"{lines} WHERE product_id NOT IN (SELECT id FROM {products})",
    }
    counts = {name: db.value(f"SELECT count(*) FROM {query}") for name, query in queries.items()}
    return {name: count for name, count in counts.items() if count}
