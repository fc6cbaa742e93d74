"""Later releases. Two releases of a basket with different edits would give the edits away."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import AnySource
from ppum_sql.records import schema
from ppum_sql.records.exports import all_exports
from ppum_sql.records.outputs import Mark
from ppum_sql.records.runs import Run, all_runs, named, on_source
from ppum_sql.release.handovers.baskets import (
    basket_digests,
    handed_baskets,
    is_replayable,
    likeness,
    not_handed,
    recorded_by,
    run_ids,
    same_baskets,
    typed,
)
from ppum_sql.release.handovers.held import require_room
from ppum_sql.release.rows import released
from ppum_sql.source import catalog
from ppum_sql.source.columns import equal, listed
from ppum_sql.source.layout import Layout


def start_over() -> str:
    return f"Pass {option('fresh', True)} to start over, if the recipient will never hold both releases."


def _lineage(runs: list[Run]) -> list[Run]:
    """The handed-over runs since the last fresh start."""
    start = max((run.handover or 1 for run in runs if run.fresh), default=1)
    return [run for run in runs if (run.handover or 0) >= start]


def _overlap(db: Backend, layout: Layout, runs: list[Run]) -> int:
    """How many of the table's baskets those runs handed over."""
    frozen, same = handed_baskets(db, layout, runs), equal(layout.keys, "r", "f")
    return int(db.one(db.sql("history.overlap", frozen=frozen, rows=layout.rows(db), same_basket=same))[0])


@dataclass(frozen=True)
class History:
    """What earlier handovers demand of a run."""

    known_handover: int
    beneath: tuple[int, ...] = ()  # the runs whose edits the source holds, and this recipient does not
    continues: tuple[str, ...] = ()  # the other tables, by identity, that have held the same baskets
    secretive: tuple[Run, ...] = ()  # the handed-over runs whose secrets last
    frozen: Sql | None = None  # the keys of the baskets that may not change
    pending: Sql | None = None  # the edits to replay
    lineage: tuple[Run, ...] = ()  # the runs that handed those over


def _edits_of(db: Backend, layout: Layout, runs: list[Run]) -> Sql:
    return db.sql("history.pending", keys=typed(db, layout, layout.purchase_key), runs=run_ids(db, runs))


def _beneath(db: Backend, layout: Layout, source: AnySource, mine: list[Run]) -> list[Run]:
    """The unexported runs in place, less those whose every edit a reload of the table has wiped out."""
    standing = [run for run in mine if run.in_effect and not run.handed_over and run.own_edits]
    comparable = [
        run for run in standing if recorded_by(run.kind, run.source) == recorded_by(layout.kind, source)
    ]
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
        frozen, same = handed_baskets(db, layout, unknown), equal(layout.keys, "r", "f")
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
            keys=typed(db, layout, layout.keys),
            runs=run_ids(db, [r for r in lineage if r.handover == run.handover]),
            baskets=basket_digests(db, layout, run.in_place),
            same_basket=equal(layout.keys, "b", "f"),
        )
        if changed := db.one(query)[0]:
            cause = f"Run {run.run_id} was handed over and then purged, so its edits cannot be repeated."
            raise PpumError(
                cause,
                f"Leave its baskets out with {option('only_new', True)} or {option('where')}. {start_over()}",
                "earlier_release",
                changed,
            )


def _require_same_foreign_edits(db: Backend, lineage: list[Run], foreign: list[Run]) -> None:
    """A run in place under another name changes the source for everyone, and so does undoing it."""
    for run in foreign:
        otherwise = [r for r in lineage if (run.run_id in r.beneath) != run.in_effect]
        if not otherwise or not run.own_edits:
            continue
        query = db.sql("history.edited_among", run_id=run.run_id, runs=run_ids(db, otherwise))
        if run.purged or db.one(query)[0]:
            verb, remedy = ("undone", "Repeat") if run.undone else ("made", "Undo")
            raise PpumError(
                f"Run {run.run_id} was {verb} in place under another name, which has changed baskets"
                f" since run {otherwise[0].run_id} handed them over.",
                f"{remedy} run {run.run_id}. {start_over()}",
                "earlier_release",
            )


def _writer(layout: Layout, runs: list[Run]) -> Run | None:
    """The run whose release the table is."""
    table = layout.table
    written = (run for run in reversed(runs) if not run.in_place and run.release == table)
    return next(written, None) if table.comment == Mark.RELEASE.comment(table) else None


def _sharing(runs: list[Run], same: dict[str, bool], columns: tuple[object, ...]) -> list[Run]:
    """Of one name's runs, those in a table's history. A name's other tables are, unless their keys clash."""
    return [
        run
        for run in runs
        if same.get(run.source_identity, bool(run.name) and recorded_by(run.kind, run.source) == columns)
    ]


