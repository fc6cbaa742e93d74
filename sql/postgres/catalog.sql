-- Looking up tables and columns in PostgreSQL. The outputs are described in ../duckdb/catalog.sql.

-- name: relations
SELECT current_database(), n.nspname, c.relname, c.relkind IN ('r', 'p'), obj_description(c.oid, 'pg_class'),
       array_position(current_schemas(true), n.nspname)
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT pg_is_other_temp_schema(n.oid)
  AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND (CAST({whole} AS TEXT) IS NULL
       OR lower(c.relname) IN (lower(CAST({whole} AS TEXT)), lower(CAST({last} AS TEXT))));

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
SELECT 'inheriting_table', CAST(CAST(oid AS regclass) AS TEXT) FROM pg_class
WHERE oid IN (SELECT oid FROM family) AND oid <> CAST({quoted} AS regclass) AND NOT relispartition;

-- name: keywords
SELECT word FROM pg_get_keywords() WHERE catcode <> 'U';

-- name: dependents
SELECT DISTINCT CAST(CAST(r.ev_class AS regclass) AS TEXT)
FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid AND d.classid = CAST('pg_rewrite' AS regclass)
WHERE d.refobjid = CAST({quoted} AS regclass);

-- name: grants
SELECT format('GRANT %s ON TABLE %s TO %s', a.privilege_type, CAST({quoted} AS TEXT),
              CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(a.grantee AS regrole) AS TEXT) END)
FROM pg_class AS c, aclexplode(c.relacl) AS a
WHERE c.oid = CAST(CAST({quoted} AS TEXT) AS regclass) AND a.grantee <> c.relowner;
