"""Time every public function, command and view, on generated tables of several sizes.

Each size runs on DuckDB, in a file, and with --dsn on PostgreSQL, with integer and with text keys. A
function is timed with the kernels warm. A command is a whole process. Peak memory, on Linux, is that of the
Python process: it includes DuckDB's, and not a PostgreSQL server's. Twenty random high itemsets are hidden,
at the threshold that makes 2,400 of them high.
"""

import argparse
import json
import multiprocessing
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa
import tomli_w
from psycopg.conninfo import make_conninfo
from pyarrow import parquet
from quest import ITEMS, Quest

import ppum_sql

VIEWS = ["metrics", "sensitive_status", "side_effects", "item_impact", "changes", "exposure"]
HIGH = 2400  # about as many as T10I4D100K has at a threshold of 24,000
SECRETS = 20


def write_files(folder, rows, keys, seed):
    """The baskets and their profits. With `pos`, each basket is also a sequence of up to three elements."""
    quest = Quest(seed)
    tid, item = (
        ("'B' || lpad(CAST(tid AS TEXT), 8, '0')", "'SKU-' || item") if keys == "text" else ("tid", "item")
    )
    conn = duckdb.connect()
    first = next(quest.blocks(1))
    conn.register(
        "baskets",
        pa.RecordBatchReader.from_batches(
            first.schema, (b for t in quest.blocks(rows) for b in t.to_batches())
        ),
    )
    conn.register("profits", pa.table({"item": pa.array(range(ITEMS), pa.int32()), "profit": quest.profits}))
    queries = {
        "transactions": f"SELECT {tid} AS tid, {item} AS item, qty, CAST(item % 3 AS TINYINT) AS pos FROM baskets",
        "profits": f"SELECT {item} AS item, profit FROM profits",
    }
    for name, query in queries.items():
        reader = conn.sql(query).to_arrow_reader()
        with parquet.ParquetWriter(folder / f"{name}.parquet", reader.schema) as writer:
            for batch in reader:
                writer.write_batch(batch)


@contextmanager
def empty_database(engine, dsn, folder):
    name = f"ppum_scale_{uuid.uuid4().hex}"
    if engine == "duckdb":
        yield str(folder / f"{name}.duckdb")
        (folder / f"{name}.duckdb").unlink()
        return
    with psycopg.connect(dsn, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_conninfo(dsn, dbname=name)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def connect(target):
    if not target.endswith(".duckdb"):
        return psycopg.connect(target, autocommit=True)
    return duckdb.connect(target).execute("SET enable_progress_bar = false")


def peak_megabytes():
    status = Path("/proc/self/status")
    return (
        int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024 if status.exists() else float("nan")
    )


def drawn(patterns):
    longer = [pattern for pattern in patterns if len(pattern.items) > 1]
    return random.Random(0).sample(longer, min(SECRETS, len(longer)))


def time_functions(target, folder, wanted):
    """Seconds and peak megabytes by step, and the policy that the commands use."""
    figures = {}
    events = ppum_sql.SequenceSource("transactions", sid="tid")

    def step(name, call, needed=False):
        if not needed and not re.search(wanted, name):
            return None
        with connect(target) as conn:  # a new connection, so that no earlier step's buffers count
            if Path("/proc/self/clear_refs").exists():
                Path("/proc/self/clear_refs").write_text("5")
            start = time.perf_counter()
            result = call(conn)
            figures[name] = time.perf_counter() - start, peak_megabytes()
        return result

    step("load", lambda c: ppum_sql.load(c, folder / "transactions.parquet", "transactions"), True)
    with connect(target) as conn:
        ppum_sql.load(conn, folder / "profits.parquet", "profits")
        conn.execute("CHECKPOINT" if target.endswith(".duckdb") else "VACUUM ANALYZE transactions, profits")
    least = min(p.utility for p in step("mine top_k", lambda c: ppum_sql.mine(c, top_k=HIGH), True))
    secrets = [p.items for p in drawn(step("mine", lambda c: ppum_sql.mine(c, least), True))]
    step("check", lambda c: ppum_sql.check(c, secrets, least))
    if best := step("mine_sequences top_k", lambda c: ppum_sql.mine_sequences(c, top_k=HIGH, source=events)):
        support, hidden = min(p.support for p in best), [p.elements for p in drawn(best)]
        step("mine_sequences", lambda c: ppum_sql.mine_sequences(c, support, source=events))
        options = {"min_support": support, "source": events, "into": "events_sanitized"}
        step("sanitize_sequences", lambda c: ppum_sql.sanitize_sequences(c, hidden, **options))
    if step("sanitize in_place", lambda c: ppum_sql.sanitize(c, secrets, least, in_place=True)):
        step("undo", ppum_sql.undo, True)
    step("sanitize dry_run", lambda c: ppum_sql.sanitize(c, secrets, least, dry_run=True))
    step("sanitize keep_totals", lambda c: ppum_sql.sanitize(c, secrets, least, keep_totals=True))
    result = step("sanitize", lambda c: ppum_sql.sanitize(c, secrets, least), True)
    for view in VIEWS:
        step(
            f"view {view}",
            lambda c, view=view: c.execute(
                f"SELECT * FROM ppum.{view} WHERE run_id = {result.run_id}"
            ).fetchall(),
        )
    step("verify", ppum_sql.verify)
    chosen = {"run_id": result.run_id, "overwrite": True, "accept": "guessable"}
    if step("export", lambda c: ppum_sql.export(c, folder / "out.parquet", **chosen)):
        step("verify file", lambda c: ppum_sql.verify(c, file=folder / "out.parquet"))
    step("report", lambda c: ppum_sql.report(c, folder / "out.html", overwrite=True))
    step("runs", ppum_sql.runs)
    step("purge", lambda c: ppum_sql.purge(c, result.run_id))
    return figures, {"sensitive": secrets, "min_utility": least}, len(result.edits)


def warm_then_time(engine, options, small, folder):
    for where in small, folder:
        with empty_database(engine, options.dsn, where) as target:
            answer = time_functions(target, where, options.steps)
    return answer


def time_commands(target, folder, policy):
    (folder / "policy.toml").write_text(tomli_w.dumps(policy))
    with_policy = ["--policy", folder / "policy.toml"]
    commands = [
        ("", ["load", folder / "profits.parquet", "--table", "profits"]),
        ("load", ["load", folder / "transactions.parquet", "--table", "transactions"]),
        ("mine", ["mine", "--min-utility", policy["min_utility"]]),
        ("check", ["check", *with_policy]),
        ("sanitize in_place", ["sanitize", *with_policy, "--in-place"]),
        ("undo", ["undo"]),
        ("sanitize", ["sanitize", *with_policy]),
        ("verify", ["verify"]),
        ("export", ["export", "--to", folder / "out.parquet", "--overwrite", "--accept", "guessable"]),
        ("report", ["report", "--to", folder / "out.html", "--overwrite"]),
        ("runs", ["runs"]),
        ("purge", ["purge", "--run", "2"]),
    ]
    figures = {}
    for name, arguments in commands:
        start = time.perf_counter()
        command = [sys.executable, "-m", "ppum_sql.cli", *map(str, arguments), "--db", target]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL)
        figures[f"ppum-sql {name}"] = time.perf_counter() - start, None
    del figures["ppum-sql "]
    return figures


