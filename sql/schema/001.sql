-- Version 1 of the ppum schema. A released version's file never changes: a later one adds a file.
-- Utilities are integers, scaled by 10 ^ runs.places. Users' values are text that casts back to their type.

CREATE TABLE ppum.version (version INTEGER NOT NULL);

INSERT INTO ppum.version VALUES (0);

CREATE TABLE ppum.runs (
    run_id BIGINT PRIMARY KEY,
    created_at TIMESTAMP NOT NULL,
    kind TEXT NOT NULL,
    -- Equal for the runs on one table.
    source_identity TEXT NOT NULL,
    source_schema TEXT NOT NULL,
    source_table TEXT NOT NULL,
    -- JSON: the arguments of Source or SequenceSource, with names resolved.
    source TEXT NOT NULL,
    -- Whether the table edited in place is one of DuckDB's temporary ones.
    release_is_temporary BOOLEAN NOT NULL,
    release_schema TEXT NOT NULL,
    release_table TEXT NOT NULL,
    in_place BOOLEAN NOT NULL,
    strategy TEXT NOT NULL,
    cover INTEGER NOT NULL,
    -- A fraction of the total, such as 1/1000, or an amount in the user's units.
    threshold TEXT NOT NULL,
    threshold_is_share BOOLEAN NOT NULL,
    places INTEGER NOT NULL,
    threshold_before BIGINT NOT NULL,
    threshold_after BIGINT NOT NULL,
    total_before BIGINT NOT NULL,
    total_after BIGINT NOT NULL,
    max_length INTEGER,
    max_length_is_automatic BOOLEAN NOT NULL,
    lower_bound BIGINT NOT NULL,
    release_rows BIGINT NOT NULL,
    release_digest TEXT NOT NULL,
    call_digest TEXT NOT NULL,
    -- JSON: a list of findings.
    findings TEXT NOT NULL,
    -- JSON: the columns of the table ppum.journal_<run_id>, while it exists.
    journal TEXT,
    fresh BOOLEAN NOT NULL,
    -- How many of this run's edits are not replayed ones.
    own_edits BIGINT NOT NULL,
    -- Handovers are numbered from 1. This run knew of those up to known_handover.
    known_handover BIGINT NOT NULL,
    -- JSON: the runs in place, not yet handed over, whose edits the source held when this run read it.
    beneath TEXT NOT NULL,
    handover BIGINT,
    undone BOOLEAN NOT NULL,
    purged BOOLEAN NOT NULL
);

CREATE TABLE ppum.items (
    run_id BIGINT NOT NULL,
    code INTEGER NOT NULL,
    item TEXT NOT NULL,
    label TEXT,
    -- NULL where each row has its own.
    profit TEXT,
    row_count BIGINT NOT NULL,
    utility_before BIGINT NOT NULL
);

-- The other spellings that the item column's collation takes for an item.
CREATE TABLE ppum.spellings (
    run_id BIGINT NOT NULL,
    spelling TEXT NOT NULL,
    item TEXT NOT NULL
);

-- Every pattern that is sensitive, or high before or after. Only those that a view names carry items.
CREATE TABLE ppum.patterns (
    run_id BIGINT NOT NULL,
    pattern_id INTEGER NOT NULL,
    sensitive BOOLEAN NOT NULL,
    utility_before BIGINT NOT NULL,
    utility_after BIGINT NOT NULL,
    pattern TEXT,
    labels TEXT,
    items TEXT[],
    elements INTEGER[]
);

CREATE TABLE ppum.secrets (
    run_id BIGINT NOT NULL,
    pattern_id INTEGER NOT NULL,
    support_before BIGINT NOT NULL,
    support_after BIGINT NOT NULL,
    ceiling BIGINT NOT NULL,
    rank BIGINT NOT NULL,
    rank_is_exact BOOLEAN NOT NULL
);

CREATE TABLE ppum.supersets (
    run_id BIGINT NOT NULL,
    pattern_id INTEGER NOT NULL,
    superset_id INTEGER NOT NULL
);

CREATE TABLE ppum.edits (
    run_id BIGINT NOT NULL,
    edit_id BIGINT NOT NULL,
    basket TEXT[] NOT NULL,
    pos TEXT,
    code INTEGER NOT NULL,
    item TEXT NOT NULL,
    old_qty TEXT NOT NULL,
    -- 0 for a deleted row.
    new_qty TEXT NOT NULL,
    row_profit TEXT,
    -- JSON: the new values of the scale columns, by name.
    scaled TEXT,
    -- The summed quantity of this item in this basket or element, before the run.
    group_qty TEXT NOT NULL,
    -- Which of the lines that agree in all of the above, from 0 in key order.
    twin INTEGER NOT NULL,
    utility_removed BIGINT NOT NULL,
    -- The edit that this one replays, or its own numbers.
    origin_run BIGINT NOT NULL,
    origin_edit BIGINT NOT NULL
);

-- The baskets that first left with each handed-over run.
CREATE TABLE ppum.handed_baskets (
    run_id BIGINT NOT NULL,
    basket TEXT[] NOT NULL,
    -- Of the items and quantities, for a run in place. It outlives a purge, to show that the edits still stand.
    digest BIGINT
);

CREATE TABLE ppum.exports (
    run_id BIGINT NOT NULL,
    exported_at TIMESTAMP NOT NULL,
    path TEXT NOT NULL,
    format TEXT NOT NULL,
    row_count BIGINT NOT NULL,
    digest TEXT NOT NULL,
    -- JSON: what is needed to reverse the file's encoding.
    encoding TEXT NOT NULL
);
