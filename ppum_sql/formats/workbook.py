"""A sheet of an Excel workbook, as the CSV text that the other readers take."""

from __future__ import annotations

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree
from zipfile import ZipFile

from ppum_sql.errors import PpumError, option, some, suggestion
from ppum_sql.formats.files import opened_zip, require_unpacked_size, temporary_folder
from ppum_sql.model.findings import Findings

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

INDEX = "xl/workbook.xml"
MAX_UNPACKED = 2 * 10**9
MAX_CELLS = 50_000_000  # up to the last row and column that hold anything. The reader allocates them all

_FILLED = re.compile(rb'\sr="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')
_UNSAVED = re.compile(
    rb'<(?:\w+:)?c(?![^<>]*t="str")[^<>]*?\sr="(\w+)"[^<>]*>\s*<(?:\w+:)?f(?:[^<>]*/>|[^<>]*>[^<]*</[\w:]+>)'
    rb"(?!\s*<(?:\w+:)?v>[^<])"
)


def _members(archive: ZipFile) -> dict[str, tuple[str, bool]]:
    """For each worksheet, its file and whether it is visible."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {e.get("Id"): e.attrib["Target"] for e in links if e.get("Type", "").endswith("/worksheet")}
    found = {}
    for sheet in ElementTree.fromstring(archive.read(INDEX)).iterfind(".//{*}sheet"):
        if target := next((targets.get(link) for key, link in sheet.items() if key.endswith("}id")), None):
            member = target[1:] if target.startswith("/") else f"xl/{target}"
            found[sheet.attrib["name"]] = member, sheet.get("state", "visible") == "visible"
    return found


def _pieces(archive: ZipFile, member: str) -> Iterator[bytes]:
    """A sheet's XML, cut between rows."""
    with archive.open(member) as file:
        rest = b""
        while block := file.read(2**22):
            rows, end, rest = (rest[-(2**24) :] + block).rpartition(b"row>")
            yield rows + end


def _chosen(path: Path, archive: ZipFile, sheet: str | None, findings: Findings) -> tuple[str, str]:
    """The sheet's name and file."""
    members = _members(archive)
    if sheet is not None:
        for name, (member, _) in members.items():
            if name.strip().lower() == str(sheet).strip().lower():
                return name, member
        remedy = f"{suggestion(str(sheet), list(members))} Its sheets are {some([*map(repr, members)], 20)}."
        raise PpumError(f"{path.name!r} has no sheet {sheet!r}.", remedy.strip(), "bad_argument")
    filled = [
        name
        for name, (member, _) in members.items()
        if any(re.search(rb"<(\w+:)?(v|is|f)[\s>]", piece) for piece in _pieces(archive, member))
    ]
    shown = [name for name in filled if members[name][1]] or filled
    if not shown:
        raise PpumError(f"{path.name!r} is empty.", "Check how it was made.", "bad_file")
    if len(shown) > 1:
        cause = f"{path.name!r} has several sheets: {some([*map(repr, shown)], 20)}."
        raise PpumError(cause, f"Choose one with {option('sheet')}.", "ambiguous_file")
    if hidden := [repr(name) for name in filled if name not in shown]:
        message = f"The sheet {shown[0]!r} was read, and not the hidden {some(hidden)}."
        findings.add("note", "hidden_sheets", message, f"Choose another with {option('sheet')}.", len(hidden))
    return shown[0], members[shown[0]][0]


def _check_cells(path: Path, archive: ZipFile, member: str) -> None:
    """Refuse what the reader would not survive, or would take for an empty cell."""
    height = width = 0
    for piece in _pieces(archive, member):
        if found := _FILLED.findall(piece):
            letters = max({column for column, _ in found}, key=lambda column: (len(column), column))
            width = max(width, sum((letter - 64) * 26**n for n, letter in enumerate(reversed(letters))))
            height = max(height, *{int(row) for _, row in found})
        if height * width > MAX_CELLS:
            cause = (
                f"The sheet spans at least {height:,} rows by {width:,} columns, over {MAX_CELLS:,} cells."
            )
            raise PpumError(cause, "Clear any stray cell far from the table, or save it as CSV.", "too_large")
        if re.search(rb"[<:]f[\s>]", piece) and (unsaved := _UNSAVED.search(piece)):
            cause = (
                f"The cell {unsaved[1].decode()} of {path.name!r} has a formula whose result was not saved."
            )
            raise PpumError(cause, "Open the workbook in a spreadsheet and save it again.", "bad_file")


def _spelled(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        if not value.is_integer():
            return f"{value:.15g}".replace(".", decimal)  # all the digits that a spreadsheet shows
        # Past 2 ** 53 a number has lost digits. Its fraction marks it, so that a key is refused.
        return str(int(value)) if abs(value) < 2**53 else f"{value:.1f}"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return "-" * (value.days < 0) + clock
    return str(getattr(value, "value", value))  # an error such as #DIV/0! has one


def _rows(sheet: CalamineSheet, decimal: str) -> Iterator[list[str]]:
    """From the sheet's first row. A cell that is merged down a column counts for each of its rows."""
    left, tops = (sheet.start or (0, 0))[1], defaultdict(list)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        if bottom > top and 0 <= column - left < sheet.width:
            tops[top].append((column - left, bottom))
    merged: dict[int, tuple[str, int]] = {}
    rows: Iterable[Sequence[object]] = sheet.iter_rows(preserve_errors=True) if sheet.start else ()
    for n, row in enumerate(rows):
        cells = [value if type(value) is str else _spelled(value, decimal) for value in row]
        if tops and any(cells):
            merged |= {column: (cells[column], bottom) for column, bottom in tops.get(n, ())}
            for column, (text, bottom) in merged.items():
                cells[column] = text if n <= bottom else cells[column]
        yield cells


@contextmanager
def sheet_as_csv(path: Path, sheet: str | None, decimal: str | None, findings: Findings) -> Iterator[Path]:
    """A temporary file of the workbook's name: UTF-8, with commas. Numbers are given the `decimal` mark."""
    from python_calamine import CalamineError, CalamineWorkbook

    with temporary_folder() as folder:
        try:
            with opened_zip(path) as archive:
                require_unpacked_size(path, archive, MAX_UNPACKED)
                name, member = _chosen(path, archive, sheet, findings)
                _check_cells(path, archive, member)
            with (
                path.open("rb") as file,
                CalamineWorkbook.from_filelike(file) as workbook,
                (folder / path.name).open("w", encoding="utf-8", newline="") as out,
            ):
                rows = _rows(workbook.get_sheet_by_name(name, load_merged_cells=True), decimal or ".")
                csv.writer(out).writerows(rows)
        except (CalamineError, ElementTree.ParseError, KeyError) as error:
            cause = f"{path.name!r} cannot be read as a workbook: {error}."
            raise PpumError(
                cause, "Check that it is complete, or save its table as CSV.", "bad_file"
            ) from error
        yield folder / path.name
