"""Everything that is checked before a search starts. `check` reports it, and `sanitize` raises it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import Nested, Rule
from ppum_sql.records.runs import Run, all_runs, default_release, on_source
from ppum_sql.release.derived import Deriver, check_formulas
from ppum_sql.release.handovers.asked import in_codes
from ppum_sql.release.handovers.baskets import only_new
from ppum_sql.release.handovers.strata import Strata, strata_of
from ppum_sql.release.hazards import find_hazards, find_obstacles, guarded, selected_row_ids
from ppum_sql.release.history import History, history_of, note_other_names
from ppum_sql.release.marks.guard import guard
from ppum_sql.release.moves.baskets import Shared, named_groups
from ppum_sql.release.related import Target, related_targets
from ppum_sql.release.rows import earlier_release, note_positions
from ppum_sql.run.options import PATTERN_LISTS, Options
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.items import Items
from ppum_sql.source.joined.links import check_related_rows
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import measured
from ppum_sql.source.misreadings import check_baskets, check_rows
from ppum_sql.source.naming.groups import Groups, Stored
from ppum_sql.source.naming.names import Names
from ppum_sql.source.resolving import pinned, resolve
from ppum_sql.source.secrets import from_table
from ppum_sql.source.spellings import check_spellings
from ppum_sql.source.survey import share_base, steady, survey
from ppum_sql.source.transfer import find_unexportable


@dataclass(frozen=True)
class Job:
    """Options that were resolved against the database, and found sound."""

    options: Options
    writes: bool
    items: Items
    target: Relation
    replaced: Relation | None  # the earlier release that stands at `target`
    runs: list[Run]
    history: History
    total: int  # what a share is a share of
    threshold: int  # scaled as the utilities are
    secrets: PatternSet | Rule
    protect: PatternSet
    lasting: PatternSet  # the secrets of earlier handovers
    reveal: Nested  # with items as text
    related: tuple[Target, ...]
    deriver: Deriver
    whole: bool  # no line may be lowered
    groups: list[Shared]  # those of `keep_totals`
    strata: Strata | None  # None if the table is one period, and has no history
    names: Names
    group_secrets: Groups  # those that last too
    reveal_groups: list[Stored]

    @property
    def run_id(self) -> int:
        return 1 + max((run.run_id for run in self.runs), default=0)


def _target(
    db: Backend, options: Options, layout: Layout, runs: list[Run]
) -> tuple[Relation, Relation | None]:
    if options.in_place:
        target = layout.table
    elif options.into is None:
        target = catalog.new_relation(db, (default_release(layout.table.name, options.name),), layout.table)
    else:
        target = catalog.new_relation(db, options.into)
    if target.database not in (db.database, "temp"):
        cause = f"{target.name!r} is in the database {target.database!r}, and a run writes to the current one only."
        raise PpumError(cause, "USE that database first.", "not_editable")
    if options.in_place:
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


def _held(db: Backend, layout: Layout, in_place: bool, scope: ExitStack) -> Layout:
    """The layout, over rows that cannot change under a writing run."""
    if in_place:
        scope.enter_context(guarded(db, layout.table, layout.table_columns))
        for link in (link for link in layout.links if link.formulas):
            scope.enter_context(guarded(db, link.table, link.table_columns))
        return replace(layout, extra=selected_row_ids(db, layout.table_columns, layout.table.name))
    return layout if db.stable else layout.reading(db, db.temp(layout.rows(db)))


def _protected(db: Backend, groups: Groups, listed: Mapping[str, PatternSet], threshold: int) -> PatternSet:
    items = groups.items
    protect = measured(db, items, items.layout, listed.get("protect", PatternSet.of([])))
    problems = {"are not high to begin with": protect.utility < threshold}
    if "sensitive" in listed:
        problems["are sensitive too"] = protect.among(listed["sensitive"])
    problems["are members of a group secret"] = groups.secrets.are_members(protect)
    for problem, which in problems.items():
        if which.any():
            cause = f"Protected patterns {problem}: {some(items.describe(protect.take(which)))}."
            raise PpumError(
                cause, f"Take them out of {option('protect')}.", "protect_conflict", int(which.sum())
            )
    return protect


def _listed(db: Backend, options: Options, findings: Findings) -> dict[str, Nested]:
    """The patterns that are given as lists or as tables, by their argument."""
    listed = {}
    for role in PATTERN_LISTS:
        given = getattr(options, role)
        with findings.catching():
            if isinstance(given, str | list):
                listed[role] = (
                    from_table(db, given, role, options.table.shape) if isinstance(given, str) else given
                )
    if listed.get("sensitive") == []:
        findings.add(
            "error", "bad_patterns", f"{option('sensitive')} lists no pattern.", "Name at least one."
        )
    return listed


def _check_columns(db: Backend, items: Items, findings: Findings) -> None:
    layout = items.layout
    check_rows(db, items, findings)
    find_unexportable(layout, findings)
    if layout.profit and not layout.withholds_profit:
        role = "value" if layout.is_valued else "per-row profit"
        message = f"The {role} column {layout.profit.name!r} is released too."
        findings.add(
            "note", "profit_released", message, f"Take it out of {option('keep')} to keep it private."
        )


def preflight(
    db: Backend, options: Options, writes: bool, findings: Findings, scope: ExitStack
) -> Job | None:
    """Check all that can be checked. There is a job only if no error is found and nothing is left out.

    What must last until the run ends is entered in `scope`.
    """
    runs: list[Run] = []
    with findings.catching():
        runs = all_runs(db)
    listed = _listed(db, options, findings)
    layout = resolve(db, options.table, options.kind, findings)
    if layout is None:
        return None
    with findings.catching():
        target, replaced = _target(db, options, layout, runs)
        into, suffix = None if options.in_place else target, None if options.into else options.name
        related = related_targets(db, layout, into, suffix, runs, findings)
        if not options.dry_run:
            written = [
                t.table
                for t, link in zip(related, layout.links, strict=True)
                if link.formulas or not options.in_place
            ]
            find_obstacles(db, target, written, options.in_place, findings)
        if replaced:
            find_hazards(db, layout.over(replaced), False, findings)
    find_hazards(db, layout, options.in_place, findings)
    if any(finding.code == "row_security" for finding in findings):
        return None
    if writes and not findings.errors:
        layout = _held(db, layout, options.in_place, scope)
    history = History(0)
    with findings.catching():
        source = pinned(options.table, layout)
        history = history_of(db, layout, source, runs, options.name, options.fresh, not options.only_new)
        if options.only_new and history.lineage:
            layout = only_new(db, layout, history.lineage)
            layout = _held(db, layout, False, scope) if writes else layout

    watched, errors = scope.enter_context(steady(db)), len(findings.errors)
    items = survey(db, layout, findings)
    measurable = len(findings.errors) == errors
    watched += [items] * (measurable and layout.substitute is None)
    _check_columns(db, items, findings)
    whole = guard(db, items, options.in_place, options.cover > 0, findings) or options.groups is not None
    check_related_rows(db, layout.join, layout.origin(db), layout.where, findings)
    check_formulas(deriver := Deriver(db, layout), findings)
    note_positions(db, layout, runs, history.lineage, findings)
    with findings.catching():
        by_month = bool(options.cover or history.lineage)  # else the hiding is minimal, as in the paper
        strata = strata_of(db, layout, options.table.period, by_month, history.lineage, findings)
    note_other_names(db, layout, runs, options.name, findings)
    if "sensitive" not in listed and measurable:
        check_baskets(db, items, findings)

    with findings.catching():
        groups = named_groups(db, layout, options.groups or ())

    names, coded, grouped, lasting, reveal, reveal_groups = in_codes(
        db, items, options.table, listed, history.secretive, findings
    )
    items = names.items
    given, secrets = (
        options.threshold,
        options.sensitive if isinstance(options.sensitive, Rule) else coded.get("sensitive"),
    )
    if given and measurable:
        with findings.catching():
            total = share_base(db, items) if given.is_share else 0
            threshold = given.scaled(items.places).at(total)
            protect = _protected(db, grouped, coded, threshold)
    if findings.errors or secrets is None:
        return None
    if given:
        return Job(
            options,
            writes,
            items,
            target,
            replaced,
            runs,
            history,
            total,
            threshold,
            secrets,
            protect,
            lasting,
            reveal,
            related,
            deriver,
            whole,
            groups,
            strata,
            names,
            grouped,
            reveal_groups,
        )
    if isinstance(secrets, PatternSet) and not grouped.stored:
        note_secrets(db, items, measured(db, items, layout, secrets), None, findings)
    return None


def note_secrets(
    db: Backend,
    items: Items,
    secrets: PatternSet,
    threshold: int | None,
    findings: Findings,
    members: int | None = None,
) -> None:
    """Say which of the measured secrets need no hiding: often a sign of a mistake.

    If a group secret occurs, `members` says how many of them, the last, are its members.
    """
    if threshold:
        check_spellings(db, items, secrets, threshold, findings)
    secrets = secrets.take(np.arange(secrets.size - (members or 0)))
    if members is None and not secrets.support.any():
        message = "No sensitive pattern occurs in any basket, so nothing is hidden."
        remedy = "Check the columns, the items and, in a sequence, their order."
        findings.add("warning", "no_secret_found", message, remedy, secrets.size)
        if secrets.size:
            check_baskets(db, items, findings)
    elif threshold and (low := secrets.take(secrets.utility < threshold)).size:
        message = f"{low.size:,} of {secrets.size:,} sensitive patterns are below the threshold already:"
        remedy = "Check the threshold if that is a surprise."
        findings.add("note", "already_hidden", f"{message} {some(items.describe(low), 3)}.", remedy, low.size)
