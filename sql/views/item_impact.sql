-- A row per item that a run edited.
CREATE OR REPLACE VIEW ppum.item_impact AS
WITH edited AS (
    SELECT run_id, code,
           count(*) FILTER (WHERE new_qty <> '0') AS rows_updated,
           count(*) FILTER (WHERE new_qty = '0') - count(m.basket) AS rows_deleted, count(m.basket) AS rows_moved,
           sum(CASE WHEN m.basket IS NULL THEN CAST(old_qty AS DOUBLE PRECISION) - CAST(new_qty AS DOUBLE PRECISION) ELSE 0 END)
               AS qty_removed,
           CAST(sum(utility_removed) AS BIGINT) AS removed
    FROM ppum.edits LEFT JOIN ppum.moves AS m USING (run_id, edit_id) GROUP BY run_id, code
)
SELECT i.run_id, i.item, i.label, i.row_count, e.rows_updated, e.rows_deleted, e.qty_removed,
       i.utility_before / u.unit AS utility_before,
       (i.utility_before - e.removed) / u.unit AS utility_after,
       e.removed / u.unit AS utility_removed,
       coalesce(CAST(e.removed AS DOUBLE PRECISION) / nullif(i.utility_before, 0), 0) AS share_removed, e.rows_moved
FROM edited AS e
JOIN ppum.items AS i ON i.run_id = e.run_id AND i.code = e.code
JOIN ppum.runs AS r ON r.run_id = e.run_id
CROSS JOIN LATERAL (SELECT power(CAST(10 AS DOUBLE PRECISION), r.places) AS unit) AS u
ORDER BY i.run_id, e.removed DESC, i.code;
