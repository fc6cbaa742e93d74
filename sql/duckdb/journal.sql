-- DuckDB lets a DELETE pass another transaction's UPDATE of the same row, but not an UPDATE.

-- name: last_row_id
SELECT max(rowid) FROM {table};

-- name: claim
UPDATE {table} AS t SET {qty} = t.{qty} FROM {edits} AS e WHERE {same_row} AND e.deleted;

-- name: delete_moved
-- Updating an indexed column gives the row a new rowid, past all the others.
DELETE FROM {table} WHERE rowid > {last};
