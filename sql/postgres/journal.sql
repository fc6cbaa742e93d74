-- PostgreSQL's overrides of ../queries/journal.sql.

-- name: reinsert
INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE
SELECT {columns} FROM {journal} WHERE deleted ORDER BY line ASC;
