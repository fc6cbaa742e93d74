-- Moving whole tables between a database and the scratch DuckDB in which files are handled.

-- name: create_temp
CREATE TEMPORARY TABLE {table} ({columns});

-- name: create
CREATE TABLE {table} ({columns});

-- name: select
SELECT {columns} FROM ({query}) AS ppum_rows;

-- name: insert
-- DuckDB only. The view is a registered block of rows.
INSERT INTO {table} ({columns}) SELECT * FROM temp.main.ppum_incoming;

-- name: describe
-- DuckDB only. Output: name, type.
SELECT column_name, column_type FROM (DESCRIBE {query});

-- name: blob
-- An expression for the scratch database: a BLOB as text that this engine reads.
CAST({column} AS TEXT)

-- name: zoned
-- Infinity takes no offset.
CASE WHEN isfinite({column}) THEN {text} ELSE CAST({column} AS TEXT) END

-- name: digits
-- DuckDB only, of numbers as text. Output: the most digits before and after the point, and whether all are finite.
SELECT coalesce(max(length(split_part(digits, '.', 1))), 1), coalesce(max(length(split_part(digits, '.', 2))), 0),
       coalesce(bool_and(digits NOT IN ('NaN', 'Infinity')), true)
FROM (SELECT ltrim({column}, '-') AS digits FROM {table});

-- name: retype
-- DuckDB only.
ALTER TABLE {table} ALTER {column} TYPE {type} USING {value};

-- name: respelled_time
-- DuckDB only. It would read PostgreSQL's 44 BC as AD 44, and not read '-1 days +02:00:00' at all.
CASE WHEN contains({column}, ' BC') THEN regexp_replace({column}, '^(\S+)(.*) BC', '\1 (BC)\2')
     ELSE replace({column}, ' +', ' ') END

-- name: without_zeros
-- DuckDB only. Equal numbers must stay equal as text.
regexp_replace({column}, '(\.\d*[1-9])0+$|\.0+$', '\1')
