"""Good manners on the caller's connection."""

import time

import psycopg
import pytest
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row
from psycopg.types.numeric import FloatLoader

import ppum_sql
from ppum_sql import PpumError, Source
from tests import paper
from tests.statements import everything, once_before

ACD = [("A", "C", "D")]
SETTINGS = "SELECT name, setting FROM pg_settings ORDER BY name"


def test_reading_needs_no_write_access(shop):
    expected = ppum_sql.sanitize(shop.conn, ACD, 40)
    before = everything(shop)
    if shop.engine == "duckdb":
        shop.close()
        shop.conn = shop.connect(read_only=True)
    else:
        shop.run("SET default_transaction_read_only = on")
    assert len(ppum_sql.mine(shop.conn, 40)) == 10
    assert ppum_sql.check(shop.conn, ACD, 40) == []
    for in_place in (False, True):
        dry = ppum_sql.sanitize(shop.conn, ACD, 40, dry_run=True, in_place=in_place)
        assert (dry.edits, dry.misses_cost, dry.sensitive) == (
            expected.edits,
            expected.misses_cost,
            expected.sensitive,
        )
        assert (dry.run_id, dry.committed) == (None, False)
    with pytest.raises(PpumError, match="read-only"):
        ppum_sql.sanitize(shop.conn, ACD, 40)
    assert everything(shop) == before


def test_nothing_temporary_is_left(shop):
    ppum_sql.mine(shop.conn, 40)
    ppum_sql.sanitize(shop.conn, ACD, 40, dry_run=True)
    assert len(shop.tables()) == 2
    ppum_sql.sanitize(shop.conn, ACD, 40, in_place=True)
    ppum_sql.undo(shop.conn)
    assert [name for schema, name in shop.tables() if schema != "ppum"] == ["profits", "transactions"]


def test_an_open_duckdb_transaction_is_read_but_never_written_or_aborted(duck):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    duck.conn.begin()
    duck.insert("transactions", [(5, "A", 100)])
    assert next(iter(ppum_sql.mine(duck.conn, 40))).items == ("A",)
    assert ppum_sql.sanitize(duck.conn, ACD, 40, dry_run=True).edits
    for source in (Source("nowhere"), Source(qty="nothing"), Source(where="nothing > 1"), Source(where="(")):
        with pytest.raises(PpumError):
            ppum_sql.mine(duck.conn, 40, source=source)
    with pytest.raises(PpumError, match="Commit or roll back"):
        ppum_sql.sanitize(duck.conn, ACD, 40)
    duck.conn.commit()
    assert duck.value("SELECT max(qty) FROM transactions") == 100
    assert len(duck.tables()) == 2


def test_duckdb_settings_do_not_change_the_release(duck):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    ppum_sql.sanitize(duck.conn, ACD, 40, into="plain")
    duck.run("SET default_order = 'DESC'; SET integer_division = true; SET preserve_insertion_order = false")
    ppum_sql.sanitize(duck.conn, ACD, 40, into="odd")
    duck.run("RESET preserve_insertion_order")
    assert duck.rows("SELECT * FROM odd") == duck.rows("SELECT * FROM plain")


def test_a_source_in_another_attached_database(duck, tmp_path):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    duck.run(f"ATTACH '{tmp_path / 'other.duckdb'}' AS other; CREATE TABLE other.sales AS FROM transactions")
    result = ppum_sql.sanitize(duck.conn, ACD, 80, source=Source("other.sales"), cover=0)
    assert duck.value(f"SELECT sum(qty) FROM {result.table}") == duck.value(
        "SELECT sum(qty) - 1 FROM other.sales"
    )


def test_factories_and_autocommit_are_left_as_found(pg_shop):
    conn = pg_shop.connect(autocommit=False, row_factory=dict_row, cursor_factory=psycopg.ClientCursor)
    assert len(ppum_sql.mine(conn, 40)) == 10
    assert ppum_sql.sanitize(conn, ACD, 40).committed
    assert (conn.autocommit, conn.row_factory) == (False, dict_row)
    assert conn.info.transaction_status == TransactionStatus.IDLE
    assert pg_shop.value("SELECT count(*) FROM pg_locks WHERE pid = $1", conn.info.backend_pid) == 0


@pytest.mark.parametrize("in_place", [False, True])
def test_inside_a_postgres_transaction_a_run_is_a_savepoint(pg_shop, in_place):
    before = everything(pg_shop)
    conn = pg_shop.connect(autocommit=False)
    conn.execute("SET LOCAL DateStyle = 'German'; INSERT INTO transactions VALUES (5, 'A', 100)")
    ppum_sql.mine(conn, 40)
    settings = conn.execute(SETTINGS).fetchall()
    with pytest.raises(PpumError, match="division by zero"):
        ppum_sql.sanitize(conn, ACD, 40, source=Source(where="1 / (qty - 100) = 0"), in_place=in_place)
    assert not ppum_sql.sanitize(conn, ACD, 40, in_place=in_place).committed
    assert conn.execute(SETTINGS).fetchall() == settings
    assert conn.execute("SELECT total_before FROM ppum.metrics").fetchall() == [(710,)]
    assert conn.execute("SELECT relname FROM pg_class WHERE relpersistence = 't'").fetchall() == []
    conn.rollback()
    assert everything(pg_shop) == before


