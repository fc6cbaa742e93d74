-- A row per non-sensitive pattern that a run lost, or made high.
CREATE OR REPLACE VIEW ppum.side_effects AS
SELECT p.run_id, p.pattern_id,
       CASE WHEN p.utility_before >= r.threshold_before THEN 'lost' ELSE 'new' END AS effect,
       p.pattern, p.labels, p.items, p.elements,
       p.utility_before / u.unit AS utility_before, p.utility_after / u.unit AS utility_after,
       r.threshold_before / u.unit AS threshold
FROM ppum.patterns AS p
JOIN ppum.runs AS r ON r.run_id = p.run_id
CROSS JOIN LATERAL (SELECT power(CAST(10 AS DOUBLE PRECISION), r.places) AS unit) AS u
WHERE NOT p.sensitive AND (p.utility_before >= r.threshold_before) <> (p.utility_after >= r.threshold_before)
ORDER BY p.run_id, p.pattern_id;
