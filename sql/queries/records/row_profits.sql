-- The profits of single rows, which stay in the ppum schema when the rows leave without them.

-- name: twin
row_number() OVER (PARTITION BY {alike} ORDER BY {position})

-- name: are_stored
SELECT count(*) FROM (SELECT 1 FROM ppum.row_profits WHERE run_id = {run_id} LIMIT 1) AS stored;

-- name: insert
-- Input priced: source.priced over the released rows of the secrets' items.
INSERT INTO ppum.row_profits
SELECT {run_id}, ARRAY[{keys}], {item}, {qty}, {twin},
       CAST(r.unit_profit AS DECIMAL(19, 0)) * CAST({unit} AS DECIMAL(19, 18))
FROM ({priced}) AS r;

-- name: stored
-- The edited rows come too, as twin 0, which matches no row: they count towards an item's greatest profit.
SELECT {keys}, item, qty, twin, max(profit) AS profit
FROM (
    SELECT run_id, basket, item, qty, twin, profit FROM ppum.row_profits
    UNION ALL
    SELECT run_id, basket, item, old_qty, 0, CAST(row_profit AS DECIMAL(38, 18)) FROM ppum.edits
) AS h
WHERE run_id IN ({runs}) GROUP BY basket, item, qty, twin;

-- name: restored
-- The rows of some items, each with its stored profit or else with the greatest that its item had.
WITH ppum_stored AS MATERIALIZED (SELECT {typed}, twin, profit FROM ({stored}) AS h)
SELECT {columns}, coalesce(p.profit, g.profit) AS profit, r.counted, r.editable
FROM (
    SELECT r.*, {twin} AS twin FROM ({rows}) AS r
    WHERE r.counted AND r.item IN (SELECT {wanted_item} FROM {wanted} AS w)
) AS r
LEFT JOIN ppum_stored AS p ON {same_row} AND p.twin = r.twin
LEFT JOIN (
    SELECT {stored_item} AS item, max(profit) AS profit FROM ppum_stored AS p GROUP BY 1
) AS g ON g.item = {item};

-- name: item_totals
-- Output: item, its released rows that count, and their scaled utility.
SELECT i.item, i.row_count - coalesce(e.deleted, 0), i.utility_before - coalesce(e.removed, 0)
FROM ppum.items AS i
LEFT JOIN (
    SELECT code, count(*) FILTER (WHERE new_qty = '0') AS deleted, sum(utility_removed) AS removed
    FROM ppum.edits WHERE run_id = {run_id} AND old_qty NOT LIKE '-%' GROUP BY code
) AS e ON e.code = i.code
WHERE i.run_id = {run_id};
