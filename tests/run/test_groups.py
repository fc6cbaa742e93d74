"""Secrets that name groups, against brute force."""

import random
import re
from collections import Counter, defaultdict
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path

import duckdb
import pytest

import ppum_sql
from ppum_sql import Group, HidingError, PpumError, Related, SequenceSource, Source
from ppum_sql.run import groups as run_groups
from tests import oracle

KINDS = {"w": "wine", "c": "cheese", "b": "bread", "x": "other"}
ITEMS = [f"{kind}{n}" for kind, count in zip(KINDS, (3, 4, 2, 8), strict=True) for n in range(count)]
PROFITS = {item: 1 + 7 * n % 5 for n, item in enumerate(ITEMS)}
WINE, CHEESE, BREAD = (Group(category=name) for name in ("wine", "cheese", "bread"))
NAME = "{category=cheese, category=wine}"
MONTHLY = Source(period="tid - tid % 1000", label="name")


def baskets(seed, count=80, month=0, wines=("w0", "w0", "w1", "w2")):
    draw, rows = random.Random(seed), []
    for tid in range(1000 * month, 1000 * month + count):
        bought = draw.choices(ITEMS + ITEMS[9:] * 3, k=draw.randint(1, 4))
        if draw.random() < 0.25:
            bought += [draw.choice(wines), draw.choice(["c0", "c0", "c1", "c3"]), *draw.choices(ITEMS[7:11])]
        rows += [(tid, item, draw.randint(1, 4)) for item in bought]
    return rows


def stock(db, rows, profits=PROFITS):
    db.table("transactions", "tid INT, item TEXT, qty INT", rows)
    db.table(
        "profits",
        "item TEXT, profit INT, name TEXT, category TEXT, own BOOLEAN, size DECIMAL(4, 2)",
        [(i, p, f"Name {i}", KINDS[i[0]], i[1] != "2", int(i[1]) / 2) for i, p in profits.items()],
    )


