-- Voids and returns: rows with a negative quantity, beside a sale of the same item in the same basket.

-- name: rows
-- Those in the given baskets, with the columns of edits.lines. They are numbered from -1 downwards.
SELECT -row_number() OVER (ORDER BY {order}) AS line, 0 AS element, r.editable AS may_change, r.*,
       -1 AS basket, false AS frozen, coalesce(d.code, -1) AS code, 0 AS units, 0 AS unit_profit
FROM ({rows}) AS r LEFT JOIN {dictionary} AS d ON r.item = d.item
WHERE r.qty < 0 AND r.item IS NOT NULL AND EXISTS (SELECT 1 FROM ({baskets}) AS b WHERE {same_basket});

-- name: sales
-- Output: each void's line; the first and last line of its sale, if any; whether it may change; and whether
-- an edit that was handed over took its sale away.
SELECT v.line, coalesce(min(l.line), 0), coalesce(max(l.line), -1), v.may_change, v.owed
FROM (SELECT v.*, ({owed}) IS TRUE AS owed FROM {voids} AS v) AS v LEFT JOIN {lines} AS l ON {same_purchase}
GROUP BY v.line, v.may_change, v.owed ORDER BY v.line DESC;

-- name: owed
-- Uncorrelated, so that PostgreSQL runs it once.
({own_key}) IN (
    SELECT {key} FROM ({pending}) AS p
    WHERE p.new_qty = '0' AND p.origin_run IN (SELECT run_id FROM {runs} AS runs)
)

-- name: edits
-- The edits, and after them the deletion of each chosen void. The columns are those of edits.edited_lines.
SELECT * FROM {edits} AS e
UNION ALL
SELECT l.*, c.edit_id, true, {qty}, '0', NULL, '0', 0, 0, 0, c.edit_id, {unchanged}
FROM {voids} AS l JOIN {chosen} AS c ON l.line = c.line;

-- name: details
SELECT {columns} FROM {edits} AS e WHERE line < 0 ORDER BY edit_id ASC;

-- name: left_out
-- For edits.spliced.
AND NOT EXISTS (SELECT 1 FROM {edits} AS e WHERE e.line < 0 AND {same_purchase} AND r.qty < 0)