def history_of(
    db: Backend,
    layout: Layout,
    source: AnySource,
    runs: list[Run],
    name: str | None,
    fresh: bool,
    repeats: bool,
) -> History:
    """`source` is the pinned form of the run's source, and `runs` every earlier run.

    `repeats` says whether the release will hold the baskets that have left before.
    """
    known, own = max((run.handover or 0 for run in runs), default=0), named(runs, name)
    identity, columns = catalog.identity(db, layout.table), recorded_by(layout.kind, source)
    writer = _writer(layout, runs)
    writer = writer if writer in own else None
    same = same_baskets(db, layout, own, [identity, *([writer.source_identity] if writer else [])])
    lineage = [] if fresh else _lineage(_sharing(own, same, columns))
    beneath = _beneath(db, layout, source, on_source(own, identity))
    if writer:
        beneath += [r for r in own if r.run_id in (writer.run_id, *writer.beneath) and not r.handed_over]
    foreign = [run for run in on_source(runs, identity) if run.in_place and run not in own]
    alike = [run for run in own if run.kind.shape is layout.kind.shape]
    history = History(
        known,
        beneath=tuple(run.run_id for run in [*beneath, *(run for run in foreign if run.in_effect)]),
        continues=tuple(sorted(table for table, is_same in same.items() if is_same and table != identity)),
        secretive=tuple(_lineage(alike) if name and not fresh else lineage),
    )
    if not lineage:
        return history
    for run in [*lineage, *beneath]:
        if not is_replayable(run, layout.kind, source, identity):
            cause = (
                f"Run {run.run_id} edited these baskets by other key columns, or for another kind of pattern."
            )
            remedy = f"For another recipient, give a new {option('name')}. {start_over()}"
            raise PpumError(cause, remedy, "earlier_release")
    if not repeats:
        return replace(history, lineage=tuple(lineage))
    _require_no_stray_edits(db, layout, lineage, beneath)
    _require_same_foreign_edits(db, lineage, foreign)
    # A release holds the edits that its run knew of, and its positions may be renumbered.
    owed = [r for r in lineage if not writer or (r != writer and (r.handover or 0) > writer.known_handover)]
    pending = _edits_of(db, layout, owed)
    if any(run.purged for run in owed):
        _require_no_lost_edits(db, layout, owed, pending)
    return replace(
        history, frozen=handed_baskets(db, layout, lineage), pending=pending, lineage=tuple(lineage)
    )


def note_other_names(
    db: Backend, layout: Layout, runs: list[Run], name: str | None, findings: Findings
) -> None:
    """Two recipients who compare their files see the edits. A name's first handover is the time to say so."""
    own = named(runs, name)
    others = [run for run in runs if run.handed_over and run not in own]
    if any(run.handed_over for run in own) or not others:
        return
    same = same_baskets(db, layout, others, [catalog.identity(db, layout.table)])
    others = [run for run in others if same.get(run.source_identity)]
    if others and likeness(db, layout, others).shared:
        whom = dict.fromkeys(
            f"under the name {run.name!r}" if run.name else "without a name" for run in others
        )
        findings.add(
            "warning",
            "shared_baskets",
            f"Some of these baskets were handed over {some(list(whom))}. Comparing the files could show the edits.",
            f"If the same people may see both, give both the same {option('name')}, or none.",
        )


def exports_holding(db: Backend, layout: Layout, history: History, baskets: Sql) -> str:
    """A sentence that names the exports in which any of the given baskets first left, if there are any."""
    if not history.lineage:
        return ""
    keys, runs = typed(db, layout, layout.keys), run_ids(db, list(history.lineage))
    query = db.sql(
        "history.first_left_in", keys=keys, runs=runs, rows=baskets, same_basket=equal(layout.keys, "r", "f")
    )
    paths = {export.run_id: f" ({export.path})" for export in reversed(all_exports(db))}
    names = [f"run {run_id}{paths.get(run_id, '')}" for (run_id,) in db.all(query)]
    return f" Baskets that hold it were handed over in the export of {some(names)}. {start_over()}" * bool(
        names
    )


def require_no_rival(db: Backend, run: Run) -> list[Run]:
    """Refuse a run if others of its baskets have left unknown to it. Returns the runs of its history."""
    runs = all_runs(db)
    own, layout = named(runs, run.name), released(db, run).layout
    same = same_baskets(db, layout, own, [run.source_identity])
    mine = _sharing(own, same, recorded_by(run.kind, run.source))
    exported = {r.handover: r for r in mine if (r.handover or 0) > run.known_handover}
    rivals = [r for r in exported.values() if r.release_digest != run.release_digest]
    if rivals and (
        not all(is_replayable(rival, run.kind, run.source, run.source_identity) for rival in rivals)
        or _overlap(db, layout, rivals)
    ):
        raise PpumError(
            f"Run {rivals[0].run_id} was handed over after run {run.run_id} was planned, and they share baskets."
            " Their difference would show the edits.",
            "Sanitize again, and export that run.",
            "earlier_release",
        )
    if rivals and not run.threshold_is_share:
        require_room(db, _lineage(mine), replace(run, handover=_next_handover(runs)))
    return mine


def _next_handover(runs: list[Run]) -> int:
    return 1 + max(run.handover or 0 for run in runs)


def hand_over(db: Backend, run: Run) -> None:
    """Record that a run's rows leave the building."""
    schema.prepare(db)
    if run.handed_over:
        return
    mine, layout, handover = require_no_rival(db, run), released(db, run).layout, _next_handover(all_runs(db))
    # Edits that the source itself held when this run read it leave with it.
    beneath = [r for r in mine if r.run_id in run.beneath]
    earlier = [] if run.fresh else _lineage(mine)
    leaving = run_ids(db, [run, *(r for r in beneath if not r.handed_over)])
    # PostgreSQL fills a new table in parallel, and never an INSERT.
    baskets, run_id = db.kept(basket_digests(db, not_handed(db, layout, earlier))), trusted(run.run_id)
    texts, known = joined(key.text(db, "r") for key in layout.keys), run_ids(db, [*earlier, run])
    db.execute(db.sql("history.hand_over_baskets", run_id=run_id, texts=texts, baskets=baskets))
    db.execute(db.sql("history.hand_over_emptied", run_id=run_id, leaving=leaving, runs=known))
    db.execute(db.sql("history.hand_over", handover=handover, runs=leaving))
