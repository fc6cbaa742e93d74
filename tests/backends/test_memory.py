"""While a call works on a large DuckDB file, the engine's memory is bounded."""

import duckdb
import pytest

from ppum_sql import PpumError
from ppum_sql.backends import Access, duck
from ppum_sql.backends.text import trusted

LIMITS = "SELECT memory_limit, current_setting('memory_limit') FROM pragma_database_size()"


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(duck, "_MANY_ROWS", 99)
    monkeypatch.setattr(duck, "_MEMORY", 2**28)
    monkeypatch.setattr(duck, "_MEMORY_PER_THREAD", 1)
    with duckdb.connect("large.duckdb") as conn:
        yield conn.execute("CREATE TABLE t AS FROM range(100); CHECKPOINT")


def test_the_default_limit_is_lowered_and_comes_back_after_an_error(large):
    db, before = duck.Duck(large), large.sql(LIMITS).fetchall()[0][1]
    with db.transaction(Access.READ):
        assert db.one(trusted(LIMITS))[0].startswith("256")
    with pytest.raises(PpumError), db.transaction(Access.WRITE):
        db.all(trusted("SELECT error('no')"))
    ((real, shown),) = large.sql(LIMITS).fetchall()
    assert shown == before
    assert float(real.split()[0]) == pytest.approx(float(before.split()[0]), abs=0.2)


@pytest.mark.parametrize("setting", ["SET memory_limit = '1GiB'", "SET lock_configuration = true", "BEGIN"])
def test_the_users_own_choice_stays(large, setting):
    db, before = duck.Duck(large.execute(setting)), large.sql(LIMITS).fetchall()
    with db.transaction(Access.READ):
        assert db.all(trusted(LIMITS)) == before
    assert large.sql(LIMITS).fetchall() == before
