"""The cheapest deletions that leave a sequence with no occurrence of a pattern."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences.matching import Matcher, Table, advance, code_at, run_of
from ppum_sql.kernels import bare_inner
from ppum_sql.mining.sequences.casts import i64
from ppum_sql.model.arrays import Floats, Int64s, PatternSet

_ELEMENT, _LINE, _ORIGIN, _LAYER = range(4)
_COST, _REACHED = range(2)


class Cutter(NamedTuple):
    """One thread's scratch space. A place is an element of the sequence that holds one of the pattern's."""

    matcher: Matcher
    prices: Floats  # by line of the open sequence, from 0: what deleting it costs; the caller fills it
    places: Int64s  # shape (n, 4): its element, its cheapest item's line, the place before, its layer's start
    costs: Floats  # shape (n, 2): of spoiling the place, and of making it the leftmost match

    @classmethod
    def of(cls, table: Table, patterns: PatternSet) -> Cutter:
        matcher = Matcher.of(table, patterns)
        room, longest = len(matcher.values), np.diff(table.offsets).max(initial=0)
        return cls(matcher, np.ones(longest), np.empty((room, 4), np.int64), np.empty((room, 2)))


@bare_inner
def _add_layer(
    table: Table, cutter: Cutter, patterns: PatternSet, pattern: int, entry: int, top: int
) -> tuple[int, int]:
    """List from `top` on the places of the element that starts at `entry`. Returns the next entry and top."""
    matcher, places, costs = cutter.matcher, cutter.places, cutter.costs
    low, high, stop = i64(0), i64(1), entry
    while stop < patterns.offsets[pattern + 1] and patterns.elements[stop] == patterns.elements[entry]:
        low, high = high, advance(table, matcher, low, high, code_at(patterns, pattern, stop))[0]
        stop += 1
    for place in range(top, top + high - low):
        places[place, _ELEMENT], places[place, _LAYER] = matcher.elements[low + place - top], top
        costs[place, _COST] = np.inf
    for member in range(entry, stop):
        line, end = run_of(table, matcher, i64(patterns.items[member]))
        for place in range(top, top + high - low):
            while table.elements[line] < places[place, _ELEMENT]:
                line += 1
            first, cost = line, 0.0
            while line < end and table.elements[line] == places[place, _ELEMENT]:
                if table.units[line] > 0:
                    cost += cutter.prices[line - matcher.span[0]] if table.editable[line] else np.inf
                line += 1
            if cost < costs[place, _COST]:
                costs[place, _COST], places[place, _LINE] = cost, first
    return stop, top + high - low


@bare_inner
def _spoil(table: Table, places: Int64s, origin: int, first: int, stop: int) -> None:
    """Delete the cheapest item of the places `first:stop` that come after the place `origin`."""
    for place in range(first, stop):
        if places[place, _ELEMENT] > places[origin, _ELEMENT]:
            line = places[place, _LINE]
            end = table.run_end[line]
            while line < end and table.elements[line] == places[place, _ELEMENT]:
                table.units[line] = 0
                line += 1


@bare_inner
def cut(table: Table, cutter: Cutter, patterns: PatternSet, pattern: int, apply: bool) -> float:
    """The least cost of breaking the pattern in the open sequence; infinite if fixed lines hold it.

    With `apply`, make those deletions. A sequence holds a pattern exactly when matching each element as early
    as possible succeeds. So a cut is a path of leftmost matches, one per layer, that spoils the places it
    passes over and ends by spoiling all that remain in the next layer. This finds the shortest such path.
    """
    places, costs = cutter.places, cutter.costs
    places[0, _ELEMENT], costs[0, _REACHED] = -1, 0.0
    entry, low, high = patterns.offsets[pattern], i64(0), i64(1)
    least, ending = np.inf, (low, low, low)
    while entry < patterns.offsets[pattern + 1]:
        entry, top = _add_layer(table, cutter, patterns, pattern, entry, high)
        running, origin = np.inf, low
        for place in range(high, top + 1):
            while low < high and (place == top or places[low, _ELEMENT] < places[place, _ELEMENT]):
                if costs[low, _REACHED] < running:
                    running, origin = costs[low, _REACHED], low
                low += 1
            if place < top:
                costs[place, _REACHED], places[place, _ORIGIN] = running, origin
                running += costs[place, _COST]
        if running < least:
            least, ending = running, (origin, high, top)
        low, high = high, top
    if apply and least < np.inf:
        origin, first, stop = ending
        _spoil(table, places, origin, first, stop)
        while origin > 0:
            _spoil(table, places, places[origin, _ORIGIN], places[origin, _LAYER], origin)
            origin = places[origin, _ORIGIN]
    return float(least)


@bare_inner
def lower_item(table: Table, matcher: Matcher, item: int, units: int) -> None:
    """Lower the item's editable, profitable lines in the open sequence to at most `units`."""
    first, stop = run_of(table, matcher, item)
    for line in range(first, stop):
        if table.editable[line] and table.unit_utility[line] > 0:
            table.units[line] = min(table.units[line], units)
