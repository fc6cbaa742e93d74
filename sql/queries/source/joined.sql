-- The lines joined to the tables of their baskets and items, and users' expressions over them.

-- name: renamed
({query}) AS {name}

-- name: left_join
{lines} LEFT JOIN ({related}) AS {name} ON {refers}

-- name: enclosed
-- The line breaks keep a trailing comment from swallowing what follows.
(
{text}
)

-- name: bare
CASE WHEN true THEN
{text}
END

-- name: try_condition
SELECT 1 FROM {table} WHERE {value} LIMIT 0;

-- name: try_value
-- WHERE admits no aggregate, window or unnest, and a subquery no more than one column.
SELECT (SELECT {value} FROM {table} WHERE {value} IS NULL LIMIT 0);

-- name: no_values
SELECT {value} FROM {table} LIMIT 0;

-- name: try_formula
-- A window is allowed. Beside a plain column, an aggregate is not.
SELECT (SELECT {value} FROM {table} ORDER BY {key} LIMIT 0);

-- name: try_aggregate
SELECT (SELECT {value} FROM {table} GROUP BY {groups} LIMIT 0);

-- name: type_of
SELECT CAST(pg_typeof(({query})) AS TEXT);

-- name: examples
-- Output: how many keys there are, then each of the first as text.
SELECT count(*) OVER (), {texts} FROM ({query}) AS found ORDER BY {keys} LIMIT {limit};

-- name: repeated_keys
-- Those to which a line refers.
SELECT * FROM (SELECT {keys} FROM ({related}) AS r GROUP BY {keys} HAVING count(*) > 1) AS r
WHERE EXISTS (SELECT 1 FROM ({lines}) AS l WHERE {refers});

-- name: missing_keys
SELECT DISTINCT {keys} FROM ({lines}) AS l
WHERE {has_keys} AND NOT EXISTS (SELECT 1 FROM ({related}) AS r WHERE {refers});

-- name: referenced
SELECT * FROM ({related}) AS r WHERE EXISTS (SELECT 1 FROM ({lines}) AS l WHERE {refers});

-- name: not_left_out
SELECT {keys} FROM {table} WHERE {where} IS NOT FALSE;
