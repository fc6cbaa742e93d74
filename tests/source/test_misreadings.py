"""A table that is read otherwise than it is meant never passes as one with nothing to hide."""

import random

import pytest

import ppum_sql
from ppum_sql import MostValuable, PpumError, Source

PAIR = [("tea", "jam")]
FLAT = Source(profits=None, default_profit=1)


def found(db, sensitive=PAIR, threshold=4, source=FLAT):
    return {(f.severity, f.code) for f in ppum_sql.check(db.conn, sensitive, threshold, source=source)}


def baskets(db, contents, tid="INT", item="TEXT", qty=1):
    rows = [(key, cell, qty) for key, cells in contents for cell in cells]
    db.table("transactions", f"tid {tid}, item {item}, qty INT", rows)


def test_cells_that_are_lists_are_refused(db):
    draw = random.Random(1)
    sorted_lists = [",".join(sorted(draw.sample("abcdefgh", draw.randint(2, 4)))) for _ in range(50)]
    tables = [[f"tea{s}jam", f"tea{s}jam", "tea", "jam"] for s in (",", ", ", ";", "|", "\t")]
    tables += [['["tea","jam"]', '["tea"]'], ["{tea,jam}", "{jam}"], sorted_lists]
    tables += [[cell.replace(",", " ") for cell in sorted_lists]]
    for cells in tables:
        baskets(db, enumerate([cell] for cell in cells))
        assert ("error", "item_lists") in found(db), cells
    baskets(db, enumerate([[["tea", "jam"]], [["tea"]]]), item="TEXT[]")
    with pytest.raises(PpumError, match="are lists"):
        ppum_sql.mine(db.conn, 1, source=FLAT)
    with pytest.raises(PpumError, match="are lists"):
        ppum_sql.sanitize(db.conn, MostValuable(1), 1, source=FLAT)


def test_names_with_separators_are_items(db):
    for names in (
        ["milk, 2% 1l", "milk, whole 1l", "milk", "juice, 1l"],
        ["chocolate milk", "chocolate", "milk", "milk chocolate"],
        ["1|2", "2|1", "2|3", "3|1"],
        ["food|dairy|milk", "food|dairy|brie", "food|bread", "food"],
        ["salt,pepper", "salt", "pepper", *(f"spice {n}" for n in range(30))],
    ):
        baskets(db, enumerate([names] * 3))
        assert found(db, [names[:2]]) == set(), names


def test_a_run_that_finds_no_secret_warns(db):
    baskets(db, enumerate([["tea", "rye"], ["jam", "rye"]]))
    assert found(db) == found(db, threshold=None) == {("warning", "no_secret_found")}
    for sensitive in (PAIR, MostValuable(1)):
        result = ppum_sql.sanitize(db.conn, sensitive, 4, source=FLAT)
        assert ("warning", "no_secret_found") in {(f.severity, f.code) for f in result.findings}
    assert found(db, [*PAIR, ("tea", "rye")]) == {("note", "already_hidden")}


def test_a_key_that_differs_on_every_row_is_named(db):
    baskets(db, enumerate([["tea"], ["jam"]] * 3))
    assert found(db) == {("warning", "no_secret_found"), ("warning", "one_line_baskets")}
    assert found(db, MostValuable(1)) == {("warning", "one_line_baskets")}


@pytest.mark.parametrize("other", ["tea ", "\ttea", "TEA"])
def test_a_secret_split_over_spellings_is_refused(db, other):
    baskets(db, enumerate([["tea", "jam"], [other, "jam"], [other, "jam"]]))
    with pytest.raises(PpumError) as refusal:
        ppum_sql.sanitize(db.conn, PAIR, 4, source=FLAT)
    assert refusal.value.code == "split_spellings"
    assert found(db, threshold=7) == {("note", "already_hidden")}


def test_padding_does_not_pass_a_table_as_hidden(db):
    baskets(db, enumerate([["tea", "jam"]] * 3))
    ppum_sql.sanitize(db.conn, PAIR, 4, source=FLAT, cover=0)
    db.run("UPDATE transactions SET item = 'tea ' WHERE item = 'tea' AND tid > 0")
    verdict = ppum_sql.verify(db.conn, table="transactions")
    assert (verdict.ok, verdict.sensitive[0].utility) == (False, 6)


def test_a_rare_spelling_in_another_case_is_only_suspicious(db):
    baskets(db, enumerate([["tea", "jam"]] * 9 + [["TEA", "jam"]]))
    assert found(db) == {("warning", "similar_spellings")}
    baskets(db, enumerate([["tea", "TEA"]] * 3))
    assert found(db, [("tea", "TEA")]) == set()


@pytest.mark.parametrize("spell", ["{} ".format, str.upper])
def test_a_basket_split_over_spellings_is_refused(db, spell):
    baskets(db, [entry for key in "abc" for entry in [(key, ["tea"]), (spell(key), ["jam"])]], tid="TEXT")
    assert found(db) == {("error", "split_spellings")}


def test_rows_that_would_leave_unsearched_are_refused(db):
    baskets(db, enumerate([["tea", "jam"]] * 3), qty=-1)
    db.insert("transactions", [(9, "tea", 1)])
    assert ("error", "negative_quantities") in found(db)
    baskets(db, [(None, ["tea", "jam"])])
    assert ("error", "nothing_counts") in found(db)


def test_a_condition_that_matches_nothing_warns(db):
    db.shop([(1, "tea", 2), (1, "jam", 2)], {"tea": 1, "jam": 1})
    assert found(db, source=Source(where="tid > 1")) == {
        ("warning", "no_rows"),
        ("warning", "no_secret_found"),
    }


def test_profits_that_miss_their_items_are_not_defaulted_silently(db):
    baskets(db, enumerate([[7, 8]] * 3), item="INT")
    source = Source(default_profit=0)
    db.table("profits", "item TEXT, profit INT", [("007", 5), ("008", 5)])
    assert ("error", "profits_misspelled") in found(db, [(7, 8)], source=source)
    db.table("profits", "item TEXT, profit INT", [("tea", 5)])
    assert ("warning", "profits_unmatched") in found(db, [(7, 8)], source=source)


@pytest.mark.parametrize("tid", ["n / 4", "'b' || n / 4"])
def test_the_line_total_test_is_the_same_every_time(duck, pg, tid):
    verdicts = []
    for db in (duck, pg):
        db.run(
            f"""CREATE TABLE transactions AS
            SELECT {tid.replace("n / 4", "(n - n % 4)")} AS tid, n % 37 AS item, 2 + n % 7 AS qty, 3 AS price,
                   CASE WHEN n % 5 = 0 THEN 1000 + n % 997 ELSE 3 * (2 + n % 7) END AS total
            FROM generate_series(0, 59999) AS numbers (n)"""
        )
        source = Source(profits=None, default_profit=1, keep=["price", "total"])
        verdicts += [found(db, None, None, source) for _ in range(5)]
    assert verdicts == [verdicts[0]] * 10
