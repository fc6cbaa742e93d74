"""Telling a file of baskets from a table, where no format is named."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ppum_sql.errors import PpumError, option
from ppum_sql.formats.baskets import signs
from ppum_sql.formats.baskets.lists import are_bracketed, parts_of
from ppum_sql.formats.baskets.rows import MAX_WIDTH, Rows
from ppum_sql.formats.baskets.signs import Cells, column, trimmed
from ppum_sql.formats.delimited import NUMBER

_FEW = 20  # rows, among which an item need not turn up in a second column
_MOST = 0.8


def _either(rows: Rows, table: str, other: str = "baskets") -> PpumError:
    remedy = f"Pass {option('format', other)} for the first, or {option('format', table)} for the second."
    if not rows.has_header:
        remedy += f" For a table without a header, name the columns with {option('columns')}."
    cause = f"{rows.path.name!r} could have a basket to a row, or be a table with a header."
    return PpumError(cause, remedy, "ambiguous_file")


def _is_one_hot(rows: Rows, names: Sequence[str], body: Cells, table: str) -> bool:
    """A stray value does not make it a table. Counts are not told from any other table of numbers."""
    columns = [[cell.lower() for cell in column(body, n)] for n in range(len(names))]
    flags, others = [], []
    for name, cells in zip(names, columns, strict=True):
        is_named = signs.names_a_column(name) or re.match("(?i)(is|has)[_ ]", name)
        if not is_named and sum(cell in signs.FLAGS for cell in cells) >= _MOST * len(cells):
            flags.append({*cells})
        elif not (signs.names_baskets(name) and len({*cells}) == len(cells)):
            others.append(name)
    if sum(bool(values & signs.PRESENT) for values in flags) < 2 or not any(v & signs.ABSENT for v in flags):
        return False
    if others and len(flags) > 2 * len(others) and not any(map(signs.names_items, others)):
        raise _either(rows, table, "one-hot")
    return not others


def _under_header(rows: Rows, names: Sequence[str], body: Cells, table: str) -> str:
    if _is_one_hot(rows, names, body, table):
        return "one-hot"
    start = signs.series_start(names, body)
    if start is not None and re.fullmatch(r"(?i)(item|product|sku|article|v|column)?[\W_]*\d+", names[start]):
        return (
            "baskets" if len({len(trimmed(row)) for row in body}) > 1 and _are_packed(body, start) else table
        )
    for n, name in enumerate(names):
        cells = column(body, n)
        if not signs.names_items(name) or all(NUMBER.fullmatch(cell) for cell in cells if cell):
            continue
        lists = parts_of(cells)
        if max(map(len, lists), default=0) < 2:
            continue
        if are_bracketed(cells) or (
            signs.names_lists(name) and 2 * sum(len(p) > 1 for p in lists) >= len(lists)
        ):
            return "baskets"
        wandering = signs.wandering(lists)
        if 2 * sum(not wandering.isdisjoint(parts) for parts in lists) > len(lists):
            raise _either(rows, table)
    return table


def _are_packed(rows: Cells, start: int = 0) -> bool:
    """Whether a row's empty cells come last."""
    return sum(all(trimmed(row)[start:]) for row in rows) >= _MOST * len(rows)


def _without_header(rows: Rows, table: str) -> str:
    cells: Cells = [row for _, row in rows.head]
    if max(len(trimmed(row)) for row in cells) == 1:
        firsts = column(cells, 0)
        lists = parts_of(firsts)
        if are_bracketed(firsts) or (lists and len(lists[0]) > 1 and signs.wandering(lists)):
            return "baskets"
        return table
    has_keys = signs.leads_with_keys(cells)
    cells = [row[has_keys:] for row in cells]
    first, sizes = trimmed(cells[0]), Counter(len(trimmed(row)) for row in cells)
    is_few, wanders = len(cells) < _FEW, bool(signs.wandering(cells))
    is_uneven = max(sizes.values()) <= _MOST * len(cells) or (is_few and len(sizes) > 1)
    is_packed = _are_packed(cells)
    is_varied = is_uneven and is_packed and len(sizes) > 2
    is_ragged = is_varied and len({len(row) for row in cells}) > 2
    if (
        has_keys or not first or any(map(NUMBER.fullmatch, first))
    ):  # it is no header, and reading it as one is refused
        return "baskets" if wanders and (is_ragged or (is_varied and has_keys)) else table
    recurring = signs.recurring(first, cells[1:])
    if (wanders and is_packed and (2 * recurring >= len(first) or (recurring and is_varied))) or (
        is_ragged and (wanders or is_few)
    ):
        return "baskets"
    is_doubted = recurring and (is_uneven or not rows.is_placed)
    is_doubted = is_doubted or (is_packed and is_few and wanders and len({*first}) == len(first))
    is_split = 2 * sum(len(row) > 1 for row in cells) >= len(cells)  # else it is refused as a table
    if is_split and (is_doubted or (is_uneven and is_packed and (wanders or is_few))):
        raise _either(rows, table)
    return table


def arrangement_of(rows: Rows, table: str) -> str:
    """`baskets`, `one-hot` or else `table`, the format of the same file as a plain table."""
    if not rows.head or rows.width > MAX_WIDTH:
        return table
    at = signs.header_index(rows)
    if at is None:
        return _without_header(rows, table)
    names = rows.head[at][1]
    body = [row for _, row in rows.head[at + 1 :] if row != names]
    return _under_header(rows, trimmed(names), body, table) if body else table
