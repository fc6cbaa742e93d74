-- The rows that leave the building.

-- name: sorted
SELECT {columns} FROM ({rows}) AS r ORDER BY {order};

-- name: renumbered
-- Positions without gaps, so that none marks a deleted event. They start at 0 if the source's do, else at 1.
CASE WHEN {has_keys} THEN CAST(
    dense_rank() OVER (PARTITION BY {keys} ORDER BY r.pos ASC NULLS LAST)
    - (SELECT CASE WHEN min(pos) <= 0 THEN 1 ELSE 0 END FROM ({source}) AS s) AS {type}
) ELSE r.pos END

-- name: mixed
-- One step of a polynomial hash modulo the prime 2 ^ 31 - 1. No product leaves 64 bits.
(({so_far} * 1103515245 + coalesce(CAST({term} AS BIGINT) % 2147483647, -1779033703)) % 2147483647)

-- name: mixed_rows
SELECT r.*, {mixed} AS mixed FROM ({rows}) AS r;

-- name: digest
-- The row count, and a digest that does not depend on the rows' order.
SELECT count(*), CAST(coalesce(sum(mixed * mixed), 0) AS TEXT) FROM ({rows}) AS r;

-- name: create_patterns
-- Input: a row per pattern, and a row per item of a pattern.
SELECT p.pattern_id, e.items, {elements} {utility} p.support
FROM {patterns} AS p
JOIN (
    SELECT pattern_id, array_agg(d.item ORDER BY n ASC) AS items, array_agg(element ORDER BY n ASC) AS elements
    FROM {entries} AS entries JOIN {dictionary} AS d ON d.code = entries.code GROUP BY pattern_id
) AS e ON e.pattern_id = p.pattern_id
ORDER BY p.pattern_id ASC;

-- name: decimal_utility
CAST(CAST(p.utility AS DECIMAL(38, 0)) * {unit} AS DECIMAL(38, {places})) AS utility,

-- Derived columns. A formula is read over rows that stand in for the lines' table, under its names.

-- name: named
SELECT {columns} FROM ({rows}) AS r;

-- name: added
SELECT r.*, {columns} FROM ({rows}) AS r;

-- name: where
SELECT * FROM ({rows}) AS r WHERE {test};

-- name: selected
SELECT {columns} FROM {lines};

-- name: aggregated
SELECT {keys}, {value} AS value FROM {lines} GROUP BY {groups};

-- name: with_aggregate
SELECT {columns} FROM ({rows}) AS r {join} ({aggregated}) AS a ON {refers};

-- name: rounded
round(CAST({value} AS DECIMAL(38, {wider})), {places})

-- name: numbering
-- Output: the least line number, and whether it is above 1 without being the step of all the others; the greatest.
SELECT min({column}), count(*) FILTER (WHERE least_number > 1 AND {column} % greatest(least_number, 1) <> 0) > 0, max(abs({column}))
FROM (
    SELECT CAST({column} AS DECIMAL(38, 0)) AS {column}, min(CAST({column} AS DECIMAL(38, 0))) OVER () AS least_number
    FROM (SELECT DISTINCT {column} FROM ({rows}) AS r) AS numbers
) AS r;

-- name: own_number
CAST({number} AS {type}) % {span}

-- name: line_number
{first} + {step} * (row_number() OVER (PARTITION BY {keys} ORDER BY {order}) - 1)

-- name: differs
({new} IS DISTINCT FROM {old})

-- name: is_far
-- For floats, beyond the noise of their arithmetic.
coalesce(abs({new} - {old}) > 1e-6 + 2e-7 * abs({old}), {new} IS DISTINCT FROM {old})

-- name: count_where
count(*) FILTER (WHERE {test})

-- name: counts
SELECT count(*), {counts} FROM ({rows}) AS r;

-- name: changed_or_emptied
SELECT {columns} FROM ({changed}) AS r
UNION ALL
SELECT {nothing} FROM ({edited}) AS r WHERE NOT EXISTS (SELECT 1 FROM ({lines}) AS l WHERE {refers});
