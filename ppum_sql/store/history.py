"""Later releases. Two releases of a basket with different edits would give the edits away."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.model.arrays import Kind
from ppum_sql.model.source import AnySource, Source
from ppum_sql.store import schema
from ppum_sql.store.catalog import Relation
from ppum_sql.store.columns import Column, equal, listed
from ppum_sql.store.layout import Layout
from ppum_sql.store.release import not_null, released
from ppum_sql.store.runs import Run, all_runs

START_OVER = "Pass fresh=True to start over, if the recipient will never hold both releases."


def identity(table: Relation) -> tuple[str, str]:
    """What makes two runs' sources the same table."""
    return re.sub(r"^pg_temp_\d+$", "pg_temp", table.schema), table.name


def on_source(runs: list[Run], source: tuple[str, str]) -> list[Run]:
    return [run for run in runs if (run.source_schema, run.source_table) == source]


def _lineage(runs: list[Run]) -> list[Run]:
    """The handed-over runs since the last fresh start."""
    start = max((run.handover or 1 for run in runs if run.fresh), default=1)
    return [run for run in runs if (run.handover or 0) >= start]


def _ids(db: Backend, runs: list[Run]) -> Sql:
    return db.stage(run_id=np.array([run.run_id for run in runs], np.int64))


def _typed(db: Backend, layout: Layout, columns: list[Column]) -> Sql:
    """Stored texts as the layout's columns."""
    texts = {key: trusted(f"h.basket[{n}]") for n, key in enumerate(layout.keys, 1)}
    return joined(
        fill("{value} AS {alias}", value=c.cast(db, texts.get(c, ident("h", c.alias))), alias=c.of())
        for c in columns
    )


def _baskets(db: Backend, layout: Layout, runs: list[Run]) -> Sql:
    return db.sql("history.frozen", keys=_typed(db, layout, list(layout.keys)), runs=_ids(db, runs))


def _overlap(db: Backend, layout: Layout, runs: list[Run]) -> int:
    """How many of the table's baskets those runs handed over."""
    frozen, same = _baskets(db, layout, runs), equal(layout.keys, "r", "f")
    return int(db.one(db.sql("history.overlap", frozen=frozen, rows=layout.rows(db), same_basket=same))[0])


def _shape(kind: Kind, source: AnySource) -> tuple[object, ...]:
    """The columns by which an edit is recorded."""
    cell = (source.tid,) if isinstance(source, Source) else (source.sid, source.pos)
    return kind, *cell, source.item, source.qty


@dataclass(frozen=True)
class History:
    """What earlier handovers demand of a run."""

    known_handover: int
    frozen: Sql | None = None  # the keys of the baskets that may not change
    pending: Sql | None = None  # the edits to replay


def history_of(db: Backend, layout: Layout, source: AnySource, runs: list[Run], fresh: bool) -> History:
    """`source` is the pinned form of the run's source, and `runs` every earlier run."""
    known = max((run.handover or 0 for run in runs), default=0)
    mine = on_source(runs, identity(layout.table))
    lineage = [] if fresh else _lineage(mine)
    if not lineage:
        return History(known)
    for run in lineage:
        if _shape(run.kind, run.source) != _shape(layout.kind, source):
            cause = f"Run {run.run_id} handed this table over with other key columns, or for another kind of pattern."
            raise PpumError(cause, START_OVER, "earlier_release")
    pending = db.sql("history.pending", keys=_typed(db, layout, layout.group), runs=_ids(db, lineage))
    if purged := [run for run in lineage if run.purged and not run.in_effect]:
        held = db.mapping(db.sql("history.pending_counts", pending=pending))
        gone = [run for run in purged if held.get(run.run_id, 0) < run.own_edits]
        if gone and (shared := _overlap(db, layout, gone)):
            cause = f"Run {gone[0].run_id} was handed over and then purged, so its edits cannot be repeated."
            raise PpumError(
                cause, f"Leave its baskets out with `where`. {START_OVER}", "earlier_release", shared
            )
    return History(known, _baskets(db, layout, lineage), pending)


def hand_over(db: Backend, run: Run) -> None:
    """Record that a run's rows leave the building, unless others of the same baskets have left unknown to it."""
    schema.prepare(db)
    if run.handed_over:
        return
    runs = all_runs(db)
    mine = on_source(runs, (run.source_schema, run.source_table))
    layout = released(db, run).layout
    # Edits that the source itself held when this run read it leave with it.
    beneath = [r for r in mine if r.in_place and r.run_id < run.run_id <= (r.undone_after or run.run_id)]
    unknown = [r for r in mine if (r.handover or 0) > run.known_handover and r not in beneath]
    rivals = [r for r in unknown if r.release_digest != run.release_digest]
    if rivals and (
        _shape(rivals[0].kind, rivals[0].source) != _shape(run.kind, run.source)
        or _overlap(db, layout, rivals)
    ):
        raise PpumError(
            f"Run {rivals[0].run_id} was handed over after run {run.run_id} was planned, and they share baskets."
            " Their difference would show the edits.",
            "Sanitize again, and export that run.",
            "earlier_release",
        )
    db.execute(
        db.sql(
            "history.hand_over_baskets",
            run_id=trusted(run.run_id),
            texts=joined(key.text(db, "r") for key in layout.keys),
            keys=listed(layout.keys),
            rows=layout.rows(db),
            has_keys=not_null(layout.keys),
            runs=_ids(db, [] if run.fresh else _lineage(mine)),
        )
    )
    leaving = [run, *(r for r in beneath if not r.handed_over)]
    handover = 1 + max(r.handover or 0 for r in runs)
    db.execute(db.sql("history.hand_over", handover=handover, runs=_ids(db, leaving)))
