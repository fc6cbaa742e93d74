"""Matching many patterns against many sequences, through a prefix tree of the patterns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.prefixes import in_parts, prefixes
from ppum_sql.hiding.sequences.matching import Matcher, SortedLines, advance, open_sequence
from ppum_sql.kernels import atomic_load, bare_kernel, inlined
from ppum_sql.model.arrays import Int32s, Int64s, Lines, PatternSet, Records, grouped, offsets_of, owners
from ppum_sql.model.kind import Measure

_CHILDREN_PER_LINE = 8  # from this many, looking the sequence's items up beats trying each child

_FRAME = np.dtype([(name, "i8") for name in ("child", "stop", "low", "high", "line")])
"""A prefix in the walk: its children `child:stop` are still to try, and it has the ends `low:high`.
Unless `line` is -1, children are skipped to the items that the sequence has from that line on."""


class Tree(NamedTuple):
    """Node n has the children `children[n]:children[n + 1]`, by ascending code; node 0 is the root."""

    codes: Int64s
    children: Int64s
    labels: Int64s  # node n spells the patterns `spelled[labels[n]:labels[n + 1]]`
    spelled: Int64s
    patterns: PatternSet

    @classmethod
    def of(cls, patterns: PatternSet) -> Tree:
        opens = np.diff(patterns.elements, prepend=np.int32(0)) > 0
        opens[patterns.offsets[:-1]] = True
        entry_codes = 2 * patterns.items.astype(np.int64) + opens
        parents, n_levels, ends = prefixes(patterns.offsets, entry_codes)
        codes, nodes, count = np.append(0, n_levels), ends + 1, len(n_levels) + 1  # the root is node 0 here
        children = 1 + offsets_of(np.bincount(parents + 1, minlength=count))
        return cls(codes, children, *grouped(nodes, count), patterns)


class Occurrences(NamedTuple):
    """Sequence s holds the patterns `patterns[offsets[s]:offsets[s + 1]]`, each with its worth there."""

    offsets: Int64s
    patterns: Int32s
    values: Int64s


_UNLISTED = Occurrences(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))


@inlined
def _next_child(table: SortedLines, tree: Tree, frames: Records, depth: int, end: int) -> int:
    """The frame's next child to try, or -1."""
    child, last, line = frames[depth].child, frames[depth].stop, frames[depth].line
    while line >= 0 and child < last:
        while line < end and table.items[line] < tree.codes[child] >> 1:
            line = table.run_end[line]
        if line == end:
            return -1
        if table.items[line] == tree.codes[child] >> 1:
            break
        high = last
        while child < high:
            middle = (child + high) >> 1
            if tree.codes[middle] >> 1 < table.items[line]:
                child = middle + 1
            else:
                high = middle
    frames[depth].child, frames[depth].line = child + 1, line
    return int(child) if child < last else -1


@bare_kernel
def _walk(
    table: SortedLines,
    tree: Tree,
    scratch: tuple[Matcher, Records],
    sequences: Int64s,
    out: tuple[Int64s, Int64s, Occurrences],
    stop: Int64s,
) -> None:
    """Visit every pattern that each of the sequences holds, depth first.

    `scratch` ends in a `_FRAME` for each length of prefix. `out` is the patterns' totals, the sequences'
    counts of patterns, and occurrences to fill unless they are empty.
    """
    (matcher, frames), (sums, counts, found) = scratch, out
    for sequence in sequences:
        if atomic_load(stop, 0):
            return
        open_sequence(table, matcher, sequence)
        start, end = matcher.span[0], matcher.span[1]
        depth, node, low, high, count = -1, 0, 0, 1, 0
        while True:
            if high > low and tree.children[node + 1] > tree.children[node]:
                depth += 1
                frame, first, last = frames[depth], tree.children[node], tree.children[node + 1]
                frame.child, frame.stop, frame.low, frame.high = first, last, low, high
                frame.line = start if last - first > _CHILDREN_PER_LINE * (end - start) else -1
            node = -1
            while depth >= 0 and node < 0:
                node = _next_child(table, tree, frames, depth, end)
                depth -= node < 0
            if node < 0:
                break
            low = high = frames[depth].high
            if start <= matcher.runs[tree.codes[node] >> 1] < end:
                high, value = advance(table, matcher, frames[depth].low, low, tree.codes[node])
                for label in range(tree.labels[node], tree.labels[node + 1] if high > low else 0):
                    sums[tree.spelled[label]] += value
                    if len(found.values):
                        at = found.offsets[sequence] + count
                        found.patterns[at], found.values[at] = tree.spelled[label], value
                    count += 1
        counts[sequence] = count


def _walk_all(tree: Tree, table: SortedLines, chosen: Int64s | None, found: Occurrences) -> list[Int64s]:
    patterns, counts = tree.patterns, np.zeros(len(table.offsets) - 1, np.int64)
    longest = patterns.lengths.max(initial=0)

    def work(mine: Int64s, stop: Int64s) -> Int64s:
        sums, frames = np.zeros(patterns.size, np.int64), np.empty(longest + 1, _FRAME)
        _walk(table, tree, (Matcher.of(table, patterns), frames), mine, (sums, counts, found), stop)
        return sums

    return [np.sum(in_parts(work, np.arange(len(counts)) if chosen is None else chosen), axis=0), counts]


def totals(tree: Tree, table: SortedLines, sequences: Int64s | None = None) -> Int64s:
    """Each pattern's worth over the given sequences, or over all."""
    return _walk_all(tree, table, sequences, _UNLISTED)[0]


def occurrences(tree: Tree, table: SortedLines, sequences: Int64s | None = None) -> Occurrences:
    """The patterns in each of the given sequences, or in all."""
    offsets = offsets_of(_walk_all(tree, table, sequences, _UNLISTED)[1])
    found = Occurrences(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64))
    _walk_all(tree, table, sequences, found)
    return found


def utilities(measure: Measure, lines: Lines, patterns: PatternSet) -> Int64s:
    return totals(Tree.of(patterns), SortedLines.of(measure, lines))


def containments(inner: PatternSet, outer: PatternSet) -> Int64s:
    ones, n_items = np.ones(len(outer.items), np.int64), int(outer.items.max(initial=0)) + 1
    as_lines = Lines(outer.offsets, outer.items, outer.elements, ones, ones, ones > 0, n_items)
    found = occurrences(Tree.of(inner), SortedLines.of(Measure.SUPPORT, as_lines))
    return np.column_stack([found.patterns, owners(found.offsets)])[np.argsort(found.patterns, kind="stable")]
