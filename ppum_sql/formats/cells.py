"""Choosing each CSV column's type from all of its values, so that no value changes its meaning."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.bulk import insert_rows
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError, suggestion
from ppum_sql.formats.delimited import CsvOptions, find_header, read_cells
from ppum_sql.formats.files import bad_line, excerpt
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import names
from ppum_sql.store.transfer import create_table, decimal_type, typed

_KEY_WORDS = {"item", "tid", "sid", "id", "code", "sku", "no", "nr", "key", "ean", "upc", "product", "zip"}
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

_ISO_TIME = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?)?"
_ISO = {
    r"\d{4}-\d\d-\d\d": "DATE",
    _ISO_TIME: "TIMESTAMP",
    _ISO_TIME + r"(Z|[-+]\d\d(:?\d\d)?)": "TIMESTAMPTZ",
}
_DATE_LIKE = r"(\d{1,4}[-/. ](\d\d?|\pL{3,9})[-/. ]|\pL{3,9} \d\d?,? )\d{1,4}( \d\d?:.*)?"
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_DATES = {
    r"\d{4}\D.*": [["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d"]],
    r"\d\d?\D\d\d?\D\d{4}\b.*": [["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"], ["%m/%d/%Y", "%m-%d-%Y"]],
    r".*\b\d{4}\b.*": [["%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]],
}


class _Tally(NamedTuple):
    passed: int
    failed: int
    line: int  # of the first value that fails
    value: str


def _is_key(name: str) -> bool:
    """Whether the name says that the values are codes, where 1.10 is not 1.1."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    words = [word.lower() for word in words] or [""]
    return "per" not in words and (words[-1] in _KEY_WORDS or words[-1].endswith(("code", "number")))


class _Column:
    """One column's values. `settle` leaves either `value`, or the decimal marks that could read it."""

    def __init__(self, db: Backend, path: Path, n: int, name: str, findings: Findings) -> None:
        self.db, self.path, self.name, self.findings = db, path, name, findings
        self.cell = ident(f"c{n}")
        self.present, self.integers, self.unusual = db.one(db.sql("cells.plain", column=self.cell))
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
            trusted("false") if _is_key(self.name) else self.db.sql("cells.is_missing", column=self.cell)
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
        message = (
            f"In the column {self.name!r}, no-break spaces or separate accents were given their usual form."
        )
        self.findings.add("note", "text_normalised", message, "", self.unusual)
        return self.db.sql("cells.text", column=self.cell)

    def settle(self, options: CsvOptions) -> None:
        if self.present and self.integers == self.present:
            self.value = typed(self.name, "BIGINT").cast(self.db, self.cell)
            return
        self._gather()
        if _is_key(self.name):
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
            remedy = "If it marks a gap, pass it to --null. If the line is a total, delete it."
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
            remedy = "If it should hold numbers, correct the value or pass it to --null. If not, pass --text."
            self._warn("not_a_number", odd, "so the column was loaded as text", remedy)
        return self.text()

    def _date(self, date_format: str | None) -> Sql | None:
        def parsed(formats: list[str], has_time: bool) -> Sql:
            value = self.db.sql("cells.date", column=self.cell, formats=formats)
            return self._cast(value, "TIMESTAMP" if has_time else "DATE")

        has_time = self._tally("matches", pattern=".*:.*").passed > 0
        if date_format and self._all("parses", formats=[date_format + time for time in _times(date_format)]):
            return parsed([date_format + time for time in _times(date_format)], has_time)
        for pattern, type_name in _ISO.items():
            if self._all("matches", pattern=pattern) and self._all("casts", type=trusted(type_name)):
                return self._cast(self.cell, type_name)
        like = self._tally("matches", pattern=f"{_DATE_LIKE}|{_ISO_TIME}.*")
        if like.passed <= like.failed or self._all("matches", pattern="|".join(_NUMBERS.values())):
            return None
        orders = next((o for pattern, o in _DATES.items() if self._all("matches", pattern=pattern)), [])
        readings = [[day + time for day in order for time in _TIMES] for order in orders]
        tallies = [self._tally("parses", formats=formats) for formats in readings]
        fits = [formats for formats, tally in zip(readings, tallies, strict=True) if not tally.failed]
        remedy = f"Pass --date-format, such as %d/%m/%Y or %m/%d/%y, or keep it as it is with --text {self.name!r}."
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
        return parsed(fits[0], has_time)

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
                    self.path, unsure.line, problem, "Pass --decimal . or --decimal , to say which."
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
        if twins and whole + places <= 15:
            message = f"The column {self.name!r} spells some numbers in several ways, as in 1.1 and 1.10."
            self.findings.add("note", "spellings_merged", message, "If they are codes, pass --text.", twins)
        return self._cast(plain(self.cell), type_name)


def _times(date_format: str) -> list[str]:
    return [""] if re.search("%-?[HI]", date_format) else _TIMES


def read_csv(db: Backend, path: Path, options: CsvOptions, findings: Findings) -> Sql:
    """Read a file into the scratch database, and return the query for its typed rows."""
    if options.decimal not in (None, *_NUMBERS):
        raise PpumError(
            f"The decimal mark is {options.decimal!r}.", "Give a point or a comma.", "bad_argument"
        )
    header = find_header(path, options, findings)
    as_text = {name.lower() for name in names(options.text, "text")}
    for name in as_text - {name.lower() for name in header.names}:
        raise PpumError(
            f"{path.name!r} has no column {name!r}.", suggestion(name, header.names), "missing_column"
        )

    cells = [typed("line", "BIGINT"), *(typed(f"c{n}", "TEXT") for n in range(len(header.names)))]
    create_table(db, ident("cells"), cells)
    insert_rows(db, ident("cells"), [cell.name for cell in cells], read_cells(path, header, options))
    same = [fill("{c} = {name}", c=ident(f"c{n}"), name=name) for n, name in enumerate(header.names) if name]
    if repeats := db.execute(db.sql("cells.drop_headers", same=joined(same, " AND "))):
        findings.add(
            "note", "header_repeated", f"{repeats:,} repeats of the header were skipped.", "", repeats
        )

    columns = [
        _Column(db, path, n, name or f"column{n + 1}", findings) for n, name in enumerate(header.names)
    ]
    columns = [column for column, name in zip(columns, header.names, strict=True) if name or column.present]
    for column in columns:
        if column.name.lower() in as_text or not column.present:
            column.value = column.text()
        else:
            column.settle(options)
    proven = {column.marks[0] for column in columns if len(column.marks) == 1}
    if len(proven) > 1:
        message = "Some columns were read with a decimal point, and others with a decimal comma."
        findings.add("warning", "mixed_decimals", message, "If one holds no numbers, pass it to --text.")
    file_mark = proven.pop() if len(proven) == 1 else None
    usual_mark = None if header.delimiter == ";" else "."
    values = (typed(c.name, "").restored(c.value or c.number(file_mark, usual_mark)) for c in columns)
    return db.sql("tables.select", columns=joined(values), table=ident("cells"))
