"""The digests by which a table is known to hold what a run left in it. They are stored, so they never change."""

from __future__ import annotations

from collections.abc import Sequence

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, trusted
from ppum_sql.source.columns import Column, Family, fingerprint

_MAX_MIXED = 20  # each column nests the expression deeper


def row_hashes(db: Backend, rows: Sql, columns: Sequence[Column]) -> Sql:
    """The rows with `mixed`, a hash of some columns. Integers skip the far slower hashing of text."""
    integers = [c for c in columns if c.family is Family.INTEGER][:_MAX_MIXED]
    terms = [column.of() for column in integers]
    rest = [c for c in columns if c not in integers and not c.prints_by_session]
    if db.hashes_cheaply and len(rest) <= _MAX_MIXED:
        terms += [db.sql("values.hash", text=db.sql("values.bytes", column=c.text(db))) for c in rest]
    elif rest:
        terms.append(db.sql("values.hash", text=fingerprint(db, rest)))
    mixed = trusted(1)
    for term in terms:
        mixed = db.sql("release.mixed", so_far=mixed, term=term)
    return db.sql("release.mixed_rows", mixed=mixed, rows=rows)


def digest_of(db: Backend, rows: Sql, columns: Sequence[Column]) -> tuple[int, str]:
    """The row count, and a digest of some columns."""
    count, total = db.one(db.sql("release.digest", rows=row_hashes(db, rows, columns)))
    return count, total
