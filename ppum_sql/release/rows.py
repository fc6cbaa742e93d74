"""The rows that leave the building: only the released columns, in key order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.records.digests import digest_of
from ppum_sql.records.outputs import Mark, write_table
from ppum_sql.records.runs import Run
from ppum_sql.release.derived import Deriver
from ppum_sql.release.related import changed_tables, in_key_order, stored_links
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import ascending, listed, not_null
from ppum_sql.source.joined.join import Link
from ppum_sql.source.layout import Layout
from ppum_sql.source.positions import is_counter
from ppum_sql.source.resolving import stored_layout
from ppum_sql.source.survey import used_places


@dataclass(frozen=True)
class Released:
    """A run's rows as a sorted query, under the user's column names."""

    query: Sql
    layout: Layout
    related: Sequence[tuple[Link, Sql]] = ()  # the rows to which these refer, as such queries


def _renumbers(findings: Sequence[Finding]) -> bool:
    """The choice is stored with a run's findings, for its exports and for later runs."""
    return all(finding.code != "positions_kept" for finding in findings)


def note_positions(
    db: Backend, source: Layout, runs: list[Run], history: Sequence[Run], findings: Findings
) -> None:
    """Decide whether numeric positions keep their values.

    An edited table, or another month's, may look otherwise. So the choice is made once, before any edit.
    """
    pos = source.pos
    if pos is None or not pos.is_number:
        return
    identity = catalog.identity(db, source.table)
    earlier = [
        run
        for run in runs
        if (run in history or (run.in_effect and run.source_identity == identity))
        and not run.purged
        and getattr(run.source, "pos", None) == pos.name
    ]
    counts = _renumbers(earlier[-1].findings) if earlier else is_counter(db, source)
    if not counts or used_places(db, source, pos):
        findings.add("note", "positions_kept", f"{pos.name!r} is not a counter, so it is not renumbered.", "")


def _sorted(db: Backend, layout: Layout, source: Layout, renumber: bool) -> Sql:
    values = {column: column.of("r") for column in layout.released}
    if renumber and layout.pos and layout.pos.is_number and not used_places(db, source, layout.pos):
        values[layout.pos] = db.sql(
            "release.renumbered",
            has_keys=not_null(layout.element_key),
            keys=listed(layout.keys, "r"),
            source=source.rows(db),
            type=trusted(layout.pos.type),
        )
    return db.sql(
        "release.sorted",
        columns=joined(column.restored(value) for column, value in values.items()),
        rows=layout.rows(db),
        order=ascending(db, (column.sortable(db, "r") for column in layout.released)),
    )


def write_release(
    db: Backend,
    edited: Layout,
    source: Layout,
    target: Relation,
    earlier: Relation | None,
    findings: Findings,
) -> Layout:
    """Write every row anew, so that neither its row order nor its system columns mark an edit."""
    write_table(db, target, earlier, Mark.RELEASE, _sorted(db, edited, source, _renumbers(findings)))
    db.analyze(target.sql)
    return source.over(target)


def digest(db: Backend, layout: Layout) -> tuple[int, str]:
    """The row count, and a digest of the released columns."""
    return digest_of(db, layout.rows(db), layout.stored)


def _layout(db: Backend, run: Run) -> Layout:
    return stored_layout(db, run.source, catalog.recorded(db, run.release), run.kind, run.in_place)


def released(db: Backend, run: Run, only: Callable[[Layout], Layout] | None = None) -> Released:
    """`only` narrows the lines to some of their baskets, and the related tables follow."""
    whole = _layout(db, run)
    layout = only(whole) if only else whole
    related = [
        (link, in_key_order(db, link, link.referenced(db, link.released, layout.rows(db))))
        for link in stored_links(db, run, whole)
    ]
    return Released(_sorted(db, layout, whole, run.in_place and _renumbers(run.findings)), layout, related)


def as_released(deriver: Deriver, edited: Layout, findings: Findings) -> Released:
    """The rows that a release of the edited lines would have, with nothing written."""
    db, source = deriver.db, deriver.source
    lines = deriver.lines(edited.rows(db))
    related = [(link, in_key_order(db, link, deriver.related(link, lines))) for link in source.links]
    return Released(
        _sorted(db, replace(edited, substitute=lines), source, _renumbers(findings)), source, related
    )


def changed_table(db: Backend, run: Run) -> str | None:
    """The first of the run's tables that no longer holds exactly the rows that it was left with."""
    layout = _layout(db, run)
    if digest(db, layout) != (run.release_rows, run.release_digest):
        return run.release_table
    return next(iter(changed_tables(db, run, layout)), None)


def is_new_part_intact(db: Backend, run: Run, new: Layout) -> bool:
    """As `is_intact`, without reading the lines of baskets that had been handed over before the run."""
    is_same = list(digest(db, new)) == (run.options or {}).get("new_content")
    return is_same and not changed_tables(db, run, _layout(db, run))


def is_intact(db: Backend, run: Run) -> bool:
    return changed_table(db, run) is None


def earlier_release(db: Backend, target: Relation, runs: list[Run]) -> Relation | None:
    """What stands at `target`, which must be a release.

    A dump may lose the mark. The table is then known by holding just what a run left in it.
    """
    found = catalog.existing(db, target)
    if found is None or found.comment == Mark.RELEASE.comment(found):
        return found
    for run in [run for run in runs if not run.in_place and run.release == found and found.is_table][-1:]:
        with suppress(PpumError):
            layout = _layout(db, run)
            if len(layout.columns) == len(layout.table_columns) and digest(db, layout) == (
                run.release_rows,
                run.release_digest,
            ):
                return found
    raise Mark.RELEASE.refusal(found)