class Truth:
    """A term is a prefix of its members' keys."""

    def __init__(self, rows, profits=PROFITS):
        self.rows, self.baskets = rows, len({row[0] for row in rows})
        self.total = sum(qty * profits[item] for _, item, qty in rows)
        self.found = oracle.itemsets(((tid, item, qty * profits[item]) for tid, item, qty in rows), 3)

    def best(self, terms, by=0):
        members = product(*([item for item in PROFITS | {"w9": 0} if item.startswith(t)] for t in terms))
        return max(self.found.get(tuple(sorted(member)), (0, 0))[by] for member in members)

    def rolled_up(self, terms):
        found = oracle.itemsets(
            (tid, t, 1) for tid, item, _ in self.rows for t in terms if item.startswith(t)
        )
        key = tuple(sorted(terms))
        return found.get(key, (0, 0))[1], oracle.lift(found, key, self.baskets)

    def months(self):
        months = defaultdict(list)
        for row in self.rows:
            months[row[0] // 1000].append(row)
        return [Truth(rows) for rows in months.values()]


def released(db, result, profits=PROFITS):
    return Truth(db.rows(f"SELECT tid, item, qty FROM {result.table}"), profits)


@pytest.mark.parametrize(
    ("db", "seed"), [*product(["duckdb"], range(10)), *product(["postgres"], (1, 2, 4, 7))], indirect=["db"]
)
def test_every_member_ends_low_and_the_groups_lift_meets_the_limit(db, seed):
    draw = random.Random(seed)
    profits = PROFITS | ({"c1": -2} if seed == 4 else {})
    rows, by_period = baskets(seed) + baskets(-seed - 1, month=1), seed % 2
    stock(db, rows, profits)
    asked = [[(WINE, CHEESE)], [(WINE, CHEESE, BREAD), ("x0", "x1")], [("Name w0", CHEESE), (BREAD, WINE)]]
    terms = [[("w", "c")], [("x0", "x1"), ("w", "c", "b")], [("w0", "c"), ("b", "w")]][seed % 3]
    by_support, share = seed in (2, 5, 6), Fraction(4 if seed in (2, 5, 6) else 3, 100)
    before = Truth(rows, profits)
    amount = None if seed % 4 else round(share * (before.baskets if by_support else before.total))
    options = {"min_support" if by_support else "min_utility": amount or f"{share * 100}%"}
    options |= [{}, {"keep_totals": True}, {"in_place": True}, {"hide_supersets": True}, {}][seed // 2]
    options |= {"source": MONTHLY if by_period else Source(label="name"), "cover": draw.choice([0, 20])}
    run = partial(ppum_sql.sanitize, db.conn, asked[seed % 3], max_lift=1.1, effort=0.02, **options)
    dry, result = run(dry_run=True) if seed < 3 else None, run()
    assert dry is None or (dry.edits, dry.sensitive) == (result.edits, result.sensitive)

    after = released(db, result, profits)
    assert max(before.rolled_up(secret)[1] for secret in terms) > Fraction(11, 10)
    for part in [after, *(after.months() if by_period else [])]:
        threshold = share * (part.baskets if by_support else part.total)
        for secret in terms:
            assert part.best(secret, by_support) < (amount if amount and part is after else threshold)
            support, lift = part.rolled_up(secret)
            assert lift <= Fraction(11, 10) or (support == 1 and part is not after)
    grouped = [secret for secret in terms if secret != ("x0", "x1")]
    for secret, status, audited in zip(
        grouped, result.sensitive[-len(grouped) :], result.audit.secrets[-len(grouped) :], strict=True
    ):
        assert (status.utility, status.support) == (
            after.best(secret, by_support),
            after.rolled_up(secret)[0],
        )
        assert audited.lift_before == pytest.approx(before.rolled_up(secret)[1])
        assert audited.lift_after == pytest.approx(after.rolled_up(secret)[1])
    if options.get("keep_totals"):
        assert Counter(row[1:] for row in after.rows) == Counter(row[1:] for row in rows)
    if options.get("hide_supersets"):
        kinds = (
            {item[0] for item in s}
            for s, f in after.found.items()
            if f[by_support] >= result.sensitive[0].threshold
        )
        assert not any(set(secret) <= held for held in kinds for secret in grouped)
    assert ppum_sql.verify(db.conn).sensitive == result.sensitive
    assert ppum_sql.audit(db.conn).secrets == result.audit.secrets
    assert db.rows("SELECT hiding_failure, sensitive FROM ppum.metrics") == [(0, len(result.sensitive))]


@pytest.mark.parametrize(
    ("db", "options"),
    [("duckdb", {}), ("duckdb", {"keep_totals": True}), ("postgres", {"source": MONTHLY})],
    indirect=["db"],
)
def test_a_group_with_no_high_member_is_thinned_and_verified_in_files(db, options):
    stock(db, baskets(1, 150) + baskets(2, 150, month=1))
    result = ppum_sql.sanitize(db.conn, [(WINE, CHEESE)], "90%", max_lift=1.2, **options)
    assert [status.pattern for status in result.sensitive] == [NAME]
    assert 0.85 < released(db, result).rolled_up("wc")[1] <= Fraction(12, 10)
    assert not result.findings[:-1]
    for name in ("r.csv", "r.spmf"):
        assert ppum_sql.export(db.conn, name).sensitive == result.sensitive
        assert ppum_sql.verify(db.conn, file=name)
    assert "exposed" in ppum_sql.verify(db.conn, table="transactions").findings[-1].message


def test_verify_sees_a_member_that_was_never_planned_and_one_month_that_is_exposed(db):
    stock(db, baskets(1, 150) + baskets(2, 150, month=1))
    result = ppum_sql.sanitize(db.conn, [(WINE, CHEESE)], "20%", source=MONTHLY)
    assert not result.edits
    assert "group_lift_stays" in [finding.code for finding in result.findings]
    db.run("CREATE TABLE other AS SELECT * FROM transactions")
    assert ppum_sql.verify(db.conn, table="other")
    db.insert("other", [(1001, "w2", 130), (1001, "c2", 1)])
    verdict = ppum_sql.verify(db.conn, table="other")
    assert verdict.sensitive[0].utility < verdict.sensitive[0].threshold
    assert not verdict
    assert f"{NAME} is exposed in 1000." in [finding.message for finding in verdict.findings]


def test_a_group_secret_lasts_with_its_new_members_until_it_is_revealed(db):
    profits = PROFITS | {"w9": 5}
    options = {"source": MONTHLY, "name": "supplier", "max_lift": 1.1, "effort": 0.02}
    stock(db, baskets(1, 150))
    first = ppum_sql.sanitize(db.conn, [(WINE, CHEESE)], "3%", **options)
    handed = db.bag(first.table)
    ppum_sql.export(db.conn, "1.csv")
    stock(db, baskets(1, 150) + baskets(2, 150, month=1, wines=["w9"]), profits)
    second = ppum_sql.sanitize(db.conn, [("x0", "x1")], "3%", **options)
    assert "already_out" not in [finding.code for finding in second.findings if NAME in finding.message]
    new = Truth(db.rows(f"SELECT tid, item, qty FROM {second.table} WHERE tid >= 1000"), profits)
    assert new.best("wc") < Fraction(3, 100) * new.total
    assert new.rolled_up("wc")[1] <= Fraction(11, 10)
    assert db.bag(f"{second.table} WHERE tid < 1000") == handed
    assert ppum_sql.export(db.conn, "2.csv", only_new=True).sensitive[-1].pattern == NAME
    reveal = [(Group(Category="Cheese"), "category=wine")]
    for name, given in (("3.csv", {"reveal": reveal}), ("4.csv", {})):
        db.insert("transactions", baskets(3, 30, month=int(name[0])))
        later = ppum_sql.sanitize(db.conn, [("x0", "x1")], "3%", **options, **given)
        assert [status.pattern for status in later.sensitive] == ["{x0, x1}"]
        ppum_sql.export(db.conn, name)


def test_a_lasting_group_whose_category_is_renamed_keeps_its_members(duck):
    options = {"min_utility": "90%", "name": "supplier", "max_lift": 1.1}
    stock(duck, baskets(1))
    ppum_sql.sanitize(duck.conn, [(WINE, CHEESE)], **options)
    ppum_sql.export(duck.conn, "1.csv")
    stock(duck, baskets(2, month=1))
    duck.run("UPDATE profits SET category = 'Wines' WHERE category = 'wine'")
    result = ppum_sql.sanitize(duck.conn, [("x0", "x1")], **options)
    assert released(duck, result).rolled_up("wc")[1] <= Fraction(11, 10)


def test_an_amount_covers_a_members_share_of_baskets_that_have_left_the_source(db):
    held = []
    for month in range(3):
        pairs = [(1000 * month + n, item, 1) for n in range(4) for item in ("w0", "c0")]
        stock(db, pairs + [(1000 * month + n, "x0", 1) for n in range(40)])
        result = ppum_sql.sanitize(db.conn, [(WINE, CHEESE)], min_support=10, name="supplier", cover=0)
        ppum_sql.export(db.conn, f"{month}.csv")
        held.append(released(db, result).best("wc", by=1))
    assert held == [4, 4, 1]


def test_a_group_that_is_added_late_is_hidden_in_the_new_baskets(duck):
    stock(duck, baskets(1, 150))
    ppum_sql.sanitize(duck.conn, [("x0", "x1")], "90%", max_lift=1.1)
    ppum_sql.export(duck.conn, "1.csv")
    duck.insert("transactions", baskets(2, 150, month=1))
    result = ppum_sql.sanitize(duck.conn, [(WINE, CHEESE)], "90%", max_lift=1.1)
    assert any(f.code == "already_out" and NAME in f.message for f in result.findings)
    assert "0.00% (2 of 2 below the threshold; 1 already out)" in str(result)
    assert released(duck, result).months()[1].rolled_up("wc")[1] <= Fraction(11, 10)
    assert ppum_sql.verify(duck.conn)


def test_a_lift_that_shows_at_the_level_of_the_groups_is_guessable(duck):
    stock(duck, baskets(1, 400) + [(1000 + n, f"x{n % 8}", 1) for n in range(400)])
    result = ppum_sql.sanitize(duck.conn, [(WINE, CHEESE)], "90%")
    assert [(s.pattern, s.signs) for s in ppum_sql.audit(duck.conn).guessable] == [(NAME, ("lift",))]
    with pytest.raises(HidingError, match=r"max_lift=1\.2"):
        ppum_sql.export(duck.conn, "r.csv")
    assert not ppum_sql.report(duck.conn, "bad.html").ok
    assert "rolled up to its groups" in Path("bad.html").read_text()
    result = ppum_sql.sanitize(duck.conn, [(WINE, CHEESE)], "3%", max_lift=1.2, effort=0.02)
    assert not result.audit.secrets[-1].guessable
    ppum_sql.report(duck.conn, "r.html")
    assert NAME in Path("r.html").read_text()


def test_a_strong_member_is_thinned_first_and_the_rest_keep_their_baskets(duck):
    draw, rows = random.Random(0), []
    for tid in range(3000):
        bought = {item for item in ITEMS if draw.random() < 0.08} | (
            {"w0", "c0"} if tid % 15 == 0 else {"x7"}
        )
        rows += [(tid, item, 1) for item in bought]
    stock(duck, rows)
    result = ppum_sql.sanitize(duck.conn, [(WINE, CHEESE)], "90%", max_lift=1.2, cover=0)
    after = released(duck, result)
    assert oracle.lift(after.found, ("c0", "w0"), 3000) <= Fraction(12, 10)
    assert {edit.item for edit in result.edits} == {"w0", "c0"}
    assert 1 < after.rolled_up("wc")[1] <= Fraction(12, 10)


def test_groups_come_from_the_items_or_the_lines_and_withheld_profits_are_kept(db):
    rows = baskets(1)
    stock(db, rows)
    db.run(
        'CREATE TABLE flat AS SELECT tid, item, qty, profit AS margin, category AS "Kind" FROM transactions'
        " JOIN profits USING (item); CREATE TABLE products AS SELECT item, own, size FROM profits"
    )
    source = Source("flat", profits=None, profit="margin", items=Related("products"))
    secret = Group(kind=" WINE", own=True, size=[0, "0.5"]), {"Kind": ["cheese", "bread"]}
    result = ppum_sql.sanitize(db.conn, [secret], "3%", source=source, cover=0)
    assert result.sensitive[-1].pattern == "{Kind=bread|cheese, kind= WINE & own=True & size=0|0.5}"
    assert result.sensitive[-1].utility == max(
        released(db, result).best((wine, kind)) for wine in ("w0", "w1") for kind in "cb"
    )
    assert ppum_sql.export(db.conn, "out/").sensitive[-1][1:3] == result.sensitive[-1][1:3]


def test_the_policy_the_command_and_a_table_spell_groups(duck, ppum):
    stock(duck, baskets(1))
    duck.table("secrets", "itemset_id INT, item TEXT", [(1, "category=wine & own=true"), (1, "Name c0")])
    Path("p.toml").write_text('sensitive = [[{category = "wine", own = "true"}, "c0"]]')
    printed = "{Name c0, category=wine & own=true}"
    for way in (("--policy", "p.toml"), ("--hide", printed), ("--sensitive-table", "secrets")):
        assert (
            printed
            in ppum("sanitize", *way, "--label", "name", "--min-utility", "3%", "--effort", 0.1, db=duck).out
        )
    assert printed in ppum("verify", db=duck).out
    assert str(Group.parse("aisle=Fruit & Veg&brand=own")) == "aisle=Fruit & Veg & brand=own"


def test_a_repeat_in_place_is_recognised_unless_a_group_has_gained_a_member(duck):
    stock(duck, baskets(1))

    def run():
        return ppum_sql.sanitize(duck.conn, [(WINE, CHEESE)], "3%", max_lift=1.1, in_place=True, cover=0)

    assert run().sensitive == (again := run()).sensitive
    assert again.run_id == 1
    duck.run("UPDATE profits SET category = 'cheese' WHERE category = 'bread'")
    assert run().run_id == 2


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"sensitive": [(Group(category="vine"), CHEESE)]}, "empty_group", "Did you mean 'wine'"),
        ({"sensitive": [(Group(category=["wine", "zzz"]), CHEESE)]}, "empty_group", "'bread', 'cheese'"),
        ({"sensitive": [(Group(category="bread", own=False), "x0")]}, "empty_group", "all of"),
        ({"sensitive": [("categry=wine", CHEESE)]}, "missing_column", "Did you mean 'category'"),
        ({"sensitive": [(Group(own=False), CHEESE)]}, "overlapping_groups", "both have c2"),
        ({"sensitive": [("c1", CHEESE)]}, "overlapping_groups", "both have c1"),
        ({"sensitive": [("c7", WINE)]}, "unknown_item", "'c7'"),
        ({"sensitive": [(WINE, *ITEMS[9:])]}, "too_large", "8 terms"),
        ({"sensitive": [({"category": None}, "x0")]}, "bad_group", "Give a value"),
        ({"sensitive": [WINE, CHEESE]}, "bad_patterns", "where a list belongs"),
        ({"protect": [(BREAD, "x0")]}, "bad_group", "`protect` cannot"),
        ({"protect": [("w0", "c0")]}, "protect_conflict", "members of a group"),
        ({"reveal": [(CHEESE, WINE)]}, "bad_patterns", "the same groups"),
        ({"source": Source(editable="tid < 2"), "min_utility": "90%"}, "cannot_hide", NAME),
    ],
)
def test_check_names_what_is_wrong_with_a_group(duck, arguments, code, words):
    stock(duck, baskets(1))
    given = {"sensitive": [(WINE, CHEESE)], "min_utility": "3%", "max_lift": 1.1} | arguments
    (error,) = (finding for finding in ppum_sql.check(duck.conn, **given) if finding.severity == "error")
    assert error.code == code
    assert words in str(error)


