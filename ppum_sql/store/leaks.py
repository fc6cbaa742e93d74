"""Finding columns that would give the edits away, such as a line total beside a lowered quantity."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import joined, trusted
from ppum_sql.model.arrays import Bools, Floats, Int64s
from ppum_sql.model.findings import Findings
from ppum_sql.store.items import Items

_SAMPLE_ROWS = 20_000
_NEARLY_ALL = 0.8
_EVIDENCE = 3  # rows that a per-item value must predict
_PROFIT_EVIDENCE = 20  # a profit cannot go in `scale`, so a coincidence must not get it refused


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


def follows_quantity(item: Int64s, qty: Floats, values: Floats, factor: Floats, evidence: int) -> bool:
    """Whether nearly all values are qty × factor, or that times a constant of the item.

    Rows with a zero or NULL value say nothing. Nor do rows whose quantity equals the reference, since
    there a value that ignores the quantity would fit too.
    """
    filled = np.isfinite(values) & (values != 0)
    usable = filled & np.isfinite(factor) & (factor != 0)
    if not usable.any() or usable.sum() < _NEARLY_ALL * filled.sum():
        return False
    item, qty, values, factor = item[usable], qty[usable], values[usable], factor[usable]
    slack = _rounding(values)
    base = qty * factor
    by_ratio = np.lexsort((values / base, item))
    _, first, group, sizes = np.unique(item[by_ratio], True, True, True)
    median = np.empty_like(by_ratio)
    median[by_ratio] = by_ratio[first + sizes // 2][group]
    per_item = factor * (values / base)[median]
    trials = [
        (factor, np.ones_like(qty), slack, 1 if evidence == _EVIDENCE else evidence),
        (per_item, qty[median], slack * (1 + np.abs(base / base[median])), evidence),
    ]
    for per_unit, reference, allowed, needed in trials:
        fits, telling = _close(values, per_unit, qty, reference, allowed), qty != reference
        if telling.sum() >= needed and min(fits.mean(), fits[telling].mean()) >= _NEARLY_ALL:
            return True
    return False


def find_leaks(db: Backend, items: Items, in_place: bool, findings: Findings) -> None:
    """Add an error for each column that stays as it is, is seen by the recipient, and follows the quantity."""
    layout = items.layout
    if layout.qty is None:
        return
    keys = {column.name for column in (*layout.group, layout.qty)}
    numbers = [c for c in layout.table_columns if c.is_number and c.name not in keys]
    seen = (
        [c for c in numbers if not c.generated]
        if in_place
        else [*layout.keep, *filter(None, [layout.profit])]
    )
    suspects = {c.name for c in seen if c.is_number} - {c.name for c in layout.scale}
    if not suspects or not items.rows.any():
        return
    fetched = [c.called(f"n{n}") for n, c in enumerate([layout.qty, *numbers])]
    query = db.sql(
        "source.sample",
        rows=replace(layout, extra=tuple(c.aliased() for c in fetched), substitute=None).rows(db),
        dictionary=items.dictionary(db),
        numbers=joined(db.sql("values.cast", value=c.of("r"), type=trusted("FLOAT8")) for c in fetched),
        share=trusted(repr(_SAMPLE_ROWS / int(items.rows.sum()))),
    )
    codes, qty, *columns = np.array(db.all(query), np.float64).reshape(-1, len(fetched) + 1).T
    item = codes.astype(np.int64)
    profits = np.array([float(profit or 0) for profit in items.listed])[item]
    for column, values in zip(numbers, columns, strict=True):
        is_profit = layout.profit is not None and column.name == layout.profit.name
        evidence = _PROFIT_EVIDENCE if is_profit else _EVIDENCE
        factors = [np.ones_like(qty), profits, *(other for other in columns if other is not values)]
        with np.errstate(all="ignore"):
            if column.name not in suspects or not any(
                follows_quantity(item, qty, values, factor, evidence) for factor in factors
            ):
                continue
        remedy = "Add it to `scale`" + ("." if in_place else ", or drop it from `keep`.")
        findings.add(
            "error",
            "leaking_column",
            f"The column {column.name!r} follows the quantity, so it would give the edits away.",
            "`profit` must be the profit of one unit, not of the line." if is_profit else remedy,
        )
