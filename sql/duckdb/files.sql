-- Reading and writing whole files, in the scratch database.

-- name: parquet
-- A folder named like key=value must not add a column.
SELECT * FROM read_parquet({path}, hive_partitioning = false);

-- name: with_ones
SELECT *, 1 AS qty FROM ({query});

-- name: with_quantities
-- Uniform from 1 to 10. Drawn by a hash, so that a seed gives the same values in every version.
SELECT *, CAST(1 + md5_number_lower({seed} || ':' || row_number() OVER ()) % 10 AS INTEGER) AS qty
FROM ({query});

-- name: generated_profits
-- Log-normal(1, 0.6) by the Box-Muller transform, rounded and clipped to 1..10. An item's profit depends
-- on the seed and the item alone.
SELECT item, CAST(least(10, greatest(1, round(exp(1 + 0.6 * sqrt(-2 * ln(u)) * cos(2 * pi() * v))))) AS INTEGER) AS profit
FROM (
    SELECT item, (md5_number_lower({seed} || ':' || item) + 0.5) / 2 ** 64 AS u,
           md5_number_upper({seed} || ':' || item) / 2 ** 64 AS v
    FROM (SELECT DISTINCT {item} AS item FROM ({query})) WHERE item IS NOT NULL
)
ORDER BY item;

-- name: changed_by_cast
-- Output: a value that the type would round or cannot hold.
SELECT {column} FROM ({query})
WHERE TRY_CAST(TRY_CAST({column} AS {type}) AS {own_type}) IS DISTINCT FROM {column} LIMIT 1;

-- name: csv
-- The dialect that write_csv gives. Quotes keep empty text apart from NULL.
SELECT * FROM read_csv(
    {path}, auto_detect = false, header = true, delim = ',', quote = '"', escape = '"', columns = {columns},
    allow_quoted_nulls = false, hive_partitioning = false, compression = 'none'
);

-- name: write_parquet
COPY ({query}) TO {path} (FORMAT parquet, COMPRESSION zstd);

-- name: write_csv
COPY ({query}) TO {path} (FORMAT csv, HEADER true);

-- name: attach
ATTACH {path} AS outside (TYPE duckdb, READ_ONLY);

-- name: attach_new
-- In the oldest storage format, so that any recipient's DuckDB opens it.
ATTACH {path} AS outside (TYPE duckdb, STORAGE_VERSION 'v1.0.0');

-- name: detach
DETACH outside;

-- name: attached_relations
-- Output: schema, name, whether it is a table. The one with the wanted name comes first.
SELECT table_schema, table_name, table_type = 'BASE TABLE' AS is_table
FROM information_schema.tables WHERE table_catalog = 'outside'
ORDER BY is_table DESC, table_name = {name} DESC, table_schema, table_name;

-- name: prefixed
CASE WHEN regexp_matches({column}, {pattern}) THEN '''' || {column} ELSE {column} END

-- name: unprefixed
CASE WHEN starts_with({column}, '''') AND regexp_matches({column}, {pattern})
     THEN substr({column}, 2) ELSE {column} END

-- name: count_matches
SELECT count(*) FROM {table} WHERE regexp_matches({column}, {pattern});

-- name: database_files
SELECT path FROM duckdb_databases() WHERE path IS NOT NULL;
