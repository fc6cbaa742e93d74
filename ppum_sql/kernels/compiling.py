"""Compiling kernels and caching them on disk. Only this module uses numba's private API.

numba keys its cache on the kernel's own file, although the machine code also holds callees, constants and
named tuples from other files. Here the key covers every file that the kernel's module can reach.
"""

from __future__ import annotations

import gc
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, compiler, event
from numba.core.compiler_lock import global_compiler_lock

from ppum_sql.kernels import ahead
from ppum_sql.kernels.sources import digest
from ppum_sql.progress import stage

F = TypeVar("F", bound=Callable[..., Any])


class _PrivateTemporaryFolder(caching.UserWideCacheLocator):  # type: ignore[misc]
    """The last resort, for a read-only install and a user without a home, as in many containers."""

    def get_cache_path(self) -> str:
        if not hasattr(os, "getuid"):
            raise PermissionError("A folder's owner cannot be checked.")
        folder = Path(tempfile.gettempdir(), f"ppum-sql-kernels-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
            raise PermissionError(f"Another user could put code in {folder}.")
        return str(folder / self.get_suitable_cache_subpath(self._py_file))


class _Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Puts the digest in the files' names: numba fails on an old index that names a class that is gone."""

    _locator_classes = (*caching.CacheImpl._locator_classes, _PrivateTemporaryFolder)

    def __init__(self, function: Callable[..., Any]) -> None:
        self.source = Path(function.__code__.co_filename)
        self.digest = digest(self.source)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{self.digest}"

    def remove_stale(self) -> None:
        """Delete what was compiled from other versions of this module, or from modules that are gone."""
        for file in Path(self.locator.get_cache_path()).glob("*.nb[icl]"):
            module = self.source.with_stem(file.name.partition(".")[0])
            if self.digest not in file.name if module == self.source else not module.exists():
                file.unlink(missing_ok=True)


def _field_names(types: Any) -> tuple[object, ...]:
    return tuple(
        (getattr(one, "fields", ()), _field_names(one))
        for one in types
        if isinstance(one, numba.types.BaseTuple)
    )


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Files

    def _index_key(self, signature: Any, codegen: Any) -> tuple[object, ...]:
        """A caller may pass a named tuple that the kernel's module never imports, so its fields count too."""
        return *super()._index_key(signature, codegen), _field_names(signature)

    def lock_file(self) -> Path:
        return Path(self.cache_path, f"{self._impl.filename_base}.nbl")

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (loaded := super().load_overload(signature, context)) is None:
            ahead.start_child(numba.config.CACHE_DIR)
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with ahead.saving, suppress(OSError):  # a full disk costs only the next run's time
            self._impl.remove_stale()
            super().save_overload(signature, compiled)


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code. Its wrapper, which only unpacks Python's arguments, is often the larger part."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if module.name == "wrapper" and not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """As numba's, which also builds a pipeline of passes for each mere declaration."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _Part(_Library):
    """The code of a function that only kernels call. Each links in a copy, and assembles that.

    So it needs no machine code of its own, and has no address at which numba could note its environment.
    It is still optimised alone first: without that, the search for edits runs a sixth slower.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = _Part if self.state.flags.no_cpython_wrapper else _Library
        self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def _compile(function: F, **options: object) -> Any:
    return numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=_Compiler, **options
    )


def _cached(compiled: Any) -> Any:
    """Processes take turns at a kernel: one compiles it, and the rest load it."""
    with suppress(OSError, RuntimeError):  # no source to read, or no folder to write: compile in each process
        compiled._cache = _Cache(compiled.py_func)
    load_or_compile = compiled.compile

    def in_turn(signature: Any) -> Any:
        with (
            global_compiler_lock,
            ExitStack() as scope,
        ):  # always this lock first, or two threads could deadlock
            if isinstance(compiled._cache, _Cache):
                scope.enter_context(ahead.turn(compiled._cache.lock_file()))
            if gc.isenabled():  # the compiler makes millions of objects, and keeps most to the end
                scope.callback(gc.enable)
                gc.disable()
            return load_or_compile(signature)

    compiled.compile = in_turn
    return compiled


def kernel(function: F) -> F:
    """Compile a function that Python calls: cached on disk, and running without the GIL."""
    return cast(F, _cached(_compile(function)))


def inner(function: F) -> F:
    """Compile a function that only kernels call. Without a Python wrapper it compiles much sooner."""
    return cast(F, _compile(function, no_cpython_wrapper=True))


def bare_kernel(function: F) -> F:
    """A `kernel` that allocates nothing, and so can do without reference counts."""
    return cast(F, _cached(_compile(function, _nrt=False)))


def bare_inner(function: F) -> F:
    """An `inner` function that allocates nothing, and so can do without reference counts."""
    return cast(F, _compile(function, no_cpython_wrapper=True, _nrt=False))


def inlined(function: F) -> F:
    """A `bare_inner` function that is copied into its callers: passing tuples of arrays costs a copy."""
    return cast(F, _compile(function, no_cpython_wrapper=True, _nrt=False, forceinline=True))


class _CompilationStage(event.Listener):  # type: ignore[misc]
    """Names the wait while numba compiles one of this package's kernels."""

    def __init__(self) -> None:
        self._open: list[ExitStack] = []

    def on_start(self, started: Any) -> None:
        self._open.append(ExitStack())
        if str(started.data["dispatcher"].py_func.__module__).startswith("ppum_sql."):
            self._open[-1].enter_context(stage(ahead.COMPILING))

    def on_end(self, ended: Any) -> None:
        if self._open:
            self._open.pop().close()


event.register("numba:compile", _CompilationStage())
