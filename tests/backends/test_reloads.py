"""A table that another connection replaces during a call is read whole, or the call is refused."""

import threading
import time
from contextlib import contextmanager

import psycopg
import pytest

import ppum_sql
from ppum_sql import PpumError, Source
from tests import paper

ACD = [("A", "C", "D")]
RELOADS = {
    "table": "TRUNCATE transactions; INSERT INTO transactions TABLE spare",
    "partition": "TRUNCATE late; INSERT INTO late SELECT * FROM spare WHERE tid > 2",
    "rewrite": "ALTER TABLE profits ALTER profit TYPE BIGINT",
    "swap": "DROP TABLE transactions; CREATE TABLE transactions AS TABLE spare",
    "new partition": "DROP TABLE late; CREATE TABLE late AS SELECT * FROM spare WHERE tid > 2;"
    " ALTER TABLE transactions ATTACH PARTITION late DEFAULT",
}


@pytest.fixture
def parted(pg_shop):
    pg_shop.run(
        "ALTER TABLE transactions RENAME TO spare;"
        "CREATE TABLE transactions (LIKE spare) PARTITION BY LIST (tid);"
        "CREATE TABLE early PARTITION OF transactions FOR VALUES IN (1, 2);"
        "CREATE TABLE late PARTITION OF transactions DEFAULT; INSERT INTO transactions TABLE spare"
    )
    return pg_shop


@contextmanager
def reloading(db, statements):
    """Commit the statements once the block waits for them."""
    other = db.connect(autocommit=False)
    other.execute(statements)

    def commit():
        for _ in range(1000):
            if other.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall():
                break
            time.sleep(0.01)
        other.commit()

    thread = threading.Thread(target=commit)
    thread.start()
    try:
        yield
    finally:
        thread.join()


@pytest.mark.parametrize("reload", RELOADS)
def test_every_call_sees_all_rows(parted, reload):
    expected = ppum_sql.sanitize(parted.conn, ACD, 80, dry_run=True)
    with reloading(parted, RELOADS[reload]):
        result = ppum_sql.sanitize(parted.conn, (secret for secret in ACD), 80)
    assert result.edits == expected.edits
    assert (
        parted.value("SELECT count(*) FROM transactions_sanitized")
        == len(paper.WITHOUT_E) - result.rows_deleted
    )
    if reload != "rewrite":
        with reloading(parted, RELOADS[reload]):
            assert not ppum_sql.verify(parted.conn, table="transactions")
    with reloading(parted, RELOADS[reload].replace("BIGINT", "INTEGER")):
        assert len(ppum_sql.mine(parted.conn, 40)) == 10
    with reloading(parted, RELOADS[reload]):
        assert ppum_sql.check(parted.conn, ACD, 80) == []


def test_a_table_behind_a_view_or_in_a_predicate_is_seen_whole(parted):
    parted.run("CREATE VIEW sales AS TABLE transactions")
    for source in (Source("sales"), Source("spare", where="tid IN (SELECT tid FROM transactions)")):
        with reloading(parted, RELOADS["table"]):
            assert len(ppum_sql.mine(parted.conn, 40, source=source)) == 10


def test_the_callers_own_snapshot_cannot_be_renewed(parted):
    conn = parted.connect(autocommit=False)
    conn.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    conn.execute("SELECT 1")
    parted.run(RELOADS["table"])
    with pytest.raises(PpumError, match=r"emptied or replaced public\.(early|late)"):
        ppum_sql.mine(conn, 40)
