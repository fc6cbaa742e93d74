"""What a file's first rows say of how it is arranged."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ppum_sql.formats import keys
from ppum_sql.formats.baskets.rows import Rows
from ppum_sql.formats.delimited import NUMBER

Cells = Sequence[Sequence[str]]
"""Some rows, each of any length."""

PRESENT = {"1", "1.0", "true", "t", "yes", "y", "x"}
ABSENT = {"", "0", "0.0", "false", "f", "no", "n", "?", "-", "na", "n/a", "nan", "null", "none"}
FLAGS = PRESENT | ABSENT

_ITEM = "item|product|sku|article"
_ITEM_NAME = re.compile(rf"(list of )?({_ITEM})s?( ?(id|name|code|list|bought|purchased)s?)?")
_LIST_NAME = re.compile(
    rf"(list of .*)|({_ITEM})(s( bought| purchased)?| ?(ids|names|codes|list|set))|basket|cart"
)
_BASKET_NAME = re.compile(
    r"(tid|id|(trans|transaction|txn|order|basket|invoice|receipt)( ?(id|no|nr|number))?)?"
)
_OTHER_NAME = re.compile(
    r"qty|quantity|name|label|description|category|time|customer|user|store|price|profit"
    r"|note|comment|type|brand|supplier|region|country|city|status"
)
_MAX_TITLE_ROWS = 10


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def names_items(name: str) -> bool:
    return names_lists(name) or bool(_ITEM_NAME.fullmatch(_words(name)))


def names_lists(name: str) -> bool:
    return bool(_LIST_NAME.fullmatch(_words(name)))


def names_baskets(name: str) -> bool:
    """An empty name does too: it is a data frame's index."""
    return bool(_BASKET_NAME.fullmatch(_words(name).removeprefix("unnamed 0")))


def names_a_column(name: str) -> bool:
    """Whether it is a word that heads columns, rather than an item."""
    is_usual = names_items(name) or names_baskets(name) or _OTHER_NAME.fullmatch(_words(name))
    return bool(is_usual or keys.is_key(name)) and not _has_digit(name)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def column(rows: Cells, n: int) -> list[str]:
    return [row[n] if n < len(row) else "" for row in rows]


def trimmed(row: Sequence[str]) -> list[str]:
    """Without the empty cells at its end."""
    return list(row[: max((n + 1 for n, cell in enumerate(row) if cell), default=0)])


def are_flags(cells: Sequence[str]) -> bool:
    return all(cell.lower() in FLAGS for cell in set(cells))


def _stem(cell: str) -> str | None:
    """What stands before the number that a cell ends with."""
    found = re.fullmatch(r"(\D*)\d+", cell)
    return found[1] if found else None


def series_start(names: Sequence[str], below: Cells) -> int | None:
    """Where a header's last names count up, as in `Item 1, Item 2`, unless the items are named so too."""
    names, stem = trimmed(names), _stem(trimmed(names)[-1])
    start = next(n for n, name in enumerate(names) if _stem(name) == stem)
    counts = ([f"{stem}{first + n}" for n in range(len(names) - start)] for first in (0, 1))
    if stem is None or len(names) - start < 2 or names[start:] not in counts:
        return None
    return None if any(_stem(cell) == stem for row in below for cell in row[start:]) else start


def leads_with_keys(rows: Cells) -> bool:
    """Whether each row starts with a number of its own, such as 7 or T7, in a form that the other cells lack."""
    firsts = column(rows, 0)
    stems = set(map(_stem, firsts))
    others = [cell for row in rows for cell in row[1:] if cell]
    is_serial = len(set(firsts)) == len(rows) > 1 and len(stems) == 1 and None not in stems
    return is_serial and 2 * sum(_stem(cell) in stems for cell in others) < len(others)


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether whole numbers go up by one."""
    if len(cells) < 3 or not all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in cells):
        return False
    return [int(cell) - n for n, cell in enumerate(cells)] == [int(cells[0])] * len(cells)


def recurring(row: Sequence[str], below: Cells) -> int:
    """How many of a row's cells are among those below it."""
    return len({cell for other in below for cell in other}.intersection(row) - {""})


def wandering(rows: Cells) -> set[str]:
    """The values that stand in several columns."""
    places = Counter(cell for cell, _ in {(cell, n) for row in rows for n, cell in enumerate(row) if cell})
    return {cell for cell, count in places.items() if count > 1}


def _heads_figures(name: str, cells: Sequence[str], are_codes_too: bool) -> bool:
    """Whether a word stands above numbers or dates."""
    filled = [cell for cell in cells if cell]
    if not name or _has_digit(name) or 2 * len(filled) < max(len(cells), 1):
        return False
    figures = [cell for cell in filled if _has_digit(cell)]
    return sum(are_codes_too or not re.search(r"[^\W\dT]", cell) for cell in figures) >= 0.9 * len(filled)


def _is_header(row: Sequence[str], above: Cells, below: Cells) -> bool:
    """Items may be codes too, so those count only under usual names, or in rows that are all as long."""
    below = [other for other in below if other != row]
    names, width = [name for name in row if name], len(trimmed(row))
    usual, recurs = sum(map(names_a_column, names)), recurring(row, below)
    if series_start(row, below) is not None:
        return True
    if not usual and any(sum(map(bool, title)) >= len(names) for title in above):
        return False
    flags = [cell for other in below for cell in other[1:] if cell]
    if len(flags) > 2 and are_flags(flags) and not are_flags(row[1:]) and not recurs:
        return True
    if sum(bool(NUMBER.fullmatch(name)) for name in names) * 2 >= len(names):
        return False
    is_even = all(len(trimmed(other)) == width for other in below)
    if any(_heads_figures(name, column(below, n), bool(usual) or is_even) for n, name in enumerate(row)):
        return bool(usual) or 2 * recurs < len(names)
    return 2 * usual >= len(names) and not recurs


def header_index(rows: Rows) -> int | None:
    """Which of the first rows names the columns, if one plainly does. No word above it may come again."""
    if rows.has_header:
        return 0
    cells, found = [row for _, row in rows.head], []
    for n, row in enumerate(cells[:_MAX_TITLE_ROWS]):
        if _is_header(row, cells[:n], cells[n + 1 :]):
            found.append((len(trimmed(row)), n))
        if recurring([cell for cell in row if not NUMBER.fullmatch(cell)], cells[n + 1 :]):
            break
    return max(found)[1] if found else None
