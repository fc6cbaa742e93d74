-- Expressions over one column that mean the same on both engines, in every session.

-- name: text
CAST({column} AS TEXT)

-- name: zoned_text
(CAST({column} AT TIME ZONE 'UTC' AS TEXT) || '+00')

-- name: bytes
(CAST({column} AS TEXT) COLLATE "C")

-- name: cast
CAST({value} AS {type})

-- name: ascending
{value} ASC NULLS LAST

-- name: sized_field
-- The length keeps NULL, empty text and text that holds the separator apart.
length({text}), ':', {text}

-- name: fingerprint
(concat({fields}) COLLATE "C")

-- name: places
-- The decimal places of a number as it prints, with or without an exponent.
greatest(0, length(rtrim(split_part(split_part(CAST({column} AS TEXT), 'e', 1), '.', 2), '0'))
    - coalesce(CAST(nullif(split_part(CAST({column} AS TEXT), 'e', 2), '') AS INTEGER), 0))

-- name: scaled_small
-- Exact while the product has fewer digits than the column's type can hold.
CAST(round(CAST({column} AS DOUBLE PRECISION) * {factor}) AS BIGINT)

-- name: scaled_small_decimal
CAST(round(CAST({column} AS DOUBLE PRECISION) * {factor}) AS BIGINT)

-- name: scaled
-- Through text, a float is read as the decimal that it prints as.
CAST(CAST(CAST({column} AS TEXT) AS DECIMAL(38, {places})) * {factor} AS BIGINT)

-- name: hash
-- Stored in the ppum schema, so it must not change with the engine's version, as hash() may.
CAST('0x' || left(sha1({text}), 8) AS BIGINT)
