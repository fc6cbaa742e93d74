-- A small shop on which to try release.sh. CALL shop.trade('2025-01-01') adds a month of orders.
CREATE SCHEMA shop;

CREATE TABLE shop.products (sku TEXT PRIMARY KEY, name TEXT, price NUMERIC(6, 2), cost NUMERIC(6, 2), aisle INTEGER);
INSERT INTO shop.products VALUES
    ('COFFEE', 'Coffee', 5.90, 4.05, 1), ('CROISSANT', 'Croissant', 1.20, 0.75, 1),
    ('GIN', 'Dry gin', 14.50, 10.70, 2), ('TONIC', 'Tonic water', 1.10, 0.70, 2),
    ('PASTA', 'Pasta', 1.30, 0.78, 3), ('PESTO', 'Pesto', 2.80, 1.90, 3),
    ('BRIE', 'Brie', 4.20, 2.75, 4), ('WINE', 'Red wine', 9.00, 6.10, 4);

CREATE TABLE shop.orders (
    order_id BIGINT PRIMARY KEY, store_id INTEGER, ordered_on DATE, status TEXT,
    shipping NUMERIC(6, 2), order_total NUMERIC(10, 2)
);

CREATE TABLE shop.order_lines (
    order_id BIGINT REFERENCES shop.orders, line_no INTEGER, sku TEXT REFERENCES shop.products, quantity INTEGER,
    unit_price NUMERIC(6, 2), discount NUMERIC(6, 2), line_total NUMERIC(10, 2), PRIMARY KEY (order_id, line_no)
);

CREATE PROCEDURE shop.trade(first_day DATE) LANGUAGE sql AS $$
    WITH sold AS (
        SELECT n, order_id, row_number() OVER (PARTITION BY order_id ORDER BY draw, sku) AS line_no, sku,
               1 + draw % 4 AS quantity, price, CASE WHEN draw % 5 = 0 THEN 0.30 ELSE 0 END AS discount
        FROM generate_series(1, 300) AS n, shop.products,
             LATERAL (SELECT CAST(to_char(first_day, 'YYYYMM') AS BIGINT) * 1000 + n AS order_id) AS numbered,
             LATERAL (SELECT get_byte(sha256(convert_to(order_id || sku, 'UTF8')), 0) AS draw) AS drawn
        WHERE draw < CASE WHEN aisle = 1 + n % 4 THEN 220 ELSE 50 END
    ), headers AS (
        INSERT INTO shop.orders
        SELECT order_id, 1 + n % 3, first_day + n % 28, CASE WHEN n % 50 = 0 THEN 'cancelled' ELSE 'paid' END,
               shipping, sum(quantity * price - discount) + shipping
        FROM sold, LATERAL (SELECT CASE WHEN n % 5 = 0 THEN 3.50 ELSE 0 END AS shipping) AS delivered
        GROUP BY n, order_id, shipping
    )
    INSERT INTO shop.order_lines
    SELECT order_id, line_no, sku, quantity, price, discount, quantity * price - discount FROM sold
$$;
