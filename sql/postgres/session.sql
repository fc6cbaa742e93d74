-- Statements that the PostgreSQL back end runs for itself.

-- name: snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;

-- name: see_commits
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- name: abilities
-- Output: whether statements share a snapshot, and whether temporary tables can be created.
SELECT current_setting('transaction_isolation') IN ('repeatable read', 'serializable'),
       current_setting('transaction_read_only') = 'off'
       AND has_database_privilege(current_database(), 'TEMPORARY');

-- name: take_turn
-- The key spells "ppum".
SELECT pg_try_advisory_xact_lock(1886418285);

-- name: wait_for_turn
SELECT pg_advisory_xact_lock(1886418285);

-- name: adjust_settings
-- Hidden rows become an error, and values and types print the same way in every session. The session is idle
-- while Python plans. Staged arrays have no statistics, so only hash joins are safe. Hash tables get at least
-- 512 MB, but a sort is quicker in runs that fit the processor's cache. The default price of a row from a
-- parallel worker, ten times that of reading it, would keep most joins serial.
-- Output: name, old value, new value.
WITH old AS MATERIALIZED (
    SELECT name, value, current_setting(name) AS was
    FROM (VALUES
        ('row_security', 'off'), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'),
        ('extra_float_digits', '1'), ('bytea_output', 'hex'), ('jit', 'off'),
        ('array_nulls', 'on'), ('quote_all_identifiers', 'off'),
        ('idle_in_transaction_session_timeout', '0'), ('default_statistics_target', '10'),
        ('enable_nestloop', 'off'), ('enable_mergejoin', 'off'),
        ('work_mem', '32MB'), ('parallel_tuple_cost', '0.02'),
        ('hash_mem_multiplier', CAST(least(greatest(pg_size_bytes(current_setting('work_mem')) / 16777216, 16), 1000) AS TEXT))
    ) AS wanted (name, value)
)
SELECT name, was, set_config(name, value, true) FROM old;

-- name: restore_settings
-- A local setting outlives a released savepoint.
SELECT set_config(name, value, true)
FROM unnest(CAST({names} AS TEXT[]), CAST({values} AS TEXT[])) AS saved (name, value);

-- name: replaced_tables
-- The tables that this transaction has read and that differ from what its snapshot knows of them. The
-- functions read the catalog as it is now, whereas pg_class is read through the snapshot.
SELECT DISTINCT now.identity
FROM pg_locks AS l
CROSS JOIN LATERAL pg_identify_object(CAST('pg_class' AS regclass), l.relation, 0) AS now
LEFT JOIN pg_class AS c ON c.oid = l.relation
LEFT JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.relation >= 16384
  AND now.type IN ('table', 'materialized view')
  AND (c.oid IS NULL OR c.relfilenode <> pg_relation_filenode(l.relation)
       OR now.name <> quote_ident(c.relname) OR now.schema <> quote_ident(n.nspname)
       OR c.relispartition <> coalesce(pg_partition_root(l.relation) <> l.relation, false));

-- name: lock
LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE;

-- name: work_place
-- Our schema, once it is installed, if the role may create tables there; and a number that no other session has.
SELECT n.nspname, pg_backend_pid() FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE n.nspname = 'ppum' AND c.relname = 'handed_baskets'
  AND has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE');

-- name: create_unlogged
CREATE UNLOGGED TABLE {table} AS {query};

-- name: analyze
ANALYZE {table};

-- name: index
CREATE INDEX ON {table} ({column});

-- name: staged
(SELECT * FROM unnest({arrays}) AS ppum_staged ({names}));

-- name: send_int32
int4send(CAST({column} AS INTEGER))

-- name: send_two_int32
int8send(CAST(CAST({column} AS INTEGER) AS BIGINT) << 32 | (CAST({low} AS INTEGER) & 4294967295))

-- name: send_int64
int8send(CAST({column} AS BIGINT))

-- name: send_key
-- No encoding puts a zero byte in text.
, string_agg(textsend(CAST({column} AS TEXT)), decode('00', 'hex'))

-- name: block
-- One part of the rows, packed into one value: the driver then makes no Python object per row. The parts are
-- a power of two.
SELECT string_agg({packed}, '') {keys} FROM ({query}) AS ppum_result
WHERE {parts} = 1 OR {hash}(CAST({first} AS {type})) & ({parts} - 1) = {part};

-- name: blocks
-- All the parts in one scan. The planner sorts the rows for it, which takes longer than a few scans.
SELECT string_agg({packed}, '') {keys}
FROM (SELECT *, row_number() OVER () / {size} AS ppum_block FROM ({query}) AS ppum_rows) AS ppum_result
GROUP BY ppum_block;

-- name: commit_mark
-- Differs between two calls if any transaction has ended between them.
SELECT CAST(pg_current_snapshot() AS TEXT);

-- name: fire_deferred
SET CONSTRAINTS ALL IMMEDIATE;

-- name: standpoint
-- What decides which tables a session sees. This and the next statement go to the driver as they are.
SELECT current_setting('role'), current_setting('search_path');

-- name: take_standpoint
SELECT set_config('role', %s, false), set_config('search_path', %s, false);
