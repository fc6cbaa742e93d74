"""The search for itemsets: baskets with their items in search order, and the tasks that grow from them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ppum_sql.errors import PpumError, option
from ppum_sql.kernels import bare_kernel, cores, run_tasks, u32
from ppum_sql.mining.itemsets.growth import DepthFirstSearch, Tasks
from ppum_sql.mining.itemsets.tables import EXTENSION, OCCURRENCE, Projection, list_occurrences, tally
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.results import Results, search_tasks
from ppum_sql.mining.storage import Records, UInt32s
from ppum_sql.model.arrays import Baskets, Int64s, PatternSet

_SORTED_ROW = np.dtype([("basket", "u4"), ("row", "u4")])
_CHUNK_ROWS = 1 << 13  # sorted at once: few enough to stay in a core's cache
_ROWS_PER_THREAD, _ROWS_PER_ITEM = 1 << 16, 4  # what a thread costs to start, and its arrays for each item


class Layout(NamedTuple):
    """A `Projection` for the empty prefix, with one row for each basket. It serves any query."""

    items: UInt32s  # places in `order`
    utilities: Int64s
    starts: UInt32s
    order: Int64s  # item codes in search order
    longest: int


@bare_kernel
def _sort_rows(
    baskets: Baskets, layout: Layout, places: UInt32s, cursors: UInt32s, spare: Records, span: tuple[int, int]
) -> None:
    """Fill the layout's rows for a span of baskets, by a counting sort of all their entries.

    `places` maps an item to its place in the order. `cursors` starts at 0 for each place, and `spare` has a
    `_SORTED_ROW` for each entry. Meanwhile, `layout.starts[b]` serves as basket b's cursor.
    """
    offsets, items, starts, (low, high) = baskets.offsets, baskets.items, layout.starts, span
    first, end = u32(offsets[low]), u32(offsets[high])
    for row in range(first, end):
        cursors[places[u32(items[row])]] += 1
    total = 0
    for place in range(len(cursors)):
        total, cursors[place] = total + cursors[place], total
    for basket in range(low, high):
        starts[basket] = offsets[basket] + basket
        trailer = offsets[basket + 1] + basket
        layout.items[trailer], layout.utilities[trailer] = 1, 0
        for row in range(u32(offsets[basket]), u32(offsets[basket + 1])):
            place = places[u32(items[row])]
            spare[cursors[place]]["basket"], spare[cursors[place]]["row"] = basket, row
            cursors[place] += 1
    for index in range(end - first):
        basket, row = spare[index]["basket"], spare[index]["row"]
        layout.items[starts[basket]] = places[u32(items[row])]
        layout.utilities[starts[basket]] = baskets.utilities[row]
        starts[basket] += 1
    for basket in range(low, high):
        starts[basket] = offsets[basket] + basket


def _shares(starts: UInt32s, n_items: int) -> list[UInt32s]:
    """The rows split between threads, unless they are too few to repay a thread and its per-item arrays."""
    count = min(cores(), 1 + int(starts[-1]) // (_ROWS_PER_THREAD + _ROWS_PER_ITEM * n_items))
    cuts = np.linspace(0, len(starts) - 1, count + 1).astype(int)
    return [starts[first : end + 1] for first, end in pairwise(cuts)]


def prepare(baskets: Baskets, order: Int64s, n_roots: int) -> Callable[[Meter], PatternSet]:
    """Lay out the baskets for searching. `order` must list every item that they hold."""
    offsets = baskets.offsets
    size = len(baskets.items) + len(offsets) - 1
    if size >= 2**32:
        raise PpumError(
            "One partition has over 4 billion rows.",
            f"Lower {option('budget.memory')}, or raise the threshold.",
        )
    longest = int(np.diff(offsets).max(initial=0))
    starts = np.empty(len(offsets), np.uint32)
    starts[-1] = size
    layout = Layout(np.empty(size, np.uint32), np.empty(size, np.int64), starts, order, longest)
    places = np.zeros(baskets.n_items, np.uint32)
    places[order] = np.arange(len(order))
    chunk = max(_CHUNK_ROWS, 2 * len(order))
    cuts = np.append(np.searchsorted(offsets, np.arange(0, max(offsets[-1], 1), chunk)), len(offsets) - 1)

    def sort(index: int, _: Int64s) -> None:
        cursors, spare = np.zeros(len(order), np.uint32), np.empty(chunk + longest, _SORTED_ROW)
        _sort_rows(baskets, layout, places, cursors, spare, (cuts[index], cuts[index + 1]))

    run_tasks(sort, len(cuts) - 1)
    return partial(_search, layout, n_roots)


def _index(table: Projection, shares: list[UInt32s], counts: UInt32s, roots: Int64s) -> Projection:
    """The table with the occurrences of the items in `roots` listed. `counts` has shape (shares, items)."""
    sizes = counts[:, roots].T.astype(np.int64)
    padding = 8  # keeps the threads' spare places on separate cache lines
    firsts = (padding * len(shares) + np.cumsum(sizes) - sizes.ravel()).reshape(sizes.shape)
    table = table._replace(occurrences=np.empty(padding * len(shares) + sizes.sum(), OCCURRENCE))
    table.extensions["first"][roots] = firsts[:, 0]
    strides = np.zeros(len(table.extensions), np.uint32)
    strides[roots] = 1

    def work(share: int, _: Int64s) -> None:
        cursors = np.full(len(strides), padding * share, np.uint32)
        cursors[roots] = firsts[:, share]
        list_occurrences(table, shares[share], cursors, strides)

    run_tasks(work, len(shares))
    return table


def _search(layout: Layout, n_roots: int, meter: Meter) -> PatternSet:
    """Answer `meter.query`, for the itemsets that hold one of the first `n_roots` items in search order."""
    query = meter.query
    max_length = max(1, min(query.max_length or layout.longest, layout.longest))
    extensions = np.zeros(len(layout.order), EXTENSION)
    table = Projection(layout.items, layout.utilities, np.empty(0, OCCURRENCE), extensions)
    shares = _shares(layout.starts, len(layout.order))
    tallies, room = np.zeros((len(shares), len(extensions)), EXTENSION), max_length - 1
    run_tasks(lambda s, _: tally(table, shares[s], tallies[s], room, np.empty(room, np.int64)), len(shares))
    for field in ("utility", "bound", "support", "count"):
        extensions[field] = tallies[field].sum(axis=0)
    extensions["item"] = layout.order

    results = Results(meter)
    if query.min_length <= 1:
        high = np.flatnonzero(extensions["utility"][:n_roots] >= query.threshold)
        items = layout.order[high].astype(np.int32)
        figures = extensions["utility"][high], extensions["support"][high].astype(np.int64)
        results.add(0, PatternSet(np.arange(len(high) + 1), items, np.zeros_like(items), *figures))
    results.raise_threshold()
    roots = np.flatnonzero(extensions["bound"][:n_roots] >= results.threshold)
    if len(roots) and max_length >= max(query.min_length, 2):
        table = _index(table, shares, tallies["count"], roots)
        if query.top_k is not None:
            roots = roots[::-1].copy()  # common items have small subtrees that raise the threshold early
        tasks = Tasks(table, roots, np.zeros_like(roots), query.min_length, max_length)
        search_tasks(results, len(roots), partial(DepthFirstSearch, tasks, query), max_length)
    return results.patterns()
