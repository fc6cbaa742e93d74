"""Everything that is checked before a search starts. `check` reports it, and `sanitize` raises it."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from ppum_sql.api.arguments import threshold_for
from ppum_sql.backends import Backend
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.arrays import Kind, PatternSet
from ppum_sql.model.budget import Budget
from ppum_sql.model.findings import Findings
from ppum_sql.model.plan import Tuning
from ppum_sql.model.source import AnySource, MostFrequent, MostValuable, TableName
from ppum_sql.model.threshold import Threshold
from ppum_sql.store import catalog
from ppum_sql.store.catalog import Relation
from ppum_sql.store.history import History, history_of
from ppum_sql.store.in_place import find_hazards, find_obstacles, guarded, selected_row_ids
from ppum_sql.store.items import Items
from ppum_sql.store.layout import Layout, pinned, resolve
from ppum_sql.store.leaks import find_leaks
from ppum_sql.store.measure import measured
from ppum_sql.store.misreadings import check_baskets, check_rows
from ppum_sql.store.release import earlier_release
from ppum_sql.store.runs import Run, all_runs, default_release, on_source
from ppum_sql.store.spellings import check_spellings
from ppum_sql.store.survey import share_base, steady, survey
from ppum_sql.store.targets import Nested, encode, listed_patterns
from ppum_sql.store.transfer import find_unexportable


@dataclass(frozen=True)
class Request:
    """The arguments of one call. Only `check` may leave out `sensitive` or `threshold`."""

    kind: Kind
    sensitive: object
    threshold: object
    source: AnySource
    into: TableName | None
    in_place: bool
    protect: object
    fresh: bool
    writes: bool = False
    dry_run: bool = False
    tuning: Tuning = field(default_factory=Tuning)
    max_length: int | None = None
    hide_supersets: bool = False
    budget: Budget = Budget()
    client: Any = None


@dataclass
class Job:
    """A request, resolved against the database. It is complete once the preflight has found no error."""

    request: Request
    items: Items
    target: Relation
    replaced: Relation | None  # the earlier release that stands at `target`
    runs: list[Run]
    history: History = History(0)  # noqa: RUF009
    threshold: Threshold | None = None  # in the user's units
    base: int = 0  # what a share is a share of
    least: int = 1  # the scaled threshold
    sensitive: PatternSet | MostFrequent | MostValuable | None = None
    protect: PatternSet = field(default_factory=lambda: PatternSet.of([]))


def _target(
    db: Backend, request: Request, layout: Layout, runs: list[Run]
) -> tuple[Relation, Relation | None]:
    if request.in_place:
        if request.into is not None:
            cause = f"Both {option('into')} and {option('in_place', True)} are given."
            raise PpumError(cause, "Give one of them.", "bad_argument")
        target = layout.table
    elif request.into is None:
        target = catalog.new_relation(db, (default_release(layout.table.name),), layout.table)
    else:
        target = catalog.new_relation(db, request.into)
    if target.database not in (db.database, "temp"):
        cause = f"{target.name!r} is in the database {target.database!r}, and a run writes to the current one only."
        raise PpumError(cause, "USE that database first.", "not_editable")
    if request.in_place:
        return target, None
    if catalog.existing(db, target) == layout.table:
        remedy = f"Choose another name, or pass {option('in_place', True)}."
        raise PpumError(
            f"{option('into')} is the source table {str(layout.table)!r}.", remedy, "target_not_ours"
        )
    earlier = earlier_release(db, target, runs)
    for run in on_source(runs, catalog.identity(db, earlier)) if earlier else []:
        if run.in_effect and not run.purged:
            cause = f"Run {run.run_id} has edited {str(target)!r} in place, and `undo` needs that table."
            raise PpumError(cause, "Undo or purge that run, or choose another name.", "target_not_ours")
    return target, earlier


def _held(db: Backend, request: Request, layout: Layout, scope: ExitStack) -> Layout:
    """The layout, over rows that cannot change under a writing run."""
    if request.writes and request.in_place:
        scope.enter_context(guarded(db, layout.table, layout.table_columns))
        return replace(layout, extra=selected_row_ids(db, layout.table_columns))
    if request.writes and not db.stable:
        return layout.reading(db, db.temp(layout.rows(db)))
    return layout


def _check_protect(db: Backend, job: Job) -> None:
    items = job.items
    job.protect = measured(db, items, items.layout, job.protect)
    problems = {"are not high to begin with": job.protect.utility < job.least}
    if isinstance(job.sensitive, PatternSet):
        problems["are sensitive too"] = job.protect.among(job.sensitive)
    for problem, which in problems.items():
        if which.any():
            names = some(items.describe(job.protect.take(which)))
            cause = f"Protected patterns {problem}: {names}."
            raise PpumError(
                cause, f"Take them out of {option('protect')}.", "protect_conflict", int(which.sum())
            )


def _listed(db: Backend, request: Request, findings: Findings) -> dict[str, Nested]:
    listed = {}
    for role in ("sensitive", "protect"):
        given = getattr(request, role)
        if given is not None and not (role == "sensitive" and isinstance(given, MostFrequent | MostValuable)):
            with findings.catching():
                listed[role] = listed_patterns(db, given, role, request.kind)
    if listed.get("sensitive") == []:
        findings.add(
            "error", "bad_patterns", f"{option('sensitive')} lists no pattern.", "Name at least one."
        )
    return listed


def preflight(db: Backend, request: Request, findings: Findings, scope: ExitStack) -> Job | None:
    """Check all that can be checked. What must last until the run ends is entered in `scope`."""
    threshold, runs = None, []
    if request.threshold is not None:
        with findings.catching():
            threshold = threshold_for(request.kind, request.threshold)
    with findings.catching():
        runs = all_runs(db)
    listed = _listed(db, request, findings)
    layout = resolve(db, request.source, request.kind, findings)
    if layout is None:
        return None
    target, replaced = layout.table, None
    with findings.catching():
        target, replaced = _target(db, request, layout, runs)
        if not request.dry_run:
            find_obstacles(db, target, request.in_place, findings)
    find_hazards(db, layout, request.in_place, findings)
    if replaced:
        find_hazards(db, layout.over(replaced), False, findings)
    if any(finding.code == "row_security" for finding in findings):
        return None
    if not findings.errors:
        layout = _held(db, request, layout, scope)
    watched = scope.enter_context(steady(db))
    errors = len(findings.errors)
    job = Job(request, survey(db, layout, findings), target, replaced, runs, threshold=threshold)
    items, measurable = job.items, len(findings.errors) == errors
    watched += [items] * (measurable and layout.substitute is None)

    check_rows(db, items, findings)
    find_leaks(db, items, request.in_place, findings)
    find_unexportable(layout, findings)
    if layout.profit and not layout.withholds_profit:
        message = f"The per-row profit column {layout.profit.name!r} is released too."
        findings.add(
            "note", "profit_released", message, f"Take it out of {option('keep')} to keep it private."
        )
    with findings.catching():
        job.history = history_of(db, layout, pinned(request.source, layout), runs, request.fresh)
    if isinstance(request.sensitive, MostFrequent | MostValuable):
        job.sensitive = request.sensitive
    if "sensitive" not in listed and measurable:
        check_baskets(db, items, findings)
    for role, patterns in listed.items():
        with findings.catching():
            setattr(job, role, encode(db, items, patterns, role))
    if threshold and measurable:
        with findings.catching():
            job.base = share_base(db, items) if threshold.is_share else 0
            job.least = threshold.scaled(items.places).at(job.base)
            _check_protect(db, job)
    return job


def note_low(db: Backend, job: Job, sensitive: PatternSet, findings: Findings) -> None:
    """Say which of the measured sensitive patterns need no hiding: often a sign of a mistake."""
    if job.threshold:
        check_spellings(db, job.items, sensitive, job.least, findings)
    low = sensitive.take(sensitive.utility < job.least)
    if not sensitive.support.any():
        message = "No sensitive pattern occurs in any basket, so nothing is hidden."
        remedy = "Check the columns, the items and, in a sequence, their order."
        findings.add("warning", "no_secret_found", message, remedy, sensitive.size)
        if sensitive.size:
            check_baskets(db, job.items, findings)
    elif low.size and job.threshold:
        message = f"{low.size:,} of {sensitive.size:,} sensitive patterns are below the threshold already:"
        names = some(job.items.describe(low), 3)
        findings.add(
            "note",
            "already_hidden",
            f"{message} {names}.",
            "Check the threshold if that is a surprise.",
            low.size,
        )
