-- Pruning items and streaming the rest. Every input is the output of source.priced.

-- name: weighted_utilities
-- The items whose transaction-weighted utility reaches the threshold. Only positive rows are summed, so
-- no pattern that holds an item is worth more than the item's weight.
WITH ppum_rows AS NOT MATERIALIZED ({priced})
SELECT r.code
FROM ppum_rows AS r
JOIN (
    SELECT {keys}, CAST(sum(greatest(units * unit_profit, 0)) AS BIGINT) AS weight FROM ppum_rows GROUP BY {keys}
) AS b ON {same_basket}
GROUP BY r.code HAVING sum(b.weight) >= {threshold};

-- name: supports
-- The items that enough sequences hold: the frequent patterns of length 1.
SELECT code FROM (SELECT DISTINCT code, {keys} FROM ({priced}) AS r) AS held
GROUP BY code HAVING count(*) >= {threshold};

-- name: rows
-- Output: basket, position, item, utility.
SELECT {basket} AS basket, {position} AS position, r.code AS item, r.units * r.unit_profit AS utility
FROM ({priced}) AS r {joins};

-- name: numbered
-- Numbers the distinct values of some columns in their order. SQL decides which are equal.
JOIN (
    SELECT {columns}, row_number() OVER (ORDER BY {order}) AS n FROM ({rows}) AS r WHERE counted GROUP BY {columns}
) AS {alias} ON {same}

-- name: holding
-- Keeps the baskets that hold one of some items.
JOIN (SELECT DISTINCT {keys} FROM ({roots}) AS roots) AS h ON {same_basket}
