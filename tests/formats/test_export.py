import csv
import gzip
import os
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import ppum_sql
from ppum_sql import HidingError, PpumError, SequenceSource, Source
from ppum_sql.backends import postgres_bytes
from ppum_sql.formats.handover import Parquet
from tests import paper

NAMES = ["r.parquet", "r.csv", "r.spmf", "r.duckdb"]


def hide(db, sensitive=(("A", "C", "D"),), threshold=60, **options):
    return ppum_sql.sanitize(db.conn, sensitive, threshold, **{"strategy": "hhuif", "cover": 0, **options})


def parquet_rows(path):
    return [tuple(row.values()) for row in pq.read_table(path).to_pylist()]


def codes(verdict):
    return [finding.code for finding in verdict.findings]


def mined(conn, miner=ppum_sql.mine, **options):
    return {(str(p.elements), p.utility, p.support) for p in miner(conn, **options)}


def test_every_format_holds_the_release_and_verifies(shop):
    result = hide(shop)
    release = shop.rows("SELECT * FROM transactions_sanitized ORDER BY tid, item")
    for name in [*NAMES, "r.csv.gz"]:
        exported = ppum_sql.export(shop.conn, name)
        verdict = ppum_sql.verify(shop.conn, file=name)
        assert (exported.rows, exported.sensitive) == (len(release), result.sensitive)
        assert (verdict.ok, verdict.intact, verdict.sensitive, verdict.findings) == (
            True,
            True,
            result.sensitive,
            [],
        )
    assert sorted(os.listdir()) == sorted([*NAMES, "r.csv.gz"])
    assert parquet_rows("r.parquet") == release
    assert Path("r.csv").read_text() == "tid,item,qty\n" + "".join(f"{t},{i},{q}\n" for t, i, q in release)
    assert gzip.decompress(Path("r.csv.gz").read_bytes()) == Path("r.csv").read_bytes()
    with duckdb.connect("r.duckdb", read_only=True) as conn:
        assert conn.execute("SELECT table_name FROM information_schema.tables").fetchall() == [
            (result.table,)
        ]
        assert conn.table(result.table).fetchall() == release
    assert "@ITEM=4=D\n2 3 4:40:18 4 18\n" in Path("r.spmf").read_text()
    assert ppum_sql.runs(shop.conn)[0].handed_over


def test_odd_items_stay_themselves_in_every_format(db, monkeypatch):
    monkeypatch.setattr(postgres_bytes, "_COPY_BYTES", 40)
    items = ["007", "7", "milk, 2% 1l", "=1+1", "'=1+1", "'", " x ", "", 'a"b\r\nc', '"q"', "\\.", "@é\u2028"]
    rows = [(1, item, 5) for item in items] + [(2, "=1+1", -1), (None, "7", 1), (3, None, 1)]
    db.shop(rows, dict.fromkeys(items, Decimal("0.25")), profit="DECIMAL(5,2)")
    result = hide(db, [("=1+1", "'=1+1"), ("", " x ", '"q"', 'a"b\r\nc')], 2.5, max_length=2)
    for name in NAMES:
        assert ppum_sql.export(db.conn, name).sensitive == result.sensitive
    with duckdb.connect() as conn:
        ppum_sql.load(conn, "r.spmf")
        options = {"min_utility": 1, "max_length": 2}
        assert mined(conn, **options) == mined(db.conn, source=Source(result.table), **options)


def test_formulas_are_neutralised_in_csv_and_numbers_are_not(db):
    db.table(
        "transactions",
        'tid INTEGER, item TEXT, qty INTEGER, "=note" TEXT',
        [(1, "A", 9, "@SUM(1)"), (2, "-B", -2, " +1")],
    )
    db.table("profits", "item TEXT, profit INTEGER", [("A", 1)])
    hide(db, [("A",)], 5, source=Source(keep="=note"))
    (finding,) = ppum_sql.export(db.conn, "r.csv").findings
    assert (finding.code, finding.count) == ("formulas_neutralised", 4)
    assert list(csv.reader(Path("r.csv").read_text().splitlines())) == [
        ["tid", "item", "qty", "'=note"],
        ["1", "A", "4", "'@SUM(1)"],
        ["2", "'-B", "-2", "' +1"],
    ]


def test_column_types_survive(db):
    number = "NUMERIC" if db.engine == "postgres" else "DECIMAL(9,4)"
    row = (
        uuid.UUID(int=7),
        0,
        Decimal("9.5"),
        0.1,
        date(2024, 1, 2),
        datetime(2024, 1, 2, 3, tzinfo=UTC),
        True,
        "x",
    )
    db.run("CREATE TYPE mood AS ENUM ('x', 'unreleased')")
    columns = f"tid UUID, item BIGINT, qty {number}, profit DOUBLE PRECISION, d DATE, z TIMESTAMPTZ, b BOOLEAN, e mood"
    db.table("transactions", columns, [row])
    hide(db, [(0,)], 100, source=Source(profits=None, keep=["profit", *"dzbe"]))
    for name in NAMES:
        ppum_sql.export(db.conn, name)
    with duckdb.connect("r.duckdb") as conn:
        assert conn.table("transactions_sanitized").fetchall() == [row]
    assert b"unreleased" not in Path("r.duckdb").read_bytes()


