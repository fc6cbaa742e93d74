"""A secret is hidden in each period, in each handover's new baskets, and in all that the recipient holds."""

import random
from collections import defaultdict
from datetime import date
from fractions import Fraction
from itertools import combinations

import duckdb
import pytest

import ppum_sql
from ppum_sql import HidingError, PpumError, Related, SequenceSource, Source
from tests.auditing import shops

ITEMS = "ABCDEFGHIJKL"
AB, CD = ("A", "B"), ("C", "D")
QUICK = {"max_length": 2, "effort": 0.1}
BY_MONTH = "date_trunc('month', sold_on)"


def month(number, size=240, **chances):
    """Baskets of two items, and with some chance a bundle too: `AB=0.3`."""
    draw = random.Random(number)
    for tid in range(1000 * number, 1000 * number + size):
        bundles = "".join(bundle for bundle, chance in chances.items() if draw.random() < chance)
        for item in sorted({*draw.sample(ITEMS, 2), *bundles}):
            yield tid, item, draw.randint(1, 3), date(2025, number, 1 + tid % 28)


def sell(db, *months):
    db.table("transactions", "tid INT, item TEXT, qty INT, sold_on DATE", [row for m in months for row in m])
    db.table("profits", "item TEXT, profit INT", [(item, 1) for item in ITEMS])


def baskets(rows, *months):
    found = defaultdict(dict)
    for tid, item, qty, *_ in rows:
        if not months or tid // 1000 in months:
            found[tid][item] = qty
    return list(found.values())


def utility(held, pair):
    return sum(b[pair[0]] + b[pair[1]] for b in held if set(pair) <= b.keys())


def percent(held, pair):
    return Fraction(100 * utility(held, pair), sum(sum(b.values()) for b in held))


def support(held, items):
    return sum(set(items) <= b.keys() for b in held)


def lift(held, pair):
    return Fraction(support(held, pair) * len(held), support(held, pair[0]) * support(held, pair[1]))


def hand_over(db, sensitive, threshold=None, **options):
    result = ppum_sql.sanitize(db.conn, sensitive, threshold, **QUICK | options)
    path = ppum_sql.export(db.conn, f"{result.run_id}.parquet").path
    return result, duckdb.sql(f"SELECT * FROM '{path}'").fetchall()


def found(result, code):
    return [finding for finding in result.findings if finding.code == code]


@pytest.mark.parametrize("cover", [0, 20])
def test_each_handover_has_its_secrets_at_a_steady_level(db, cover):
    sell(db, [])
    for number, chance in enumerate([0.2, 0.5, 0.15, 0.4], 1):
        db.insert("transactions", month(number, AB=chance, CD=0.2))
        result, rows = hand_over(db, [AB, CD], "8%", cover=cover)
        assert ppum_sql.verify(db.conn)
        assert result.lower_bound <= result.lost
        assert not found(result, "already_out")
    for pair in (AB, CD):
        assert all(3 < percent(baskets(rows, number), pair) < 8 for number in (1, 2, 3, 4))


