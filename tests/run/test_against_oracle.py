"""Random untidy tables through the public functions, against brute force."""

from collections import Counter
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppum_sql
from ppum_sql import HidingError, PpumError, SequenceSource, Source
from tests import oracle
from tests.run.test_paper import CLASSIC, METRICS

ITEMS = ["a", "B", "c", "007", "é"]
QUANTITIES = [1, 1, 2, 3, 5, 9, Decimal("2.5"), Decimal("0.25"), 0, -2, None]
PROFITS = [1, 2, 4, 7, Decimal("0.1"), Decimal("3.35"), 0, -1, Decimal("-2.5")]


@st.composite
def tables(draw, positions=(0,)):
    """Rows of (key, position, item, quantity, profit, editable), and whether each row has its own profit."""
    profit = st.sampled_from(PROFITS if draw(st.booleans()) else PROFITS[:6])
    listed = {item: draw(profit) for item in ITEMS}
    per_row = draw(st.booleans())
    row = st.tuples(
        st.sampled_from([1, 2, 3, 4, 1, 2, 3, None]),
        st.sampled_from(positions),
        st.sampled_from([*ITEMS, *ITEMS, None]),
        st.sampled_from(QUANTITIES),
        profit,
        st.sampled_from([True] * 9 + [False]),
    )
    rows = draw(st.lists(row, min_size=12, max_size=24))
    return (
        [(k, p, i, q, own if per_row else listed.get(i), e) for k, p, i, q, own, e in rows],
        listed,
        per_row,
    )


def create(db, rows, listed, number):
    columns = f"k INT, pos INT, item TEXT, qty {number}, profit {number}, free BOOLEAN"
    db.table("lines", columns, rows)
    db.table("profits", f"item TEXT, profit {number}", listed.items())
    db.run("DROP SCHEMA IF EXISTS ppum CASCADE")


def counted(rows):
    return [
        (key, pos, item, Fraction(str(qty)) * Fraction(str(profit)))
        for key, pos, item, qty, profit, *_ in rows
        if key is not None and item is not None and (qty or 0) > 0
    ]


def itemsets(rows):
    return oracle.itemsets((key, item, utility) for key, _, item, utility in counted(rows))


def total(rows):
    return sum(row[3] for row in counted(rows))


def assert_only_lowered(before, after, edits):
    """The edits, applied to the source, give the release; and each lowers an editable row, or takes a sale's void."""
    gone = {(key, item) for key, item, old, new, _ in edits if old > 0 == new}
    expected = Counter((key, item, qty) for key, _, item, qty, *_ in before)
    free = Counter((key, item, qty) for key, _, item, qty, _, editable in before if editable)
    for key, item, old, new, _ in edits:
        assert 0 <= new < old or (old < 0 == new and (key, item) in gone)
        free[key, item, old] -= 1
        expected[key, item, old] -= 1
        expected[key, item, new] += bool(new)
    assert min(free.values(), default=0) >= 0
    assert +expected == Counter((key, item, qty) for key, _, item, qty, *_ in after)


def assert_metrics(db, result, before, after, sensitive, thresholds, totals):
    lost, new, misses = oracle.side_effects(before, after, sensitive, thresholds[0])
    assert not set(sensitive) & set(oracle.high(after, thresholds[1]))
    expected = (0, float(misses), float(oracle.ratio(totals[0] - totals[1], totals[0])))
    assert db.rows(METRICS)[0] == pytest.approx(expected)
    assert (result.hiding_failure, result.misses_cost, result.modification_ratio) == pytest.approx(expected)
    assert (result.lost, result.new) == (len(lost), len(new))
    assert result.lower_bound <= result.lost
    assert db.value("SELECT count(*) FROM ppum.side_effects") == len(lost | new)
    return lost, new


NUMBERS = st.sampled_from(["DECIMAL(9, 2)", "FLOAT8", "FLOAT4"])


@settings(max_examples=30)
@given(table=tables(), number=NUMBERS, threshold=st.sampled_from([0.01, 3, 20, 60]))
def test_mine(db, table, number, threshold):
    rows, listed, per_row = table
    create(db, rows, listed, number)
    source = Source("lines", tid="k", profits=None if per_row else "profits")
    found = {p.items: (p.utility, p.support) for p in ppum_sql.mine(db.conn, threshold, source=source)}
    assert found == oracle.high(itemsets(rows), Fraction(str(threshold)))


