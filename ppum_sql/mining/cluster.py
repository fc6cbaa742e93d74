"""Searching partitions on a Dask cluster. Workers get arrays and the query: no connection, and no keys."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from contextvars import Context
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

from distributed import KilledWorker

from ppum_sql.errors import FLAGS, PpumError, option
from ppum_sql.mining.partitions import Partition, Slice, Slicer, next_query, search_slice
from ppum_sql.mining.results import Results
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.search import Search
from ppum_sql.progress import Stage

if TYPE_CHECKING:
    from distributed import Client

_PARTITIONS_PER_WORKER = 2  # one to search, and one that arrives meanwhile
_ATTEMPTS = 4  # Dask itself gives a task up at its fourth dead worker
_WORKER_WAIT_SECONDS = 60  # long enough for a worker to start, and short enough for a person to wait


class _Sent(NamedTuple):
    partition: Partition
    query: Search
    future: Any  # None if the slice never arrived


def _failure(cause: str, remedy: str) -> PpumError:
    return PpumError(cause, remedy, "cluster_failed")


def _count_workers(client: Client) -> int:
    try:
        client.wait_for_workers(1, _WORKER_WAIT_SECONDS)
    except (OSError, RuntimeError) as error:
        raise _failure(
            f"The Dask cluster has no worker to give work to: {error}",
            f"Start a worker, or leave out {option('client')}.",
        ) from error
    return max(1, len(client.nthreads()))


def _check_workers(client: Client) -> None:
    """A worker that dies meanwhile answers with an OSError, and is dealt with later."""
    ours = version("ppum-sql")
    answers = client.run(version, "ppum-sql", on_error="return")
    if any(answer != ours and not isinstance(answer, OSError) for answer in answers.values()):
        raise _failure(
            f"Not every Dask worker has ppum-sql {ours}.",
            "Install that version on the scheduler and on each worker.",
        )


def _search(flags: Mapping[str, str] | None, *arguments: Any) -> tuple[int, PatternSet]:
    """`search_slice` on a worker, whose errors spell options as the caller's interface does."""
    context = Context()
    context.run(FLAGS.set, flags)
    return context.run(search_slice, *arguments)


class _Dispatch:
    """Partitions on their way. Scattered data dies with its worker, so a lost slice is read again."""

    def __init__(self, client: Client, slicer: Slicer, n_rows: int) -> None:
        self._client, self._slicer, self._n_rows = client, slicer, n_rows
        self.waiting: deque[_Sent] = deque()

    def send(self, partition: Partition, part: Slice, query: Search) -> _Sent:
        future = None
        with suppress(OSError, CancelledError):
            [data] = self._client.scatter([part], hash=False)
            future = self._client.submit(partial(_search, FLAGS.get()), data, query, self._n_rows, pure=False)
        return _Sent(partition, query, future)

    def receive(self) -> tuple[int, PatternSet]:
        """The steps and patterns of the oldest partition. A fixed order keeps `top_k`'s thresholds repeatable."""
        for attempt in range(_ATTEMPTS):
            partition, query, future = self.waiting[0]
            if attempt:
                _count_workers(self._client)
                self.waiting[0] = self.send(partition, self._slicer.read(partition), query)
                future = self.waiting[0].future
            if future is not None:
                with suppress(OSError, CancelledError, KilledWorker):
                    steps, found = future.result()
                    self.waiting.popleft()
                    return steps, found
        raise _failure(
            f"One partition was lost with its Dask worker {_ATTEMPTS} times.",
            f"Give the workers more memory, or lower {option('budget.memory')} so that partitions are smaller.",
        )


def search_on(client: Client, slicer: Slicer, results: Results, progress: Stage) -> None:
    """Search every partition on the cluster, into `results`."""
    if client.status == "closed":
        raise _failure("The Dask client is closed.", "Give an open client, or leave it out.")
    # An adaptive cluster starts a worker only for a task, and keeps one while that task's result is held.
    demand = client.map(int, [0], pure=False)
    dispatch = _Dispatch(client, slicer, results.meter.n_rows)

    def wait_until(left: int) -> None:
        while len(dispatch.waiting) > left:
            first, end = dispatch.waiting[0].partition
            results.add(*dispatch.receive())
            progress.done += end - first

    try:
        window = _PARTITIONS_PER_WORKER * _count_workers(client)
        _check_workers(client)
        for partition, part in slicer.slices(window):
            dispatch.waiting.append(dispatch.send(partition, part, next_query(results)))
            del part
            sets_threshold = results.meter.query.top_k is not None and partition.end == len(slicer.order)
            wait_until(0 if sets_threshold else window)
        wait_until(0)
    finally:
        with suppress(OSError):
            client.cancel(demand + [sent.future for sent in dispatch.waiting if sent.future is not None])
