"""Bad input names its cause, and leaves the database and the connection as they were."""

import pytest

import ppum_sql
from ppum_sql import PpumError, SequenceSource, Source
from tests.statements import everything

ACD = [("A", "C", "D")]

CASES = [
    ("", {"source": Source("transaction")}, "missing_table", "Did you mean 'transactions'"),
    ("", {"source": Source(profits="prices")}, "missing_table", "profits table 'prices'"),
    ("", {"source": Source(qty="qt")}, "missing_column", "no column 'qt'. Did you mean 'qty'"),
    ("", {"source": Source(profits=None)}, "missing_column", "no column 'profit'"),
    ("", {"source": Source(tid=())}, "bad_argument", "names no column"),
    ("", {"source": Source(qty="item")}, "not_a_number", "'item'"),
    ("", {"source": Source(tid="qty")}, "column_twice", "'qty'"),
    ("", {"source": Source(where="shop = 1")}, "bad_predicate", "shop"),
    (
        "",
        {"source": Source(editable="true) LIMIT 0; DROP TABLE profits; SELECT (1")},
        "bad_predicate",
        "editable",
    ),
    ("", {"source": Source(default_profit="much")}, "bad_argument", "default_profit"),
    ("", {"source": SequenceSource("transactions")}, "bad_argument", "Use Source"),
    ("", {"source": "transactions"}, "bad_input", "Source"),
    ("", {"sensitive": [("A", "c")]}, "unknown_item", "Did you mean 'C'"),
    ("", {"sensitive": ("A", "C")}, "bad_patterns", "list of itemsets"),
    ("", {"sensitive": [()]}, "bad_patterns", "empty"),
    ("", {"sensitive": []}, "bad_patterns", "no pattern"),
    ("", {"sensitive": "profits"}, "missing_column", "itemset_id"),
    ("", {"sensitive": [range(2_000_000)]}, "too_large", "limit"),
    *[
        ("", {"min_utility": bad}, "bad_threshold", "positive")
        for bad in (0, -1, float("nan"), "0%", "x", None, True)
    ],
    ("", {"strategy": "best"}, "unknown_strategy", "fuld"),
    ("", {"cover": -1}, "bad_argument", "cover"),
    ("", {"effort": 0}, "bad_argument", "effort"),
    ("", {"max_length": 1.5}, "bad_argument", "max_length"),
    ("", {"dry_run": "no"}, "bad_argument", "dry_run"),
    ("", {"into": "profits"}, "target_not_ours", "'profits' exists"),
    ("", {"into": "transactions"}, "target_not_ours", "in_place"),
    ("", {"into": "nowhere.t"}, "missing_schema", "nowhere"),
    ("", {"into": "x", "in_place": True}, "bad_argument", "in_place"),
    ("DELETE FROM profits WHERE item < 'C'", {}, "missing_profit", "'A', 'B'"),
    ("UPDATE profits SET profit = NULL WHERE item = 'B'", {}, "missing_profit", "'B'"),
    ("INSERT INTO profits VALUES ('A', 5), ('B', 4)", {}, "conflicting_profits", ": 'B'."),
    ("UPDATE profits SET profit = -profit", {"min_utility": "5%"}, "share_of_nothing", "zero or less"),
    (
        "ALTER TABLE profits ALTER profit TYPE BIGINT; UPDATE profits SET profit = 1e18",
        {},
        "overflow",
        "64 bits",
    ),
    (
        "ALTER TABLE profits ALTER profit TYPE FLOAT8; UPDATE profits SET profit = 'NaN'",
        {},
        "not_finite",
        "NaN",
    ),
    (
        "ALTER TABLE transactions ALTER qty TYPE FLOAT8; UPDATE transactions SET qty = 'NaN'",
        {},
        "not_finite",
        "NaN",
    ),
    ("CREATE SCHEMA ppum; CREATE TABLE ppum.mine (x INT)", {}, "schema_not_ours", "Rename"),
]


