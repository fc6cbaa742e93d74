-- Reading and writing the tables of the ppum schema.

-- name: create_schema
CREATE SCHEMA ppum;

-- name: version
SELECT version FROM ppum.version;

-- name: set_version
-- Every writing run does this first, so two at once conflict before either has changed anything.
UPDATE ppum.version SET version = {version};

-- name: grants
-- DuckDB has no roles.
SELECT '' WHERE false;

-- name: replica_identities
-- Nor has it replication.
SELECT '' WHERE false;

-- name: all
SELECT current_database(), {columns} FROM ppum.runs ORDER BY run_id ASC;

-- name: options
SELECT run_id, options FROM ppum.run_options;

-- name: insert_options
INSERT INTO ppum.run_options VALUES ({run_id}, {options});

-- name: set_options
UPDATE ppum.run_options SET options = {options} WHERE run_id = {run_id};

-- name: user
SELECT session_user;

-- name: insert
INSERT INTO ppum.runs ({columns}) VALUES ({values});

-- name: insert_export
INSERT INTO ppum.exports VALUES ({run_id}, {exported_at}, {path}, {format}, {rows}, {digest}, {encoding});

-- name: exports
SELECT run_id, exported_at, path, format, row_count, digest, encoding FROM ppum.exports ORDER BY exported_at ASC;

-- name: insert_staged
INSERT INTO ppum.{table} (run_id, {columns}) SELECT {run_id}, {columns} FROM {staged} AS staged;

-- name: insert_named_patterns
INSERT INTO ppum.patterns
SELECT {run_id}, p.pattern_id, p.sensitive, p.utility_before, p.utility_after, p.pattern, p.labels,
       e.items, e.elements
FROM {patterns} AS p
JOIN (
    SELECT pattern_id, array_agg(i.item ORDER BY n ASC) AS items, array_agg(element ORDER BY n ASC) AS elements
    FROM {entries} AS entries JOIN ppum.items AS i ON i.code = entries.code AND i.run_id = {run_id}
    GROUP BY pattern_id
) AS e ON e.pattern_id = p.pattern_id;

-- name: insert_edits
INSERT INTO ppum.edits
SELECT {run_id}, e.edit_id, ARRAY[{keys}], {pos}, e.code, {item}, e.old_text, e.new_text, {profit},
       e.scaled, e.group_qty, e.twin, e.removed, CASE WHEN e.origin_run = 0 THEN {run_id} ELSE e.origin_run END, e.origin_edit
FROM {edits} AS e;

-- name: insert_audits
INSERT INTO ppum.audits
SELECT {run_id}, pattern_id, limited_by, CAST(lift_before AS DOUBLE PRECISION), CAST(lift_after AS DOUBLE PRECISION),
       CAST(confidence_before AS DOUBLE PRECISION), CAST(confidence_after AS DOUBLE PRECISION)
FROM {staged} AS staged;

-- name: insert_signs
INSERT INTO ppum.signs SELECT {run_id}, pattern_id, sign, nullif(place, 0), reason FROM {staged} AS staged;

-- name: insert_look_alikes
INSERT INTO ppum.look_alikes SELECT {run_id}, support, CAST(strength AS DOUBLE PRECISION) FROM {staged} AS staged;

-- name: sensitive_patterns
-- Without the group secrets, which come after these.
SELECT pattern, items, elements FROM ppum.patterns
WHERE run_id = {run_id} AND sensitive AND items IS NOT NULL ORDER BY pattern_id ASC;

-- name: profits
SELECT item, profit FROM ppum.items WHERE run_id = {run_id} AND profit IS NOT NULL;

-- name: spellings
SELECT spelling, item FROM ppum.spellings WHERE run_id = {run_id};

-- name: mark_undone
UPDATE ppum.runs SET undone = true, journal = NULL WHERE run_id = {run_id};

-- name: mark_purged
UPDATE ppum.runs
SET purged = true, journal = NULL, findings = '[]', threshold = '0', threshold_before = 0, threshold_after = 0,
    total_before = 0, source = {source}
WHERE run_id = {run_id};

-- name: forget
DELETE FROM ppum.{table} WHERE run_id = {run_id};

-- name: insert_strata
INSERT INTO ppum.basket_strata SELECT {run_id}, ARRAY[{texts}], s.stratum FROM {strata} AS s;

-- name: strata
SELECT {keys}, stratum FROM ppum.basket_strata WHERE run_id = {run_id};

-- name: periods
SELECT scope, period, strata, total FROM ppum.periods WHERE run_id = {run_id} ORDER BY period_id ASC;

-- name: period_secrets
SELECT utility_after, threshold, already_out, lift_already_out FROM ppum.period_secrets
WHERE run_id = {run_id} ORDER BY period_id ASC, pattern_id ASC;

-- name: secret_figures
-- The last column says whether it is a group secret.
SELECT pattern, utility_after, items IS NULL FROM ppum.patterns
WHERE run_id = {run_id} AND sensitive ORDER BY pattern_id ASC;

-- name: member_figures
SELECT pattern, utility_new, utility_after FROM ppum.members WHERE run_id = {run_id};
