"""Tables as DBAs have them: other names and types, and the faults that similar tools have had."""

import datetime
import uuid
from collections import Counter
from decimal import Decimal

import pytest

import ppum_sql
from ppum_sql import HidingError, PpumError, SequenceSource, Source
from tests import paper

ACD = [("A", "C", "D")]


def mined(db, threshold, source=Source()):
    return {p.items: (p.utility, p.support) for p in ppum_sql.mine(db.conn, threshold, source=source)}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def test_a_share_is_exact(db):
    db.shop([(1, "A", 7), (2, "B", 18)], {"A": 1, "B": 1})
    assert set(mined(db, "28%")) == {("A",), ("B",)}


def test_quantities_are_not_support(db):
    db.shop([(1, "A", 3), (1, "B", 2)], {"A": 1, "B": 1})
    assert mined(db, 5) == {("A", "B"): (5, 1)}


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("first", [2, 3])
def test_one_of_two_repeated_lines_changes(db, in_place, first):
    rows = [(1, "A", first), (1, "A", 3), (1, "B", 1)]
    db.shop(rows, {"A": 1, "B": 1})
    assert mined(db, first + 4) == {("A", "B"): (first + 4, 1)}
    result = ppum_sql.sanitize(db.conn, [("A", "B")], first + 4, cover=0, in_place=in_place)
    assert sum((Counter(rows) - db.bag(result.table)).values()) == 1
    if in_place:
        ppum_sql.undo(db.conn)
    assert db.bag("transactions") == Counter(rows)


KEYS = {
    "TEXT": ["007", "7", "85123A", "milk, 2% 1l"],
    "INTEGER": [-3, 0, 7, 10],
    "BIGINT": [0, 2**32 + 1, 2**53 + 1, 2**63 - 1],
    "DECIMAL(30, 0)": [Decimal(2**70 + n) for n in range(4)],
    "DECIMAL(6, 2)": [Decimal(text) for text in ["0.50", "2.00", "10.00", "10.01"]],
    "UUID": [uuid.UUID(int=n * 2**126) for n in range(4)],
    "DATE": [datetime.date(2020, 1, day) for day in (1, 2, 10, 11)],
    "TIMESTAMPTZ": [datetime.datetime(2020, 1, day, tzinfo=datetime.UTC) for day in (1, 2, 10, 11)],
}


@pytest.mark.parametrize("key_type", KEYS)
def test_keys_stay_themselves(db, key_type):
    keys = KEYS[key_type]
    item = dict(zip("ABCD", keys, strict=True))
    rows = [(keys[tid - 1], item[name], qty) for tid, name, qty in paper.WITHOUT_E]
    db.table("transactions", f"tid {key_type}, item {key_type}, qty INT", reversed(rows))
    db.table("profits", f"item {key_type}, profit INT", [(item[n], p) for n, p in paper.PROFITS.items()])
    secret = (item["A"], item["C"], item["D"])
    assert mined(db, 80)[secret] == (80, 2)
    assert ppum_sql.mine(db.conn, 160).to_arrow()["items"].to_pylist() == [keys[1:]]
    for in_place in (False, True):
        result = ppum_sql.sanitize(db.conn, [secret], 80, cover=0, in_place=in_place, strategy="msu-miu")
        assert result.edits == [ppum_sql.Edit(keys[3], item["C"], 10, 9)]
        assert ppum_sql.verify(db.conn)
    assert db.rows("SELECT * FROM transactions_sanitized") == [
        (t, i, 9 if q == 10 else q) for t, i, q in rows
    ]
    ppum_sql.undo(db.conn)
    assert db.bag("transactions") == Counter(rows)


def test_item_types_may_differ_between_the_tables(db):
    db.table("transactions", "tid INT, item TEXT, qty INT", [(1, "7", 1), (1, "007", 1)])
    db.table("profits", "sku INT, profit INT", [(7, 5), (8, 1)])
    source = Source(profit_item="sku", default_profit=2)
    assert mined(db, 1, source) == {("007",): (2, 1), ("7",): (5, 1), ("007", "7"): (7, 1)}