def test_a_sequence_takes_no_group_and_a_key_may_hold_an_equals_sign(duck):
    duck.table("events", "sid INT, pos INT, item TEXT", [(1, 1, "page?id=3"), (1, 2, "b")])
    with pytest.raises(PpumError, match="A sequence cannot hold a group"):
        ppum_sql.sanitize_sequences(duck.conn, [[(WINE,), ("b",)]], min_support=1, source=SequenceSource())
    source = Source("events", tid="sid", qty=None, profits=None)
    result = ppum_sql.sanitize(duck.conn, [("page?id=3", "b")], min_support=1, source=source)
    assert result.sensitive[0].pattern == "{b, page?id=3}"


def test_only_the_members_that_occur_count_against_the_limit():
    conn = duckdb.connect()
    conn.execute(
        "CREATE TABLE transactions AS SELECT tid, 200 * kind + hash(tid, kind) % 200 AS item, kind"
        " FROM range(2000) AS t (tid), range(3) AS k (kind)"
    )
    source, secret = Source(qty=None, profits=None), [Group(kind=n) for n in range(3)]
    result = ppum_sql.sanitize(conn, [secret], min_support=50, source=source)
    assert result.sensitive[-1].support == 2000
    conn.execute("INSERT INTO transactions SELECT -1, range, range // 200 FROM range(600)")
    with pytest.raises(PpumError, match=f"8,002,000 ways .* limit is {run_groups.MAX_OCCURRENCES:,}"):
        ppum_sql.sanitize(conn, [secret], min_support=50, source=source)


