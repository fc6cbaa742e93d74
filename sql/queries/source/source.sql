-- Reading the user's table. Its columns take our aliases at once: k0, k1... for the basket key, then pos,
-- item, qty, profit, x0... for keep and s0... for scale. Our own names start with ppum_, so that they never
-- shadow a table that a user's predicate names.

-- name: rows
-- Output: the aliased columns, counted (true, false or NULL) and editable.
SELECT {columns}, ({counted}) AS counted, {editable} IS TRUE AS editable FROM {table} WHERE {where};

-- name: survey
-- A row per item of either table. Output: the item and its text, all its rows, those that count, their
-- summed quantity, and its least and greatest listed profit.
SELECT s.item, {item_text}, p.item, p.item_text, s.all_rows, s.counted_rows, s.qty, p.least, p.greatest
FROM (
    SELECT item, {spelling} AS spelling, count(*) AS all_rows, count(*) FILTER (WHERE counted) AS counted_rows,
           sum({qty}) FILTER (WHERE counted) AS qty
    FROM ({rows}) AS r GROUP BY item
) AS s
FULL JOIN ({prices}) AS p ON {sold_key} = {priced_key} {order};

-- name: prices
SELECT item, min({item_text} COLLATE "C") AS item_text,
       CAST(min(profit) AS TEXT) AS least, CAST(max(profit) AS TEXT) AS greatest
FROM (SELECT {columns} FROM {table}) AS listed
WHERE item IS NOT NULL GROUP BY item;

-- name: no_prices
SELECT CAST(NULL AS {type}) AS item, '' AS item_text, '' AS least, '' AS greatest WHERE false;

-- name: unsold
-- The items of the whole table that the dictionary lacks. Output: the item's text, the item.
SELECT {item_text}, r.item FROM (SELECT DISTINCT {column} FROM {table}) AS r
WHERE r.item IS NOT NULL AND NOT EXISTS (SELECT 1 FROM {dictionary} AS d WHERE r.item = d.item);

-- name: dictionary
-- Output: item (in the column's own type), code, profit.
(SELECT {item} AS item, code, profit FROM {staged} AS staged)

-- name: digits
-- Sizes, taken before any exact product that could overflow. Output per item: code; the summed quantity
-- and its decimal places; the summed absolute utility; the largest profit and its places; rows without one;
-- 2 if all its quantities are halves, 4 if they are quarters, else 10.
SELECT code, sum(n * q), max({qty_places}), sum(n * q * abs(coalesce(p, {default}))), max(abs(p)),
       max({profit_places}), sum(CASE WHEN p IS NULL THEN n ELSE 0 END),
       max(CASE WHEN q * 2 = floor(q * 2) THEN 2 WHEN q * 4 = floor(q * 4) THEN 4 ELSE 10 END)
FROM (
    SELECT *, CAST(qty AS DOUBLE PRECISION) AS q, CAST(profit AS DOUBLE PRECISION) AS p
    FROM (
        SELECT d.code, {qty} AS qty, {profit} AS profit, count(*) AS n
        FROM ({rows}) AS r JOIN {dictionary} AS d ON r.item = d.item
        WHERE r.counted GROUP BY 1, 2, 3
    ) AS distinct_values
) AS measured
GROUP BY code;

-- name: priced
-- The rows that count, of the dictionary's items. Adds code, units and unit_profit, as scaled integers.
SELECT r.*, d.code, CAST({units} AS BIGINT) AS units, {unit_profit} AS unit_profit
FROM ({rows}) AS r JOIN {dictionary} AS d ON r.item = d.item
WHERE r.counted;

-- name: item_utilities
SELECT code, sum(units * unit_profit) FROM ({priced}) AS r GROUP BY code;

-- name: baskets
SELECT count(*) FROM (SELECT DISTINCT {keys} FROM ({rows}) AS r WHERE counted) AS baskets;

-- name: equal_item
-- The code of the item that the column's collation takes for a given spelling.
SELECT code FROM ({priced}) AS r WHERE item = {item} LIMIT 1;

-- name: attribute
-- The values of one column for each item. Output: the item's code if it is sold, its text, the value, rows.
SELECT d.code, {item_text}, l.label, l.n
FROM (
    SELECT item, CAST(label AS TEXT) AS label, count(*) AS n
    FROM (SELECT {columns} FROM {table} WHERE {where}) AS l
    WHERE item IS NOT NULL AND label IS NOT NULL GROUP BY 1, 2
) AS l
LEFT JOIN {dictionary} AS d ON {listed_key} = {sold_key};

-- name: sample
-- Rows in which to look for columns that mark edits. Output: the basket from 0, the item's code, the numbers.
SELECT dense_rank() OVER (ORDER BY {basket}) - 1, coalesce(d.code, -1), {numbers}
FROM ({rows}) AS r LEFT JOIN {dictionary} AS d ON r.item = d.item {related}
WHERE {wanted} AND {drawn};

-- name: drawn_by_number
-- About a share of the purchases, the same on both engines: the square of a hash, modulo 2 ^ 31 - 1.
{mixed} * {mixed} % 2147483647 < {bound}

-- name: drawn_by_text
left(md5(concat({keys})), 8) COLLATE "C" <= {bound}

-- name: column_places
SELECT coalesce(max({places}), 0) FROM (SELECT DISTINCT {column} FROM ({rows}) AS r) AS distinct_values;

-- name: sampled_number
CAST({column} AS FLOAT8)

-- name: sampled_text
left(CAST({column} AS TEXT), 40)

-- name: spellings
SELECT DISTINCT CAST(r.item AS TEXT) COLLATE "C", known.text
FROM ({rows}) AS r JOIN {texts} AS known ON r.item = {known}
WHERE CAST(r.item AS TEXT) COLLATE "C" <> known.text;

-- name: respelled
SELECT {columns}, coalesce(s.text, CAST(r.item AS TEXT) COLLATE "C") AS item, r.counted, r.editable
FROM ({rows}) AS r LEFT JOIN {spellings} AS s ON CAST(r.item AS TEXT) COLLATE "C" = s.spelling;

-- name: retyped
-- The same rows, with other expressions for some columns.
SELECT {columns}, r.counted, r.editable FROM ({rows}) AS r;

-- name: trimmed
trim(BOTH {padding} FROM CAST({column} AS TEXT))

-- name: first_rows
SELECT * FROM ({rows}) AS r LIMIT {limit};

-- name: repeated_key
SELECT 1 FROM ({rows}) AS r WHERE counted GROUP BY {key} HAVING count(*) > 1 LIMIT 1;

-- name: negative_rows
SELECT count(*) FROM ({rows}) AS r WHERE qty < 0;
