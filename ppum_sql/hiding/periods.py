"""Hiding in every period. The new baskets of each, narrowest first, are a problem of their own.

So every strategy serves, for every kind of pattern. A secret gets one level for the whole run, as a share of
the threshold, and every period in which it is high goes down to about that level.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import count

import numpy as np

from ppum_sql.errors import HidingError, option
from ppum_sql.hiding.solving import Solving, Stakes
from ppum_sql.hiding.supersets import high_in
from ppum_sql.hiding.thinning import Thinner
from ppum_sql.model.arrays import Bools, Floats, Int64s, Lines, count_in
from ppum_sql.model.kind import Measure
from ppum_sql.model.periods import Levels, Scope
from ppum_sql.model.plan import Goal, Plan
from ppum_sql.model.search import Miner
from ppum_sql.model.tuning import Tuning

_ROOM_TAKEN = (
    0.5  # with cover, of what handed-over baskets leave of a threshold: the next handover needs some too
)
_MOST_NOISE = 0.12  # of the threshold, either way: wider would look no more natural, and lose more
_EFFORT_SPLIT = 0.5  # n periods together search for n ** (1 - this) times as long as one table would
_FIRST_MARGIN = 2**-12  # later rounds aim this far under a threshold, and twice as far each time, so they end


class PeriodPlanner(Solving):
    """For a goal that has periods."""

    def __init__(self, lines: Lines, goal: Goal, tuning: Tuning, miner: Miner) -> None:
        super().__init__(lines, goal, tuning, miner)
        assert goal.periods is not None
        periods = goal.periods
        self.periods, self.strata = periods, periods.of_lines
        self.open = [n for n, within in enumerate(periods.members) if (within & periods.is_new).any()]
        self.only_new = [bool(periods.is_new[within].all()) for within in periods.members]
        self.random = np.random.default_rng([self.entropy, 2])

    def run(self) -> Plan:
        goal, units = self.goal, self.goal.start
        self._adopt_high()
        while True:
            units = self._level(units)
            threshold = self._threshold(units)
            if not (goal.hide_supersets and self._adopt(high_in(self.lines, units, goal, threshold))):
                break
        after = self._after(self.sensitive, units)
        ceilings = np.maximum(after.utility, threshold - 1)  # what any plan must meet, so the bound holds
        bound = self._bound(ceilings) if (units != goal.start).any() else 0
        return self._report(units, threshold, after, ceilings, bound)

    def _part(self, strata: Bools, units: Int64s) -> tuple[Lines, Int64s]:
        """The lines of some strata as they stand with these units, and the rows that they come from."""
        return self.lines._replace(units=units).take(np.flatnonzero(strata[self.strata]))

    def _measure(self, units: Int64s, strata: Bools, figures: Int64s) -> Levels:
        """The levels with these units. `figures`, by stratum and secret, is brought up to date for `strata`."""
        lines, totals = self.lines, self.periods.totals.copy()
        for stratum in np.flatnonzero(strata):
            figures[stratum] = self._figures(
                self._part(np.arange(len(strata)) == stratum, units)[0], self.sensitive
            )
        units = self.goal.start if self.goal.keeps_totals else units
        if self.kind.measure is Measure.SUPPORT:
            before, after = (np.sign(count_in(lines.offsets, u)) for u in (lines.units, units))
            np.subtract.at(totals, self.strata, before - after)
        else:
            removed = (lines.units - units) * lines.unit_utility
            np.subtract.at(totals, np.repeat(self.strata, np.diff(lines.offsets)), removed)
        return self.periods.levels(self.sensitive, figures, totals)

    def _level(self, units: Int64s) -> Int64s:
        """Edit until no period exposes a secret. An edit lowers its periods' totals too, so it takes rounds."""
        periods, every = self.periods, np.ones_like(self.periods.is_new)
        figures = np.zeros((len(every), self.sensitive.size), np.int64)
        for attempt in count():
            before, units = units, self._thin(units)
            levels = self._measure(units, every, figures)
            if not (exposed := levels.exposed).any():
                break
            self._require_movable(exposed)
            drawn, others, units = self._drawn_levels(levels), self._after(self.others, units), units.copy()
            due = [n for n in self.open if exposed[n].any()]
            waiting = periods.members[due].any(axis=0) & periods.is_new
            effort = self.tuning.effort / max(int(waiting.sum()), 1) ** _EFFORT_SPLIT
            stakes = Stakes.of(others, self._figures(self._part(waiting, units)[0], others))
            for n in due:
                ceilings = self._period_ceilings(levels, n, exposed[n], drawn, attempt)
                if (levels.figures[n] - levels.handed[n] > ceilings).any():
                    strata = periods.members[n] & periods.is_new
                    room = int(
                        np.where(
                            levels.is_out[n], ceilings, levels.thresholds[n] - 1 - levels.handed[n]
                        ).min()
                    )
                    tuning = replace(self.tuning, effort=effort, seed=int(self.random.integers(2**31)))
                    self._solve_part(
                        np.flatnonzero(strata[self.strata]), units, ceilings, room, stakes, tuning
                    )
                    levels = self._measure(units, strata, figures)
            if np.array_equal(units, before):
                n = int(np.flatnonzero(exposed.any(axis=1))[0])
                raise self._cannot_hide(
                    self.sensitive.take(exposed[n]), f"it at or above the threshold{self._where(n)}"
                )
        return units

    def _require_movable(self, exposed: Bools) -> None:
        periods, secrets = np.nonzero(exposed & (self.sensitive.lengths == 1) & self.goal.keeps_totals)
        if len(secrets):
            raise HidingError(
                f"Moves cannot hide {self.goal.names(self.sensitive.take(secrets[:1]))}{self._where(periods[0])}:"
                " a single item keeps its total wherever its lines go.",
                f"Leave out {option('keep_totals')}.",
                "cannot_move",
            )

    def _where(self, n: int) -> str:
        period = self.periods.listed[n]
        return "" if period.scope is Scope.RELEASE else f" in {period.name}"

    def _drawn_levels(self, levels: Levels) -> Floats:
        """Where cover would put each secret if it were high in the whole table, as a share of the threshold."""
        threshold = int(levels.thresholds[self.periods.index(Scope.RELEASE)].max())
        as_if_high = self.sensitive._replace(utility=np.maximum(self.sensitive.utility, threshold))
        drawn: Floats = (self.band.ceilings(threshold, as_if_high, self._draws()) + 1) / threshold
        return drawn

    def _period_ceilings(
        self, levels: Levels, n: int, was_exposed: Bools, drawn: Floats, attempt: int
    ) -> Int64s:
        """The most that each secret may keep in a period's new baskets."""
        figures, thresholds, handed = levels.figures[n], levels.thresholds[n], levels.handed[n]
        allowances, threshold = self.periods.allowances(self.sensitive.size), self.periods.threshold
        if self.only_new[n]:
            # With cover, a level varies as a count of so many occurrences would, and stays off the threshold.
            spread = np.minimum(np.sqrt(np.maximum(allowances, 1) / thresholds), _MOST_NOISE) * (drawn < 1)
            top = np.minimum(drawn + spread, (1 + drawn) / 2)
            share = top - 2 * spread * self.random.random(len(drawn))
            too_high = was_exposed & (figures >= thresholds * (1 + drawn) / 2)
        else:
            share, too_high = drawn * (_ROOM_TAKEN if self.tuning.cover else 1), levels.exposed[n]
        room = thresholds - 1 - handed
        aims = np.where(too_high & (share < 1), (room * share).astype(np.int64), room)
        margin = (room * min(_FIRST_MARGIN * (2**attempt - 1), 1)).astype(np.int64)
        if threshold.is_share and self.kind.measure is Measure.UTILITY and not self.goal.keeps_totals:
            # The threshold falls with the total. To delete a line takes about 1 / length of an occurrence.
            excess = np.maximum(figures - handed - aims, 0) / (1 if attempt else self.sensitive.lengths)
            margin += int(excess[too_high].sum() * float(threshold.value))
        aims = np.minimum(aims, room - margin) if too_high.any() else aims
        aims = np.maximum(aims, np.minimum(room, allowances) if self.only_new[n] else 0)
        ceilings: Int64s = np.where(levels.is_out[n], np.maximum(figures - handed, 0), aims)
        return ceilings

    def _thinner(self, strata: Bools, fewest: Floats) -> tuple[Int64s, Thinner]:
        goal, (lines, rows) = self.goal, self._part(strata, self.lines.units)
        assert self.periods.rules is not None
        moved_from = goal.start[rows] if goal.keeps_totals else None
        return rows, Thinner(lines, goal, self.periods.rules(strata), moved_from, fewest)

    @cached_property
    def _thinners(self) -> list[tuple[int, Int64s, Thinner]]:
        """For each period: its number, its rows, and what thins the secrets whose lift is not out there already."""
        thinners = []
        for n, scope, strata in self.periods.lift_periods():
            fewest = np.full(self.goal.limited.size, float(scope.fewest_for_lift))
            if scope is not Scope.RELEASE or self.periods.excuses:
                rows, handed = self._thinner(strata & ~self.periods.is_new, fewest)
                _, is_out = handed.thin(self.goal.start[rows], self._limit, 0 * fewest, 0 * fewest)
                fewest = np.where(is_out, np.inf, fewest)
            thinners.append((n, *self._thinner(strata, fewest)))
        return thinners

    @property
    def _limit(self) -> Fraction:
        return Fraction(self.tuning.max_lift or 0)

    def _thin(self, units: Int64s) -> Int64s:
        """The units, with further deletions wherever a listed secret's lift exceeds its limit in a period."""
        if self.periods.rules is None:
            return units
        secrets, before, units, failure = self.goal.limited, None, units.copy(), None
        depths, draws = np.random.default_rng([self.entropy, 1]).random((2, secrets.size))
        while before != (before := np.count_nonzero(units)):
            failure = None
            for n, rows, thinner in self._thinners:
                is_deep = bool(self.tuning.cover and self.only_new[n])
                units[rows], stuck = thinner.thin(units[rows], self._limit, depths * is_deep, draws)
                if (failed := thinner.failed(stuck)).size:
                    failure = failed, f"its lift above {option('max_lift')}{self._where(n)}"
        if failure:
            raise self._cannot_hide(*failure)
        return units
