"""Failures and rivals leave either everything or nothing."""

import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import duckdb
import psycopg
import pytest

import ppum_sql
from ppum_sql import PpumError, Source
from tests import paper
from tests.statements import before_each_statement, everything, once_before

BD = [("B", "D")]


def sanitize(conn, **options):
    """Lowers one row and deletes another."""
    return ppum_sql.sanitize(conn, BD, 80, strategy="hhuif", cover=0, **options)


def still_high(db, table):
    return ("B", "D") in {pattern.items for pattern in ppum_sql.mine(db.conn, 80, source=Source(table))}


CALLS = {
    "release": sanitize,
    "in_place": lambda conn: sanitize(conn, in_place=True),
    "undo": ppum_sql.undo,
}


@pytest.mark.parametrize("call", CALLS)
def test_a_failure_at_every_statement(shop, call):
    if call != "in_place":
        sanitize(shop.conn, in_place=call == "undo")
    before, rows = everything(shop), shop.bag("transactions")
    for doomed in range(1, 500):

        def fail(number, _, doomed=doomed):
            if number == doomed:
                with suppress(duckdb.Error, psycopg.Error):  # aborts the transaction for real
                    shop.run("SELECT CAST('x' AS INTEGER)")
                raise PpumError("Injected.")

        try:
            with before_each_statement(fail) as seen:
                CALLS[call](shop.conn)
        except PpumError:
            assert shop.bag("transactions") == rows
            assert shop.tables() == list(before)
        else:
            break
        if doomed % 10 == 0 or "INSERT" in seen[-1]:
            assert everything(shop) == before
    assert doomed > len(seen) > 15
    assert everything(shop) != before


KILLED = """
import os, signal, sys
from tests.statements import once_before
from tests.run.test_all_or_nothing import sanitize
from tests.database import Database

with once_before("INSERT INTO ppum.edits", lambda: os.kill(os.getpid(), signal.SIGKILL)):
    sanitize(Database(*sys.argv[1:]).conn, in_place=True)
"""


def test_a_killed_process(shop):
    sanitize(shop.conn)
    before = everything(shop)
    shop.close()
    process = subprocess.run(
        [sys.executable, "-c", KILLED, shop.engine, shop.url], cwd=Path(__file__).parents[2]
    )
    assert process.returncode == -9
    shop.conn = shop.connect()
    assert everything(shop) == before


def test_a_cancelled_query(shop):
    before = everything(shop)
    endless = {
        "duckdb": "qty < (SELECT sum(hash(range)) FROM range(100000000000))",
        "postgres": "qty < (SELECT 99 FROM pg_sleep(60))",
    }
    cancel = threading.Timer(0.2, shop.conn.interrupt if shop.engine == "duckdb" else shop.conn.cancel_safe)
    with once_before("all_rows", cancel.start), pytest.raises(PpumError, match=r"(?i)interrupt|cancel"):
        sanitize(shop.conn, in_place=True, source=Source(where=endless[shop.engine]))
    assert everything(shop) == before


@pytest.mark.parametrize("moment", ["ppum_probes", 'UPDATE "', "INSERT INTO ppum.edits"])
def test_a_dropped_connection(shop, moment):
    before = everything(shop)
    conn = shop.connect()

    def drop():
        if shop.engine == "duckdb":
            conn.close()
        else:
            shop.rows("SELECT pg_terminate_backend($1, 5000)", conn.info.backend_pid)

    with once_before(moment, drop), pytest.raises(PpumError):
        sanitize(conn, in_place=True)
    assert everything(shop) == before


