-- The demo's shop: products, orders and order_lines. Every draw is a hash, so the same size gives the same shop.

-- name: draw
-- Uniform in [0, 1).
CREATE MACRO draw(what, a, b) AS md5_number_lower(what || ':' || a || ':' || b) / 2 ** 64;

-- name: catalogue
-- Each row: the name, the margin on one unit, how often it is bought alone, and the usual greatest quantity.
CREATE TABLE catalogue AS
SELECT 100 + row_number() OVER () AS item, name, CAST(margin AS DECIMAL(6, 2)) AS profit, appeal, most
FROM (VALUES
    ('Milk', 0.18, 0.30, 4), ('Bread', 0.42, 0.26, 2), ('Eggs', 0.55, 0.18, 2), ('Butter', 0.48, 0.12, 2),
    ('Bananas', 0.22, 0.22, 6), ('Apples', 0.25, 0.16, 6), ('Tomatoes', 0.38, 0.14, 5), ('Onions', 0.15, 0.12, 4),
    ('Potatoes', 0.45, 0.11, 2), ('Lettuce', 0.35, 0.09, 2), ('Avocados', 0.60, 0.06, 4), ('Limes', 0.14, 0.04, 6),
    ('Yoghurt', 0.28, 0.14, 6), ('Cheddar', 0.95, 0.10, 2), ('Parmesan', 1.60, 0.03, 2), ('Brie', 1.45, 0.02, 2),
    ('Chicken', 1.30, 0.10, 2), ('Steak', 3.10, 0.02, 4), ('Sausages', 1.15, 0.05, 4), ('Salmon', 2.40, 0.03, 3),
    ('Pasta', 0.32, 0.09, 4), ('Pesto', 0.90, 0.02, 2), ('Olive oil', 1.70, 0.03, 1), ('Rice', 0.40, 0.07, 2),
    ('Tortillas', 0.65, 0.02, 3), ('Salsa', 0.80, 0.02, 2), ('Crackers', 0.58, 0.04, 3), ('Crisps', 0.52, 0.11, 4),
    ('Coffee', 1.85, 0.08, 2), ('Tea', 0.85, 0.06, 2), ('Croissants', 0.45, 0.05, 6), ('Jam', 0.70, 0.03, 2),
    ('Orange juice', 0.62, 0.09, 3), ('Granola', 1.05, 0.04, 2), ('Chocolate', 0.66, 0.12, 4),
    ('Ice cream', 1.20, 0.05, 2), ('Red wine', 2.90, 0.04, 3), ('White wine', 2.50, 0.03, 3),
    ('Beer', 0.55, 0.07, 12), ('Gin', 4.80, 0.01, 1), ('Tonic', 0.40, 0.02, 6), ('Charcoal', 2.20, 0.01, 2),
    ('Nappies', 2.60, 0.01, 3), ('Baby wipes', 0.75, 0.01, 4), ('Baby food', 0.42, 0.01, 10),
    ('Detergent', 1.90, 0.04, 1), ('Softener', 1.10, 0.02, 1), ('Kitchen roll', 0.60, 0.06, 3)
) AS listed (name, margin, appeal, most);

-- name: picks
-- Beside what it picks up alone, a basket may be on errands, and then gets most of each errand's list.
CREATE TABLE picks AS
WITH errands AS (
    SELECT errand, share, unnest(list) AS name FROM (VALUES
        ('barbecue', 0.05, ['Steak', 'Sausages', 'Charcoal', 'Beer', 'Crisps']),
        ('pasta night', 0.08, ['Pasta', 'Pesto', 'Parmesan', 'Tomatoes', 'Olive oil']),
        ('cheese board', 0.06, ['Brie', 'Crackers', 'Red wine', 'Apples']),
        ('breakfast', 0.10, ['Coffee', 'Croissants', 'Jam', 'Orange juice', 'Butter']),
        ('tacos', 0.06, ['Tortillas', 'Salsa', 'Avocados', 'Chicken', 'Limes']),
        ('drinks', 0.04, ['Gin', 'Tonic', 'Limes']),
        ('baby', 0.05, ['Nappies', 'Baby wipes', 'Baby food']),
        ('fish supper', 0.04, ['Salmon', 'White wine', 'Potatoes']),
        ('laundry', 0.05, ['Detergent', 'Softener', 'Kitchen roll'])
    ) AS lists (errand, share, list)
), baskets AS (
    SELECT range AS tid FROM range(1, {baskets} + 1)
), picked AS (
    SELECT tid, name FROM baskets, catalogue WHERE draw('alone', tid, item) < appeal
    UNION
    SELECT tid, name FROM baskets, errands WHERE draw('errand', tid, errand) < share AND draw(errand, tid, name) < 0.8
)
SELECT tid, item, CAST(1 + floor(most * draw('qty', tid, item) ** 1.5) AS INTEGER) AS qty
FROM picked JOIN catalogue USING (name);

-- name: tables
CREATE TABLE products (product_id INTEGER PRIMARY KEY, name TEXT, price DECIMAL(6, 2), cost DECIMAL(6, 2));
CREATE TABLE orders (
    order_id BIGINT PRIMARY KEY, store_id INTEGER, ordered_on DATE, shipping DECIMAL(6, 2), order_total DECIMAL(10, 2)
);
CREATE TABLE order_lines (
    order_id BIGINT REFERENCES orders, line_no INTEGER, product_id INTEGER REFERENCES products, quantity INTEGER,
    unit_price DECIMAL(6, 2), discount DECIMAL(6, 2), line_total DECIMAL(10, 2)
);

-- name: products
INSERT INTO products SELECT item, name, 3 * profit + 0.20, 2 * profit + 0.20 FROM catalogue;

-- name: priced_picks
-- One line in ten has a coupon.
CREATE VIEW priced_picks AS
SELECT tid, row_number() OVER (PARTITION BY tid ORDER BY draw('place', tid, item)), item, qty, price,
       CASE WHEN draw('coupon', tid, item) < 0.1 THEN 0.25 ELSE 0 END AS discount, qty * price - discount AS total
FROM picks JOIN products ON product_id = item;

-- name: orders
INSERT INTO orders
SELECT tid, 1 + floor(4 * draw('store', tid, 0)), DATE '2025-01-01' + CAST(floor(31 * draw('day', tid, 0)) AS INTEGER),
       CASE WHEN draw('delivery', tid, 0) < 0.2 THEN 3.50 ELSE 0 END AS shipping, sum(total) + shipping
FROM priced_picks GROUP BY tid ORDER BY tid;

-- name: order_lines
INSERT INTO order_lines SELECT * FROM priced_picks ORDER BY 1, 2;

-- name: size
SELECT count(*), count(DISTINCT order_id), count(DISTINCT product_id) FROM order_lines;
