-- Questions that the views answer, on either engine. Their results name the secrets: keep them private.

-- How did each run do?
SELECT run_id, created_at, hiding_failure, misses_cost, modification_ratio, lost, lower_bound, handed_over
FROM ppum.metrics ORDER BY run_id;

-- How far below the threshold is each secret now? One near rank 1 is easy to guess.
SELECT coalesce(labels, pattern) AS secret, utility_before, utility_after, threshold, rank, high_supersets
FROM ppum.sensitive_status WHERE run_id = (SELECT max(run_id) FROM ppum.metrics) ORDER BY rank;

-- Which valuable patterns will the recipient miss? These are candidates for `protect`.
SELECT coalesce(labels, pattern) AS lost, utility_before, utility_after
FROM ppum.side_effects WHERE effect = 'lost' AND run_id = (SELECT max(run_id) FROM ppum.metrics)
ORDER BY utility_before DESC LIMIT 10;

-- Whose sales figures are distorted most?
SELECT coalesce(label, item) AS item, share_removed, qty_removed, rows_updated, rows_deleted
FROM ppum.item_impact WHERE run_id = (SELECT max(run_id) FROM ppum.metrics)
ORDER BY share_removed DESC LIMIT 10;

-- How many of each run's edits are its own, and how many repeat an earlier release?
SELECT run_id, count(*) FILTER (WHERE NOT replayed) AS own, count(*) FILTER (WHERE replayed) AS replayed
FROM ppum.changes GROUP BY run_id ORDER BY run_id;