@pytest.mark.parametrize("by", [{"min_support": 3}, {"min_utility": 6}])
def test_sequences_leave_as_spmf_text(db, by):
    db.table("events", "sid INTEGER, pos INTEGER, item TEXT", paper.EVENTS)
    source = SequenceSource(default_profit=1)
    result = ppum_sql.sanitize_sequences(db.conn, [[("a",), ("c",)]], source=source, cover=0, **by)
    for name in ("r.spmf", "r.csv"):
        assert ppum_sql.export(db.conn, name).sensitive == result.sensitive
    with duckdb.connect() as conn:
        loaded = ppum_sql.load(conn, "r.spmf")
        read = SequenceSource(qty="qty", profits="profits") if loaded.profits else SequenceSource()
        release = SequenceSource(result.table, default_profit=1)
        miner = ppum_sql.mine_sequences
        assert mined(conn, miner, source=read, **by) == mined(db.conn, miner, source=release, **by)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_duckdb_export_holds_no_original_value_journal_or_secret(db, in_place):
    """Two tables with different originals and secrets, but equal releases, must give equal bytes."""
    files = []
    for original, secret in [(2**40, "saffron"), (7**13, "truffle")]:
        rows = [(1, "green tea", original, f"note-{secret}"), (2, "jam", 3, ""), (3, secret, 1, "")]
        db.table("transactions", "tid INTEGER, item TEXT, qty BIGINT, note TEXT", rows)
        db.table("profits", "item TEXT, profit INTEGER", [("green tea", 1), ("jam", 1), (secret, 99)])
        result = hide(db, [("green tea",), (secret,)], 50, in_place=in_place, fresh=True)
        assert [edit.new_qty for edit in result.edits] == [49, 0]
        files.append(ppum_sql.export(db.conn, f"{original}.duckdb").path.read_bytes())
    assert files[0] == files[1]
    assert b"green tea" in files[0]
    assert [word for word in (b"ppum", b"journal", b"note", b"saffron") if word in files[0]] == []


def test_verify_fails_on_the_source_and_on_a_tampered_release(shop):
    hide(shop)
    assert ppum_sql.verify(shop.conn).intact
    source = ppum_sql.verify(shop.conn, table="transactions")
    assert (bool(source), source.intact, source.sensitive[0].utility) == (False, None, 80)
    shop.run("UPDATE transactions_sanitized SET qty = qty + 1 WHERE tid = 1 AND item = 'B'")
    assert codes(ppum_sql.verify(shop.conn)) == ["release_changed"]
    with pytest.raises(HidingError, match="no longer holds"):
        ppum_sql.export(shop.conn, "r.csv")
    shop.run("ALTER TABLE transactions_sanitized DROP COLUMN qty")
    assert not ppum_sql.verify(shop.conn)
    assert os.listdir() == []


def test_a_renamed_item_in_another_table_is_a_warning(shop):
    hide(shop)
    shop.run("CREATE TABLE copy AS SELECT tid, replace(item, 'A', 'a') AS item, qty FROM transactions")
    assert "absent_patterns" in codes(ppum_sql.verify(shop.conn, table="copy"))


@pytest.mark.parametrize(
    ("name", "old", "new", "found"),
    [
        ("r.csv", "1,B,6", "1,B,6.2", ["file_changed"]),
        ("r.csv", "1,B,6", "01,B,6", ["file_changed"]),
        ("r.csv", "1,B,6", "1,B,+6", ["file_changed"]),
        ("r.csv", "1,B,6\n", "", ["file_changed"]),
        ("r.csv", "1,B,6\n1,C,4", "1,C,4\n1,B,6", ["file_changed"]),
        ("r.csv", ",A,", ",a,", ["file_changed"]),
        ("r.csv", "4,C,10", "4,C,99", ["file_changed", "exposed"]),
        ("r.csv", "\n", ",x\n", ["file_changed"]),
        ("r.csv", "1,B,6", "1,B", ["bad_file"]),
        ("r.spmf", "=1=A", "=1=a", ["file_changed"]),
        ("r.spmf", ":40:18 4 18", ":41:18 4 18", ["file_changed"]),
        ("r.spmf", "2 3 4:40:18 4 18", "1 3 4:60:38 4 18", ["file_changed", "exposed"]),
    ],
)
def test_verify_fails_on_a_tampered_file(duck, name, old, new, found):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    hide(duck)
    text = ppum_sql.export(duck.conn, name).path.read_text()
    assert old in text
    Path(f"copy-{name}").write_text(text.replace(old, new))
    verdict = ppum_sql.verify(duck.conn, file=f"copy-{name}")
    assert (bool(verdict), codes(verdict)) == (False, found)


