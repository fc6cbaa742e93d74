"""Choosing each CSV column's type from all of its values, so that no value changes its meaning."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.errors import PpumError, option, suggestion
from ppum_sql.formats import keys, times
from ppum_sql.formats.delimited import CsvOptions, Header, read_cells
from ppum_sql.formats.files import bad_line, excerpt
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import names
from ppum_sql.source.transfer import decimal_type, typed

_INTEGER = r"(0|-?[1-9]\d{0,17})"
_SPACES = r" '\x{a0}\x{202f}"
_MANY_PLACES = 10  # more than any price list has: such numbers were printed from floats


def _number_pattern(point: str, thousands: str) -> str:
    """No leading zero, and no bare exponent as in 12E3: both mark a code."""
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    size = rf"({whole}?[{point}]\d+([eE][-+]?\d{{1,3}})?|{whole}([eE][-+]\d{{1,3}})?)"
    return rf"[-+−]?{size}|\({size}\)|{size}-"


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_THOUSANDS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}


class _Tally(NamedTuple):
    passed: int
    failed: int
    line: int  # of the first value that fails
    value: str


def _usual(db: Backend, cell: Sql) -> Sql:
    return db.sql(
        "cells.text", column=cell, invisible="[\xad\u200b\u200e\u200f\u2060\ufeff]", spaces="[\xa0\u202f]"
    )


class _Column:
    """One column's values. `settle` leaves either `value`, or the decimal marks that could read it."""

    def __init__(self, db: Backend, path: Path, n: int, name: str, findings: Findings) -> None:
        self.db, self.path, self.name, self.findings = db, path, name, findings
        self.cell = ident(f"c{n}")
        self.present, self.integers, self.has_long, self.unusual = db.one(
            db.sql("cells.plain", column=self.cell, usual=_usual(db, self.cell))
        )
        self.value: Sql | None = None
        self.marks: list[str] = []

    def _tally(self, test: str, *, with_missing: bool = False, **fragments: object) -> _Tally:
        condition = self.db.sql(f"cells.{test}", **fragments)
        return _Tally(*self.db.one(self.db.sql("cells.tally", test=condition, all=with_missing)))

    def _all(self, test: str, **fragments: Any) -> bool:
        tally = self._tally(test, **fragments)
        return tally.passed > 0 and not tally.failed

    def _gather(self) -> None:
        missing = (
            trusted("false") if keys.is_key(self.name) else self.db.sql("cells.is_missing", column=self.cell)
        )
        self.db.execute(self.db.sql("cells.spellings", column=self.cell, missing=missing))

    def _warn(self, code: str, odd: _Tally, problem: str, remedy: str) -> None:
        where = f"Line {odd.line:,} has {excerpt(odd.value)} in the column {self.name!r}"
        self.findings.add("warning", code, f"{where}, {problem}.", remedy, odd.failed)

    def _cast(self, value: Sql, type_name: str) -> Sql:
        """With words such as n/a read as NULL."""
        value = typed(self.name, type_name).cast(self.db, value)
        gaps = self._tally("matches", with_missing=True, pattern=r".*\d.*")
        if not gaps.failed:
            return value
        self._warn("read_as_null", gaps, f"which was read as NULL ({gaps.failed:,} in all)", "")
        missing = self.db.sql("cells.is_missing", column=self.cell)
        return self.db.sql("cells.unless_missing", missing=missing, value=value)

    def text(self) -> Sql:
        if not self.unusual:
            return self.cell
        message = f"In the column {self.name!r}, odd spaces, invisible marks or accents were given their usual form."
        self.findings.add("note", "text_normalised", message, "", self.unusual)
        return _usual(self.db, self.cell)

    def _check_codes(self, is_named: bool) -> None:
        """Find codes that lost digits before they reached the file. `is_named` says that the user accepts them."""
        is_key = keys.is_key(self.name)
        rounded = self._tally("differs", pattern=keys.ROUNDED if is_key else keys.SHORTENED)
        if rounded.failed and (is_key or not self._tally("is_fraction").passed):
            if not is_named:
                where = f"Line {rounded.line:,} of {self.path.name!r} has {rounded.value} in the column {self.name!r}"
                remedy = f"{keys.REPAIR}. To load it as it is, pass {option('text', self.name)}."
                raise PpumError(f"{where}: {keys.DAMAGE}.", remedy, "rounded_key", rounded.failed)
            self._warn("rounded_key", rounded, keys.DAMAGE, f"{keys.REPAIR}.")
        elif is_key and (odd := self._tally("differs", pattern=keys.EXPONENT)).failed:
            self._warn("odd_key", odd, "which as a code differs from the whole number", "Spell them one way.")
        elif is_key:
            odd = self._tally("differs", pattern=keys.ZEROED)
            if odd.failed and odd.failed == self._tally("matches", pattern=r"\d{16,}").passed:
                problem = (
                    "whose long codes all have zeros from the 16th digit on, as a spreadsheet saves them"
                )
                self._warn("rounded_key", odd, problem, f"{keys.REPAIR}.")

    def settle(self, options: CsvOptions, is_text: bool, is_named: bool) -> None:
        is_integer = self.present and self.integers == self.present
        if not is_integer or self.has_long:
            self._gather()
            self._check_codes(is_named)
        if is_text or not self.present:
            self.value = self.text()
            return
        if is_integer:
            self.value = typed(self.name, "BIGINT").cast(self.db, self.cell)
            return
        if keys.is_key(self.name):
            self.value = self._key()
            return
        if self._all("matches", pattern=_INTEGER):
            self.value = self._cast(self.cell, "BIGINT")
            return
        self.value = self._date(options.date_format)
        if self.value is None:
            tallies = {m: self._tally("matches", pattern=_NUMBERS[m]) for m in options.decimal or _NUMBERS}
            self.marks = [mark for mark, tally in tallies.items() if tally.passed and not tally.failed]
            if self._tally("matches", pattern=r"\+\d{7,}").passed:  # telephone numbers
                self.value = self.text()
            elif not self.marks:
                self.value = self._nearly_numbers(max(tallies.values()))

    def _key(self) -> Sql:
        if self._all("matches", pattern=_INTEGER + r"\.0"):  # as a data frame writes integers with gaps
            return self._cast(self.cell, "BIGINT")
        if self._all("matches", pattern=_INTEGER + r"(\.0)?"):
            odd = self._tally("matches", pattern=_INTEGER)
            self._warn("odd_key", odd, "which as a code differs from the whole number", "Spell them one way.")
        odd = self._tally("is_ordinary")
        if odd.passed > odd.failed > 0:
            remedy = f"If it marks a gap, pass it to {option('null')}. If the line is a total, delete it."
            self._warn("odd_key", odd, "which was loaded as a code like any other", remedy)
        return self.text()

    def _nearly_numbers(self, odd: _Tally) -> Sql:
        with_unit = r"-?(\p{Sc} ?|[A-Z]{3} )-?[\d.,]+|-?[\d.,]+( ?[\p{Sc}%]| \pL{1,4})"
        is_codes = self._all("matches", pattern=r"\d+")
        if (
            odd.failed
            and not is_codes
            and (odd.passed >= odd.failed or self._all("matches", pattern=with_unit))
        ):
            remedy = f"If it should hold numbers, correct the value or pass it to {option('null')}."
            remedy += f" If not, pass {option('text', self.name)}."
            self._warn("not_a_number", odd, "so the column was loaded as text", remedy)
        return self.text()

    def _rewritten(self) -> Sql:
        """Bring the spellings of times to one form, and return the cell in that form."""
        cell = self.cell
        for pattern, replacement in times.REWRITES:
            rule = {"pattern": pattern, "replacement": replacement}
            value = self.db.sql("cells.rewritten", column=ident("value"), **rule)
            if self.db.execute(self.db.sql("cells.rewrite", rewritten=value, pattern=pattern)):
                cell = self.db.sql("cells.rewritten", column=cell, **rule)
        return cell

    def _date(self, date_format: str | None) -> Sql | None:
        def parsed(cell: Sql, formats: list[str]) -> Sql:
            has_time = times.has_clock(formats[0]) or self._tally("matches", pattern=".*:.*").passed
            type_name = "TIMESTAMP_NS" if "%n" in formats[0] else "TIMESTAMP" if has_time else "DATE"
            value = self.db.sql("cells.date", column=cell, formats=formats)
            return self._cast(value, "TIMESTAMPTZ" if "%z" in formats[0].lower() else type_name)

        if date_format and self._all("parses", formats=times.with_times([date_format], False)):
            return parsed(self.cell, times.with_times([date_format], False))
        for pattern, type_name in times.ISO.items():
            if self._all("matches", pattern=pattern) and self._all("casts", type=trusted(type_name)):
                return self._cast(self.cell, type_name)
        like = self._tally("matches", pattern=times.DATE_LIKE)
        if like.passed <= like.failed or self._all("matches", pattern="|".join(_NUMBERS.values())):
            return None
        cell = self._rewritten()
        zoned = self._tally("matches", pattern=times.HAS_OFFSET).passed > 0
        if date_format and self._all("parses", formats=times.with_times([date_format], zoned)):
            return parsed(cell, times.with_times([date_format], zoned))
        orders = next((o for pattern, o in times.DATES.items() if self._all("matches", pattern=pattern)), [])
        readings = [times.with_times(order, zoned) for order in orders]
        tallies = [self._tally("parses", formats=formats) for formats in readings]
        fits = [formats for formats, tally in zip(readings, tallies, strict=True) if not tally.failed]
        remedy = f"Pass {option('date_format')}, such as %d/%m/%Y or %m/%d/%y,"
        remedy += f" or keep it as it is with {option('text', self.name)}."
        if not fits:
            odd = max(tallies, default=like if like.failed else self._tally("matches", pattern=""))
            self._warn(
                "not_a_date", odd, "so the column was loaded as text and does not sort by time", remedy
            )
            return self.text()
        unsure = self._tally("same_dates", formats=fits[0], others=fits[-1])
        if unsure.failed:
            problem = f"has {excerpt(unsure.value)} in the column {self.name!r}: day or month may come first"
            raise bad_line(self.path, unsure.line, problem, remedy)
        return parsed(cell, fits[0])

    def number(self, file_mark: str | None, usual_mark: str | None) -> Sql:
        """`file_mark` is the decimal mark that other columns prove, and `usual_mark` the separator's custom."""
        self._gather()
        mark = self.marks[0]
        if len(self.marks) > 1:
            unsure = self._tally("matches", pattern="[^.,]*")
            has_comma = self._tally("matches", pattern="[^,]*").failed
            if unsure.failed and not file_mark and (has_comma or not usual_mark):
                problem = (
                    f"has {unsure.value} in the column {self.name!r}, which may be decimals or thousands"
                )
                raise bad_line(
                    self.path,
                    unsure.line,
                    problem,
                    f"Pass {option('decimal', '.')} or {option('decimal', ',')} to say which.",
                )
            mark = file_mark or "."

        def plain(column: Sql) -> Sql:
            return self.db.sql("cells.number", column=column, thousands=_THOUSANDS[mark])

        spelled = plain(ident("value"))
        whole, places, twins = self.db.one(self.db.sql("cells.digits", number=spelled))
        type_name = "BIGINT" if not places and whole <= 18 else decimal_type(max(whole, 1), places)
        if (places > _MANY_PLACES or not type_name) and self._all("is_printed_double", number=spelled):
            type_name = "DOUBLE"
        if not type_name:
            message = f"The column {self.name!r} has more digits than a number can hold, and stays text."
            self.findings.add("warning", "not_a_number", message, "Round its values.")
            return self.text()
        if twins:
            message = f"The column {self.name!r} spells some numbers in several ways, as in 1.1 and 1.10."
            remedy = f"If they are codes, pass {option('text', self.name)}."
            self.findings.add("note", "spellings_merged", message, remedy, twins)
        return self._cast(plain(self.cell), type_name)


