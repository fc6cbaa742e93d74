-- Creating, marking and dropping whole tables.

-- name: create
CREATE TABLE {table} AS {query};

-- name: create_temp
CREATE TEMPORARY TABLE {table} AS {query};

-- name: drop
DROP TABLE IF EXISTS {table};

-- name: mark
-- The comment is how a table is known as this tool's own output. It dies with the table.
COMMENT ON TABLE {table} IS '{mark}';

-- name: select
SELECT {columns} FROM {table} AS t;

-- name: database
SELECT current_database();

-- name: sorted
SELECT * FROM ({query}) AS t ORDER BY {column};
