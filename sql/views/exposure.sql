-- A row per sensitive pattern: whether a recipient could pick it out, and its place among its look-alikes by
-- each sign. A place is NULL where the sign was not measured. Runs of format version 1 have no rows.
CREATE OR REPLACE VIEW ppum.exposure AS
WITH seen AS (
    SELECT run_id, pattern_id,
           array_agg(sign ORDER BY sign) FILTER (WHERE reason IS NOT NULL) AS signs,
           array_agg(reason ORDER BY sign) FILTER (WHERE reason IS NOT NULL) AS reasons,
           min(place) FILTER (WHERE sign = 'utility') AS utility_place,
           min(place) FILTER (WHERE sign = 'support') AS support_place,
           min(place) FILTER (WHERE sign = 'lift') AS lift_place,
           min(place) FILTER (WHERE sign = 'confidence') AS confidence_place,
           min(place) FILTER (WHERE sign = 'hole') AS hole_place,
           min(place) FILTER (WHERE sign = 'shortfall') AS shortfall_place,
           min(place) FILTER (WHERE sign = 'supersets') AS supersets_place
    FROM ppum.signs GROUP BY run_id, pattern_id
), crowds AS (
    SELECT run_id, count(*) AS look_alikes FROM ppum.look_alikes GROUP BY run_id
)
SELECT a.run_id, a.pattern_id, p.pattern, p.labels, n.signs IS NOT NULL AS guessable, n.signs, n.reasons,
       a.limited_by, p.utility_before >= r.threshold_before AS was_high, s.support_before, s.support_after,
       a.lift_before, a.lift_after, a.confidence_before, a.confidence_after,
       coalesce(c.look_alikes, 0) AS look_alikes, n.utility_place, n.support_place, n.lift_place,
       n.confidence_place, n.hole_place, n.shortfall_place, n.supersets_place, p.items IS NULL AS is_group
FROM ppum.audits AS a
JOIN ppum.secrets AS s ON s.run_id = a.run_id AND s.pattern_id = a.pattern_id
JOIN ppum.patterns AS p ON p.run_id = a.run_id AND p.pattern_id = a.pattern_id
JOIN ppum.runs AS r ON r.run_id = a.run_id
LEFT JOIN seen AS n ON n.run_id = a.run_id AND n.pattern_id = a.pattern_id
LEFT JOIN crowds AS c ON c.run_id = a.run_id
ORDER BY a.run_id, a.pattern_id;