def read_csv(db: Backend, path: Path, options: CsvOptions, codes: Sequence[str], findings: Findings) -> Sql:
    """Read a file into the scratch database, and return the query for its typed rows."""
    header = read_cells(db, path, options, findings)
    same = [
        db.sql("cells.is_name", column=ident(f"c{n}"), name=name)
        for n, name in enumerate(header.names)
        if name
    ]
    if repeats := db.execute(db.sql("cells.drop_headers", same=joined(same, " AND "))):
        findings.add(
            "note", "header_repeated", f"{repeats:,} repeats of the header were skipped.", "", repeats
        )
    return typed_cells(db, path, header, options, codes, findings)


def typed_cells(
    db: Backend, path: Path, header: Header, options: CsvOptions, codes: Sequence[str], findings: Findings
) -> Sql:
    """The query for the scratch table cells, with types. Any columns named in `codes` stay text."""
    if options.decimal not in (None, *_NUMBERS):
        raise PpumError(
            f"The decimal mark is {options.decimal!r}.", "Give a point or a comma.", "bad_argument"
        )
    as_text = {name.lower() for name in names(options.text, "text")}
    for name in as_text - {name.lower() for name in header.names}:
        raise PpumError(
            f"{path.name!r} has no column {name!r}.", suggestion(name, header.names), "missing_column"
        )

    columns = [
        _Column(db, path, n, name or f"column{n + 1}", findings) for n, name in enumerate(header.names)
    ]
    columns = [column for column, name in zip(columns, header.names, strict=True) if name or column.present]
    for column in columns:
        is_named = column.name.lower() in as_text
        column.settle(options, is_named or column.name.lower() in map(str.lower, codes), is_named)
    proven = {column.marks[0] for column in columns if len(column.marks) == 1}
    if len(proven) > 1 and not options.is_sheet:
        message = "Some columns were read with a decimal point, and others with a decimal comma."
        remedy = f"If one holds no numbers, pass it to {option('text')}."
        findings.add("warning", "mixed_decimals", message, remedy)
    file_mark = min(proven) if len(proven) == 1 and not options.is_sheet else None
    usual_mark = None if header.delimiter == ";" or (options.is_sheet and "," in proven) else "."
    values = (typed(c.name, "").restored(c.value or c.number(file_mark, usual_mark)) for c in columns)
    return db.sql("tables.select", columns=joined(values), table=ident("cells"))
