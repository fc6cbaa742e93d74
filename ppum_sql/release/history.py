"""Later releases. Two releases of a basket with different edits would give the edits away."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.kind import Kind
from ppum_sql.model.source import AnySource, Source
from ppum_sql.records import schema
from ppum_sql.records.exports import all_exports
from ppum_sql.records.runs import Run, all_runs, on_source
from ppum_sql.release.rows import released, row_hashes
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column, equal, listed, not_null
from ppum_sql.source.layout import Layout


def start_over() -> str:
    return f"Pass {option('fresh', True)} to start over, if the recipient will never hold both releases."


def _lineage(runs: list[Run]) -> list[Run]:
    """The handed-over runs since the last fresh start."""
    start = max((run.handover or 1 for run in runs if run.fresh), default=1)
    return [run for run in runs if (run.handover or 0) >= start]


def run_ids(db: Backend, runs: list[Run]) -> Sql:
    return db.stage(run_id=np.array([run.run_id for run in runs], np.int64))


def _typed(db: Backend, layout: Layout, columns: list[Column]) -> Sql:
    """Stored texts as the layout's columns."""
    texts = {key: trusted(f"h.basket[{n}]") for n, key in enumerate(layout.keys, 1)}
    return joined(
        fill("{value} AS {alias}", value=c.cast(db, texts.get(c, ident("h", c.alias))), alias=c.of())
        for c in columns
    )


def _baskets(db: Backend, layout: Layout, runs: list[Run]) -> Sql:
    return db.sql("history.frozen", keys=_typed(db, layout, list(layout.keys)), runs=run_ids(db, runs))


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
    beneath: tuple[int, ...] = ()  # the runs in place, not handed over, whose edits the source holds
    frozen: Sql | None = None  # the keys of the baskets that may not change
    pending: Sql | None = None  # the edits to replay
    lineage: tuple[Run, ...] = ()  # the runs that handed those over


def _edits_of(db: Backend, layout: Layout, runs: list[Run]) -> Sql:
    return db.sql("history.pending", keys=_typed(db, layout, layout.purchase_key), runs=run_ids(db, runs))


def _basket_digests(db: Backend, layout: Layout, with_digest: bool) -> Sql:
    rows = row_hashes(db, layout, [layout.item, *layout.lowered[:1]] if with_digest else [])
    digest = db.sql("history.basket_digest") if with_digest else trusted("CAST(NULL AS BIGINT)")
    return db.sql(
        "history.baskets", keys=listed(layout.keys), digest=digest, rows=rows, has_keys=not_null(layout.keys)
    )


def _beneath(db: Backend, layout: Layout, source: AnySource, mine: list[Run]) -> list[Run]:
    """The unexported runs in place, less those whose every edit a reload of the table has wiped out."""
    standing = [run for run in mine if run.in_effect and not run.handed_over and run.own_edits]
    comparable = [run for run in standing if _shape(run.kind, run.source) == _shape(layout.kind, source)]
    if not comparable:
        return standing
    query = db.sql(
        "history.wiped_out",
        pending=_edits_of(db, layout, comparable),
        rows=layout.rows(db),
        purchase_key=listed(layout.purchase_key),
        qty=layout.weight.of() if layout.weight else trusted(1),
        same_purchase=equal(layout.purchase_key, "p", "g"),
    )
    wiped = {run_id for (run_id,) in db.all(query)}
    return [run for run in standing if run.run_id not in wiped]


def _require_no_stray_edits(db: Backend, layout: Layout, lineage: list[Run], beneath: list[Run]) -> None:
    """A run in place that knew nothing of a handover may have edited its baskets."""
    for run in beneath:
        unknown = [r for r in lineage if run.fresh or (r.handover or 0) > run.known_handover]
        if not unknown:
            continue
        frozen, same = _baskets(db, layout, unknown), equal(layout.keys, "r", "f")
        edited = db.sql("history.overlap", frozen=frozen, rows=_edits_of(db, layout, [run]), same_basket=same)
        if run.purged or db.one(edited)[0]:
            cause = f"Run {run.run_id} has edited baskets that run {unknown[0].run_id} handed over unedited."
            raise PpumError(cause, f"Undo run {run.run_id}. {start_over()}", "earlier_release")


