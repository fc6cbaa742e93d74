-- Earlier releases of the same table. Input runs: a staged list of run_id.

-- name: frozen
-- The keys of the baskets that those runs handed over.
SELECT {keys} FROM ppum.handed_baskets AS h WHERE run_id IN (SELECT run_id FROM {runs} AS runs);

-- name: pending
-- Each edit that those runs made, once, taken from any run that still holds it.
SELECT {keys}, origin_run, origin_edit, group_qty, old_qty, new_qty, row_profit, twin
FROM (
    SELECT *, row_number() OVER (PARTITION BY origin_run, origin_edit ORDER BY run_id ASC) AS copy
    FROM ppum.edits WHERE origin_run IN (SELECT run_id FROM {runs} AS runs)
) AS h
WHERE copy = 1;

-- name: pending_counts
SELECT origin_run, count(*) FROM ({pending}) AS p GROUP BY origin_run;

-- name: pending_lines
-- Each pending edit with the first and last line of its basket and item, by line and then by age.
SELECT min(l.line), max(l.line), origin_run, origin_edit, group_qty, old_qty, new_qty, row_profit, twin
FROM ({pending}) AS p JOIN {lines} AS l ON {same_group}
GROUP BY origin_run, origin_edit, group_qty, old_qty, new_qty, row_profit, twin
ORDER BY 1 ASC, origin_run ASC, origin_edit ASC;

-- name: overlap
SELECT count(*) FROM ({frozen}) AS f WHERE EXISTS (SELECT 1 FROM ({rows}) AS r WHERE {same_basket});

-- name: hand_over_baskets
-- Baskets that lost every row are among the edits only.
INSERT INTO ppum.handed_baskets
SELECT {run_id}, basket FROM (
    (
        SELECT ARRAY[{texts}] AS basket FROM (SELECT DISTINCT {keys} FROM ({rows}) AS r WHERE {has_keys}) AS r
        UNION ALL
        SELECT basket FROM ppum.edits WHERE run_id = {run_id}
    )
    EXCEPT
    SELECT basket FROM ppum.handed_baskets WHERE run_id IN (SELECT run_id FROM {runs} AS runs)
) AS new_baskets;

-- name: hand_over
UPDATE ppum.runs SET handover = {handover} WHERE run_id IN (SELECT run_id FROM {runs} AS runs);
