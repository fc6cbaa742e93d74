"""From the patterns that a user lists, or keeps in a table, to item codes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from ppum_sql.backends import Backend
from ppum_sql.backends.text import fill, is_sendable, joined, trusted
from ppum_sql.errors import PpumError, option, some, suggestion
from ppum_sql.model.arrays import Kind, PatternSet
from ppum_sql.store import catalog
from ppum_sql.store.columns import ascending
from ppum_sql.store.items import Items
from ppum_sql.store.positions import require_order

MAX_ENTRIES = 1_000_000  # items in all listed patterns together
MAX_ELEMENTS = 100

Nested = list[list[list[Any]]]


def _members(given: object, role: str, kind: Kind) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        example = '[("A", "B"), ("C",)]' if kind is Kind.ITEMSETS else '[[("a",), ("b", "c")]]'
        raise PpumError(
            f"{option(role)} has {given!r} where a list belongs.",
            f"Give a list of {'itemsets' if kind is Kind.ITEMSETS else 'sequences of elements'}, as in {example}.",
            "bad_patterns",
        )
    return list(islice(given, MAX_ENTRIES + 1))


def _from_list(given: object, role: str, kind: Kind) -> Nested:
    patterns: Nested = []
    entries = 0
    for listed in _members(given, role, kind):
        mined = getattr(listed, "elements", None)  # a Pattern
        pattern = listed if mined is None else listed.items if kind is Kind.ITEMSETS else mined
        if kind is not Kind.ITEMSETS and isinstance(pattern, set | frozenset):
            raise PpumError(
                f"A sequence in {option(role)} is a set, which has no order.", "Give a list.", "bad_patterns"
            )
        patterns.append([])
        for element in [pattern] if kind is Kind.ITEMSETS else _members(pattern, role, kind):
            patterns[-1].append(_members(element, role, kind))
            entries += len(patterns[-1][-1])
            if entries > MAX_ENTRIES:
                return patterns
    return patterns


def _from_table(db: Backend, name: str, role: str, kind: Kind) -> Nested:
    """A row per item, or a row per pattern as `Patterns.to_table` writes it."""
    table = catalog.relation(db, name, f"{option(role)} table")
    columns = catalog.columns_of(db, table)
    ids = ["itemset_id", "pattern_id", "sequence_id"]
    wide = catalog.find_column(columns, "items") and not catalog.find_column(columns, "item")
    wanted = [next((n for n in ids if catalog.find_column(columns, n)), ids[0]), "items" if wide else "item"]
    wanted += [] if kind is Kind.ITEMSETS else ["elements" if wide else "pos"]
    found = [column for column in (catalog.find_column(columns, n) for n in wanted) if column]
    if len(found) < len(wanted):
        remedy = "Rename its columns, or read it through a view."
        raise PpumError(
            f"The table {str(table)!r} needs the columns {', '.join(wanted)}.", remedy, "missing_column"
        )
    pattern, item, *position = found
    element = trusted("NULL")
    if position:
        require_order(db, position[0], db.sql("tables.select", columns=position[0].of(), table=table.sql))
        order = ascending(db, [position[0].in_own_order(db, "t")])
        element = position[0].of("t") if wide else db.sql("measure.element_number", position=order)
    query = db.sql(
        "measure.given",
        pattern=ascending(db, [pattern.sortable(db, "t")]),
        element=element,
        item=item.of("t") if wide else item.text(db, "t"),
        has_nulls=joined((fill("{c} IS NULL", c=c.of("t")) for c in found), " OR "),
        table=table.sql,
        limit=trusted(MAX_ENTRIES + 1),
    )
    patterns: dict[int, dict[int, list[Any]]] = {}
    for number, elements, items, has_nulls in db.all(query):
        if has_nulls:
            raise PpumError(f"The table {str(table)!r} holds a NULL.", "Remove that row.", "bad_patterns")
        entries = zip(elements or [0] * len(items), items, strict=False) if wide else [(elements or 0, items)]
        for place, value in entries:
            patterns.setdefault(number, {}).setdefault(place, []).append(value)
    return [[elements[place] for place in sorted(elements)] for elements in patterns.values()]


def listed_patterns(db: Backend, given: object, role: str, kind: Kind) -> Nested:
    """Patterns as lists of elements of the user's item values, from a list or the name of a table."""
    patterns = _from_table(db, given, role, kind) if isinstance(given, str) else _from_list(given, role, kind)
    if not all(pattern and all(pattern) for pattern in patterns):
        raise PpumError(f"{option(role)} holds an empty pattern or element.", "Remove it.", "bad_patterns")
    entries = sum(len(element) for pattern in patterns for element in pattern)
    if entries > MAX_ENTRIES or any(len(pattern) > MAX_ELEMENTS for pattern in patterns):
        raise PpumError(
            f"{option(role)} is past the limit of {MAX_ENTRIES:,} items, or {MAX_ELEMENTS} elements in a sequence.",
            "List fewer or shorter patterns.",
            "too_large",
        )
    return patterns


def _code_of(db: Backend, items: Items, value: object) -> int | None:
    """As `Items.code`, and then whatever the column's collation takes for the same item."""
    code, column = items.code(value), items.layout.item
    if code is None and column.is_loose_text and is_sendable(str(value)):
        priced = items.priced(db, items.layout.rows(db))
        found = db.all(db.sql("source.equal_item", priced=priced, item=str(value)))
        return found[0][0] if found else None
    return code


def encode(db: Backend, items: Items, patterns: Nested, role: str) -> PatternSet:
    """The distinct patterns, in the order given. Every item must be known."""
    values = {repr(value): value for pattern in patterns for element in pattern for value in element}
    codes: dict[str, int] = {}
    unknown: list[str] = []
    for key, value in values.items():
        code = _code_of(db, items, value) if len(unknown) < 10 else items.code(value)
        if code is None:
            unknown.append(key)
        else:
            codes[key] = code
    if unknown:
        raise PpumError(
            f"{option(role)} names items that are in neither the table nor its profits: {some(unknown)}.",
            suggestion(str(values[unknown[0]]), items.texts)
            or f"Check their spelling, and {option('where')}.",
            "unknown_item",
            len(unknown),
        )
    coded = (tuple(frozenset(codes[repr(v)] for v in element) for element in pattern) for pattern in patterns)
    return PatternSet.of(dict.fromkeys(coded))
