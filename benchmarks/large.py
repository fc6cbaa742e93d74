"""Time one default `sanitize` of a very large table in a DuckDB file, with its peak memory.

The baskets are those of scale.py. So are the threshold and the 20 secrets, which are chosen in the first 10 million
rows; the threshold then grows with the table. FOLDER keeps the data for later calls. A billion rows need about 40 GB
there while they are sorted.
"""

import argparse
import tempfile
import time
from pathlib import Path

import duckdb
from scale import HIGH, connect, drawn, peak_megabytes, write_files

import ppum_sql

FIRST_ROWS = 10_000_000


def fill(conn, folder, rows):
    write_files(folder, rows, "integer", 1)
    for table in ("transactions", "profits"):
        conn.execute(f"CREATE TABLE {table} AS FROM read_parquet($1)", [str(folder / f"{table}.parquet")])


def threshold_and_secrets(rows):
    """This also warms the kernels."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as conn:
        fill(conn, Path(folder), FIRST_ROWS)
        least = min(pattern.utility for pattern in ppum_sql.mine(conn, top_k=HIGH))
        secrets = [pattern.items for pattern in drawn(ppum_sql.mine(conn, least))]
        ppum_sql.sanitize(conn, secrets, least)
    return least * rows // FIRST_ROWS, secrets


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--rows", type=int, default=1_000_000_000)
    options = parser.parse_args()
    file = options.folder / f"{options.rows}.duckdb"
    if not file.exists():
        with tempfile.TemporaryDirectory(dir=options.folder) as folder, connect(str(file)) as conn:
            fill(conn, Path(folder), options.rows)
    least, secrets = threshold_and_secrets(options.rows)
    with connect(str(file)) as conn:
        conn.execute("DROP SCHEMA IF EXISTS ppum CASCADE; DROP TABLE IF EXISTS transactions_sanitized")
        Path("/proc/self/clear_refs").write_text("5")
        start = time.perf_counter()
        result = ppum_sql.sanitize(conn, secrets, least)
        seconds = time.perf_counter() - start
    print(f"{options.rows:,} rows: {seconds:.1f} s, {peak_megabytes():,.0f} MB, {len(result.edits):,} edits")
    print(f"Lost {result.lost:,}, at least {result.lower_bound:,}. The audit passes: {result.audit.ok}")


if __name__ == "__main__":
    main()
