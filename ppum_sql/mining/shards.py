"""A table split by baskets into shards, each small enough to search, and working on them one at a time."""

from __future__ import annotations

import pickle
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ppum_sql.errors import PpumError, option
from ppum_sql.mining.assemble import Piece, assemble, assemble_pieces, deal, pieces_of
from ppum_sql.mining.storage import SCRAMBLE
from ppum_sql.model.arrays import Baskets, PatternSet
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Count, Rows, Sums
from ppum_sql.progress import stage

T = TypeVar("T")


class Job(NamedTuple):
    """`work(data)`, which may run in another process."""

    work: Callable[[Any], Any]
    data: Any
    again: Callable[[], Any] | None  # makes large data anew, if a worker dies with it


Runner = Callable[[Iterable[Job]], Generator[Any]]
"""Gives the jobs' results in order. It takes a job only when it has room for it.

Close it and the jobs: the garbage collector could otherwise clean up in any thread, and under any lock.
"""


def here(jobs: Iterable[Job]) -> Generator[Any]:
    """The `Runner` of this process."""
    yield from map(lambda job: job.work(job.data), jobs)  # noqa: C417 (a loop would hold on to each job's data)


class Shard(NamedTuple):
    baskets: Baskets
    rows: int  # as they were read, before repeated lines were summed


def counted(count: Count, patterns: PatternSet, shard: Shard) -> Sums:
    return count(shard.baskets, patterns)


class Size(NamedTuple):
    rows: int
    baskets: int
    utility: int


def _sized(work: Callable[[Shard], T], shard: Shard) -> tuple[Size, T]:
    baskets = shard.baskets
    return Size(shard.rows, len(baskets.offsets) - 1, int(baskets.utilities.sum())), work(shard)


class Shards(ABC):
    """`count` shards with `rows` rows in all. Each basket lies in one of them."""

    def __init__(self, count: int, rows: int) -> None:
        self.count, self.rows = count, rows
        self._sizes: dict[int, Size] = {}

    @abstractmethod
    def _jobs(self, works: Mapping[int, Callable[[Shard], Any]]) -> Generator[Job]: ...

    def _note(self, index: int, size: Size) -> None:
        self._sizes[index] = size

    def each(self, works: Mapping[int, Callable[[Shard], T]], run: Runner = here) -> Generator[T]:
        """The result of the work that is given for each of some shards, in that order."""
        jobs = self._jobs({index: partial(_sized, work) for index, work in works.items()})
        with (
            stage("Going through the shards", len(works)) as progress,
            closing(jobs),
            closing(run(jobs)) as done,
        ):
            for index, (size, result) in zip(works, done, strict=True):
                self._note(index, size)
                progress.done += 1
                yield result

    def every(self, work: Callable[[Shard], T], run: Runner = here) -> Generator[T]:
        return self.each(dict.fromkeys(range(self.count), work), run)

    def rows_of(self, index: int) -> int:
        """Of a shard that has been worked on."""
        return self._sizes[index].rows

    def baskets(self) -> int | None:
        """How many there are, once every shard has been worked on."""
        return sum(size.baskets for size in self._sizes.values()) if len(self._sizes) == self.count else None


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    least, most = int(values.min()), int(values.max())
    return values.astype(np.min_scalar_type(min(least, -most - 1)), copy=False)


class Dealt(Shards):
    """Shards filled in one pass over a stream, by a hash of the basket. So each is a fair sample of the table.

    They are held in the narrowest integers: in `memory` bytes, or else in a temporary file that has no name.
    """

    def __init__(self, rows: Rows, n_items: int, kind: Kind, count: int, memory: int) -> None:
        self._n_items, self._kind = n_items, kind
        self._file = SpooledTemporaryFile(max(memory, 1), prefix="ppum-")  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        places: list[list[int]] = [[] for _ in range(count)]
        sizes = [0] * count
        with closing(pieces_of(rows, n_items, kind)) as pieces:
            for piece in pieces:
                mixed = (piece.keys ^ (piece.keys >> 32)).view(np.uint64) * np.uint64(SCRAMBLE) >> np.uint64(
                    32
                )
                owners = (mixed * np.uint64(count) >> np.uint64(32)).astype(np.int32)
                narrow = piece._replace(columns={name: _narrowed(c) for name, c in piece.columns.items()})
                for index, part in deal(narrow, owners, count):
                    stored = Piece(_narrowed(part.keys), _narrowed(part.lengths), part.columns)
                    places[index].append(self._stored(stored))
                    sizes[index] += len(part.columns["item"])
        self._shards = [shard for shard in zip(places, sizes, strict=True) if shard[1]] or [([], 0)]
        super().__init__(len(self._shards), sum(sizes))

    def _stored(self, piece: Piece) -> int:
        place = self._file.tell()
        try:
            self._file.write(pickle.dumps(piece, pickle.HIGHEST_PROTOCOL))
            self._file.flush()
        except OSError as error:
            raise PpumError(
                f"The table's shards cannot be written to a temporary file: {error.strerror}.",
                f"Set TMPDIR to a folder that has room, or raise {option('budget.memory')}.",
                "cannot_write",
            ) from error
        return place

    def _piece(self, place: int) -> Piece:
        with self._lock:
            self._file.seek(place)
            piece: Piece = pickle.load(self._file)
        return piece

    def _assembled(self, places: Iterable[int], rows: int) -> Shard:
        return Shard(assemble_pieces(map(self._piece, places), rows, self._n_items, self._kind), rows)

    def whole(self) -> Baskets:
        return self._assembled((place for places, _ in self._shards for place in places), self.rows).baskets

    def _jobs(self, works: Mapping[int, Callable[[Shard], Any]]) -> Generator[Job]:
        """A thread assembles the next shard while this one is worked on."""
        loads = [partial(self._assembled, *self._shards[index]) for index in works]
        thread = ThreadPoolExecutor(1)
        try:
            coming = [thread.submit(load) for load in loads[:1]]
            for n, work in enumerate(works.values()):
                coming += [thread.submit(load) for load in loads[n + 1 : n + 2]]
                yield Job(work, coming.pop(0).result(), loads[n])
        finally:  # this may run in the garbage collector, where joining a thread can deadlock
            thread.shutdown(wait=False, cancel_futures=True)


class OutOfReachError(Exception):
    """A worker cannot open the table's files, or finds other rows in them than the caller did."""


def _opened(work: Callable[[Shard], T], n_items: int, kind: Kind, stream: Callable[[], Rows]) -> T:
    try:
        rows = stream()
        shard = Shard(assemble(rows, n_items, kind), rows.at_most)
    except PpumError as error:
        raise OutOfReachError from error
    return work(shard)


class Ranges(Shards):
    """Shards that each worker reads for itself. They must add up to the `rows` and `utility` that the caller saw."""

    def __init__(
        self, streams: list[Callable[[], Rows]], n_items: int, kind: Kind, rows: int, utility: int
    ) -> None:
        super().__init__(len(streams), rows)
        self._streams, self._n_items, self._kind, self._utility = streams, n_items, kind, utility

    def _jobs(self, works: Mapping[int, Callable[[Shard], Any]]) -> Generator[Job]:
        for index, work in works.items():
            yield Job(partial(_opened, work, self._n_items, self._kind), self._streams[index], None)

    def _note(self, index: int, size: Size) -> None:
        if self._sizes.setdefault(index, size) != size:
            raise OutOfReachError
        rows, _, utility = map(sum, zip(*self._sizes.values(), strict=True))
        if len(self._sizes) == self.count and (rows, utility) != (self.rows, self._utility):
            raise OutOfReachError
