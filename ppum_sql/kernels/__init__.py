"""How numba kernels are compiled, cached, and run on all cores so that Ctrl-C still works."""

from ppum_sql.cores import cores
from ppum_sql.kernels.compiling import bare_inner, bare_kernel, inlined, inner, kernel
from ppum_sql.kernels.intrinsics import (
    ZERO,
    atomic_add,
    atomic_load,
    flag,
    i64,
    popcount,
    prefetch,
    trailing_zeros,
    u32,
    u64,
)
from ppum_sql.kernels.threads import run_tasks, run_workers

__all__ = [
    "ZERO",
    "atomic_add",
    "atomic_load",
    "bare_inner",
    "bare_kernel",
    "cores",
    "flag",
    "i64",
    "inlined",
    "inner",
    "kernel",
    "popcount",
    "prefetch",
    "run_tasks",
    "run_workers",
    "trailing_zeros",
    "u32",
    "u64",
]
