-- What the report shows of one run. All of it comes from the ppum schema.

-- name: metrics
SELECT {columns} FROM ppum.metrics WHERE run_id = {run_id};

-- name: secrets
SELECT {columns} FROM ppum.sensitive_status WHERE run_id = {run_id} ORDER BY pattern_id ASC;

-- name: lost
SELECT {columns} FROM ppum.side_effects WHERE run_id = {run_id} AND effect = 'lost'
ORDER BY utility_before DESC, pattern_id ASC LIMIT {limit};

-- name: new
SELECT {columns} FROM ppum.side_effects WHERE run_id = {run_id} AND effect = 'new'
ORDER BY utility_after DESC, pattern_id ASC LIMIT {limit};

-- name: items
SELECT {columns} FROM ppum.item_impact WHERE run_id = {run_id} ORDER BY share_removed DESC, utility_removed DESC;

-- name: totals
SELECT {columns} FROM ppum.item_totals WHERE run_id = {run_id};

-- name: spread
-- The other high patterns, in bins of the logarithm of utility ÷ threshold. Output: bin, width, kept, lost.
WITH others AS (
    SELECT ln(CAST(utility_before AS DOUBLE PRECISION) / {threshold}) AS height, utility_after >= {threshold} AS kept
    FROM ppum.patterns WHERE run_id = {run_id} AND NOT sensitive AND utility_before >= {threshold}
), widths AS (
    SELECT greatest(max(height), 0.1) * 1.001 / {bins} AS width FROM others
)
SELECT CAST(floor(height / width) AS INTEGER), width, count(*) FILTER (WHERE kept), count(*) FILTER (WHERE NOT kept)
FROM others CROSS JOIN widths GROUP BY 1, 2 ORDER BY 1 ASC;

-- name: audit
SELECT pattern_id, pattern, limited_by, was_high, support_before, support_after,
       lift_before, lift_after, confidence_before, confidence_after, is_group, labels
FROM ppum.exposure WHERE run_id = {run_id} ORDER BY pattern_id ASC;

-- name: signs
SELECT pattern_id, sign, place, reason FROM ppum.signs WHERE run_id = {run_id};

-- name: look_alikes
SELECT support, strength FROM ppum.look_alikes WHERE run_id = {run_id} ORDER BY support ASC, strength ASC;

-- name: periods
SELECT {columns} FROM ppum.by_period WHERE run_id = {run_id} ORDER BY pattern_id ASC, period_id ASC;
