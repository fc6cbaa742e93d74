"""How numba kernels are compiled, cached, and run on all cores so that Ctrl-C still works."""

from ppum_sql.cores import cores
from ppum_sql.kernels.compiling import bare_inner, bare_kernel, inlined, inner, kernel
from ppum_sql.kernels.intrinsics import atomic_add, atomic_load, prefetch
from ppum_sql.kernels.threads import run_workers

__all__ = [
    "atomic_add",
    "atomic_load",
    "bare_inner",
    "bare_kernel",
    "cores",
    "inlined",
    "inner",
    "kernel",
    "prefetch",
    "run_workers",
]
