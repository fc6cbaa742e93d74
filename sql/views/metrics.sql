-- A row per run that is not purged: Hiding Failure, Misses Cost and the Database Modification Ratio.
-- An empty denominator gives 0. With max_length, Misses Cost covers patterns up to that length.
CREATE OR REPLACE VIEW ppum.metrics AS
WITH counted AS (
    SELECT r.run_id,
           count(*) FILTER (WHERE p.sensitive) AS sensitive,
           count(*) FILTER (WHERE p.sensitive AND p.utility_before >= r.threshold_before) AS sensitive_high,
           count(*) FILTER (WHERE p.sensitive AND p.utility_after >= r.threshold_after) AS exposed,
           count(*) FILTER (WHERE NOT p.sensitive AND p.utility_before >= r.threshold_before) AS others_high,
           count(*) FILTER (WHERE NOT p.sensitive AND p.utility_before >= r.threshold_before
                            AND p.utility_after < r.threshold_before) AS lost,
           count(*) FILTER (WHERE NOT p.sensitive AND p.utility_before < r.threshold_before
                            AND p.utility_after >= r.threshold_before) AS new
    FROM ppum.runs AS r LEFT JOIN ppum.patterns AS p ON p.run_id = r.run_id
    WHERE NOT r.purged
    GROUP BY r.run_id
), edited AS (
    SELECT run_id,
           count(*) FILTER (WHERE new_qty <> '0') AS rows_updated,
           count(*) FILTER (WHERE new_qty = '0') - count(m.basket) AS rows_deleted, count(m.basket) AS rows_moved
    FROM ppum.edits LEFT JOIN ppum.moves AS m USING (run_id, edit_id) GROUP BY run_id
)
SELECT r.run_id,
       coalesce(CAST(c.exposed AS DOUBLE PRECISION) / nullif(c.sensitive_high, 0), 0) AS hiding_failure,
       coalesce(CAST(c.lost + c.new AS DOUBLE PRECISION) / nullif(c.others_high, 0), 0) AS misses_cost,
       coalesce(CAST(r.total_before - r.total_after AS DOUBLE PRECISION) / nullif(r.total_before, 0), 0)
           AS modification_ratio,
       c.lost, c.new, r.lower_bound, r.lower_bound >= c.lost + CASE WHEN e.rows_moved > 0 THEN c.new ELSE 0 END AS proven_optimal,
       c.sensitive, c.sensitive_high, c.exposed, c.others_high,
       coalesce(e.rows_updated, 0) AS rows_updated, coalesce(e.rows_deleted, 0) AS rows_deleted,
       r.max_length, r.max_length_is_automatic,
       r.threshold_before / u.unit AS threshold_before, r.threshold_after / u.unit AS threshold_after,
       r.total_before / u.unit AS total_before, r.total_after / u.unit AS total_after,
       r.kind, r.strategy, r.cover, r.source_table, r.release_table, r.in_place,
       r.handover IS NOT NULL AS handed_over, r.undone, r.created_at, coalesce(e.rows_moved, 0) AS rows_moved
FROM ppum.runs AS r
JOIN counted AS c ON c.run_id = r.run_id
LEFT JOIN edited AS e ON e.run_id = r.run_id
CROSS JOIN LATERAL (SELECT power(CAST(10 AS DOUBLE PRECISION), r.places) AS unit) AS u
ORDER BY r.run_id;
