-- Version 2 of the ppum schema.

-- Where each row has its own profit and the release lacks that column: the released rows of the secrets'
-- items, with the profit of one unit as the run read it.
CREATE TABLE ppum.row_profits (
    run_id BIGINT NOT NULL,
    basket TEXT[] NOT NULL,
    item TEXT NOT NULL,
    qty TEXT NOT NULL,
    -- Which of the rows that agree in all of the above, from 1 in the order of their positions.
    twin BIGINT NOT NULL,
    profit DECIMAL(38, 18) NOT NULL
);

-- What a run was asked, beyond the columns of ppum.runs. A run of version 1 has no row here.
CREATE TABLE ppum.run_options (
    run_id BIGINT PRIMARY KEY,
    -- JSON: the options that are set, by name. `listed` counts the secrets that are not mere members or supersets.
    options TEXT NOT NULL
);

-- The audit of each sensitive pattern. An itemset has lifts, a sequence confidences, and a single item neither.
CREATE TABLE ppum.audits (
    run_id BIGINT NOT NULL,
    pattern_id INTEGER NOT NULL,
    -- Why it was not judged by every sign, or NULL.
    limited_by TEXT,
    lift_before DOUBLE PRECISION,
    lift_after DOUBLE PRECISION,
    confidence_before DOUBLE PRECISION,
    confidence_after DOUBLE PRECISION
);

-- Its place among the look-alikes by each sign that was measured.
CREATE TABLE ppum.signs (
    run_id BIGINT NOT NULL,
    pattern_id INTEGER NOT NULL,
    sign TEXT NOT NULL,
    -- NULL for a group secret, which has no look-alikes.
    place BIGINT,
    -- NULL unless it stands out by this sign.
    reason TEXT
);

-- The innocent patterns just below the threshold. Strength is an itemset's lift or a sequence's confidence.
CREATE TABLE ppum.look_alikes (
    run_id BIGINT NOT NULL,
    support BIGINT NOT NULL,
    strength DOUBLE PRECISION
);

-- The edits that are moves. In ppum.edits such a line leaves its basket, with a new_qty of 0, and removes nothing.
CREATE TABLE ppum.moves (
    run_id BIGINT NOT NULL,
    edit_id BIGINT NOT NULL,
    -- The key of the basket that takes the line.
    basket TEXT[] NOT NULL,
    PRIMARY KEY (run_id, edit_id)
);

-- Each moved item's totals in each period, as SQL measured them in the source and in the written rows.
CREATE TABLE ppum.totals (
    run_id BIGINT NOT NULL,
    code INTEGER NOT NULL,
    period TEXT,
    rows_before BIGINT NOT NULL,
    rows_after BIGINT NOT NULL,
    qty_before TEXT NOT NULL,
    qty_after TEXT NOT NULL,
    utility_before BIGINT NOT NULL,
    utility_after BIGINT NOT NULL
);

-- For a run that has periods or follows a handover: the stratum of each basket. The baskets of a stratum have
-- the same value of the period, and first left in the same handover or are new.
CREATE TABLE ppum.basket_strata (
    run_id BIGINT NOT NULL,
    basket TEXT[] NOT NULL,
    stratum BIGINT NOT NULL
);

-- The sets of baskets in each of which such a run hid its secrets, from the narrowest to the widest.
CREATE TABLE ppum.periods (
    run_id BIGINT NOT NULL,
    period_id INTEGER NOT NULL,
    scope TEXT NOT NULL,
    period TEXT NOT NULL,
    -- JSON: a list of its strata.
    strata TEXT NOT NULL,
    baskets BIGINT NOT NULL,
    -- What a share is a share of, after the edits.
    total BIGINT NOT NULL
);

CREATE TABLE ppum.period_secrets (
    run_id BIGINT NOT NULL,
    period_id INTEGER NOT NULL,
    pattern_id INTEGER NOT NULL,
    utility_before BIGINT NOT NULL,
    utility_after BIGINT NOT NULL,
    threshold BIGINT NOT NULL,
    -- Whether the period's handed-over baskets expose it by themselves: by the threshold, and by its lift.
    already_out BOOLEAN NOT NULL,
    lift_already_out BOOLEAN NOT NULL
);

-- A group secret is a row of ppum.patterns without items, and its groups are in ppum.run_options. Where the threshold
-- is an amount, all handovers share it, so these are the figures of the members that ppum.patterns lacks.
CREATE TABLE ppum.members (
    run_id BIGINT NOT NULL,
    pattern TEXT NOT NULL,
    -- In the baskets that no earlier handover had, and in all.
    utility_new BIGINT NOT NULL,
    utility_after BIGINT NOT NULL
);
