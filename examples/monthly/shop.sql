-- A small shop on which to try release.sh. CALL shop.trade('2025-01-01') adds a month of orders.
CREATE SCHEMA shop;

CREATE TABLE shop.products (sku TEXT PRIMARY KEY, name TEXT, price NUMERIC(6, 2), margin NUMERIC(6, 2), aisle INTEGER);
INSERT INTO shop.products VALUES
    ('COFFEE', 'Coffee', 5.90, 1.85, 1), ('CROISSANT', 'Croissant', 1.20, 0.45, 1),
    ('GIN', 'Dry gin', 14.50, 3.80, 2), ('TONIC', 'Tonic water', 1.10, 0.40, 2),
    ('PASTA', 'Pasta', 1.30, 0.52, 3), ('PESTO', 'Pesto', 2.80, 0.90, 3),
    ('BRIE', 'Brie', 4.20, 1.45, 4), ('WINE', 'Red wine', 9.00, 2.90, 4);

CREATE TABLE shop.order_lines (
    order_id BIGINT, sold_on DATE, status TEXT, sku TEXT REFERENCES shop.products,
    quantity INTEGER, line_total NUMERIC(10, 2)
);

CREATE PROCEDURE shop.trade(first_day DATE) LANGUAGE sql AS $$
    INSERT INTO shop.order_lines
    SELECT order_id, first_day + n % 28, CASE WHEN n % 50 = 0 THEN 'cancelled' ELSE 'paid' END,
           sku, 1 + draw % 4, (1 + draw % 4) * price
    FROM generate_series(1, 300) AS n, shop.products,
         LATERAL (SELECT CAST(to_char(first_day, 'YYYYMM') AS BIGINT) * 1000 + n AS order_id) AS numbered,
         LATERAL (SELECT get_byte(sha256(convert_to(order_id || sku, 'UTF8')), 0) AS draw) AS drawn
    WHERE draw < CASE WHEN aisle = 1 + n % 4 THEN 220 ELSE 50 END
$$;