def test_a_collation_decides_equality_but_not_order(db, tmp_path):
    if db.engine == "postgres":
        db.run("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    rows = [("x", "a", 2), ("X", "B", 3), ("y", "A", 1), ("y", "b", 1)]
    db.table("transactions", "tid TEXT COLLATE nocase, item TEXT COLLATE nocase, qty INT", rows)
    db.table("profits", "item TEXT COLLATE nocase, profit INT", [("a", 1), ("b", 1)])
    assert mined(db, 7) == {("A", "B"): (7, 2)}
    result = ppum_sql.sanitize(db.conn, [("a", "b")], 7, cover=0, strategy="hhuif")
    assert db.rows(f"SELECT * FROM {result.table}") == [("X", "B", 2), rows[0], *rows[2:]]
    result = ppum_sql.sanitize(db.conn, [("a",)], "40%", cover=0, strategy="hhuif")
    assert ppum_sql.export(db.conn, tmp_path / "out.parquet").sensitive == result.sensitive
    db.run("UPDATE transactions SET item = lower(item)")
    assert ppum_sql.verify(db.conn, table="transactions", run_id=1).sensitive[0].utility == 7


def test_the_two_tables_may_differ_in_collation(pg):
    pg.table("transactions", 'tid INT, item TEXT COLLATE "C", qty INT', paper.WITHOUT_E)
    pg.table(
        "profits", 'item TEXT COLLATE "POSIX", profit MONEY', [(i, str(p)) for i, p in paper.PROFITS.items()]
    )
    assert len(mined(pg, 40)) == 10


def test_mined_patterns_may_be_named_as_sensitive(shop):
    result = ppum_sql.sanitize(shop.conn, ppum_sql.mine(shop.conn, top_k=2), 40)
    assert [status.pattern for status in result.sensitive] == ["{B, C, D}", "{B, D}"]


def test_a_basket_of_forty_items(db):
    db.shop([(1, item, 1) for item in range(40)], dict.fromkeys(range(40), 1), item="INT")
    budget = ppum_sql.Budget(patterns=20_000)
    with pytest.raises(ppum_sql.BudgetError, match="max_length"):
        ppum_sql.mine(db.conn, 1)
    with pytest.raises(ppum_sql.BudgetError):
        ppum_sql.sanitize(db.conn, ppum_sql.MostFrequent(1), 1, budget=budget)
    result = ppum_sql.sanitize(db.conn, [range(10)], 1, budget=budget)
    assert (result.max_length, result.rows_deleted, result.hiding_failure) == (3, 1, 0)
    assert db.rows("SELECT max_length, max_length_is_automatic FROM ppum.metrics") == [(3, True)]
    assert "up to length 3" in str(result)


def test_a_gap_does_not_break_a_sequence(db):
    moments = [datetime.datetime(2020, 1, 1, hour) for hour in (9, 10, 11)]
    rows = [*zip("xxx", moments, "abc", strict=True), *zip("yy", moments, "ac", strict=False)]
    db.table("events", "sid TEXT, pos TIMESTAMP, item TEXT", reversed(rows))
    found = {p.elements: p.support for p in ppum_sql.mine_sequences(db.conn, 2)}
    assert found == {(("a",),): 2, (("c",),): 2, (("a",), ("c",)): 2}


HOSTILE = [
    "Order Details",
    "Qty %",
    "it's",
    'say "hi"',
    "$1",
    "{rows}",
    "a;DROP TABLE profits;--",
    "%s",
    "a.b",
    "\\",
]


@pytest.mark.parametrize("shift", [0, 3, 5, 8])
def test_hostile_names_and_values_stay_text(db, shift, tmp_path):
    table, tid, item, qty, note, prices, profit, into, schema, patterns = HOSTILE[shift:] + HOSTILE[:shift]
    value = dict(zip("ABCD", (HOSTILE * 2)[shift + 1 : shift + 5], strict=True))
    rows = [(HOSTILE[t], value[i], q, "NULL") for t, i, q in paper.WITHOUT_E]
    db.run(f"CREATE SCHEMA {quoted(schema)}")
    full = f"{quoted(schema)}.{quoted(table)}"
    db.table(full, f"{quoted(tid)} TEXT, {quoted(item)} TEXT, {quoted(qty)} INT, {quoted(note)} TEXT", rows)
    db.table(
        quoted(prices),
        f"{quoted(item)} TEXT, {quoted(profit)} INT",
        [(value[i], p) for i, p in paper.PROFITS.items()],
    )
    names = {"item": item, "qty": qty, "profits": prices, "profit": profit, "keep": [note], "label": note}
    source = Source(full, tid=tid, where=f"{quoted(note)} <> '%$1{{x}};' -- comment", **names)
    secret = [tuple(value[name] for name in "ACD")]

    assert ppum_sql.check(db.conn, secret, 80, source=source) == []
    found = ppum_sql.mine(db.conn, 80, source=source)
    found.to_table(quoted(patterns))
    assert db.rows(f"SELECT items FROM {quoted(patterns)}") == [(list(p.items),) for p in found]
    events = SequenceSource((schema, table), sid=tid, pos=qty, item=item)
    assert len(ppum_sql.mine_sequences(db.conn, 4, source=events)) == 2
    result = ppum_sql.sanitize(db.conn, secret, 80, source=source, into=quoted(into), cover=0)
    assert sum((Counter(rows) - db.bag(result.table)).values()) == 1
    assert db.value("SELECT items FROM ppum.sensitive_status") == sorted(secret[0])
    ppum_sql.export(db.conn, tmp_path / "out.parquet")
    ppum_sql.report(db.conn, tmp_path / "report.html")
    assert ppum_sql.verify(db.conn, file=tmp_path / "out.parquet")
    assert ppum_sql.sanitize(db.conn, secret, 80, source=source, in_place=True).edits == result.edits
    assert ppum_sql.verify(db.conn)
    ppum_sql.undo(db.conn)
    ppum_sql.purge(db.conn, 1)
    ppum_sql.sanitize_sequences(
        db.conn, [[secret[0][1:2]]], min_support=4, source=events, into="hidden", fresh=True
    )
    assert db.bag(full) == Counter(rows)


def test_names_that_we_use_ourselves(db):
    db.table(
        "lines",
        'line INT, code TEXT, "counted" INT, item INT, rowid INT',
        [(*r, n, n) for n, r in enumerate(paper.WITHOUT_E)],
    )
    db.table("items", "code TEXT, units INT", paper.PROFITS.items())
    before = db.bag("lines")
    names = {"tid": "LINE", "item": "code", "qty": "Counted", "profits": "ITEMS", "profit": "units"}
    source = Source("Lines", where="code IN (SELECT code FROM items)", keep=["item", "rowid"], **names)
    for in_place in (False, True):
        result = ppum_sql.sanitize(db.conn, ACD, 80, source=source, cover=0, in_place=in_place)
        assert sum((before - db.bag(result.table)).values()) == 1
    ppum_sql.undo(db.conn)
    assert db.bag("lines") == before


def test_a_column_added_and_dropped(shop):
    expected = ppum_sql.sanitize(shop.conn, ACD, 40).edits
    shop.run("ALTER TABLE transactions ADD COLUMN x INT; ALTER TABLE transactions DROP COLUMN x")
    assert ppum_sql.sanitize(shop.conn, ACD, 40, in_place=True).edits == expected


def test_negative_profits(db):
    db.shop([(1, "A", 1), (1, "B", 1)], {"A": 10, "B": -6})
    assert mined(db, 8) == {("A",): (10, 1)}
    db.shop([(1, "A", 1), (1, "B", 5), (2, "A", 1), (2, "B", 1)], {"A": 10, "B": -3})
    assert mined(db, 1)["A", "B"] == (2, 2)
    result = ppum_sql.sanitize(db.conn, [("A", "B")], 2, cover=0)
    assert ("A", "B") not in mined(db, 2, Source(result.table))


@pytest.mark.parametrize("price_type", ["DECIMAL(18, 3)", "FLOAT8", "FLOAT4"])
def test_large_and_small_numbers_are_exact(db, price_type):
    rows = [(2**32 + 1, "A", 89_638), (2**32 + 1, "B", 3), (1, "A", 1)]
    db.shop(rows, {"A": 0.001, "B": 0.1}, profit=price_type)
    assert mined(db, 89.639) == {("A",): (Decimal("89.639"), 2), ("A", "B"): (Decimal("89.938"), 1)}
    result = ppum_sql.sanitize(db.conn, [("A",)], "89.639", cover=0, protect=[("A", "B")])
    assert result.sensitive[0].utility == Decimal("89.638")


def test_floats_are_rounded_only_when_they_must_be(db):
    db.shop([(1, "A", 3)], {"A": 0.1 + 0.2}, profit="FLOAT8")
    assert mined(db, 0.5) == {("A",): (Decimal("0.90000000000000012"), 1)}
    db.shop([(1, "A", 3_000_000), (1, "B", 1 / 3)], {"A": 0.1 + 0.2, "B": 3}, qty="FLOAT8", profit="FLOAT8")
    assert float(mined(db, 900_000.5)["A", "B"][0]) == pytest.approx(900_001)
    result = ppum_sql.sanitize(db.conn, [("A", "B")], 900_000.5, cover=0)
    assert [finding.code for finding in result.findings] == ["rounded"]
    assert ppum_sql.verify(db.conn)


def test_an_edit_takes_no_finer_steps_than_the_item_has(db):
    db.shop(
        [(1, "eggs", 6), (2, "flour", 1.26), (3, "cake", 2.5), (4, "salt", 0.125)],
        {"eggs": 1, "flour": 4, "cake": 2, "salt": 1},
        qty="DECIMAL(8, 3)",
    )
    result = ppum_sql.sanitize(db.conn, [("eggs",), ("flour",), ("cake",)], 5, cover=0)
    assert [edit.new_qty for edit in result.edits] == [4, Decimal("1.24"), 2]


def test_a_view_with_a_composite_key(db):
    rows = [("north" if tid % 2 else "south", tid // 3, item, qty) for tid, item, qty in paper.WITHOUT_E]
    db.table("sales", "store TEXT, receipt INT, item TEXT, qty INT", [*rows, ("west", 1, "Z", 5)])
    db.table("profits", "item TEXT, profit INT", paper.PROFITS.items())
    db.run("CREATE VIEW recent AS SELECT * FROM sales")
    source = Source("recent", tid=("store", "receipt"), where="store <> 'west'")
    result = ppum_sql.sanitize(db.conn, ACD, 80, source=source, cover=0, strategy="msu-miu")
    assert result.edits == [ppum_sql.Edit(("south", 1), "C", 10, 9)]
    assert db.value("SELECT count(*) FROM recent_sanitized") == len(rows)
    with pytest.raises(PpumError, match="is not a table"):
        ppum_sql.sanitize(db.conn, ACD, 80, source=source, in_place=True)


def test_rows_that_count_for_nothing_are_released_and_reported(shop):
    odd = [(4, "A", -3), (4, "C", 0), (4, "D", None), (None, "A", 9), (4, None, 9), (9, "unpriced", -1)]
    shop.insert("transactions", odd)
    result = ppum_sql.sanitize(shop.conn, ACD, 80, cover=0)
    assert [(finding.code, finding.count) for finding in result.findings] == [("ignored_rows", len(odd))]
    assert result.modification_ratio == 1 / 210
    assert Counter(odd) <= shop.bag(result.table)


def test_fixed_rows(shop):
    result = ppum_sql.sanitize(shop.conn, ACD, 50, source=Source(editable="tid = 4"))
    assert {edit.tid for edit in result.edits} == {4}
    before = shop.bag(result.table)
    with pytest.raises(HidingError, match=r"\{A, C, D\}"):
        ppum_sql.sanitize(shop.conn, ACD, 30, source=Source(editable="tid = 4"))
    assert shop.bag(result.table) == before


def test_an_empty_table(db):
    db.shop([], paper.PROFITS)
    assert list(ppum_sql.mine(db.conn, 1)) == []
    assert ppum_sql.mine(db.conn, top_k=3).to_arrow().num_rows == 0
    assert ppum_sql.sanitize(db.conn, ACD, 40).edits == []


def test_both_engines_release_the_same_rows(duck, pg):
    rows = [(f"b{n * 7 % 31}", "aBcDe"[n * n % 5] + "xY"[n % 2], 1 + n % 9) for n in range(200)]
    releases = []
    for db, order in ((duck, rows), (pg, rows[::-1])):
        db.table("transactions", "tid TEXT, item TEXT, qty INT", order)
        source = Source(profits=None, default_profit=1.5)
        ppum_sql.sanitize(db.conn, ppum_sql.MostFrequent(3), "10%", source=source)
        releases.append(db.rows("SELECT * FROM transactions_sanitized"))
    assert releases[0] == releases[1] != sorted(rows)


def test_patterns_as_arrow_and_as_a_table(db):
    db.table(
        "events", "sid INT, pos INT, item TEXT, profit DECIMAL(4, 2)", [(*e, 0.25) for e in paper.EVENTS]
    )
    found = ppum_sql.mine_sequences(db.conn, min_utility=1.5)
    expected = [([list(e) for e in p.elements], p.utility, p.support) for p in found]
    assert [tuple(row.values()) for row in found.to_arrow().to_pylist()] == expected
    found.to_table("found")
    assert db.rows("SELECT items, utility, support FROM found") == [
        (list(p.items), p.utility, p.support) for p in found
    ]
    result = ppum_sql.sanitize_sequences(
        db.conn, "found", min_utility=1.5, source=SequenceSource(keep="profit")
    )
    assert len(result.sensitive) == len(found) > 10
    assert not ppum_sql.mine_sequences(db.conn, min_utility=1.5, source=SequenceSource(result.table))
    with pytest.raises(PpumError, match="is not a ppum_sql patterns table"):
        found.to_table("events")


@pytest.mark.parametrize("key", ["INT", "TEXT"])
def test_partitions_give_the_same_patterns(db, key):
    rows = [(n * 7 % 40, n % 3, n * n % 13, 1 + n % 5) for n in range(300)]
    db.table("events", f"sid {key}, pos INT, item INT, qty INT", rows)
    tight = ppum_sql.Budget(memory=4000)
    baskets = Source("events", tid="sid", profits=None, default_profit=1)
    whole = list(ppum_sql.mine(db.conn, 60, source=baskets))
    assert list(ppum_sql.mine(db.conn, 60, source=baskets, budget=tight)) == whole != []
    whole = list(ppum_sql.mine_sequences(db.conn, 8))
    assert list(ppum_sql.mine_sequences(db.conn, 8, budget=tight)) == whole != []


@pytest.mark.parametrize("key", ["tid", "'b' || tid", "tid, tid % 2"])
def test_many_blocks_give_the_same_patterns(db, key, monkeypatch):
    db.shop(
        [(n * 7 % 90, n * n % 13, 1 + n % 5) for n in range(600)], dict.fromkeys(range(13), 1), item="INT"
    )
    whole = mined(db, 300)
    keys = {f"k{n}": value for n, value in enumerate(key.split(", "))}
    db.run(
        f"CREATE TABLE t AS SELECT {', '.join(f'{v} AS {k}' for k, v in keys.items())}, item, qty FROM transactions"
    )
    for name, value in {
        "duck.BLOCK_ROWS": 7,
        "postgres._BLOCK_BYTES": 2000,
        "postgres._ROWS_WORTH_A_WORKER": 7,
    }.items():
        monkeypatch.setattr(f"ppum_sql.backends.{name}", value)
    for scans in (2, 1000):
        monkeypatch.setattr("ppum_sql.backends.postgres._MOST_SCANS", scans)
        assert mined(db, 300, Source("t", tid=list(keys))) == whole != {}


@pytest.mark.parametrize(
    ("type_name", "values"),
    [
        ("SMALLINT", (-32768, -1, 0, 32767)),
        ("INTEGER", (-(2**31), -(2**31) + 1, -(2**31) + 2, -(2**31) + 9)),
        ("INTEGER", (2**31 - 9, 2**31 - 4, 2**31 - 3, 2**31 - 2)),
        ("BIGINT", (-5, 3, 4, 70_000)),
        ("BIGINT", (2**40, 2**40 + 1, 2**40 + 2, 2**63 - 1)),
    ],
)
def test_integers_at_the_ends_of_their_type_are_read_whole(db, type_name, values):
    a, b, c, rare = values
    rows = [(tid, item, 32767) for tid in values for item in (a, b, c) if (tid, item) != (a, c)]
    db.table("transactions", f"tid {type_name}, item {type_name}, qty {type_name}", [*rows, (a, rare, 0)])
    db.table("profits", f"item {type_name}, profit INTEGER", [(item, 10**6) for item in values])
    found = {p.items: p.utility // (32767 * 10**6) for p in ppum_sql.mine(db.conn, 1, min_length=2)}
    assert found == {(a, b): 8, (a, c): 6, (b, c): 6, (a, b, c): 9}
