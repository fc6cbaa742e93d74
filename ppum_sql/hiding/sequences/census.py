"""Matching many patterns against many sequences, through a prefix tree of the patterns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.prefixes import prefixes
from ppum_sql.hiding.sequences.matching import Matcher, Table, advance, open_sequence
from ppum_sql.kernels import atomic_load, bare_kernel, cores, inlined, run_workers
from ppum_sql.model.arrays import Bools, Int32s, Int64s, Lines, PatternSet, offsets_of, owners
from ppum_sql.model.kind import Kind

_CHILD, _LAST_CHILD, _LOW, _HIGH, _LINE = range(5)
_CHILDREN_PER_LINE = 8


class Tree(NamedTuple):
    """Node n has the children `children[n]:children[n + 1]`, by ascending code; node 0 is the root."""

    codes: Int64s
    children: Int64s
    labels: Int64s  # node n spells the patterns `spelled[labels[n]:labels[n + 1]]`
    spelled: Int64s

    @classmethod
    def of(cls, patterns: PatternSet) -> Tree:
        opens = np.diff(patterns.elements, prepend=np.int32(0)) > 0
        opens[patterns.offsets[:-1]] = True
        entry_codes = 2 * patterns.items.astype(np.int64) + opens
        parents, steps, ends = prefixes(patterns.offsets, entry_codes)
        codes, nodes, count = np.append(0, steps), ends + 1, len(steps) + 1  # the root is node 0 here
        children = 1 + offsets_of(np.bincount(parents + 1, minlength=count))
        return cls(
            codes, children, offsets_of(np.bincount(nodes, minlength=count)), np.argsort(nodes, kind="stable")
        )


class Holdings(NamedTuple):
    """Sequence s holds the patterns `patterns[offsets[s]:offsets[s + 1]]`, each with its worth there."""

    offsets: Int64s
    patterns: Int32s
    values: Int64s


@inlined
def _next_child(table: Table, tree: Tree, frames: Int64s, depth: int, end: int) -> int:
    """The frame's next child to try, or -1. A frame with a LINE skips to the items that the sequence has."""
    child, last, line = frames[depth, _CHILD], frames[depth, _LAST_CHILD], frames[depth, _LINE]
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
    frames[depth, _CHILD], frames[depth, _LINE] = child + 1, line
    return int(child) if child < last else -1


@bare_kernel
def _walk(
    table: Table,
    tree: Tree,
    scratch: tuple[Matcher, Int64s],
    sequences: Int64s,
    out: tuple[Int64s, Int64s, Holdings],
    stop: Int64s,
) -> None:
    """Visit every pattern that each of the sequences holds.

    `scratch` ends in the frames, of shape (longest pattern + 1, 5). `out` is the patterns' totals, the
    sequences' counts of patterns, and holdings to fill unless they are empty.
    """
    (matcher, frames), (totals, counts, holdings) = scratch, out
    for sequence in sequences:
        if atomic_load(stop, 0):
            return
        open_sequence(table, matcher, sequence)
        start, end = matcher.span[0], matcher.span[1]
        depth, node, low, high, count = -1, 0, 0, 1, 0
        while True:
            if high > low and tree.children[node + 1] > tree.children[node]:
                depth += 1
                frames[depth, _CHILD], frames[depth, _LAST_CHILD] = (
                    tree.children[node],
                    tree.children[node + 1],
                )
                many = tree.children[node + 1] - tree.children[node] > _CHILDREN_PER_LINE * (end - start)
                frames[depth, _LOW], frames[depth, _HIGH], frames[depth, _LINE] = (
                    low,
                    high,
                    start if many else -1,
                )
            node = -1
            while depth >= 0 and node < 0:
                node = _next_child(table, tree, frames, depth, end)
                depth -= node < 0
            if node < 0:
                break
            low = high = frames[depth, _HIGH]
            if start <= matcher.runs[tree.codes[node] >> 1] < end:
                high, value = advance(table, matcher, frames[depth, _LOW], low, tree.codes[node])
                for label in range(tree.labels[node], tree.labels[node + 1] if high > low else 0):
                    totals[tree.spelled[label]] += value
                    if len(holdings.values):
                        at = holdings.offsets[sequence] + count
                        holdings.patterns[at], holdings.values[at] = tree.spelled[label], value
                    count += 1
        counts[sequence] = count


def spread(work: Callable[[Int64s, Int64s], object], tasks: Int64s) -> None:
    """Deal the tasks out in turn to a thread for each core, which calls `work(its tasks, stop)`."""
    threads = min(cores(), 1 + len(tasks) // 64)
    run_workers(lambda worker, stop: work(tasks[worker::threads].copy(), stop), threads)


class Census:
    """A set of patterns, ready to be counted in any state of a table."""

    def __init__(self, patterns: PatternSet) -> None:
        self._patterns = patterns
        self._tree = Tree.of(patterns)

    def _take(
        self, table: Table, sequences: Int64s | None, holdings: Holdings | None
    ) -> tuple[Int64s, Int64s]:
        patterns, counts = self._patterns, np.zeros(len(table.offsets) - 1, np.int64)
        filled = holdings or Holdings(counts[:0], np.empty(0, np.int32), counts[:0])
        parts = []

        def work(mine: Int64s, stop: Int64s) -> None:
            totals = np.zeros(patterns.size, np.int64)
            frames = np.empty((patterns.lengths.max(initial=0) + 1, _LINE + 1), np.int64)
            _walk(
                table, self._tree, (Matcher.of(table, patterns), frames), mine, (totals, counts, filled), stop
            )
            parts.append(totals)

        spread(work, np.arange(len(counts)) if sequences is None else sequences)
        return np.sum(parts, axis=0), counts

    def totals(self, table: Table, sequences: Int64s | None = None) -> Int64s:
        """Each pattern's worth over the given sequences, or over all."""
        return self._take(table, sequences, None)[0]

    def holdings(self, table: Table, sequences: Int64s | None = None) -> Holdings:
        """The patterns in each of the given sequences, or in all."""
        offsets = offsets_of(self._take(table, sequences, None)[1])
        holdings = Holdings(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64))
        self._take(table, sequences, holdings)
        return holdings


def sharing(patterns: PatternSet, items: Int32s) -> Bools:
    """Which of the patterns have one of these items."""
    return np.diff(np.searchsorted(np.flatnonzero(np.isin(patterns.items, items)), patterns.offsets)) > 0


def utilities(kind: Kind, lines: Lines, units: Int64s, patterns: PatternSet) -> Int64s:
    """Each pattern's utility or support within the lines, given these units."""
    return Census(patterns).totals(Table.of(kind, lines, units))


def as_table(patterns: PatternSet) -> Table:
    """The patterns, each as a sequence."""
    ones = np.ones(len(patterns.items), np.int64)
    n_items = int(patterns.items.max(initial=0)) + 1
    lines = Lines(patterns.offsets, patterns.items, patterns.elements, ones, ones, ones > 0, n_items)
    return Table.of(Kind.FREQUENT_SEQUENCES, lines, ones)


def containments(inner: PatternSet, outer: PatternSet) -> Int64s:
    """The ascending pairs (i, j), shape (n, 2), where `outer[j]` is a supersequence of `inner[i]` or equals it."""
    held = Census(inner).holdings(as_table(outer))
    pairs = np.column_stack([held.patterns, owners(held.offsets)])
    return pairs[np.argsort(held.patterns, kind="stable")]