def test_each_fault_is_named(shop):
    original = shop.rows("SELECT * FROM transactions"), dict(shop.rows("SELECT * FROM profits"))
    for change, arguments, code, message in CASES:
        if change:
            shop.shop(*original)
            shop.run(change)
        before = everything(shop)
        with pytest.raises(PpumError, match=message) as raised:
            ppum_sql.sanitize(shop.conn, **{"sensitive": ACD, "min_utility": 40, **arguments})
        assert raised.value.code == code
        assert raised.value.remedy
        assert everything(shop) == before


def test_check_reports_everything_at_once(shop):
    shop.run(
        "ALTER TABLE transactions ADD COLUMN units INT; UPDATE transactions SET units = qty;"
        "INSERT INTO transactions VALUES (5, 'E', 1, 1), (5, 'F', 1, 1), (5, 'A', -1, -1);"
        "INSERT INTO profits VALUES ('B', 4)"
    )
    findings = ppum_sql.check(shop.conn, [("A", "Z")], 0, source=Source(keep="units"), into="profits")
    assert {(f.code, f.severity, f.count) for f in findings} == {
        ("bad_threshold", "error", 1),
        ("target_not_ours", "error", 1),
        ("ignored_rows", "warning", 1),
        ("conflicting_profits", "error", 1),
        ("missing_profit", "error", 2),
        ("leaking_column", "error", 1),
        ("unknown_item", "error", 1),
    }
    assert all(finding.remedy for finding in findings)
    findings = ppum_sql.check(shop.conn, source=Source(tid="a", qty="b", profits="c"))
    assert [finding.code for finding in findings] == ["missing_table", "missing_column", "missing_column"]


def test_a_table_that_took_the_releases_place_is_not_ours(shop):
    ppum_sql.sanitize(shop.conn, ACD, 40)
    ppum_sql.sanitize(shop.conn, ACD, 50)
    shop.table("transactions_sanitized", "x INT", [(1,)])
    with pytest.raises(PpumError, match="exists"):
        ppum_sql.sanitize(shop.conn, ACD, 40)
    assert shop.rows("SELECT * FROM transactions_sanitized") == [(1,)]


def test_a_newer_schema_is_left_alone(shop):
    ppum_sql.sanitize(shop.conn, ACD, 40)
    shop.run("UPDATE ppum.version SET version = 99")
    with pytest.raises(PpumError, match="Upgrade"):
        ppum_sql.runs(shop.conn)


def test_connections_that_cannot_be_used(db):
    with pytest.raises(PpumError, match="not a supported connection"):
        ppum_sql.mine(42, 1)
    db.conn.close()
    with pytest.raises(PpumError, match="closed"):
        ppum_sql.mine(db.conn, 1)


def test_sequence_thresholds(db):
    for arguments, message in [
        ({}, "min_support"),
        ({"min_support": 0.5}, "share"),
        ({"min_support": 1, "min_utility": 1}, "Both"),
    ]:
        with pytest.raises(PpumError, match=message):
            ppum_sql.mine_sequences(db.conn, **arguments)


def test_a_release_that_was_renamed_to_keep_is_not_ours(shop):
    ppum_sql.sanitize(shop.conn, ACD, 40)
    shop.run("ALTER TABLE transactions_sanitized RENAME TO archive")
    with pytest.raises(PpumError, match="exists"):
        ppum_sql.sanitize(shop.conn, ACD, 40, into="archive")


def test_duckdb_says_when_it_has_aborted_the_callers_transaction(duck):
    duck.shop([(1, "A", 5)], {"A": 1})
    duck.conn.begin()
    with pytest.raises(PpumError, match="aborted your open transaction"):
        ppum_sql.mine(duck.conn, 1, source=Source(where="item = 1"))
    duck.conn.rollback()
    duck.run("ATTACH ':memory:' AS ppum")
    with pytest.raises(PpumError, match="database named ppum"):
        ppum_sql.sanitize(duck.conn, [("A",)], 3)
