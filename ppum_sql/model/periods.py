"""Periods: the sets of baskets that a recipient may mine by themselves, and a secret's threshold in each.

A *stratum* is the baskets that have one value of the period and first left in one handover, or are new. Each
period is some strata. The last stratum is what the recipient holds and the source no longer does.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from ppum_sql.model.arrays import MAX_TOTAL, Bools, Int64s, PatternSet
from ppum_sql.model.lift import Rules
from ppum_sql.model.threshold import Threshold

HANDOVER = "the handover of run"  # and its number: the name of a period that has no other


class Scope(StrEnum):
    """What a period is, from the narrowest to the widest. Stored, so the values never change."""

    PART = "part"  # the new baskets of a period that has handed-over ones too
    PERIOD = "period"  # by the user's expression or the calendar, and without either an earlier handover
    NEW = "new"
    RELEASE = "release"
    HELD = "held"  # the release, and every basket handed over before

    @property
    def fewest_for_lift(self) -> int:
        """In a period, a single occurrence says nothing about lift."""
        return 1 if self is Scope.RELEASE else 2


class Period(NamedTuple):
    scope: Scope
    name: str
    strata: tuple[int, ...]


class Levels(NamedTuple):
    """Arrays of shape (periods, secrets)."""

    figures: Int64s
    handed: Int64s  # the part of each figure that lies in handed-over baskets
    thresholds: Int64s
    is_out: Bools  # the handed-over baskets give it away already, so this period cannot hide it

    @property
    def exposed(self) -> Bools:
        return (self.figures >= self.thresholds) & ~self.is_out


@dataclass(frozen=True)
class Periods:
    """Arrays are by stratum. A total is what a share is a share of: utility, or a number of baskets."""

    listed: list[Period]  # narrowest first
    of_lines: Int64s  # the stratum of each basket of the planner's lines
    is_new: Bools
    baskets: Int64s
    totals: Int64s  # before any edit
    threshold: Threshold  # scaled as the utilities are
    held: Callable[[PatternSet], Int64s]  # each secret's figure in all earlier handovers, as they recorded it
    held_total: int
    is_late: Callable[[PatternSet], Bools]  # whether some handover left without it being a secret
    excuses: bool  # whether the release as a whole may expose what is out already
    secrets: PatternSet  # the listed ones, as measured in the source
    rules: Callable[[Bools], Rules] | None = None  # as `Goal.rules`, in some strata of the source

    @cached_property
    def members(self) -> Bools:
        """Shape (periods, strata)."""
        members = np.zeros((len(self.listed), len(self.is_new)), np.bool_)
        for row, period in zip(members, self.listed, strict=True):
            row[list(period.strata)] = True
        return members

    def index(self, scope: Scope) -> int:
        return next(n for n, period in enumerate(self.listed) if period.scope is scope)

    def allowances(self, count: int) -> Int64s:
        """What a secret may keep even in the smallest period: its average occurrence, up to an average basket."""
        basket = max(-(-int(self.totals.sum()) // max(int(self.baskets.sum()), 1)), 0)
        allowances, own = np.full(count, basket, np.int64), self.secrets
        allowances[: own.size] = np.clip(-(-own.utility // np.maximum(own.support, 1)), 0, basket)
        return allowances

    def lift_periods(self) -> list[tuple[int, Scope, Bools]]:
        """The periods whose supports are known, each with its strata."""
        return [(n, p.scope, self.members[n]) for n, p in enumerate(self.listed) if p.scope is not Scope.HELD]

    def _threshold(self, period: Period, total: int, whole: int) -> int:
        if self.threshold.is_share:
            value = self.threshold.value * total
        elif period.scope in (Scope.RELEASE, Scope.HELD):
            value = self.threshold.value
        else:
            value = self.threshold.value * Fraction(min(total, whole), max(whole, 1))
        return min(max(ceil(value), 1), MAX_TOTAL + 1)

    def levels(self, secrets: PatternSet, figures: Int64s, totals: Int64s) -> Levels:
        """From the edited table's `figures`, of shape (strata, secrets), and its `totals`."""
        figures, totals, old, whole = figures.copy(), totals.copy(), ~self.is_new, int(totals.sum())
        if self.listed[-1].scope is Scope.HELD:
            figures[-1] = np.maximum(self.held(secrets) - figures[old].sum(axis=0), 0)
            totals[-1] = max(self.held_total - totals[old].sum(), 0)
        allowances = self.allowances(secrets.size)
        zeros = np.zeros((len(self.listed), secrets.size), np.int64)
        found = Levels(zeros, zeros.copy(), zeros.copy(), zeros > 0)
        for n, (period, within) in enumerate(zip(self.listed, self.members, strict=True)):
            least = 1 if period.scope is Scope.RELEASE else allowances + 1
            found.figures[n], found.handed[n] = figures[within].sum(axis=0), figures[within & old].sum(axis=0)
            found.thresholds[n] = np.maximum(self._threshold(period, int(totals[within].sum()), whole), least)
            alone = self._threshold(period, int(totals[within & old].sum()), whole)
            found.is_out[n] = found.handed[n] >= np.minimum(
                np.maximum(alone, allowances + 1), found.thresholds[n]
            )
            if period.scope is Scope.RELEASE:
                found.is_out[n] &= self.is_late(secrets) & self.excuses
        return found


class Columns(NamedTuple):
    """Further secrets for a `Confirmed`."""

    before: Int64s
    after: Levels
    lift_is_out: Bools


class Confirmed(NamedTuple):
    """The periods of an edited table, as SQL measured them. Arrays are by period, and then by secret."""

    periods: list[Period]
    baskets: Int64s
    totals: Int64s
    before: Int64s
    after: Levels
    lift_is_out: Bools
    by_stratum: Int64s  # the totals

    def beside(self, more: Columns) -> Confirmed:
        return self._replace(
            before=np.hstack([self.before, more.before]),
            after=Levels._make(map(np.hstack, zip(self.after, more.after, strict=True))),
            lift_is_out=np.hstack([self.lift_is_out, more.lift_is_out]),
        )

    @property
    def excused(self) -> Bools:
        """The secrets that the release as a whole may expose, since its handed-over baskets do."""
        n = [period.scope for period in self.periods].index(Scope.RELEASE)
        return np.asarray(self.after.is_out[n] | self.lift_is_out[n])


def lifts_above(rules: Rules, limit: Fraction, scope: Scope) -> Bools:
    above = np.isin(np.arange(len(rules.support)), rules.above(limit))
    return above & (rules.support >= scope.fewest_for_lift)
