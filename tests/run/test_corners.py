"""Shapes of data that could cost far more than their size, judged by results and by work that is counted."""

import numpy as np
import pyarrow as pa
from pyarrow import parquet

import ppum_sql
from ppum_sql.hiding import planning
from ppum_sql.source.items import Items

SECRETS = [(0, 1), (2, 5)]


def fill(db, folder, long):
    """Three thousand baskets of five lines, and one that has every item below `long`."""
    rng = np.random.default_rng(0)
    tid = np.append(np.arange(15_000) // 5, np.full(long, -1))
    item = np.append((300 * rng.random(15_000) ** 3).astype(int), np.arange(long))
    tables = {
        "transactions": {"tid": tid, "item": item, "qty": rng.integers(1, 4, len(tid))},
        "profits": {"item": np.arange(long), "profit": np.ones(long, int)},
    }
    for name, columns in tables.items():
        parquet.write_table(pa.table(columns), folder / f"{name}.parquet")
        ppum_sql.load(db.conn, folder / f"{name}.parquet", name)


def test_a_huge_basket_costs_a_run_neither_its_cover_nor_its_audit(db, tmp_path):
    fill(db, tmp_path, 2000)
    result = ppum_sql.sanitize(db.conn, SECRETS, 150)
    short = ppum_sql.sanitize(db.conn, SECRETS, 150, max_length=result.max_length, dry_run=True)
    assert "length_limited" in {finding.code for finding in result.findings}
    assert result.max_length < 6
    assert list(result.edits) == list(short.edits)
    assert [secret.limit for secret in result.audit.secrets] == [None, None]


def test_an_export_looks_up_no_item_but_those_of_the_secrets(db, tmp_path, monkeypatch):
    fill(db, tmp_path, 2000)
    ppum_sql.sanitize(db.conn, SECRETS, 150, max_length=2)
    asked, code = set(), Items.code
    monkeypatch.setattr(Items, "code", lambda items, given: asked.add(given) or code(items, given))
    ppum_sql.export(db.conn, tmp_path / "out.parquet", accept="guessable")
    assert asked == {str(item) for secret in SECRETS for item in secret}


def test_a_run_by_support_keeps_a_bound_when_it_is_planned_in_parts(duck, tmp_path, monkeypatch):
    fill(duck, tmp_path, 300)
    options = {"min_support": 10, "max_length": 3, "dry_run": True, "cover": 0, "effort": 0.05}
    whole = ppum_sql.sanitize(duck.conn, SECRETS, **options)
    monkeypatch.setattr(planning, "_MOST_LINES", 500)
    monkeypatch.setattr(planning, "_PART_LINES", 500)
    assert 0 < ppum_sql.sanitize(duck.conn, SECRETS, **options).lower_bound <= whole.lower_bound
