"""The files that a release leaves in: writing them from the scratch database, and reading them back."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.errors import PpumError, some
from ppum_sql.formats.content import NO_INTEGERS, Integers, content_of, together
from ppum_sql.formats.delimited import first_records
from ppum_sql.formats.files import MAX_LINE, literal, require_narrow, text_blocks
from ppum_sql.formats.parquet import parquet_rows
from ppum_sql.model.findings import Findings
from ppum_sql.model.result import Status
from ppum_sql.records.exports import Content
from ppum_sql.release.exposure import Secrets, exposure
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column, Family
from ppum_sql.source.transfer import described, typed

OUTGOING = "outgoing"  # the scratch table that holds the release, in its order
INCOMING = "incoming"  # the scratch table that holds what was read back, with the release's types

# Text that a spreadsheet would run. Leading apostrophes count too, so that adding one can be undone.
_FORMULA = "^(['\\s]*[=+\\-@\uff1d\uff0b\uff0d\uff20]|'*[\\t\\r\\n])"
_ALL = trusted("*")
_BEYOND_PARQUET = r"interval|time with time zone|hugeint|union"  # types of which it holds only some values


def outgoing_related(n: int) -> Sql:
    """The scratch table that holds the nth related table of the release."""
    return ident(f"{OUTGOING}_{n}")


class Handover(ABC):
    """One format, for one run. Each method is called at most once, `expected` before `write`."""

    holds_related = False
    integers: Integers = NO_INTEGERS  # of the lines, for `content_of`

    def __init__(
        self, work: Backend, secrets: Secrets, table: str, findings: Findings, related: Sequence[str] = ()
    ) -> None:
        self.work = work
        self.secrets = secrets
        self.table = table
        self.findings = findings
        self.related = related  # the names of the tables that leave with the lines

    @property
    def files(self) -> list[str]:
        """The names that it writes in a folder. None, if it is one file."""
        return []

    def columns(self, released: list[str]) -> list[str]:
        """Which of the release's columns the file tells."""
        return released

    @abstractmethod
    def expected(self) -> Content:
        """What a faithful file of `OUTGOING` holds."""

    @abstractmethod
    def write(self, path: Path) -> None:
        """Write `OUTGOING` to a new file."""

    @abstractmethod
    def read(self, path: Path) -> Content:
        """What a file holds, with the encoding reversed."""

    @abstractmethod
    def exposure(self, types: dict[str, str]) -> list[Status]:
        """The sensitive patterns in the file that was read."""


class _Tabular(Handover):
    """A format that keeps the release's columns."""

    outgoing = ident(OUTGOING)
    _rows: Sql
    _extras = 0

    def _outgoing(self, columns: Sql = _ALL) -> Sql:
        return self.work.sql("tables.select", columns=columns, table=self.outgoing)

    @abstractmethod
    def _query(self, path: Path) -> Sql: ...

    def written_columns(self, path: Path) -> list[Column]:
        """The types as which a recipient is to read the file."""
        return described(self.work, self._outgoing())

    def expected(self) -> Content:
        return content_of(self.work, self._outgoing(), 0, integers=self.integers)

    def read(self, path: Path) -> Content:
        self._rows = self._query(path)
        require_narrow(len(described(self.work, self._rows)))
        return content_of(self.work, self._rows, self._extras, integers=self.integers)

    def exposure(self, types: dict[str, str]) -> list[Status]:
        work, held = self.work, described(self.work, self._rows)
        casts = []
        for column in (typed(name, type_name) for name, type_name in types.items()):
            if found := catalog.find_column(held, column.name):
                casts.append(column.restored(column.cast(work, found.of())))
        if not casts:
            raise PpumError(f"It has none of the columns {', '.join(types)}.", "", "missing_column")
        query = work.sql("bulk.select", columns=joined(casts), query=self._rows)
        work.execute(work.sql("tables.create", table=ident(INCOMING), query=query))
        if (order := self.secrets.order) and typed("", types.get(order.pos.name, "")).is_free_text:
            message = (
                f"The file holds {order.pos.name!r} as text, which may sort otherwise than its type does."
            )
            self.findings.add(
                "note", "positions_as_text", message, "Tell the recipient that the rows are in order."
            )
        return exposure(work, INCOMING, self.secrets, self.findings)


