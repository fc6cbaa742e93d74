-- PostgreSQL's overrides of ../queries/source.sql.

-- name: dictionary
-- OFFSET 0 has each item cast once, not once for every row that it joins.
(SELECT {item} AS item, code, profit FROM {staged} AS staged OFFSET 0)
