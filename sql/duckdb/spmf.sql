-- FIMI and SPMF text, in the scratch database. The table lines holds a file's lines as (line, text),
-- and names its @ITEM map as (id, name).

-- name: add_lines
INSERT INTO lines SELECT {first} + generate_subscripts(texts, 1) - 1, unnest(texts)
FROM (SELECT string_split({block}, chr(10)) AS texts);

-- name: item_lines
SELECT line, text FROM lines WHERE regexp_matches(text, '(?i)^\s*@ITEM\s*=');

-- name: tidy
-- Numbers the records, with single spaces between tokens and none around a colon.
CREATE TABLE records AS
SELECT row_number() OVER () AS record, line,
       trim(regexp_replace(regexp_replace(text, '[\s\xa0]+', ' ', 'g'), ' ?: ?', ':', 'g')) AS text
FROM lines WHERE NOT regexp_matches(text, {not_data});

-- name: malformed
-- Output: line, text.
SELECT line, text FROM records WHERE NOT regexp_full_match(text, {pattern}) ORDER BY line LIMIT 1;

-- name: unpaired
-- Output: line, number of items, number of utilities.
SELECT line, len(string_split(split_part(text, ':', 1), ' ')) AS items,
       len(string_split(split_part(text, ':', 3), ' ')) AS utilities
FROM records WHERE items <> utilities ORDER BY line LIMIT 1;

-- name: baskets
-- Each kind of file becomes tokens: record, pos, id, utility as text, and an element's time or a basket's period.
CREATE TABLE tokens AS
SELECT record, 1 AS pos, unnest(string_split(split_part(text, ':', 1), ' ')) AS id,
       unnest(string_split(nullif(split_part(text, ':', 3), ''), ' ')) AS utility,
       TRY_CAST(split_part(text, ':', 4) AS BIGINT) AS time
FROM records;

-- name: sequences
CREATE TABLE tokens AS
SELECT record, pos, split_part(token, '[', 1) AS id, nullif(rtrim(split_part(token, '[', 2), ']'), '') AS utility, time
FROM (
    SELECT record, pos, unnest(string_split(element, ' ')) AS token,
           TRY_CAST(regexp_extract(element, '^<(\d+)>', 1) AS BIGINT) AS time
    FROM (
        SELECT record, unnest(elements) AS element, generate_subscripts(elements, 1) AS pos
        FROM (
            SELECT record, string_split(regexp_replace(text, '(^| -1 | )-2( .*)?$', ''), ' -1 ') AS elements
            FROM records
        )
    )
)
WHERE token <> '' AND NOT starts_with(token, '<');

-- name: times
-- Output: whether any line has times, and the first that has none.
SELECT EXISTS (FROM tokens WHERE time IS NOT NULL),
       (SELECT line FROM records WHERE record = (SELECT min(record) FROM tokens WHERE time IS NULL));

-- name: unordered
-- Output: the first line in which an element is no later than the one before it.
SELECT line FROM records WHERE record IN (
    SELECT record FROM (SELECT DISTINCT record, pos, time FROM tokens)
    QUALIFY time <= lag(time) OVER (PARTITION BY record ORDER BY pos)
) ORDER BY line LIMIT 1;

-- name: wrong_totals
-- A total may leave out negative utilities. Output: how many lines, and the first.
SELECT count(*), min(line)
FROM (
    SELECT line, record, TRY_CAST(split_part(text, ':', 2) AS DOUBLE) AS stated FROM records
) JOIN (
    SELECT record, sum(CAST(utility AS DOUBLE)) AS total, sum(greatest(CAST(utility AS DOUBLE), 0)) AS gains
    FROM tokens GROUP BY record
) USING (record)
WHERE least(abs(stated - total), abs(stated - gains)) > 1e-9 * abs(stated);

-- name: unnamed
-- Output: line, id.
SELECT line, id FROM tokens JOIN records USING (record)
WHERE id NOT IN (SELECT id FROM names) ORDER BY line LIMIT 1;

-- name: items
-- With no @ITEM map, an id is its own name.
CREATE TABLE items AS
SELECT id, coalesce(name, id) AS item FROM (SELECT DISTINCT id FROM tokens) LEFT JOIN names USING (id);

-- name: padded
-- Output: two ids that SPMF reads as one number.
SELECT min(id), max(id) FROM items WHERE regexp_full_match(id, '\d+') GROUP BY ltrim(id, '0') HAVING count(*) > 1 ORDER BY 1 LIMIT 1;

-- name: survey
-- Output: whether all items are integers that print back the same, and the utilities' decimal places.
SELECT (SELECT coalesce(bool_and(CAST(TRY_CAST(item AS BIGINT) AS TEXT) IS NOT DISTINCT FROM item), true) FROM items),
       (SELECT coalesce(max(length(rtrim(split_part(utility, '.', 2), '0'))), 0) FROM tokens);

-- name: events
-- In the file's order, with utility as an integer that is 10 ^ places too large. A time takes the place of pos.
CREATE TABLE events AS
SELECT record, coalesce(time, pos) AS pos, CAST(item AS {item_type}) AS item,
       CAST(CAST(utility AS DECIMAL(38, {places})) * {factor} AS BIGINT) AS utility
FROM tokens JOIN items USING (id) ORDER BY tokens.rowid;

-- name: units
-- An item's unit is the greatest common divisor of its utilities, so that lowered ones stay multiples of it.
CREATE TABLE units AS
SELECT item, greatest(list_reduce(list(abs(utility)), lambda a, b: gcd(a, b)), 1) AS unit,
       min(sign(utility)) AS sign, min(sign(utility)) = max(sign(utility)) AS steady
FROM (SELECT DISTINCT item, utility FROM events) GROUP BY item;

-- name: steady
SELECT coalesce(bool_and(steady), true) FROM units;

-- name: money
CAST(CAST({value} AS DECIMAL(38, 0)) * CAST({unit} AS {type}) AS {type})

-- name: profits
SELECT item, {profit} AS profit FROM units ORDER BY item;

-- name: quantified
-- A utility of zero is one unit at no profit, since a quantity of zero would not count as present.
SELECT {keys}, item, greatest(abs(utility) // unit, 1) AS qty {profit} {period}
FROM events JOIN units USING (item) ORDER BY events.rowid;

-- name: plain
SELECT {keys}, item FROM events;
