"""Editing the source table itself: what forbids it, and how one stored row is told from another."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined
from ppum_sql.errors import option, some
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, fingerprint
from ppum_sql.source.layout import Layout

_USE_A_RELEASE = "Write a release instead of editing in place."
_HAZARDS = (
    Finding(
        "row_security",
        "error",
        1,
        "Row-level security hides rows of {} from this role.",
        "Connect as a role that sees every row.",
    ),
    Finding(
        "cascading_delete",
        "error",
        1,
        "Deleting a row would cascade to {}, which no journal sees.",
        _USE_A_RELEASE,
    ),
    Finding(
        "inheriting_table",
        "error",
        1,
        "The table {} inherits from this one, and `undo` could not put its rows back.",
        _USE_A_RELEASE,
    ),
    Finding(
        "no_replica_identity",
        "error",
        1,
        "The publication {} sends this table's changes, which PostgreSQL refuses without a replica identity.",
        f"Give the table a primary key or REPLICA IDENTITY FULL. {_USE_A_RELEASE}",
    ),
    Finding(
        "trigger",
        "warning",
        1,
        "The trigger {} may copy old values elsewhere, or mark the edited rows.",
        "Hand over an export, never the database.",
    ),
)


def find_hazards(db: Backend, layout: Layout, in_place: bool, findings: Findings) -> None:
    found = db.all(catalog.about(db, "catalog.hazards", layout.table))
    for link in layout.links:  # of which rows are only ever updated
        codes = ("row_security", "no_replica_identity", "trigger") if link.formulas else ("row_security",)
        found += [row for row in db.all(catalog.about(db, "catalog.hazards", link.table)) if row[0] in codes]
    for hazard in _HAZARDS:
        names = sorted(repr(name) for code, name in found if code == hazard.code)
        if names and (in_place or hazard.code == "row_security"):
            findings.append(replace(hazard, message=hazard.message.format(some(names)), count=len(names)))
    for table in (layout.table, *(link.table for link in layout.links if link.formulas)):
        if in_place and not table.is_table:
            findings.add("error", "not_editable", f"{str(table)!r} is not a table.", _USE_A_RELEASE)
    if in_place and layout.qty and layout.qty.generated:
        findings.add(
            "error", "not_editable", f"The quantity {layout.qty.name!r} is generated.", _USE_A_RELEASE
        )


def find_obstacles(
    db: Backend, target: Relation, related: Sequence[Relation], in_place: bool, findings: Findings
) -> None:
    """What would stop this role from writing a run, and where else the run's secrets would go."""
    needs = [(target, ["UPDATE", "DELETE", "INSERT"]), *((table, ["UPDATE"]) for table in related)]
    queries = (
        db.sql(
            "catalog.missing_privileges", schema=table.schema, name=table.name, in_place=in_place, edits=edits
        )
        for table, edits in needs
    )
    if lacking := list(dict.fromkeys(privilege for query in queries for (privilege,) in db.all(query))):
        remedy = f"Grant that, or connect as another role. With {option('dry_run', True)}, SELECT is enough."
        findings.add(
            "error", "missing_privilege", f"This role lacks {'; '.join(lacking)}.", remedy, len(lacking)
        )
    if names := [repr(name) for (name,) in db.all(db.sql("catalog.publications"))]:
        message = f"The publication {some(names)} replicates the ppum schema, with the secrets and the edits."
        findings.add("warning", "secrets_replicated", message, "Make sure that no subscriber is an outsider.")


def guarded(db: Backend, table: Relation, columns: Sequence[Column]) -> AbstractContextManager[None]:
    return db.guard(table.sql, [ident(column.name) for column in columns if not column.generated])


def shadows_row_ids(db: Backend, columns: Sequence[Column]) -> bool:
    return any(db.fold(column.name) in db.row_ids for column in columns)


def _row_ids(db: Backend, columns: Sequence[Column], table: str) -> list[Sql]:
    """Valid only inside one guarded transaction. Where a column shadows them, the row's text stands in."""
    if shadows_row_ids(db, columns):
        return [fingerprint(db, columns, table)]
    return [ident(*filter(None, [table, name])) for name in db.row_ids]


def row_id_aliases(db: Backend) -> list[Column]:
    return [Column(name, "", "", alias=f"row{n}") for n, name in enumerate(db.row_ids)]


def selected_row_ids(db: Backend, columns: Sequence[Column], table: str = "") -> tuple[Sql, ...]:
    """Entries of a select list over the table."""
    pairs = zip(_row_ids(db, columns, table), row_id_aliases(db), strict=True)
    return tuple(fill("{value} AS {alias}", value=value, alias=alias.of()) for value, alias in pairs)


def same_stored_row(db: Backend, columns: Sequence[Column]) -> Sql:
    """Joins the table, as t, to a subquery e that has selected its row ids."""
    pairs = zip(_row_ids(db, columns, "t"), row_id_aliases(db), strict=True)
    return joined((fill("{value} = {alias}", value=value, alias=a.of("e")) for value, a in pairs), " AND ")
