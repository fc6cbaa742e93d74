"""What partitions cost: `mine` on a whole table, within less memory, and on a Dask cluster on loopback.

DATABASE is a DuckDB file with the tables transactions (tid, item, qty) and profits (item, profit). The
cluster has one single-threaded worker for each core, so it has the same cores as the local runs.
"""

import argparse
import time
from unittest.mock import patch

import duckdb
from distributed import Client, LocalCluster

import ppum_sql
from ppum_sql.kernels import cores
from ppum_sql.mining import table
from ppum_sql.mining.search import algorithm_for
from ppum_sql.model.kind import Kind


def report(name, conn, threshold, **options):
    """Print a row for one way to mine, and return the patterns."""
    steps = []

    class Noting(table.Results):
        def add(self, partition_steps, found):
            steps.append(partition_steps)
            super().add(partition_steps, found)

    with patch.object(table, "Results", Noting):
        start = time.perf_counter()
        found = ppum_sql.mine(conn, threshold, **options)
        seconds = time.perf_counter() - start
    balance = f"{max(steps) * len(steps) / sum(steps):.2f}" if any(steps) else ""
    print(f"| {name} | {seconds:.2f} | {len(found):,} | {len(steps) or ''} | {balance} |", flush=True)
    return found.to_arrow()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database", metavar="DATABASE")
    parser.add_argument("threshold", metavar="MIN_UTILITY")
    options = parser.parse_args()
    conn = duckdb.connect(options.database, read_only=True)
    (rows,) = conn.execute("SELECT count(*) FROM transactions").fetchone()
    ppum_sql.mine(conn, options.threshold)
    print("| Run | Seconds | Patterns | Partitions | Most steps over the mean |\n" + "|---" * 5 + "|")
    answers = [report("Whole", conn, options.threshold)]
    for share in 2, 8:
        budget = ppum_sql.Budget(memory=rows * algorithm_for(Kind.ITEMSETS).bytes_per_row // share)
        answers.append(report(f"1/{share} of the memory", conn, options.threshold, budget=budget))
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(
            n_workers=cores(), threads_per_worker=1, env={"PPUM_THREADS": "1"}, **loopback
        ) as workers,
        Client(workers) as client,
    ):
        for name in "Dask, workers' first call", "Dask":
            answers.append(report(name, conn, options.threshold, client=client))
    if any(answer != answers[0] for answer in answers):
        raise SystemExit("The answers differ.")


if __name__ == "__main__":
    main()