def test_of_many_secrets_the_high_ones_come_first_by_name_and_the_rest_are_a_count(duck, ppum):
    high = [(5, 50), (20, 70), (38, 41)]
    rows = [(100 * a + n, item, 1) for a, b in high for n in range(9) for item in (a, b)]
    duck.table("transactions", "tid INT, item INT, qty INT", rows + [(n, n, 1) for n in range(85)])
    duck.table("profits", "item INT, profit INT, name TEXT", [(n, 1, f"P{n}") for n in range(85)])
    pairs = list(product(range(40), range(40, 85)))[:1737]
    Path("p.toml").write_text(
        f"sensitive = {[list(pair) for pair in pairs]}\nmin_utility = 10\n[source]\nlabel = 'name'"
    )
    result = ppum_sql.sanitize(duck.conn, pairs, 10, source=Source(label="name"), dry_run=True)
    outputs = [
        ppum(*verb, db=duck).out for verb in (("sanitize", "--policy", "p.toml"), ("audit",), ("verify",))
    ]
    ppum_sql.report(duck.conn, "r.html")
    for text in (*outputs, str(result), Path("r.html").read_text()):
        assert all(f"{{P{a}, P{b}}}" in text for a, b in high)
        assert len(set(re.findall(r"\{P\d+, P\d+\}", text))) == 3
        assert "1,734 that were below" in text or "1,734 more were below" in text


@pytest.mark.parametrize("item_type", ["INTEGER", "BIGINT", "DECIMAL(6, 1)"])
def test_a_group_of_numbered_items_is_hidden(db, item_type):
    rows, number = baskets(1), ITEMS.index
    db.table("transactions", f"tid INT, item {item_type}, qty INT", [(t, number(i), q) for t, i, q in rows])
    listed = [(number(item), profit, KINDS[item[0]]) for item, profit in PROFITS.items()]
    db.table("profits", f"item {item_type}, profit INT, category TEXT", listed)
    result = ppum_sql.sanitize(db.conn, [(WINE, CHEESE)], 40, max_lift=1.2, cover=0)
    after = Truth([(t, ITEMS[int(i)], q) for t, i, q in db.rows(f"SELECT * FROM {result.table}")])
    assert after.best("wc") < 40 <= Truth(rows).best("wc")
    assert after.rolled_up("wc")[1] <= 1.2
    assert ppum_sql.verify(db.conn, file=ppum_sql.export(db.conn, "out.csv").path)
