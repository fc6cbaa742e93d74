"""What every planner stands on: a goal's patterns, the figures that edits give them, and the plan that results."""

from __future__ import annotations

import hashlib
from dataclasses import replace

import numpy as np

from ppum_sql.errors import HidingError, option
from ppum_sql.hiding.cover import Band, ranks
from ppum_sql.hiding.problem import Problem, Solver
from ppum_sql.hiding.supersets import high_in
from ppum_sql.model.arrays import Floats, Int64s, Lines, PatternSet, count_in
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.plan import Goal, Plan
from ppum_sql.model.search import Miner
from ppum_sql.model.tuning import Tuning

SEARCHES = ("optimize", "exact")

_MOST_LINES = 8_000_000  # that a strategy gets at once, since it takes some 250 bytes for each
_PART_LINES = 3_000_000  # of each part beyond that


def parts_of(lines: Lines) -> list[Int64s]:
    """The baskets, dealt out in turn, so that each part is like the whole."""
    count = min(-(-len(lines.items) // _PART_LINES), len(lines.offsets) - 1)
    return [np.arange(first, len(lines.offsets) - 1, count) for first in range(count)]


def _solver(kind: Kind) -> Solver:
    """Itemsets by utility have a solver of their own. Any other itemset is measured as a sequence of one element."""
    from ppum_sql.hiding.itemsets import strategies as itemsets

    if kind.shape is Shape.SET and kind.measure is Measure.UTILITY:
        return itemsets.SOLVER
    from ppum_sql.hiding.sequences.strategies import SOLVER

    return SOLVER._replace(solve=itemsets.solve_by_support) if kind.shape is Shape.SET else SOLVER


def entropy_of(lines: Lines, goal: Goal, seed: int | None) -> int:
    """A hash of the seed, or by default of what a recipient lacks: the secrets and their original rows."""
    digest = hashlib.sha256(repr((seed, goal.search.threshold if seed is None else 0)).encode())
    if seed is None:
        secrets = goal.sensitive.offsets, goal.sensitive.items, goal.sensitive.elements
        for array in (*secrets, lines.offsets, lines.items, lines.elements, lines.units, lines.unit_utility):
            digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return int.from_bytes(digest.digest()[:16])


class Planning:
    """One goal's lines and patterns."""

    def __init__(self, lines: Lines, goal: Goal, tuning: Tuning, miner: Miner) -> None:
        self.lines, self.goal, self.kind = lines, goal, goal.search.kind
        self.solver, self.miner = _solver(self.kind), miner
        self.entropy = entropy_of(lines, goal, tuning.seed)
        self.tuning = replace(tuning, seed=self.entropy % 2**31)
        self.band = Band(goal, miner, tuning.cover)
        self.signed = bool(
            (lines.unit_utility < 0).any() or (goal.start > lines.units).any()
        )  # figures can rise
        self.is_large = len(lines.items) > _MOST_LINES
        self.sensitive = goal.sensitive
        self.others = goal.high.take(~goal.high.among(goal.sensitive))
        self.rivals = self.others  # the known non-secrets, as in the latest plan's release

    def _adopt_high(self) -> None:
        goal = self.goal
        if goal.hide_supersets:
            self._adopt(self.others)
            if goal.search.max_length != goal.max_length:
                self._adopt(high_in(self.lines, self.lines.units, goal, goal.search.threshold))

    def _threshold(self, units: Int64s) -> int:
        """The threshold that a recipient of these units would compute."""
        goal, lines = self.goal, self.lines
        units = goal.start if goal.keeps_totals else units
        if not goal.threshold.is_share:
            return goal.search.threshold
        if self.kind.measure is Measure.SUPPORT:
            before, after = (np.count_nonzero(count_in(lines.offsets, u)) for u in (lines.units, units))
            total = goal.total - int(before - after)
        else:
            total = goal.total - int(((lines.units - units) * lines.unit_utility).sum())
        if total <= 0:
            raise HidingError(
                f"The share cannot be met: hiding {self.goal.names(self.sensitive)} leaves no total to take it of.",
                "Give the threshold as a number, or a greater share.",
                "cannot_hide",
            )
        return goal.threshold.at(total)

    def _draws(self) -> Floats:
        return np.random.default_rng(self.entropy).random(self.sensitive.size)

    def _figures(self, lines: Lines, patterns: PatternSet) -> Int64s:
        """Each pattern's utility, or support, within the lines."""
        figures = np.zeros(patterns.size, np.int64)
        if len(lines.items) and patterns.size:
            is_large = len(lines.items) > _MOST_LINES
            for part in (lines.take(baskets)[0] for baskets in parts_of(lines)) if is_large else [lines]:
                figures += self.solver.utilities(self.kind.measure, part, patterns)
        return figures

    def _bound(self, ceilings: Int64s) -> int:
        """How many others every plan loses."""
        parts = parts_of(self.lines) if self.is_large else []
        return self.solver.bound(self._problem(self.goal.start, ceilings), parts)

    def _after(self, patterns: PatternSet, units: Int64s) -> PatternSet:
        """The patterns with their utility over the whole table once the lines have these units."""
        changed = units != self.lines.units
        if not changed.any() or not patterns.size:
            return patterns
        edited, rows = self.lines.take(np.flatnonzero(count_in(self.lines.offsets, changed)))
        affected = patterns.having(self.lines.items[changed])
        chosen, utility = patterns.take(affected), patterns.utility.copy()
        utility[affected] -= self._figures(edited, chosen)
        utility[affected] += self._figures(edited._replace(units=units[rows]), chosen)
        return patterns._replace(utility=utility)

    def _adopt(self, candidates: PatternSet) -> bool:
        """Make sensitive those candidates that contain a secret, and tell whether any is new."""
        goal = self.goal
        contains = goal.groups.within(candidates)
        contains[self.solver.containments(goal.sensitive, candidates)[:, 1]] = True
        found = candidates.take(contains)
        found = found.take(~found.among(self.sensitive))
        if not found.size:
            return False
        clash = goal.protect.among(found)
        if clash.any():
            raise HidingError(
                f"{option('hide_supersets')} would hide the protected {self.goal.names(goal.protect.take(clash))}.",
                f"Stop protecting it, or turn {option('hide_supersets')} off.",
                "protect_conflict",
                int(clash.sum()),
            )
        before = self._figures(self.lines, found)
        self.sensitive = PatternSet.join([self.sensitive, found._replace(utility=before)])
        self.others = self.others.take(~self.others.among(found))
        return True

    def _problem(self, start: Int64s, ceilings: Int64s) -> Problem:
        goal, others = self.goal, self.others
        others = PatternSet.join([others, goal.protect.take(~goal.protect.among(others))])
        return Problem(
            kind=self.kind,
            lines=self.lines._replace(units=start),
            sensitive=self._after(self.sensitive, start),
            ceilings=ceilings,
            others=self._after(others, start),
            protected=others.among(goal.protect),
            threshold=goal.search.threshold,
        )

    def _report(self, units: Int64s, threshold: int, after: PatternSet, ceilings: Int64s, bound: int) -> Plan:
        goal = self.goal
        broken = self._after(goal.protect, units).utility < goal.search.threshold
        if broken.any():
            raise self._conflict(goal.protect.take(broken))
        near = self.band.patterns.take(~self.band.patterns.among(after))
        self.rivals = rivals = self._after(PatternSet.join([self.others, near]), units)
        complete = not self.signed and goal.search.max_length == goal.max_length
        return Plan(
            units=units,
            threshold=threshold,
            sensitive=self.sensitive,
            sensitive_after=after.utility,
            ceilings=ceilings,
            ranks=ranks(after, rivals, threshold),
            rank_is_exact=self.band.knows(after.utility) & complete,
            others=self.others,
            others_after=rivals.utility[: self.others.size],
            supersets=self.solver.containments(self.sensitive, self.others),
            lower_bound=bound,
            neighbours=near,
            neighbours_after=rivals.utility[self.others.size :],
        )

    def _cannot_hide(self, stuck: PatternSet, kept: str) -> HidingError:
        return HidingError(
            f"No permitted edits were found that hide {self.goal.names(stuck)}:"
            f" the rows that may not change keep {kept}.",
            f"Make more rows editable, or raise that limit.{self.goal.blame(stuck)}",
            "cannot_hide",
            stuck.size,
        )

    def _conflict(self, broken: PatternSet) -> HidingError:
        groups, sensitive = self.goal.groups, self.goal.groups.after(self.sensitive)
        terms = [
            code for code, own in enumerate(groups.members, groups.first) if np.isin(own, broken.items).any()
        ]
        shares_items = sensitive.having(np.append(broken.items, np.array(terms, np.int32)))
        rivals = sensitive.take(shares_items) if shares_items.any() else sensitive
        remedies = ["Protect less", "hide less"]
        remedies += ["lower cover"] * (self.tuning.cover > 0)
        remedies += ["raise effort" if self.tuning.strategy in SEARCHES else "use strategy optimize"]
        return HidingError(
            f"No plan was found that keeps the protected {self.goal.names(broken)} high "
            f"while hiding {self.goal.names(rivals)}.",
            f"{', '.join(remedies[:-1])}, or {remedies[-1]}.",
            "protect_conflict",
            broken.size,
        )
