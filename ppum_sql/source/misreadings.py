"""Signs that a table is read otherwise than it is meant, so that a run would find nothing to hide."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ppum_sql.backends import Backend
from ppum_sql.backends.text import trusted
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.findings import Findings
from ppum_sql.source.columns import listed
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.spellings import folded

_SAMPLE = 20_000
_SEPARATORS = ",;|\t\n"
_ALSO_IN_NAMES = " /+&>:"
_LISTED_SHARE = 0.05  # of the distinct items; fewer lists than this are bundles that are sold as one
_BRACKETED = re.compile(r"\s*(\[.*\]|\{[^:]*\})\s*", re.DOTALL)


def _has_one_line_each(db: Backend, layout: Layout, whole: bool = False) -> bool:
    """Whether no basket has two lines; unless `whole`, no element. The first rows mostly show that one has."""
    rows, key = layout.rows(db), listed(layout.keys if whole else layout.element_key)
    first = db.sql("source.first_rows", rows=rows, limit=trusted(_SAMPLE))
    return not any(db.all(db.sql("source.repeated_key", rows=some, key=key)) for some in (first, rows))


def _lists(texts: Sequence[str], known: set[str], separator: str) -> dict[str, int]:
    """The texts whose parts are all items, with their numbers of parts; none unless most that split are such.

    A part is an item if it also stands alone, or both leads and follows. The parts of a name such as
    `milk, 2% 1l` keep their places.
    """
    split = {
        t: [p.strip() for p in t.strip(separator + " ").split(separator)] for t in texts if separator in t
    }
    split = {text: parts for text, parts in split.items() if len(parts) > 1}
    leading = {parts[0] for parts in split.values()}
    free = known | {part for parts in split.values() for part in parts[1:] if part in leading}
    # In sorted lists the first item of all never follows, and the last never leads.
    lists = {t: len(p) for t, p in split.items() if len(set(p) - free) <= (len(p) > 2) + (len(p) > 3)}
    return lists if 2 * len(lists) >= len(split) else {}


def _a_list(db: Backend, items: Items) -> str | None:
    sold = [text for text, rows in zip(items.texts, items.rows.tolist(), strict=True) if rows]
    texts, known = sold[:: len(sold) // _SAMPLE + 1], set(items.texts)
    bracketed = [text for text in texts if _BRACKETED.fullmatch(text)]
    if 2 * len(bracketed) >= len(texts) and (several := [text for text in bracketed if "," in text]):
        return several[0]
    for separator in _SEPARATORS + _ALSO_IN_NAMES:
        lists, is_rare = _lists(texts, known, separator), separator in _SEPARATORS
        if not lists or len(lists) < len(texts) * (_LISTED_SHARE if is_rare else 0.5):
            continue
        # A code such as 12|7 always has as many parts, and shares its basket with other lines.
        vary = len({text.count(separator) for text in texts}) > 1
        if (is_rare and vary) or _has_one_line_each(db, items.layout):
            return next(iter(lists))
    return None


def require_single_items(db: Backend, items: Items) -> None:
    """Refuse an item column whose values are lists of items."""
    column = items.layout.item
    if column.is_number or not items.rows.any():
        return
    if example := items.texts[int(items.rows.argmax())] if column.is_list else _a_list(db, items):
        raise PpumError(
            f"The values of the item column {column.name!r} are lists, such as {example[:60]!r}.",
            f"Load the file with {option('format', 'baskets')}, or give each item a row of its own in a view that"
            " uses unnest().",
            "item_lists",
        )


def check_profits(items: Items, profits: Sequence[str | None], findings: Findings) -> None:
    """Find items that get the default profit only because the profits table spells them otherwise."""
    if items.layout.profits is None or items.layout.default_profit is None:
        return
    entries = list(zip(items.texts, items.rows.tolist(), profits, strict=True))
    defaulted = [text for text, rows, profit in entries if rows and profit is None]
    unsold = {folded(text): text for text, rows, profit in entries if not rows and profit is not None}
    remedy = "Give the items the same type and spelling in both tables."
    if pairs := [f"{text!r} as {unsold[key]!r}" for text in defaulted if (key := folded(text)) in unsold]:
        message = (
            f"The profits table spells items otherwise, so they would get the default: {some(pairs, 3)}."
        )
        findings.add("error", "profits_misspelled", message, remedy, len(pairs))
    elif unsold and defaulted and len(defaulted) == (items.rows > 0).sum():
        message = "No item that is sold is in the profits table, so all get the default profit."
        findings.add("warning", "profits_unmatched", message, remedy, len(defaulted))


def check_rows(db: Backend, items: Items, findings: Findings) -> None:
    """Find a table of which too little counts to hold any secret."""
    layout, counted = items.layout, int(items.rows.sum())
    negative = 0
    if layout.qty and items.table_rows > 2 * counted:
        negative = db.one(db.sql("source.negative_rows", rows=layout.rows(db)))[0]
    if layout.qty and negative > counted:
        message = (
            f"{negative:,} of {items.table_rows:,} rows have a negative {layout.qty.name!r},"
            " so they would be released without being searched."
        )
        remedy = f"If they are sales, negate them in a view. If not, leave them out with {option('where')}."
        findings.add("error", "negative_quantities", message, remedy, negative)
    elif items.table_rows and not counted:
        message = (
            f"None of the {items.table_rows:,} rows counts, so they would be released without being searched."
        )
        findings.add("error", "nothing_counts", message, "Check the key, item and quantity columns.")
    elif not counted and layout.selected:
        message = "Every basket has been handed over, so there is nothing to release."
        findings.add("error", "nothing_new", message, "Sanitize again once some are new.")
    elif not counted:
        message = f"No row of {str(layout.table)!r} is selected."
        findings.add("warning", "no_rows", message, f"Check the table, and {option('where')}.")


def check_baskets(db: Backend, items: Items, findings: Findings) -> None:
    """Find a basket key that is really the key of a line."""
    if items.rows.sum() > 1 and _has_one_line_each(db, items.layout, whole=True):
        names = ", ".join(repr(key.name) for key in items.layout.keys)
        message = f"The basket key {names} differs on every row, so no two items are ever together."
        findings.add("warning", "one_line_baskets", message, "Name the column that a basket's lines share.")
