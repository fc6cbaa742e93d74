"""A worker's depth-first stack: the prefix, its untried extensions and their pseudo-projections."""

from __future__ import annotations

from typing import NamedTuple

from ppum_sql.kernels import bare_inner, inlined
from ppum_sql.mining.sequences.events import Indexes
from ppum_sql.model.arrays import Int64s

CODE, START, STOP, UTILITY, SUPPORT, BOUND = range(6)
"""The columns of `Stack.nodes`. CODE is twice the item, plus 1 if it opens an element."""

NODE, FIRST, CURSOR, END, TOP, ELEMENT = range(6)
"""The columns of `Stack.frames`."""


class Stack(NamedTuple):
    """Frame d stands for the prefix of d items, which ends in `nodes[NODE]`; frame 0 is the empty prefix.

    Its extensions are `nodes[FIRST:END]`, tried up to CURSOR, and their projections end at entry TOP. A node's
    projection is the entries `START:STOP`. An entry copies nothing: it is a pointer to a sequence, and the
    offset of a row at which the node's pattern ends there.
    """

    frames: Int64s  # shape (longest pattern + 1, 6)
    nodes: Int64s  # shape (capacity, 6)
    pointers: Indexes
    offsets: Indexes
    values: Int64s  # for utilities, the best occurrence that ends at the entry; else empty


@inlined
def push(stack: Stack, depth: int, code: int, entries: int, figures: tuple[int, int, int]) -> int:
    """Give the frame an extension with its (utility, support, bound). Returns where its entries start."""
    node, start = stack.frames[depth, END], stack.frames[depth, TOP]
    stack.frames[depth, END], stack.frames[depth, TOP] = node + 1, start + entries
    nodes = stack.nodes
    nodes[node, CODE], nodes[node, START], nodes[node, STOP] = code, start, start + entries
    nodes[node, UTILITY], nodes[node, SUPPORT], nodes[node, BOUND] = figures
    return int(start)


@bare_inner
def best_first(nodes: Int64s, first: int, end: int) -> None:
    """Shell-sort `nodes[first:end]` by descending (utility, code), which no order of the sequences changes."""
    gap = end - first
    while gap > 1:
        gap = gap // 3 + 1
        for node in range(first + gap, end):
            low, high = node - gap, node
            while low >= first and (
                nodes[low, UTILITY] < nodes[high, UTILITY]
                or (nodes[low, UTILITY] == nodes[high, UTILITY] and nodes[low, CODE] < nodes[high, CODE])
            ):
                for column in range(nodes.shape[1]):
                    nodes[low, column], nodes[high, column] = nodes[high, column], nodes[low, column]
                low, high = low - gap, low
