"""A sale and its voids change together."""

from collections import Counter

import pytest

import ppum_sql
from ppum_sql import Source

AB = [("A", "B")]


def month(first):
    """Every sale of A and B is voided, and every basket has a return of something else too."""
    lines = [("A", 1), ("A", -1), ("B", 1), ("B", -1), ("C", 1), ("C", 2), ("C", 3), ("D", -2), (None, -1)]
    return [(tid, item, qty) for tid in range(first, first + 20) for item, qty in lines]


def orphans(rows):
    sold = {(tid, item) for tid, item, qty in rows if qty > 0}
    return Counter(item for tid, item, qty in rows if qty < 0 and (tid, item) not in sold)


@pytest.fixture
def voided(db):
    db.shop(month(0), dict.fromkeys("ABCD", 1))
    return db


@pytest.mark.parametrize("in_place", [False, True])
def test_a_void_goes_with_its_sale(voided, in_place):
    dry = ppum_sql.sanitize(voided.conn, AB, 20, dry_run=True)
    result = ppum_sql.sanitize(voided.conn, AB, 20, in_place=in_place)
    rows = voided.rows(f"SELECT * FROM {result.table}")
    assert orphans(rows) == {"D": 20, None: 20}
    assert Counter(month(0)) - Counter(rows) == Counter(edit[:3] for edit in result.edits)
    assert result.edits == dry.edits
    assert result.rows_deleted == voided.value("SELECT rows_deleted FROM ppum.metrics") > 20
    assert ppum_sql.export(voided.conn, "r.csv").rows == len(rows)
    if in_place:
        ppum_sql.undo(voided.conn)
    assert voided.bag("transactions") == Counter(month(0))


def test_a_fixed_void_fixes_its_sale(voided):
    result = ppum_sql.sanitize(voided.conn, AB, 20, source=Source(editable="item <> 'A' OR qty > 0"))
    assert {edit.item for edit in result.edits} == {"B"}


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("cover", [0, 20])
def test_a_return_that_arrives_next_month(voided, in_place, cover):
    """Voids that have left, as they do without cover, must leave again."""
    first = ppum_sql.sanitize(voided.conn, AB, 20, in_place=in_place, cover=cover)
    ppum_sql.export(voided.conn, "first.csv")
    handed_over = voided.bag(first.table)
    late = Counter([(*first.edits[0][:2], -1)])
    voided.insert("transactions", [*late, *month(20)])
    second = ppum_sql.sanitize(voided.conn, AB, 30, in_place=in_place)
    again = Counter(voided.rows(f"SELECT * FROM {second.table} WHERE tid < 20"))
    assert again == (handed_over if cover else handed_over + late)
    assert orphans(voided.rows(f"SELECT * FROM {second.table} WHERE tid >= 20")) == {"D": 20, None: 20}
