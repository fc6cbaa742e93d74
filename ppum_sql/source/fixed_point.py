"""Exact arithmetic: quantities and profits as integers, scaled by a power of ten."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, trusted
from ppum_sql.errors import PpumError
from ppum_sql.model.arrays import MAX_TOTAL
from ppum_sql.source.columns import Column, Family

MAX_PLACES = 18
WIDE = Context(prec=400, rounding=ROUND_HALF_UP)  # holds any double, so the caller's context never matters

_EXACT_BELOW = {Family.REAL: 2**21, Family.DOUBLE: 2**50, Family.DECIMAL: 2**50}


def declared_places(column: Column) -> int | None:
    """The decimal places to which a numeric column's type rounds, if it does."""
    declared = re.search(r",(\d+)\)$", column.base)
    return int(declared[1]) if declared else 2 if column.base == "money" else 0 if column.is_whole else None


def places_of(number: Decimal) -> int:
    return max(0, -int(number.normalize(WIDE).as_tuple().exponent))


@dataclass(frozen=True)
class Scale:
    """Numbers that are multiplied by 10 ** places. Only floats may be rounded on the way."""

    places: int = 0
    largest: Fraction = Fraction(0)
    is_float: bool = False
    rounded: bool = False

    def integer(self, number: Decimal) -> int:
        return int(number.scaleb(self.places, WIDE).to_integral_value(context=WIDE))

    def number(self, scaled: int | Decimal) -> Decimal:
        return Decimal(scaled).scaleb(-self.places, WIDE)

    def expression(self, db: Backend, column: Column, table: str) -> Sql:
        """SQL for `integer`. A small product is exact in double arithmetic, which is far quicker."""
        if column.family is Family.INTEGER and not self.places:
            return column.of(table)
        name = "values.scaled"
        if not self.rounded and self.largest * 10**self.places < _EXACT_BELOW.get(column.family, 0):
            name = "values.scaled_small" if column.is_float else "values.scaled_small_decimal"
        return db.sql(
            name, column=column.of(table), factor=trusted(10**self.places), places=trusted(self.places)
        )

    @property
    def fits(self) -> bool:
        return self.places <= MAX_PLACES and self.largest * 10**self.places <= MAX_TOTAL

    @property
    def may_round(self) -> bool:
        return self.is_float and self.places > 0

    def coarser(self) -> Scale:
        return replace(self, places=self.places - 1, rounded=True)


def fitted(qty: Scale, profit: Scale, magnitude: Fraction) -> tuple[Scale, Scale]:
    """Drop places from floats, the finer first, until the summed absolute utility fits 64 bits."""
    while not qty.fits and qty.may_round:
        qty = qty.coarser()
    while not profit.fits and profit.may_round:
        profit = profit.coarser()
    while not (qty.fits and profit.fits) or magnitude * 10 ** (qty.places + profit.places) > MAX_TOTAL:
        if profit.may_round and (profit.places >= qty.places or not qty.may_round):
            profit = profit.coarser()
        elif qty.may_round:
            qty = qty.coarser()
        else:
            total = WIDE.divide(*magnitude.as_integer_ratio())
            raise PpumError(
                f"Exact utilities would overflow 64 bits: quantities have {qty.places} decimal places,"
                f" profits have {profit.places}, and the total is about {total:.3g}.",
                "Round the quantities or profits, or state them in a larger unit.",
                "overflow",
            )
    return qty, profit
