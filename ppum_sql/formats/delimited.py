"""Reading a CSV file, as people save them, into a table of text."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppum_sql.errors import PpumError, option, whole_number
from ppum_sql.formats.files import MAX_LINE, Lines, bad_line, excerpt, opened_text
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import Names, names
from ppum_sql.source.transfer import MAX_COLUMNS

_DELIMITERS = ",;\t|"
_SAMPLE_RECORDS = 200
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]\d+)?")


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


def _sample(lines: list[str], delimiter: str, skip: int) -> list[_Record]:
    reader = csv.reader((line + "\n" for line in lines[skip:]), delimiter=delimiter, skipinitialspace=True)
    records = []
    with suppress(csv.Error):  # the full read reports it, with its line
        for cells in islice(reader, _SAMPLE_RECORDS):
            records.append(_Record(skip + reader.line_num, [cell.strip() for cell in cells]))
    return [record for record in records if record.filled]


def _regularity(records: list[_Record]) -> tuple[int, int]:
    """How many records have the commonest width above one, and that width."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _check_is_header(path: Path, header: _Record, below: list[_Record]) -> None:
    if any(_NUMBER.fullmatch(cell) for cell in header.cells):
        raise bad_line(
            path,
            header.line,
            f"should name the columns, but holds numbers: {excerpt(', '.join(header.cells))}",
            f"If the file has no header, name the columns with {option('columns')}. If it has, say with"
            f" {option('skip')} how many lines stand above it.",
        )
    if len(below) < 2 or any(_NUMBER.fullmatch(cell) for cell in below[0].cells):
        return
    for n, cell in enumerate(below[0].cells):
        others = [record.cells[n] for record in below[1:] if n < len(record.cells) and record.cells[n]]
        if re.fullmatch(r"\D+", cell) and others and all(map(_NUMBER.fullmatch, others)):
            raise bad_line(
                path,
                below[0].line,
                f"looks like a second header or a row of units: {excerpt(', '.join(below[0].cells))}",
                f"Delete the line that is not the header, or say with {option('skip')} how many lines stand above it.",
            )


def _check_names(path: Path, header: Header) -> Header:
    if len(header.names) > MAX_COLUMNS:
        raise bad_line(path, header.line, f"has over {MAX_COLUMNS:,} columns", "Check the separator.")
    for name, count in Counter(name.lower() for name in header.names if name).items():
        if count > 1:
            raise bad_line(path, header.line, f"names the column {name!r} {count} times", "Rename them.")
    return header


