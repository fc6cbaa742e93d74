"""Declaring an option once, as a dataclass field, for the functions, the policy file and the command."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field, fields
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ppum_sql.errors import PpumError, whole_number

T = TypeVar("T")


class Form(NamedTuple):
    """The values that an option takes."""

    in_policy: Any  # their type in a policy file
    description: str  # completes "it must be ..." there
    in_command: type = (
        str  # bool: a switch; list: repeatable; tuple: so, with its value optional; dict: pairs
    )
    metavar: str = "NAME"
    checked: Callable[[Any, str], Any] = lambda value, _: value  # takes a value and the option's name


class Declaration(NamedTuple):
    form: Form
    help: str  # empty if the command has no such flag, or one of its own making


def declared(default: T, form: Form, help: str = "") -> T:
    return field(default=default, metadata={"declaration": Declaration(form, help)})


def declarations(*classes: Any) -> dict[str, Declaration]:
    """The declared fields of some dataclasses, by name."""
    return {f.name: f.metadata["declaration"] for cls in classes for f in fields(cls) if f.metadata}


def _switch(value: object, name: str) -> bool:
    if type(value).__name__ != "bool":  # numpy's has the same name
        raise PpumError(f"{name} is {value!r}.", "Give True or False.", "bad_argument")
    return bool(value)


def whole(least: int, most: int = 2**63 - 1, metavar: str = "N") -> Form:
    return Form(
        int, "a whole number, without quotes", int, metavar, partial(whole_number, least=least, most=most)
    )


SWITCH = Form(bool, "true or false, without quotes", bool, checked=_switch)
AMOUNT = Form(int | Decimal | str, 'a number, or a share such as "0.1%"', metavar="AMOUNT")
TABLE = Form(str | list[str], "a table's name in quotes")
COLUMN = Form(str, "a column's name in quotes", metavar="COLUMN")
COLUMNS = Form(str | list[str], "a column's name in quotes, or a list of them", list, "COLUMN")
CONDITION = Form(str, "an SQL condition in quotes", metavar="SQL")
