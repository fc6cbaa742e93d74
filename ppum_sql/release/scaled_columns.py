"""New values for `scale` columns, which must look like those of the rows that were not edited."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Context, Decimal, localcontext
from typing import NamedTuple

import numpy as np

from ppum_sql.source.columns import Column, Family
from ppum_sql.source.fixed_point import WIDE, places_of

_RATE_PLACES = 4
_FITTED_ROWS = 200
_CLEAN_DIGITS = {Family.REAL: 6, Family.DOUBLE: 12}  # of a float, those that are not noise


class Lowered(NamedTuple):
    """An updated row. `factors` are its other released numbers, of which one may be the unit price."""

    value: Decimal
    old_qty: Decimal
    new_qty: Decimal
    factors: Sequence[Decimal | None]


def spelled(number: Decimal, like: str) -> str:
    """Plain digits, with as many places as the old value shows: an unconstrained numeric keeps them."""
    shown = 0 if "e" in like else len(like.partition(".")[2])
    return f"{number:.{max(places_of(number), shown)}f}"


def in_proportion(column: Column, places: int, rows: Sequence[Lowered]) -> list[Decimal]:
    """Each row's value at its new quantity, rounded to `places` or multiplied in floats, as the column is.

    Scaling a rounded value can miss by a cent what the column's own formula gives. So a row that obeys the
    commonest formula of the form quantity × factor × rate is recomputed by it.
    """
    digits = _CLEAN_DIGITS.get(column.family, 0)
    in_floats = column.is_float and places >= digits - 2

    def product(qty: Decimal, unit: Decimal) -> Decimal:
        if in_floats:
            return Decimal(
                str(np.array([qty, unit], np.float32 if column.family is Family.REAL else np.float64).prod())
            )
        return (qty * unit).quantize(Decimal(1).scaleb(-places))

    def unit_by(row: Lowered, factor: int, rate: Decimal) -> Decimal | None:
        unit = (row.factors[factor] or 0) * rate
        return unit if unit and product(row.old_qty, unit) == row.value else None

    with localcontext(WIDE):
        sample = rows[:_FITTED_ROWS]
        formulas: list[tuple[int, Decimal]] = []
        for factor in range(len(rows[0].factors) if rows else 0):
            known = [(row.value, row.old_qty * number) for row in sample if (number := row.factors[factor])]
            if known:
                rate = Decimal(sum(v if base > 0 else -v for v, base in known)) / sum(
                    abs(base) for _, base in known
                )
                formulas += [(factor, round(rate, n)) for n in range(_RATE_PLACES + 1)]
        formulas.sort(key=lambda formula: places_of(formula[1]))
        best = max(formulas, key=lambda f: sum(unit_by(row, *f) is not None for row in sample), default=None)
        own = Context(prec=digits) if in_floats else WIDE
        return [
            product(row.new_qty, (best and unit_by(row, *best)) or own.divide(row.value, row.old_qty))
            for row in rows
        ]
