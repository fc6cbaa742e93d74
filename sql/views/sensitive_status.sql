-- A row per sensitive pattern: its figures before and after, its rank below the threshold, and the
-- non-sensitive patterns that contain it and stay high. A group secret has its best member's utility, and no rank.
CREATE OR REPLACE VIEW ppum.sensitive_status AS
WITH staying AS (
    SELECT s.run_id, s.pattern_id, count(*) AS high_supersets,
           array_agg(p.pattern ORDER BY p.utility_after DESC, p.pattern_id)
               FILTER (WHERE p.pattern IS NOT NULL) AS supersets
    FROM ppum.supersets AS s
    JOIN ppum.patterns AS p ON p.run_id = s.run_id AND p.pattern_id = s.superset_id
    JOIN ppum.runs AS r ON r.run_id = s.run_id
    WHERE p.utility_after >= r.threshold_after
    GROUP BY s.run_id, s.pattern_id
)
SELECT p.run_id, p.pattern_id, p.pattern, p.labels, p.items, p.elements,
       p.utility_before / u.unit AS utility_before, p.utility_after / u.unit AS utility_after,
       s.support_before, s.support_after,
       r.threshold_after / u.unit AS threshold, s.ceiling / u.unit AS ceiling,
       p.utility_before >= r.threshold_before AS was_high,
       p.utility_after < r.threshold_after AS hidden,
       nullif(s.rank, 0) AS rank, s.rank_is_exact,
       coalesce(h.high_supersets, 0) AS high_supersets, h.supersets
FROM ppum.secrets AS s
JOIN ppum.patterns AS p ON p.run_id = s.run_id AND p.pattern_id = s.pattern_id
JOIN ppum.runs AS r ON r.run_id = s.run_id
LEFT JOIN staying AS h ON h.run_id = s.run_id AND h.pattern_id = s.pattern_id
CROSS JOIN LATERAL (SELECT power(CAST(10 AS DOUBLE PRECISION), r.places) AS unit) AS u
ORDER BY p.run_id, p.pattern_id;
