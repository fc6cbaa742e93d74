"""The tables of baskets and items that leave with the lines: only the named columns of the referenced rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.findings import Findings
from ppum_sql.records.digests import digest_of
from ppum_sql.records.outputs import Mark, empty_table, write_table
from ppum_sql.records.runs import Run, default_release
from ppum_sql.release.derived import Deriver
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import ascending
from ppum_sql.source.joined.join import Link
from ppum_sql.source.joined.links import link_of, require_related_rows
from ppum_sql.source.layout import Layout


class Stored(NamedTuple):
    """What a run records of a related table that it released."""

    role: str
    schema: str
    table: str
    rows: int
    digest: str


@dataclass(frozen=True)
class Target:
    """Where a related table is released. In place, that is the table itself."""

    role: str
    table: Relation
    replaced: Relation | None = None


def stored_tables(run: Run) -> list[Stored]:
    return [Stored(*entry) for entry in (run.options or {}).get("related", ())]


def _place(run: Run, stored: Stored) -> Relation:
    return Relation(run.database if run.in_place else run.release.database, stored.schema, stored.table)


def _link(db: Backend, run: Run, stored: Stored, lines: Layout) -> Link:
    """The link from a run's released lines to one of its related tables."""
    findings, table = Findings(), catalog.recorded(db, _place(run, stored))
    given = replace(getattr(run.source, stored.role), table=table.parts, derive=None)
    link = link_of(db, stored.role, given, lines.keys if stored.role == "baskets" else [lines.item], findings)
    findings.raise_errors()
    assert link is not None
    return link


def stored_links(db: Backend, run: Run, lines: Layout) -> list[Link]:
    return [_link(db, run, stored, lines) for stored in stored_tables(run)]


def _content(db: Backend, link: Link, lines: Layout | None) -> tuple[int, str]:
    """With `lines`, of the rows to which they refer, as for a table that was edited in place."""
    rows = link.referenced(db, link.released, lines.rows(db)) if lines else link.rows(db, link.released)
    return digest_of(db, rows, link.released)


def changed_tables(db: Backend, run: Run, lines: Layout) -> list[str]:
    """The related tables that no longer hold the rows that the run left in them."""
    return [
        stored.table
        for stored in stored_tables(run)
        if _content(db, _link(db, run, stored, lines), lines if run.in_place else None) != stored[3:]
    ]


def in_key_order(db: Backend, link: Link, rows: Sql) -> Sql:
    """Under the user's column names."""
    columns = joined(column.restored(column.of("r")) for column in link.released)
    order = ascending(db, (key.sortable(db, "r") for key in link.keys))
    return db.sql("release.sorted", columns=columns, rows=rows, order=order)


def _writers(runs: list[Run], table: Relation) -> Iterator[Run]:
    """The runs that wrote a table as part of a release, latest first."""
    for run in reversed(runs):
        if not run.in_place and table in (
            run.release,
            *(_place(run, stored) for stored in stored_tables(run)),
        ):
            yield run


def _earlier(db: Backend, table: Relation, link: Link, runs: list[Run]) -> Relation | None:
    """What stands at `table`, which must be a release. If a dump has lost the mark, its rows must show that."""
    found = catalog.existing(db, table)
    if found is None or found.comment == Mark.RELEASE.comment(found):
        return found
    for run in list(_writers(runs, found))[:1]:
        for stored in (stored for stored in stored_tables(run) if _place(run, stored) == found):
            with suppress(PpumError):
                given, findings = (
                    replace(getattr(run.source, stored.role), table=found.parts, derive=None),
                    Findings(),
                )
                held = link_of(db, stored.role, given, link.line_keys, findings)
                if (
                    held
                    and len(held.released) == len(held.table_columns)
                    and _content(db, held, None) == stored[3:]
                ):
                    return found
    raise Mark.RELEASE.refusal(found)


def _target(
    db: Backend, link: Link, into: Relation, name: str | None, runs: list[Run], findings: Findings
) -> Relation:
    """`<table>_sanitized`, unless that is part of another release, whose totals follow other edits."""

    def beside(table: str) -> Relation:
        return catalog.new_relation(db, (*into.parts[:2], table))

    def owner(table: Relation) -> Relation | None:
        run = next(_writers(runs, table), None)
        return (
            run.release if run and catalog.existing(db, table) and catalog.existing(db, run.release) else None
        )

    usual = beside(default_release(link.table.name, name))
    if (other := owner(usual)) in (None, into):
        return usual
    own = beside(f"{into.name}_{link.table.name}")
    if owner(own) not in (None, into):
        raise Mark.RELEASE.refusal(own)
    message = f"{str(usual)!r} belongs to the release {other.name if other else ''!r}, so this one has {str(own)!r}."
    findings.add("note", "related_renamed", message, "A schema for each recipient keeps the usual names.")
    return own


def related_targets(
    db: Backend, layout: Layout, into: Relation | None, name: str | None, runs: list[Run], findings: Findings
) -> tuple[Target, ...]:
    """`into` is the lines' release, or None in place. `name` is the release's, if it ends the tables' names."""
    if into is None:
        return tuple(Target(link.role, link.table) for link in layout.links)
    targets, sources = [], [layout.table, *(link.table for link in layout.links)]
    for link in layout.links:
        table = _target(db, link, into, name, runs, findings)
        taken = [catalog.existing(db, table), catalog.existing(db, into)]
        if [*map(db.fold, table.parts)] == [*map(db.fold, into.parts)] or any(t in sources for t in taken):
            cause = (
                f"The release of {str(link.table)!r} would be {str(table)!r}, which this run uses otherwise."
            )
            raise PpumError(cause, f"Choose another name or schema for {option('into')}.", "target_not_ours")
        targets.append(Target(link.role, table, _earlier(db, table, link, runs)))
    earlier = {
        _place(run, stored): run for run in runs if run.release == into for stored in stored_tables(run)
    }
    if stale := [
        repr(table.name)
        for table, run in earlier.items()
        if not run.in_place
        and table not in [target.table for target in targets]
        and next(_writers(runs, table)) is run
        and catalog.existing(db, table)
    ]:
        message = (
            f"{some(stale)} stays from an earlier run, and beside the new lines it may show their edits."
        )
        findings.add("warning", "stale_related", message, "Drop it.", len(stale))
    return tuple(targets)


def write_related(
    deriver: Deriver, targets: Sequence[Target], lines: Sql, replaced: Relation | None
) -> list[Stored]:
    """Release each related table for some derived lines, before those take the place of the `replaced` ones."""
    db, stored = deriver.db, []
    if targets and replaced and db.has_roles:  # whose foreign keys may lead to these tables
        empty_table(db, replaced)
    for link, target in zip(deriver.source.links, targets, strict=True):
        query = in_key_order(db, link, deriver.related(link, lines))
        write_table(db, target.table, target.replaced, Mark.RELEASE, query)
        released = replace(link, table=target.table)
        if not db.stable:  # in the caller's transaction, a row may have gone since the lines were read
            require_related_rows(db, released, lines)
        stored.append(
            Stored(link.role, target.table.schema, target.table.name, *_content(db, released, None))
        )
    return stored


def related_in_place(db: Backend, layout: Layout) -> list[Stored]:
    return [Stored(k.role, k.table.schema, k.table.name, *_content(db, k, layout)) for k in layout.links]
