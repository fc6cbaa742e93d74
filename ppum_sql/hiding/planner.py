"""From a goal to a checked plan: thresholds, ceilings and supersets around one strategy's fixed problem."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from importlib import import_module
from typing import Protocol, cast

import numpy as np

from ppum_sql.errors import HidingError, PpumError
from ppum_sql.hiding.cover import Band, ranks
from ppum_sql.hiding.problem import Problem, Solution
from ppum_sql.hiding.supersets import high_in
from ppum_sql.model.arrays import Bools, Floats, Int64s, Lines, PatternSet, gather
from ppum_sql.model.kind import Kind
from ppum_sql.model.plan import Goal, Plan
from ppum_sql.model.search import Miner
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage

_NAMED = 5
_PATIENT_ROUNDS = 12
_DEEPENINGS = 2
_HASTY = 0.05
_SEARCHES = ("optimize", "exact")


class _Solver(Protocol):
    """What `hiding.itemsets` and `hiding.sequences` both offer."""

    def solve(self, problem: Problem, tuning: Tuning) -> Solution: ...

    def utilities(self, kind: Kind, lines: Lines, units: Int64s, patterns: PatternSet) -> Int64s: ...

    def containments(self, inner: PatternSet, outer: PatternSet) -> Int64s: ...


def plan(lines: Lines, goal: Goal, tuning: Tuning, miner: Miner) -> Plan:
    """Choose the edits that hide `goal.sensitive`, or raise `HidingError`.

    `lines` holds every basket with a sensitive pattern or a replayed edit. `miner` searches the whole
    original table.
    """
    package = "ppum_sql.hiding." + ("itemsets" if goal.search.kind is Kind.ITEMSETS else "sequences")
    known = import_module(f"{package}.strategies").STRATEGIES
    if tuning.strategy not in known:
        raise PpumError(
            f"There is no strategy named {tuning.strategy!r} for {package.rpartition('.')[2]}.",
            f"Choose one of {', '.join(known)}.",
            "unknown_strategy",
        )
    with stage("Choosing the edits"):
        return _Planner(cast(_Solver, import_module(package)), lines, goal, tuning, miner).run()


def _entropy(lines: Lines, goal: Goal, seed: int | None) -> int:
    """A hash of the seed, or by default of what a recipient lacks: the secrets and their original rows."""
    digest = hashlib.sha256(repr((seed, goal.search.threshold if seed is None else 0)).encode())
    if seed is None:
        for array in (*goal.sensitive[:3], *lines[:5]):
            digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return int.from_bytes(digest.digest()[:16])


def _round_down(units: Int64s, start: Int64s, digits: int) -> Int64s:
    """Cut each lowered quantity to the significant digits that its column can store."""
    powers = 10 ** np.arange(19)
    grain = powers[np.maximum(np.searchsorted(powers, units, side="right") - digits, 0)]
    return np.where(units == start, units, units - units % grain)


class _Planner:
    """Solves at fixed ceilings, again and again, until the release needs no lower ceiling or new superset."""

    def __init__(self, solver: _Solver, lines: Lines, goal: Goal, tuning: Tuning, miner: Miner) -> None:
        self.solver, self.lines, self.goal, self.kind = solver, lines, goal, goal.search.kind
        self.entropy = _entropy(lines, goal, tuning.seed)
        self.tuning = replace(tuning, seed=self.entropy % 2**31)
        self.band = Band(goal, miner, tuning.cover)
        self.signed = bool((lines.unit_utility < 0).any())
        self.sensitive = goal.sensitive
        self.others = goal.high.take(~goal.high.among(goal.sensitive))
        self.rivals = self.others  # the known non-sensitive patterns, as in the latest plan's release

    def run(self) -> Plan:
        goal = self.goal
        if goal.hide_supersets:
            self._adopt(self.others)
            if goal.search.max_length != goal.max_length:
                self._adopt(high_in(self.lines, self.lines.units, goal, goal.search.threshold))
        best = self._settle(self._rehearse(self._threshold(goal.start)))
        for _ in range(_DEEPENINGS):
            after = best.sensitive_after
            deeper = self.band.deeper(best.threshold, after, self.rivals, self._draws())
            was_high = self._after(self.sensitive, goal.start).utility >= best.threshold
            if not (spotted := was_high & (deeper < after)).any():
                break
            try:
                best = self._settle(best.threshold, np.where(spotted, deeper, best.ceilings))
            except HidingError:
                break
            if np.array_equal(best.sensitive_after, after):
                break
        return best

    def _rehearse(self, aim: int) -> int:
        """A threshold to aim at. Under a share, a hasty plan tells roughly where the release's will lie."""
        if not self.goal.threshold.is_share or self.tuning.strategy not in _SEARCHES:
            return aim
        ceilings = self._ceilings(aim)
        units, _ = self._solve(ceilings, replace(self.tuning, strategy="optimize", effort=_HASTY))
        threshold = self._threshold(units)
        if self._too_high(self._after(self.sensitive, units).utility, ceilings, threshold):
            return self._lower(aim, threshold, 0)
        return aim

    def _lower(self, aim: int, threshold: int, attempt: int) -> int:
        """The next aim: a little under the release's threshold, which the next plan will lower again.

        A share near the whole total would take very many rounds, so later ones aim much further down.
        """
        step = (aim - threshold) * 2 ** max(attempt - _PATIENT_ROUNDS, 0)
        return max(min(aim - step - (self.goal.search.threshold - threshold) // 16, aim - 1), 1)

    def _settle(self, aim: int, limits: Int64s | None = None) -> Plan:
        """A plan that holds at its own release's threshold. `limits` cap the first patterns' ceilings."""
        goal, attempt = self.goal, 0
        while True:
            ceilings = self._ceilings(aim)
            if limits is not None:
                ceilings[: len(limits)] = np.minimum(ceilings[: len(limits)], limits)
            units, bound = self._solve(ceilings, self.tuning)
            after = self._after(self.sensitive, units)
            if self.signed and (after.utility >= aim).any() and (ceilings < aim - 1).any():
                # Digging for one pattern's cover can raise another beyond repair, and hiding comes first.
                ceilings = np.full_like(ceilings, aim - 1)
                units, bound = self._solve(ceilings, self.tuning)
                after = self._after(self.sensitive, units)
            threshold = self._threshold(units)
            stuck = (after.utility > ceilings) & (after.utility >= threshold)
            if stuck.any():
                raise self._cannot_hide(stuck)
            may_surface = goal.hide_supersets and (self.signed or threshold < goal.search.threshold)
            if may_surface and self._adopt(high_in(self.lines, units, goal, threshold)):
                aim = min(aim, threshold)
            elif threshold < aim and self._too_high(after.utility, ceilings, threshold):
                aim, attempt = self._lower(aim, threshold, attempt), attempt + 1
            else:
                break
        if self.kind is not Kind.ITEMSETS and (after.utility > ceilings).any():
            bound = 0
        return self._report(units, threshold, after, np.maximum(ceilings, after.utility), bound)

    def _threshold(self, units: Int64s) -> int:
        """The threshold that a recipient of these units would compute."""
        goal, lines = self.goal, self.lines
        if not goal.threshold.is_share:
            return goal.search.threshold
        if self.kind is Kind.FREQUENT_SEQUENCES:
            held = [np.diff(np.searchsorted(np.flatnonzero(u), lines.offsets)) for u in (lines.units, units)]
            total = goal.total - int(np.count_nonzero(held[0]) - np.count_nonzero(held[1]))
        else:
            total = goal.total - int(((lines.units - units) * lines.unit_utility).sum())
        if total <= 0:
            raise HidingError(
                f"The share cannot be met: hiding {self._names(self.sensitive)} leaves no total to take it of.",
                "Give the threshold as a number, or a greater share.",
                "cannot_hide",
            )
        return goal.threshold.at(total)

    def _ceilings(self, threshold: int) -> Int64s:
        return self.band.ceilings(threshold, self._after(self.sensitive, self.goal.start), self._draws())

    def _draws(self) -> Floats:
        return np.random.default_rng(self.entropy).random(self.sensitive.size)

    def _too_high(self, after: Int64s, ceilings: Int64s, threshold: int) -> bool:
        """Whether the release's own threshold calls for a lower ceiling that fixed rows may still allow."""
        return bool(((after > self._ceilings(threshold)) & (after <= ceilings)).any())

    def _after(self, patterns: PatternSet, units: Int64s) -> PatternSet:
        """The patterns with their utility over the whole table once the lines have these units."""
        lines = self.lines
        baskets = np.flatnonzero(
            np.diff(np.searchsorted(np.flatnonzero(units != lines.units), lines.offsets))
        )
        if not len(baskets) or not patterns.size:
            return patterns
        offsets, rows = gather(lines.offsets, baskets)
        edited = Lines(offsets, *(column[rows] for column in lines[1:6]), lines.n_items)  # type: ignore[call-arg,arg-type]
        touched = np.zeros(lines.n_items, np.bool_)
        touched[edited.items[edited.units != units[rows]]] = True
        affected = np.logical_or.reduceat(touched[patterns.items], patterns.offsets[:-1])
        chosen = patterns.take(affected)
        utility = patterns.utility.copy()
        utility[affected] -= self.solver.utilities(self.kind, edited, edited.units, chosen)
        utility[affected] += self.solver.utilities(self.kind, edited, units[rows], chosen)
        return patterns._replace(utility=utility)

    def _adopt(self, candidates: PatternSet) -> bool:
        """Make sensitive those candidates that contain a sensitive pattern, and tell whether any is new."""
        goal = self.goal
        found = candidates.take(np.unique(self.solver.containments(goal.sensitive, candidates)[:, 1]))
        found = found.take(~found.among(self.sensitive))
        if not found.size:
            return False
        clash = goal.protect.among(found)
        if clash.any():
            raise HidingError(
                f"hide_supersets would hide the protected {self._names(goal.protect.take(clash))}.",
                "Stop protecting it, or turn hide_supersets off.",
                "protect_conflict",
                int(clash.sum()),
            )
        before = self.solver.utilities(self.kind, self.lines, self.lines.units, found)
        self.sensitive = PatternSet.join([self.sensitive, found._replace(utility=before)])
        self.others = self.others.take(~self.others.among(found))
        return True

    def _solve(self, ceilings: Int64s, tuning: Tuning) -> Solution:
        goal, others = self.goal, self.others
        sensitive = self._after(self.sensitive, goal.start)
        if (sensitive.utility <= ceilings).all():
            return Solution(goal.start, 0)
        required = np.zeros(others.size, np.bool_)
        if goal.protect.size:
            others = PatternSet.join([others, goal.protect.take(~goal.protect.among(others))])
            required = others.among(goal.protect)
        lines = self.lines._replace(units=goal.start)
        others = self._after(others, goal.start)
        problem = Problem(self.kind, lines, sensitive, ceilings, others, required, goal.search.threshold)
        units, bound = self.solver.solve(problem, tuning)
        return Solution(units if goal.digits is None else _round_down(units, goal.start, goal.digits), bound)

    def _report(self, units: Int64s, threshold: int, after: PatternSet, ceilings: Int64s, bound: int) -> Plan:
        goal = self.goal
        broken = self._after(goal.protect, units).utility < goal.search.threshold
        if broken.any():
            raise self._conflict(goal.protect.take(broken))
        near = self.band.patterns
        self.rivals = rivals = self._after(
            PatternSet.join([self.others, near.take(~near.among(after))]), units
        )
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
        )

    def _names(self, patterns: PatternSet) -> str:
        names = ", ".join(self.goal.describe(patterns, index) for index in range(min(patterns.size, _NAMED)))
        return names if patterns.size <= _NAMED else f"{names} and {patterns.size - _NAMED:,} more"

    def _cannot_hide(self, stuck: Bools) -> HidingError:
        return HidingError(
            f"No permitted edits were found that hide {self._names(self.sensitive.take(stuck))}: "
            "the rows that may not change keep it at or above the threshold.",
            f"Make more rows editable, or raise the threshold.{self.goal.blame(self.sensitive.take(stuck))}",
            "cannot_hide",
            int(stuck.sum()),
        )

    def _conflict(self, broken: PatternSet) -> HidingError:
        sensitive = self.sensitive
        shares_items = np.logical_or.reduceat(np.isin(sensitive.items, broken.items), sensitive.offsets[:-1])
        rivals = sensitive.take(shares_items) if shares_items.any() else sensitive
        remedies = ["Protect less", "hide less"]
        remedies += ["lower cover"] * (self.tuning.cover > 0)
        remedies += ["raise effort" if self.tuning.strategy in _SEARCHES else "use strategy optimize"]
        return HidingError(
            f"No plan was found that keeps the protected {self._names(broken)} high "
            f"while hiding {self._names(rivals)}.",
            f"{', '.join(remedies[:-1])}, or {remedies[-1]}.",
            "protect_conflict",
            broken.size,
        )
