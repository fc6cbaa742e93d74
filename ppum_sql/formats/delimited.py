"""Reading a CSV file, as people save them, into a table of text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined
from ppum_sql.errors import PpumError, option, whole_number
from ppum_sql.formats.files import MAX_LINE, bad_line, excerpt, literal, temporary_copy, text_blocks
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import Names, names
from ppum_sql.source.transfer import MAX_COLUMNS

_DELIMITERS = ",;\t|"
_SAMPLE_RECORDS = 200
NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]\d+)?")
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# A last line that turns an unclosed quote into a fault that DuckDB reports, with its line.
_END = '\0"\0'


@dataclass(frozen=True)
class CsvOptions:
    """What a file cannot say for itself. `load` describes them."""

    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    skip: int | None = None
    columns: Names = ()
    text: Names = ()
    null: Names = ()
    decimal: str | None = None
    date_format: str | None = None
    is_sheet: bool = (
        False  # its numbers were spelled by us, and so say nothing of those that it holds as text
    )


class Header(NamedTuple):
    delimiter: str
    names: list[str]  # empty for a column without a name
    line: int  # the data starts after it


class _Record(NamedTuple):
    line: int  # its last one
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def _plain(blocks: Iterable[tuple[int, str]], delimiters: str, skip: int) -> Iterator[bytes]:
    """The lines after `skip`, as DuckDB can read them.

    DuckDB skips a blank line uncounted, so a NUL stands for it. It also takes a quote after several spaces
    for text, and each space of a run for a separator.
    """
    spaces = rf'([\n{re.escape(delimiters)}])  +(?="[^"])'
    spaces = r'(?<![^ \n]) *("(?:[^"]|"")*")?' if delimiters == " " else spaces
    for first, block in blocks:
        above = max(skip - first + 1, 0)
        text = "\n" + "".join(block.split("\n", above)[above:])
        text = re.sub(spaces, r"\1", text) if delimiters == " " or '  "' in text else text
        yield text.replace("\n\n", "\n\0\n").replace("\n\n", "\n\0\n")[1:].encode()


def _split(db: Backend, path: Path, delimiter: str, width: int, count: int | None = None) -> Sql:
    """The query for a plain file's records. Only a sample, which has a `count`, passes over faults."""
    columns = {f"c{n}": "TEXT" for n in range(width)}
    given = {"path": literal(path), "delimiter": delimiter, "columns": columns, "count": count}
    return db.sql("cells.split", strict=count is None, max_bytes=4 * MAX_LINE + 8, **given)


def first_records(db: Backend, path: Path, delimiter: str, count: int) -> list[list[str]]:
    """The cells of a plain file's first records, up to one more than a file may have."""
    rows = db.all(_split(db, path, delimiter, MAX_COLUMNS + 1, count=count))
    return [[cell for cell in row if cell is not None] for row in rows]


def _sample(db: Backend, plain: Path, delimiter: str, line: int) -> list[_Record]:
    records = []
    for cells in first_records(db, plain, delimiter, _SAMPLE_RECORDS):
        line += 1 + "".join(cells).count("\n")
        records.append(_Record(line, [cell.replace("\0", "").strip() for cell in cells]))
    return [record for record in records if record.filled]


def _regularity(records: list[_Record]) -> tuple[int, int]:
    """How many records have the commonest width above one, and that width."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _check_is_header(path: Path, header: _Record, below: list[_Record]) -> None:
    if any(NUMBER.fullmatch(cell) for cell in header.cells):
        raise bad_line(
            path,
            header.line,
            f"should name the columns, but holds numbers: {excerpt(', '.join(header.cells))}",
            f"If the file has no header, name the columns with {option('columns')}. If it has, say with"
            f" {option('skip')} how many lines stand above it. For a basket to a row, pass"
            f" {option('format', 'baskets')} or {option('format', 'one-hot')}.",
        )
    if len(below) < 2 or any(NUMBER.fullmatch(cell) for cell in below[0].cells):
        return
    for n, cell in enumerate(below[0].cells):
        others = [record.cells[n] for record in below[1:] if n < len(record.cells) and record.cells[n]]
        if re.fullmatch(r"\D+", cell) and others and all(map(NUMBER.fullmatch, others)):
            raise bad_line(
                path,
                below[0].line,
                f"looks like a second header or a row of units: {excerpt(', '.join(below[0].cells))}",
                f"Delete the line that is not the header, or say with {option('skip')} how many lines stand above it.",
            )


def checked_names(path: Path, header: Header) -> Header:
    if len(header.names) > MAX_COLUMNS:
        raise bad_line(path, header.line, f"has over {MAX_COLUMNS:,} columns", "Check the separator.")
    for name, count in Counter(name.lower() for name in header.names if name).items():
        if count > 1:
            raise bad_line(path, header.line, f"names the column {name!r} {count} times", "Rename them.")
    return header


def opening(path: Path, options: CsvOptions) -> tuple[str, str | None, int]:
    """A file's first lines, its separator if the options or a `sep=` line name one, and the lines to skip."""
    skip = 0 if options.skip is None else whole_number(options.skip, "skip", 0)
    given = {"\\t": "\t", "tab": "\t"}.get(options.delimiter or "", options.delimiter)
    if given is not None and (len(given) != 1 or given in '"\r\n\0'):
        raise PpumError(f"The delimiter is {given!r}.", "Give one character, or tab.", "bad_argument")
    _, head = next(text_blocks(path, options.encoding, 2**20), (1, ""))
    if hint := re.match(r'"?sep=([^"\n])"?[,;\t ]*\n', head, re.IGNORECASE):
        given, skip = given or hint[1], max(skip, 1)
    return head, given, skip


