"""Time `sanitize` and `export` against the engine's own plain copies of the same rows.

The data and the secrets are those of scale.py. `sanitize` is compared with CREATE TABLE AS ... ORDER BY, and a
first `export` to Parquet with a plain COPY out: to Parquet on DuckDB, and to CSV through psql on PostgreSQL. Every
round starts without a release or a history. Times are medians, with the kernels warm.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from scale import HIGH, connect, drawn, empty_database, write_files

import ppum_sql


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def copy_out(conn, target, folder):
    if target.endswith(".duckdb"):
        conn.execute("COPY plain TO $1", [str(folder / "plain.parquet")])
    else:
        with (folder / "plain.csv").open("wb") as file:
            statement = "COPY plain TO STDOUT (FORMAT csv)"
            subprocess.run(["psql", "-X", "-d", target, "-c", statement], stdout=file, check=True)


def one_round(conn, target, folder, secrets, least):
    conn.execute("DROP SCHEMA IF EXISTS ppum CASCADE; DROP TABLE IF EXISTS transactions_sanitized")
    conn.execute("DROP TABLE IF EXISTS plain")
    conn.execute("CHECKPOINT")
    copy = "CREATE TABLE plain AS SELECT tid, item, qty FROM transactions ORDER BY tid, item, qty"
    return (
        seconds(conn.execute, copy),
        seconds(ppum_sql.sanitize, conn, secrets, least),
        seconds(copy_out, conn, target, folder),
        seconds(ppum_sql.export, conn, folder / "out.parquet", overwrite=True, accept="guessable"),
    )


def measure(engine, dsn, folder, rounds):
    with empty_database(engine, dsn, folder) as target, connect(target) as conn:
        for table in ("transactions", "profits"):
            ppum_sql.load(conn, folder / f"{table}.parquet", table)
        conn.execute("CHECKPOINT" if engine == "duckdb" else "VACUUM ANALYZE transactions, profits")
        least = min(pattern.utility for pattern in ppum_sql.mine(conn, top_k=HIGH))
        secrets = [pattern.items for pattern in drawn(ppum_sql.mine(conn, least))]
        ppum_sql.sanitize(conn, secrets, least, dry_run=True)
        times = [one_round(conn, target, folder, secrets, least) for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--keys", choices=["integer", "text"], default="integer")
    parser.add_argument("--dsn", help="a PostgreSQL role that may create databases and make checkpoints")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(
        "| Engine | Sorted copy | `sanitize` | Ratio | COPY out | `export` | Ratio |\n|---" + "|--:" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name), options.rows, options.keys, options.seed)
        for engine in ["duckdb", *["postgres"] * bool(options.dsn)]:
            times = measure(engine, options.dsn, Path(name), options.rounds)
            pairs = (times[:2], times[2:])
            cells = (f"{plain:.2f} | {ours:.2f} | {ours / plain:.1f}" for plain, ours in pairs)
            print(f"| {engine} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