class Parquet(_Tabular):
    def write(self, path: Path) -> None:
        work, columns = self.work, described(self.work, self._outgoing())
        odd = [c for c in columns if re.search(_BEYOND_PARQUET, c.base) and not self._holds(path, c.of())]
        values = joined(c.restored(c.text(work)) if c in odd else c.of() for c in columns)
        work.execute(work.sql("files.write_parquet", query=self._outgoing(values), path=str(path)))
        if odd:
            message = f"Parquet's types cannot hold the values of {some([c.name for c in odd])}, which left as text."
            remedy = "Export to DuckDB to keep the types."
            self.findings.add("note", "written_as_text", message, remedy, len(odd))

    def written_columns(self, path: Path) -> list[Column]:
        return described(self.work, self._query(path))

    def _holds(self, path: Path, column: Sql) -> bool:
        work, query = self.work, self._outgoing(column)
        try:
            work.execute(work.sql("files.write_parquet", query=query, path=str(path)))
            return content_of(work, self._query(path)) == content_of(work, query)
        except PpumError:  # any other cause will stop the real write too
            return False
        finally:
            path.unlink(missing_ok=True)

    def _query(self, path: Path) -> Sql:
        return parquet_rows(self.work, path)


class Csv(_Tabular):
    def write(self, path: Path) -> None:
        work, values, count = self.work, [], 0
        for column in described(work, self._outgoing()):
            value, name = column.of(), column.name
            if column.family is Family.TEXT:
                given = {"column": value, "pattern": _FORMULA}
                count += work.one(work.sql("files.count_matches", table=self.outgoing, **given))[0]
                value = work.sql("files.prefixed", **given)
            if re.match(_FORMULA, name):
                name, count = f"'{name}", count + 1
            values.append(typed(name, "").restored(value))
        work.execute(work.sql("files.write_csv", query=self._outgoing(joined(values)), path=str(path)))
        if count:
            message = f"{count:,} cells that a spreadsheet would run as a formula got an apostrophe in front."
            remedy = "Export to Parquet to keep them as they are."
            self.findings.add("note", "formulas_neutralised", message, remedy, count)

    def _query(self, path: Path) -> Sql:
        next(text_blocks(path, "utf-8-sig", 1), None)  # refuses a header that is too long, or is not text
        header = next(iter(first_records(self.work, path, ",", 1)), [""])
        require_narrow(len(header))
        cells = {f"c{n}": "VARCHAR" for n in range(len(header))}
        rows = self.work.sql("files.csv", path=literal(path), columns=cells, max_line=MAX_LINE)
        values = (
            typed(name.removeprefix("'") if re.match(_FORMULA, name) else name or cell, "").restored(
                self.work.sql("files.unprefixed", column=ident(cell), pattern=_FORMULA)
            )
            for cell, name in zip(cells, header, strict=True)
        )
        return self.work.sql("bulk.select", columns=joined(values), query=rows)


class DuckDbFile(_Tabular):
    """A new file with the release's tables. A file that has ever held the original keeps traces of it."""

    holds_related = True
    _related: list[Sql]

    def _outgoing_related(self) -> list[Sql]:
        tables = map(outgoing_related, range(len(self.related)))
        return [self.work.sql("tables.select", columns=_ALL, table=table) for table in tables]

    def expected(self) -> Content:
        return together(
            [super().expected(), *(content_of(self.work, rows, 0) for rows in self._outgoing_related())]
        )

    def read(self, path: Path) -> Content:
        lines = super().read(path)
        for rows in self._related:
            require_narrow(len(described(self.work, rows)))
        return together([lines, *(content_of(self.work, rows, 0) for rows in self._related)])

    def _attach(self, statement: str, path: Path) -> None:
        name = trusted("'" + str(path.resolve()).replace("'", "''") + "'")  # ATTACH binds no values
        self.work.execute(self.work.sql(statement, path=name))

    def write(self, path: Path) -> None:
        self._attach("files.attach_new", path)
        for name, rows in zip(
            [self.table, *self.related], [self._outgoing(), *self._outgoing_related()], strict=True
        ):
            self.work.execute(
                self.work.sql("tables.create", table=ident("outside", "main", name), query=rows)
            )
        self.work.execute(self.work.sql("files.detach"))

    def _query(self, path: Path) -> Sql:
        self._attach("files.attach", path)
        found = self.work.all(self.work.sql("files.attached_relations", name=self.table))
        if not found or not found[0][2]:
            raise PpumError("It holds no table.", "", "bad_file")
        related = [name for name in self.related if ("main", name, True) in found[1:]]
        self._related = [
            self.work.sql("tables.select", columns=_ALL, table=ident("outside", "main", n)) for n in related
        ]
        self._extras = len(found) - 1 - len(related)
        return self.work.sql("tables.select", columns=_ALL, table=ident("outside", *found[0][:2]))
