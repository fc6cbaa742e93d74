"""The paper's tables, end to end."""

from collections import Counter

import pytest

import ppum_sql
from ppum_sql import MostFrequent, MostValuable, PpumError
from tests import paper

CLASSIC = ["hhuif", "fputt", "msicf", "msu-mau", "msu-miu", "smau", "smiu", "fuld"]
METRICS = "SELECT hiding_failure, misses_cost, modification_ratio FROM ppum.metrics"


def utilities(patterns):
    return {"".join(pattern.items): pattern.utility for pattern in patterns}


def test_item_without_profit_is_named(db):
    db.shop(paper.AS_PRINTED, paper.PROFITS)
    with pytest.raises(PpumError, match="no profit: 'E'"):
        ppum_sql.mine(db.conn, 40)


def test_with_a_profit_for_e(db):
    db.shop(paper.AS_PRINTED, paper.PROFITS)
    source = ppum_sql.Source(default_profit=1)
    found = utilities(ppum_sql.mine(db.conn, 40, source=source))
    assert (len(found), found["ACDE"]) == (19, 40)
    everything = utilities(ppum_sql.mine(db.conn, 1, source=source))
    assert everything["AC"] == 32
    assert sum(everything[item] for item in "ABCDE") == 220


def test_without_e(shop):
    assert list(utilities(ppum_sql.mine(shop.conn, 40)).items()) == [
        *{"BCD": 162, "BD": 153, "CD": 139, "D": 120, "ACD": 80}.items(),
        *{"AD": 68, "BC": 60, "ABCD": 55, "ABD": 53, "B": 51}.items(),
    ]


def test_optimize_removes_one_unit_of_c(shop):
    result = ppum_sql.sanitize(shop.conn, [("A", "C", "D")], 80, cover=0)
    ((_, item, old, new, _),) = result.edits
    assert (item, old - new) == ("C", 1)
    assert shop.rows(METRICS) == [(0, 0, 1 / 210)]
    assert (result.hiding_failure, result.misses_cost, result.modification_ratio) == (0, 0, 1 / 210)
    assert shop.bag("transactions") == Counter(paper.WITHOUT_E)
    assert result.table == "transactions_sanitized"
    assert result.committed


def test_nothing_is_high(shop):
    result = ppum_sql.sanitize(shop.conn, [("A", "C", "D")], 1000)
    assert result.edits == []
    assert shop.rows(METRICS) == [(0, 0, 0)]
    assert shop.rows("SELECT * FROM transactions_sanitized") == paper.WITHOUT_E
    assert [finding.code for finding in result.findings] == ["already_hidden"]


def test_order_within_an_itemset_is_nothing(shop):
    ppum_sql.sanitize(shop.conn, [("A", "C", "D"), ("D", "C", "A")], 40)
    assert shop.rows("SELECT pattern, items, hidden FROM ppum.sensitive_status") == [
        ("{A, C, D}", ["A", "C", "D"], True)
    ]


def test_every_strategy_hides(shop):
    for strategy in [*CLASSIC, "optimize", "exact"]:
        result = ppum_sql.sanitize(shop.conn, [("A", "C", "D"), ("B", "C")], 40, strategy=strategy)
        left = utilities(ppum_sql.mine(shop.conn, 40, source=ppum_sql.Source(result.table)))
        assert not {"ACD", "BC"} & set(left)
        assert result.lost == 8 - len(left) >= result.lower_bound


def test_four_ways_to_name_what_is_sensitive(shop):
    shop.table("secrets", "itemset_id INT, item TEXT", [(2, "D"), (1, "B"), (2, "A"), (1, "C")])
    ppum_sql.mine(shop.conn, 150).to_table("best")
    expected = [
        ([{"D", "A"}], ["{A, D}"]),
        ("secrets", ["{B, C}", "{A, D}"]),
        ("best", ["{B, C, D}", "{B, D}"]),
        (MostFrequent(2), ["{C, D}", "{B, C}"]),
        (MostValuable(2), ["{B, C, D}", "{B, D}"]),
    ]
    for sensitive, names in expected:
        result = ppum_sql.sanitize(shop.conn, sensitive, 40)
        assert [(status.pattern, status.hidden) for status in result.sensitive] == [(n, True) for n in names]


def test_a_rule_that_finds_nothing_says_so(shop):
    result = ppum_sql.sanitize(shop.conn, MostFrequent(3), 1000)
    assert [finding.code for finding in result.findings] == ["too_few_patterns", "no_secret_found"]
    assert shop.rows(METRICS) == [(0, 0, 0)]


def test_views_agree_with_each_other(shop):
    shop.run("ALTER TABLE profits ADD COLUMN name TEXT; UPDATE profits SET name = lower(item)")
    source = ppum_sql.Source(label="name")
    result = ppum_sql.sanitize(shop.conn, [("A", "D")], 50, cover=0, strategy="hhuif", source=source)
    assert result.edits == [ppum_sql.Edit(3, "D", 5, 1)]
    assert shop.rows("SELECT tid, item, action, old_qty, new_qty, utility_removed FROM ppum.changes") == [
        ("3", "D", "update", 5, 1, 24)
    ]
    assert shop.rows("SELECT label, qty_removed, utility_before, utility_after FROM ppum.item_impact") == [
        ("d", 4, 120, 96)
    ]
    assert shop.rows("SELECT effect, pattern, labels, utility_after FROM ppum.side_effects") == [
        ("lost", "{A, B, C, D}", "{a, b, c, d}", 31),
        ("lost", "{A, B, D}", "{a, b, d}", 29),
    ]
    assert shop.rows("SELECT utility_after, rank, high_supersets, supersets FROM ppum.sensitive_status") == [
        (44, 1, 1, ["{A, C, D}"])
    ]


def test_protect_and_supersets(shop):
    ppum_sql.sanitize(shop.conn, [("A", "D")], 50, cover=0, protect=[("A", "B", "D")])
    assert "{A, B, D}" not in [name for (name,) in shop.rows("SELECT pattern FROM ppum.side_effects")]
    result = ppum_sql.sanitize(shop.conn, [("A", "D")], 50, hide_supersets=True)
    assert {s.pattern: s.hidden for s in result.sensitive} == dict.fromkeys(
        ["{A, D}", "{A, C, D}", "{A, B, D}", "{A, B, C, D}"], True
    )
    with pytest.raises(PpumError, match=r"not high to begin with: \{A, C\}"):
        ppum_sql.sanitize(shop.conn, [("A", "D")], 50, protect=[("A", "C")])


def test_sequences(db):
    db.table("events", "sid INT, pos INT, item TEXT", paper.EVENTS)
    found = {tuple(map("".join, p.elements)): p.support for p in ppum_sql.mine_sequences(db.conn, 2)}
    assert Counter(pattern[0][0] for pattern in found) == {"a": 19, "b": 8, "c": 4, "d": 4, "e": 13, "f": 5}
    assert {"".join(p): n for p, n in found.items() if p[0] in "cf"} == {
        "f": 3,
        "fb": 2,
        "fbc": 2,
        "fc": 2,
        "fcb": 2,
        "c": 4,
        "ca": 2,
        "cb": 3,
        "cc": 3,
    }
    assert (found["ab",], found["a", "b"]) == (2, 4)
    assert len(ppum_sql.mine_sequences(db.conn, "50%")) == 53
