"""A run's moves: those that earlier handovers demand, and those that `keep_totals` asks for."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql
from ppum_sql.model.arrays import Lines
from ppum_sql.model.plan import NO_MOVES, Goal, Moves, Plan, Targets
from ppum_sql.model.search import Miner
from ppum_sql.model.tuning import Tuning
from ppum_sql.release.moves.baskets import Baskets, Shared, baskets_of
from ppum_sql.release.moves.staging import replayed_moves
from ppum_sql.release.moves.targets import copy_numbers, read_targets
from ppum_sql.release.replay import Origins
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.run.preflight import Job


@dataclass(frozen=True)
class Moving:
    baskets: Baskets
    earlier: Moves
    arrivals: Moves  # the same, with each target as a basket of the working copy
    targets: Targets | None  # None if the run only replays

    def plan(self, lines: Lines, goal: Goal, tuning: Tuning, miner: Miner) -> Plan:
        """Its `moves` include the earlier ones."""
        from ppum_sql.hiding.moves.planner import plan_after  # this imports numba

        planned = plan_after(lines, goal, tuning, miner, self.arrivals, self.targets)
        return replace(planned, moves=Moves(*np.hstack([self.earlier, planned.moves])))


def prepare_moves(
    db: Backend, job: Job, copy: WorkingCopy, pending: Sql | None, origins: Origins
) -> Moving | None:
    options, asked = job.options, job.options.groups is not None
    if not (asked or pending):
        return None
    period = Shared("period", job.strata.period) if job.strata and job.strata.period else None
    baskets = baskets_of(db, job.items.layout, options.table, job.groups, period, options.in_place)
    earlier = arrivals = replayed_moves(db, copy, baskets, pending, origins) if pending else NO_MOVES
    if pending:
        arrivals = earlier._replace(targets=copy_numbers(db, copy, baskets).searchsorted(earlier.targets))
    return Moving(
        baskets, earlier, arrivals, read_targets(db, copy, baskets, job.history.frozen) if asked else None
    )
