"""What a release has stored must open in every later one."""

import hashlib

import ppum_sql
from ppum_sql.backends.text import SQL_HOME, script
from ppum_sql.records import schema

RELEASED = {"001.sql": "da8aa04e490fa2ec"}
DIGESTS = {"duckdb": "20103679132117964044", "postgres": "22333325916273199187"}


def test_released_schema_files_never_change():
    for name, expected in RELEASED.items():
        words = [statement.render()[0].split() for statement in script(SQL_HOME / "schema" / name)]
        assert hashlib.sha256(repr(words).encode()).hexdigest()[:16] == expected


def test_the_digest_of_a_release_never_changes(shop):
    ppum_sql.sanitize(shop.conn, [("A",)], 1000)
    assert shop.value("SELECT release_digest FROM ppum.runs") == DIGESTS[shop.engine]


def test_the_digest_of_an_export_never_changes_and_is_the_same_in_every_format(shop):
    ppum_sql.sanitize(shop.conn, [("A",)], 1000)
    for name in ("r.csv", "r.parquet", "r.duckdb", "r/"):
        ppum_sql.export(shop.conn, name)
    assert shop.rows("SELECT DISTINCT left(digest, 16) FROM ppum.exports") == [("17dd352944651c6d",)]


def test_a_migration_keeps_the_runs_and_their_journals(shop, tmp_path, monkeypatch):
    original = shop.bag("transactions")
    ppum_sql.sanitize(shop.conn, [("A", "C", "D")], 40, in_place=True)
    changes = shop.rows("SELECT * FROM ppum.changes")
    (tmp_path / "next.sql").write_text("CREATE TABLE ppum.later (x INTEGER);")
    monkeypatch.setattr(schema, "_MIGRATIONS", [*schema._MIGRATIONS, tmp_path / "next.sql"])
    monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)
    ppum_sql.undo(shop.conn)
    assert shop.value("SELECT version FROM ppum.version") == schema.VERSION
    assert shop.rows("SELECT * FROM ppum.changes") == changes
    assert shop.bag("transactions") == original


def test_an_empty_schema_is_adopted(shop):
    shop.run("CREATE SCHEMA ppum")
    assert ppum_sql.runs(shop.conn) == []
    assert ppum_sql.sanitize(shop.conn, [("A", "C", "D")], 40).run_id == 1
