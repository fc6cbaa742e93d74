"""A policy as TOML, with comments for the person who reviews it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import tomli_w

from ppum_sql.drafting.guesses import Guesses
from ppum_sql.errors import printable
from ppum_sql.model.source import RELATED_ROLES

_WIDTH = 108


class Offer(NamedTuple):
    """A pattern as `sensitive` lists it, and its figures."""

    entry: list[Any]
    figures: str
    is_chosen: bool


class Switch(NamedTuple):
    """A key that is written as a comment, ready to be switched on."""

    key: str
    value: Any
    effect: str


def inline(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(_assignment(key, entry) for key, entry in value.items()) + "}"
    if isinstance(value, Decimal) and value == int(value):
        value = int(value)
    is_plain = isinstance(value, str | int | float | Decimal)
    return tomli_w.dumps({"v": value if is_plain else str(value)}).removeprefix("v = ").rstrip("\n")


def _assignment(key: str, value: object) -> str:
    return tomli_w.dumps({key: 0}).removesuffix("0\n") + inline(value)


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), _WIDTH)]


def _explained(line: str, reason: str | None) -> str:
    return f"{line}  # {printable(reason)}" if reason else line


def _keys(values: Mapping[str, Any], reasons: Mapping[str, str], prefix: str = "") -> list[str]:
    return [_explained(_assignment(key, value), reasons.get(prefix + key)) for key, value in values.items()]


def _section(name: str, values: Mapping[str, Any], reasons: Mapping[str, str], prefix: str = "") -> list[str]:
    plain = {key: value for key, value in values.items() if key != "derive"}
    lines = ["", f"[{name}]", *_keys(plain, reasons, prefix)] if plain else []
    if formulas := values.get("derive"):
        lines += ["", _explained(f"[{name}.derive]", reasons.get(f"{prefix}derive")), *_keys(formulas, {})]
    return lines


def _switches(switches: Sequence[Switch]) -> Iterator[str]:
    for key, value, effect in switches:
        yield from (*_comment(effect), f"# {_assignment(key, value)}")


def policy_text(guesses: Guesses, offers: Sequence[Offer], switches: Sequence[Switch]) -> str:
    policy, reasons = guesses.policy, guesses.reasons
    own = {key: policy[key] for key in policy if key in policy.section("source") and key not in RELATED_ROLES}
    lines = [
        "# Confidential: this file lists what is to be hidden.",
        "# Some of the best patterns are chosen as a start. Remove or add a # to choose others.",
        "sensitive = [",
        *(f"    {'' if o.is_chosen else '# '}{inline(o.entry)},  # {o.figures}" for o in offers),
        "]",
        *_keys({key: value for key, value in policy.section("").items() if key != "sensitive"}, reasons),
        *_switches(switches),
    ]
    lines += _section("source", own, reasons)
    for role in RELATED_ROLES:
        lines += _section(f"source.{role}", policy.get(role, {}), reasons, f"{role}.")
    lines += _section("budget", policy.section("budget"), reasons)
    if guesses.remarks:
        lines += ["", *(line for remark in guesses.remarks for line in _comment(remark))]
    return "\n".join(lines) + "\n"
