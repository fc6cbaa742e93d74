-- PostgreSQL's overrides of ../queries/bulk.sql, and its own statements for rows in bulk.

-- name: blob
('\x' || hex({column}))

-- name: copy_in
COPY {table} ({columns}) FROM STDIN (FORMAT csv, ENCODING 'UTF8');

-- name: copy_out
COPY ({query}) TO STDOUT (FORMAT csv, ENCODING 'UTF8');