@settings(max_examples=35)
@given(table=tables(), data=st.data())
def test_sanitize(db, table, data):
    rows, listed, per_row = table
    create(db, rows, listed, "DECIMAL(9, 2)")
    share = data.draw(st.sampled_from([None, None, 10, 30]))
    threshold = total(rows) * share / 100 if share else data.draw(st.sampled_from([3, 10, 25]))
    before = itemsets(rows)
    candidates = sorted(oracle.high(before, threshold)) or [("B", "a")]
    sensitive = data.draw(st.lists(st.sampled_from(candidates), min_size=1, max_size=3, unique=True))
    if per_row and not set().union(*sensitive) <= {row[2] for row in rows}:
        return
    fixed, in_place = data.draw(st.booleans()), data.draw(st.booleans())
    rows = [(*row[:5], row[5] or not fixed) for row in rows]
    source = Source(
        "lines",
        tid="k",
        profits=None if per_row else "profits",
        keep="profit",
        editable="free" if fixed else None,
    )
    original = db.bag("lines")
    options = {
        "source": source,
        "in_place": in_place,
        "cover": data.draw(st.sampled_from([0, 20])),
        "strategy": data.draw(st.sampled_from(["optimize"] * 4 + CLASSIC)),
    }
    arguments = (db.conn, sensitive, f"{share}%" if share else threshold)
    try:
        planned = ppum_sql.sanitize(*arguments, dry_run=True, **options)
    except PpumError as error:
        assert (share and total(rows) <= 0) or (isinstance(error, HidingError) and (share or fixed))  # noqa: PT017
        return
    result = ppum_sql.sanitize(*arguments, **options)
    assert (planned.edits, planned.misses_cost) == (result.edits, result.misses_cost)
    released = db.rows(f"SELECT k, 0, item, qty, profit FROM {result.table}")
    assert_only_lowered(rows, released, result.edits)
    thresholds = threshold, total(released) * share / 100 if share else threshold
    lost, new = assert_metrics(
        db, result, before, itemsets(released), sensitive, thresholds, (total(rows), total(released))
    )
    effects = {
        tuple(items): effect for items, effect in db.rows("SELECT items, effect FROM ppum.side_effects")
    }
    assert effects == dict.fromkeys(lost, "lost") | dict.fromkeys(new, "new")
    if in_place:
        ppum_sql.undo(db.conn)
    assert db.bag("lines") == original


def test_deleting_a_loss_makes_a_new_itemset(db):
    """AC is worth -10 in the first basket and 19 in the second, so it surfaces when that C goes."""
    rows = [(1, "A", 1), (1, "B", 1), (1, "C", 20), (2, "A", 2), (2, "C", 1)]
    db.shop(rows, {"A": 10, "B": 40, "C": -1})
    ppum_sql.sanitize(db.conn, [("B", "C")], 15, source=Source(editable="item = 'C'"), cover=0)
    assert db.rows("SELECT effect, pattern, utility_before, utility_after FROM ppum.side_effects") == [
        ("lost", "{A, B, C}", 30, 0),
        ("new", "{A, C}", 9, 19),
    ]
    assert db.rows(METRICS) == [(0, 2 / 4, -20 / 49)]


@settings(max_examples=28)
@given(table=tables(positions=(10, 20, 30, 40)), data=st.data())
def test_sequences(db, table, data):
    rows, listed, per_row = table
    create(db, rows, listed, "DECIMAL(9, 2)")
    by_support, in_place = data.draw(st.booleans()), data.draw(st.booleans())
    share = data.draw(st.sampled_from([None, None, 50 if by_support else 20]))

    def patterns(rows):
        found = oracle.sequences(counted(rows), max_length=4)
        return oracle.by_support(found) if by_support else found

    def base(rows):
        return len({row[0] for row in counted(rows)}) if by_support else total(rows)

    threshold = Fraction(base(rows) * share, 100) if share else 2 if by_support else 15
    if threshold <= 0:
        return
    options = {
        "min_support" if by_support else "min_utility": f"{share}%" if share else threshold,
        "source": SequenceSource(
            "lines", sid="k", qty="qty", profits=None if per_row else "profits", keep="profit"
        ),
        "max_length": 4,
    }
    before = patterns(rows)
    mined = ppum_sql.mine_sequences(db.conn, **options)
    assert {p.elements: (p.utility or p.support, p.support) for p in mined} == oracle.high(before, threshold)
    if not mined:
        return
    candidates = st.sampled_from(sorted(oracle.high(before, threshold)))
    sensitive = data.draw(st.lists(candidates, min_size=1, max_size=2, unique=True))
    original = db.bag("lines")
    try:
        result = ppum_sql.sanitize_sequences(db.conn, sensitive, in_place=in_place, **options)
    except HidingError:
        assert share
        return
    released = db.rows(f"SELECT k, pos, item, qty, profit FROM {result.table}")
    assert_only_lowered([(*row[:5], True) for row in rows], released, result.edits)
    thresholds = threshold, Fraction(base(released) * share, 100) if share else threshold
    totals = [len(counted(r)) if by_support else total(r) for r in (rows, released)]
    after = patterns(released)
    assert_metrics(db, result, before, after, sensitive, thresholds, totals)
    assert [(s.utility, s.support) for s in result.sensitive] == [after.get(p, (0, 0)) for p in sensitive]
    if in_place:
        ppum_sql.undo(db.conn)
    assert db.bag("lines") == original
