"""One hiding case on each engine with each type of key, the paper's four baskets, and the views after many edits.

DATA and CASES are those of hiding.py. A time is the median of five whole calls, with the kernels warm.
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import duckdb
from scale import VIEWS, connect, empty_database

import ppum_sql

FOUR_BASKETS = """
CREATE TABLE prices AS SELECT * FROM (VALUES ('A', 5), ('B', 3), ('C', 1), ('D', 6)) AS t (item, profit);
CREATE TABLE four AS SELECT * FROM (VALUES (1, 'B', 6), (1, 'C', 4), (1, 'D', 3), (2, 'B', 5), (2, 'C', 3), (2, 'D', 9),
    (3, 'A', 1), (3, 'B', 6), (3, 'C', 2), (3, 'D', 5), (4, 'A', 3), (4, 'C', 10), (4, 'D', 3)) AS t (tid, item, qty)
"""
MANY_EDITS = 100_000


def seconds(call):
    times = []
    for _ in range(6):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def time_case(conn, data, case, keys, folder):
    """With text keys, the items keep their order, so both key types pose the same problem."""
    tid, item = ("printf('B%07d', tid)", "printf('SKU-%05d', item)") if keys == "text" else ("tid", "item")
    for table, columns in (
        ("transactions", f"{tid} AS tid, {item} AS item, qty"),
        ("profits", f"{item} AS item, profit"),
    ):
        rows = duckdb.read_parquet(str(data / case["dataset"] / f"{table}.parquet")).select(columns)
        rows.write_parquet(str(folder / "rows.parquet"))
        ppum_sql.load(conn, folder / "rows.parquet", table, replace=True)
        conn.execute(f"VACUUM ANALYZE {table}")
    secrets = [[f"SKU-{i:05}" if keys == "text" else i for i in itemset] for itemset in case["sensitive"]]
    return seconds(
        lambda: ppum_sql.sanitize(conn, secrets, case["min_utility"], max_length=case["max_length"])
    )


def slowest_view(conn, least):
    """After a run that hides the commonest items themselves, which takes most of their rows."""
    common = conn.execute(
        "SELECT item, count(*) FROM transactions GROUP BY item ORDER BY 2 DESC, 1"
    ).fetchall()
    chosen = next(n for n in range(len(common)) if sum(rows for _, rows in common[:n]) > 1.1 * MANY_EDITS)
    result = ppum_sql.sanitize(
        conn, [row[:1] for row in common[:chosen]], least // 4, strategy="fuld", max_length=3
    )
    times = [
        seconds(lambda view=view: conn.execute(f"SELECT * FROM ppum.{view}").fetchall()) for view in VIEWS
    ]
    return f"{max(times):.2f} ({len(result.edits):,} edits)"


def time_engine(conn, data, case, folder):
    conn.execute(FOUR_BASKETS)
    source = ppum_sql.Source("four", profits="prices")
    four = seconds(lambda: ppum_sql.sanitize(conn, [("A", "C", "D")], 40, source=source))
    integer, text = (time_case(conn, data, case, keys, folder) for keys in ("integer", "text"))
    return f"{integer:.2f} | {text:.2f} | {four:.3f} | {slowest_view(conn, case['min_utility'])}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("--case", default="t10_random10")
    parser.add_argument("--dsn", help="a PostgreSQL role that may create databases")
    options = parser.parse_args()
    case = next(case for case in json.loads(options.cases.read_text()) if case["name"] == options.case)
    print("| Engine | Integer keys | Text keys | Four baskets | Slowest view |\n|---" + "|--:" * 4 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        targets = {
            "DuckDB, in memory": nullcontext(),
            "DuckDB, in a file": empty_database("duckdb", None, folder),
        }
        if options.dsn:
            targets["PostgreSQL"] = empty_database("postgres", options.dsn, folder)
        for engine, database in targets.items():
            with database as target, connect(target) if target else duckdb.connect() as conn:
                print(f"| {engine} | {time_engine(conn, options.data, case, folder)} |", flush=True)


if __name__ == "__main__":
    main()
