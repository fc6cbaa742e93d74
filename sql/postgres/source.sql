-- PostgreSQL's overrides of ../queries/source.sql.

-- name: dictionary
-- DISTINCT ON removes nothing. It has each item cast once, not once for every row that it joins, and it tells
-- the planner that items are unique; otherwise it would build its hash table from the user's rows.
(SELECT DISTINCT ON (1) {item} AS item, code, profit FROM {staged} AS staged)
