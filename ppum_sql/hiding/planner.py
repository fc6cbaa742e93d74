"""From a goal to a checked plan, for every kind of pattern.

`Planner._ceilings` gives the greatest utility (or support) that each secret may keep. Cover sets these.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppum_sql.errors import HidingError
from ppum_sql.hiding.periods import PeriodPlanner
from ppum_sql.hiding.planning import SEARCHES
from ppum_sql.hiding.solving import Solving
from ppum_sql.hiding.supersets import high_in
from ppum_sql.model.arrays import Int64s, Lines
from ppum_sql.model.plan import Goal, Plan
from ppum_sql.model.search import Miner
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage

_PATIENT_ROUNDS = 12  # rounds that chase a share closely; more overshoot less, but each is a whole search
_AIM_UNDER = 16  # aim 1/16 of the threshold's fall under it: a little more removed, and fewer rounds
_DEEPENINGS = 2  # times that ceilings are drawn again after neighbours sank; each is a whole search
_HASTY = 0.05  # the effort of a plan that is made only to see how much utility goes


def plan(lines: Lines, goal: Goal, tuning: Tuning, miner: Miner) -> Plan:
    """Choose the edits that hide `goal.sensitive`, or raise `HidingError`.

    `lines` holds every basket with a secret or a replayed edit. `miner` searches the whole
    original table.
    """
    with stage("Choosing the edits"):
        return (PeriodPlanner if goal.periods else Planner)(lines, goal, tuning, miner).run()


class Planner(Solving):
    """Solves at fixed ceilings, again and again, until the release needs no lower ceiling or new superset."""

    def run(self) -> Plan:
        goal = self.goal
        self._adopt_high()
        best = self._settle(self._rehearse(self._threshold(self.start)))
        for _ in range(_DEEPENINGS):
            after = best.sensitive_after
            deeper = self.band.deeper(best.threshold, after, self.rivals, self._draws())
            was_high = self._after(self.sensitive, self.start).utility >= best.threshold
            if not (spotted := was_high & (deeper < after)).any():
                break
            try:
                best = self._settle(best.threshold, np.where(spotted, deeper, best.ceilings))
            except HidingError:
                break
            if np.array_equal(best.sensitive_after, after):
                break
        is_partial = self.tuning.cover or self.is_large  # the strategy saw only some of the edits or lines
        if is_partial and (best.units != goal.start).any():
            return replace(best, lower_bound=self._bound(best.ceilings))
        return best

    def _rehearse(self, aim: int) -> int:
        """A threshold to aim at. Under a share, a hasty plan tells roughly where the release's will lie."""
        if not self.goal.threshold.is_share or self.tuning.strategy not in SEARCHES:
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
        return max(min(aim - step - (self.goal.search.threshold - threshold) // _AIM_UNDER, aim - 1), 1)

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
                raise self._cannot_hide(self.sensitive.take(stuck), "it at or above the threshold")
            may_surface = goal.hide_supersets and (self.signed or threshold < goal.search.threshold)
            if may_surface and self._adopt(high_in(self.lines, units, goal, threshold)):
                aim = min(aim, threshold)
            elif threshold < aim and self._too_high(after.utility, ceilings, threshold):
                aim, attempt = self._lower(aim, threshold, attempt), attempt + 1
            else:
                break
        return self._report(units, threshold, after, np.maximum(ceilings, after.utility), bound)

    def _ceilings(self, threshold: int) -> Int64s:
        """The most that each secret may keep: just under the threshold, or with cover a neighbour's figure."""
        return self.band.ceilings(threshold, self._after(self.sensitive, self.start), self._draws())

    def _too_high(self, after: Int64s, ceilings: Int64s, threshold: int) -> bool:
        """Whether the release's own threshold calls for a lower ceiling that fixed rows may still allow."""
        return bool(((after > self._ceilings(threshold)) & (after <= ceilings)).any())
