"""Every kind of connection: SQLAlchemy's, URLs and paths, and the result that stands for one."""

import dataclasses
import pickle
import subprocess
import sys
import traceback
from pathlib import Path
from urllib.parse import urlencode

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.orm import Session

import ppum_sql
from ppum_sql import PpumError, Source
from tests import grocery, paper
from tests.statements import everything

ACD = [("A", "C", "D")]


def url_of(db, driver="psycopg"):
    if db.engine == "duckdb":
        return f"duckdb:///{db.url}"
    return f"postgresql+{driver}:///?{urlencode(conninfo_to_dict(db.url))}"


@pytest.fixture
def engine_for():
    engines = []

    def create(db, driver="psycopg", **options):
        if (
            db.engine == "duckdb"
        ):  # the dialect opens its file with settings that no other connection may lack
            db.close()
        engines.append(sa.create_engine(url_of(db, driver), **options))
        if db.engine == "duckdb":
            db.conn = engines[-1].raw_connection().execute("SELECT 1").cursor()
        return engines[-1]

    yield create
    for engine in engines:
        engine.dispose()


def test_the_same_rows_give_the_same_release_through_every_kind_of_connection(duck, pg, engine_for):
    def release(conn, source=grocery.SOURCE, **options):
        result = ppum_sql.sanitize(conn, grocery.SECRETS, grocery.THRESHOLD, source=source, **options)
        return result.edits, [result.to_arrow(role) for role in (None, "baskets", "items")]

    for db in (duck, pg):
        grocery.open_shop(db)
    tables = {name: duck.conn.table(name).to_arrow_table() for name in grocery.TABLES}
    lazy = {name: pl.from_arrow(table).lazy() for name, table in tables.items()}
    with_frames = grocery.source(
        baskets=dataclasses.replace(grocery.SOURCE.baskets, table=lazy["orders"]),
        items=dataclasses.replace(grocery.SOURCE.items, table=tables["products"]),
    )
    expected = release(duck.conn)
    found = {"psycopg": release(pg.conn), "dry": release(pg.conn, dry_run=True)}
    found["frames beside tables"] = release(pg.conn, with_frames)
    found["Arrow"] = release(tables)
    found["polars"] = release(lazy["order_lines"], with_frames)
    found["path"] = release(Path(duck.url))
    found["URL"] = release(url_of(pg))
    found["psycopg2 engine"] = release(engine_for(pg, "psycopg2"))
    found["DuckDB engine"] = release(engine_for(duck))
    with Session(engine_for(pg)) as session, session.begin():
        found["session"] = release(session)
    assert expected[0]
    assert [kind for kind, got in found.items() if got != expected] == []
    edits, from_pandas = release({name: table.to_pandas() for name, table in tables.items()})
    assert edits == expected[0]  # pandas keeps no decimal's width, so only the values are equal
    assert [table.to_pylist() for table in from_pandas] == [table.to_pylist() for table in expected[1]]


@pytest.mark.parametrize("in_place", [False, True])
def test_a_rollback_undoes_a_run_that_was_the_first_call(shop, engine_for, in_place):
    engine = engine_for(shop)
    before = everything(shop)
    with engine.connect() as conn, conn.begin() as transaction:
        result = ppum_sql.sanitize(conn, ACD, 40, in_place=in_place)
        assert not result.committed
        assert ppum_sql.verify(conn)
        transaction.rollback()
    assert everything(shop) == before
    with engine.begin() as conn:
        later = ppum_sql.sanitize(conn, ACD, 70, in_place=in_place)
    assert len(later.to_arrow()) == shop.value(f"SELECT count(*) FROM {later.table}")
    with pytest.raises(PpumError, match="rolled back"):
        result.to_arrow()


def test_without_a_transaction_a_run_commits_and_keeps_no_connection(shop, engine_for):
    engine = engine_for(shop)
    held = engine.pool.checkedout()
    with engine.connect() as conn, Session(engine) as session:
        assert all(ppum_sql.sanitize(given, ACD, 40).committed for given in (engine, conn, session))
        assert not conn.in_transaction()
    assert shop.value("SELECT count(*) FROM ppum.runs") == 3
    assert engine.pool.checkedout() == held


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_transaction_that_a_listener_left_open_does_not_swallow_the_run(pg_shop, engine_for, driver):
    engine = engine_for(pg_shop, driver)
    sa.event.listen(engine, "checkout", lambda conn, *_: conn.cursor().execute("SET work_mem = '8MB'"))
    assert ppum_sql.sanitize(engine, ACD, 40).committed
    assert len(ppum_sql.runs(pg_shop.conn)) == 1


def test_a_failure_in_a_duckdb_transaction_leaves_nothing_to_commit(duck, engine_for):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    with engine_for(duck).connect() as conn:
        conn.exec_driver_sql("UPDATE transactions SET qty = qty + 1")
        with pytest.raises(PpumError, match=r"Commit before editing in place.*was rolled back"):
            ppum_sql.sanitize(conn, ACD, 40, in_place=True)
        assert not conn.in_transaction()
        conn.commit()
    assert sorted(duck.bag("transactions")) == paper.WITHOUT_E


