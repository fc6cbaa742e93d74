-- The working copy of the baskets that a run may touch, and the statements that edit rows.

-- name: baskets
-- Input: with_frozen. Numbers the baskets from 0 in key order.
SELECT {keys}, row_number() OVER (ORDER BY {key_order}) - 1 AS basket, frozen FROM {baskets} AS t;

-- name: in_baskets
SELECT r.*, b.basket, b.frozen FROM ({rows}) AS r JOIN ({baskets}) AS b ON {same_basket};

-- name: lines
-- Input priced: source.priced over in_baskets. Adds line, from 0 in canonical order, and element numbers.
SELECT row_number() OVER (ORDER BY {order}) - 1 AS line, {element} AS element,
       r.editable AND NOT r.frozen AS may_change, r.*
FROM ({priced}) AS r;

-- name: element
dense_rank() OVER (ORDER BY r.basket ASC, {position})

-- name: keys_of
SELECT {keys} FROM ({query}) AS q;

-- name: with_frozen
-- Adds whether each basket is frozen. As a subquery in the select list, PostgreSQL might run it for every one.
(
    SELECT t.*, f.found IS NOT NULL AS frozen
    FROM {baskets} AS t LEFT JOIN (SELECT DISTINCT *, true AS found FROM ({frozen}) AS f) AS f ON {same_basket}
)

-- name: none_frozen
(SELECT t.*, false AS frozen FROM {baskets} AS t)

-- name: touched
-- Input touched: basket keys. Output: each once.
(SELECT DISTINCT {keys} FROM ({touched}) AS touched)

-- name: count
SELECT count(*) FROM {table} AS t;

-- name: line_arrays
SELECT line, basket, element, code, units, unit_profit, CAST(may_change AS INTEGER) AS may_change
FROM {lines} AS l;

-- name: twins
SELECT line, dense_rank() OVER (ORDER BY {order}) AS twin FROM {lines} AS l;

-- name: details
-- What Python needs to know of the edited lines.
SELECT {columns} FROM {lines} AS l JOIN {chosen} AS c ON l.line = c.line ORDER BY l.line ASC;

-- name: edited_lines
-- Input changes: line, deleted, new values as text, and what ppum.edits records.
SELECT l.*, {columns} FROM {lines} AS l JOIN {changes} AS c ON l.line = c.line;

-- name: update
UPDATE {table} AS t SET {assignments} FROM {edits} AS e WHERE {same_row} AND NOT e.deleted;

-- name: is_lowered
e.new_text <> '0'

-- name: is_moved
(e.new_text = '0' AND NOT e.deleted)

-- name: delete
DELETE FROM {table} AS t USING {edits} AS e WHERE {same_row} AND e.deleted;

-- name: spliced
-- The source's rows, with those that count in the edited baskets replaced by the working copy's.
SELECT {columns}, counted FROM ({rows}) AS r
WHERE NOT EXISTS (SELECT 1 FROM {edits} AS e WHERE {same_basket} AND r.counted = e.counted AND e.counted) {voids}
UNION ALL
SELECT {columns}, counted FROM {lines} AS l WHERE basket IN (SELECT basket FROM {edits} AS e);

-- name: preview
-- The working copy as the edits would leave it, for a run that may not write.
(
    SELECT {columns}, basket, counted FROM {lines} AS l WHERE NOT EXISTS (
        SELECT 1 FROM {edits} AS e WHERE e.line = l.line
    )
    UNION ALL
    SELECT {new_columns}, basket, counted FROM {edits} AS e WHERE NOT deleted
)

-- name: new_value
-- A row that leaves its basket keeps its old values, since a domain may allow neither 0 nor NULL.
CASE WHEN c.new_text = '0' THEN {old} ELSE {new} END AS {alias}
