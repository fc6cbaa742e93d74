"""Whether a column of numbers is computed from the quantity. Arrays hold one sampled row each; NaN is NULL."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from ppum_sql.model.arrays import Bools, Floats, Int64s

NEARLY_ALL = 0.8
_PROBE_ROWS = 200
_MAX_PAIRED = 30  # with more columns than this, only the first are tried in pairs


def _rounding(values: Floats) -> float:
    """Half the last decimal place that the values use."""
    for places in range(7):
        scaled = values * 10**places
        if np.allclose(scaled, np.rint(scaled), rtol=1e-7, atol=1e-6):
            return 0.5001 * 10.0**-places
    return 0.0


def _close(actual: Floats, per_unit: Floats, qty: Floats, reference: Floats, slack: Floats | float) -> Bools:
    """Which rows are qty × per_unit, closely enough to tell their quantity from the reference one."""
    apart = np.where(qty == reference, 1, np.minimum(np.abs(qty - reference), 1))
    tolerance = np.minimum(slack + 1e-6 * np.abs(actual), 0.45 * np.abs(per_unit) * apart)
    return np.abs(actual - qty * per_unit) <= tolerance


def _follows(item: Int64s, qty: Floats, values: Floats, factor: Floats, evidence: tuple[int, int]) -> bool:
    """Whether nearly all values are qty × factor: as it is, plus a fee, or times a constant of the item.

    A row whose quantity equals the reference says nothing, since a value that ignores it would fit too.
    """
    usable = np.isfinite(factor) & (factor != 0)
    if usable.mean() < NEARLY_ALL:
        return False
    item, qty, values, factor = item[usable], qty[usable], values[usable], factor[usable]
    slack, base = _rounding(values), qty * factor
    by_ratio = np.lexsort((values / base, item))
    _, first, group, sizes = np.unique(item[by_ratio], True, True, True)
    median = np.empty_like(by_ratio)
    median[by_ratio] = by_ratio[first + sizes // 2][group]
    typical = np.argsort(values - base)[len(base) // 2]
    trials = [
        (values, factor, np.ones_like(qty), slack, evidence[0]),
        (values - (values - base)[typical], factor, np.full_like(qty, qty[typical]), 2 * slack, evidence[1]),
        (
            values,
            factor * (values / base)[median],
            qty[median],
            slack * (1 + np.abs(base / base[median])),
            evidence[1],
        ),
    ]
    for actual, per_unit, reference, allowed, needed in trials:
        fits, telling = _close(actual, per_unit, qty, reference, allowed), qty != reference
        if telling.sum() >= needed and min(fits.mean(), fits[telling].mean()) >= NEARLY_ALL:
            return True
    return False


def _adjusted(price: Floats, rate: Floats) -> list[Floats]:
    return [
        price * rate,
        price - rate,
        *(price * (1 + sign * rate / per) for sign in (-1, 1) for per in (1, 100)),
    ]


def _pairs(qty: Floats, values: Floats, others: Sequence[Floats]) -> Iterator[Floats]:
    """The prices with a discount or tax from another column that a few rows show to be worth a full test."""
    probe = slice(None, None, len(qty) // _PROBE_ROWS + 1)
    for price, rate in permutations(others[:_MAX_PAIRED], 2):
        ratios = np.sort(values[probe] / qty[probe] / _adjusted(price[probe], rate[probe]))
        agreeing = np.abs(ratios / ratios[:, ratios.shape[1] // 2, None] - 1) < 0.02
        for form in np.flatnonzero(agreeing.mean(axis=1) >= NEARLY_ALL):
            yield _adjusted(price, rate)[form]


def follows_quantity(
    item: Int64s, qty: Floats, values: Floats, others: Sequence[Floats], evidence: tuple[int, int]
) -> bool:
    """Whether nearly all values that are neither zero nor NULL follow from the quantity and the other columns.

    `evidence` is how many rows must tell for a plain product, and for a formula with a fitted constant.
    """
    filled = np.isfinite(values) & (values != 0)
    if not filled.any():
        return False
    item, qty, values, others = item[filled], qty[filled], values[filled], [other[filled] for other in others]
    fitted = evidence[1], evidence[1]
    with np.errstate(all="ignore"):
        return any(_follows(item, qty, values, f, evidence) for f in [np.ones_like(qty), *others]) or any(
            _follows(item, qty, values, f, fitted) for f in _pairs(qty, values, others)
        )
