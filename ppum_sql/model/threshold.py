"""Thresholds as users give them, and their exact value in scaled integers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from ppum_sql.errors import PpumError, option
from ppum_sql.model.kind import Measure

Amount = int | float | Decimal | str

_MAX_EXPONENT = 100


def exact(value: object) -> Decimal | None:
    """The finite decimal that a value prints as, or None if it is not a number of a usable size."""
    try:
        number = Decimal(str(value).strip())
    except (InvalidOperation, ValueError):
        return None
    return number if number.is_finite() and abs(number.adjusted()) <= _MAX_EXPONENT else None


@dataclass(frozen=True)
class Threshold:
    """A positive amount, or a share of a total."""

    value: Fraction
    is_share: bool = False

    @classmethod
    def parse(cls, given: object, measure: Measure) -> Threshold:
        """Read a positive number, or text such as "0.1%"."""
        name = f"min_{measure}"
        is_share = isinstance(given, str) and given.strip().endswith("%")
        number = (
            given if isinstance(given, Fraction) else exact(str(given).strip()[:-1] if is_share else given)
        )
        if number is None or number <= 0 or (is_share and number > 100):
            raise PpumError(
                f"{option(name)} must be a positive number or a share of at most 100%, not {given!r}.",
                'Give a number such as 40, or a share such as "0.1%".',
                "bad_threshold",
            )
        if measure is Measure.SUPPORT and not is_share and number != int(number):
            cause = f"{option(name)} is {given!r}, which is not a count."
            raise PpumError(cause, 'Give a whole number, or a share such as "0.5%".', "bad_threshold")
        return cls(Fraction(number) / 100 if is_share else Fraction(number), is_share)

    def scaled(self, places: int) -> Threshold:
        """The same threshold for utilities that were multiplied by 10 ** places."""
        return self if self.is_share else Threshold(self.value * 10**places)

    def exact_at(self, total: int | Fraction) -> Fraction:
        """The threshold's value for a table with this total."""
        if not self.is_share:
            return self.value
        if total <= 0:
            raise PpumError(
                "A threshold given as a share needs a positive total, and this total is zero or less.",
                "Give the threshold as a number.",
                "share_of_nothing",
            )
        return self.value * total

    def at(self, total: int) -> int:
        """The least integer that counts as high. One past any possible utility stands for larger ones."""
        return min(math.ceil(self.exact_at(total)), 2**62 + 1)
