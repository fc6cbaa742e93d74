"""The cheapest deletions that leave a sequence with no occurrence of a pattern."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences.matching import Matcher, SortedLines, advance, code_at, run_of
from ppum_sql.kernels import bare_inner, i64
from ppum_sql.model.arrays import Floats, PatternSet, Records

_PLACE = np.dtype(
    [("element", "i8"), ("line", "i8"), ("origin", "i8"), ("layer", "i8"), ("cost", "f8"), ("reached", "f8")]
)
"""An element of the sequence that holds one of the pattern's. Spoiling it, by deleting the item at `line`, has
a `cost`. It is `reached` as the leftmost match at a least cost, from the place `origin`. The places of one
element of the pattern are a layer, which starts at `layer`."""


class Breaker(NamedTuple):
    """One thread's scratch space."""

    matcher: Matcher
    prices: Floats  # by line of the open sequence, from 0: what deleting it costs; the caller fills it
    places: Records  # of `_PLACE`

    @classmethod
    def of(cls, table: SortedLines, patterns: PatternSet) -> Breaker:
        matcher = Matcher.of(table, patterns)
        room, longest = len(matcher.values), np.diff(table.offsets).max(initial=0)
        return cls(matcher, np.ones(longest), np.empty(room, _PLACE))


@bare_inner
def _add_layer(
    table: SortedLines, breaker: Breaker, patterns: PatternSet, pattern: int, entry: int, top: int
) -> tuple[int, int]:
    """List from `top` on the places of the element that starts at `entry`. Returns the next entry and top."""
    matcher, places = breaker.matcher, breaker.places
    low, high, stop = i64(0), i64(1), entry
    while stop < patterns.offsets[pattern + 1] and patterns.elements[stop] == patterns.elements[entry]:
        low, high = high, advance(table, matcher, low, high, code_at(patterns, pattern, stop))[0]
        stop += 1
    for place in range(top, top + high - low):
        places[place].element, places[place].layer = matcher.elements[low + place - top], top
        places[place].cost = np.inf
    for member in range(entry, stop):
        line, end = run_of(table, matcher, i64(patterns.items[member]))
        for place in range(top, top + high - low):
            while table.elements[line] < places[place].element:
                line += 1
            first, cost = line, 0.0
            while line < end and table.elements[line] == places[place].element:
                if table.units[line] > 0:
                    cost += breaker.prices[line - matcher.span[0]] if table.editable[line] else np.inf
                line += 1
            if cost < places[place].cost:
                places[place].cost, places[place].line = cost, first
    return stop, top + high - low


@bare_inner
def _spoil(table: SortedLines, places: Records, origin: int, first: int, stop: int) -> None:
    """Delete the cheapest item of the places `first:stop` that come after the place `origin`."""
    for place in range(first, stop):
        if places[place].element > places[origin].element:
            line = places[place].line
            end = table.run_end[line]
            while line < end and table.elements[line] == places[place].element:
                table.units[line] = 0
                line += 1


@bare_inner
def break_pattern(
    table: SortedLines, breaker: Breaker, patterns: PatternSet, pattern: int, apply: bool
) -> float:
    """The least cost of breaking the pattern in the open sequence; infinite if fixed lines hold it.

    With `apply`, make those deletions. A sequence holds a pattern exactly when matching each element as early
    as possible succeeds. So a break is a path of leftmost matches, one per layer, that spoils the places it
    passes over and ends by spoiling all that remain in the next layer. This finds the shortest such path.
    """
    places = breaker.places
    places[0].element, places[0].reached = -1, 0.0
    entry, low, high = patterns.offsets[pattern], i64(0), i64(1)
    least, ending = np.inf, (low, low, low)
    while entry < patterns.offsets[pattern + 1]:
        entry, top = _add_layer(table, breaker, patterns, pattern, entry, high)
        running, origin = np.inf, low
        for place in range(high, top + 1):
            while low < high and (place == top or places[low].element < places[place].element):
                if places[low].reached < running:
                    running, origin = places[low].reached, low
                low += 1
            if place < top:
                places[place].reached, places[place].origin = running, origin
                running += places[place].cost
        if running < least:
            least, ending = running, (origin, high, top)
        low, high = high, top
    if apply and least < np.inf:
        origin, first, stop = ending
        _spoil(table, places, origin, first, stop)
        while origin > 0:
            _spoil(table, places, places[origin].origin, places[origin].layer, origin)
            origin = places[origin].origin
    return float(least)


@bare_inner
def lower_item(table: SortedLines, matcher: Matcher, item: int, units: int) -> None:
    """Lower the item's editable, profitable lines in the open sequence to at most `units`."""
    first, stop = run_of(table, matcher, item)
    for line in range(first, stop):
        if table.editable[line] and table.unit_utility[line] > 0:
            table.units[line] = min(table.units[line], units)
