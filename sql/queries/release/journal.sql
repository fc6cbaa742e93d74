-- The undo journal of a run in place: a table of whole rows as they were, in their own types. Its columns
-- are c0, c1... in the order of ppum.runs.journal, and new_c<n> for those that an edit lowers.

-- name: capture
-- siblings: how many rows of the same basket and item the edits leave. emptied: whether they leave no basket.
SELECT e.line, e.deleted, {columns},
       g.n - count(*) FILTER (WHERE e.new_text = '0') OVER (PARTITION BY {purchase_key}) AS siblings,
       b.n = count(*) FILTER (WHERE e.new_text = '0') OVER (PARTITION BY {keys}) AS emptied
FROM ({rows}) AS t
JOIN {edits} AS e ON {same_row}
JOIN ({purchases}) AS g ON {same_purchase}
JOIN ({baskets}) AS b ON {same_basket};

-- name: new_value
CASE WHEN {applies} THEN {new} ELSE {old} END AS {alias}

-- name: sizes
-- Input wanted: the basket and item columns of some rows. Output: how many rows the table has for each.
SELECT {purchase_key}, count(*) AS n FROM ({rows}) AS t
WHERE EXISTS (SELECT 1 FROM {wanted} AS w WHERE {same_purchase})
GROUP BY {purchase_key};

-- name: changed_purchases
-- Counts deleted and moved rows whose basket has since gone, or has gained or lost a row of that item.
SELECT count(*) FROM {journal} AS j
LEFT JOIN ({purchases}) AS g ON {same_purchase}
LEFT JOIN ({baskets}) AS b ON {same_basket}
WHERE (j.deleted OR NOT ({stays})) AND (coalesce(g.n, 0) <> j.siblings OR (b.n IS NULL AND NOT j.emptied));

-- name: values_held
SELECT count({column}) FROM {journal};

-- name: located
-- Pairs journal rows with the table's rows that print the same, the nth twin with the nth.
SELECT j.*, {row_ids}
FROM (
    SELECT *, row_number() OVER (PARTITION BY image ORDER BY line ASC) AS twin
    FROM (SELECT *, {wanted_image} AS image FROM {journal} AS j WHERE {chosen}) AS imaged
) AS j
JOIN (
    SELECT *, row_number() OVER (PARTITION BY image) AS twin
    FROM (
        SELECT *, {image} AS image FROM ({rows}) AS t
        WHERE EXISTS (SELECT 1 FROM {journal} AS w WHERE {same_purchase})
    ) AS imaged
) AS t ON t.image = j.image AND t.twin = j.twin;

-- name: counts
-- Output: updated rows, deleted rows.
SELECT count(*) FILTER (WHERE NOT deleted), count(*) FILTER (WHERE deleted) FROM {journal};

-- name: reinsert
INSERT INTO {table} ({names}) SELECT {columns} FROM {journal} WHERE deleted ORDER BY line ASC;

-- name: rederived
-- The rows whose derived columns change, as a journal has them, and with their row ids.
SELECT row_number() OVER () AS line, false AS deleted, {columns}
FROM ({rows}) AS t JOIN ({derived}) AS r ON {same_row} WHERE {has_keys};

-- name: greatest_number
SELECT ceil(greatest((SELECT max(abs({column})) FROM {table}), (SELECT max(abs({value})) FROM {rows} AS e), 1));

-- name: shift_back
UPDATE {table} SET {column} = {column} - {by} WHERE {column} > {most};
