"""A worker's depth-first stack: the prefix, its untried extensions and their pseudo-projections."""

from __future__ import annotations

from typing import Any, NamedTuple

from ppum_sql.kernels import bare_inner, inlined
from ppum_sql.mining.storage import Records, UInt32s, integers
from ppum_sql.model.arrays import Int64s

EXTENSION = integers("code", "start", "end", "utility", "support", "bound")
"""A prefix plus an item, whose projection is the entries `start:end`. `code` is twice the item, plus 1 for an
S-extension, which opens an element. An I-extension joins the prefix's last element."""

FRAME = integers("prefix", "elements", "first", "next", "end", "entry_top")
"""The extension number `prefix`, of so many `elements`. Its own extensions are `first:end`, tried up to `next`,
and their projections end at `entry_top`."""


class Stack(NamedTuple):
    """Frame d stands for the prefix of d items, and frame 0 for the empty one.

    An entry copies nothing: it is a pointer to a sequence, and the offset of a row at which a pattern ends there.
    """

    frames: Records  # one more than the longest pattern has items
    extensions: Records
    pointers: UInt32s
    offsets: UInt32s
    values: Int64s  # by utility, the best occurrence that ends at the entry; else empty


@inlined
def prefix_at(stack: Stack, depth: int) -> Any:
    return stack.extensions[stack.frames[depth]["prefix"]]


@inlined
def push(stack: Stack, depth: int, code: int, entries: int, figures: tuple[int, int, int]) -> Any:
    """Give the frame an extension with its (utility, support, bound), and return that."""
    frame = stack.frames[depth]
    extension, start = stack.extensions[frame["end"]], frame["entry_top"]
    frame["end"], frame["entry_top"] = frame["end"] + 1, start + entries
    extension["code"], extension["start"], extension["end"] = code, start, start + entries
    extension["utility"], extension["support"], extension["bound"] = figures
    return extension


@bare_inner
def best_first(extensions: Records, first: int, end: int) -> None:
    """Shell-sort `first:end` by descending (utility, code), which no order of the sequences changes.

    `extensions[end]` is spare, and holds the one that is being moved.
    """
    gap = end - first
    while gap > 1:
        gap = gap // 3 + 1
        for index in range(first + gap, end):
            extensions[end], low = extensions[index], index - gap
            key = extensions[end]["utility"], extensions[end]["code"]
            while low >= first and (extensions[low]["utility"], extensions[low]["code"]) < key:
                extensions[low + gap] = extensions[low]
                low -= gap
            extensions[low + gap] = extensions[end]
