-- Reading and writing whole files, in the scratch database.

-- name: parquet
-- A folder named like key=value must not add a column.
SELECT * FROM read_parquet({path}, hive_partitioning = false);

-- name: parquet_nanoseconds
SELECT * FROM read_parquet({path}, hive_partitioning = false, int96_as = 'timestamp_ns');

-- name: parquet_types
-- Output: the number of columns, a decimal one that DuckDB reads as a float, and whether any time is an INT96.
SELECT count(type), min(name) FILTER (WHERE precision > 38), bool_or(type = 'INT96') FROM parquet_schema({path});

-- name: nanoseconds
-- Output: whether any time has a part of a microsecond, and whether any is out of the type's range.
SELECT bool_or(nanosecond({column}) % 1000 <> 0), bool_or(NOT isfinite({column})) FROM ({query});

-- name: count_values
SELECT count({column}) FROM ({query});

-- name: constant
{value} AS {name}

-- name: add_part
INSERT INTO parts BY NAME SELECT {columns} FROM ({query});

-- name: json
CAST(to_json({column}) AS TEXT)

-- name: or_empty
coalesce({text}, '')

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

-- name: first
-- Output: a value that passes a test, as text.
SELECT CAST({column} AS TEXT) FROM ({query}) WHERE {test} LIMIT 1;

-- name: changed_by_cast
TRY_CAST(TRY_CAST({column} AS {type}) AS {own_type}) IS DISTINCT FROM {column}

-- name: changed_by_float
-- A float stands for the decimal that it prints as.
TRY_CAST(CAST(TRY_CAST({column} AS {type}) AS TEXT) AS {own_type}) IS DISTINCT FROM {column}

-- name: text_matches
regexp_matches(CAST({column} AS TEXT), {pattern})

-- name: at_least
isfinite({column}) AND abs({column}) >= {size}

-- name: csv
-- The dialect that write_csv gives. Quotes keep empty text apart from NULL.
SELECT * FROM read_csv(
    {path}, auto_detect = false, header = true, delim = ',', quote = '"', escape = '"', columns = {columns},
    allow_quoted_nulls = false, hive_partitioning = false, compression = 'none',
    max_line_size = {max_line}, buffer_size = 2 * {max_line}
);

-- name: as_integer
TRY_CAST({text} AS {type})

-- name: prints_otherwise
CAST({value} AS TEXT) IS DISTINCT FROM {text}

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
