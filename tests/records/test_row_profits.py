"""A per-row profit leaves only if it is kept, and the secrets can be measured without it."""

import random
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import ppum_sql
from ppum_sql import PpumError, SequenceSource, Source

AB = [("A", "B")]
MARGINS = Source(profits=None, profit="margin")


def fill(db, margin="DECIMAL(6, 2)", baskets=range(40)):
    """Repeated lines with equal quantities and unequal margins, losses, and margins that are missing."""
    draw = random.Random(baskets[0])
    rows = [
        (tid, pos, draw.choice("AABBCD"), draw.randint(1, 3), Decimal(draw.randint(-50, 999)) / 100)
        for tid in baskets
        for pos in (1, 2, 3, 4, 5)
    ]
    if not baskets[0]:
        db.table("transactions", f"tid INTEGER, pos INTEGER, item TEXT, qty INTEGER, margin {margin}", [])
    db.insert("transactions", rows)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("threshold", "margin"), [(500, "DECIMAL(6, 2)"), ("30%", "DOUBLE PRECISION")])
def test_margins_stay_behind_and_verify_is_exact(db, in_place, threshold, margin):
    fill(db, margin)
    db.run("UPDATE transactions SET margin = NULL WHERE tid = 3")
    source = Source(profits=None, profit="margin", default_profit=2)
    result = ppum_sql.sanitize(db.conn, AB, threshold, source=source, in_place=in_place)
    assert result.edits
    assert in_place or len(db.rows(f"SELECT * FROM {result.table}")[0]) == 3
    db.run("ALTER TABLE transactions ADD copy INTEGER" if in_place else "UPDATE transactions SET margin = 0")
    assert ppum_sql.verify(db.conn).sensitive == result.sensitive
    for name in ("r.parquet", "r.csv", "r.duckdb"):
        exported = ppum_sql.export(db.conn, name)
        assert (exported.columns, exported.sensitive) == (["tid", "item", "qty"], result.sensitive)
        assert ppum_sql.verify(db.conn, file=name).sensitive == result.sensitive
    assert duckdb.read_parquet("r.parquet").columns == duckdb.read_csv("r.csv").columns == exported.columns
    with pytest.raises(PpumError, match="'margin' is not released"):
        ppum_sql.export(db.conn, "r.spmf")
    ppum_sql.purge(db.conn, 1)
    assert db.value("SELECT count(*) FROM ppum.row_profits") == 0


@pytest.mark.parametrize("threshold", [500, "30%"])
def test_the_original_rows_fail_with_or_without_their_margins(db, threshold):
    fill(db)
    ppum_sql.sanitize(db.conn, AB, threshold, source=MARGINS, cover=0)
    db.run("CREATE TABLE bare AS SELECT tid, item, qty FROM transactions")
    for table in ("transactions", "bare"):
        assert [finding.code for finding in ppum_sql.verify(db.conn, table=table).findings][-1] == "exposed"


def test_a_kept_margin_leaves_and_is_listed(db, ppum):
    fill(db)
    flags = ("--row-profits", "--profit", "margin", "--hide", "A,B", "--min-utility", 500)
    assert "profit_released" in ppum("sanitize", *flags, "--keep", "margin", db=db).out
    assert "Columns: tid, item, qty, margin\n" in ppum("export", "--to", "r.csv", db=db).out
    assert ppum("sanitize", *flags, "--strict", db=db).code == 0
    assert "Columns: tid, item, qty\n" in ppum("export", "--to", "s.csv", "--strict", db=db).out
    assert Path("s.csv").read_text().startswith("tid,item,qty\n")


def test_renumbered_events_keep_their_margins(db):
    fill(db)
    source = SequenceSource("transactions", sid="tid", qty="qty", profit="margin")
    result = ppum_sql.sanitize_sequences(db.conn, [[("A",), ("B",)]], min_utility=60, source=source)
    assert result.rows_deleted
    assert ppum_sql.export(db.conn, "r.csv").sensitive == result.sensitive


def test_an_earlier_month_is_measured_with_its_own_margins(db):
    fill(db)
    first = ppum_sql.sanitize(db.conn, AB, "30%", source=MARGINS)
    ppum_sql.export(db.conn, "first.csv")
    db.run("DELETE FROM transactions")
    fill(db, baskets=range(40, 80))
    ppum_sql.sanitize(db.conn, AB, "30%", source=MARGINS)
    assert ppum_sql.verify(db.conn, file="first.csv").sensitive == first.sensitive