def note_title(findings: Findings, line: int, rows: int) -> None:
    if rows:
        message = f"The header is on line {line}; the lines above it were skipped."
        findings.add("note", "title_skipped", message, "", rows)


def _find_header(db: Backend, path: Path, options: CsvOptions, findings: Findings) -> Header:
    """The separator that gives the most regular rows, and the first row that fills most of the columns.

    DuckDB's sniffer is not asked: it takes decimal commas, or a title's, for the separator.
    """
    head, given, skip = opening(path, options)
    with temporary_copy("head", _plain([(1, head)], given or _DELIMITERS, skip)) as plain:
        samples = {
            d: _sample(db, plain, d, skip) for d in given or _DELIMITERS if d in f"{given or ','}{head}"
        }
    delimiter = max(samples, key=lambda d: _regularity(samples[d]))
    records = samples[delimiter]
    if not records:
        raise PpumError(f"{path.name!r} is empty.", "Check how it was made.", "bad_file")
    if not given and _regularity(records)[0] * 2 < len(records):
        raise PpumError(
            f"No comma, semicolon, tab or bar splits the lines of {path.name!r} into regular columns.",
            f"Name the separator with {option('delimiter')}, or the file's format with {option('format')}.",
            "bad_file",
        )
    if options.columns:
        return checked_names(path, Header(delimiter, list(names(options.columns, "columns")), skip))
    at = 0
    if options.skip is None:
        usual = sorted(record.filled for record in records)[len(records) // 2]
        at = next(n for n, record in enumerate(records) if record.filled * 2 > usual)
        _check_is_header(path, records[at], records[at + 1 :])
    note_title(findings, records[at].line, at)
    return checked_names(path, Header(delimiter, records[at].cells, records[at].line))


def read_cells(db: Backend, path: Path, options: CsvOptions, findings: Findings) -> Header:
    """Fill the scratch table cells with a line number and each column as trimmed text, NULL where empty."""
    header = _find_header(db, path, options, findings)

    def blocks() -> Iterator[tuple[int, str]]:
        for first, block in text_blocks(path, options.encoding):
            given["end_line"] = first + block.count("\n")
            yield first, block

    delimiter, named, width = header.delimiter, len(header.names), len(header.names) + 1
    needed = max((n + 1 for n, name in enumerate(header.names) if name), default=1)
    given = {"first": header.line + 1, "filled": f"[^\\x00{_SPACES}]", "named": named, "needed": needed}
    given |= {"last": ident(f"c{needed - 1}"), "spare": ident(f"c{named}"), "spaces": _SPACES}
    given |= {"nulls": ["", *names(options.null, "null")], "end": _END}
    with temporary_copy("rows", chain(_plain(blocks(), delimiter, header.line), [_END.encode()])) as plain:
        while True:
            db.execute(db.sql("tables.drop", table=ident("reject_errors")))
            every, records = joined(ident(f"c{n}") for n in range(width)), _split(db, plain, delimiter, width)
            db.execute(db.sql("cells.read", records=records, all=every, **given))
            faults = db.all(db.sql("cells.fault", **given))
            line, cells, is_wider = faults[0] if faults else (0, [], False)
            if not is_wider or width > MAX_COLUMNS:
                break
            width = min(4 * width, MAX_COLUMNS + 1)  # the further cells may all be empty
    if is_wider:
        raise bad_line(path, line, f"has over {MAX_COLUMNS:,} columns", "Check the separator.")
    if cells:
        problem = f"has {len(cells)} fields, but the header has {named}"
        if len(cells) < named:
            problem = f"has {len(cells)} of {named} fields: {excerpt(delimiter.join(cells))}"
        remedy = f"Complete or delete the line, and put values that hold {delimiter!r} in quotes."
        remedy += f" If each line is a basket, pass {option('format', 'baskets')}."
        raise bad_line(path, line, problem, remedy)
    if line:
        remedy = 'Close every quote right before a separator, and write a quote inside quotes as "".'
        raise bad_line(path, line, "has a stray or unclosed quote", remedy)
    db.execute(db.sql("cells.drop_blanks"))
    return header
