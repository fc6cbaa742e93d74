-- PostgreSQL's overrides of ../queries/runs.sql.

-- name: grants
-- The statements that take back what default privileges gave to other roles on the objects that this
-- transaction created. Closing the schema is not enough: pg_stats looks at table privileges only.
SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', object,
                       CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS TEXT) END)
FROM (
    SELECT 'SCHEMA ppum' AS object, nspowner AS owner, (aclexplode(nspacl)).grantee
    FROM pg_namespace WHERE nspname = 'ppum' AND {schema_is_new}
    UNION ALL
    SELECT format('TABLE ppum.%I', relname), relowner, (aclexplode(relacl)).grantee
    FROM pg_class
    WHERE relnamespace = CAST('ppum' AS regnamespace) AND (CAST({table} AS TEXT) IS NULL OR relname = {table})
) AS granted
WHERE grantee <> owner;

-- name: replica_identities
-- The statements without which a publication of all tables would forbid updates and deletes in the schema.
SELECT format('ALTER TABLE ppum.%I REPLICA IDENTITY FULL', relname) FROM pg_class
WHERE relnamespace = CAST('ppum' AS regnamespace) AND relkind = 'r' AND relreplident = 'd'
  AND relname !~ '^journal_' AND NOT relhasindex;

-- name: may_read
SELECT has_schema_privilege('ppum', 'USAGE');
