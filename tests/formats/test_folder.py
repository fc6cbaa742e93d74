"""A release of several tables as a folder or a DuckDB file: all of it or none, and nothing of the user's lost."""

import hashlib
import json
from pathlib import Path

import pytest

import ppum_sql
from ppum_sql import PpumError
from tests import grocery
from tests.database import Database
from tests.grocery import SECRETS, SOURCE, TABLES, THRESHOLD

RELEASED = [f"{table}_sanitized" for table in TABLES]


def hide(db, **options):
    return ppum_sql.sanitize(db.conn, SECRETS, THRESHOLD, source=SOURCE, **options)


def export(db, to, **options):
    return ppum_sql.export(db.conn, to, accept=["guessable"], **options)


def received(db, path, names=RELEASED):
    """The export as the recipient's own database, with the shipping that only the shop knows."""
    theirs, path = Database("duckdb", ":memory:"), Path(path)
    if path.is_dir():
        for name in names:
            theirs.run(f"CREATE TABLE {name} AS FROM '{next(path.glob(f'{name}.*'))}'")
    else:
        theirs.run(f"ATTACH '{path}' AS sent (READ_ONLY); COPY FROM DATABASE sent TO memory; DETACH sent")
    assert [name for _, name in theirs.tables()] == names
    columns = {name for (name,) in theirs.rows("SELECT column_name FROM information_schema.columns")}
    assert not columns & {"cost", "shipping", "customer", "status"}
    theirs.table(
        "fees", "order_id INT, shipping DECIMAL(6, 2)", db.rows("SELECT order_id, shipping FROM orders")
    )
    return theirs


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("to", "format", "in_place"),
    [("out/", None, False), ("out/", "csv", False), ("out.duckdb", None, False), ("out/", None, True)],
)
def test_every_formula_and_foreign_key_holds_in_the_export(db, to, format, in_place):
    grocery.open_shop(db)
    assert hide(db, in_place=in_place).rows_deleted
    names, exported = list(TABLES) if in_place else RELEASED, export(db, to, format=format)
    assert exported.related[names[2]] == ["id", "name", "category"]
    theirs = received(db, to, names)
    assert grocery.broken(theirs, *names, shipping="fees") == {}
    assert [theirs.value(f"SELECT count(*) FROM {name}") for name in names] == [exported.rows, 200, 12]
    verdict = ppum_sql.verify(db.conn, file=to)
    assert (verdict.ok, verdict.intact, verdict.findings) == (True, True, [])


def test_the_manifest_says_what_the_files_hold_and_no_more(duck):
    grocery.open_shop(duck)
    hide(duck)
    exported = export(duck, "out/")
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert exported.sha256 == hashlib.sha256(Path("out/manifest.json").read_bytes()).hexdigest()
    assert list(manifest) == ["format", "tables"]
    assert [table["name"] for table in manifest["tables"]] == RELEASED
    for table in manifest["tables"]:
        file = Path("out", table["file"])
        assert table == {
            "name": file.stem,
            "file": file.name,
            "rows": duck.value(f"SELECT count(*) FROM '{file}'"),
            "sha256": hashlib.sha256(file.read_bytes()).hexdigest(),
            "columns": [{"name": row[0], "type": row[1]} for row in duck.rows(f"DESCRIBE FROM '{file}'")],
        }


@pytest.mark.parametrize(
    ("money", "in_place"), [("DECIMAL(10, 2)", False), ("FLOAT8", False), ("NUMERIC", True)]
)
def test_a_later_month_repeats_the_derived_values(db, money, in_place):
    grocery.open_shop(db, money)
    names = list(TABLES) if in_place else RELEASED
    first = hide(db, in_place=in_place)
    export(db, "january/")
    grocery.trade(db, 2)
    assert len(hide(db, in_place=in_place, seed=9).edits) > (0 if in_place else len(first.edits))
    export(db, "february/")
    january, february = received(db, "january", names), received(db, "february", names)
    for name in names[:2]:
        assert february.rows(f"FROM {name} WHERE order_id < 2000") == january.rows(f"FROM {name}")
    assert grocery.broken(february, *names, shipping="fees") == {}
    assert ppum_sql.verify(db.conn, file="january").intact


def test_one_file_cannot_hold_several_tables(duck):
    grocery.open_shop(duck)
    hide(duck)
    for name in ("out.parquet", "out.csv.gz", "out.spmf"):
        with pytest.raises(PpumError, match=r"3 tables.*folder") as raised:
            export(duck, name)
        assert raised.value.code == "several_tables"
    with pytest.raises(PpumError, match="csv"):
        export(duck, "out/", format="spmf")
    assert (contents(), ppum_sql.runs(duck.conn)[0].handed_over) == ({}, False)


