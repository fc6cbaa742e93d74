"""Each name has its own history, its own release and its lasting secrets."""

import random
from collections import Counter
from pathlib import Path

import pytest

import ppum_sql
from ppum_sql import MostValuable, PpumError, SequenceSource, Source

PROFITS = dict.fromkeys("ABCDEFGH", 1)
AB, CD = ("A", "B"), ("C", "D")


def month(number, *bundles):
    """200 baskets of three items, a third of which hold one of the bundles too."""
    draw = random.Random(number)
    for tid in range(1000 * number, 1000 * number + 200):
        items = {*draw.sample("ABCDEFGH", 3), *(draw.choice(bundles) if draw.random() < 0.35 else ())}
        yield from ((tid, item, draw.randint(1, 4)) for item in sorted(items))


def share(db, table, pair, where="true"):
    return db.value(
        f"SELECT sum(a.qty + b.qty) * 100.0 / (SELECT sum(qty) FROM {table} WHERE {where})"
        f" FROM {table} a JOIN {table} b USING (tid) WHERE a.item = '{pair[0]}' AND b.item = '{pair[1]}' AND {where}"
    )


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.fixture
def hand(db):
    db.shop(month(1, AB), PROFITS)

    def run(sensitive, threshold="15%", **options):
        result = ppum_sql.sanitize(db.conn, sensitive, threshold, max_length=2, effort=0.05, **options)
        ppum_sql.export(db.conn, f"{result.run_id}.csv", run_id=result.run_id)
        return result

    return run


def test_each_name_has_its_own_release_and_history(db, hand):
    supplier, agency = hand([AB], name="supplier"), hand([CD], name="agency")
    assert (supplier.table, agency.table) == (
        "transactions_sanitized_supplier",
        "transactions_sanitized_agency",
    )
    assert db.bag(agency.table) == db.bag("transactions") != db.bag(supplier.table)
    assert ("shared_baskets" in codes(supplier), "shared_baskets" in codes(agency)) == (False, True)
    hand([AB], name="Supplier", seed=7)
    assert Path("3.csv").read_text() == Path("1.csv").read_text()
    assert [run.run_id for run in ppum_sql.runs(db.conn, name="supplier")] == [1, 3]
    assert all(run.run_by for run in ppum_sql.runs(db.conn))
    assert ppum_sql.verify(db.conn, name="agency").run_id == 2
    assert ppum_sql.verify(db.conn, file="2.csv").run_id == 2
    assert "other_name" in codes(ppum_sql.verify(db.conn, file="2.csv", name="supplier"))
    assert "Run 2 for agency, by " in ppum_sql.report(db.conn, "r.html", name="agency").path.read_text()
    with pytest.raises(PpumError, match=r"several releases.*agency.*Choose one with `name`"):
        ppum_sql.export(db.conn, "which.csv")
    with pytest.raises(PpumError, match="Did you mean 'agency'"):
        ppum_sql.export(db.conn, "which.csv", name="agancy")
    with pytest.raises(PpumError, match="not made for"):
        ppum_sql.export(db.conn, "which.csv", name="agency", run_id=3)
    assert ppum_sql.export(db.conn, "which.csv", name="agency").run_id == 2
    assert ppum_sql.purge(db.conn, 2).name == "agency"


@pytest.mark.parametrize("name", ["", " a", "a.b", "x" * 31, 7])
def test_a_name_must_fit_into_a_table_name(duck, name):
    with pytest.raises(PpumError, match="up to 30 letters"):
        ppum_sql.sanitize(duck.conn, [AB], 1, name=name)


def test_the_command_finds_a_release_by_its_policy(duck, ppum):
    duck.shop(month(1, AB), PROFITS)
    policies = {"a": 'name = "supplier"', "b": 'into = "for_agency"', "c": "", "d": 'name = "nobody"'}
    for file, line in policies.items():
        Path(file).write_text(f'sensitive = [["A", "B"]]\nmin_utility = "15%"\nmax_length = 2\n{line}')
    for file in "abc":
        assert ppum("sanitize", "--policy", file, db=duck).code == 0
    assert ppum("export", "--to", "x.csv", "--json", db=duck).json["error"]["code"] == "several_releases"
    for run_id, file in enumerate("abc", 1):
        assert ppum("verify", "--policy", file, "--json", db=duck).json["run_id"] == run_id
    assert ppum("export", "--to", "x.csv", "--policy", "a", "--json", db=duck).json["run_id"] == 1
    assert [run["name"] for run in ppum("runs", "--policy", "a", "--json", db=duck).json] == ["supplier"]
    assert "supplier" in ppum("runs", "--name", "supplier", db=duck).out
    assert ppum("report", "--to", "x.html", "--policy", "d", db=duck).code == 2


