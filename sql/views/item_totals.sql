-- A row per period for each item whose lines a run moved. Without periods, period is NULL.
CREATE OR REPLACE VIEW ppum.item_totals AS
SELECT t.run_id, i.item, i.label, t.period, t.rows_before, t.rows_after,
       CAST(t.qty_before AS DOUBLE PRECISION) AS qty_before, CAST(t.qty_after AS DOUBLE PRECISION) AS qty_after,
       t.utility_before / u.unit AS utility_before, t.utility_after / u.unit AS utility_after,
       (t.rows_before, t.qty_before, t.utility_before) = (t.rows_after, t.qty_after, t.utility_after) AS is_exact
FROM ppum.totals AS t
JOIN ppum.items AS i ON i.run_id = t.run_id AND i.code = t.code
JOIN ppum.runs AS r ON r.run_id = t.run_id
CROSS JOIN LATERAL (SELECT power(CAST(10 AS DOUBLE PRECISION), r.places) AS unit) AS u
ORDER BY t.run_id, t.code, t.period;
