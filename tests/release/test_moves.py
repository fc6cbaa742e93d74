"""`keep_totals`: hiding by moving lines, on real tables and against brute force."""

import random
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ppum_sql
from ppum_sql import HidingError, Move, PpumError, SequenceSource, Source
from tests import grocery, oracle

COLUMNS = "tid INT, item TEXT, qty INT, profit DECIMAL(6, 2), store INT, day DATE, note TEXT"
SECRETS = [("a", "b"), ("c", "d", "e")]
ITEMS = "abcdefghijklmn"


def sales(seed, baskets=120, first=0, untidy=False):
    """Rows of `COLUMNS`. Untidy ones have repeated lines, returns and losses."""
    draw, rows = random.Random(seed), []
    for tid in range(first, first + baskets):
        items = {
            *draw.sample(ITEMS, draw.randint(1, 4)),
            *(i for s in SECRETS if draw.random() < 0.2 for i in s),
        }
        store, day = draw.randint(1, 2), date(2025, 1 + first // 1000, draw.randint(1, 28))
        for item in sorted(items):
            for _ in range(1 + (untidy and draw.random() < 0.1)):
                qty = -1 if untidy and draw.random() < 0.03 else draw.randint(1, 5)
                profit = Decimal(draw.randint(-40 if untidy else 10, 300)) / 100
                rows.append((tid, item, qty, profit, store, day, f"line {first} {len(rows)}"))
    return rows


def source(**changes):
    return Source("lines", **{"profits": None, "keep": ["profit", "store", "day", "note"], **changes})


def hide(db, threshold=60, secrets=SECRETS, **options):
    return ppum_sql.sanitize(
        db.conn, secrets, threshold, **{"source": source(), "keep_totals": True, **options}
    )


def itemsets(rows):
    return oracle.itemsets((row[0], row[1], row[2] * Fraction(row[3])) for row in rows if row[2] > 0)


def release(db, table="lines_sanitized"):
    return db.rows(f"SELECT tid, item, qty, profit, store, day, note FROM {table}")


def moves_in(before, after):
    """Pairs of a row as it was and as it is. A row is known by its note."""
    was = {row[6]: row for row in before}
    assert sorted(was) == sorted(row[6] for row in after)
    return [(was[row[6]], row) for row in after if row != was[row[6]]]


def assert_only_moved(before, after):
    headers, purchases = {row[0]: row[4:6] for row in before}, {row[:2] for row in before}
    moves = moves_in(before, after)
    for old, new in moves:
        assert old[1:4] == new[1:4]
        assert new[4:6] == headers[new[0]]
        assert new[:2] not in purchases
    assert len({new[:2] for _, new in moves}) == len(moves)
    assert {row[0] for row in after if row[2] > 0} == {row[0] for row in before if row[2] > 0}
    return moves


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), data=st.data())
def test_against_the_oracle(db, seed, data):
    def either(*values):
        return data.draw(st.sampled_from(values))

    rows = sales(seed, untidy=either(False, True))
    db.run("DROP SCHEMA IF EXISTS ppum CASCADE")
    db.table("lines", COLUMNS, rows)
    by_support, groups, in_place = either(False, False, True), either(True, ["store"]), either(False, True)
    editable, limit = either(None, "tid % 5 > 0"), either(None, None, 1)
    threshold = either(14, 18) if by_support else either(100, 150)
    options = {"min_support": threshold} if by_support else {"min_utility": threshold}
    options |= {"source": source(editable=editable), "keep_totals": groups, "max_lift": limit}
    options |= {"cover": either(0, 3, 20), "hide_supersets": either(False, True), "in_place": in_place}
    try:
        dry = ppum_sql.sanitize(db.conn, SECRETS, dry_run=True, **options)
    except HidingError:
        assume(False)
    result = ppum_sql.sanitize(db.conn, SECRETS, **options)
    written = release(db, "lines" if in_place else "lines_sanitized")
    moves = assert_only_moved(rows, written)
    assert dry.edits == result.edits
    assert Counter(result.edits) == Counter(Move(*old[:3], old[2], None, new[0]) for old, new in moves)
    assert (result.rows_moved, result.rows_updated, result.rows_deleted) == (len(moves), 0, 0)
    assert groups is True or all(old[4] == new[4] for old, new in moves)
    assert not editable or all(old[0] % 5 and new[0] % 5 for old, new in moves)

    before, after = ((oracle.by_support if by_support else dict)(itemsets(side)) for side in (rows, written))
    hidden = {tuple(status.pattern.strip("{}").split(", ")) for status in result.sensitive}
    lost, new, misses = oracle.side_effects(before, after, hidden, threshold)
    assert hidden >= set(SECRETS)
    assert not hidden & set(oracle.high(after, threshold))
    if options["hide_supersets"]:
        assert not [p for p in oracle.high(after, threshold) for s in SECRETS if set(s) <= set(p)]
    baskets = len({row[0] for row in written if row[2] > 0})
    assert not limit or all(oracle.lift(after, secret, baskets) <= limit for secret in SECRETS)
    figures = (len(lost), len(new), pytest.approx(float(misses)), 0, 0, len(moves))
    names = ["lost", "new", "misses_cost", "modification_ratio", "rows_deleted", "rows_moved"]
    assert tuple(getattr(result, name) for name in names) == figures
    assert db.rows(f"SELECT {', '.join(names)} FROM ppum.metrics") == [figures]
    changes = db.rows("SELECT tid, item, action, new_qty, new_tid FROM ppum.changes")
    assert Counter(changes) == Counter((str(o[0]), o[1], "move", o[2], str(n[0])) for o, n in moves)
    assert db.value("SELECT count(*) FROM ppum.item_totals WHERE is_exact") == len({o[1] for o, _ in moves})
    assert all(status.hidden for status in ppum_sql.verify(db.conn).sensitive)
    if in_place:
        ppum_sql.undo(db.conn)
        assert db.bag("lines") == Counter(rows)


