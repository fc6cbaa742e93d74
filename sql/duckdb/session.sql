-- Statements that the DuckDB back end runs for itself.

-- name: transaction_id
-- Two equal answers mean that a transaction is open. Probing with BEGIN would abort it.
SELECT txid_current();

-- name: select
SELECT {columns} FROM ({query}) AS ppum_result;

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