def show(results, sizes):
    for engine in dict.fromkeys(key[0] for key in results):
        columns = {key[1:]: figures for key, figures in results.items() if key[0] == engine}
        print(f"\n{engine}: seconds (peak MB)\n")
        print("| Step | " + " | ".join(f"{rows:,} {keys}" for rows, keys in columns) + " |")
        print("|---" + "|--:" * len(columns) + "|")
        for name in dict.fromkeys(name for figures in columns.values() for name in figures):
            cells = []
            for (rows, _), figures in columns.items():
                seconds, megabytes = figures.get(name, (float("nan"), None))
                cells.append(
                    f"{seconds:.2f}" + (f" ({megabytes:,.0f})" if megabytes and rows > min(sizes) else "")
                )
            print(f"| {name} | " + " | ".join(cells) + " |")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--keys", nargs="+", choices=["integer", "text"], default=["integer", "text"])
    parser.add_argument("--dsn", help="a PostgreSQL role that may create databases")
    parser.add_argument("--no-duckdb", action="store_true")
    parser.add_argument("--no-commands", action="store_true")
    parser.add_argument("--steps", default="", help="a regular expression for the functions to time")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    engines = ["duckdb"] * (not options.no_duckdb) + ["postgres"] * bool(options.dsn)
    results = {}
    for rows in options.rows:
        for keys in options.keys:
            with ExitStack() as stack:
                small, folder = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
                write_files(small, 20_000, keys, options.seed)
                write_files(folder, rows, keys, options.seed)
                for engine in engines:
                    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
                        figures, policy, edits = child.submit(
                            warm_then_time, engine, options, small, folder
                        ).result()
                    if not options.no_commands:
                        with empty_database(engine, options.dsn, folder) as target:
                            figures |= time_commands(target, folder, policy)
                    results[engine, rows, keys] = figures
                    print(
                        json.dumps({"engine": engine, "rows": rows, "keys": keys, "edits": edits, **figures}),
                        file=sys.stderr,
                    )
    show(results, [*options.rows, 10_000])


if __name__ == "__main__":
    main()