@pytest.fixture
def lines(db):
    db.table("lines", COLUMNS, sales(1))
    return db


def test_the_engines_move_alike(duck, pg):
    for db in (duck, pg):
        db.table("lines", COLUMNS, sales(2))
        assert hide(db, keep_totals=["store"]).rows_moved
    assert duck.bag("lines_sanitized") == pg.bag("lines_sanitized")


def test_a_line_stays_in_its_month(db):
    rows = sales(1) + sales(2, first=1000)
    db.table("lines", COLUMNS, rows)
    hide(db, 200)
    moves = assert_only_moved(rows, release(db))
    assert {(old[5].month, new[5].month) for old, new in moves} == {(1, 1), (2, 2)}
    totals = db.rows("SELECT count(DISTINCT period), bool_and(is_exact) FROM ppum.item_totals")
    assert totals == [(2, True)]


def test_moves_lose_less_than_deletions(duck):
    duck.table("lines", COLUMNS, sales(3, 600))
    moved, deleted = (hide(duck, 200, keep_totals=keep, dry_run=True) for keep in (True, False))
    assert moved.lost + moved.new < deleted.lost


def test_the_subsets_fall_with_a_secret_that_has_high_supersets(duck):
    draw = random.Random(0)
    bundled = [(tid, item) for tid in range(1000, 1200) for item in "vwxyz" if draw.random() < 0.95]
    rows = sales(1, 900) + [(*pair, 3, 1, 1, date(2025, 1, 1), str(pair)) for pair in bundled]
    duck.table("lines", COLUMNS, rows)

    def least_confidence(**options):
        hide(duck, 1200, [tuple("xyz")], **options)
        found = itemsets(release(duck))
        return found[tuple("xyz")][1] / max(found[tuple(pair)][1] for pair in ("xy", "xz", "yz"))

    assert least_confidence() > least_confidence(keep_totals=False) + 0.05


def test_protected_itemsets_stay_high(lines):
    hide(lines, 120, dry_run=True)
    high = oracle.high(itemsets(sales(1)), 120)
    protect = [("a",), ("b",), *(p for p in high if len(p) == 2 and set(p) < set(SECRETS[1]))][:3]
    assert hide(lines, 120, protect=protect).rows_moved
    assert set(protect) <= set(oracle.high(itemsets(release(lines)), 120))