@pytest.mark.parametrize(("first", "later"), [(MostValuable(1), MostValuable(1)), ([AB], [CD])])
def test_a_secret_lasts_until_it_is_revealed(db, hand, first, later):
    hand(first)
    db.shop(month(2, AB, CD, CD), PROFITS)
    db.run("UPDATE transactions SET qty = 2 * qty WHERE item < 'E'")
    assert share(db, "transactions", AB) > 15
    result = hand(later)
    assert [status.pattern for status in result.sensitive] == ["{C, D}", "{A, B}"]
    assert "lasting_secrets" in codes(result)
    assert share(db, result.table, AB) < 15
    with pytest.raises(PpumError, match="reveal"):
        hand(later, "1%", protect=[AB])
    for number, options in ((3, {"reveal": [("B", "A")]}), (4, {})):
        db.shop(month(number, AB), PROFITS)
        assert share(db, hand([CD], **options).table, AB) > 15


def test_a_secret_outlasts_a_month_without_its_items(db, hand):
    hand([AB], name="supplier")
    db.shop([row for row in month(2, CD) if row[1] != "A"], dict.fromkeys("BCDEFGH", 1))
    hand([CD], name="supplier")
    db.shop(month(3, AB), PROFITS)
    db.run("ALTER TABLE transactions RENAME TO march")
    assert share(db, hand([CD], name="supplier", source=Source("march")).table, AB) < 15


@pytest.mark.parametrize("name", [None, "supplier"])
@pytest.mark.parametrize("way", ["rename", "view", "release", "copy of the release"])
def test_the_same_baskets_under_another_table_name_leave_alike(db, hand, way, name):
    release = hand([AB], name=name).table
    statements = {
        "rename": "ALTER TABLE transactions RENAME TO other",
        "view": "CREATE VIEW other AS SELECT * FROM transactions",
        "copy of the release": f"CREATE TABLE other AS SELECT * FROM {release}",
    }
    db.run(statements.get(way, "SELECT 1"))
    hand([AB], name=name, seed=3, source=Source("other" if way in statements else release))
    assert Path("2.csv").read_text() == Path("1.csv").read_text()


def test_other_baskets_with_the_same_keys_have_their_own_history(db, hand):
    hand([AB], name="supplier")
    db.table("other", "tid BIGINT, item TEXT, qty INT", [(t - 1000, i, q) for t, i, q in month(2, AB)])
    assert share(db, hand([AB], name="supplier", source=Source("other")).table, AB) < 15


def test_runs_on_two_copies_may_not_both_leave(db, hand):
    db.run("CREATE TABLE other AS SELECT * FROM transactions")
    ppum_sql.sanitize(db.conn, [AB], "15%", source=Source("other"), seed=1)
    hand([AB], seed=2)
    with pytest.raises(PpumError, match="share baskets"):
        ppum_sql.export(db.conn, "other.csv", run_id=1)


def test_the_edits_of_a_release_that_was_sanitized_again_leave_with_it(db, hand):
    first = ppum_sql.sanitize(db.conn, [AB], "15%", max_length=2)
    hand([("E", "F")], "3%", source=Source(first.table))
    hand([AB], seed=5)
    assert Path("3.csv").read_text() == Path("2.csv").read_text()


def test_a_release_with_renumbered_positions_is_not_edited_again(db):
    db.table(
        "events", "sid INT, pos INT, item TEXT", [(s, p, i) for s in range(9) for p, i in enumerate("aab")]
    )
    for number, table in enumerate(["events", "events_sanitized"], 1):
        ppum_sql.sanitize_sequences(
            db.conn, [[("a",), ("a",)]], min_support=4, source=SequenceSource(table), cover=0
        )
        ppum_sql.export(db.conn, f"{number}.csv", run_id=number)
    assert Path("2.csv").read_text() == Path("1.csv").read_text()
    assert Counter(Path("1.csv").read_text())["a"] == 12


def test_a_run_in_place_may_not_change_what_another_name_holds(db, hand):
    hand([CD], name="agency")
    hand([AB], name="supplier", in_place=True)
    with pytest.raises(PpumError, match="Undo run 2"):
        hand([CD], name="agency")
    ppum_sql.undo(db.conn)
    hand([CD], name="agency")
    assert Path("3.csv").read_text() == Path("1.csv").read_text()