def find_header(path: Path, options: CsvOptions, findings: Findings) -> Header:
    """The separator that gives the most regular rows, and the first row that fills most of the columns."""
    skip = 0 if options.skip is None else whole_number(options.skip, "skip", 0)
    given = {"\\t": "\t", "tab": "\t"}.get(options.delimiter or "", options.delimiter)
    if given is not None and (len(given) != 1 or given in '"\r\n'):
        raise PpumError(f"The delimiter is {given!r}.", "Give one character, or tab.", "bad_argument")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with opened_text(path, options.encoding) as file:
        lines = Lines(path, file).block(2**20).split("\n")
    if hint := re.fullmatch(r'"?sep=([^"])"?[,;\s]*', lines[0], re.IGNORECASE):
        given, skip = given or hint[1], max(skip, 1)
    samples = {delimiter: _sample(lines, delimiter, skip) for delimiter in given or _DELIMITERS}
    delimiter = max(samples, key=lambda d: _regularity(samples[d]))
    records = samples[delimiter]
    if not records:
        raise PpumError(f"{path.name!r} is empty.", "Check how it was made.", "bad_file")
    if (not given and _regularity(records)[0] * 2 <= len(records) - 1) or not (
        given or _regularity(records)[0]
    ):
        raise PpumError(
            f"No comma, semicolon, tab or bar splits the lines of {path.name!r} into regular columns.",
            f"Name the separator with {option('delimiter')}, or the file's format with {option('format')}.",
            "bad_file",
        )
    if options.columns:
        return _check_names(path, Header(delimiter, list(names(options.columns, "columns")), skip))
    at = 0
    if options.skip is None:
        usual = sorted(record.filled for record in records)[len(records) // 2]
        at = next(n for n, record in enumerate(records) if record.filled * 2 > usual)
        _check_is_header(path, records[at], records[at + 1 :])
    if at:
        message = f"The header is on line {records[at].line}; the lines above it were skipped."
        findings.add("note", "title_skipped", message, "", at)
    return _check_names(path, Header(delimiter, records[at].cells, records[at].line))


def _records(path: Path, lines: Lines, delimiter: str) -> Iterator[tuple[pa.Array, pa.Array]]:
    """Blocks of line numbers and lists of cells. Only a block with quotes needs a parser."""
    for first, text in lines.blocks():
        if '"' not in text and delimiter != " ":
            cells = pc.split_pattern(pc.split_pattern(pa.array([text]), "\n").flatten(), delimiter)
            yield pa.array(np.arange(first, first + len(cells))), cells
            continue
        block = text.split("\n")
        overrun = (line for _, line in lines.blocks(0))  # a quoted line break may cross the block's end
        reader = csv.reader(
            (line + "\n" for line in chain(block, overrun)),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        numbers, flat, ends = [], [], [0]
        try:
            while reader.line_num < len(block):
                numbers.append(first + reader.line_num)
                flat += next(reader)
                ends.append(len(flat))
        except csv.Error as error:
            if "field limit" in str(error):
                problem = f"starts a cell of over {MAX_LINE:,} characters"
                raise bad_line(path, numbers[-1], problem, "Check for an unclosed quote.") from error
            remedy = 'Close every quote right before a separator, and write a quote inside quotes as "".'
            raise bad_line(path, numbers[-1], f"has a stray or unclosed quote ({error})", remedy) from error
        yield pa.array(numbers), pa.ListArray.from_arrays(ends, pa.array(flat, pa.string()))


def read_cells(path: Path, header: Header, options: CsvOptions) -> Iterator[pa.Table]:
    """Blocks of a line number and then each column as trimmed text, NULL where empty, without blank rows."""
    width = len(header.names)
    needed = max((n + 1 for n, name in enumerate(header.names) if name), default=0)
    nulls = pa.array(["", *names(options.null, "null")])
    with opened_text(path, options.encoding) as file:
        lines = Lines(path, file)
        for _ in islice(lines.blocks(0), header.line):
            pass
        for numbers, records in _records(path, lines, header.delimiter):
            cells = pc.utf8_trim_whitespace(records.flatten())
            starts = records.offsets.to_numpy()
            lengths = np.diff(starts)
            filled = np.r_[0, np.cumsum(pc.binary_length(cells).to_numpy() > 0)]
            used = filled[starts[1:]] > filled[starts[:-1]]
            spills = filled[starts[1:]] > filled[starts[:-1] + np.minimum(lengths, width)]
            for n in np.flatnonzero(used & (spills | (lengths < needed)))[:1]:
                raise bad_line(
                    path,
                    numbers[n].as_py(),
                    f"has {lengths[n]} of {width} fields: {excerpt(header.delimiter.join(records[n].as_py()))}"
                    if lengths[n] < width
                    else f"has {lengths[n]} fields, but the header has {width}",
                    f"Complete or delete the line, and put values that hold {header.delimiter!r} in quotes.",
                )
            cells = pc.if_else(pc.is_in(cells, nulls), None, cells)
            starts, lengths = starts[:-1][used], lengths[used]
            columns = [cells.take(pa.array(starts + n, mask=lengths <= n)) for n in range(width)]
            yield pa.table([numbers.filter(used), *columns], ["line", *map(str, range(width))])
