import json
import os
import signal
import uuid
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo

from ppum_sql.cli import cli
from ppum_sql.cli.shell import run
from tests import paper
from tests.database import Database
from tests.servers import NoServerError, postgres_server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored


@pytest.fixture(scope="session")
def postgres_dsn():
    with ExitStack() as stack:
        try:
            dsn = stack.enter_context(postgres_server())
        except NoServerError as reason:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))
        yield dsn


@contextmanager
def _empty(engine, request):
    with ExitStack() as stack:
        if engine == "duckdb":
            url = str(request.getfixturevalue("tmp_path_factory").mktemp("duckdb") / "test.duckdb")
        else:
            dsn = request.getfixturevalue("postgres_dsn")
            name = f"ppum_test_{uuid.uuid4().hex}"
            admin = stack.enter_context(psycopg.connect(dsn, autocommit=True))
            admin.execute(f"CREATE DATABASE {name}")
            stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
            url = make_conninfo(dsn, dbname=name)
        database = Database(engine, url)
        stack.callback(database.close)
        yield database


@pytest.fixture(params=["duckdb", "postgres"])
def db(request):
    """An empty database, once on each engine."""
    with _empty(request.param, request) as database:
        yield database


@pytest.fixture
def duck(request):
    with _empty("duckdb", request) as database:
        yield database


@pytest.fixture
def pg(request):
    with _empty("postgres", request) as database:
        yield database


@pytest.fixture
def shop(db):
    """The paper's baskets, without the item that it gives no profit."""
    db.shop(paper.WITHOUT_E, paper.PROFITS)
    return db


@pytest.fixture
def pg_shop(pg):
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    return pg


@pytest.fixture
def roles(pg):
    """Connections of an ordinary owner and of a stranger, under generous default privileges."""
    owner, stranger = (f"{name}_{uuid.uuid4().hex}" for name in ("owner", "stranger"))
    database = pg.conn.info.dbname
    pg.run(
        f"CREATE ROLE {owner}; CREATE ROLE {stranger}; GRANT CREATE ON DATABASE {database} TO {owner};"
        f"GRANT ALL ON SCHEMA public TO {owner};"
        f"ALTER DEFAULT PRIVILEGES FOR ROLE {owner} GRANT USAGE ON SCHEMAS TO PUBLIC;"
        f"ALTER DEFAULT PRIVILEGES FOR ROLE {owner} GRANT SELECT ON TABLES TO {stranger}"
    )
    conns = [pg.connect(options=f"-c role={role}") for role in (owner, stranger)]
    yield conns
    for conn in conns:
        conn.close()
    pg.run(f"DROP OWNED BY {stranger}; DROP OWNED BY {owner} CASCADE; DROP ROLE {owner}, {stranger}")


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PPUM_DB", raising=False)


@pytest.fixture
def ppum(capsys):
    """Run a command line in this process, on a test's database if one is given."""

    def command(*arguments, db=None):
        if db:
            db.close()
        code = run(cli, [*map(str, arguments), *(["--db", db.url] if db else [])])
        if db:
            db.conn = db.connect()
        return Ran(code, *capsys.readouterr())

    return command
