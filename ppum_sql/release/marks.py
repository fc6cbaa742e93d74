"""Finding columns that would give the edits away, such as a line total beside a lowered quantity."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.errors import option
from ppum_sql.model.arrays import Floats
from ppum_sql.model.findings import Findings
from ppum_sql.release.formulas import NEARLY_ALL, follows_quantity
from ppum_sql.source.columns import Column, Family
from ppum_sql.source.items import Items

_SAMPLE_ROWS = 20_000
_EVIDENCE = 1, 3
_PROFIT_EVIDENCE = 20, 20  # a profit cannot go in `scale`, so a coincidence must not get it refused
_AMOUNT = re.compile(r"[^\d-]{0,4}(-?\d[\d,.' ]*?)(?:[.,](\d\d?)|\.(\d{4,}))?\D{0,4}")
_MAX_AMOUNT_LENGTH = 40


def _amount(text: str) -> float:
    """The number in text such as $1,234.50 or 7,5 EUR, else NaN."""
    found = _AMOUNT.fullmatch(text) if len(text) < _MAX_AMOUNT_LENGTH else None
    return float(re.sub(r"[^\d-]", "", found[1]) + "." + (found[2] or found[3] or "0")) if found else np.nan


def _numbers(column: Column, fetched_values: Sequence[str | float | None]) -> Floats:
    if column.is_number:
        return np.array(fetched_values, np.float64)
    amounts = {text: _amount(str(text)) for text in set(fetched_values) if text}
    values = np.array([amounts.get(text or "", np.nan) for text in fetched_values], np.float64)
    return (
        values
        if np.isfinite(values).sum() >= NEARLY_ALL * sum(map(bool, fetched_values))
        else values * np.nan
    )


def _drawn(db: Backend, items: Items) -> Sql:
    """A condition that draws about `_SAMPLE_ROWS` rows by their basket and item, and so always the same ones."""
    keys, share = items.layout.element_key, _SAMPLE_ROWS / int(items.rows.sum())
    if share >= 1:
        return trusted("true")
    if any(key.family is not Family.INTEGER for key in keys):
        texts = joined((key.text(db, "r") for key in keys), ", '|', ")
        return db.sql("source.drawn_by_text", keys=texts, bound=f"{int(share * 2**32):08x}")
    mixed = trusted("CAST(d.code AS BIGINT)")
    for term in [*(key.of("r") for key in keys), trusted(1)]:
        mixed = db.sql("release.mixed", so_far=mixed, term=term)
    return db.sql("source.drawn_by_number", mixed=mixed, bound=trusted(int(share * 2**31)))


def find_leaks(db: Backend, items: Items, in_place: bool, findings: Findings) -> None:
    """Add an error for each column that stays as it is, is seen by the recipient, and follows the quantity."""
    layout = items.layout
    if layout.qty is None:
        return
    keys = {column.name for column in (*layout.purchase_key, layout.qty)}
    others = [
        c for c in layout.table_columns if c.name not in keys and (c.is_number or c.family is Family.TEXT)
    ]
    seen = (
        [c for c in others if not c.generated] if in_place else [*layout.keep, *filter(None, [layout.profit])]
    )
    suspects = {c.name for c in seen} & {c.name for c in others} - {c.name for c in layout.scale}
    if not suspects or not items.rows.any():
        return
    fetched = [c.called(f"n{n}") for n, c in enumerate([layout.qty, *others])]
    values = (
        db.sql("source.sampled_number" if c.is_number else "source.sampled_text", column=c.of("r"))
        for c in fetched
    )
    query = db.sql(
        "source.sample",
        rows=replace(
            layout, extra=tuple(c.aliased(layout.table.name) for c in fetched), substitute=None
        ).rows(db),
        dictionary=items.dictionary(db),
        numbers=joined(values),
        drawn=_drawn(db, items),
    )
    if not (sample := db.all(query)):
        return
    codes, *fetched_values = zip(*sorted(sample, key=repr), strict=True)  # the engine's order may vary
    item = np.array(codes, np.int64)
    qty, *columns = (_numbers(column, some) for column, some in zip(fetched, fetched_values, strict=True))
    known = [np.array([float(profit or 0) for profit in items.listed])[item], *columns]
    for column, numbers in zip(others, columns, strict=True):
        is_profit = layout.profit is not None and column.name == layout.profit.name
        factors = [other for other in known if other is not numbers and np.nan_to_num(other).any()]
        evidence = _PROFIT_EVIDENCE if is_profit else _EVIDENCE
        if column.name in suspects and follows_quantity(item, qty, numbers, factors, evidence):
            remedy = f"{'Add it' if column.is_number else 'Make it a number and add it'} to {option('scale')}"
            remedy += "." if in_place else f", or drop it from {option('keep')}."
            findings.add(
                "error",
                "leaking_column",
                f"The column {column.name!r} follows the quantity, so it would give the edits away.",
                f"{option('profit')} must be the profit of one unit, not of the line."
                if is_profit
                else remedy,
            )
