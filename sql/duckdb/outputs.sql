-- Replacing an earlier output. DuckDB has no roles, and a view finds its table by name.

-- name: attachments
-- The statements that give a new table the key, indexes and triggers of the one that it replaces.
SELECT statement
FROM (
    SELECT 1 AS step, 'ALTER TABLE ' || {quoted} || ' ADD ' || constraint_text AS statement,
           database_name, schema_name, table_name
    FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY'
    UNION ALL
    SELECT 2, sql, database_name, schema_name, table_name FROM duckdb_indexes()
    UNION ALL
    SELECT 3, sql, database_name, schema_name, table_name FROM {triggers}
)
WHERE (database_name, schema_name, table_name) = ({database}, {schema}, {name})
ORDER BY step ASC;
