-- Statements that the DuckDB back end runs for itself.

-- name: transaction_id
-- Two equal answers mean that a transaction is open. Probing with BEGIN would abort it.
SELECT txid_current();

-- name: select
SELECT {columns} FROM ({query}) AS ppum_result;

-- name: index
-- A scan of a sorted table skips the other values by itself.
SELECT 1;

-- name: staged
(SELECT {columns} FROM temp.main.{view});

-- name: pin_row_ids
-- Stops another connection's checkpoint from renumbering rowid while this transaction is open.
UPDATE {table} SET {column} = {column} WHERE false;

-- name: contents
-- A quick digest, compared only within one process.
SELECT count(*), sum(hash({columns})) FROM {table};

-- name: commit_mark
SELECT '';

-- name: fire_deferred
SELECT 1;

-- name: triggers
-- Any statement of this engine may read it as {triggers}.
duckdb_triggers()

-- name: no_triggers
-- In its place before DuckDB 2.0.
(SELECT '' AS database_name, '' AS schema_name, '' AS table_name, '' AS trigger_name, '' AS sql WHERE false)

-- name: most_rows
-- Of any table in the current database, if that is a file.
SELECT coalesce(max(estimated_size), 0)
FROM duckdb_tables() JOIN duckdb_databases() USING (database_name)
WHERE database_name = current_database() AND path IS NOT NULL;

-- name: memory
-- Output: the limit as text, the threads, and the bytes of tables that are in no file.
SELECT current_setting('memory_limit'), current_setting('threads'),
       (SELECT sum(memory_usage_bytes) FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE');

-- name: limit_memory
SET memory_limit = {limit};

-- name: reset_memory
-- In DuckDB 1.4 this resets only what the setting shows, so the old limit is set first.
RESET memory_limit;
