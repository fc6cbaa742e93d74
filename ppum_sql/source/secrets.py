"""From the patterns that a user lists, or keeps in a table, to item codes."""

from __future__ import annotations

from typing import Any

from ppum_sql.backends import Backend
from ppum_sql.backends.text import fill, joined, trusted
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.kind import Shape
from ppum_sql.model.source import MAX_ENTRIES, Nested, as_keys, nested
from ppum_sql.source import catalog
from ppum_sql.source.columns import ascending
from ppum_sql.source.naming.names import Names
from ppum_sql.source.positions import require_order

_ASKED = 10  # unknown items whose other spellings are looked for, each by a query


def from_table(db: Backend, name: str, role: str, shape: Shape) -> Nested:
    """A row per item, or a row per pattern as `Patterns.to_table` writes it."""
    table = catalog.relation(db, name, f"{option(role)} table")
    columns = catalog.columns_of(db, table)
    ids = ["itemset_id", "pattern_id", "sequence_id"]
    wide = catalog.find_column(columns, "items") and not catalog.find_column(columns, "item")
    wanted = [next((n for n in ids if catalog.find_column(columns, n)), ids[0]), "items" if wide else "item"]
    wanted += [] if shape is Shape.SET else ["elements" if wide else "pos"]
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
        entries = (
            zip(elements or [0] * len(items), as_keys(items), strict=False)
            if wide
            else [(elements or 0, items)]
        )
        for place, value in entries:
            patterns.setdefault(number, {}).setdefault(place, []).append(value)
    listed = [[elements[place] for place in sorted(elements)] for elements in patterns.values()]
    return nested([pattern[0] for pattern in listed] if shape is Shape.SET else listed, role, shape)


def encode(names: Names, patterns: Nested, role: str) -> PatternSet:
    """The distinct patterns, in the order given. Every item must be known, by its key or its name."""
    patterns = [[names.regrouped(element) for element in pattern] for pattern in patterns]
    values = {_identity(value): value for pattern in patterns for element in pattern for value in element}
    codes: dict[tuple[type, str], int] = {}
    unknown: list[object] = []
    for identity, value in values.items():
        found = names.find(value, ask=len(unknown) < _ASKED)
        if found is None or found.code is None:
            unknown.append(value)
        else:
            codes[identity] = found.code
    if unknown:
        raise PpumError(
            f"{option(role)} names items that are in neither the table nor its profits:"
            f" {some([repr(value) for value in unknown])}.",
            names.near(unknown[0]),
            "unknown_item",
            len(unknown),
        )
    coded = (tuple(frozenset(codes[_identity(v)] for v in element) for element in p) for p in patterns)
    return PatternSet.of(dict.fromkeys(coded))


def _identity(value: object) -> tuple[type, str]:
    """An item need not be hashable, and equal ones such as 1 and True may differ."""
    return type(value), repr(value)
