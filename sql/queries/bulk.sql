-- Moving whole tables between a database and the scratch DuckDB in which files are handled.

-- name: create
CREATE TABLE {table} ({columns});

-- name: select
SELECT {columns} FROM ({query}) AS ppum_rows;

-- name: insert
-- DuckDB only. The view is a registered block of rows.
INSERT INTO {table} ({columns}) SELECT * FROM temp.main.{view};

-- name: describe
-- DuckDB only. Output: name, type.
SELECT column_name, column_type FROM (DESCRIBE {query});

-- name: bytea
-- DuckDB only: a BLOB as PostgreSQL reads it.
('\x' || hex({column}))

-- name: copy_in
-- PostgreSQL only.
COPY {table} ({columns}) FROM STDIN (FORMAT csv, ENCODING 'UTF8');

-- name: copy_out
-- PostgreSQL only.
COPY ({query}) TO STDOUT (FORMAT csv, ENCODING 'UTF8');

-- name: digits
-- PostgreSQL only. Output: the most digits before and after the point, and whether all are finite.
SELECT coalesce(length(CAST(trunc(max(abs({column}))) AS TEXT)), 1), coalesce(max(scale({column})), 0),
       count({column}) = count(scale({column}))
FROM ({query}) AS ppum_rows;
