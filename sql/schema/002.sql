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
    -- JSON: the options that are set, by name. `listed` counts the secrets that are not mere supersets.
    options TEXT NOT NULL
);
