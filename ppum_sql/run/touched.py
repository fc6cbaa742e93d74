"""The baskets that a run may touch, with all that limits their edits or follows from them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.model.arrays import Int64s, PatternSet
from ppum_sql.model.plan import Plan
from ppum_sql.progress import stage
from ppum_sql.release.edits import Edits, stage_edits
from ppum_sql.release.moves.staging import pending_moves, with_moves
from ppum_sql.release.replay import Origins, replay
from ppum_sql.release.voids import Voids, find_voids, with_voids
from ppum_sql.release.working_copy import WorkingCopy, working_copy
from ppum_sql.run.groups import InSource, measure_groups, planned_members
from ppum_sql.run.moving import Moving, prepare_moves
from ppum_sql.run.periods import Divided, divide
from ppum_sql.run.preflight import Job
from ppum_sql.source.measure import occurrences, summed


@dataclass(frozen=True)
class Touched:
    copy: WorkingCopy
    secrets: PatternSet  # as measured in the source
    listed: int  # how many of them are listed; the rest are members of group secrets
    groups: InSource | None
    start: Int64s  # the lines' units after the replayed edits
    origins: Origins
    voids: Voids | None
    moving: Moving | None
    divided: Divided | None

    def twins(self, db: Backend, in_place: bool) -> Int64s:
        """As `Goal.twins`. A sale with a void is never lowered."""
        voids = self.voids
        voided = voids.beside(self.copy.lines, np.ones(len(voids.lines), np.bool_)) if voids else False
        return np.where(voided, -1, self.copy.twins(db, in_place))

    def staged(self, db: Backend, job: Job, plan: Plan) -> Edits:
        edits = stage_edits(db, self.copy, plan.units, self.origins, plan.moves.lines)
        if self.voids:
            edits = with_voids(db, self.copy, edits, self.voids, plan.units, job.options.cover > 0)
        if self.moving and edits.moved:
            span = job.deriver.span if job.options.in_place else None
            edits = with_moves(db, self.copy, edits, self.moving.baskets, plan.moves, span)
        return edits


def read_touched(db: Backend, job: Job, secrets: PatternSet) -> Touched:
    items, history, moves = job.items, job.history, job.options.groups is not None
    with stage("Reading the baskets that hold sensitive patterns"):
        pending = pending_moves(db, items.layout, history)
        groups = job.group_secrets
        sought = groups.secrets.after(secrets)
        held = db.once(occurrences(db, groups.items, items.layout, sought))
        copy = working_copy(db, items, [*filter(None, [held, history.pending, pending])], history.frozen)
        start, origins = replay(db, copy, history)
        if (voids := find_voids(db, copy, history)) and (job.options.cover or moves):
            copy = replace(copy, lines=voids.fixing(copy.lines, moves))  # no sale moves without its void
        moving = prepare_moves(db, job, copy, pending, origins)
        secrets = summed(db, items.layout.kind, secrets, held)
        divided = divide(db, job, job.strata, copy, secrets) if job.strata else None
        listed, found = secrets.size, measure_groups(db, job, copy) if groups.stored else None
        if found:
            secrets = PatternSet.join(
                [secrets, planned_members(job, found.members, copy.lines, start, secrets, divided)]
            )
    return Touched(copy, secrets, listed, found, start, origins, voids, moving, divided)
