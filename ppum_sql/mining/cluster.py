"""Running jobs on a Dask cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import Context
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from distributed import KilledWorker, get_worker

from ppum_sql.cores import GRANTED
from ppum_sql.errors import FLAGS, PpumError, option
from ppum_sql.mining.shards import Job, Runner

if TYPE_CHECKING:
    from distributed import Client

_JOBS_PER_WORKER = 2  # one to work on, and one that arrives meanwhile
_ATTEMPTS = 4  # Dask itself gives a task up at its fourth dead worker
_WORKER_WAIT_SECONDS = 60  # long enough for a worker to start, and short enough for a person to wait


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


def _work(flags: Mapping[str, str] | None, work: Callable[[Any], Any], data: Any) -> Any:
    """A job on a worker, on as many threads as that has. Its errors spell options as the caller's interface does."""
    context = Context()
    context.run(FLAGS.set, flags)
    context.run(GRANTED.set, get_worker().state.nthreads)
    return context.run(work, data)


def _send(client: Client, job: Job) -> tuple[Job, Any]:
    """The job without any large data, and its future, which is None if that data never arrived."""
    future, work = None, partial(_work, FLAGS.get(), job.work)
    with suppress(OSError, CancelledError):
        [data] = client.scatter([job.data], hash=False) if job.again else [job.data]
        future = client.submit(work, data, pure=False)
    return job._replace(data=None) if job.again else job, future


def _receive(client: Client, sent: deque[tuple[Job, Any]]) -> Any:
    """The oldest job's result. Scattered data dies with its worker, and is then made and sent again."""
    for attempt in range(_ATTEMPTS):
        job, future = sent[0]
        if attempt:
            _count_workers(client)
            sent[0] = _, future = _send(client, job._replace(data=job.again()) if job.again else job)
        if future is not None:
            with suppress(OSError, CancelledError, KilledWorker):
                result = future.result()
                sent.popleft()
                return result
    raise _failure(
        f"One part of the table was lost with its Dask worker {_ATTEMPTS} times.",
        f"Give the workers more memory, or lower {option('budget.memory')} so that the parts are smaller.",
    )


def _run(client: Client, window: int, jobs: Iterable[Job]) -> Generator[Any]:
    sent: deque[tuple[Job, Any]] = deque()
    try:
        for job in jobs:
            sent.append(_send(client, job))
            del job
            if len(sent) > window:
                yield _receive(client, sent)
        while sent:
            yield _receive(client, sent)
    finally:
        with suppress(OSError):
            client.cancel([future for _, future in sent if future is not None])


@contextmanager
def runner_on(client: Client) -> Iterator[tuple[Runner, int]]:
    """The cluster's `Runner`, and how many jobs keep it busy."""
    if client.status == "closed":
        raise _failure("The Dask client is closed.", "Give an open client, or leave it out.")
    # An adaptive cluster starts a worker only for a task, and keeps one while that task's result is held.
    demand = client.map(int, [0], pure=False)
    try:
        window = _JOBS_PER_WORKER * _count_workers(client)
        _check_workers(client)
        yield partial(_run, client, window), window
    finally:
        with suppress(OSError):
            client.cancel(demand)
