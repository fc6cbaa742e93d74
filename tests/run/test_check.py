"""`check` finds what the run would, and each interface names options in its own spelling."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

import ppum_sql
from ppum_sql import Budget, MostValuable, PpumError, Source
from tests import paper

ACD = [("A", "C", "D")]


def refusal(conn, *arguments, **options):
    """The error that `check` finds, once it is seen to be the run's too."""
    first, *_ = (f for f in ppum_sql.check(conn, *arguments, **options) if f.severity == "error")
    with pytest.raises(PpumError) as raised:
        ppum_sql.sanitize(conn, *arguments, **options)
    assert (raised.value.code, raised.value.cause) == (first.code, first.message)
    return first


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"strategy": "optimise"}, "unknown_strategy"),
        ({"cover": -5}, "bad_argument"),
        ({"effort": 0}, "bad_argument"),
        ({"seed": -1}, "bad_argument"),
        ({"max_length": 0}, "bad_argument"),
        ({"budget": Budget(steps=0)}, "bad_argument"),
        ({"hide_supersets": "no"}, "bad_argument"),
        ({"source": Source(editable="tid = 1")}, "cannot_hide"),
        ({"protect": [("A", "B", "C", "D")], "hide_supersets": True}, "protect_conflict"),
    ],
)
def test_an_option_that_would_fail(shop, options, code):
    assert refusal(shop.conn, ACD, 50, **options).code == code


def test_the_command_checks_every_key_of_a_policy(shop, ppum):
    Path("p.toml").write_text('strategy = "optimise"\ncover = -5\neffort = 0')
    checked = ppum("check", "--policy", "p.toml", "--json", db=shop)
    assert (checked.code, checked.json["findings"][0]["code"]) == (1, "unknown_strategy")


def test_a_role_that_may_only_select(pg_shop, roles):
    _, reader = roles
    pg_shop.run("GRANT SELECT ON transactions, profits TO PUBLIC; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    assert "CREATE on the schema public" in refusal(reader, ACD, 80).message
    assert "UPDATE on transactions" in refusal(reader, ACD, 80, in_place=True).message
    assert ppum_sql.check(reader, ACD, 80, dry_run=True) == []
    assert ppum_sql.sanitize(reader, ACD, 80, dry_run=True).edits


def test_the_export_that_keeps_a_secret_high_is_named(shop):
    shop.run(
        "CREATE TABLE later AS SELECT * FROM transactions WHERE tid > 2; DELETE FROM transactions WHERE tid > 2"
    )
    for name in ("january.csv", "february.csv"):
        ppum_sql.sanitize(shop.conn, [("B", "C")], 1000)
        ppum_sql.export(shop.conn, name)
        shop.run("INSERT INTO transactions SELECT * FROM later; DELETE FROM later")
    found = refusal(shop.conn, ACD, 80)
    assert found.code == "cannot_hide"
    assert re.findall(r"run (\d) \(.*?(\w+)\.csv\)", found.remedy) == [("2", "february")]


def test_each_interface_spells_options_its_own_way(shop, ppum):
    ppum_sql.sanitize(shop.conn, ACD, 1000)
    ppum_sql.export(shop.conn, "r.csv")
    assert "`fresh=True`" in refusal(shop.conn, ACD, 80).remedy
    Path("p.toml").write_text('sensitive = [["A", "C", "D"]]\nmin_utility = 80')
    assert "Pass --fresh to" in ppum("sanitize", "--policy", "p.toml", db=shop).err
    assert "Pass --fresh to" in ppum("check", "--policy", "p.toml", "--json", db=shop).out
    assert "pass --row-profits." in ppum("mine", "--top-k", 1, "--profits", "none", db=shop).err
    with pytest.raises(PpumError, match="pass `profits=None`"):
        ppum_sql.mine(shop.conn, 1, source=Source(profits="none"))


def test_a_new_field_does_not_make_a_repeated_call_a_new_one(db):
    @dataclass(frozen=True)
    class NextSource(Source):
        period: str | None = None

    db.shop(paper.WITHOUT_E, paper.PROFITS)
    first = ppum_sql.sanitize(db.conn, MostValuable(2), 50, in_place=True)
    again = ppum_sql.sanitize(db.conn, MostValuable(2), 50, in_place=True, source=NextSource())
    assert (again.run_id, again.edits) == (first.run_id, [])
