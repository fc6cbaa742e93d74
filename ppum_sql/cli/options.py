"""Options that several verbs share. Each stands for the policy key of the same name, and overrides it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click
from click import option

from ppum_sql.errors import PpumError
from ppum_sql.model.budget import Budget
from ppum_sql.model.declared import Declaration, declarations
from ppum_sql.model.source import RELATED_ROLES, Related, SequenceSource, Source, Unquoted
from ppum_sql.run.options import Options

if TYPE_CHECKING:
    from ppum_sql.policy import Policy
    from ppum_sql.records.runs import Run

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_TOKEN = re.compile(r'[\s{]*(?:"((?:[^"]|"")*)"|([^,>{}"\s][^,>{}]*?))[\s}]*(,|>|\Z)')


def _all(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _pairs(_: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    pairs = [text.partition("=") for text in given]
    if not all(equals for _, equals, _ in pairs):
        raise click.BadParameter("Write it as in 'line_total = quantity * unit_price'.", param=flag)
    return {name.strip(): value.strip() for name, _, value in pairs} or None


def _declared(declared: Mapping[str, Declaration], prefix: str = "") -> Decorator:
    """A flag for each declaration that has a help text."""
    flags = []
    for name, (form, help) in declared.items():
        flag = prefix + name.replace("_", "-")
        if help and form.in_command is bool:
            flags.append(option(f"--{flag}/--no-{flag}", default=None, help=help))
        elif help and form.in_command is dict:
            flags.append(
                option(f"--{flag}", name, multiple=True, callback=_pairs, metavar=form.metavar, help=help)
            )
        elif help and form.in_command is tuple:
            bare: dict[str, Any] = {"is_flag": False, "flag_value": ""}
            flags.append(option(f"--{flag}", name, multiple=True, metavar=form.metavar, help=help, **bare))
        elif help:
            many = form.in_command is list
            kind = str if many else form.in_command
            flags.append(option(f"--{flag}", name, type=kind, multiple=many, metavar=form.metavar, help=help))
    return _all(*flags)


_OF_RELATED = {
    role if key == "table" else f"{role}_{key}": (
        role,
        key,
        declared._replace(help=declared.help.format(role)),
    )
    for role in RELATED_ROLES
    for key, declared in declarations(Related).items()
}
"""The flags that set the keys of [source.baskets] and [source.items]."""

_DECLARED = {name: d for name, d in declarations(Options, Source, SequenceSource).items() if d.help}
_DECLARED |= {name: declared for name, (_, _, declared) in _OF_RELATED.items()}
_OF_SEARCH = {"min_utility", "min_support", "max_length", *declarations(Source, SequenceSource), *_OF_RELATED}
_OF_SEARCH -= {"editable", "period", "keep", "scale", "derive", "line_number"}

db = option(
    "--db",
    envvar="PPUM_DB",
    metavar="FILE_OR_URL",
    help="A DuckDB file or a PostgreSQL URL. Default: PPUM_DB, else libpq's PG* variables.",
)
run = option("--run", "--run-id", "run_id", type=int, metavar="ID", help="Which run. Default: the latest.")
whose = _all(
    option("--name", metavar="NAME", help="Whose release."),
    option("--policy", metavar="FILE", help="The release that this policy makes."),
)
overwrite = option("--overwrite", is_flag=True, help="Replace the file if it exists.")

search = _all(
    option("--policy", metavar="FILE", help="A TOML policy. Other options override its keys."),
    option("--table", "--transactions", metavar="NAME", help="The table of baskets. Default: transactions."),
    _declared({name: declared for name, declared in _DECLARED.items() if name in _OF_SEARCH}),
    option("--row-profits", is_flag=True, help="Take the profit from each row, not from a table."),
    _declared(declarations(Budget), "budget-"),
    option("--scheduler", metavar="ADDRESS", help="Search on the Dask cluster at this address."),
)

release = _all(
    option(
        "--hide",
        multiple=True,
        metavar="PATTERN",
        help="A secret: 'A,C', 'A,category=wine' or 'a > b,c'; repeatable. Double-quote odd items.",
    ),
    option("--sensitive-table", metavar="NAME", help="Hide the patterns listed in this table."),
    option("--most-frequent", type=int, metavar="K", help="Hide the K high patterns with most support."),
    option("--most-valuable", type=int, metavar="K", help="Hide the K high patterns with most utility."),
    option("--protect", multiple=True, metavar="PATTERN", help="A pattern that must stay high; repeatable."),
    option(
        "--reveal",
        multiple=True,
        metavar="PATTERN",
        help="Stop hiding a secret of earlier handovers; repeatable.",
    ),
    _declared({name: declared for name, declared in _DECLARED.items() if name not in _OF_SEARCH}),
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
        elements[-1].append(Unquoted(token[2]) if token[2] else token[1].replace('""', '"'))
        at, separator = token.end(), token[3]
        elements += [[]] if separator == ">" else []
    return elements


def policy_from(options: dict[str, Any]) -> Policy:
    """The policy file, if there is one, with the options that were given laid over it."""
    from ppum_sql.policy import Policy, read_policy

    given: dict[str, Any] = {
        key: list(v) if isinstance(v, tuple) else v for key, v in options.items() if v not in (None, ())
    }
    if given.pop("row_profits") and given.setdefault("profits", False) is not False:
        raise PpumError("Both --profits and --row-profits are given.", "Give one.", "bad_argument")
    given |= {"qty": False} if given.get("qty") == "" else {}
    related = [(role, key, given.pop(name)) for name, (role, key, _) in _OF_RELATED.items() if name in given]
    policy = Policy((read_policy(given.pop("policy")) if "policy" in given else {}) | given)
    for role, key, value in related:
        policy[role] = policy.get(role, {}) | {key: value}
    for key in given.keys() & {"hide", "protect", "reveal"}:
        policy[key] = [[*map(tuple, parse_pattern(text))] for text in given[key]]
    secrets: list[object] = [{key: given[key]} for key in ("most_frequent", "most_valuable") if key in given]
    secrets += [policy[key] for key in ("hide", "sensitive_table") if key in given]
    if len(secrets) > 1:
        remedy = "Give one of --hide, --sensitive-table, --most-frequent and --most-valuable."
        raise PpumError("What is sensitive is named in several ways.", remedy, "bad_argument")
    policy.update(("sensitive", secret) for secret in secrets)
    return policy


def policy_runs(conn: object, path: str, name: str | None) -> list[Run]:
    from ppum_sql.policy import read_policy

    policy = read_policy(path)
    policy.update({} if name is None else {"name": name})
    policy.settle(conn)
    return policy.runs(conn)


def choice(conn: object, given: dict[str, Any]) -> dict[str, Any]:
    """A verb's arguments, with the policy's latest run in place of the policy."""
    arguments = {key: value for key, value in given.items() if key != "policy"}
    if given["policy"] is None:
        return arguments
    runs = policy_runs(conn, given["policy"], given["name"])
    if given["run_id"] not in (None, *(run.run_id for run in runs)):
        raise PpumError(f"Run {given['run_id']} is not this policy's.", "Give one of them.", "no_such_run")
    latest = max(runs, key=lambda run: (not run.undone, run.run_id))
    return arguments | {"run_id": given["run_id"] or latest.run_id, "name": latest.name}


def is_strict() -> bool:
    return bool(click.get_current_context().meta["strict"])