def test_ctrl_c(shop):
    before = everything(shop)

    def interrupt():
        raise KeyboardInterrupt

    with once_before("INSERT INTO ppum.edits", interrupt), pytest.raises(KeyboardInterrupt):
        sanitize(shop.conn, in_place=True)
    assert everything(shop) == before


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("earlier_runs", [0, 1])
def test_two_runs_at_once(shop, in_place, earlier_runs):
    for _ in range(earlier_runs):
        sanitize(shop.conn)
    start = threading.Barrier(2)

    def attempt(conn, sensitive):
        start.wait()
        with suppress(PpumError):
            return ppum_sql.sanitize(conn, sensitive, 60, in_place=in_place)

    with ThreadPoolExecutor(2) as pool:
        results = list(filter(None, pool.map(attempt, [shop.connect(), shop.connect()], [BD, [("C", "D")]])))
    assert len(results) in ({2} if shop.engine == "postgres" else {1, 2})
    assert len(ppum_sql.runs(shop.conn)) == earlier_runs + len(results)
    assert ppum_sql.verify(shop.conn)
    for _ in results * in_place:
        ppum_sql.undo(shop.conn)
    assert shop.bag("transactions") == Counter(paper.WITHOUT_E)


WRITES = [
    "INSERT INTO transactions VALUES (9, 'B', 50), (9, 'D', 50)",
    "UPDATE transactions SET qty = 50 WHERE item = 'D' AND tid = 2",
    "DELETE FROM transactions WHERE item = 'D' AND tid = 3",
]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("nested", [False, True])
def test_a_release_is_of_one_moment(shop, write, nested):
    sanitize(shop.conn, into="undisturbed")
    conn = shop.connect()
    if nested and shop.engine == "postgres":
        conn.execute("BEGIN")
    with once_before("ppum_probes", lambda: shop.run(write)):
        result = sanitize(conn)
    conn.commit()
    assert shop.bag(result.table) == shop.bag("undisturbed")
    assert shop.bag("transactions") != Counter(paper.WITHOUT_E)


@pytest.mark.parametrize("write", WRITES)
def test_duckdb_notices_a_writer_in_place(duck, write):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    duck.run("CREATE TABLE expected AS FROM transactions; " + write.replace("transactions", "expected"))
    with once_before("ppum_probes", lambda: duck.run(write)), pytest.raises(PpumError):
        sanitize(duck.connect(), in_place=True)
    assert duck.bag("transactions") == duck.bag("expected")


def test_duckdb_does_not_delete_a_row_that_is_being_updated(duck):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    duck.conn.begin()
    duck.run(WRITES[1])
    with pytest.raises(PpumError, match="onflict"):
        sanitize(duck.connect(), in_place=True)
    duck.conn.commit()
    assert duck.value("SELECT max(qty) FROM transactions") == 50


def test_duckdb_row_ids_survive_a_checkpoint(duck):
    duck.shop([], paper.PROFITS)
    duck.run("INSERT INTO transactions SELECT -1, 'A', 1 FROM range(300000); CHECKPOINT")
    duck.insert("transactions", paper.WITHOUT_E)
    duck.run("DELETE FROM transactions WHERE tid < 0")

    def checkpoint():
        with suppress(duckdb.TransactionException):
            duck.run("CHECKPOINT")

    with once_before("siblings", checkpoint):
        sanitize(duck.connect(), in_place=True)
    assert not still_high(duck, "transactions")


@pytest.mark.parametrize("write", WRITES)
def test_postgres_locks_writers_out_in_place(pg, write):
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    pg.run("SET lock_timeout = '50ms'")

    def try_to_write():
        assert pg.value("SELECT count(*) FROM transactions") == len(paper.WITHOUT_E)
        with pytest.raises(psycopg.errors.LockNotAvailable):
            pg.run(write)

    with once_before("all_rows", try_to_write):
        sanitize(pg.connect(), in_place=True)
    assert not still_high(pg, "transactions")


def test_postgres_waits_for_a_writer_and_hides_its_rows_too(pg):
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    writer = pg.connect(autocommit=False)
    writer.execute(WRITES[0])
    with once_before("LOCK TABLE", threading.Timer(0.1, writer.commit).start):
        result = sanitize(pg.conn, in_place=True)
    assert 9 in {edit.tid for edit in result.edits}
    assert not still_high(pg, "transactions")
