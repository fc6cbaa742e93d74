"""Progress bars on standard error, shown only on a terminal and only for work that lasts."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_QUIET_SECONDS = 0.4
_REFRESH_SECONDS = 0.1


@dataclass(eq=False)
class Stage:
    """One running step. Whoever does the work raises `done` towards `total`."""

    title: str
    total: float | None = None
    done: float = 0


_running: list[Stage] = []
_painter = threading.Lock()


def _paint(finished: threading.Event) -> None:
    if finished.wait(_QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn())
    with Progress(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:
        task = bars.add_task("")
        while not finished.wait(_REFRESH_SECONDS):
            for current in _running[-1:]:
                bars.tasks[0].total = current.total
                bars.update(task, description=current.title, completed=current.done)


@contextmanager
def stage(title: str, total: float | None = None) -> Iterator[Stage]:
    """Name the work in the block. Stages nest, and the innermost is shown."""
    current = Stage(title, total)
    _running.append(current)
    finished = threading.Event()
    thread = None
    if sys.stderr is not None and sys.stderr.isatty() and _painter.acquire(blocking=False):
        thread = threading.Thread(target=_paint, args=(finished,), daemon=True)
        thread.start()
    try:
        yield current
    finally:
        _running.remove(current)
        if thread is not None:
            finished.set()
            thread.join()
            _painter.release()
