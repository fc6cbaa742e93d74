-- PostgreSQL's overrides of ../queries/values.sql.

-- name: scaled_small_decimal
CAST({column} * {factor} AS BIGINT)

-- name: hash
-- Hash partitions are stored by this function, so it is the same in every version.
hashtextextended({text}, 0)
