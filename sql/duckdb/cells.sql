-- Splitting a CSV file and giving types to its text, in the scratch database. The table cells has the column line,
-- and a column of text for each of the file's.

-- name: split
-- Records of a fixed width, with NULL only for those that a record lacks. Padding needs a single thread.
SELECT * FROM read_csv(
    {path}, auto_detect = false, header = false, delim = {delimiter}, quote = '"', escape = '"',
    columns = {columns}, null_padding = true, parallel = false, nullstr = chr(10), allow_quoted_nulls = false,
    strict_mode = {strict}, store_rejects = {strict}, max_line_size = {max_bytes}, buffer_size = {max_bytes},
    hive_partitioning = false, compression = 'none'
) LIMIT {count};

-- name: read
-- A record takes `height` lines. `uneven` has its cells if it ends before the last name or goes past the header.
CREATE OR REPLACE TABLE cells AS
SELECT {first} + sum(height) OVER (ROWS UNBOUNDED PRECEDING) - height AS line, height, is_filled, uneven,
       CASE WHEN NOT list_contains({nulls}, COLUMNS('^c\d+')) THEN COLUMNS('^c\d+') END AS '\0'
FROM (
    SELECT height, is_filled, CASE WHEN {last} IS NULL OR {spare} IS NOT NULL THEN [{all}] END AS uneven,
           CASE WHEN may_have_spaces AND (height > 1 OR regexp_matches(COLUMNS('^c\d+'), '^[^!-~]|[^!-~]$'))
                THEN trim(replace(COLUMNS('^c\d+'), chr(0), ''), {spaces}) ELSE COLUMNS('^c\d+') END AS '\0'
    FROM (
        SELECT *, concat(*COLUMNS(*)) AS whole, regexp_matches(whole, '[^!-~]') AS may_have_spaces,
               whole NOT IN ('', {end}) AND (NOT may_have_spaces OR regexp_matches(whole, {filled})) AS is_filled,
               CASE WHEN contains(whole, chr(10)) THEN len(split(whole, chr(10))) ELSE 1 END AS height
        FROM ({records})
    )
);

-- name: fault
-- Output: the first faulty line; its cells, if it could be split; and whether that needs more columns.
-- The reader drops a quote that stays open beyond its buffer unreported, so every line is counted.
SELECT {first} + (SELECT coalesce(sum(height), 0) FROM cells WHERE rowid < r.line - 1), NULL,
       error_type = 'TOO MANY COLUMNS' FROM reject_errors AS r
UNION ALL
SELECT {first} + coalesce(sum(height), 0) AS next, NULL, false FROM cells
HAVING next <= {end_line} AND NOT EXISTS (FROM reject_errors)
UNION ALL
SELECT line, list_filter(uneven, lambda cell: cell IS NOT NULL) AS found, false FROM cells
WHERE is_filled AND (len(found) < {needed} OR regexp_matches(array_to_string(found[{named} + 1:], ''), {filled}))
ORDER BY 1, 2 NULLS FIRST, 3 LIMIT 1;

-- name: drop_blanks
DELETE FROM cells WHERE NOT is_filled;

-- name: drop_headers
-- Files that were joined end to end repeat their header.
DELETE FROM cells WHERE {same};

-- name: is_name
-- Each of those files may start with a byte-order mark.
{column} IN ({name}, chr(65279) || {name}, chr(65279) || '"' || {name} || '"')

-- name: from_texts
CREATE TABLE cells AS SELECT row_number() OVER () AS line, * FROM {texts};

-- name: text_column
{name} TEXT

-- name: create_baskets
-- A row of a file of baskets. c0 is its key, and its other columns start at c3.
CREATE TABLE baskets (line BIGINT, items TEXT[], counts TEXT[], {texts});

-- name: or_null
CASE WHEN NOT list_contains({nulls}, {column}) THEN {column} END AS {column}

-- name: from_baskets
-- A row for each item, which is c1, with any count in c2.
CREATE TABLE cells AS
SELECT * FROM (SELECT line, unnest(items) AS c1, unnest(counts) AS c2, {carried} FROM baskets)
WHERE NOT list_contains({nulls}, c1);

-- name: baskets_survey
-- Output: the file's rows, those with items, the items, the first line without a key, and repeats of a key.
SELECT (SELECT count(*) FROM baskets), count(*), coalesce(sum(items), 0), min(line) FILTER (WHERE c0 IS NULL),
       count(c0) - count(DISTINCT c0)
FROM (SELECT line, c0, count(*) AS items FROM cells GROUP BY line, c0);

-- name: strange_ends
-- Any of the first baskets and the last, if they share no item with another, as nearly all the rest do. Output: line, item.
WITH strange AS (
    SELECT line, min(c1) AS item
    FROM cells JOIN (SELECT c1, min(line) = max(line) AS is_lone FROM cells GROUP BY c1) USING (c1)
    GROUP BY line HAVING bool_and(is_lone)
), span AS (SELECT min(line) AS low, max(line) AS high FROM cells)
SELECT line, item FROM strange, span
WHERE (line < low + 5 OR line = high) AND (SELECT count(*) FROM strange) <= least((high - low) / 3, 4 + (high - low) / 50)
ORDER BY line;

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
