"""Items that are given by the names that we print."""

from pathlib import Path

import pytest

import ppum_sql
from ppum_sql import PpumError, SequenceSource, Source

NAMES = {
    "A": "Own Merlot",
    "B": "Brie, ripe ",
    "C": "Salt + Vinegar\tCrisps",
    "D": "Tea",
    "E": "Tea",
    "F": "A",
    "G": "TEA",
    "H": None,
    "Z": "Never sold",
}
NAMED = Source(label="name")


@pytest.fixture
def named(db):
    db.table("transactions", "tid INT, item TEXT, qty INT", [(t, i, 1) for t in range(3) for i in "ABCDEFGH"])
    db.table("profits", "item TEXT, profit INT, name TEXT", [(k, 1, name) for k, name in NAMES.items()])
    return db


def meant(db, *secrets, source=NAMED, **options):
    result = ppum_sql.sanitize(db.conn, secrets, 1000, source=source, dry_run=True, cover=0, **options)
    return [status.pattern for status in result.sensitive]


def test_names_are_accepted_in_any_case_and_padding_beside_keys(named):
    secrets = ("Own Merlot", " brie,  RIPE"), ("TEA", "H"), ("Never sold", "B"), ("Tea [E]", "A [F]")
    assert meant(named, *secrets) == ["{A, B}", "{G, H}", "{B, Z}", "{E, F}"]
    named.table("secrets", "itemset_id INT, item TEXT", [(1, "own merlot"), (1, "G")])
    result = ppum_sql.sanitize(named.conn, "secrets", 6, source=NAMED, protect=[("Brie, ripe", "H")], cover=0)
    assert [status.pattern for status in result.sensitive] == ["{A, G}"]
    assert all("B" in p.items for p in ppum_sql.mine(named.conn, 21, containing="brie, ripe", source=NAMED))


@pytest.mark.parametrize(
    ("name", "candidates"),
    [
        ("Tea", "'Tea [D]', 'Tea [E]'"),
        ("tea", "'TEA [G]', 'Tea [D]', 'Tea [E]'"),
        ("A", "'Own Merlot [A]', 'A [F]'"),
    ],
)
def test_an_ambiguous_name_lists_its_candidates(named, name, candidates):
    (finding,) = ppum_sql.check(named.conn, [(name, "B")], 5, source=NAMED)
    assert (finding.code, finding.message) == ("ambiguous_name", f"{name!r} could mean {candidates}.")


def test_mined_patterns_are_keys_and_an_unknown_name_gets_a_suggestion(named):
    found = ppum_sql.mine(named.conn, top_k=1, max_length=2, source=NAMED)
    assert meant(named, *found) == ["{A, B}"]
    found.to_table("best")
    assert ppum_sql.sanitize(named.conn, "best", 99, source=NAMED).sensitive[0].pattern == "{A, B}"
    with pytest.raises(PpumError, match="Did you mean 'Own Merlot'"):
        meant(named, ("Own Merlo", "B"))
    with pytest.raises(PpumError, match="by name, set `label`"):
        meant(named, ("Own Merlot", "B"), source=Source())


def test_the_command_takes_back_what_it_prints(named, ppum):
    def hidden(*arguments):
        ran = ppum("sanitize", "--label", "name", "--min-utility", 99, "--dry-run", *arguments, db=named)
        return ran.err if ran.code else ran.out

    printed = ppum("mine", "--label", "name", "--min-utility", 9, "--max-length", 3, db=named).out
    names = r"{Own Merlot + Brie, ripe  + Salt + Vinegar\tCrisps}"
    assert names in printed
    assert "{A, B, C}" in hidden("--json", "--hide", names)
    for text in ("Own Merlot,Brie, ripe", "brie,ripe, own merlot", '"Brie, ripe",Own Merlot [A]'):
        assert "{A, B}" in hidden("--json", "--hide", text)
    Path("p.toml").write_text('sensitive = [["Own Merlot", "Brie, ripe"]]')
    assert "{A, B}" in hidden("--json", "--policy", "p.toml")
    assert "profits: 'Merlo'. Did you mean 'Own Merlot'" in hidden("--hide", "Brie, ripe,Merlo")
    named.run(
        "UPDATE profits SET name = CASE item WHEN 'D' THEN 'Brie' ELSE 'ripe' END WHERE item IN ('D', 'E')"
    )
    assert "could mean 'Brie' with 'ripe' or 'Brie,ripe'" in hidden("--hide", "Brie, ripe")


def test_an_item_of_a_flat_table_has_every_name_that_its_lines_give_it(db):
    rows = [(1, 1, 7, "MUG"), (1, 2, 8, "JUG"), (2, 1, 7, "MUG"), (2, 2, 8, "JUG"), (3, 1, 7, "Mug, old")]
    db.table("lines", "sid INT, pos INT, item INT, name TEXT", [*rows, (4, 1, 7, "8"), (5, 1, 8, None)])
    source, events = (
        Source("lines", tid="sid", qty=None, profits=None, label="name"),
        SequenceSource("lines", label="name"),
    )
    for secret in (("mug, old", "jug"), ("MUG", "8"), (7, 8)):
        result = ppum_sql.sanitize(db.conn, [secret], min_support=2, source=source, dry_run=True, cover=0)
        assert result.sensitive[0].pattern == "{7, 8}"
    result = ppum_sql.sanitize_sequences(
        db.conn, [[("mug",), ("jug",)]], min_support=2, source=events, cover=0
    )
    assert result.sensitive[0].pattern == "{7} > {8}"
