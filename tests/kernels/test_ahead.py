"""A child process compiles the kernels that come later, and processes take turns at a kernel."""

import gc
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from ppum_sql.kernels import ahead, kernel
from ppum_sql.model.kind import Kind
from ppum_sql.warm_up import warm_up
from tests.kernels.test_cache import Install

LATER = """
import os, pathlib, time
from ppum_sql.kernels import kernel
from ppum_sql.kernels.ahead import end_with_parent

@kernel
def double(units):
    return 2 * units

if __name__ == "__main__":
    end_with_parent()
    double(1)
    pathlib.Path("pid").write_text(str(os.getpid()))
    os.rename("pid", "done")
    time.sleep(60)
"""
SCRIPT = """
import os, time
os.environ["PPUM_THREADS"] = "{threads}"
from ppum_sql.kernels import ahead
from ppum_sql.later import double
from ppum_sql.lines import Line
from ppum_sql.totals import total

ahead.compile_ahead("ppum_sql.{module}")
total(Line(10, 1))
while any(child.returncode is None for child in ahead._children.values()) and not os.path.exists("done"):
    time.sleep(0.05)
print(len(ahead._children), double(4), "loaded" if double.stats.cache_hits else "compiled", flush=True)
{end}
"""


@pytest.fixture
def run(tmp_path):
    install = Install(tmp_path)
    (install.package / "later.py").write_text(LATER)
    return lambda threads=2, module="later", end="": install.run(
        SCRIPT.format(threads=threads, module=module, end=end)
    )


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_a_child_compiles_ahead_only_on_a_cold_cache_and_ends_with_a_parent_that_dies(run, tmp_path):
    assert run(end="os._exit(0)") == "1 8 loaded"
    pid, deadline = (tmp_path / "done").read_text(), time.monotonic() + 10
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(pid)
    assert run() == "0 8 loaded"


def test_one_core_gets_no_child(run):
    assert run(threads=1) == "0 8 compiled"


def test_a_child_that_fails_goes_unnoticed(run, capfd):
    assert run(module="missing") == "1 8 compiled"
    assert capfd.readouterr().err == ""


def test_a_turn_waits_for_the_one_before_but_not_for_ever(tmp_path, monkeypatch):
    order = []

    def second():
        with ahead.turn(tmp_path / "lock"):
            order.append("second")

    with ahead.turn(tmp_path / "lock"):
        (thread := threading.Thread(target=second)).start()
        time.sleep(0.1)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]
    monkeypatch.setattr(ahead, "_PATIENCE_SECONDS", 0.05)
    with ahead.turn(tmp_path / "lock"):
        second()
    assert len(order) == 3


def test_garbage_is_collected_again_after_a_compilation_that_fails():
    @kernel
    def wrong(values):
        return values.missing

    with pytest.raises(Exception, match="missing"):
        wrong(np.zeros(1))
    assert gc.isenabled()


@pytest.mark.parametrize("kind", Kind)
def test_the_warm_up_runs_for_every_kind(kind):
    assert warm_up(kind).sensitive_after[0] > 0


def test_the_warm_up_leaves_a_default_run_only_the_miner_to_compile():
    program = """
import sys
from ppum_sql.cli.demo import run_demo
from ppum_sql.warm_up import Kind, warm_up

def loaded():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("ppum_sql.")]
    found = {one for module in modules for one in vars(module).values() if hasattr(one, "py_func")}
    kernels = [one for one in found if not one.targetoptions.get("no_cpython_wrapper")]
    return {(one.py_func, signature) for one in kernels for signature in one.signatures}

warm_up(Kind.ITEMSETS)
before = loaded()
run_demo(5000, None, False)
print(*(f"{function.__module__}.{function.__name__}" for function, _ in loaded() - before))
"""
    left = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert left
    assert [name for name in left if not name.startswith("ppum_sql.mining.")] == []