def _require_no_lost_edits(db: Backend, layout: Layout, lineage: list[Run], pending: Sql) -> None:
    """A purged run's edits must survive as a later run's copy, or in the rows themselves."""
    held = db.mapping(db.sql("history.pending_counts", pending=pending))
    for run in lineage:
        if not run.purged or held.get(run.run_id, 0) >= run.own_edits:
            continue
        query = db.sql(
            "history.changed_baskets",
            keys=_typed(db, layout, list(layout.keys)),
            runs=run_ids(db, [r for r in lineage if r.handover == run.handover]),
            baskets=_basket_digests(db, layout, run.in_place),
            same_basket=equal(layout.keys, "b", "f"),
        )
        if changed := db.one(query)[0]:
            cause = f"Run {run.run_id} was handed over and then purged, so its edits cannot be repeated."
            raise PpumError(
                cause,
                f"Leave its baskets out with {option('where')}. {start_over()}",
                "earlier_release",
                changed,
            )


def history_of(db: Backend, layout: Layout, source: AnySource, runs: list[Run], fresh: bool) -> History:
    """`source` is the pinned form of the run's source, and `runs` every earlier run."""
    known = max((run.handover or 0 for run in runs), default=0)
    mine = on_source(runs, catalog.identity(db, layout.table))
    lineage, beneath = [] if fresh else _lineage(mine), _beneath(db, layout, source, mine)
    history = History(known, tuple(run.run_id for run in beneath))
    if not lineage:
        return history
    for run in [*lineage, *beneath]:
        if _shape(run.kind, run.source) != _shape(layout.kind, source):
            cause = (
                f"Run {run.run_id} edited this table by other key columns, or for another kind of pattern."
            )
            raise PpumError(cause, start_over(), "earlier_release")
    _require_no_stray_edits(db, layout, lineage, beneath)
    pending = _edits_of(db, layout, lineage)
    if any(run.purged for run in lineage):
        _require_no_lost_edits(db, layout, lineage, pending)
    return replace(history, frozen=_baskets(db, layout, lineage), pending=pending, lineage=tuple(lineage))


def exports_holding(db: Backend, layout: Layout, history: History, baskets: Sql) -> str:
    """A sentence that names the exports in which any of the given baskets first left, if there are any."""
    if not history.lineage:
        return ""
    keys, runs = _typed(db, layout, list(layout.keys)), run_ids(db, list(history.lineage))
    query = db.sql(
        "history.first_left_in", keys=keys, runs=runs, rows=baskets, same_basket=equal(layout.keys, "r", "f")
    )
    paths = {export.run_id: f" ({export.path})" for export in reversed(all_exports(db))}
    names = [f"run {run_id}{paths.get(run_id, '')}" for (run_id,) in db.all(query)]
    return f" Baskets that hold it were handed over in the export of {some(names)}. {start_over()}" * bool(
        names
    )


def hand_over(db: Backend, run: Run) -> None:
    """Record that a run's rows leave the building, unless others of the same baskets have left unknown to it."""
    schema.prepare(db)
    if run.handed_over:
        return
    runs = all_runs(db)
    mine = on_source(runs, run.source_identity)
    layout = released(db, run).layout
    # Edits that the source itself held when this run read it leave with it.
    beneath = [r for r in mine if r.run_id in run.beneath]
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
    leaving = run_ids(db, [run, *(r for r in beneath if not r.handed_over)])
    db.execute(
        db.sql(
            "history.hand_over_baskets",
            leaving=leaving,
            run_id=trusted(run.run_id),
            texts=joined(key.text(db, "r") for key in layout.keys),
            baskets=_basket_digests(db, layout, run.in_place),
            runs=run_ids(db, [] if run.fresh else _lineage(mine)),
        )
    )
    handover = 1 + max(r.handover or 0 for r in runs)
    db.execute(db.sql("history.hand_over", handover=handover, runs=leaving))
