"""Compiling on a second core: a child process fills the cache with the kernels that later steps will need.

numba compiles on one thread of a process at a time. The child is only a head start. Whatever it has not
compiled when it fails or is stopped, the parent compiles itself.
"""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ppum_sql.cores import cores
from ppum_sql.progress import stage

if sys.platform != "win32":
    import fcntl

COMPILING = "Compiling kernels (first run only)"

_PATIENCE_SECONDS = 30  # ten times the slowest kernel: a process that takes longer may have been suspended
_POLL_SECONDS = 0.02
_EXIT_SECONDS = 0.5

saving = threading.Lock()
"""Held while a kernel's files are written, so that a child does not end between them."""

_wanted: list[tuple[str, ...]] = []
_children: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def turn(file: Path) -> Iterator[None]:
    """Wait while another process is in this block with the same file. Without file locks, go ahead."""
    with ExitStack() as held:
        with suppress(OSError):
            if sys.platform != "win32":
                descriptor, end = (
                    held.enter_context(file.open("ab")).fileno(),
                    time.monotonic() + _PATIENCE_SECONDS,
                )
                if not _try_lock(descriptor):
                    with stage(COMPILING):
                        while not _try_lock(descriptor) and time.monotonic() < end:
                            time.sleep(_POLL_SECONDS)
                held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may share the descriptor
        yield


def compile_ahead(module: str, *arguments: str) -> None:
    """Have a child run this module as soon as a kernel is missing from the cache. Otherwise it costs nothing."""
    _wanted[:] = [(module, *arguments)]


def _may_start() -> bool:
    is_python = Path(sys.executable or "").name.startswith("python")  # not a program that embeds it
    running = sum(child.returncode is None for child in _children.values())
    return is_python and sys.platform != "win32" and running + 1 < cores()


def start_child(cache_folder: str) -> None:
    """Start what `compile_ahead` last asked for, unless that has been done. `cache_folder` is numba's setting."""
    if not _wanted or (job := _wanted.pop()) in _children or not _may_start():
        return
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    settings = {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": cache_folder, "PPUM_THREADS": "1"}
    with suppress(OSError):
        child = _children[job] = subprocess.Popen(
            [sys.executable, "-P", "-m", *job],
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        atexit.register(_stop, child)
        threading.Thread(target=child.wait, daemon=True).start()


def _stop(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin is not None
    child.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_EXIT_SECONDS)
    child.kill()


def end_with_parent() -> None:
    """In the child: exit when standard input closes, as it does however the parent ends."""

    def watch() -> None:
        os.read(0, 1)
        with saving:
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
