"""Once a run is handed over, its baskets never leave in another form."""

import random
from collections import Counter

import pytest

import ppum_sql
from ppum_sql import HidingError, PpumError, Source
from tests import paper

ACD = [("A", "C", "D")]


def month(number):
    draw = random.Random(number)
    tids = range(100 * number, 100 * number + 8)
    return [(tid, item, draw.randint(1, 4)) for tid in tids for item in "ABCDD" if draw.random() < 0.8]


@pytest.fixture
def release(db, tmp_path):
    """Sanitize and export, and return the released rows."""
    db.shop(month(1), paper.PROFITS)

    def run(sensitive=ACD, threshold=100, **options):
        result = ppum_sql.sanitize(db.conn, sensitive, threshold, **options)
        ppum_sql.export(db.conn, tmp_path / f"{next(numbers)}.parquet", run_id=result.run_id)
        return db.bag(result.table)

    numbers = iter(range(99))
    return run


def before(rows, tid):
    return Counter({row: n for row, n in rows.items() if row[0] < tid})


@pytest.mark.parametrize("modes", ["rrr", "iii", "rir", "iri"])
def test_three_months(db, release, modes):
    earlier = Counter()
    for number, mode in enumerate(modes, 1):
        rows = release(threshold=100 + 20 * number, in_place=mode == "i")
        assert before(rows, 100 * number) == earlier
        assert rows != Counter(row for n in range(1, number + 1) for row in month(n))
        assert ppum_sql.verify(db.conn)
        earlier = rows
        db.insert("transactions", month(number + 1))


def test_undone_edits_are_replayed(db, release):
    first = release(in_place=True)
    ppum_sql.undo(db.conn)
    assert release(seed=5) == first
    assert db.rows("SELECT DISTINCT replayed FROM ppum.changes WHERE run_id = 2") == [(True,)]
    assert len(set(db.rows("SELECT modification_ratio, misses_cost FROM ppum.metrics"))) == 1


def test_a_reloaded_table_gets_its_edits_again(db, release):
    first = release(in_place=True)
    db.shop(month(1), paper.PROFITS)
    assert release(threshold=10_000, in_place=True) == first


def test_edits_that_lay_beneath_a_release_are_replayed_too(db, release, tmp_path):
    ppum_sql.sanitize(db.conn, [("D",)], 150, in_place=True, cover=0, strategy="hhuif")
    ppum_sql.sanitize(db.conn, [("D",)], 140, cover=0, strategy="hhuif")
    first = db.bag("transactions_sanitized")
    ppum_sql.undo(db.conn)
    ppum_sql.export(db.conn, tmp_path / "first.parquet")
    assert release(threshold=10_000) == first


def test_a_narrow_run_in_place_leaves_the_other_edits_owed(db, release):
    first = release()
    release(in_place=True, source=Source(where="tid < 104"))
    assert release(threshold=10_000) == first


def test_a_window_that_moves_and_then_widens(db, release):
    db.insert("transactions", month(2))
    first = release(source=Source(where="tid < 200"))
    second = release(source=Source(where="tid >= 200"))
    assert release(threshold=200) == first + second


def test_what_the_old_baskets_expose_is_refused(db, release):
    first = release()
    with pytest.raises(HidingError, match="fresh=True"):
        release([("B", "D")], 20)
    assert release([("B", "D")], 20, fresh=True) != first
    assert release([("B", "D")], 20, seed=1) == db.bag("transactions_sanitized")


def test_an_edited_row_that_has_changed_is_refused(db, release):
    release()
    db.run("UPDATE transactions SET qty = qty + 10")
    with pytest.raises(HidingError, match="has changed since"):
        release()


def test_purged_edits_are_replayed_only_from_a_later_copy(db, release):
    first = release()
    release()
    ppum_sql.purge(db.conn, 1)
    assert release() == first
    ppum_sql.purge(db.conn, 2)
    ppum_sql.purge(db.conn, 3)
    with pytest.raises(PpumError, match="purged"):
        release()
    db.insert("transactions", month(2))
    assert release(source=Source(where="tid >= 200"))


def test_a_run_planned_before_a_handover_may_not_follow_it(db, release, tmp_path):
    ppum_sql.sanitize(db.conn, ACD, 150, into="earlier", cover=0)
    release()
    with pytest.raises(PpumError, match="share baskets"):
        ppum_sql.export(db.conn, tmp_path / "earlier.parquet", run_id=1)
    assert not (tmp_path / "earlier.parquet").exists()


def test_edits_in_place_that_an_export_lacked_may_not_follow_it(db, release, tmp_path):
    ppum_sql.sanitize(db.conn, ACD, 100)
    ppum_sql.sanitize(db.conn, [("B",)], 20, in_place=True)
    ppum_sql.export(db.conn, tmp_path / "first.parquet", run_id=1)
    with pytest.raises(PpumError, match="Undo run 2"):
        release()


def test_edits_that_a_reload_wiped_out_are_not_replayed(db, release):
    ppum_sql.sanitize(db.conn, [("B",)], 20, in_place=True)
    db.shop(month(1), paper.PROFITS)
    assert release() == release()


def test_purged_edits_must_still_stand_in_the_table(db, release):
    first = release(in_place=True)
    ppum_sql.purge(db.conn, 1)
    db.insert("transactions", month(2))
    assert before(release(threshold=150), 200) == first
    db.shop(month(1), paper.PROFITS)
    with pytest.raises(PpumError, match="purged"):
        release(threshold=10_000)


def test_scaled_values_are_repeated_exactly(db, release):
    db.table("transactions", "tid INT, item TEXT, qty INT, total FLOAT8", [(1, "A", 7, 14.1)])
    first = release([("A",)], 16, source=Source(scale="total"), cover=0)
    db.insert("transactions", [(2, "B", 1, 2.125)])
    assert before(release([("A",)], 16, source=Source(scale="total")), 2) == first
