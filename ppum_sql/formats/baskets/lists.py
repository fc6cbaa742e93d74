"""A list of items in one cell: `tea,jam`, or as Python, JSON, numpy or PostgreSQL print one."""

from __future__ import annotations

import ast
import csv
import json
import re
from collections.abc import Callable, Sequence

Splitter = Callable[[str], list[str]]
"""Raises ValueError for a cell that is no such list."""

_SEPARATORS = "\n\t;|,"
_BRACKETED = re.compile(
    r"(?:frozenset|set|array)?\(?[\[{](.*)[\]}]\)?|\((\s*['\"].*|)\)|(?:frozen)?set\(\)", re.DOTALL
)
_ENTRY = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s,'"\[{][^,]*))\s*,?""", re.DOTALL)
_MISSING = {"null", "NULL", "None", "nan"}


def are_bracketed(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(_BRACKETED.fullmatch(cell)) for cell in filled) > len(filled)


def _unescaped(double: str | None, single: str | None) -> str:
    try:
        text: str = ast.literal_eval(f"'{single}'") if single else json.loads(f'"{double}"', strict=False)
    except SyntaxError as error:
        raise ValueError from error
    return text.encode().decode().replace("\0", "")  # refuses half a surrogate pair


def _from_brackets(cell: str) -> list[str]:
    if not (found := _BRACKETED.fullmatch(cell)):
        raise ValueError
    inner, at, items = (found[1] or found[2] or "").strip(), 0, []
    if re.fullmatch(r"\d+(\s+\d+)+", inner):
        return inner.split()
    while at < len(inner):
        entry = _ENTRY.match(inner, at)
        if entry is None or (entry[3] and (entry[3][0] == ":" or entry[3].startswith("..."))):
            raise ValueError  # a nested list, a mapping, or one that was printed in part
        at, text = entry.end(), entry[1] or entry[2] or ""
        if entry[3] and entry[3].strip() not in _MISSING:
            text = entry[3]
        elif "\\" in text:
            text = _unescaped(entry[1], entry[2])
        items.append(text.strip())
    return items


def splitter(cells: Sequence[str]) -> Splitter:
    """For a column that starts with these cells. Its separator is the one that most of them have."""
    if are_bracketed(cells):
        return _from_brackets
    separator = max(_SEPARATORS, key=lambda s: sum(s in cell for cell in cells) or s == ",")

    def split(cell: str) -> list[str]:
        if '"' not in cell or separator == "\n":
            return list(map(str.strip, cell.split(separator)))
        try:
            parts = next(csv.reader([cell], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise ValueError from error
        return list(map(str.strip, parts))

    return split


def parts_of(cells: Sequence[str]) -> list[list[str]]:
    """The items of each cell that is filled, or none at all unless every one is a list."""
    split = splitter(cells)
    try:
        return [[part for part in split(cell) if part] for cell in cells if cell]
    except ValueError:
        return []
