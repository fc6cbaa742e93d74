"""A file's rows as lists of text, of any length."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.formats.baskets.lists import are_bracketed
from ppum_sql.formats.delimited import CsvOptions, opening
from ppum_sql.formats.files import bad_line, text_blocks
from ppum_sql.source.columns import Family
from ppum_sql.source.transfer import as_text, described

Row = tuple[int, list[str]]
"""A line number and trimmed cells, of which some are filled."""

MAX_WIDTH = 50_000

_SAMPLE = 1000
_SAMPLE_CELLS = 200_000
_DELIMITERS = "\t;|,"  # in a tie the comma loses, since names hold it too


@dataclass(frozen=True)
class Rows:
    path: Path
    head: list[Row]
    read: Callable[[], Iterator[Row]]
    delimiter: str = ","
    rival: str | None = None  # another separator that splits most of the lines
    is_placed: bool = False  # the user has said how many lines stand above the header
    has_header: bool = False  # for certain
    codes: Sequence[str] = ()  # the columns that are text for certain

    @property
    def width(self) -> int:
        return _width(self.head)


def too_wide(path: Path, line: int) -> PpumError:
    return bad_line(path, line, f"has over {MAX_WIDTH:,} cells", "Check the separator.")


def _width(rows: list[Row]) -> int:
    return max((len(cells) for _, cells in rows), default=1)


def _few_enough(rows: list[Row]) -> list[Row]:
    return rows[: max(_SAMPLE_CELLS // _width(rows), 4)]


def _split(path: Path, lines: Iterable[str], delimiter: str, skip: int, strict: bool) -> Iterator[Row]:
    """Without a delimiter, a line is one cell."""
    if not delimiter:
        yield from ((n, [line.strip()]) for n, line in enumerate(lines, skip + 1) if line.strip())
        return
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), skip + 1
    try:
        for cells in reader:
            if strict and len(cells) > MAX_WIDTH:
                raise too_wide(path, line)
            if cells and cells[0].startswith("\ufeff"):  # where files were joined end to end
                cells[0] = cells[0][1:].strip('"')
            if any(cells := list(map(str.strip, cells))):
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        if strict:
            problem = (
                f"has a stray or unclosed quote, or a cell of over {csv.field_size_limit():,} characters"
            )
            remedy = f"Close every quote right before a separator, or name that with {option('delimiter')}."
            raise bad_line(path, line, problem, remedy) from error


def _lines(blocks: Iterable[str], skip: int) -> Iterator[str]:
    return islice((line for block in blocks for line in re.findall(".*\n", block)), skip, None)


def text_rows(path: Path, options: CsvOptions) -> Rows:
    """Split by the separator that splits the most lines."""
    head, given, skip = opening(path, options)
    lines = list(islice(_lines([head], skip), _SAMPLE))
    samples = {d: list(_split(path, lines, d, skip, False)) for d in given or _DELIMITERS}
    splits = {d: sum(len(cells) > 1 for _, cells in rows) for d, rows in samples.items()}
    delimiter, *others = sorted(splits, key=lambda d: (-splits[d], d != "," and not splits[d]))
    rival = next((d for d in others if 2 * splits[d] > splits[delimiter]), None)
    if are_bracketed([line.strip() for line in lines]):
        delimiter, rival = "", None

    def read() -> Iterator[Row]:
        blocks = (block for _, block in text_blocks(path, options.encoding))
        return _split(path, _lines(blocks, skip), delimiter, skip, True)

    return Rows(
        path,
        _few_enough(list(_split(path, lines, delimiter, skip, False))),
        read,
        delimiter,
        rival,
        options.skip is not None,
    )


def query_rows(db: Backend, path: Path, query: Sql) -> Rows:
    """Those of a typed file, under its columns' names. An array is spelled as JSON."""
    columns = described(db, query)
    texts = (db.sql("files.json", column=c.of()) if c.is_list else as_text(db, c) for c in columns)
    rows = db.sql("bulk.select", columns=joined(db.sql("files.or_empty", text=t) for t in texts), query=query)

    def numbered(found: Iterable[Sequence[str]]) -> Iterator[Row]:
        yield 0, [column.name for column in columns]
        yield from ((n, cells) for n, row in enumerate(found, 1) if any(cells := list(map(str.strip, row))))

    def every() -> Iterator[Sequence[str]]:
        with closing(db.batches(rows)) as blocks:
            for block in blocks:
                yield from zip(*(column.to_pylist() for column in block.columns), strict=True)

    head = list(numbered(db.all(db.sql("source.first_rows", rows=rows, limit=trusted(_SAMPLE)))))
    codes = [column.name for column in columns if column.family is Family.TEXT]
    return Rows(path, _few_enough(head), lambda: numbered(every()), has_header=True, codes=codes)
