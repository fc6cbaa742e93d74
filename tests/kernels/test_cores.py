import os
import subprocess
import sys
from pathlib import Path

import pytest

from ppum_sql.backends.scratch import scratch
from ppum_sql.kernels import cores

V1 = "cgroup cgroup rw,cpu,cpuacct"
V2 = "cgroup2 cgroup2 rw"


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Fakes a host of 64 cores, and the files in which Linux describes a process's control groups."""
    monkeypatch.delenv("PPUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(sys.modules[cores.__module__], "_PROCESS", tmp_path, raising=False)

    def describe(system, root, group, files):
        (tmp_path / "cgroup").write_text(
            f"4:memory:/other\n{'0:' if system == V2 else '2:cpu,cpuacct'}:{group}\n"
        )
        mounts = [
            "20 1 8:1 / / rw - ext4 /dev/sda1 rw",
            f"30 20 0:26 {root} {tmp_path}/fs rw shared:4 - {system}",
        ]
        (tmp_path / "mountinfo").write_text("\n".join(mounts))
        for name, text in files.items():
            file = Path(tmp_path, "fs", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{text}\n")

    return describe


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("system", "root", "group", "files", "expected"),
    [
        (V2, "/", "/", {"cpu.max": "200000 100000"}, 2),
        (V2, "/", "/", {"cpu.max": "10000 100000"}, 1),
        (V2, "/", "/", {"cpu.max": "max 100000"}, 64),
        (V2, "/", "/", {"cpu.max": "9900000 100000"}, 64),
        (V2, "/", "/pod/app/job", {"pod/cpu.max": "125000 50000", "pod/app/cpu.max": "800000 100000"}, 3),
        (V1, "/docker/a1", "/docker/a1", v1(".", 200_000), 2),
        (V1, "/docker/a1", "/docker/a1/job", v1(".", 400_000) | v1("job", 300_000), 3),
        (V1, "/", "/pod/app", v1("pod", 400_000) | v1("pod/app", -1), 4),
        (V1, "/", "/", v1(".", -1), 64),
    ],
)
def test_the_tightest_quota_limits_the_workers(container, system, root, group, files, expected):
    container(system, root, group, files)
    assert cores() == expected


def test_a_system_without_control_groups_uses_every_core(container):
    assert cores() == 64


def test_the_user_may_exceed_the_quota(container, monkeypatch):
    container(V2, "/", "/", {"cpu.max": "200000 100000"})
    monkeypatch.setenv("PPUM_THREADS", "5")
    assert cores() == 5


def test_files_are_read_within_the_quota(container):
    container(V2, "/", "/", {"cpu.max": "300000 100000"})
    with scratch() as db:
        assert db.conn.execute("SELECT current_setting('threads')").fetchone() == (3,)


def test_reading_files_does_not_wait_for_numba():
    code = "import sys, ppum_sql.backends.scratch; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
