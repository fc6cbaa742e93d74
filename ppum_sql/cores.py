"""How many threads to use. It is apart from the kernels, so that asking does not import numba."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from ppum_sql.errors import PpumError

GRANTED: ContextVar[int | None] = ContextVar("granted", default=None)
"""The threads that a Dask worker has been given, while it runs a job."""

_PROCESS = Path("/proc/self")


def _control_groups(process: Path) -> Iterator[Path]:
    """The folders of the process's control groups for CPU time, v1 and v2, and of the groups above them."""
    lines = (line.split(":", 2) for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines())
    groups = {name: Path(group) for _, names, group in lines for name in names.split(",")}
    for mount in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        _, _, _, root, folder, *_, system, _, options = mount.split(" ")
        if system == "cgroup2" or (system == "cgroup" and "cpu" in options.split(",")):
            group = groups.get("" if system == "cgroup2" else "cpu", Path(root))
            below = group.relative_to(root) if group.is_relative_to(root) else Path()
            yield from (folder / level for level in (below, *below.parents))


@cache
def _quotas(process: Path) -> list[int]:
    """The limits on the process's CPU time, each rounded up to whole cores. Only Linux has any."""
    quotas = []
    with suppress(OSError, ValueError):
        for group in _control_groups(process):
            for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
                with suppress(OSError):
                    quota, period = " ".join((group / file).read_text() for file in files).split()
                    if quota.isdecimal():  # no limit reads "max" or "-1"
                        quotas.append(math.ceil(int(quota) / int(period)))
    return quotas


def cores() -> int:
    """`PPUM_THREADS`, else the cores that this process may run on, within its container's quota and any grant."""
    given = os.environ.get("PPUM_THREADS")
    if given is None:
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min([allowed, *_quotas(_PROCESS), GRANTED.get() or allowed])
    if not given.isdecimal() or not 1 <= int(given) <= 1024:
        raise PpumError(f"PPUM_THREADS is {given!r}.", "Set it to a whole number from 1 to 1024.")
    return int(given)