def test_a_condition_on_the_item_leaves_every_basket_a_target(lines):
    result = hide(lines, source=source(editable="item IN ('a', 'c')"))
    assert {edit.item for edit in result.edits} == {"a", "c"}


def test_in_place_a_line_takes_the_columns_that_are_not_released_too(lines):
    hide(lines, source=source(keep=[]), in_place=True)
    assert assert_only_moved(sales(1), release(lines, "lines"))


def test_a_line_takes_its_targets_time_though_a_few_sales_span_a_minute(db):
    start = datetime(2025, 1, 1)
    rows = [(*r[:4], start + timedelta(hours=r[0], minutes=r[0] < 4 and r[1] > "f"), r[6]) for r in sales(1)]
    db.table("lines", "tid INT, item TEXT, qty INT, profit DECIMAL(6, 2), sold TIMESTAMP, note TEXT", rows)
    assert hide(db, source=source(keep=["sold"])).rows_moved
    assert all(
        sold - start < timedelta(hours=tid + 1) > sold - start >= timedelta(hours=tid)
        for tid, sold in db.rows("SELECT tid, sold FROM lines_sanitized")
    )


def test_a_rare_flag_stays_with_its_line(db):
    rows = [(*row, n % 25 == 0) for n, row in enumerate(sales(1))]
    db.table("lines", f"{COLUMNS}, promo BOOLEAN", rows)
    hide(db, source=source(keep=["note", "promo"]))
    assert sorted(db.rows("SELECT note, promo FROM lines_sanitized")) == sorted(row[6:] for row in rows)


def test_a_line_stays_where_its_profit_is_the_same(lines):
    hide(
        lines,
        source=source(profit="profit * store", keep=["store", "day", "note", "profit"]),
        secrets=SECRETS[:1],
    )
    assert all(old[4] == new[4] for old, new in assert_only_moved(sales(1), release(lines)))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("keep_totals", [False, True])
def test_a_later_release_repeats_the_moves(lines, in_place, keep_totals):
    table = "lines" if in_place else "lines_sanitized"
    hide(lines, 200, SECRETS[:1], in_place=in_place, cover=0, max_lift=1)
    ppum_sql.export(lines.conn, "one.csv", accept=["guessable"])
    first, rows = Counter(release(lines, table)), sales(1) + sales(5, first=1000)
    lines.table("lines", COLUMNS, rows) if not in_place else lines.insert("lines", sales(5, first=1000))
    result = hide(lines, 200, SECRETS[:1], in_place=in_place, keep_totals=keep_totals)
    second = release(lines, table)
    assert Counter(row for row in second if row[0] < 1000) == first
    assert result.rows_moved if keep_totals else result.rows_deleted
    if not in_place:
        lost, new, _ = oracle.side_effects(itemsets(rows), itemsets(second), SECRETS[:1], 200)
        assert (result.lost, result.new) == (len(lost), len(new))


def test_half_a_handed_over_move_is_refused(lines):
    move = hide(lines).edits[0]
    ppum_sql.export(lines.conn, "one.csv", accept=["guessable"])
    for tid in (move.tid, move.new_tid):
        with pytest.raises(HidingError, match="one of its two baskets"):
            hide(lines, source=source(where=f"tid <> {tid}"))


def test_deletions_that_were_handed_over_are_repeated_with_a_warning(lines):
    deleted = hide(lines, 200, SECRETS[:1], keep_totals=False, max_lift=1).rows_deleted
    ppum_sql.export(lines.conn, "one.csv", accept=["guessable"])
    lines.insert("lines", sales(5, first=1000))
    result = hide(lines, 200, SECRETS[:1])
    assert result.rows_deleted == deleted > 0 < result.rows_moved
    assert "totals_short" in [finding.code for finding in result.findings]


def test_undo_refuses_once_a_basket_has_its_item_again(lines):
    move = hide(lines, in_place=True).edits[0]
    lines.run(f"INSERT INTO lines (tid, item, qty) VALUES ({move.tid}, '{move.item}', 1)")
    with pytest.raises(PpumError, match="have changed since"):
        ppum_sql.undo(lines.conn)


