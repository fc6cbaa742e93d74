"""Giving the source's own derived columns their new values, each table with a journal of its own."""

from __future__ import annotations

from collections.abc import Sequence

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.records import schema
from ppum_sql.records.runs import Run
from ppum_sql.release.derived import Deriver
from ppum_sql.release.edits import Edits, new_value, not_as_planned, update
from ppum_sql.release.hazards import row_id_aliases, same_stored_row
from ppum_sql.release.journal import Header, Journal, fire_deferred
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, equal, listed, not_null
from ppum_sql.source.joined.join import LINES, Link

PARTS = (LINES, "baskets", "items")


def _set(journal: Journal, rows: Sql, changes: Sequence[tuple[Column, Sql]]) -> int:
    """Update the table from `rows AS e`, which have its row ids.

    A unique index is checked row by row, so line numbers pass through a range that no row has.
    """
    db, table, name = journal.db, journal.table.sql, next(iter(journal.header["numbered"]), None)
    assignments, shift = [(ident(column.name), value) for column, value in changes], {}
    for n, (column, value) in enumerate(changes):
        if column.name == name:
            (most,) = db.one(
                db.sql("journal.greatest_number", table=table, column=ident(name), rows=rows, value=value)
            )
            shift = {"column": ident(name), "most": trusted(int(most)), "by": trusted(2 * int(most) + 1)}
            assignments[n] = ident(name), fill("{value} + {by}", value=value, by=shift["by"])
    count = update(db, table, rows, same_stored_row(db, journal.table_columns), assignments)
    if shift:
        db.execute(db.sql("journal.shift_back", table=table, **shift))
    fire_deferred(db, journal.table)
    return count


def _rewrite(
    journal: Journal, derived: Sequence[Column], rows: Sql, same_row: Sql, released: set[str]
) -> Header:
    """Journal and update the table's rows, as t, that differ from their match in `rows AS r`."""
    db, stored = journal.db, journal.columns("lowered")
    values = [
        fill("{value} AS {alias}", value=ours.of("r"), alias=new_value(column).of())
        for ours, column in zip(derived, stored, strict=True)
    ]
    selected = joined([listed(journal.columns(), "t"), *values])
    query = db.sql(
        "journal.rederived",
        columns=joined([selected, listed(row_id_aliases(db), "t")]),
        rows=journal.rows(),
        derived=rows,
        same_row=same_row,
        has_keys=not_null(journal.columns("keys"), "t"),
    )
    changed = db.temp(query)
    columns = joined([trusted("line, deleted"), listed([*journal.columns(), *map(new_value, stored)])])
    count = db.execute(
        db.sql(
            "tables.create", table=journal.sql, query=db.sql("tables.select", columns=columns, table=changed)
        )
    )
    schema.make_private(db, journal.name)
    if count and _set(journal, changed, [(column, new_value(column).of("e")) for column in stored]) != count:
        raise not_as_planned(f"other rows of {str(journal.table)!r} were updated")
    journal.confirm(count, released)
    return {f"{journal.part}.{role}": names for role, names in journal.header.items()}


def _journal(deriver: Deriver, run_id: int, owner: Link | None, derived: Sequence[Column]) -> Journal:
    layout = deriver.source
    table, columns, keys = (
        (owner.table, owner.table_columns, owner.keys)
        if owner
        else (layout.table, layout.table_columns, layout.keys)
    )
    numbered = [] if owner else [column for column in derived if column == layout.line_number]
    roles = {
        "columns": columns,
        "keys": keys,
        "group": keys,
        "lowered": derived,
        "stamped": (),
        "numbered": numbered,
    }
    header = {role: [column.name for column in named] for role, named in roles.items()}
    header["table"] = [table.schema, table.name]
    return Journal(deriver.db, run_id, table, columns, header, owner.role if owner else LINES)


def _differing(deriver: Deriver, rows: Sql, derived: Sequence[Column]) -> Sql:
    return deriver.db.sql("release.where", rows=rows, test=joined(map(deriver.differs, derived), " OR "))


def _related_rows(deriver: Deriver, link: Link, derived: Sequence[Column], edits: Edits) -> Sql:
    """The keys and new values of the rows to update. One that the edits have left no line gets 0, or NULL."""
    db, lines = deriver.db, deriver.source.rows(deriver.db)
    nothing = (
        fill("{value} AS {alias}", value=c.cast(db, trusted(0 if c.is_number else "NULL")), alias=c.of())
        for c in derived
    )
    return db.sql(
        "release.changed_or_emptied",
        columns=listed([*link.keys, *derived]),
        changed=_differing(deriver, deriver.related(link, lines), derived),
        nothing=joined([listed(link.keys), *nothing]),
        edited=link.referenced(
            db, link.keys, db.sql("tables.select", columns=listed(link.line_keys), table=edits.table)
        ),
        lines=lines,
        refers=link.refers(db, "l", "r"),
    )


def derive_in_place(deriver: Deriver, edits: Edits, run_id: int) -> Header:
    """After the edits. A generated column looks after itself."""
    db, layout, header = deriver.db, deriver.source, Header()
    if derived := [column for column in deriver.columns if not column.generated]:
        journal, row_ids = _journal(deriver, run_id, None, derived), row_id_aliases(db)
        rows = _differing(deriver, deriver.lines(layout.rows(db), row_ids), derived)
        header |= _rewrite(journal, derived, rows, equal(row_ids, "t", "r"), {c.name for c in layout.stored})
    for link in layout.links:
        if derived := [formula.column for formula in link.formulas if not formula.column.generated]:
            journal = _journal(deriver, run_id, link, derived)
            same_row = equal(journal.columns("keys"), "t", "r", link.keys)
            rows = _related_rows(deriver, link, derived, edits)
            header |= _rewrite(journal, derived, rows, same_row, {column.name for column in link.released})
    return header


def derived_journals(db: Backend, run: Run) -> list[Journal]:
    """In the order in which they are undone."""
    journals = []
    for part in reversed(PARTS):
        header = {
            key.removeprefix(f"{part}."): v
            for key, v in (run.journal or {}).items()
            if key.startswith(f"{part}.")
        }
        if header:
            place = (
                run.release
                if part == LINES
                else Relation(run.database, header["table"][0], header["table"][1])
            )
            table = catalog.recorded(db, place)
            journals.append(Journal(db, run.run_id, table, catalog.columns_of(db, table), header, part))
    return journals


def undo_derived(journal: Journal) -> None:
    db = journal.db
    (count, _), found = (
        db.one(db.sql("journal.counts", journal=journal.sql)),
        db.temp(journal.located(journal.stable, edited=True)),
    )
    journal.require_unchanged(count - db.one(db.sql("edits.count", table=found))[0])
    if count:
        _set(
            journal, found, [(c, c.of("e")) for c in journal.columns("lowered") + journal.columns("stamped")]
        )
    if journal.count(journal.located(journal.stable, edited=False)) != count:
        raise not_as_planned("a restored row does not hold its original values")
