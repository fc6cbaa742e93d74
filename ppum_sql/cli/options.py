"""Options that several verbs share. Each stands for the policy key of the same name, and overrides it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click
from click import option

from ppum_sql.errors import PpumError

if TYPE_CHECKING:
    from ppum_sql.policy import Policy

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_TOKEN = re.compile(r'[\s{]*(?:"((?:[^"]|"")*)"|([^,>{}"\s][^,>{}]*?))[\s}]*(,|>|\Z)')


def _all(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _switch(name: str, help: str) -> Decorator:
    return option(f"--{name}/--no-{name}", default=None, help=help)


db = option(
    "--db",
    envvar="PPUM_DB",
    metavar="FILE_OR_URL",
    help="A DuckDB file or a PostgreSQL URL. Default: PPUM_DB, else libpq's PG* variables.",
)
run = option("--run", "--run-id", "run_id", type=int, metavar="ID", help="Which run. Default: the latest.")
overwrite = option("--overwrite", is_flag=True, help="Replace the file if it exists.")
scheduler = option("--scheduler", metavar="ADDRESS", help="Search on the Dask cluster at this address.")

task = _all(
    option("--policy", metavar="FILE", help="A TOML policy. Other options override its keys."),
    option("--min-utility", metavar="AMOUNT", help="The threshold: a number, or a share such as 0.1%."),
    option("--min-support", metavar="COUNT", help="For sequences: a count or a share, instead of utility."),
    option("--table", "--transactions", metavar="NAME", help="The table of baskets. Default: transactions."),
    option("--tid", multiple=True, metavar="COLUMN", help="The basket key; repeatable. Default: tid."),
    option("--events", metavar="NAME", help="For sequences: the table of events. Default: events."),
    option("--sid", multiple=True, metavar="COLUMN", help="The sequence key; repeatable. Default: sid."),
    option("--pos", metavar="COLUMN", help="What orders a sequence's events. Default: pos."),
    option("--item", metavar="COLUMN", help="The item. Default: item."),
    option("--qty", metavar="COLUMN", help="The quantity. Default: qty, and none for sequences."),
    option(
        "--profits", metavar="NAME", help="The table of profits. Default: profits, and none for sequences."
    ),
    option("--row-profits", is_flag=True, help="Take the profit from each row, not from a table."),
    option("--profit", metavar="COLUMN", help="The profit of one unit. Default: profit."),
    option("--profit-item", metavar="COLUMN", help="The profits table's item column, if its name differs."),
    option("--default-profit", metavar="AMOUNT", help="The profit of an item that has none."),
    option("--label", metavar="COLUMN", help="The items' names, in either table."),
    option("--where", metavar="SQL", help="Which rows count and are released."),
)

release = _all(
    option(
        "--hide",
        multiple=True,
        metavar="PATTERN",
        help="A sensitive itemset 'A,C' or sequence 'a > b,c'; repeatable. Double-quote odd items.",
    ),
    option("--sensitive-table", metavar="NAME", help="Hide the patterns listed in this table."),
    option("--most-frequent", type=int, metavar="K", help="Hide the K high patterns with most support."),
    option("--most-valuable", type=int, metavar="K", help="Hide the K high patterns with most utility."),
    option("--protect", multiple=True, metavar="PATTERN", help="A pattern that must stay high; repeatable."),
    option("--editable", metavar="SQL", help="Which rows may change."),
    option("--keep", multiple=True, metavar="COLUMN", help="Release this column unchanged; repeatable."),
    option("--scale", multiple=True, metavar="COLUMN", help="Lower this with the quantity; repeatable."),
    option("--into", metavar="NAME", help="The release. Default: <table>_sanitized."),
    _switch("in-place", "Edit the table itself, with a journal for undo."),
    _switch("fresh", "Start over, ignoring the releases already handed over."),
)

search = _all(
    option("--max-length", type=int, metavar="N", help="Consider only patterns of up to N items."),
    option(
        "--budget-patterns", "patterns", type=int, metavar="N", help="The most patterns a search may find."
    ),
    option("--budget-steps", "steps", type=int, metavar="N", help="The most rows a search may visit."),
    option("--budget-memory", "memory", type=int, metavar="BYTES", help="Search in partitions beyond this."),
    scheduler,
)

tuning = _all(
    option("--strategy", metavar="NAME", help="How edits are chosen. Default: optimize."),
    option(
        "--cover", type=int, metavar="N", help="Decoy patterns per secret; 0 hides minimally. Default: 20."
    ),
    option(
        "--effort", type=float, metavar="FACTOR", help="More searches longer for fewer losses. Default: 1."
    ),
    option("--seed", type=int, metavar="N", help="Seed of the cover. Default: a hash of the secret rows."),
    _switch("hide-supersets", "Also hide the high patterns that contain a sensitive one."),
    _switch("dry-run", "Show the result and the edits, and write nothing."),
)


def parse_pattern(text: str) -> list[Any]:
    """`A,C` as a list of items, or `a > b,c` as a list of elements. Braces, as we print them, are allowed."""
    elements: list[list[str]] = [[]]
    at, separator = 0, ","
    while separator:
        token = _TOKEN.match(text, at)
        if token is None:
            remedy = (
                "Write A,C or, for a sequence, 'a > b,c'. Put an item that holds , > { or } in double quotes."
            )
            raise PpumError(f"{text!r} is not a pattern.", remedy, "bad_argument")
        elements[-1].append(token[2] or token[1].replace('""', '"'))
        at, separator = token.end(), token[3]
        elements += [[]] if separator == ">" else []
    return elements


def policy_from(options: dict[str, Any]) -> Policy:
    """The policy file, if there is one, with the options that were given laid over it."""
    from ppum_sql.policy import Policy, overridden, read_policy

    given: dict[str, Any] = {
        key: list(v) if isinstance(v, tuple) else v for key, v in options.items() if v not in (None, ())
    }
    policy = read_policy(given["policy"]) if "policy" in given else Policy()
    if given.get("row_profits"):
        if "profits" in given:
            raise PpumError("Both --profits and --row-profits are given.", "Give one.", "bad_argument")
        given["profits"] = False
    patterns: dict[str, Any] = {
        key: [*map(parse_pattern, given.pop(key))] for key in ("hide", "protect") if key in given
    }
    policy = overridden(policy, given)
    if not policy.is_sequences:
        patterns = {key: [p[0] if len(p) == 1 else p for p in listed] for key, listed in patterns.items()}
    secrets: list[object] = [{key: given[key]} for key in ("most_frequent", "most_valuable") if key in given]
    secrets += filter(None, [patterns.pop("hide", None), given.get("sensitive_table")])
    if len(secrets) > 1:
        remedy = "Give one of --hide, --sensitive-table, --most-frequent and --most-valuable."
        raise PpumError("What is sensitive is named in several ways.", remedy, "bad_argument")
    return overridden(policy, {**patterns, "sensitive": secrets[0]} if secrets else patterns)


def is_strict() -> bool:
    return bool(click.get_current_context().meta["strict"])
