"""Checks of the arguments that mining and sanitizing share."""

from __future__ import annotations

from dataclasses import fields

from ppum_sql.errors import PpumError, option, whole_number
from ppum_sql.model.arrays import Kind
from ppum_sql.model.budget import Budget
from ppum_sql.model.threshold import Threshold


def optional_count(value: object, name: str) -> int | None:
    return None if value is None else whole_number(value, option(name))


def checked_budget(budget: object) -> Budget:
    if not isinstance(budget, Budget):
        raise PpumError(f"budget is {budget!r}.", "Pass a ppum_sql.Budget(...).", "bad_argument")
    for limit in fields(budget):
        whole_number(getattr(budget, limit.name), option(f"budget.{limit.name}"))
    return budget


def sequence_kind(min_support: object, min_utility: object) -> Kind:
    if min_support is not None and min_utility is not None:
        cause = f"Both {option('min_support')} and {option('min_utility')} are given."
        raise PpumError(cause, "Give one of them.", "bad_threshold")
    return Kind.FREQUENT_SEQUENCES if min_utility is None else Kind.UTILITY_SEQUENCES


def threshold_for(kind: Kind, given: object) -> Threshold:
    if kind is not Kind.FREQUENT_SEQUENCES:
        return Threshold.parse(given, "min_utility")
    threshold = Threshold.parse(given, "min_support")
    if not threshold.is_share and threshold.value.denominator != 1:
        raise PpumError(
            f"{option('min_support')} is {given!r}, which is not a number of sequences.",
            'Give a whole number, or a share such as "0.5%".',
            "bad_threshold",
        )
    return threshold
