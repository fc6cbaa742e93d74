-- A row per edit. The parts of a composite basket key are joined in tid, and apart in basket.
-- A move has its target in new_tid and new_basket.
CREATE OR REPLACE VIEW ppum.changes AS
SELECT e.run_id, e.edit_id, array_to_string(e.basket, ', ') AS tid, e.basket, e.pos, e.item,
       CASE WHEN m.basket IS NOT NULL THEN 'move' WHEN e.new_qty = '0' THEN 'delete' ELSE 'update' END AS action,
       CAST(e.old_qty AS DOUBLE PRECISION) AS old_qty,
       CAST(CASE WHEN m.basket IS NULL THEN e.new_qty ELSE e.old_qty END AS DOUBLE PRECISION) AS new_qty,
       e.utility_removed / power(CAST(10 AS DOUBLE PRECISION), r.places) AS utility_removed,
       e.origin_run <> e.run_id AS replayed, array_to_string(m.basket, ', ') AS new_tid, m.basket AS new_basket
FROM ppum.edits AS e
JOIN ppum.runs AS r ON r.run_id = e.run_id
LEFT JOIN ppum.moves AS m ON m.run_id = e.run_id AND m.edit_id = e.edit_id
ORDER BY e.run_id, e.edit_id;
