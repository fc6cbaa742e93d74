-- Giving an earlier output new rows, and new columns if need be, while the table itself stays.

-- name: no_rows
SELECT * FROM ({query}) AS ppum_rows LIMIT 0;

-- name: columns_in_use
-- The columns that have a grant of their own, or that an index, view, policy or constraint reads.
SELECT attname FROM pg_attribute
WHERE attrelid = CAST({quoted} AS regclass) AND attnum > 0 AND NOT attisdropped
  AND (attacl IS NOT NULL OR attnum IN (
      SELECT refobjsubid FROM pg_depend WHERE refclassid = CAST('pg_class' AS regclass) AND refobjid = attrelid
  ));

-- name: empty
TRUNCATE ONLY {table};

-- name: is_referred_to
SELECT EXISTS (SELECT 1 FROM pg_constraint WHERE contype = 'f' AND confrelid = CAST({quoted} AS regclass));

-- name: delete_all
DELETE FROM ONLY {table};

-- name: alter
ALTER TABLE {table} {changes};

-- name: drop_column
DROP COLUMN {column}

-- name: add_column
ADD COLUMN {column} {type}

-- name: retype_column
ALTER COLUMN {column} TYPE {type} USING NULL

-- name: fill
INSERT INTO {table} ({columns}) {query};