@pytest.mark.parametrize("strategy", ["optimize", "exact", "hhuif", "msicf"])
def test_every_strategy_hides_in_each_period(duck, strategy):
    sell(duck, month(1, AB=0.6), month(2), month(3, AB=0.15))
    source = Source(period=BY_MONTH)
    result, rows = hand_over(duck, [AB], "8%", source=source, strategy=strategy, cover=0)
    assert [7 < percent(baskets(rows, n), AB) < 8 for n in (1, 2, 3)] == [True, False, True]
    assert not [edit for edit in result.edits if edit.tid // 1000 == 2]


def test_the_losses_are_counted_over_all_the_periods(db):
    sell(db, *(month(n, ABC=0.1, ABE=0.1, ABF=0.1) for n in (1, 2, 3)))
    result = ppum_sql.sanitize(
        db.conn, [AB, ("B", "E")], "7%", source=Source(keep="sold_on"), max_length=3, effort=0.1
    )
    before, after = baskets(db.bag("transactions")), baskets(db.bag(result.table))
    threshold = Fraction(7, 100) * sum(sum(basket.values()) for basket in before)

    def worth(held, items):
        return sum(b[item] for b in held if set(items) <= b.keys() for item in items)

    others = {p for length in (1, 2, 3) for p in combinations(ITEMS, length)} - {AB, ("B", "E")}
    lost = {
        (worth(before, p), worth(after, p)) for p in others if worth(after, p) < threshold <= worth(before, p)
    }
    assert set(db.rows("SELECT utility_before, utility_after FROM ppum.side_effects")) == lost
    assert result.lower_bound <= result.lost == len(lost) > 0


def test_a_period_is_audited_by_itself(duck):
    rows = shops.lines(12000, bundles=[(0.03, 2)] * 6)
    in_first = rows[:, 0] < 2000
    rows[in_first & (rows[:, 1] < 2), 2] *= 4  # two popular items are worth more in the first period
    conn, audits = shops.fill(duck, rows), []
    for source in (Source(), Source(period="tid < 2000")):  # this seed draws a ceiling deep enough for a hole
        audits.append(ppum_sql.sanitize(conn, [(0, 1)], "9%", source=source, seed=2, **QUICK).audit)
    assert audits[0].ok
    assert any(reason.endswith(", in true") for reason in audits[1].secrets[0].reasons)
    assert ppum_sql.audit(conn).secrets == audits[1].secrets
    with pytest.raises(HidingError, match="in true"):
        ppum_sql.export(conn, "release.csv")


def test_a_released_date_makes_each_month_a_period(db):
    sell(db, month(1, AB=0.15), month(2), month(3))
    dated = Source(keep="sold_on")
    assert not ppum_sql.sanitize(db.conn, [AB], "8%", **QUICK).edits
    assert not ppum_sql.sanitize(db.conn, [AB], "8%", source=dated, cover=0, **QUICK).edits
    assert not ppum_sql.sanitize(
        db.conn, [AB], "8%", source=Source(keep="sold_on", period="1"), **QUICK
    ).edits
    db.run("CREATE TABLE unedited AS SELECT * FROM transactions_sanitized")
    dry = ppum_sql.sanitize(db.conn, [AB], "8%", source=dated, dry_run=True, **QUICK)
    result, rows = hand_over(db, [AB], "8%", source=dated)
    assert dry.edits == result.edits
    assert found(result, "monthly_periods")
    assert 3 < percent(baskets(rows, 1), AB) < 8
    stored = db.rows("SELECT period, utility_after, hidden FROM ppum.by_period WHERE scope = 'period'")
    assert stored == [(f"2025-0{n}", utility(baskets(rows, n), AB), True) for n in (1, 2, 3)]
    verdict = ppum_sql.verify(db.conn, table="unedited")
    assert not verdict
    assert "2025-01" in found(verdict, "exposed_period")[0].message
    assert ppum_sql.verify(db.conn, file="4.parquet")
    ppum_sql.purge(db.conn, 4)
    for table in ("periods", "period_secrets", "basket_strata"):
        assert db.value(f"SELECT count(*) FROM ppum.{table}") == 0


@pytest.mark.parametrize(("keep", "period"), [("ordered_at", None), ((), "date_trunc('month', ordered_at)")])
def test_the_date_may_be_in_the_table_of_baskets(db, keep, period):
    sell(db, month(1, AB=0.15), month(2), month(3))
    db.run(
        "CREATE TABLE orders AS SELECT DISTINCT tid, CAST(sold_on AS TIMESTAMP) AS ordered_at FROM transactions"
    )
    source = Source(baskets=Related("orders", keep=keep), period=period)
    result = ppum_sql.sanitize(db.conn, [AB], "8%", source=source, **QUICK)
    assert 3 < percent(baskets(db.bag(result.table), 1), AB) < 8


@pytest.mark.parametrize("in_place", [False, True])
def test_an_amount_is_shared_among_the_periods(db, in_place):
    sell(db, month(1, AB=0.3), month(2, 480))
    db.run("ALTER TABLE transactions ADD margin INT DEFAULT 1")
    source = Source(period=BY_MONTH, profits=None, profit="margin")
    _, rows = hand_over(db, [AB], 450, source=source, cover=0, in_place=in_place)
    share = sum(qty for tid, _, qty in rows if tid < 2000) / sum(row[2] for row in rows)
    assert 0.9 < utility(baskets(rows, 1), AB) / (450 * share) < 1


@pytest.mark.parametrize("way", ["where", "reload"])
def test_the_stacked_files_stay_below_an_amount(db, way):
    months, stack, warned = [list(month(n, AB=0.3)) for n in (1, 2, 3)], [], []
    for number in (1, 2, 3):
        sell(db, *months if way == "where" else months[number - 1 : number])
        result, rows = hand_over(
            db, [AB], 250, source=Source(where=f"tid / 1000 >= {number} AND tid < {number + 1}000")
        )
        stack += rows
        warned += found(result, "threshold_used_up")
        assert utility(baskets(stack), AB) < 250
    assert utility(baskets(stack, 2), AB) > 0
    assert warned
    held = db.value("SELECT utility_after FROM ppum.by_period WHERE run_id = 3 AND scope = 'held'")
    assert held == utility(baskets(stack), AB)


def test_a_later_secret_is_hidden_in_the_new_baskets(db, ppum):
    sell(db, month(1, AB=0.3, CD=0.4))
    _, first = hand_over(db, [AB], "8%")
    with pytest.raises(HidingError, match="export of run 1"):
        hand_over(db, [AB, CD], "8%")
    for number, severity in ((2, "warning"), (3, "note")):
        db.insert("transactions", month(number, AB=0.3, CD=0.4))
        foreseen = [f for f in ppum_sql.check(db.conn, [AB, CD], "8%", **QUICK) if f.code == "already_out"]
        result, rows = hand_over(db, [AB, CD], "8%")
        assert [(f.severity, "{C, D}" in f.message) for f in foreseen] == [(severity, True)]
        assert found(result, "already_out") == foreseen
        assert rows[: len(first)] == first
        assert 3 < percent(baskets(rows, number), CD) < 8
        assert [status.hidden for status in result.sensitive] == [True, False]
        verdict = ppum_sql.verify(db.conn)
        assert verdict.ok
        assert found(verdict, "already_out")
    assert not ppum_sql.verify(db.conn, table="transactions")
    assert not ppum_sql.verify(db.conn, file="1.parquet")
    assert "ALREADY OUT" in ppum("verify", db=db).out
    page = ppum_sql.report(db.conn, "report.html").path.read_text()
    assert "already out" in page
    assert "All 2 sensitive itemsets are hidden" not in page


def test_a_later_secret_may_be_out_in_baskets_that_are_gone(db):
    sell(db, month(1, AB=0.3, CD=0.4))
    hand_over(db, [AB], "8%")
    sell(db, month(2, AB=0.3, CD=0.4))
    result, rows = hand_over(db, [AB, CD], "8%")
    assert "{C, D}" in found(result, "already_out")[0].message
    assert percent(baskets(rows), CD) < 8


def test_support_and_lift_are_capped_in_each_period(db):
    sell(db, month(1, AB=0.15, CD=0.4), month(2), month(3, AB=0.1))
    options = {"min_support": "20%", "max_lift": 1.5, "source": Source(keep="sold_on")}
    hand_over(db, [AB, CD], **options)
    db.insert("transactions", month(4, AB=0.4, CD=0.1))
    _, rows = hand_over(db, [AB, CD], **options)
    for held in [baskets(rows), *(baskets(rows, n) for n in (1, 2, 3, 4))]:
        assert all(5 * support(held, pair) < len(held) and lift(held, pair) <= 1.5 for pair in (AB, CD))
    assert all(support(baskets(rows, n), AB) for n in (1, 3, 4))
    assert ppum_sql.verify(db.conn)


def test_a_lift_that_is_already_out_is_capped_in_the_new_baskets(db):
    sell(db, month(1, AB=0.3))
    hand_over(db, [AB], "90%")
    db.insert("transactions", month(2, AB=0.3))
    result, rows = hand_over(db, [AB], "90%", max_lift=1.2)
    assert 0.8 < lift(baskets(rows, 2), AB) <= 1.2 < lift(baskets(rows), AB)
    assert found(result, "already_out")


@pytest.mark.parametrize("threshold", [{"min_support": "10%"}, {"min_utility": "8%"}])
def test_sequences_are_hidden_in_each_period(db, threshold):
    sell(db, month(1, AB=0.3), month(2), month(3, AB=0.15))
    db.run(
        "CREATE TABLE events AS SELECT tid AS sid, item, qty, ascii(item) AS pos, sold_on FROM transactions"
    )
    source = SequenceSource(qty="qty", profits="profits", period=BY_MONTH)
    result = ppum_sql.sanitize_sequences(db.conn, [[("A",), ("B",)]], source=source, **threshold, **QUICK)
    rows = db.rows(f"SELECT sid, item, qty FROM {result.table}")
    for held in (baskets(rows, 1), baskets(rows, 3)):
        assert 9 <= support(held, AB) < 24 if "min_support" in threshold else 3 < percent(held, AB) < 8
    assert ppum_sql.export(db.conn, "events.csv").rows == len(rows)


def test_a_tiny_period_may_keep_one_occurrence(db):
    sell(db, month(1, AB=0.3), month(2, 4, AB=1))
    _, rows = hand_over(db, [AB], min_support="10%", source=Source(period=BY_MONTH))
    assert support(baskets(rows, 2), AB) == 1


def test_supersets_and_protected_patterns_follow_the_periods(duck):
    sell(duck, month(1, ABC=0.4, EF=0.3), month(2, ABC=0.1, EF=0.3))
    options = {"hide_supersets": True, "protect": [("E", "F")], "max_length": 3}
    result, rows = hand_over(duck, [AB], "12%", source=Source(period=BY_MONTH), **options)
    assert "{A, B, C}" in [status.pattern for status in result.sensitive]
    assert percent(baskets(rows), "EF") >= 12
    assert duck.value("SELECT bool_and(hidden) FROM ppum.by_period")


def test_fixed_rows_that_keep_a_period_high_are_named(db):
    sell(db, month(1, AB=0.15), month(2), month(3))
    source = Source(period="extract(month FROM sold_on)", editable="tid >= 2000")
    with pytest.raises(HidingError, match="at or above the threshold in 1"):
        ppum_sql.sanitize(db.conn, [AB], "8%", source=source, **QUICK)


@pytest.mark.parametrize(
    "period", ["sold_of", "sum(qty)", "", "1) FROM profits --", "tid * 10 + ascii(item) + qty * 0.001"]
)
def test_an_unusable_period_is_refused(db, period):
    sell(db, *(month(n) for n in range(1, 7)))
    with pytest.raises(PpumError, match="`period`"):
        ppum_sql.sanitize(db.conn, [AB], "8%", source=Source(period=period))
    assert [name for _, name in db.tables()] == ["profits", "transactions"]


@pytest.mark.parametrize("max_lift", [None, 1.3])
def test_moves_stay_within_their_month(db, max_lift):
    sell(db, month(1, AB=0.3), month(2, AB=0.15))
    options = {"source": Source(keep="sold_on"), "keep_totals": True, "max_lift": max_lift}
    _, first = hand_over(db, [AB], "8%", **options)
    db.insert("transactions", month(3, AB=0.4))
    result, rows = hand_over(db, [AB], "8%", **options)
    assert rows[: len(first)] == first
    assert all(0 < percent(baskets(rows, n), AB) < 8 for n in (1, 2, 3))
    totals = (
        "SELECT tid >= 2000, tid >= 3000, item, sum(qty), count(*) FROM {} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
    )
    assert db.rows(totals.format(result.table)) == db.rows(totals.format("transactions"))
    stored = (
        "SELECT DISTINCT period, qty_before = qty_after FROM ppum.item_totals WHERE run_id = 2 ORDER BY 1"
    )
    assert db.rows(stored) == [(f"2025-0{n}", True) for n in (1, 2, 3)]


def test_moves_cannot_hide_one_item_in_its_month(duck):
    sell(duck, month(1, A=0.6), month(2), month(3))
    with pytest.raises(HidingError, match=r"Moves cannot hide \{A\} in 2025-01"):
        ppum_sql.sanitize(
            duck.conn, [("A",)], "20%", source=Source(keep="sold_on"), keep_totals=True, **QUICK
        )


def test_runs_that_were_planned_side_by_side_may_not_add_up_to_a_secret(db):
    sell(db, month(1, AB=0.3), month(2, AB=0.3))
    for into, where in (("first", "tid < 2000"), ("second", "tid >= 2000")):
        ppum_sql.sanitize(db.conn, [AB], 250, source=Source(where=where), into=into, **QUICK)
    ppum_sql.export(db.conn, "first.csv", run_id=1)
    with pytest.raises(PpumError, match="would be high"):
        ppum_sql.export(db.conn, "second.csv", run_id=2)


def test_moves_in_place_may_leave_the_window(db):
    sell(db, [])
    for number in (1, 2):
        db.insert("transactions", month(number, AB=0.3))
        source = Source(where=f"tid >= {number}000")
        _, rows = hand_over(db, [AB], "8%", source=source, keep_totals=True, in_place=True)
        assert 0 < percent(baskets(rows, number), AB) < 8
