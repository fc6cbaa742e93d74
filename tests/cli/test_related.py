"""Related tables in the policy file and on the command line."""

import shlex
from pathlib import Path

import pytest

from ppum_sql import PpumError
from ppum_sql.policy import read_policy
from tests import grocery

POLICY = """
sensitive = [[1, 2]]
min_utility = "10%"

[source]
transactions = "order_lines"
tid = "order_id"
item = "product_id"
qty = "quantity"
profits = false
profit = "unit_price - cost"
keep = ["unit_price", "discount"]
line_number = "line_no"
label = "name"

[source.derive]
line_total = "quantity * unit_price - discount"

[source.baskets]
table = "orders"
keep = ["store_id", "ordered_at"]
derive = {order_total = "sum(line_total) + shipping"}

[source.items]
table = "products"
key = "id"
keep = ["name", "category"]
"""
FLAGS = shlex.split(
    "--hide 1,2 --min-utility 10% --table order_lines --tid order_id --item product_id --qty quantity --row-profits"
    " --profit 'unit_price - cost' --keep unit_price --keep discount --line-number line_no"
    " --derive 'line_total = CASE WHEN 1 = 1 THEN quantity * unit_price - discount END'"
    " --baskets orders --baskets-keep store_id --baskets-keep ordered_at"
    " --baskets-derive 'order_total=sum(line_total) + shipping'"
    " --items products --items-key id --items-keep name --items-keep category"
)


def policy(text=POLICY):
    Path("policy.toml").write_text(text)
    return read_policy("policy.toml")


def test_the_policy_and_the_flags_say_what_python_does(duck, ppum):
    assert policy().arguments()["source"] == grocery.SOURCE
    grocery.open_shop(duck)
    releases = []
    for arguments in (["--policy", "policy.toml"], FLAGS):
        assert ppum("sanitize", *arguments, db=duck).code == 0
        releases.append([duck.bag(f"{table}_sanitized") for table in grocery.TABLES])
    assert releases[0] == releases[1]
    assert (
        "With products_sanitized: id, name, category"
        in ppum("export", "--to", "out/", "--accept", "guessable", db=duck).out
    )
    assert ppum("verify", "--file", "out", "--strict", db=duck).code == 0
    assert "--items-keep" in ppum("sanitize", "--policy", "policy.toml", "--items-keep", "nane", db=duck).err
    assert ppum("sanitize", "--policy", "policy.toml", "--derive", "line_total", db=duck).code == 2


def test_a_starter_policy_keeps_the_related_tables(duck, ppum):
    grocery.open_shop(duck)
    policy()
    assert ppum("mine", "--policy", "policy.toml", "--write-policy", "new.toml", db=duck).code == 0
    assert read_policy("new.toml").arguments()["source"] == grocery.SOURCE


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('key = "id"', 'kei = "id"', r"'kei' under \[source.items\].*'key'"),
        ('key = "id"', "key = 1", r"`key` under \[source.items\] must be"),
        ('table = "orders"', "", r"`table` under \[source.baskets\]"),
        ("[source.derive]", "[derive]", r"`derive` belongs under \[source\]"),
        ('line_total = "quantity * unit_price - discount"', "line_total = 1", "`derive` under .* must be"),
    ],
)
def test_a_mistake_in_a_section_is_named(old, new, told):
    with pytest.raises(PpumError, match=told):
        policy(POLICY.replace(old, new)).arguments()
