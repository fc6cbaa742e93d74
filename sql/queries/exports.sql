-- The record of exported files.

-- name: insert
INSERT INTO ppum.exports VALUES ({run_id}, {exported_at}, {path}, {format}, {rows}, {digest}, {encoding});

-- name: all
SELECT run_id, exported_at, path, format, row_count, digest, encoding FROM ppum.exports ORDER BY exported_at ASC;
