-- Giving types to the text of a CSV file, in the scratch database. The table cells has the column line,
-- and a column of text for each of the file's.

-- name: drop_headers
-- Files that were joined end to end repeat their header.
DELETE FROM cells WHERE {same};

-- name: is_name
-- Each of those files may start with a byte-order mark.
{column} IN ({name}, chr(65279) || {name}, chr(65279) || '"' || {name} || '"')

-- name: plain
-- Output: the values present, how many are integers that print back the same, whether any has over
-- 15 characters, and how many the statement text would change.
SELECT count({column}), count(*) FILTER (WHERE CAST(TRY_CAST({column} AS BIGINT) AS TEXT) = {column}),
       bool_or(strlen({column}) > 15), count(*) FILTER (WHERE {usual} IS DISTINCT FROM {column})
FROM cells;

-- name: spellings
-- One column's distinct values, with the line where each is first seen.
CREATE OR REPLACE TABLE spellings AS
SELECT {column} AS value, {column} AS written, count(*) AS n, min(line) AS line, {missing} AS missing
FROM cells WHERE {column} IS NOT NULL GROUP BY {column};

-- name: is_missing
regexp_full_match({column}, '(?i)null|none|nan|n/?a|#n/a|\\n|-')

-- name: matches
regexp_full_match(value, {pattern})

-- name: differs
NOT regexp_full_match(value, {pattern})

-- name: is_fraction
-- A measurement, not a code.
regexp_full_match(value, '[-+]?\d*[.,]\d+([eE]-\d+)?') AND NOT regexp_full_match(value, '\d+\.0')

-- name: parses
try_strptime(value, {formats}) IS NOT NULL

-- name: casts
TRY_CAST(value AS {type}) IS NOT NULL

-- name: tally
-- Output: the rows whose value passes a test and those that fail it, then the first failing line and value.
SELECT coalesce(sum(n) FILTER (WHERE passes), 0), coalesce(sum(n) FILTER (WHERE NOT passes), 0),
       min(line) FILTER (WHERE NOT passes), arg_min(written, line) FILTER (WHERE NOT passes)
FROM (SELECT *, {test} AS passes FROM spellings WHERE NOT missing OR {all});

-- name: is_ordinary
-- For a code: it neither marks a gap nor heads a row of totals.
NOT regexp_full_match(value, '(?i)null|nan|n/?a|#n/a|\\n|(grand |sub)?totals?:?|sum')

-- name: number
-- As SQL spells it: without thousands marks, with a point, and with a minus sign in front.
regexp_replace(
    replace(regexp_replace({column}, {thousands}, '', 'g'), ',', '.'), '^(?:\((.*)\)|(.*)-|−(.*))$', '-\1\2\3'
)

-- name: digits
-- Output: the most digits before and after the point, and how many spellings repeat another's number.
SELECT max(length(ltrim(split_part(mantissa, '.', 1), '+-0')) + exponent),
       greatest(0, max(length(split_part(mantissa, '.', 2)) - exponent)),
       count(*) - count(DISTINCT (CAST(number AS DOUBLE), trim(replace(mantissa, '.', ''), '+-0')))
FROM (
    SELECT lower({number}) AS number, split_part(number, 'e', 1) AS mantissa,
           coalesce(TRY_CAST(split_part(number, 'e', 2) AS INTEGER), 0) AS exponent
    FROM spellings WHERE NOT missing
);

-- name: is_printed_double
-- The value has the digits of the shortest text for the nearest double, so a double loses nothing.
trim(replace(split_part(lower({number}), 'e', 1), '.', ''), '+-0')
    = trim(replace(split_part(CAST(TRY_CAST({number} AS DOUBLE) AS TEXT), 'e', 1), '.', ''), '+-0')

-- name: same_dates
try_strptime(value, {formats}) = try_strptime(value, {others})

-- name: rewrite
UPDATE spellings SET value = {rewritten} WHERE regexp_matches(value, {pattern});

-- name: rewritten
regexp_replace({column}, {pattern}, {replacement})

-- name: date
strptime({column}, {formats})

-- name: text
-- Two spellings that look alike would be two items, and only one of them would be hidden.
CASE WHEN strlen({column}) = length({column}) THEN {column} ELSE nullif(trim(regexp_replace(
    regexp_replace(nfc_normalize({column}), {invisible}, '', 'g'),
    {spaces}, ' ', 'g'
)), '') END

-- name: unless_missing
CASE WHEN NOT {missing} THEN {value} END
