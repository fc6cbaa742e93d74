"""Searching and counting a table through its reader: whole if it fits in memory, else shard by shard."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ppum_sql.errors import BudgetError, PpumError, option
from ppum_sql.mining.assemble import assemble
from ppum_sql.mining.counting import added
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.partitions import by_partition
from ppum_sql.mining.results import Results
from ppum_sql.mining.search import Prepared, algorithm_for, search_order
from ppum_sql.mining.shards import Dealt, OutOfReachError, Ranges, Runner, Shards, counted, here
from ppum_sql.mining.supports import count_rules, rules_of
from ppum_sql.mining.tally import ShardMiner, deep_search
from ppum_sql.model.arrays import Baskets, Bools, Floats, PatternSet
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.search import Count, Reader, Search, Sums

T = TypeVar("T")

_SHARDS_IN_MEMORY = 4  # a shard's search gets a quarter: the next shard and the stored ones need the rest
_FEW_SHARDS, _LEAST_ROWS = 16, 2**18  # beyond so many shards, smaller ones would save no memory worth having
_RANGE_ROWS = 6_000_000  # larger ranges share out less evenly, and take a worker longer for each row
_UTILITY_BYTES = 8


@dataclass(frozen=True)
class Outlook:
    """What will be asked after the first search, so that one read and few searches serve it all."""

    floor: int | None = None  # the lowest threshold
    spare: int = 0  # about how many more patterns than a search asks for
    counts_utilities: bool = False  # `summed` will need them


@dataclass
class _Read:
    """The rows of some items, and what has been made of them."""

    items: Bools
    memory: int
    rows: Baskets | Shards
    prepared: Prepared | None = None
    by_shard: ShardMiner | None = None
    deep: tuple[Search, PatternSet] | None = None  # a search that may serve the later ones, and its answer


class TableMiner:
    """A `Searchable` that reads only the rows that SQL cannot rule out, and keeps them for later.

    With a Dask `client`, the shards are searched on its workers. Those get no pattern but what they have found.
    """

    def __init__(self, reader: Reader, kind: Kind, client: Any = None, outlook: Outlook = Outlook()) -> None:
        if client is not None and (not hasattr(client, "scatter") or client.asynchronous):
            raise PpumError(
                f"{option('client')} must be a synchronous Dask client, not this {type(client).__name__}.",
                "Give distributed.Client(address), or leave it out.",
            )
        self._reader, self._kind, self._client, self._outlook = reader, kind, client, outlook
        self.memory = Budget().memory  # for `summed`; a search sets it to its own
        self._candidates: tuple[int, Bools] | None = None
        self._read: _Read | None = None
        self._baskets: int | None = None

    def release(self) -> None:
        """Free the arrays. A later search reads the table again."""
        self._note_baskets()
        self._candidates = self._read = None

    def __call__(self, query: Search) -> PatternSet:
        query, self.memory = self._seeded(query), query.budget.memory
        items = self._items(query.threshold)
        if not items.any():
            return PatternSet.of([])
        if self._read and (self._read.memory != self.memory or (items != self._read.items).any()):
            self._read = None
        with self._runner() as (run, jobs):
            if self._read is None:
                self._read = self._first_read(items, jobs, query)
            if self._read.prepared:
                return self._search_whole(self._read, self._read.prepared, query)
            return self._within_reach(partial(self._search_shards, query, run, jobs), self._read, jobs)

    def _note_baskets(self) -> None:
        """Arrays that have every row tell how many baskets there are."""
        if self._baskets is None and self._read and not self._reader.item_rows[~self._read.items].any():
            rows = self._read.rows
            self._baskets = len(rows.offsets) - 1 if isinstance(rows, Baskets) else rows.baskets()

    def baskets(self) -> int:
        self._note_baskets()
        if self._baskets is None:
            self._baskets = self._reader.baskets()
        return self._baskets

    def summed(self, count: Count, patterns: PatternSet) -> Sums:
        """Always in this process, since the patterns may be secret."""
        read, item_rows = self._read, self._reader.item_rows
        items = (np.bincount(patterns.items, minlength=len(item_rows)) > 0) & (item_rows > 0)
        is_held = read and read.items[items].all() and not isinstance(read.rows, Ranges)
        rows = read.rows if read and is_held else self._rows(items, 1, True)
        if isinstance(rows, Baskets):
            return count(rows, patterns)
        return added(rows.every(partial(counted, count, patterns)))

    def lifts(self, itemsets: PatternSet) -> Callable[[PatternSet], Floats]:
        """A function that gives the lifts of any of the latest search's itemsets, without reading the table.

        From a table in memory they are counted when they are asked for. Otherwise all are, now.
        """
        if not self._read or not itemsets.size:
            return lambda _: np.zeros(0)
        read, baskets = self._read, self.baskets()
        if isinstance(held := read.rows, Baskets):
            return lambda some: rules_of(some, count_rules(held, some), baskets).lifts()
        count = partial(counted, count_rules, itemsets)
        with self._runner() if isinstance(read.rows, Ranges) else nullcontext((here, 1)) as (run, jobs):
            sums = self._within_reach(lambda _, shards: added(shards.every(count, run)), read, jobs)
        lifts, keys = rules_of(itemsets, sums, baskets).lifts(), itemsets.keys()
        order = np.argsort(keys)
        return lambda some: lifts[order[keys.searchsorted(some.keys(), sorter=order)]]

    def _runner(self) -> AbstractContextManager[tuple[Runner, int]]:
        if self._client is None:
            return nullcontext((here, 1))
        from ppum_sql.mining.cluster import runner_on

        return runner_on(self._client)

    def _seeded(self, query: Search) -> Search:
        """The top k all reach the k-th best single item, which is known if it is the sum of the item's rows."""
        sums_rows = self._kind.shape is Shape.SET and self._kind.measure is Measure.UTILITY
        if not sums_rows or query.min_length > 1:
            return query
        return replace(query, threshold=query.least(self._reader.item_utility))

    def _items(self, threshold: int) -> Bools:
        """The candidates for this threshold or a lower one."""
        if self._candidates is None or threshold < self._candidates[0]:
            threshold = min(threshold, self._outlook.floor or threshold)
            self._candidates = threshold, self._reader.candidates(threshold) & (self._reader.item_rows > 0)
        return self._candidates[1]

    def _count_shards(self, items: Bools, jobs: int) -> int:
        """Enough for the memory, and a multiple of `jobs`."""
        rows = int(self._reader.item_rows[items].sum())
        count = -(-rows * algorithm_for(self._kind).bytes_per_row * _SHARDS_IN_MEMORY // self.memory)
        return -(-max(min(count, _FEW_SHARDS + rows // _LEAST_ROWS), 1) // jobs) * jobs

    def _ranges(self, items: Bools, jobs: int) -> Ranges | None:
        reader, kind = self._reader, self._kind
        count = max(
            self._count_shards(items, jobs), int(reader.item_rows.sum()) // (_RANGE_ROWS * jobs) * jobs
        )
        if self._client is None or not (streams := reader.ranges(items, count)):
            return None
        utility = int(reader.item_utility[items].sum()) if kind.measure is Measure.UTILITY else 0
        return Ranges(streams, len(items), kind, int(reader.item_rows[items].sum()), utility)

    def _dealt(self, items: Bools, jobs: int) -> Dealt:
        rows, count = self._reader.rows(items, True), self._count_shards(items, jobs)
        return Dealt(rows, len(items), self._kind, count, self.memory // 3)

    def _rows(self, items: Bools, jobs: int, keeps_utilities: bool) -> Baskets | Shards:
        """An edited or filtered table has fewer rows than its reader announces, so it may turn out to fit."""
        size = algorithm_for(self._kind).bytes_per_row
        size += _UTILITY_BYTES * (keeps_utilities and self._kind is Kind.ITEMSETS)
        most = self.memory // size if jobs == 1 else -1
        if self._reader.item_rows[items].sum() <= most:
            return assemble(self._reader.rows(items), len(items), self._kind)
        dealt = self._dealt(items, jobs)
        return dealt.whole() if dealt.rows <= most else dealt

    def _within_reach(self, work: Callable[[_Read, Shards], T], read: _Read, jobs: int) -> T:
        """If the workers cannot read the table for themselves, it is read here and sent to them."""
        assert isinstance(read.rows, Shards)
        with suppress(OutOfReachError):
            return work(read, read.rows)
        read.rows, read.by_shard = self._dealt(read.items, jobs), None
        return work(read, read.rows)

    def _meter(self, query: Search) -> Meter:
        return Meter(query, int(self._reader.item_rows.sum()))

    def _first_read(self, items: Bools, jobs: int, query: Search) -> _Read:
        outlook, deep = self._outlook, None
        rows = self._ranges(items, jobs) or self._rows(items, jobs, outlook.counts_utilities)
        if isinstance(rows, Shards):
            return _Read(items, self.memory, rows)
        with suppress(BudgetError):
            deep = deep_search(rows, query, outlook.floor, outlook.spare) if outlook.spare else None
        order = search_order(np.where(items, self._reader.item_rows, 0))
        prepared = algorithm_for(self._kind).prepare(rows, order, len(order))
        if not outlook.counts_utilities:
            rows = rows._replace(utilities=np.zeros(0, np.int64))
        read = _Read(items, self.memory, rows, prepared)
        with suppress(BudgetError):
            read.deep = (deep, prepared(self._meter(deep))) if deep else None
        return read

    def _search_whole(self, read: _Read, prepared: Prepared, query: Search) -> PatternSet:
        if read.deep and read.deep[0].spans(query):
            answer = query.among(read.deep[1])
            if query.least(answer.utility) >= read.deep[0].threshold:
                return answer
        return prepared(self._meter(query))

    def _search_shards(
        self, query: Search, run: Runner, jobs: int, read: _Read, shards: Shards
    ) -> PatternSet:
        read.by_shard = read.by_shard or ShardMiner(shards, self._outlook.floor, self._outlook.spare)
        found = read.by_shard(query, run)
        if isinstance(found, PatternSet):
            results = Results(self._meter(query))
            results.add(0, found)
            return results.patterns()
        if isinstance(shards, Ranges):
            raise OutOfReachError  # dealt shards are fair samples, and slices can be cut from them
        item_rows = np.where(read.items, self._reader.item_rows, 0)
        return by_partition(shards, item_rows, self._meter(replace(query, threshold=found)), run, jobs)
