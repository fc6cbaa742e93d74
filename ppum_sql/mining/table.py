"""Searching a table through its reader: whole if it fits in memory, else one partition at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ppum_sql.errors import PpumError, option
from ppum_sql.mining.assemble import assemble
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.partitions import Slicer, next_query, search_slice
from ppum_sql.mining.results import Results
from ppum_sql.mining.search import Prepared, algorithm_for, search_order
from ppum_sql.mining.supports import count_rules
from ppum_sql.model.arrays import Baskets, Bools, Floats, Int64s, PatternSet
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.lift import Rules
from ppum_sql.model.search import Reader, Search
from ppum_sql.progress import stage


class TableMiner:
    """A `Miner` that reads only the rows that SQL cannot rule out, and keeps them for later searches.

    `floor` is the lowest threshold that will be asked, so that one read serves every search. With a Dask
    `client`, the partitions are searched on its workers.
    """

    def __init__(self, reader: Reader, kind: Kind, client: Any = None, floor: int | None = None) -> None:
        if client is not None and (not hasattr(client, "scatter") or client.asynchronous):
            raise PpumError(
                f"{option('client')} must be a synchronous Dask client, not this {type(client).__name__}.",
                "Give distributed.Client(address), or leave it out.",
            )
        self._reader, self._kind, self._client, self._floor = reader, kind, client, floor
        self.counts_supports = False  # whether to keep what `lifts` needs, at 4 bytes a row
        self._baskets: Baskets | None = None
        self._candidates: tuple[int, Bools] | None = None
        self._held: Prepared | Baskets | None = None  # a cluster's slices are cut from plain baskets

    def release(self) -> None:
        """Free the arrays. A later search reads the table again."""
        self._candidates = self._held = self._baskets = None

    def __call__(self, query: Search) -> PatternSet:
        item_rows = self._reader.item_rows
        query = self._seeded(query)
        items = self._items(query.threshold)
        meter = Meter(query, int(item_rows.sum()))
        rows = np.where(items, item_rows, 0)
        if not rows.any():
            return PatternSet.of([])
        algorithm = algorithm_for(self._kind)
        if int(rows.sum()) * algorithm.bytes_per_row > query.budget.memory:
            self._held = self._baskets = None
        elif self._held is None:
            self._held = assemble(self._reader.rows(items), len(items), self._kind)
            if self.counts_supports:
                self._baskets = self._held._replace(
                    utilities=np.zeros(0, np.int64), elements=np.zeros(0, np.int32)
                )
            if self._client is None:
                order = search_order(rows)
                self._held = algorithm.prepare(self._held, order, len(order))
        if callable(self._held):
            return self._held(meter)
        return self._by_partition(
            Slicer(self._reader, self._kind, items, query.budget.memory, self._held), meter
        )

    def lifts(self, itemsets: PatternSet, memory: int) -> Callable[[PatternSet], Floats]:
        """A function that gives the lifts of any of the latest search's itemsets, without reading the table.

        From a table in memory they are counted when they are asked for. Otherwise all are, now.
        """
        held, (_, items) = self._baskets, self._candidates or (0, self._reader.item_rows > 0)
        is_whole = held is not None and not self._reader.item_rows[~items].any()
        baskets = len(held.offsets) - 1 if held and is_whole else self._reader.baskets()
        if held is not None:
            return lambda some: count_rules(held, some, baskets).lifts()

        def count(parts: PatternSet) -> Int64s:
            slicer, found = (
                Slicer(self._reader, self._kind, items, memory, None),
                np.zeros(parts.size, np.int64),
            )
            place = np.zeros(len(items), np.int64)
            place[slicer.order] = np.arange(len(slicer.order))
            first = np.minimum.reduceat(place[parts.items], parts.offsets[:-1])
            for partition, part in slicer.slices() if parts.size else ():
                mine = (partition.first <= first) & (first < partition.end)
                found[mine] = count_rules(part.baskets, parts.take(mine), 0).support
            return found

        lifts, keys = Rules.of(itemsets, baskets, count).lifts(), itemsets.keys()
        order = np.argsort(keys)
        return lambda some: lifts[order[keys.searchsorted(some.keys(), sorter=order)]]

    def _seeded(self, query: Search) -> Search:
        """The top k all reach the k-th best single item, which is known if it is the sum of the item's rows."""
        sums_rows = self._kind.shape is Shape.SET and self._kind.measure is Measure.UTILITY
        if not sums_rows or query.top_k is None or query.min_length > 1:
            return query
        utility = self._reader.item_utility
        if query.top_k > len(utility):
            return query
        kth = int(np.partition(utility, -query.top_k)[-query.top_k])
        return replace(query, threshold=max(query.threshold, kth))

    def _items(self, threshold: int) -> Bools:
        """The candidates for this threshold or a lower one. Arrays that lack any of them are dropped."""
        if self._candidates is None or threshold < self._candidates[0]:
            threshold = min(threshold, self._floor or threshold)
            items = self._reader.candidates(threshold)
            if self._candidates is not None and not np.array_equal(items, self._candidates[1]):
                self._held = None
            self._candidates = threshold, items
        return self._candidates[1]

    def _by_partition(self, slicer: Slicer, meter: Meter) -> PatternSet:
        results = Results(meter)
        with stage("Mining partitions", len(slicer.order)) as progress:
            if self._client is not None:
                from ppum_sql.mining.cluster import search_on

                search_on(self._client, slicer, results, progress)
            else:
                for partition, part in slicer.slices():
                    results.add(*search_slice(part, next_query(results), meter.n_rows))
                    del part
                    progress.done += partition.end - partition.first
        return results.patterns()
