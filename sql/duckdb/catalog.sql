-- Looking up tables and columns in DuckDB.

-- name: relations
-- Tables and views that may have one of two names. Python compares them, since lower() follows the locale.
-- Output: database, schema, name, whether it is a table, comment, its place on the search path (NULL if it is
-- not on it), and whether plain_columns will do.
SELECT database_name, schema_name, name, is_table, comment,
       CASE WHEN database_name = 'temp' THEN 0
            WHEN in_search_path(database_name, schema_name)
            THEN coalesce(list_position(current_schemas(false), schema_name), 1000) END,
       is_table AND sql NOT ILIKE '%collate%' AND sql NOT ILIKE '%generated%'
       AND current_setting('default_collation') = ''
FROM (
    SELECT database_name, schema_name, table_name AS name, true AS is_table, comment, sql FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, false, comment, sql FROM duckdb_views() WHERE NOT internal
)
WHERE {whole} IS NULL OR length(name) IN (length({whole}), length({last}));

-- name: schemas
-- Output: database, schema, whether it is the default, and whether a run may create tables in it.
SELECT database_name, schema_name,
       database_name = current_database() AND schema_name = current_schema(),
       database_name = current_database()
FROM duckdb_schemas() WHERE database_name NOT IN ('system', 'temp');

-- name: plain_columns
-- As columns, in a fifth of the time, for a table with no generated or collated column.
SELECT column_name, column_type, lower(column_type) FROM (DESCRIBE {table});

-- name: columns
-- Output: name, type, base type, whether it is generated, and whether unequal bytes may compare equal.
-- PostgreSQL adds the collation. Before DuckDB 2.0, only a table's definition tells a formula from a default.
SELECT c.column_name, c.column_type, lower(c.column_type),
       c.column_name IN (
           SELECT column_name FROM duckdb_columns() JOIN duckdb_tables() USING (database_name, schema_name, table_name)
           WHERE (database_name, schema_name, table_name) = ({database}, {schema}, {name})
             AND column_default IS NOT NULL AND regexp_matches(
                 sql,
                 '(\(|, )"?' || regexp_escape(replace(column_name, '"', '""')) || '"? (' || regexp_escape(data_type)
                 || '|([^,(]|\([^()]*\))*) GENERATED ALWAYS AS\('
             )
       ),
       current_setting('default_collation') <> '' OR NOT EXISTS (
           SELECT 1 FROM duckdb_tables()
           WHERE (database_name, schema_name, table_name) = ({database}, {schema}, {name})
             AND sql NOT ILIKE '%collate%'
       )
FROM (SELECT *, row_number() OVER () AS n FROM (DESCRIBE {table})) AS c
ORDER BY c.n ASC;

-- name: hazards
-- Output: code, name. DuckDB has neither cascading deletes nor row-level security.
SELECT 'trigger', trigger_name FROM {triggers}
WHERE (database_name, schema_name, table_name) = ({database}, {schema}, {name});

-- name: foreign_keys
-- Output: the schema and name of the table referred to, the referring columns, and theirs in that table.
SELECT schema_name, referenced_table, constraint_column_names, referenced_column_names FROM duckdb_constraints()
WHERE (database_name, schema_name, table_name) = ({database}, {schema}, {name}) AND constraint_type = 'FOREIGN KEY'
ORDER BY constraint_index;

-- name: checks
-- Output: the columns that each CHECK constraint reads.
SELECT constraint_column_names FROM duckdb_constraints()
WHERE (database_name, schema_name, table_name) = ({database}, {schema}, {name}) AND constraint_type = 'CHECK';

-- name: keywords
SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved';

-- name: missing_privileges
-- DuckDB has neither roles nor replication.
SELECT '' WHERE false;

-- name: publications
SELECT '' WHERE false;

-- name: database_files
SELECT path FROM duckdb_databases() WHERE path IS NOT NULL;
