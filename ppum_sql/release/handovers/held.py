"""What a recipient holds already, by the figures that its handovers recorded. Their baskets may be gone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from ppum_sql.backends import Backend
from ppum_sql.errors import PpumError, some
from ppum_sql.model.kind import Measure
from ppum_sql.model.periods import Scope
from ppum_sql.records.periods import stored_periods
from ppum_sql.records.runs import Run
from ppum_sql.release.handovers.baskets import run_ids


@dataclass(frozen=True)
class Held:
    """Amounts are in the user's units. Secrets go by their text."""

    figures: dict[str, Fraction]
    total: Fraction
    handovers: int
    hidden_in: Counter[str]  # how many of the handovers had each secret


def held_by(db: Backend, lineage: Sequence[Run]) -> Held:
    """A run that stored no periods counts with all its baskets, which may be too many but never too few."""
    figures: dict[str, Fraction] = {}
    total, hidden_in = Fraction(0), Counter[str]()
    exported = {run.handover: run for run in lineage if not run.purged}
    for _, run in sorted(exported.items(), key=lambda entry: entry[0] or 0):
        secrets, unit = db.all(db.sql("runs.secret_figures", run_id=run.run_id)), 10**run.places
        hidden_in.update(text for text, _, _ in secrets)
        whole, whole_total = [figure for _, figure, _ in secrets], run.total_after
        if run.kind.measure is Measure.SUPPORT:
            (whole_total,) = db.one(db.sql("periods.count_handed", runs=run_ids(db, [run])))
        new, new_total = whole, whole_total
        if (stored := stored_periods(db, run)) and (n := stored.index(Scope.NEW)) is not None:
            new, new_total = stored.figures[n].tolist(), stored.totals[n]
            whole, whole_total = stored.figures[-1].tolist(), stored.totals[-1]
        total = max(total + Fraction(new_total, unit), Fraction(whole_total, unit))
        rows = [
            (text, *own)
            for (text, _, is_group), *own in zip(secrets, new, whole, strict=True)
            if not is_group
        ]
        if "groups" in (run.options or {}):
            rows += db.all(db.sql("runs.member_figures", run_id=run.run_id))
        for text, added, in_all in rows:
            figures[text] = max(figures.get(text, 0) + Fraction(added, unit), Fraction(in_all, unit))
    return Held(figures, total, len(exported), hidden_in)


def require_room(db: Backend, lineage: Sequence[Run], run: Run) -> None:
    """A run that was planned before another's handover has not counted that one against its amount."""
    before, after = (held_by(db, runs).figures for runs in (lineage, [*lineage, run]))
    limit = run.given_threshold.value
    if high := [text for text, figure in after.items() if before.get(text, 0) < limit <= figure]:
        cause = (
            f"With what was handed over since run {run.run_id} was planned, {some(high, 3)} would be high."
        )
        raise PpumError(cause, "Sanitize again, and export that run.", "earlier_release", len(high))
