"""How numba kernels are compiled, and run on all cores so that Ctrl-C still works."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import ExitStack
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from ppum_sql.errors import PpumError
from ppum_sql.progress import stage

Int64s = NDArray[np.int64]
F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

_POLL_SECONDS = 0.05
_WIND_DOWN_SECONDS = 0.5


def _compile(function: F, **options: object) -> F:
    jit = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    try:
        return cast(F, numba.njit(function, cache=True, **jit))
    except RuntimeError:  # numba finds no writable cache folder
        return cast(F, numba.njit(function, **jit))


def kernel(function: F) -> F:
    """Compile a function that Python calls: cached on disk, and running without the GIL."""
    return _compile(function)


def inner(function: F) -> F:
    """Compile a function that only kernels call. Without a Python wrapper it compiles much sooner."""
    return _compile(function, no_cpython_wrapper=True)


def bare_kernel(function: F) -> F:
    """A `kernel` that allocates nothing, and so can do without reference counts."""
    return _compile(function, _nrt=False)


def bare_inner(function: F) -> F:
    """An `inner` function that allocates nothing, and so can do without reference counts."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False)


def inlined(function: F) -> F:
    """A `bare_inner` function that is copied into its callers: passing tuples of arrays costs a copy."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False, forceinline=True)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, [arguments[1]])


def _atomic_add(typing_context: Any, array: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(context, builder, signature, arguments)
        return builder.atomic_rmw("add", pointer, arguments[2], "monotonic")

    return types.int64(array, types.intp, types.int64), generate


def _atomic_load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_pointer(context, builder, signature, arguments), "monotonic", 8)

    return types.int64(array, types.intp), generate


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # read, keep in every cache level, data
        declared = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        builder.call(
            cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0"), [address, *hints]
        )
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
"""In a kernel, start loading `array[index]` into the cache."""

atomic_add: Callable[[Int64s, int, int], int] = intrinsic(_atomic_add)
"""In a kernel, add to `array[index]` and return the value that it had."""

atomic_load: Callable[[Int64s, int], int] = intrinsic(_atomic_load)
"""In a kernel, read a value that another thread writes. A plain read may be hoisted out of a loop."""


def cores() -> int:
    """How many threads to use: `PPUM_THREADS`, else every core that this process may run on."""
    given = os.environ.get("PPUM_THREADS")
    if given is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not given.isdecimal() or not 1 <= int(given) <= 1024:
        raise PpumError(f"PPUM_THREADS is {given!r}.", "Set it to a whole number from 1 to 1024.")
    return int(given)


def run_workers(
    work: Callable[[int, Int64s], T], count: int = 1, tick: Callable[[], object] | None = None
) -> list[T]:
    """Run `work(worker, stop)` on `count` threads and return the results in worker order.

    A kernel on the main thread would ignore Ctrl-C. Here the main thread only waits, calling `tick` now
    and then, and sets `stop[0]` on an interrupt or a worker's error. Kernels poll it with `atomic_load`.
    """
    stop = np.zeros(1, np.int64)
    futures: list[Future[T]] = [Future() for _ in range(count)]

    def run(worker: int) -> None:
        try:
            futures[worker].set_result(work(worker, stop))
        except BaseException as error:
            futures[worker].set_exception(error)

    try:
        for worker in range(count):
            threading.Thread(target=run, args=(worker,), daemon=True).start()
        while True:
            done, pending = wait(futures, _POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            if not pending:
                return [future.result() for future in futures]
            if tick is not None:
                tick()
    except BaseException:
        stop[0] = 1
        wait(futures, _WIND_DOWN_SECONDS)
        raise


class _CompilationStage(event.Listener):  # type: ignore[misc]
    """Names the wait while numba compiles one of this package's kernels."""

    def __init__(self) -> None:
        self._open: list[ExitStack] = []

    def on_start(self, started: Any) -> None:
        self._open.append(ExitStack())
        if str(started.data["dispatcher"].py_func.__module__).startswith("ppum_sql."):
            self._open[-1].enter_context(stage("Compiling kernels (first run only)"))

    def on_end(self, ended: Any) -> None:
        if self._open:
            self._open.pop().close()


event.register("numba:compile", _CompilationStage())
