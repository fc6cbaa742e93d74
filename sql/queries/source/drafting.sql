-- Cheap questions about a table that nobody has described. They take the user's columns as c0, c1...

-- name: filled
SELECT * FROM (SELECT {columns} FROM {table}) AS r WHERE {filled} {limit};

-- name: limit
LIMIT {rows}

-- name: day
CAST({column} AS DATE)

-- name: different
SELECT DISTINCT * FROM ({rows}) AS r;

-- name: nulls
SELECT 1 FROM {table} WHERE {column} IS NULL LIMIT 1;

-- name: first_baskets
-- All the lines of the baskets that the first rows belong to.
SELECT * FROM {table} WHERE ({keys}) IN (SELECT {keys} FROM {table} LIMIT {rows});

-- name: combinations
-- Output: how many different rows there are, and how many rows.
SELECT count(*), coalesce(sum(n), 0) FROM (SELECT count(*) AS n FROM ({rows}) AS r GROUP BY {columns}) AS g;

-- name: growth
-- The power of the quantity (c1) by which an amount (c2) grows among the lines of one item (c0): near 0 for a unit's
-- amount, and near 1 for a line's. NULL if no item sells in two quantities.
SELECT CASE WHEN sum(xx) > 1e-9 THEN sum(xy) / sum(xx) END
FROM (
    SELECT regr_sxy(amount, qty) AS xy, regr_sxx(amount, qty) AS xx
    FROM (
        SELECT c0, ln(abs(CAST(c1 AS FLOAT8))) AS qty, ln(abs(CAST(c2 AS FLOAT8))) AS amount
        FROM ({rows}) AS r WHERE c1 <> 0 AND c2 <> 0
    ) AS logs
    GROUP BY c0
) AS by_item;

-- name: like_counts
-- Whether c0 could be a quantity: mostly small and positive, and more often 1 than 3.
SELECT avg(CASE WHEN c0 BETWEEN 1 AND 24 THEN 1 ELSE 0 END) > 0.8
       AND count(*) FILTER (WHERE c0 = 1) > count(*) FILTER (WHERE c0 = 3) AND max(c0) > 1
FROM ({rows}) AS r;

-- name: miss
-- 0 if a formula gives the value to within its rounding, or both are NULL.
CASE WHEN abs(({formula}) - {value}) <= {slack} + 1e-6 * abs({value})
          OR (({formula}) IS NULL AND {value} IS NULL) THEN 0 ELSE 1 END AS {alias}

-- name: misses
-- Output: the rows or baskets, then each formula's misses.
SELECT count(*), {sums} FROM (SELECT {misses} FROM {lines} {grouping}) AS tried;

-- name: grouping
GROUP BY {keys}

-- name: ratio
SELECT sum(part) / nullif(sum(whole), 0)
FROM (SELECT {part} AS part, {whole} AS whole FROM {lines} {grouping}) AS tried;
