"""What format version 1 stored, opened with today's code."""

import gzip
from collections import Counter
from pathlib import Path

import duckdb
import pytest

import ppum_sql
from tests import paper
from tests.database import IS_DUCKDB_1
from tests.records.capture import IN_PLACE, edit_in_place, month_of_sales, sanitize_by_policy

FOLDER = Path(__file__).parent / "version1"
RELEASED = "order_id, sku, quantity, sold_on, line_total"


@pytest.fixture
def stored(db):
    if db.engine == "duckdb":
        if IS_DUCKDB_1:
            pytest.skip("version 1 needed DuckDB 2.0, and its file has that storage format")
        db.close()
        Path(db.url).write_bytes(gzip.decompress((FOLDER / "shop.duckdb.gz").read_bytes()))
    else:
        db.run(gzip.decompress((FOLDER / "shop.sql.gz").read_bytes()).decode())
    db.conn = db.connect()
    return db


def test_the_runs_are_listed(stored):
    listed = [(r.run_id, r.release_table, r.in_place, r.handed_over) for r in ppum_sql.runs(stored.conn)]
    assert listed == [
        (1, "partner_release", False, True),
        (2, "partner_release", False, True),
        (3, "tills", True, False),
        (4, "kiosk", True, False),
        (5, "events_sanitized", False, True),
    ]


def test_the_releases_verify(stored):
    for run_id in (2, 3, 4, 5):
        verdict = ppum_sql.verify(stored.conn, run_id=run_id)
        assert (verdict.ok, verdict.intact) == (True, True)
        assert verdict.sensitive
    assert not ppum_sql.verify(stored.conn, run_id=2, table="sales")


@pytest.mark.parametrize(("name", "run_id"), [("month1.parquet", 1), ("month2.csv", 2), ("events.spmf", 5)])
def test_the_exports_verify(stored, name, run_id):
    verdict = ppum_sql.verify(stored.conn, file=FOLDER / f"{stored.engine}-{name}", run_id=run_id)
    assert (verdict.ok, verdict.intact, verdict.findings) == (True, True, [])


def test_every_run_has_its_report(stored, tmp_path):
    for run_id, secret in enumerate(["{GIN, TONIC}", "{PASTA, PESTO}", "{B, C, D}", "{A, C, D}", "{b}"], 1):
        written = ppum_sql.report(stored.conn, tmp_path / f"{run_id}.html", run_id=run_id)
        assert written.ok
        assert secret in written.path.read_text()


def test_the_releases_are_audited_without_a_migration(stored):
    for run_id in (2, 3, 4, 5):
        audit = ppum_sql.audit(stored.conn, run_id)
        verified = ppum_sql.verify(stored.conn, run_id=run_id).sensitive
        assert audit.ok
        assert [(s.pattern, s.support_after) for s in audit.secrets] == [
            (s.pattern, s.support) for s in verified
        ]
    assert stored.value("SELECT version FROM ppum.version") == 1
    assert ppum_sql.export(stored.conn, "again.csv", run_id=2).rows


def test_the_journals_undo(stored):
    for table in reversed(IN_PLACE):
        assert stored.bag(table) != Counter(paper.WITHOUT_E)
        assert ppum_sql.undo(stored.conn).release_table == table
        assert stored.bag(table) == Counter(paper.WITHOUT_E)


@pytest.mark.parametrize(("table", "run_id"), [("tills", 3), ("kiosk", 4)])
def test_a_repeated_call_in_place_edits_nothing(stored, table, run_id):
    before = stored.bag(table)
    result = edit_in_place(stored, table)
    assert (result.run_id, result.edits, stored.bag(table)) == (run_id, [], before)


def test_the_policy_makes_the_next_month_and_repeats_the_rows_handed_over(stored, tmp_path):
    views = ("metrics", "changes", "sensitive_status", "side_effects", "item_impact")
    counts = [stored.value(f"SELECT count(*) FROM ppum.{view}") for view in views]
    stored.insert("sales", month_of_sales(3))
    sanitize_by_policy(stored, FOLDER)
    exported = ppum_sql.export(stored.conn, tmp_path / "month3.csv", run_id=6)

    def rows(path):
        return duckdb.sql(f"SELECT {RELEASED} FROM '{path}' WHERE order_id < 300").fetchall()

    assert rows(exported.path) == rows(FOLDER / f"{stored.engine}-month2.csv")
    assert exported.rows > len(rows(exported.path))
    assert stored.value("SELECT count(*) FROM ppum.changes WHERE run_id = 6 AND replayed") > 0
    assert [stored.value(f"SELECT count(*) FROM ppum.{view} WHERE run_id < 6") for view in views] == counts


def test_the_next_month_can_be_checked_without_an_upgrade(stored, ppum):
    stored.insert("sales", month_of_sales(3))
    checked = ppum("check", "--policy", FOLDER / "policy.toml", "--json", db=stored)
    assert "monthly_periods" in [finding["code"] for finding in checked.json["findings"]]
    assert checked.code == 0
    assert [
        run["run_id"] for run in ppum("runs", "--policy", FOLDER / "policy.toml", "--json", db=stored).json
    ] == [1, 2]
    assert stored.value("SELECT version FROM ppum.version") == 1
