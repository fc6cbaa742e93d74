"""What shards cost and gain: `mine` on Parquet, whole, within less memory, and on a Dask cluster on loopback.

The baskets are those of scale.py, behind a DuckDB view, at the threshold that makes 2,400 itemsets high. A time
is one whole call with the kernels warm, the caller's survey of the table included. Each Dask worker has one
thread, and reads its own shards. In the last run, one of the two is killed a third of the way through.
"""

import argparse
import os
import signal
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb
from distributed import Client, LocalCluster
from scale import HIGH, write_files

import ppum_sql
from ppum_sql.mining.search import algorithm_for
from ppum_sql.model.kind import Kind


def views(folder, rows, keys):
    folder.mkdir()
    write_files(folder, rows, keys, 1)
    conn = duckdb.connect().execute("SET enable_progress_bar = false")
    for name in "transactions", "profits":
        conn.read_parquet(str(folder / f"{name}.parquet")).create_view(name)
    return conn


@contextmanager
def cluster(workers, small):
    """A client whose workers have loaded their kernels."""
    loopback = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", silence_logs=50, **loopback
        ) as local,
        Client(local) as client,
    ):
        for _ in range(2):
            ppum_sql.mine(small, "0.1%", client=client)
        yield client


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--keys", choices=["integer", "text"], default="integer")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small = views(Path(folder, "small"), 200_000, options.keys)
        conn = views(Path(folder, "large"), options.rows, options.keys)
        least = min(pattern.utility for pattern in ppum_sql.mine(conn, top_k=HIGH))
        answers = []

        def timed(name, **given):
            start = time.perf_counter()
            found = ppum_sql.mine(conn, least, **given)
            seconds = time.perf_counter() - start
            print(f"| {name} | {seconds:.2f} | {len(found):,} |", flush=True)
            answers.append(list(found))
            return seconds

        ppum_sql.mine(small, "0.1%", budget=ppum_sql.Budget(memory=5_000_000))
        print("| Run | Seconds | Patterns |\n|---|--:|--:|")
        needed = options.rows * algorithm_for(Kind.ITEMSETS).bytes_per_row
        for name, share in ("Whole", 1), ("With half of the memory needed", 2), ("With an eighth", 8):
            timed(name, budget=ppum_sql.Budget(memory=needed // share))
        with cluster(1, small) as client:
            one = timed("One worker", client=client)
        with cluster(2, small) as client:
            two = timed("Two workers", client=client)
            killer = threading.Timer(two / 3, os.kill, [min(client.run(os.getpid).values()), signal.SIGKILL])
            killer.start()
            timed("Two workers, one killed", client=client)
            killer.join()
    print(f"\nTwo workers are {one / two:.2f} times as fast as one.")
    if any(answer != answers[0] for answer in answers):
        raise SystemExit("The answers differ.")


if __name__ == "__main__":
    main()
