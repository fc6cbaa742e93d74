"""The root of the search: baskets with their items in search order, and the tasks that grow from it."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ppum_sql.errors import PpumError, option
from ppum_sql.kernels import bare_kernel, cores, run_workers
from ppum_sql.mining.crew import Crew, Harvest
from ppum_sql.mining.itemsets.growth import Job, Worker
from ppum_sql.mining.itemsets.tables import (
    EXTENSION,
    OCCURRENCE,
    Records,
    Table,
    UInt32s,
    list_occurrences,
    tally,
)
from ppum_sql.mining.meter import Meter
from ppum_sql.model.arrays import Baskets, Int64s, PatternSet

_CHUNK_ROWS = 1 << 13
_ROWS_PER_THREAD = 1 << 16


class Root(NamedTuple):
    """A `Table` for the empty prefix, with one row for each basket. It serves any query."""

    items: UInt32s  # places in `order`
    utilities: Int64s
    starts: UInt32s
    order: Int64s  # item codes in search order
    longest: int


def search_order(item_rows: Int64s) -> Int64s:
    """The items that occur, rarest first: a rare item has few rows to project, a common one short rows."""
    order = np.argsort(item_rows, kind="stable")
    return order[item_rows[order] > 0]


@bare_kernel
def _sort_rows(
    baskets: Baskets, root: Root, places: UInt32s, cursors: UInt32s, spare: UInt32s, span: Int64s
) -> None:
    """Fill the root's rows for the baskets `span[0]:span[1]`, by a counting sort of all their entries.

    `places` maps an item to its place in the order. `spare` has shape (entries, 2). `root.starts[b]` serves
    as basket b's cursor, and is left at its trailer.
    """
    offsets, items, starts = baskets.offsets, baskets.items, root.starts
    first, end = np.uint32(offsets[span[0]]), np.uint32(offsets[span[1]])
    for place in range(len(cursors)):
        cursors[place] = 0
    for row in range(first, end):
        cursors[places[np.uint32(items[row])]] += 1
    total = 0
    for place in range(len(cursors)):
        total, cursors[place] = total + cursors[place], total
    for basket in range(span[0], span[1]):
        starts[basket] = offsets[basket] + basket
        trailer = offsets[basket + 1] + basket
        root.items[trailer], root.utilities[trailer] = 1, 0
        for row in range(np.uint32(offsets[basket]), np.uint32(offsets[basket + 1])):
            place = places[np.uint32(items[row])]
            spare[cursors[place], 0], spare[cursors[place], 1] = basket, row
            cursors[place] += 1
    for index in range(end - first):
        basket, row = spare[index, 0], spare[index, 1]
        root.items[starts[basket]] = places[np.uint32(items[row])]
        root.utilities[starts[basket]] = baskets.utilities[row]
        starts[basket] += 1
    for basket in range(span[0], span[1]):
        starts[basket] = offsets[basket] + basket


def _shares(starts: UInt32s, n_items: int) -> list[UInt32s]:
    """The rows split between threads, unless they are too few to repay a thread and its per-item arrays."""
    count = min(cores(), 1 + int(starts[-1]) // (_ROWS_PER_THREAD + 4 * n_items))
    cuts = np.linspace(0, len(starts) - 1, count + 1).astype(int)
    return [starts[first : end + 1] for first, end in pairwise(cuts)]


def plant(baskets: Baskets, order: Int64s) -> Root:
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
    root = Root(np.empty(size, np.uint32), np.empty(size, np.int64), starts, order, longest)
    places = np.zeros(baskets.n_items, np.uint32)
    places[order] = np.arange(len(order))
    chunk = max(_CHUNK_ROWS, 2 * len(order))
    cuts = np.append(np.searchsorted(offsets, np.arange(0, max(offsets[-1], 1), chunk)), len(offsets) - 1)
    count = len(_shares(starts, len(order)))

    def work(worker: int, stop: Int64s) -> None:
        cursors, spare = np.empty(len(order), np.uint32), np.empty((chunk + longest, 2), np.uint32)
        for index in np.array_split(np.arange(len(cuts) - 1), count)[worker]:
            if not stop[0]:
                _sort_rows(baskets, root, places, cursors, spare, cuts[index : index + 2])

    run_workers(work, count)
    return root


def _tally_shares(table: Table, shares: list[UInt32s], room: int) -> Records:
    """Each share's figures for each item: shape (shares, items)."""
    tallies = np.zeros((len(shares), len(table.extensions)), EXTENSION)
    run_workers(
        lambda share, _: tally(table, shares[share], tallies[share], room, np.empty(room, np.int64)),
        len(shares),
    )
    return tallies


def _index(table: Table, shares: list[UInt32s], counts: UInt32s, tasks: Int64s) -> Table:
    """The table with the occurrences of the items in `tasks` listed. `counts` has shape (shares, items)."""
    sizes = counts[:, tasks].T.astype(np.int64)
    padding = 8  # keeps the threads' spare places on separate cache lines
    firsts = (padding * len(shares) + np.cumsum(sizes) - sizes.ravel()).reshape(sizes.shape)
    table = table._replace(occurrences=np.empty(padding * len(shares) + sizes.sum(), OCCURRENCE))
    table.extensions["first"][tasks] = firsts[:, 0]
    strides = np.zeros(len(table.extensions), np.uint32)
    strides[tasks] = 1

    def work(share: int, _: Int64s) -> None:
        cursors = np.full(len(strides), padding * share, np.uint32)
        cursors[tasks] = firsts[:, share]
        list_occurrences(table, shares[share], cursors, strides)

    run_workers(work, len(shares))
    return table


def _singles(extensions: Records, threshold: int) -> PatternSet:
    high = extensions[extensions["utility"] >= threshold]
    return PatternSet(
        np.arange(len(high) + 1),
        high["item"].astype(np.int32),
        np.zeros(len(high), np.int32),
        high["utility"].astype(np.int64),
        high["support"].astype(np.int64),
    )


def grow(root: Root, meter: Meter, n_roots: int | None = None) -> PatternSet:
    """Answer `meter.query`, for the itemsets that hold one of the first `n_roots` items in search order."""
    query = meter.query
    max_length = max(1, min(query.max_length or root.longest, root.longest))
    extensions = np.zeros(len(root.order), EXTENSION)
    table = Table(root.items, root.utilities, np.empty(0, OCCURRENCE), extensions)
    shares = _shares(root.starts, len(root.order))
    tallies = _tally_shares(table, shares, max_length - 1)
    for field in ("utility", "bound", "support", "count"):
        extensions[field] = tallies[field].sum(axis=0)
    extensions["item"] = root.order

    harvest = Harvest(meter)
    if query.min_length <= 1:
        singles = _singles(extensions[:n_roots], query.threshold)
        meter.charge_found(singles)
        harvest.add(singles)
    harvest.raise_threshold()
    tasks = np.flatnonzero(extensions["bound"][:n_roots] >= harvest.threshold)
    if len(tasks) and max_length >= max(query.min_length, 2):
        table = _index(table, shares, tallies["count"], tasks)
        if query.top_k is not None:
            tasks = tasks[::-1].copy()  # common items have small subtrees that raise the threshold early
        job = Job(table, tasks, np.zeros_like(tasks), query.min_length, max_length)
        Crew(harvest, partial(Worker, job, query, max_length), max_length).run(0, len(tasks))
    return harvest.result()