def test_psycopg2_lends_its_search_path_but_not_its_transaction(pg, engine_for):
    pg.run("CREATE SCHEMA shop; SET search_path = shop")
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    with engine_for(pg, "psycopg2").connect() as conn:
        conn.exec_driver_sql("SET search_path = shop")
        with pytest.raises(PpumError, match=r"postgresql\+psycopg://"):
            ppum_sql.sanitize(conn, ACD, 40)
        conn.commit()
        assert len(ppum_sql.mine(conn, 40)) == 10


def test_another_dialect_is_refused_with_the_fix():
    with pytest.raises(PpumError, match=r"sqlite\+pysqlite is not supported.*postgresql\+psycopg://"):
        ppum_sql.mine(sa.create_engine("sqlite://"), 40)


def test_every_function_takes_a_url_and_closes_what_it_opened(shop):
    url = url_of(shop)
    Path("more.csv").write_text("tid,item,qty\n9,A,1\n")
    shop.close()
    assert ppum_sql.load(url, "more.csv", append=True).rows == 1
    ppum_sql.mine(sa.make_url(url), 80).to_table("best")
    assert ppum_sql.check(url, ACD, 40) == []
    assert ppum_sql.sanitize(url, "best", 80, in_place=True).committed
    assert ppum_sql.audit(url)
    assert ppum_sql.verify(url)
    assert ppum_sql.report(url, "r.html").ok
    assert ppum_sql.export(url, "r.csv").committed
    assert ppum_sql.undo(url).undone
    assert ppum_sql.purge(url, 1).purged
    assert len(ppum_sql.runs(url)) == 1
    if shop.engine == "duckdb":  # which refuses this while the process has the file open for writing
        shop.connect(read_only=True)
    else:
        shop.conn = shop.connect()
        ours = "pg_stat_activity WHERE application_name = 'ppum-sql' AND datname = current_database()"
        shop.run("SELECT pg_sleep(0.1)")
        assert shop.value(f"SELECT count(*) FROM {ours}") == 0


@pytest.mark.parametrize(
    "given", ["shpo.duckdb", Path("shpo.duckdb"), "duckdb:///shpo.duckdb", ":memory:", ""]
)
def test_only_load_creates_a_database(given):
    for call in (ppum_sql.runs, lambda conn: ppum_sql.sanitize(conn, ACD, 40)):
        with pytest.raises(PpumError) as raised:
            call(given)
        assert raised.value.code == "bad_connection"
        assert "--db" not in str(raised.value)
    assert list(Path().iterdir()) == []


def test_a_new_file_has_the_storage_format_of_the_oldest_duckdb():
    Path("sales.csv").write_text("tid,item,qty,profit\n1,A,2,3\n1,B,1,1\n")
    ppum_sql.load("shop.duckdb", "sales.csv")
    ppum_sql.sanitize("shop.duckdb", [("A", "B")], 7, source=Source(profits=None))
    with duckdb.connect("shop.duckdb") as conn:
        (tags,) = conn.execute("SELECT tags FROM duckdb_databases() WHERE path IS NOT NULL").fetchone()
    assert tags["storage_version"].startswith("v1.4.")


def test_no_password_is_shown_or_stored(pg_shop):
    url = url_of(pg_shop) + "&password=sesame"
    result = ppum_sql.sanitize(url, ACD, 40)
    shown = [
        repr(result),
        repr(result.maker),
        dataclasses.asdict(result),
        pickle.dumps(result),
        everything(pg_shop),
    ]
    missing = url + "&dbname=nowhere"
    for given in (
        missing,
        sa.create_engine(missing.replace("dbname=ppum", "application_name=")),
        "md:?token=sesame",
    ):
        with pytest.raises(PpumError) as raised:
            ppum_sql.runs(given)
        shown += traceback.format_exception(raised.value)
    assert "sesame" not in str(shown)
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_result_stands_for_its_database_and_its_run(shop):
    first = ppum_sql.sanitize(Path(shop.url) if shop.engine == "duckdb" else shop.url, ACD, 40, into="one")
    ppum_sql.sanitize(first, ACD, 70, into="two")
    assert ppum_sql.audit(first).run_id == ppum_sql.verify(first).run_id == 1
    assert ppum_sql.verify(first, run_id=2).target == "two"
    assert pq.read_table(ppum_sql.export(first, "r.parquet").path).to_pylist() == first.to_arrow().to_pylist()
    with pytest.raises(PpumError, match="dry run"):
        ppum_sql.export(ppum_sql.sanitize(shop.conn, ACD, 40, dry_run=True), "dry.parquet")


def test_no_optional_package_is_imported():
    program = (
        "import sys; sys.modules.update(pandas=None, polars=None, sqlalchemy=None); import ppum_sql;"
        "open('a.csv', 'w').write('tid,item\\n1,A\\n'); print(ppum_sql.load('a.duckdb', 'a.csv').rows)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "1\n"
