import inspect
from contextlib import suppress
from dataclasses import fields
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings

import ppum_sql
from ppum_sql import Budget, MostValuable, PpumError, SequenceSource, Source
from ppum_sql.cli import cli
from ppum_sql.cli.options import parse_pattern
from ppum_sql.model.declared import declarations
from ppum_sql.policy import read_policy
from ppum_sql.run.options import Options
from tests.formats.test_load_formats import damaged

SAMPLE = """sensitive = [["A", "007"], [1, 2]]
min_utility = 0.1
strategy = "FULD"
effort = 2

[source]
transactions = ["sales", "Order.Details"]
tid = ["store", "receipt"]
profits = false

[budget]
patterns = 1_000
"""


def arguments(text):
    Path("p.toml").write_text(text, "utf-8", newline="")
    return read_policy("p.toml").arguments()


@pytest.mark.parametrize("text", [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_a_policy_becomes_sanitizes_arguments(text):
    assert arguments(text) == {
        "sensitive": [["A", "007"], [1, 2]],
        "min_utility": Decimal("0.1"),
        "strategy": "FULD",
        "effort": 2,
        "source": Source(["sales", "Order.Details"], tid=["store", "receipt"], profits=None),
        "budget": Budget(patterns=1000),
    }


def test_rules_tables_and_sequences():
    assert arguments("sensitive = {most_valuable = 3}")["sensitive"] == MostValuable(3)
    assert arguments('sensitive = "secrets"')["sensitive"] == "secrets"
    by_support = arguments('sensitive = [["a", ["b", "c"]]]\nmin_support = "1%"\n[source]\nevents = "events"')
    assert (by_support["sensitive"], by_support["source"]) == ([[["a"], ["b", "c"]]], SequenceSource())
    assert arguments('[source]\nevents = "clicks"')["source"] == SequenceSource("clicks")


def test_every_argument_has_a_key_and_a_flag():
    arguments = {*inspect.signature(ppum_sql.sanitize).parameters} - {"conn", "client", "source", "budget"}
    arguments |= {f.name for section in (Source, SequenceSource, Budget) for f in fields(section)}
    assert arguments == declarations(Options, Source, SequenceSource, Budget).keys()
    assert arguments - {flag.name for flag in cli.commands["sanitize"].params} == {
        "sensitive",
        "transactions",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_utilty = 4\nCover = 1", "Did you mean 'min_utility'.*Did you mean 'cover'"),
        ("[source]\nprofts = false", r"'profts' under \[source\] is unknown. Did you mean 'profits'"),
        ("[source]\nmin_utility = 4", "belongs at the top"),
        ('tid = "x"', r"belongs under \[source\]"),
        ("most_frequent = 3", "sensitive = {most_frequent = 5}"),
        ("sensitive = {most_freqent = 3}", "Did you mean 'most_frequent'"),
        ('sensitive = ["A", "C"]', "must be a list of patterns"),
        ('sensitive = [[["a"], ["b"]]]', "holds a sequence"),
        ('in_place = "false"', "true or false"),
        ("min_utility = true", "must be a number"),
        ("[source]\nprofits = true", "or false"),
        ('[source]\nsid = "x"\ntid = "x"', "keys of one kind"),
        ("min_utility = 0.1%", "line 1.*quotes"),
        ("sensitive = " + "[" * 5000, "nests too deeply"),
        ("a." * 50_000 + "b = 1", "nests too deeply"),
        ("#" * 5_000_000, "characters"),
    ],
    ids=range(16),
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(PpumError, match=message):
        arguments(text)


@settings(max_examples=300)
@given(
    damaged([SAMPLE], [*"[]{}=.,\"'\n#-\0", "nan", "1e9999999999999999999", "9" * 5000, "true", "2024-01-01"])
)
def test_a_damaged_policy_is_read_or_raises_our_error(text):
    with suppress(PpumError):
        assert set(arguments(text)) <= {f.name for f in fields(Options)}


@pytest.mark.parametrize(
    ("text", "elements"),
    [
        ("A,C", [["A", "C"]]),
        ("{rye bread, 007} > {b}", [["rye bread", "007"], ["b"]]),
        ('"milk, 2% 1l" , "say ""a>b""",12" ruler', [["milk, 2% 1l", 'say "a>b"', '12" ruler']]),
    ],
)
def test_a_pattern_on_the_command_line(text, elements):
    assert parse_pattern(text) == elements


@pytest.mark.parametrize("text", ["", "A,,C", "A >", '"A'])
def test_a_malformed_pattern_is_refused(text):
    with pytest.raises(PpumError, match="not a pattern"):
        parse_pattern(text)
