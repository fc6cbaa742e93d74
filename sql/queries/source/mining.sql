-- Pruning items and streaming the rest. Input priced: the output of source.priced.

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

-- name: unpriced_rows
-- As rows, but from source.rows: with an integer item in place of its code, and its units in place of the utility.
SELECT {basket} AS basket, {position} AS position, r.item, {units} AS utility FROM ({rows}) AS r {joins} WHERE r.counted;

-- name: numbered
-- Numbers the distinct values of some columns in their order. SQL decides which are equal.
JOIN (
    SELECT {columns}, row_number() OVER (ORDER BY {order}) AS n FROM ({rows}) AS r WHERE counted GROUP BY {columns}
) AS {alias} ON {same}

-- name: parquet_view
-- DuckDB only. The statement that makes a view, if it names a Parquet reader or file.
SELECT sql FROM duckdb_views()
WHERE (database_name, schema_name, view_name) = ({database}, {schema}, {name})
  AND regexp_matches(sql, '(read_parquet|parquet_scan)\(|\.parquet[''"]', 'i');

-- name: cuts
-- DuckDB only. The distinct keys at which equal parts of the rows start, ascending, as text.
SELECT {text}
FROM (
    SELECT DISTINCT min({key}) AS {key}
    FROM (
        SELECT {key}, ntile({count}) OVER (ORDER BY {key}) AS part
        FROM (SELECT {key} FROM ({rows}) AS r WHERE hash({key}) <= CAST({bound} AS UBIGINT)) AS drawn
        WHERE {key} IS NOT NULL
    ) AS parts
    GROUP BY part
) AS cuts
ORDER BY cuts.{key} ASC;

-- name: within
SELECT * FROM ({rows}) AS r WHERE {tests};

-- name: settings
-- DuckDB only. Those that change what a view's expressions give, or which keys are equal.
SELECT name, value FROM duckdb_settings()
WHERE name IN ('Calendar', 'TimeZone', 'default_collation', 'default_null_order', 'default_order', 'integer_division')
  AND value <> '';

-- name: set
SET {name} = {value};

-- name: use_schema
-- DuckDB only.
CREATE SCHEMA IF NOT EXISTS {schema}; USE {schema};