def test_an_old_snapshot_may_not_edit_in_place(pg_shop):
    conn = pg_shop.connect(autocommit=False)
    conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    assert ppum_sql.sanitize(conn, ACD, 70, in_place=True).committed
    conn.execute("SELECT 1")
    with pytest.raises(PpumError, match="snapshot"):
        ppum_sql.sanitize(conn, ACD, 40, in_place=True)


def test_mining_without_a_snapshot_notices_a_writer(pg_shop):
    conn = pg_shop.connect(autocommit=False)
    conn.execute("SELECT 1")
    change = once_before("AS basket", lambda: pg_shop.run("UPDATE transactions SET qty = qty + 1"))
    with change, pytest.raises(PpumError, match="changed the table"):
        ppum_sql.mine(conn, 40)


def test_a_session_may_be_idle_while_python_plans(pg_shop):
    pg_shop.run("SET idle_in_transaction_session_timeout = 500")
    with once_before("DELETE FROM", lambda: time.sleep(0.8)):
        assert ppum_sql.sanitize(pg_shop.conn, ACD, 40).committed
    assert pg_shop.value("SHOW idle_in_transaction_session_timeout") == "500ms"


def test_the_callers_adapters_and_settings_change_no_figure(pg):
    profits = {item: profit / 7 for item, profit in paper.PROFITS.items()}
    pg.shop(paper.WITHOUT_E, profits, profit="DOUBLE PRECISION")
    expected = ppum_sql.sanitize(pg.conn, ACD, "20%", dry_run=True)
    pg.conn.adapters.register_loader("numeric", FloatLoader)
    pg.run("SET array_nulls = off; SET quote_all_identifiers = on")
    result = ppum_sql.sanitize(pg.conn, ACD, "20%")
    assert (result.edits, result.sensitive) == (expected.edits, expected.sensitive)
    assert pg.value("SELECT count(label) FROM ppum.items") == 0
    assert isinstance(pg.value("SELECT 1.5"), float)


def test_a_connection_lost_during_commit_leaves_the_outcome_open(pg_shop):
    conn = pg_shop.connect()
    ppum_sql.sanitize(conn, ACD, 40)
    pg_shop.run(
        "CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS"
        " 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); RETURN NULL; END';"
        "CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON ppum.runs DEFERRABLE INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION hang_up()"
    )
    with pytest.raises(PpumError, match=r"outcome is unknown.*`runs`") as raised:
        ppum_sql.sanitize(conn, ACD, 50)
    assert raised.value.code == "commit_unknown"
    assert "Nothing was changed" not in str(raised.value)


def test_a_publication_of_all_tables_is_no_obstacle_but_is_named(pg_shop):
    pg_shop.run("CREATE PUBLICATION everything FOR ALL TABLES")
    for _ in range(2):
        (warning,) = ppum_sql.sanitize(pg_shop.conn, ACD, 40).findings
    assert (warning.code, warning.severity) == ("secrets_replicated", "warning")
    assert "everything" in warning.message
    assert ppum_sql.purge(pg_shop.conn, 1).purged
    assert "no_replica_identity" in [f.code for f in ppum_sql.check(pg_shop.conn, ACD, 40, in_place=True)]
    pg_shop.run("ALTER TABLE transactions ADD PRIMARY KEY (tid, item)")
    assert ppum_sql.sanitize(pg_shop.conn, ACD, 40, in_place=True).edits
    assert ppum_sql.undo(pg_shop.conn).undone
    assert ppum_sql.export(pg_shop.conn, "r.csv").run_id == 2


def test_a_role_that_may_create_nothing_in_the_schema_can_still_export(pg, roles):
    owner, _ = roles
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    role = owner.execute("SELECT current_user").fetchone()[0]
    pg.run(f"GRANT SELECT ON transactions, profits TO {role}")
    ppum_sql.sanitize(owner, [("A", "C", "D")], 40)
    tables = pg.tables()
    assert not [name for _, name in tables if name.startswith("ppum_work")]
    pg.run(f"REVOKE CREATE ON SCHEMA ppum FROM {role}")
    assert ppum_sql.export(owner, "out.csv").rows == pg.value("SELECT count(*) FROM transactions_sanitized")
    assert pg.tables() == tables
