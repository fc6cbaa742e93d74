"""The tables that this tool writes among the user's own, and replaces on a later call."""

from __future__ import annotations

import zlib
from enum import StrEnum
from itertools import takewhile

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.source.catalog import Relation, about, columns_of, existing
from ppum_sql.source.columns import Column


class Mark(StrEnum):
    """The comments by which this tool knows its own tables. Stored, so they never change."""

    RELEASE = "ppum_sql release"
    PATTERNS = "ppum_sql patterns"

    def comment(self, table: Relation) -> str:
        """Tied to the name, so that a table that the user has renamed to keep is no longer ours."""
        return f"{self} {zlib.crc32(table.name.lower().encode()):08x}"

    def refusal(self, table: Relation) -> PpumError:
        remedy = "Choose another name, or drop it yourself."
        return PpumError(f"{str(table)!r} exists, and is not a {self} table.", remedy, "target_not_ours")


def earlier_output(db: Backend, target: Relation, mark: Mark) -> Relation | None:
    """What stands at `target`, which must bear the mark."""
    found = existing(db, target)
    if found and found.comment != mark.comment(found):
        raise mark.refusal(found)
    return found


def _columns_of_query(db: Backend, query: Sql) -> list[Column]:
    empty = db.temp(db.sql("outputs.no_rows", query=query))
    return [Column(*row) for row in db.all(db.sql("catalog.columns", quoted=empty.render()[0]))]


def empty_table(db: Backend, table: Relation) -> None:
    """For an engine that has roles. PostgreSQL truncates no table to which a foreign key leads."""
    (is_referred_to,) = db.one(about(db, "outputs.is_referred_to", table))
    db.execute(db.sql("outputs.delete_all" if is_referred_to else "outputs.empty", table=table.sql))


def _refill(db: Backend, table: Relation, query: Sql) -> None:
    """Keep the table itself, and with it its owner, grants, policies, indexes and views.

    A column that is out of place is added anew at the end, unless something depends on it.
    """
    held = {c.name: (c.type, c.collation) for c in columns_of(db, table)}
    wanted = {c.name: (c.type, c.collation) for c in _columns_of_query(db, query)}
    remaining = iter(held)
    staying = {*takewhile(lambda name: name in remaining, wanted)}
    staying |= {name for (name,) in db.all(about(db, "outputs.columns_in_use", table))} & wanted.keys()
    changes = [db.sql("outputs.drop_column", column=ident(name)) for name in held if name not in staying]
    for name, (type_name, collation) in wanted.items():
        if name not in staying or held[name] != wanted[name]:
            statement = "outputs.retype_column" if name in staying else "outputs.add_column"
            definition = trusted(type_name + (collation and f" COLLATE {collation}"))
            changes.append(db.sql(statement, column=ident(name), type=definition))
    empty_table(db, table)
    if changes:
        db.execute(db.sql("outputs.alter", table=table.sql, changes=joined(changes)))
    db.execute(db.sql("outputs.fill", table=table.sql, columns=joined(map(ident, wanted)), query=query))


def write_table(db: Backend, target: Relation, earlier: Relation | None, mark: Mark, query: Sql) -> None:
    """Create a table, or replace an earlier output without losing what the user has attached to it."""
    if earlier and db.has_roles:
        _refill(db, earlier, query)
    else:
        attachments = []
        if earlier:
            attachments = db.all(about(db, "outputs.attachments", earlier))
            db.execute(db.sql("tables.drop", table=earlier.sql))
        db.execute(db.sql("tables.create", table=target.sql, query=query))
        for (statement,) in attachments:
            db.execute(trusted(statement))
    db.execute(db.sql("tables.mark", table=target.sql, mark=trusted(mark.comment(target))))
