"""Time `ppum-sql demo` with an empty kernel cache and then again, as after a fresh install.

The cache is a temporary folder, so the installed one is left alone. CPU seconds include the child process
that compiles ahead, and mean more than the others on a busy machine.
"""

import os
import subprocess
import sys
import tempfile
import time

DEMO = [sys.executable, "-c", "from ppum_sql.cli import main; main()", "demo"]
TARGET = 4


def timed(cache):
    """The demo's seconds and CPU seconds."""
    start, before = time.perf_counter(), os.times()
    subprocess.run(DEMO, env=os.environ | {"NUMBA_CACHE_DIR": cache}, stdout=subprocess.DEVNULL, check=True)
    seconds, after = time.perf_counter() - start, os.times()
    return (
        seconds,
        after.children_user + after.children_system - before.children_user - before.children_system,
    )


def main():
    with tempfile.TemporaryDirectory() as cache:
        first, second = timed(cache), timed(cache)
    print("| | Seconds | CPU seconds |\n|---|--:|--:|")
    print(f"| First demo | {first[0]:.1f} | {first[1]:.1f} |")
    print(f"| Second demo | {second[0]:.1f} | {second[1]:.1f} |")
    print(f"| Ratio (target: {TARGET}) | {first[0] / second[0]:.1f} | {first[1] / second[1]:.1f} |")


if __name__ == "__main__":
    main()
