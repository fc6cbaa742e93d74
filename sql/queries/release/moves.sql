-- Moving lines between baskets.

-- name: baskets
-- A row per basket, numbered from 0 in key order. Each attribute has a value, and is mixed if the lines differ.
SELECT row_number() OVER (ORDER BY {key_order}) - 1 AS number, b.*
FROM (
    SELECT {keys}, count(*) AS size, bool_and(editable AND counted IS TRUE) AS is_open {attributes}
    FROM ({rows}) AS r WHERE {has_keys} GROUP BY {keys}
) AS b;

-- name: attribute
, min({text}) AS {value}, (min({text}) <> max({text}) OR count({text}) NOT IN (0, count(*))) IS TRUE AS {mixed}

-- name: agreement
-- Output: the baskets that are mixed, and those of several lines that agree on a value other than the commonest.
SELECT coalesce(sum(differing), 0), coalesce(sum(agreeing) - max(agreeing), 0)
FROM (
    SELECT count(*) FILTER (WHERE {mixed}) AS differing, count(*) FILTER (WHERE NOT {mixed}) AS agreeing
    FROM {baskets} AS b WHERE size > 1 GROUP BY {value}
) AS per_value;

-- name: groups
-- A group goes by the number of its first basket. A basket that is mixed in what defines one is alone in its own.
SELECT number, CASE WHEN {mixed} THEN number ELSE min(number) OVER (PARTITION BY {values}) END AS grp, size,
       CAST(is_open AND NOT ({mixed}) AND NOT frozen AS INTEGER) AS is_open
FROM {baskets} AS t;

-- name: values_of
SELECT {values} FROM {baskets} AS b WHERE number = {number};

-- name: numbers
-- The baskets of the working copy.
SELECT number FROM {baskets} AS b WHERE EXISTS (SELECT 1 FROM {lines} AS l WHERE {same_basket});

-- name: target_lines
SELECT b.number, r.code, r.units * r.unit_profit AS utility
FROM ({priced}) AS r JOIN (
    SELECT b.* FROM {baskets} AS b JOIN {chosen} AS c ON c.number = b.number
) AS b ON {same_basket};

-- name: pending
-- Each move that those runs made, once, with the keys of its target, taken from any run that still holds it.
SELECT origin_run, origin_edit, {keys}
FROM (
    SELECT DISTINCT e.origin_run, e.origin_edit, m.basket, e.item
    FROM ppum.moves AS m JOIN ppum.edits AS e ON e.run_id = m.run_id AND e.edit_id = m.edit_id
    WHERE e.origin_run IN (SELECT run_id FROM {runs} AS runs)
) AS h;

-- name: pending_targets
-- Output: each move's run and edit; its target's number, or -1 if that has left the table or `where` leaves it
-- out; and whether it has the item.
SELECT p.origin_run, p.origin_edit, CASE WHEN s.found THEN b.number ELSE -1 END, l.found IS NOT NULL
FROM ({pending}) AS p
LEFT JOIN {baskets} AS b ON {same_basket}
LEFT JOIN (SELECT DISTINCT {keys}, true AS found FROM {lines} AS l) AS s ON {selected_basket}
LEFT JOIN (SELECT DISTINCT {purchase_key}, true AS found FROM {lines} AS l) AS l ON {same_purchase}
ORDER BY p.origin_run ASC, p.origin_edit ASC;

-- name: edits
-- The edits, with the keys and columns that a moved line takes from its target.
SELECT e.*, m.line IS NOT NULL AS moved, {carried}
FROM {edits} AS e LEFT JOIN {moves} AS m ON m.line = e.line LEFT JOIN {baskets} AS b ON b.number = m.number;

-- name: carried
CASE WHEN m.line IS NULL THEN {old} ELSE {new} END AS {alias}

-- name: spare_number
-- A line number that no line of the target has, and from which the line's own can be told.
{number} + {span} * row_number() OVER (PARTITION BY m.number ORDER BY e.line ASC)

-- name: new_keys
SELECT edit_id, {keys} FROM {edits} AS e WHERE moved;

-- name: totals
-- For each of some items in each group: its rows, scaled quantity and scaled utility.
SELECT r.code, {period}, {values}, count(*), sum({qty}), sum(r.units * r.unit_profit)
FROM ({priced}) AS r JOIN {baskets} AS b ON {same_basket}
GROUP BY r.code, {values};

-- name: unweighted
-- A quantity that does not count towards utility, and so is not among the units.
CAST(r.qty AS DECIMAL(38, 6))

-- name: insert_moves
INSERT INTO ppum.moves SELECT {run_id}, edit_id, ARRAY[{keys}] FROM {edits} AS e WHERE moved;

-- name: joined_by
-- For ANALYZE. Statistics on other columns would keep secrets that a purge deletes.
ppum.{table} (run_id, edit_id)
