"""Time the first and the twelfth of twelve monthly handovers, with `only_new`, from a table that grows.

FILE is Online Retail as CSV. Three pairs are hidden at 0.4%. A month's time is `sanitize` and `export` together, with
the kernels warm. In the job with only_new=False, only `export` has the option.
"""

import argparse
import tempfile
import time
from pathlib import Path

from scale import connect, empty_database

import ppum_sql

SECRETS = [("22697", "22699"), ("22386", "85099B"), ("21733", "85123A")]
SOURCE = ppum_sql.Source(
    "sales",
    tid="InvoiceNo",
    item="StockCode",
    qty="Quantity",
    profits=None,
    profit="UnitPrice",
    keep=["UnitPrice", "InvoiceDate"],
)
MONTH = """date_trunc('month', "InvoiceDate")"""


def months(conn, file, folder, only_new):
    """Each month's rows, and its seconds in `sanitize` and in `export`."""
    ppum_sql.load(conn, file, "everything")
    conn.execute("CREATE TABLE sales AS SELECT * FROM everything LIMIT 0")
    for (month,) in conn.execute(f"SELECT DISTINCT {MONTH} FROM everything ORDER BY 1 LIMIT 12").fetchall():
        conn.execute(f"INSERT INTO sales SELECT * FROM everything WHERE {MONTH} = '{month}'")
        conn.execute("ANALYZE sales")
        start = time.perf_counter()
        ppum_sql.sanitize(conn, SECRETS, "0.4%", source=SOURCE, max_length=2, only_new=only_new)
        middle = time.perf_counter()
        to = folder / "month.parquet"
        exported = ppum_sql.export(conn, to, overwrite=True, only_new=True, accept="guessable")
        yield exported.rows, middle - start, time.perf_counter() - middle


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--dsn", help="a PostgreSQL role that may create databases")
    options = parser.parse_args()
    jobs = [
        (e, only_new) for e in ["duckdb", *["postgres"] * bool(options.dsn)] for only_new in (True, False)
    ]
    for n, (engine, only_new) in enumerate(jobs[:1] + jobs):
        with (
            tempfile.TemporaryDirectory() as name,
            empty_database(engine, options.dsn, Path(name)) as target,
            connect(target) as conn,
        ):
            first, *_, last = months(conn, options.file, Path(name), only_new)
        if n:  # the first job only warms the kernels
            times = (f"{rows:,} rows in {run:.2f} + {export:.2f} s" for rows, run, export in (first, last))
            print(
                f"{engine}, only_new={only_new}: {', then '.join(times)}; {sum(last[1:]) / sum(first[1:]):.2f} times"
            )


if __name__ == "__main__":
    main()
