-- A row per edit. The parts of a composite basket key are joined in tid, and apart in basket.
CREATE OR REPLACE VIEW ppum.changes AS
SELECT e.run_id, e.edit_id, array_to_string(e.basket, ', ') AS tid, e.basket, e.pos, e.item,
       CASE WHEN e.new_qty = '0' THEN 'delete' ELSE 'update' END AS action,
       CAST(e.old_qty AS DOUBLE PRECISION) AS old_qty, CAST(e.new_qty AS DOUBLE PRECISION) AS new_qty,
       e.utility_removed / power(CAST(10 AS DOUBLE PRECISION), r.places) AS utility_removed,
       e.origin_run <> e.run_id AS replayed
FROM ppum.edits AS e
JOIN ppum.runs AS r ON r.run_id = e.run_id
ORDER BY e.run_id, e.edit_id;
