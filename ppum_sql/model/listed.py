"""Patterns as a user lists them, in the user's own item values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from ppum_sql.errors import PpumError, option
from ppum_sql.model.kind import Shape

MAX_ENTRIES = 1_000_000  # items in all listed patterns together
MAX_ELEMENTS = 100

Nested = list[list[list[Any]]]
"""Patterns as lists of elements. An itemset has one."""

_EXAMPLES = {
    Shape.SET: 'itemsets, as in [("A", "B"), ("C",)]',
    Shape.SEQUENCE: 'sequences of elements, as in [[("a",), ("b", "c")]]',
}


def _members(given: object, role: str, shape: Shape) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        cause = f"{option(role)} has {given!r} where a list belongs."
        raise PpumError(cause, f"Give a list of {_EXAMPLES[shape]}.", "bad_patterns")
    return list(islice(given, MAX_ENTRIES + 1))


def _elements(listed: Any, role: str, shape: Shape) -> list[Any]:
    is_mined = hasattr(listed, "elements")
    if shape is Shape.SET:
        return [listed.items if is_mined else listed]
    if isinstance(listed, set | frozenset):
        raise PpumError(
            f"A sequence in {option(role)} is a set, which has no order.", "Give a list.", "bad_patterns"
        )
    return _members(listed.elements if is_mined else listed, role, shape)


def nested(given: object, role: str, shape: Shape) -> Nested:
    """The patterns of the argument `role`, within the limits. Iterators are read only as far as those."""
    patterns: Nested = []
    entries = 0
    for listed in _members(given, role, shape):
        patterns.append([])
        for element in _elements(listed, role, shape):
            patterns[-1].append(_members(element, role, shape))
            entries += len(patterns[-1][-1])
            if entries > MAX_ENTRIES or len(patterns[-1]) > MAX_ELEMENTS:
                cause = f"{option(role)} is past the limit of {MAX_ENTRIES:,} items, or {MAX_ELEMENTS} elements in one."
                raise PpumError(cause, "List fewer or shorter patterns.", "too_large")
    if not all(pattern and all(pattern) for pattern in patterns):
        raise PpumError(f"{option(role)} holds an empty pattern or element.", "Remove it.", "bad_patterns")
    return patterns
