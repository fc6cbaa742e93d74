-- A row per period and sensitive pattern, for the runs that have periods or follow a handover.
CREATE OR REPLACE VIEW ppum.by_period AS
SELECT s.run_id, s.period_id, d.scope, d.period, d.baskets, s.pattern_id, p.pattern, p.labels,
       s.utility_before / u.unit AS utility_before, s.utility_after / u.unit AS utility_after,
       s.threshold / u.unit AS threshold, s.utility_after < s.threshold AS hidden,
       s.already_out OR s.lift_already_out AS already_out
FROM ppum.period_secrets AS s
JOIN ppum.periods AS d ON d.run_id = s.run_id AND d.period_id = s.period_id
JOIN ppum.patterns AS p ON p.run_id = s.run_id AND p.pattern_id = s.pattern_id
JOIN ppum.runs AS r ON r.run_id = s.run_id
CROSS JOIN LATERAL (SELECT power(CAST(10 AS DOUBLE PRECISION), r.places) AS unit) AS u
ORDER BY s.run_id, s.pattern_id, s.period_id;
