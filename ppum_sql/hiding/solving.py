"""Meeting fixed ceilings with a strategy, in all the lines at once or part by part.

A strategy only meets ceilings, and never asks where they came from. It starts from `Solving.start`. A ceiling on
another figure than the run's measure belongs there, as `_thinned` shows for lift: a first stage lowers the units
until it is met, and the strategy carries on.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppum_sql.errors import option
from ppum_sql.hiding.moves.subsets import with_subsets
from ppum_sql.hiding.planning import Planning, parts_of
from ppum_sql.hiding.problem import Problem, Solution
from ppum_sql.hiding.thinning import Thinner
from ppum_sql.hiding.unmarked import Quantities, Shown, last_lines, refilled
from ppum_sql.model.arrays import Int64s, Lines, PatternSet
from ppum_sql.model.plan import Goal
from ppum_sql.model.search import Miner
from ppum_sql.model.threshold import Threshold
from ppum_sql.model.tuning import Tuning


class Stakes(NamedTuple):
    """The other patterns while the lines are edited part by part. Each part brings both arrays up to date."""

    others: PatternSet  # with their figures in the whole table
    waiting: Int64s  # their figures in the parts that are still to be edited

    @classmethod
    def of(cls, others: PatternSet, waiting: Int64s) -> Stakes:
        return cls(others._replace(utility=others.utility.copy()), np.abs(waiting))


def _round_down(units: Int64s, start: Int64s, digits: int) -> Int64s:
    """Cut each lowered quantity to the significant digits that its column can store."""
    powers = 10 ** np.arange(19)
    grain = powers[np.maximum(np.searchsorted(powers, units, side="right") - digits, 0)]
    return np.where(units == start, units, units - units % grain)


class Solving(Planning):
    """A planner extends it with the choice of ceilings."""

    def __init__(self, lines: Lines, goal: Goal, tuning: Tuning, miner: Miner) -> None:
        super().__init__(lines, goal, tuning, miner)
        moved_from = goal.start if goal.keeps_totals else None
        self.thinner = goal.rules and Thinner(lines, goal, goal.rules, moved_from)
        self.start = self._thinned(goal.start)  # the lines' units after replayed edits and the first stage

    def meet(self, ceilings: Int64s) -> Int64s:
        """Units that meet these ceilings, as far as fixed lines allow."""
        return self._solve(ceilings, self.tuning).units

    def _thinned(self, units: Int64s) -> Int64s:
        """The units, with further deletions wherever a listed secret's lift exceeds its limit."""
        goal, limit = self.goal, self.tuning.max_lift
        if not self.thinner or limit is None:
            return units
        depths, draws = np.random.default_rng([self.entropy, 1]).random((2, goal.limited.size))
        units, stuck = self.thinner.thin(units, Fraction(limit), depths * (self.tuning.cover > 0), draws)
        if (failed := self.thinner.failed(stuck)).size:
            raise self._cannot_hide(failed, f"its lift above {option('max_lift')}")
        return units

    def _solve(self, ceilings: Int64s, tuning: Tuning) -> Solution:
        goal, problem = self.goal, self._problem(self.start, ceilings)
        if (problem.sensitive.utility <= ceilings).all():
            return Solution(self.start, 0)
        if self.is_large and len(self.lines.offsets) > 2:
            return Solution(self._thinned(self._solve_in_parts(problem, tuning)), 0)
        if tuning.cover:
            for units in self._unmarked(problem, tuning):
                allowed = np.maximum(ceilings, self._threshold(units) - 1)
                kept = self._after(goal.protect, units).utility >= problem.threshold
                if kept.all() and (self._after(self.sensitive, units).utility <= allowed).all():
                    break
            return Solution(self._thinned(units), 0)
        units, bound = self.solver.solve(problem, tuning)
        units = refilled(problem.lines, self.sensitive, units) if goal.keeps_totals else units
        units = self._thinned(units if goal.digits is None else _round_down(units, self.start, goal.digits))
        unthinned = np.array_equal(self.start, goal.start)  # else another sample might lose less
        return Solution(units, bound if unthinned else 0)

    def _solve_in_parts(self, problem: Problem, tuning: Tuning) -> Int64s:
        """Each part takes its share of every excess. If fixed lines leave any, each is then asked for it all."""
        lines, secrets, parts = (
            problem.lines._replace(units=self.start.copy()),
            problem.sensitive,
            parts_of(problem.lines),
        )
        stakes = Stakes.of(problem.others, self._figures(lines, problem.others))
        excess, waiting = secrets.utility - problem.ceilings, secrets.utility.copy()
        for turn, baskets in enumerate(2 * parts):
            if not (excess > 0).any():
                break
            before = self._figures(lines.take(baskets)[0], secrets)
            is_first = turn < len(parts)
            share = np.clip(before / np.maximum(waiting, 1), 0, 1) if is_first else 1.0
            ceilings = np.maximum(before - np.ceil(excess * share).astype(np.int64), 0)
            room = int(problem.ceilings.min()) // len(parts) * is_first
            own = replace(tuning, effort=tuning.effort / len(parts) ** 0.5, seed=(tuning.seed or 0) + turn)
            self._solve_part(baskets, lines.units, ceilings, room, stakes, own)
            excess -= before - self._figures(lines.take(baskets)[0], secrets)
            waiting -= before
        return lines.units

    def _solve_part(
        self, baskets: Int64s, units: Int64s, ceilings: Int64s, room: int, stakes: Stakes, tuning: Tuning
    ) -> None:
        """Change `units` to meet the ceilings within some baskets, or at least to leave no secret more than `room`.

        Each other pattern may lose there its share of what it has to spare.
        """
        goal, (others, waiting) = self.goal, stakes
        lines, rows = self.lines._replace(units=units).take(baskets)
        within, threshold = self._figures(lines, others), max(room, 0) + 1
        present = np.flatnonzero(within)
        rivals, spare = others.take(present), others.utility[present] - goal.search.threshold
        portion = np.minimum(np.abs(within[present]) / np.maximum(waiting[present], 1), 1)
        rivals = rivals._replace(utility=threshold + np.floor(spare * portion).astype(np.int64))
        part = replace(
            goal,
            search=replace(goal.search, threshold=threshold),
            high=rivals,
            sensitive=self.sensitive._replace(utility=self._figures(lines, self.sensitive)),
            protect=rivals.take(rivals.among(goal.protect)),
            threshold=Threshold(Fraction(threshold)),
            start=lines.units,
            rules=None,
            periods=None,
            twins=lambda: self.twins[rows],
        )
        units[rows] = Solving(lines, part, tuning, self.miner).meet(ceilings)
        others.utility[present] += self._figures(lines._replace(units=units[rows]), rivals) - within[present]
        waiting -= np.minimum(np.abs(within), waiting)

    def _unmarked(self, problem: Problem, tuning: Tuning) -> Iterator[Int64s]:
        """Plans with ever more freedom: delete whole lines, then lower some too, and at last empty baskets."""

        def solved(problem: Problem, kept: Int64s, quantities: Quantities | None = None) -> Int64s:
            shown = Shown(problem, kept, quantities)
            units = self.solver.solve(shown.problem, tuning).units
            return refilled(problem.lines, self.sensitive, shown.units(units))

        kept = last_lines(problem.lines, self.sensitive)
        if self.goal.keeps_totals and (wider := with_subsets(problem, self.solver)):
            yield solved(wider, kept)
        yield (units := solved(problem, kept))
        if (self._quantities.least < self.start).any():
            yield (units := solved(problem, kept, self._quantities))
        if len(kept):
            yield solved(self._problem(units, problem.ceilings), kept[:0])
            yield solved(problem, kept[:0], self._quantities)

    @cached_property
    def twins(self) -> Int64s:
        return self.goal.twins() if self.goal.twins else self.lines.items.astype(np.int64)

    @cached_property
    def _quantities(self) -> Quantities:
        return Quantities(self.twins, self.lines.units)