def test_in_place_under_a_key_of_basket_and_item(db):
    db.table("lines", f"{COLUMNS}, PRIMARY KEY (tid, item)", sales(1))
    assert hide(db, in_place=True).rows_moved == len(assert_only_moved(sales(1), release(db, "lines")))
    ppum_sql.undo(db.conn)
    assert db.bag("lines") == Counter(sales(1))


@pytest.mark.parametrize("in_place", [False, True])
def test_related_tables_follow(db, in_place):
    grocery.open_shop(db)
    before = [db.bag(table) for table in grocery.TABLES]
    lines, orders, products = (table + "_sanitized" * (not in_place) for table in grocery.TABLES)
    revenue = "SELECT store_id, product_id, sum(line_total) FROM {} JOIN {} USING (order_id) GROUP BY 1, 2"
    expected = set(db.rows(revenue.format("order_lines", "orders")))
    options = {"source": grocery.SOURCE, "keep_totals": ["store_id"], "in_place": in_place}
    assert ppum_sql.sanitize(db.conn, grocery.SECRETS, grocery.THRESHOLD, **options).rows_moved
    assert grocery.broken(db, lines, orders, products) == {}
    assert set(db.rows(revenue.format(lines, orders))) == expected
    if in_place:
        ppum_sql.undo(db.conn)
    assert [db.bag(table) for table in grocery.TABLES] == before


def test_another_unique_key_is_in_the_way(db):
    plain = sales(1)
    rows = [(*row, f"shelf {[r[0] for r in plain[:n]].count(row[0])}") for n, row in enumerate(plain)]
    db.table("lines", f"{COLUMNS}, shelf TEXT, UNIQUE (tid, shelf)", rows)
    with pytest.raises(HidingError, match=r"cannot hide \{a, b\}.* unique key"):
        hide(db, in_place=True)
    assert db.bag("lines") == Counter(rows)


def test_a_group_without_targets_is_named(db):
    dense = [
        (tid, item, 9, 3, 7, date(2025, 1, 1), f"{tid}{item}") for tid in range(500, 520) for item in "ab"
    ]
    db.table("lines", COLUMNS, sales(1) + dense)
    tables = db.tables()
    with pytest.raises(HidingError, match=r"cannot hide \{a, b\}.* store = 7") as refusal:
        hide(db, keep_totals=["store"])
    assert refusal.value.code == "cannot_move"
    assert db.tables() == tables
    findings = ppum_sql.check(db.conn, SECRETS, 60, source=source(), keep_totals=["store"])
    assert "cannot_move" in [finding.code for finding in findings]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"secrets": [("a",)]}, "a single item keeps its total"),
        ({"keep_totals": 3}, "is 3. Give True"),
        ({"keep_totals": ["shop"]}, "'shop' in .* does not work"),
        ({"keep_totals": ["store); DROP TABLE lines; --"]}, "does not work"),
        ({"keep_totals": ["store + qty"]}, "differs between the lines of a basket"),
    ],
)
def test_refusals(lines, options, cause):
    with pytest.raises(PpumError, match=cause):
        hide(lines, **options)


def test_sequences_refuse(duck):
    with pytest.raises(PpumError, match="cannot be moved to another sequence"):
        ppum_sql.sanitize_sequences(
            duck.conn, [["a"]], min_support=2, keep_totals=True, source=SequenceSource()
        )


def test_the_command_the_policy_and_the_report(lines, ppum, tmp_path):
    common = ["sanitize", "--table", "lines", "--row-profits", "--hide", "a,b", "--min-utility", 60]
    assert "moved to " in ppum(*common, "--keep-totals", "--dry-run", db=lines).out
    (tmp_path / "policy.toml").write_text('keep_totals = ["store"]\n')
    releases = []
    for more in (["--keep-totals", "store"], ["--policy", "policy.toml"]):
        assert ppum(*common, *more, "--json", db=lines).json["rows_moved"] > 0
        releases.append(lines.bag("lines_sanitized"))
    assert releases[0] == releases[1]
    ppum_sql.report(lines.conn, "report.html")
    assert "all are exact" in (tmp_path / "report.html").read_text()
