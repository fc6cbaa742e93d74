"""Finding a pattern's best occurrence in one sequence, as its lines stand."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import bare_inner, i64, inlined, u64
from ppum_sql.model.arrays import Bools, Int32s, Int64s, Lines, PatternSet, owners
from ppum_sql.model.kind import Measure

LOWEST = -(2**63)


class SortedLines(NamedTuple):
    """Lines ordered by (sequence, item, element), so that an item's lines in a sequence form a run."""

    offsets: Int64s
    items: Int32s
    elements: Int32s
    units: Int64s
    unit_utility: Int64s
    editable: Bools
    run_end: Int64s  # by line: where its run stops
    origin: Int64s  # each line's index in `Lines`
    n_items: int
    longest_run: int
    by_support: bool

    @classmethod
    def of(cls, measure: Measure, lines: Lines) -> SortedLines:
        keys = owners(lines.offsets) * lines.n_items + lines.items
        origin = np.argsort(keys, kind="stable")
        ends = np.flatnonzero(np.diff(keys[origin], append=-1)) + 1
        lengths = np.diff(ends, prepend=0)
        return cls(
            lines.offsets,
            lines.items[origin],
            lines.elements[origin],
            lines.units[origin],
            lines.unit_utility[origin],
            lines.editable[origin],
            np.repeat(ends, lengths),
            origin,
            int(lines.n_items),
            int(lengths.max(initial=1)),
            measure is Measure.SUPPORT,
        )

    def having(self, units: Int64s) -> SortedLines:
        """The same lines with a private copy of these units."""
        return self._replace(units=units.copy())


class Matcher(NamedTuple):
    """One thread's view of the open sequence, and the ends of the prefixes being matched in it.

    An end is an element in which a prefix can finish, with the best utility of doing so. A prefix's ends
    are consecutive and ascending. End 0 is the empty prefix's.
    """

    span: Int64s  # the open sequence's first line and the one after its last
    runs: Int64s  # by item: its first line in the open sequence; stale values lie outside the span
    elements: Int32s
    values: Int64s

    @classmethod
    def of(cls, table: SortedLines, patterns: PatternSet) -> Matcher:
        room = 1 + table.longest_run * int(patterns.lengths.max(initial=1))
        elements, values = np.empty(room, np.int32), np.empty(room, np.int64)
        elements[0], values[0] = -1, 0
        n_items = max(table.n_items, int(patterns.items.max(initial=0)) + 1)
        return cls(np.zeros(2, np.int64), np.full(n_items, -1, np.int64), elements, values)


@bare_inner
def open_sequence(table: SortedLines, matcher: Matcher, sequence: int) -> None:
    line, end = table.offsets[sequence], table.offsets[sequence + 1]
    matcher.span[0], matcher.span[1] = line, end
    while line < end:
        matcher.runs[table.items[line]] = line
        line = table.run_end[line]


@inlined
def run_of(table: SortedLines, matcher: Matcher, item: int) -> tuple[int, int]:
    """The range of the item's lines in the open sequence, deleted ones included."""
    line = matcher.runs[u64(item)]
    if matcher.span[0] <= line < matcher.span[1]:
        return line, table.run_end[u64(line)]
    return 0, 0


@inlined
def code_at(patterns: PatternSet, pattern: int, entry: int) -> int:
    """Twice the entry's item, plus 1 if it opens an element."""
    opens = entry == patterns.offsets[pattern] or patterns.elements[entry] != patterns.elements[entry - 1]
    return int(2 * patterns.items[entry] + opens)


@inlined
def advance(table: SortedLines, matcher: Matcher, low: int, high: int, code: int) -> tuple[int, int]:
    """Extend the prefix with the ends `low:high`, writing the new ends from `high` on.

    Returns where they stop, and their best utility.
    """
    first, stop = run_of(table, matcher, code >> 1)
    line, end, top, one = u64(first), u64(low), u64(high), u64(1)
    before = best = LOWEST
    while line < u64(stop):
        element, utility, present = table.elements[line], 0, False
        while line < u64(stop) and table.elements[line] == element:
            utility += table.units[line] * table.unit_utility[line]
            present |= table.units[line] > 0
            line += one
        while end < u64(high) and matcher.elements[end] < element:
            before = max(before, matcher.values[end])
            end += one
        start = before
        if not code & 1:
            start = matcher.values[end] if end < u64(high) and matcher.elements[end] == element else LOWEST
        if present and start != LOWEST:
            matcher.elements[top], matcher.values[top] = element, start + utility
            best = max(best, start + utility)
            top += one
    return i64(top), 1 if table.by_support else best


@bare_inner
def best_occurrence(table: SortedLines, matcher: Matcher, patterns: PatternSet, pattern: int) -> int:
    """The pattern's utility in the open sequence (by support, 1), or LOWEST if it does not occur."""
    low, high, best = i64(0), i64(1), 0
    for entry in range(patterns.offsets[pattern], patterns.offsets[pattern + 1]):
        top, best = advance(table, matcher, low, high, code_at(patterns, pattern, entry))
        if top == high:
            return LOWEST
        low, high = high, top
    return best


@bare_inner
def worth(table: SortedLines, matcher: Matcher, patterns: PatternSet, pattern: int) -> int:
    """What the open sequence adds to the pattern's total."""
    best = best_occurrence(table, matcher, patterns, pattern)
    return 0 if best == LOWEST else best