def test_a_changed_related_table_is_not_exported(db):
    grocery.open_shop(db)
    hide(db)
    db.run("UPDATE orders_sanitized SET order_total = 0 WHERE order_id = 1001")
    with pytest.raises(PpumError, match="'orders_sanitized' no longer"):
        export(db, "out/")
    assert contents() == {}


@pytest.mark.parametrize(
    ("name", "change", "code"),
    [
        ("orders_sanitized.csv", lambda text: text.replace("1001,", "1002,"), "file_changed"),
        ("products_sanitized.csv", lambda text: text.replace("\n", "\r\n"), "file_changed"),
        ("orders_sanitized.csv", None, "missing_file"),
        ("manifest.json", lambda text: text.replace('"rows": 12', '"rows": 13'), "file_changed"),
        ("manifest.json", lambda text: text[:50], "bad_file"),
    ],
)
def test_verify_notices_a_change_to_any_file(duck, name, change, code):
    grocery.open_shop(duck)
    hide(duck)
    export(duck, "out/", format="csv")
    path = Path("out", name)
    path.write_text(change(path.read_text())) if change else path.unlink()
    verdict = ppum_sql.verify(duck.conn, file="out")
    assert (verdict.ok, verdict.intact, codes(verdict)[0]) == (False, False, code)


def test_verify_wants_every_table_and_no_other(duck):
    grocery.open_shop(duck)
    hide(duck)
    export(duck, "out/")
    assert "folder" in ppum_sql.verify(duck.conn, file=f"out/{RELEASED[0]}.parquet").findings[0].remedy
    Path("out/raw.csv").touch()
    assert codes(ppum_sql.verify(duck.conn, file="out")) == ["other_files"]
    for change in (
        "DROP TABLE orders_sanitized",
        "CREATE TABLE more (n INT)",
        "DELETE FROM products_sanitized",
    ):
        export(duck, "out.duckdb", overwrite=True)
        theirs = Database("duckdb", "out.duckdb")
        theirs.run(change)
        theirs.close()
        assert codes(ppum_sql.verify(duck.conn, file="out.duckdb")) == ["file_changed"]


def test_nothing_of_the_users_is_lost_in_a_folder_that_exists(duck):
    grocery.open_shop(duck)
    hide(duck)
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    for name in ("manifest.json", "orders_sanitized.parquet"):
        Path("out", name).write_text("mine")
        before = contents()
        with pytest.raises(PpumError, match=name):
            export(duck, "out", overwrite=True)
        assert (contents(), ppum_sql.runs(duck.conn)[0].handed_over) == (before, False)
        Path("out", name).unlink()
    assert "other_files" in codes(export(duck, "out"))
    with pytest.raises(PpumError, match="overwrite"):
        export(duck, "out")
    export(duck, "out", overwrite=True)
    assert (len(contents("out")), Path("out/notes.txt").read_text()) == (5, "mine")
    with pytest.raises(PpumError, match="not a folder"):
        export(duck, "out/notes.txt/", overwrite=True)


@pytest.mark.parametrize("failing", [0, 3, 7])
def test_a_failed_move_leaves_the_earlier_export(duck, monkeypatch, failing):
    grocery.open_shop(duck)
    hide(duck)
    export(duck, "out/")
    grocery.trade(duck, 2)
    hide(duck)
    before, rename, calls = contents(), Path.rename, iter(range(99))

    def renaming(origin, target):
        if next(calls) == failing:
            raise OSError(5, "Input/output error")
        return rename(origin, target)

    monkeypatch.setattr(Path, "rename", renaming)
    with pytest.raises(PpumError, match="cannot be written"):
        export(duck, "out/", overwrite=True)
    assert contents() == before


def test_one_table_of_any_name_leaves_as_a_folder(shop):
    ppum_sql.sanitize(shop.conn, [("A", "C", "D")], 80, into=("../a*b",), cover=0)
    export(shop, "one.parquet")
    export(shop, "out/")
    assert sorted(path.name for path in contents("out")) == ["%2E%2E%2Fa%2Ab.parquet", "manifest.json"]
    assert ppum_sql.verify(shop.conn, file="out")
    assert ppum_sql.verify(shop.conn, file="out/%2E%2E%2Fa%2Ab.parquet")
