"""The errors that a user can cause. Each names the cause and the remedy."""

from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from difflib import get_close_matches
from operator import index
from typing import SupportsIndex

FLAGS: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)
"""While the command runs: the flag for each argument, or for an argument with its value, as in `profits=None`."""


class PpumError(Exception):
    """The root of every error that bad input or the state of the database can cause.

    `code` is a stable name for the kind of fault, and `count` the number of rows or items concerned.
    """

    def __init__(self, cause: str, remedy: str = "", code: str = "bad_input", count: int = 1) -> None:
        super().__init__(cause, remedy, code, count)
        self.cause = cause
        self.remedy = remedy
        self.code = code
        self.count = count

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class BudgetError(PpumError):
    """A search needs more work, or finds more patterns, than its budget allows."""


class HidingError(PpumError):
    """The input is valid, but no permitted edits hide everything that was asked for."""


def option(name: str, value: object = ...) -> str:
    """An option, with or without a value, as the interface in use spells it: `fresh=True` or --fresh."""
    flags, argument = FLAGS.get(), name if value is ... else f"{name}={value!r}"
    if flags is None or not (argument in flags or name in flags):
        return f"`{argument}`"
    value = " ".join(value) if isinstance(value, list) else value
    return flags.get(argument) or (flags[name] if value in (..., True) else f"{flags[name]} {value}")


def suggestion(given: str, known: Iterable[str]) -> str:
    """A question that offers the known names nearest to a mistyped one, or nothing if none is near."""
    by_folded: dict[str, str] = {name.casefold(): name for name in known}
    near = get_close_matches(given.casefold().strip(), by_folded, n=3, cutoff=0.5)
    return f"Did you mean {' or '.join(repr(by_folded[name]) for name in near)}?" if near else ""


def printable(text: object) -> str:
    """Users' text without the control characters that a terminal would act on."""
    return "".join(c if c.isprintable() or c in "\xa0\u200d" else repr(c)[1:-1] for c in str(text))


def some(names: Sequence[str], limit: int = 10) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def whole_number(value: object, name: str, least: int = 1, most: int = 2**63 - 1) -> int:
    """Check that an argument is an integer from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or not least <= index(value) <= most:
        raise PpumError(
            f"{name} is {value!r}.", f"Give a whole number from {least} to {most:,}.", "bad_argument"
        )
    return index(value)
