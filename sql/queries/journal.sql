-- The undo journal of a run in place: a table of whole rows as they were, in their own types. Its columns
-- are c0, c1... in the order of ppum.runs.journal, and new_c<n> for those that an edit lowers.

-- name: capture
-- siblings: how many rows of the same basket and item are left after the edits.
SELECT e.line, e.deleted, {columns}, g.n - count(*) FILTER (WHERE e.deleted) OVER (PARTITION BY {group}) AS siblings
FROM ({rows}) AS t
JOIN {edits} AS e ON {same_row}
JOIN ({sizes}) AS g ON {same_group};

-- name: group_sizes
-- Input wanted: the basket and item columns of some rows. Output: how many rows the table has for each.
SELECT {group}, count(*) AS n FROM ({rows}) AS t
WHERE EXISTS (SELECT 1 FROM {wanted} AS w WHERE {same_group})
GROUP BY {group};

-- name: changed_groups
-- Counts deleted rows whose basket has since gained or lost a row of that item.
SELECT count(*) FROM {journal} AS j LEFT JOIN ({sizes}) AS g ON {same_group}
WHERE j.deleted AND coalesce(g.n, 0) <> j.siblings;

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
        WHERE EXISTS (SELECT 1 FROM {journal} AS w WHERE {same_group})
    ) AS imaged
) AS t ON t.image = j.image AND t.twin = j.twin;

-- name: counts
-- Output: updated rows, deleted rows.
SELECT count(*) FILTER (WHERE NOT deleted), count(*) FILTER (WHERE deleted) FROM {journal};

-- name: reinsert
INSERT INTO {table} ({names}) SELECT {columns} FROM {journal} WHERE deleted ORDER BY line ASC;
