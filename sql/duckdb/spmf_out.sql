-- A release as SPMF text, in the scratch database.

-- name: entries
-- The rows that count, with repeated lines summed. Records, positions and ids are numbered from 1.
CREATE TABLE entries AS
SELECT dense_rank() OVER (ORDER BY {keys}) AS record, {pos} AS pos, id, utility
FROM (
    SELECT {element_key}, id, CAST(sum(units * unit_profit) AS BIGINT) AS utility
    FROM ({priced}) AS r JOIN {ids} AS ids USING (code) GROUP BY {element_key}, id
) AS r
ORDER BY record;

-- name: position
dense_rank() OVER (PARTITION BY {keys} ORDER BY {pos})

-- name: survey
-- Output: the number of records, and the greatest sum of absolute utilities in one.
SELECT count(*), coalesce(max(total), 0) FROM (SELECT sum(abs(utility)) AS total FROM entries GROUP BY record);

-- name: content
-- What reading the file back must give.
SELECT record, pos, item, {utility} AS utility FROM entries JOIN {names} AS names USING (id)
ORDER BY record, pos, id;

-- name: basket_lines
-- The total leaves out negative utilities, so that it bounds every itemset's, as miners assume.
SELECT array_to_string(list_transform(tokens, lambda t: t[1]), ' ') || CASE WHEN {priced}
       THEN ':' || total || ':' || array_to_string(list_transform(tokens, lambda t: t[2]), ' ') ELSE '' END
FROM (
    SELECT record, list_sort(list([id, utility])) AS tokens, sum(greatest(utility, 0)) AS total
    FROM entries WHERE record BETWEEN {first} AND {last} GROUP BY record
)
ORDER BY record;

-- name: sequence_lines
SELECT string_agg(element, ' -1 ' ORDER BY pos) || ' -1 -2'
       || CASE WHEN {priced} THEN ' SUtility:' || sum(total) ELSE '' END
FROM (
    SELECT record, pos, sum(greatest(utility, 0)) AS total,
           string_agg(id || CASE WHEN {priced} THEN '[' || utility || ']' ELSE '' END, ' ' ORDER BY id) AS element
    FROM entries WHERE record BETWEEN {first} AND {last} GROUP BY record, pos
)
GROUP BY record ORDER BY record;

-- name: measurable
-- A file that was read back, as rows that are each one unit at their own profit.
SELECT record, pos, item, 1 AS qty, {profit} AS profit FROM events;
