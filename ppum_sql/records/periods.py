"""A run's periods as they are stored: which baskets each has, and each secret's figures there."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.model.arrays import Bools, Int64s
from ppum_sql.model.periods import Confirmed, Period, Scope
from ppum_sql.records.effects import insert_rows
from ppum_sql.records.runs import Run
from ppum_sql.source.layout import Layout
from ppum_sql.source.transfer import copy_out, typed


def record_periods(db: Backend, run_id: int, layout: Layout, strata: Sql, found: Confirmed) -> None:
    periods, secrets = found.before.shape
    insert_rows(
        db,
        "periods",
        run_id,
        period_id=np.arange(1, periods + 1),
        scope=[period.scope.value for period in found.periods],
        period=[period.name for period in found.periods],
        strata=[json.dumps(period.strata) for period in found.periods],
        baskets=found.baskets,
        total=found.totals,
    )
    insert_rows(
        db,
        "period_secrets",
        run_id,
        period_id=np.repeat(np.arange(1, periods + 1), secrets),
        pattern_id=np.tile(np.arange(1, secrets + 1), periods),
        utility_before=found.before.ravel(),
        utility_after=found.after.figures.ravel(),
        threshold=found.after.thresholds.ravel(),
        already_out=found.after.is_out.ravel(),
        lift_already_out=found.lift_is_out.ravel(),
    )
    texts = joined(key.text(db, "s") for key in layout.keys)
    db.execute(db.sql("runs.insert_strata", run_id=trusted(run_id), texts=texts, strata=strata))


@dataclass(frozen=True)
class StoredPeriods:
    """What a run stored in the database `home`. Arrays have shape (periods, secrets), scaled as in that run."""

    home: Backend
    run: Run
    periods: list[Period]
    totals: list[int]
    figures: Int64s
    thresholds: Int64s
    is_out: Bools
    lift_is_out: Bools

    def index(self, scope: Scope) -> int | None:
        return next((n for n, period in enumerate(self.periods) if period.scope is scope), None)

    def of_secrets(self, chosen: slice) -> StoredPeriods:
        """The group secrets come after the others."""
        arrays = ("figures", "thresholds", "is_out", "lift_is_out")
        return replace(self, **{name: getattr(self, name)[:, chosen] for name in arrays})

    @property
    def size(self) -> int:
        """How many strata there are."""
        return 1 + max(max(period.strata, default=0) for period in self.periods)

    def amount(self, scaled: int) -> Fraction:
        return Fraction(int(scaled), 10**self.run.places)

    def strata(self, db: Backend, layout: Layout) -> Sql:
        """A subquery of each basket's key and stratum, copied over if the table is in another database."""
        keys = joined(trusted(f"basket[{n}] AS {key.alias}") for n, key in enumerate(layout.keys, 1))
        stored = self.home.sql("runs.strata", keys=keys, run_id=trusted(self.run.run_id))
        if db is not self.home:
            columns = [*(typed(key.alias, "VARCHAR") for key in layout.keys), typed("stratum", "BIGINT")]
            copy_out(db, ident("ppum_strata"), self.home, stored, columns)
            stored = db.sql("tables.select", columns=trusted("*"), table=ident("ppum_strata"))
        values = [fill("{value} AS {alias}", value=c.cast(db, c.of()), alias=c.of()) for c in layout.keys]
        return db.kept(db.sql("bulk.select", columns=joined([*values, ident("stratum")]), query=stored))


def stored_periods(db: Backend, run: Run) -> StoredPeriods | None:
    if not (run.options or {}).get("has_periods"):
        return None
    rows = db.all(db.sql("runs.periods", run_id=run.run_id))
    periods = [Period(Scope(scope), name, tuple(json.loads(strata))) for scope, name, strata, _ in rows]
    values = np.array(db.all(db.sql("runs.period_secrets", run_id=run.run_id)), np.int64)
    figures, thresholds, is_out, lift_is_out = values.reshape(len(rows), -1, 4).transpose(2, 0, 1)
    return StoredPeriods(
        db, run, periods, [row[3] for row in rows], figures, thresholds, is_out > 0, lift_is_out > 0
    )
