-- Looking up tables and columns in PostgreSQL. The outputs are described in ../duckdb/catalog.sql.

-- name: relations
SELECT current_database(), n.nspname, c.relname, c.relkind IN ('r', 'p'), obj_description(c.oid, 'pg_class'),
       array_position(current_schemas(true), n.nspname)
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT pg_is_other_temp_schema(n.oid)
  AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND (CAST({whole} AS TEXT) IS NULL
       OR length(c.relname) IN (length(CAST({whole} AS TEXT)), length(CAST({last} AS TEXT))));

-- name: schemas
SELECT current_database(), nspname, coalesce(nspname = current_schema(), false),
       has_schema_privilege(oid, 'CREATE')
FROM pg_namespace WHERE nspname !~ '^pg_';

-- name: columns
WITH RECURSIVE typed AS (
    SELECT a.attnum, a.atttypid AS base, a.atttypmod AS modifier
    FROM pg_attribute AS a WHERE a.attrelid = CAST({quoted} AS regclass) AND a.attnum > 0
    UNION ALL
    SELECT attnum, t.typbasetype, t.typtypmod FROM typed JOIN pg_type AS t ON t.oid = base AND t.typtype = 'd'
)
SELECT a.attname, format_type(CASE t.typcategory WHEN 'E' THEN base ELSE a.atttypid END, a.atttypmod),
       CASE t.typcategory WHEN 'S' THEN 'varchar' WHEN 'E' THEN 'enum()' ELSE format_type(base, modifier) END,
       a.attgenerated <> '',
       t.typname IN ('citext', 'bpchar', 'numeric') OR NOT coalesce(c.collisdeterministic, true),
       coalesce(CAST(CAST(c.oid AS regcollation) AS TEXT), '')
FROM pg_attribute AS a
JOIN typed USING (attnum)
JOIN pg_type AS t ON t.oid = base AND t.typtype <> 'd'
LEFT JOIN pg_collation AS c ON c.oid = a.attcollation
WHERE a.attrelid = CAST({quoted} AS regclass) AND NOT a.attisdropped
ORDER BY a.attnum;

-- name: hazards
WITH RECURSIVE family AS (
    SELECT CAST(CAST({quoted} AS regclass) AS oid) AS oid
    UNION ALL
    SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
)
SELECT 'cascading_delete', CAST(CAST(conrelid AS regclass) AS TEXT) FROM pg_constraint
WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND confrelid IN (SELECT oid FROM family)
UNION
SELECT 'trigger', tgname FROM pg_trigger
WHERE NOT tgisinternal AND tgenabled <> 'D' AND tgrelid IN (SELECT oid FROM family)
UNION
SELECT 'row_security', CAST({name} AS TEXT) WHERE row_security_active(CAST({quoted} AS regclass))
UNION
SELECT 'deferred_trigger', tgname FROM pg_trigger
WHERE NOT tgisinternal AND tgenabled <> 'D' AND tgdeferrable AND tgrelid IN (SELECT oid FROM family)
UNION
SELECT 'no_replica_identity', pubname
FROM pg_class AS c
JOIN pg_publication_tables AS t ON t.tablename = c.relname AND to_regnamespace(quote_ident(t.schemaname)) = c.relnamespace
JOIN pg_publication USING (pubname)
WHERE c.oid IN (SELECT oid FROM family) AND (pubupdate OR pubdelete)
  AND c.relreplident <> 'f' AND NOT EXISTS (
      SELECT 1 FROM pg_index WHERE indrelid = c.oid AND (indisreplident OR (indisprimary AND c.relreplident = 'd'))
  )
UNION
SELECT 'inheriting_table', CAST(CAST(oid AS regclass) AS TEXT) FROM pg_class
WHERE oid IN (SELECT oid FROM family) AND oid <> CAST({quoted} AS regclass) AND NOT relispartition;

-- name: foreign_keys
SELECT n.nspname, c.relname,
       ARRAY(SELECT CAST(attname AS TEXT) FROM unnest(conkey) WITH ORDINALITY AS k (number, place)
             JOIN pg_attribute ON (attrelid, attnum) = (conrelid, number) ORDER BY place),
       ARRAY(SELECT CAST(attname AS TEXT) FROM unnest(confkey) WITH ORDINALITY AS k (number, place)
             JOIN pg_attribute ON (attrelid, attnum) = (confrelid, number) ORDER BY place)
FROM pg_constraint JOIN pg_class AS c ON c.oid = confrelid JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE contype = 'f' AND conrelid = CAST({quoted} AS regclass) AND NOT c.relispartition
  AND has_schema_privilege(n.oid, 'USAGE') AND NOT row_security_active(c.oid)
ORDER BY conname;

-- name: checks
SELECT ARRAY(SELECT CAST(attname AS TEXT) FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY(conkey))
FROM pg_constraint WHERE contype = 'c' AND conrelid = CAST({quoted} AS regclass);

-- name: keywords
SELECT word FROM pg_get_keywords() WHERE catcode <> 'U';

-- name: missing_privileges
-- What a run needs and this role lacks, each as a phrase. The target is the release, or the table to edit.
WITH target AS (
    SELECT n.oid AS schema, c.oid, c.relowner FROM pg_namespace AS n
    LEFT JOIN pg_class AS c ON c.relnamespace = n.oid AND c.relname = {name}
    WHERE n.nspname = {schema}
), private AS (
    SELECT oid FROM pg_namespace WHERE nspname = 'ppum'
)
SELECT 'TEMPORARY on the database' WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')
UNION ALL
SELECT 'CREATE on the database, or an empty schema ppum of its own'
WHERE NOT coalesce(
    (SELECT has_schema_privilege(oid, 'CREATE') FROM private), has_database_privilege(current_database(), 'CREATE')
)
UNION ALL
SELECT format('CREATE on the schema %s', CAST(schema AS regnamespace)) FROM target
WHERE oid IS NULL AND NOT has_schema_privilege(schema, 'CREATE')
UNION ALL
SELECT format('ownership of %s', CAST(oid AS regclass)) FROM target
WHERE NOT {in_place} AND NOT pg_has_role(relowner, 'USAGE')
UNION ALL
SELECT format('%s on %s', privilege, CAST(oid AS regclass))
FROM target, unnest(CAST({edits} AS TEXT[])) AS privilege
WHERE {in_place} AND NOT CASE WHEN privilege = 'DELETE' THEN has_table_privilege(oid, privilege)
                              ELSE has_any_column_privilege(oid, privilege) END;

-- name: publications
-- Those that send the ppum schema to another server, or will once it exists.
SELECT pubname FROM pg_publication AS p
WHERE puballtables OR EXISTS (SELECT 1 FROM pg_publication_tables AS t WHERE t.pubname = p.pubname AND schemaname = 'ppum')
ORDER BY 1;

-- name: database_files
-- Those that this process has open. The server's are its own.
SELECT '' WHERE false;
