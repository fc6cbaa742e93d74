"""The options of a run. Each is declared here once, for `sanitize`, `check`, the policy, the command and the digest."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from ppum_sql.errors import PpumError, option
from ppum_sql.model.budget import Budget
from ppum_sql.model.declared import AMOUNT, SWITCH, TABLE, Form, declarations, declared, whole
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.source import (
    AnySource,
    Listed,
    Rule,
    Sensitive,
    SequenceSource,
    Source,
    TableName,
    nested,
)
from ppum_sql.model.threshold import Amount, Threshold, exact
from ppum_sql.model.tuning import STRATEGIES, Tuning

MAX_COVER = 1_000_000
MAX_EFFORT = 10_000
PATTERN_LISTS = ("sensitive", "protect", "reveal")

_NOT_IN_DIGEST = {
    "sensitive",
    "protect",
    "reveal",
    "min_utility",
    "min_support",
    "source",
}  # these enter it as resolved
_NOT_IN_DIGEST |= {
    "into",
    "in_place",
    "dry_run",
    "fresh",
    "budget",
    "client",
}  # and these ask for no other edits


def _effort(value: object, name: str) -> float:
    if (factor := exact(value)) is None or not 0 < factor <= MAX_EFFORT:
        raise PpumError(
            f"{name} is {value!r}.", f"Give a number above 0, up to {MAX_EFFORT:,}.", "bad_argument"
        )
    return float(factor)


def _lift(value: object, name: str) -> Decimal:
    if (limit := exact(value)) is None or limit <= 0:
        raise PpumError(f"{name} is {value!r}.", "Give a positive number, such as 1.2.", "bad_argument")
    return limit.normalize()


def _name(value: object, name: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"\w([\w -]{0,28}\w)?", value):
        remedy = "Give up to 30 letters, digits, spaces, hyphens or underscores, such as supplier."
        raise PpumError(f"{name} is {value!r}.", remedy, "bad_argument")
    return value


def _groups(value: object, name: str) -> tuple[str, ...] | Literal[False]:
    """The expressions, of which True has none."""
    if type(value).__name__ == "bool":  # numpy's has the same name
        return () if value else False
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise PpumError(f"{name} is {value!r}.", 'Give True, or a list such as ["store_id"].', "bad_argument")
    return tuple(text for text in texts if text.strip())


_Value = str | int | Decimal | bool | date
_Item = str | int | Decimal | dict[str, _Value | list[_Value]]
_Patterns = list[list[_Item | list[_Item]]]
_SENSITIVE = Form(
    _Patterns | str | dict[str, int],
    'a list of patterns such as [["A", "C"]], the name of a table, {most_frequent = 5} or {most_valuable = 5}',
)
_PROTECT = Form(_Patterns | str, 'a list of patterns such as [["B", "D"]], or a table\'s name')
_STRATEGY = Form(str, "text in quotes", checked=lambda value, _: str(value).strip().lower())
_NAME = Form(str, "text in quotes", checked=_name)
_EFFORT = Form(int | Decimal | float, "a number", float, "FACTOR", _effort)
_GROUPS = Form(bool | str | list[str], 'true, or a list such as ["store_id"]', tuple, "[SQL]", _groups)
LIFT = Form(int | Decimal, "a number", str, "LIFT", _lift)


@dataclass(frozen=True)
class Options:
    """A call's arguments after the connection. Every step works on what `validated` makes of them."""

    sensitive: Sensitive | None = declared(None, _SENSITIVE)
    min_utility: Amount | None = declared(None, AMOUNT, "The threshold: a number, or a share such as 0.1%.")
    _: KW_ONLY
    min_support: Amount | None = declared(
        None, AMOUNT, "Instead of utility: a number of baskets, or a share."
    )
    max_lift: Amount | None = declared(None, LIFT, "Also bring each sensitive itemset's lift down to this.")
    keep_totals: bool | str | Sequence[str] = declared(
        False, _GROUPS, "Hide by moving lines, between baskets that agree in SQL if given; repeatable."
    )
    source: AnySource | None = None
    name: str | None = declared(None, _NAME, "Whose release this is. Each name has its own history.")
    into: TableName | None = declared(None, TABLE, "The release. Default: <table>_sanitized, and _<name>.")
    in_place: bool = declared(False, SWITCH, "Edit the table itself, with a journal for undo.")
    dry_run: bool = declared(False, SWITCH, "Show the result and the edits, and write nothing.")
    strategy: str = declared("optimize", _STRATEGY, "How edits are chosen. Default: optimize.")
    cover: int = declared(
        20, whole(0, MAX_COVER), "Decoy patterns per secret; 0 hides minimally. Default: 20."
    )
    seed: int | None = declared(None, whole(0), "Seed of the cover. Default: a hash of the secret rows.")
    effort: float = declared(1.0, _EFFORT, "More searches longer for fewer losses. Default: 1.")
    max_length: int | None = declared(None, whole(1), "Consider only patterns of up to N items.")
    protect: Listed = declared((), _PROTECT)
    reveal: Listed = declared((), _PROTECT)
    hide_supersets: bool = declared(
        False, SWITCH, "Also hide the high patterns that contain a sensitive one."
    )
    fresh: bool = declared(False, SWITCH, "Start over, ignoring the releases already handed over.")
    only_new: bool = declared(False, SWITCH, "Read and release only the baskets not yet handed over.")
    budget: Budget = Budget()
    client: Any = None

    @property
    def table(self) -> AnySource:
        return self.source or Source()

    @property
    def kind(self) -> Kind:
        """With no threshold, the measure is utility only for baskets that have profits."""
        table = self.table
        unpriced = table.shape is Shape.SEQUENCE or not (table.qty or table.profits or table.value)
        by_support = self.min_support is not None or (self.min_utility is None and unpriced)
        return Kind.of(self.table.shape, Measure.SUPPORT if by_support else Measure.UTILITY)

    @property
    def threshold(self) -> Threshold | None:
        given = self.min_utility if self.min_support is None else self.min_support
        return None if given is None else Threshold.parse(given, self.kind.measure)

    @property
    def groups(self) -> tuple[str, ...] | None:
        """The validated expressions of `keep_totals`, or None if no line is to be moved."""
        return self.keep_totals if isinstance(self.keep_totals, tuple) else None

    @property
    def tuning(self) -> Tuning:
        return Tuning(**{f.name: getattr(self, f.name) for f in fields(Tuning)})

    @property
    def steering(self) -> dict[str, object]:
        """The options that are set and steer the edits, as the stored digest takes them."""
        given = ((f, getattr(self, f.name)) for f in fields(self) if f.name not in _NOT_IN_DIGEST)
        return {f.name: value for f, value in given if value != f.default}

    def validated(self, findings: Findings, shape: Shape | None = None) -> Options:
        """The options in their normal form. One that is unusable is among the findings, and has its default.

        `shape` is the one that the calling function is for.
        """
        source = self.source or (SequenceSource() if shape is Shape.SEQUENCE else Source())
        remedy = 'Use Source("table") for itemsets and SequenceSource("table") for sequences.'
        if not isinstance(source, Source | SequenceSource):
            raise PpumError(f"The source is {source!r}.", remedy)
        if shape not in (None, source.shape):
            raise PpumError(f"A {type(source).__name__} does not fit this function.", remedy, "bad_argument")
        valid, forms = Options(source=source), declarations(Options)
        for name, default in ((f.name, f.default) for f in fields(self) if f.name != "source"):
            if (value := getattr(self, name)) is not default:
                with findings.catching():
                    if name in PATTERN_LISTS and not isinstance(value, str | Rule | None):
                        value = nested(value, name, source.shape)
                    elif name in forms:
                        value = forms[name].form.checked(value, option(name))
                    changed = replace(valid, **{name: value})
                    changed._require_consistency()
                    valid = changed
        return valid

    def _require_consistency(self) -> None:
        kind = self.kind
        for one, other in (("min_utility", "min_support"), ("into", "in_place"), ("only_new", "in_place")):
            if all(getattr(self, name) is not getattr(Options, name) for name in (one, other)):
                code = "bad_argument" if other == "in_place" else "bad_threshold"
                raise PpumError(
                    f"Both {option(one)} and {option(other)} are given.", "Give one of them.", code
                )
        if self.max_lift is not None and kind.shape is Shape.SEQUENCE:
            raise PpumError("A sequence has no lift.", f"Leave out {option('max_lift')}.", "bad_argument")
        if self.keep_totals is not False and kind.shape is Shape.SEQUENCE:
            cause = "An event cannot be moved to another sequence, where it has no place in time."
            raise PpumError(cause, f"Leave out {option('keep_totals')}.", "bad_argument")
        if self.strategy not in STRATEGIES[kind]:
            cause = f"There is no strategy named {self.strategy!r} for {kind.shape}s by {kind.measure}."
            raise PpumError(cause, f"Choose one of {', '.join(STRATEGIES[kind])}.", "unknown_strategy")
        Budget.require_usable(self.budget)
        _ = self.threshold

    def required_threshold(self) -> Threshold:
        return self.threshold or Threshold.parse(None, self.kind.measure)


@dataclass(frozen=True)
class SequenceOptions(Options):
    """Here a threshold must be named, since it may be of either measure."""

    min_utility: Amount | None = field(default=None, kw_only=True)