def test_verify_fails_on_tampered_binary_files(shop):
    hide(shop)
    for name in ("r.duckdb", "r.parquet"):
        ppum_sql.export(shop.conn, name)
    with duckdb.connect("r.duckdb") as conn:
        conn.execute("CREATE TABLE originals AS SELECT 1")
    pq.write_table(pq.read_table("r.parquet").slice(1), "r.parquet")
    assert [codes(ppum_sql.verify(shop.conn, file=f)) for f in ("r.duckdb", "r.parquet")] == [
        ["file_changed"]
    ] * 2


def test_a_faithful_file_from_elsewhere_passes_with_a_warning(shop):
    hide(shop)
    rows = shop.rows("SELECT * FROM transactions_sanitized")
    Path("own.csv").write_text("tid,item,qty\n" + "".join(f'{t},"{i}",{q}\n' for t, i, q in sorted(rows)))
    verdict = ppum_sql.verify(shop.conn, file="own.csv")
    assert (verdict.ok, codes(verdict)) == (True, ["not_exported"])


def test_integers_are_compared_by_value_in_any_type_and_a_null_is_no_zero(duck):
    duck.shop([*paper.WITHOUT_E, (5, "A", None), (6, "A", 0)], paper.PROFITS)
    hide(duck)
    ppum_sql.export(duck.conn, "r.parquet")
    outcomes = {
        "CAST(qty AS BIGINT)": "not_exported",
        "CAST(qty AS TEXT)": "not_exported",
        "CASE tid WHEN 5 THEN 0 WHEN 6 THEN NULL ELSE qty END": "file_changed",
        "coalesce(CAST(qty AS TEXT), 'A, C and D')": "file_changed",
        "CAST(qty AS DOUBLE)": "file_changed",
    }
    for qty, code in outcomes.items():
        duckdb.execute(f"COPY (SELECT tid, item, {qty} AS qty FROM 'r.parquet') TO 'other.parquet'")
        assert codes(ppum_sql.verify(duck.conn, file="other.parquet"))[0] == code


def test_a_file_is_replaced_only_when_told_and_never_the_database(duck):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    hide(duck)
    Path("r.csv").write_text("mine")
    os.symlink(duck.url, "link.duckdb")
    for to, overwrite, message in [
        ("r.csv", False, "`overwrite"),
        (duck.url, True, "the database itself"),
        ("link.duckdb", True, "the database itself"),
        ("nowhere/r.csv", False, "cannot be written"),
        ("r.xlsx", False, "format"),
    ]:
        with pytest.raises(PpumError, match=message):
            ppum_sql.export(duck.conn, to, overwrite=overwrite)
    with pytest.raises(PpumError, match="the database itself"):
        ppum_sql.report(duck.conn, duck.url, overwrite=True)
    assert Path("r.csv").read_text() == "mine"
    assert not ppum_sql.runs(duck.conn)[0].handed_over
    ppum_sql.export(duck.conn, "r.csv", overwrite=True)
    assert Path("r.csv").read_text().startswith("tid")


def test_a_file_that_reads_back_wrong_leaves_nothing_behind(shop, monkeypatch):
    hide(shop)
    write = Parquet.write

    def short_write(self, path):
        write(self, path)
        pq.write_table(pq.read_table(path).slice(1), path)

    monkeypatch.setattr(Parquet, "write", short_write)
    with pytest.raises(HidingError, match="does not read back"):
        ppum_sql.export(shop.conn, "r.parquet")
    assert os.listdir() == []
    assert not ppum_sql.runs(shop.conn)[0].handed_over


def test_an_export_inside_the_callers_transaction_says_so(pg):
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    hide(pg)
    with pg.conn.transaction():
        exported = ppum_sql.export(pg.conn, "r.csv")
    assert (exported.committed, codes(exported)) == (False, ["not_committed"])


@pytest.mark.parametrize("in_place", [False, True])
def test_each_month_repeats_the_earlier_ones_and_hides_the_whole(db, in_place):
    rng = random.Random(3)
    db.shop([], dict(zip("ABCDEF", [5, 3, 1, 6, 2, 4], strict=True)))
    secrets, earlier = [("A", "D"), ("B", "F")], []
    for month in (1, 2, 3):
        baskets = range(100 * month, 100 * month + 40)
        db.insert(
            "transactions", [(t, i, rng.randint(1, 6)) for t in baskets for i in rng.sample("ABCDEF", 4)]
        )
        assert hide(db, secrets, "15%", strategy="fuld", cover=5, in_place=in_place).edits
        rows = parquet_rows(ppum_sql.export(db.conn, f"{month}.parquet").path)
        assert [row for row in rows if row[0] < 100 * month] == earlier
        earlier = rows
        with duckdb.connect() as conn:
            ppum_sql.load(conn, f"{month}.parquet")
            conn.execute("CREATE TABLE profits (item TEXT, profit INTEGER)")
            conn.executemany("INSERT INTO profits VALUES (?, ?)", db.rows("SELECT * FROM profits"))
            assert {p.items for p in ppum_sql.mine(conn, "15%")}.isdisjoint(secrets)
    first = ppum_sql.verify(db.conn, file="1.parquet")
    assert (first.ok, first.run_id, codes(first)) == (True, 3, ["other_run"])
