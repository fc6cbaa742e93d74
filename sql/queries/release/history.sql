-- Earlier releases of the same baskets. Input runs: a staged list of run_id.

-- name: frozen
-- The keys of the baskets that those runs handed over.
SELECT {keys} FROM ppum.handed_baskets AS h WHERE run_id IN (SELECT run_id FROM {runs} AS runs);

-- name: pending
-- Each edit that those runs made to a sale, once, taken from any run that still holds it.
SELECT {keys}, origin_run, origin_edit, group_qty, old_qty, new_qty, row_profit, twin, scaled
FROM (
    SELECT *, row_number() OVER (PARTITION BY origin_run, origin_edit ORDER BY run_id ASC) AS copy
    FROM ppum.edits WHERE origin_run IN (SELECT run_id FROM {runs} AS runs) AND old_qty NOT LIKE '-%'
) AS h
WHERE copy = 1;

-- name: pending_counts
SELECT origin_run, count(*) FROM ({pending}) AS p GROUP BY origin_run;

-- name: pending_lines
-- Each pending edit with the first and last line of its basket and item, by line and then by age.
SELECT min(l.line), max(l.line), origin_run, origin_edit, group_qty, old_qty, new_qty, row_profit, twin, scaled
FROM ({pending}) AS p JOIN {lines} AS l ON {same_purchase}
GROUP BY origin_run, origin_edit, group_qty, old_qty, new_qty, row_profit, twin, scaled
ORDER BY 1 ASC, origin_run ASC, origin_edit ASC;

-- name: overlap
SELECT count(*) FROM ({frozen}) AS f WHERE EXISTS (SELECT 1 FROM ({rows}) AS r WHERE {same_basket});

-- name: among
SELECT r.* FROM ({rows}) AS r WHERE EXISTS (SELECT 1 FROM ({frozen}) AS f WHERE {same_basket});

-- name: not_among
SELECT r.* FROM ({rows}) AS r WHERE NOT EXISTS (SELECT 1 FROM ({frozen}) AS f WHERE {same_basket});

-- name: new_rows
SELECT t.* FROM {table} AS t WHERE {has_keys} AND NOT EXISTS (SELECT 1 FROM ({frozen}) AS f WHERE {same_basket});

-- name: edited_among
SELECT count(*) FROM ppum.edits AS e JOIN ppum.handed_baskets AS h ON h.basket = e.basket
WHERE e.run_id = {run_id} AND h.run_id IN (SELECT run_id FROM {runs} AS runs);

-- name: likeness
-- Output: the table's baskets that have the key of one that those runs handed over and can tell by its digest
-- or its edits; and those of them that are as they left, or still hold a line as it was before its edit.
WITH ppum_edits AS (
    SELECT basket, pos, item, old_qty FROM ppum.edits WHERE run_id IN (SELECT run_id FROM {runs} AS runs)
), ppum_awaiting AS (
    SELECT DISTINCT e.basket
    FROM ppum_edits AS e JOIN ({rows}) AS r ON e.basket = ARRAY[{texts}] AND e.item = {item}
    WHERE CAST(e.old_qty AS REAL) = CAST({qty} AS REAL) AND e.pos IS NOT DISTINCT FROM {pos}
)
SELECT count(*), count(*) FILTER (WHERE h.digest = r.digest OR a.basket IS NOT NULL)
FROM ppum.handed_baskets AS h
JOIN ({baskets}) AS r ON h.basket = ARRAY[{texts}]
LEFT JOIN (SELECT DISTINCT basket FROM ppum_edits) AS e ON e.basket = h.basket
LEFT JOIN ppum_awaiting AS a ON a.basket = h.basket
WHERE h.run_id IN (SELECT run_id FROM {runs} AS runs) AND (h.digest IS NOT NULL OR e.basket IS NOT NULL);

-- name: first_left_in
SELECT DISTINCT run_id
FROM (SELECT run_id, {keys} FROM ppum.handed_baskets AS h WHERE run_id IN (SELECT run_id FROM {runs} AS runs)) AS f
WHERE EXISTS (SELECT 1 FROM ({rows}) AS r WHERE {same_basket}) ORDER BY run_id ASC;

-- name: wiped_out
-- The runs whose edited purchases all hold at least the quantity that they had before.
SELECT origin_run
FROM ({pending}) AS p
JOIN (
    SELECT {purchase_key}, sum(CAST({qty} AS DOUBLE PRECISION)) AS total FROM ({rows}) AS r WHERE counted GROUP BY {purchase_key}
) AS g ON {same_purchase}
GROUP BY origin_run HAVING bool_and(g.total >= CAST(p.group_qty AS DOUBLE PRECISION) * 0.9999999);

-- name: basket_digest
-- PostgreSQL sums integers in 64 bits, which is far quicker than its sum of BIGINT.
CAST(sum(CAST(mixed * mixed % 2147483647 AS INTEGER)) AS BIGINT)

-- name: baskets
SELECT {keys}, {digest} AS digest FROM ({rows}) AS r WHERE {has_keys} GROUP BY {keys};

-- name: changed_baskets
-- Counts the table's baskets that those runs handed over, unless their digest shows them unchanged.
SELECT count(*)
FROM (SELECT {keys}, digest FROM ppum.handed_baskets AS h WHERE run_id IN (SELECT run_id FROM {runs} AS runs)) AS f
JOIN ({baskets}) AS b ON {same_basket}
WHERE (f.digest = b.digest) IS NOT TRUE;

-- name: hand_over_baskets
INSERT INTO ppum.handed_baskets SELECT {run_id}, ARRAY[{texts}], digest FROM {baskets} AS r;

-- name: hand_over_emptied
-- Baskets that lost every row are among the edits only.
INSERT INTO ppum.handed_baskets
WITH ppum_edited AS (SELECT basket FROM ppum.edits WHERE run_id IN (SELECT run_id FROM {leaving} AS leaving))
SELECT {run_id}, basket, CAST(NULL AS BIGINT)
FROM (
    SELECT basket FROM ppum_edited
    EXCEPT
    SELECT basket FROM ppum.handed_baskets
    WHERE run_id IN (SELECT run_id FROM {runs} AS runs) AND basket IN (SELECT basket FROM ppum_edited)
) AS emptied;

-- name: hand_over
UPDATE ppum.runs SET handover = {handover} WHERE run_id IN (SELECT run_id FROM {runs} AS runs);
