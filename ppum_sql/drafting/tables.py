"""A table as the draft sees it: columns that have meanings, and cheap questions about its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.drafting import vocabulary
from ppum_sql.drafting.vocabulary import Meaning
from ppum_sql.errors import PpumError
from ppum_sql.records.outputs import Mark
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation
from ppum_sql.source.columns import Column, Family, not_null

FIRST_ROWS = 20_000  # enough to tell a key from a line number, or a price from a total

Test = Callable[[Column], bool]


def is_number(column: Column) -> bool:
    return column.is_number


def is_date(column: Column) -> bool:
    return column.base.startswith(("date", "timestamp")) and column.family is not Family.OTHER


def is_plain(column: Column) -> bool:
    """Whether it holds one number or word, and no document or list."""
    return column.family is not Family.OTHER and column.base not in ("bytea", "blob", "boolean")


class ForeignKey(NamedTuple):
    own: list[Column]
    table: Relation
    theirs: list[str]


class Counted(NamedTuple):
    different: int
    rows: int


@dataclass
class Candidate:
    """A table that may hold the lines, the baskets, the items or the profits."""

    db: Backend
    relation: Relation

    def __str__(self) -> str:
        return str(self.relation)

    def first_rows(self, limit: int, columns: str = "*") -> Sql:
        rows = self.db.sql("tables.select", columns=trusted(columns), table=self.relation.sql)
        return self.db.sql("source.first_rows", rows=rows, limit=trusted(limit))

    @cached_property
    def is_readable(self) -> bool:
        """A role may see tables that it cannot read, and a view may be broken."""
        with suppress(PpumError):
            self.db.try_query(self.first_rows(0))
            return True
        return False

    @cached_property
    def columns(self) -> list[Column]:
        return catalog.columns_of(self.db, self.relation)

    @cached_property
    def words(self) -> dict[Column, str]:
        return dict(zip(self.columns, vocabulary.words([c.name for c in self.columns]), strict=True))

    @cached_property
    def foreign_keys(self) -> list[ForeignKey]:
        found = []
        for schema, name, own, theirs in self.db.all(
            catalog.about(self.db, "catalog.foreign_keys", self.relation)
        ):
            if table := catalog.existing(self.db, Relation(self.relation.database, schema, name)):
                found.append(ForeignKey([self.column(c, "tid") for c in own], table, list(theirs)))
        return found

    @property
    def name(self) -> str | list[str]:
        """As a policy names it."""
        table = self.relation
        spellings: list[str | list[str]] = [table.name, f"{table.schema}.{table.name}", list(table.parts)]
        return next(
            n
            for n in spellings
            if catalog.find_relation(self.db, n if isinstance(n, str) else tuple(n)) == table
        )

    def column(self, name: str, argument: str) -> Column:
        return catalog.column(self.relation, self.columns, name, argument)

    def is_called(self, meaning: Meaning) -> bool:
        return bool(vocabulary.rank(meaning, vocabulary.word(self.relation.name)))

    def rank(self, meaning: Meaning, column: Column) -> int:
        return vocabulary.rank(meaning, self.words[column])

    def named(self, meaning: Meaning, test: Test = is_plain) -> list[Column]:
        """The columns with this meaning, the surest first."""
        found = [c for c in self.columns if self.rank(meaning, c) and test(c)]
        return sorted(found, key=lambda c: self.rank(meaning, c))

    def surest(self, meaning: Meaning, columns: Sequence[Column]) -> list[Column]:
        return [c for c in columns if self.rank(meaning, c) == self.rank(meaning, columns[0])]

    def unknown(self, test: Test) -> list[Column]:
        """The columns whose names say nothing."""
        return [c for c in self.columns if test(c) and not any(self.rank(m, c) for m in Meaning)]

    def filled(self, columns: Iterable[Column], limit: int | None = FIRST_ROWS) -> Sql:
        """The first rows that have a value in all of these columns, which are called c0, c1..."""
        aliased = [column.called(f"c{n}") for n, column in enumerate(columns)]
        return self.db.sql(
            "drafting.filled",
            columns=joined(c.aliased() for c in aliased),
            table=self.relation.sql,
            filled=not_null(aliased),
            limit=Sql() if limit is None else self.db.sql("drafting.limit", rows=trusted(limit)),
        )

    def _counted(self, rows: Sql, width: int) -> Counted:
        keys = joined(ident(f"c{n}") for n in range(width))
        return Counted(*map(int, self.db.one(self.db.sql("drafting.combinations", rows=rows, columns=keys))))

    def count(self, columns: Sequence[Column], limit: int | None = FIRST_ROWS) -> Counted:
        """The combinations of values among the rows of `filled`."""
        return self._counted(self.filled(columns, limit), len(columns))

    def repeats(self, columns: Sequence[Column]) -> bool:
        """Whether two rows agree in these columns. The first rows mostly show it."""
        return any(c.different < c.rows for c in (self.count(columns, limit) for limit in (FIRST_ROWS, None)))

    def spread(
        self, keys: Sequence[Column], others: Sequence[Column], limit: int | None = FIRST_ROWS
    ) -> float:
        """How many values the other columns take for one key, on average. 1 if the key decides them."""
        rows = self.db.sql("drafting.different", rows=self.filled([*keys, *others], limit))
        found = self._counted(rows, len(keys))
        return found.rows / max(found.different, 1)


def users_tables(db: Backend) -> list[Candidate]:
    """Every table and view but those that this package wrote."""
    return [
        Candidate(db, table)
        for table in sorted(catalog.relations(db), key=lambda table: table.parts)
        if table.schema != "ppum" and table.comment not in [mark.comment(table) for mark in Mark]
    ]
