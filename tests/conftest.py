import os
import uuid
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo

from tests import paper
from tests.database import Database
from tests.servers import NoServerError, postgres_server

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
