"""Time the shapes of data that could cost far more than their size, each against its plain base.

The base is baskets of 8 lines from 2,000 items with weight 1 / rank^0.8, in DuckDB's memory. Each case runs in a
process of its own, with the kernels warm. A time is CPU seconds, and peak memory, on Linux, is the whole process's.
"""

import argparse
import random
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from scale import peak_megabytes

import ppum_sql

ITEMS, LINES, SECRETS = 2000, 8, 20


def popular(rng, count, items=ITEMS):
    weights = np.arange(1, items + 1) ** -0.8
    return rng.choice(items, count, p=weights / weights.sum())


def database(baskets, items):
    """A connection with these lines, in this order, and random quantities and profits."""
    rng, conn = np.random.default_rng(2), duckdb.connect().execute("SET enable_progress_bar = false")
    place = np.arange(len(items)) - np.searchsorted(baskets, baskets)
    lines = {"tid": baskets, "pos": place + 1, "item": items, "qty": rng.integers(1, 6, len(items))}
    codes = np.arange(items.max() + 1)
    profits = {"item": codes, "profit": np.random.default_rng(3).integers(1, 11, len(codes))}
    for name, columns in ("transactions", lines), ("profits", profits):
        conn.from_arrow(pa.table(columns)).create(name)
    return conn


def shop(rows, long=()):
    """The base, and one more basket of the items in `long`."""
    baskets = np.append(np.arange(rows) // LINES, np.full(len(long), rows // LINES))
    return database(baskets, np.append(popular(np.random.default_rng(1), rows), long).astype(int))


def drawn(patterns, count=SECRETS):
    longer = [pattern for pattern in patterns if len(pattern.items) > 1]
    return random.Random(0).sample(longer, min(count, len(longer)))


def export(conn):
    with tempfile.TemporaryDirectory() as folder:
        ppum_sql.export(conn, Path(folder, "out.parquet"), accept="guessable")


def long_basket(step, lines, max_length=None, repeats=False, rows=160_000):
    """One more basket: of different items, or drawn as the others are. Countless itemsets in it are high."""
    secrets = [pattern.items for pattern in drawn(ppum_sql.mine(shop(rows), "0.1%"))]
    conn = shop(rows, popular(np.random.default_rng(7), lines) if repeats else np.arange(lines))
    step("mine", lambda: ppum_sql.mine(conn, "0.1%", max_length=max_length))
    step("check", lambda: ppum_sql.check(conn, secrets, "0.1%", max_length=max_length))
    step("sanitize", lambda: ppum_sql.sanitize(conn, secrets, "0.1%", max_length=max_length))
    step("export", lambda: export(conn))


def many_secrets(step, count, rows=400_000, threshold="0.004%"):
    conn = shop(rows)
    secrets = [pattern.items for pattern in drawn(ppum_sql.mine(conn, threshold), count)]
    step("sanitize", lambda: ppum_sql.sanitize(conn, secrets, threshold))


def long_sessions(step, clicks, max_length=None, sessions=5000):
    """Sessions of 10 clicks, and three long ones, by utility."""
    baskets = np.repeat(np.arange(sessions + 3), [10] * sessions + [clicks] * 3)
    items = popular(np.random.default_rng(1), len(baskets))
    source = ppum_sql.SequenceSource("transactions", sid="tid", qty="qty", profits="profits")
    options = {"min_utility": "0.1%", "source": source, "max_length": max_length}
    found = ppum_sql.mine_sequences(database(baskets[: 10 * sessions], items[: 10 * sessions]), **options)
    secrets, conn = [pattern.elements for pattern in drawn(found)], database(baskets, items)
    step("mine", lambda: ppum_sql.mine_sequences(conn, **options))
    step("sanitize", lambda: ppum_sql.sanitize_sequences(conn, secrets, **options))


def many_items(step, count, rows=1_000_000):
    """Half of the lines are spread evenly over that many items."""
    items = popular(np.random.default_rng(1), rows)
    items[::2] = np.random.default_rng(4).permutation(rows // 2) % count
    conn = database(np.arange(rows) // LINES, items)
    secrets = [pattern.items for pattern in drawn(ppum_sql.mine(conn, "0.1%"))]
    step("sanitize", lambda: ppum_sql.sanitize(conn, secrets, "0.1%"))
    step("export", lambda: export(conn))


def common_secrets(step, baskets, common=6):
    """Each of a few more items is in nine baskets of ten, and the secrets are pairs of those."""
    rng, width = np.random.default_rng(1), common + 3
    items = popular(rng, baskets * width).reshape(baskets, width) + common
    items[:, :common] = np.where(rng.random((baskets, common)) < 0.9, np.arange(common), items[:, :common])
    conn = database(np.arange(items.size) // width, items.ravel())
    result = step("sanitize", lambda: ppum_sql.sanitize(conn, [(0, 1), (2, 3)], "1%"))
    return f"lost {result.lost:,}, bound {result.lower_bound:,}"


# For each corner: a function, and the sizes to compare with the first.
CORNERS = {
    "Lines in one basket, `max_length=3`": (partial(long_basket, max_length=3), (0, 5000, 50_000)),
    "Lines in one basket": (long_basket, (0, 5000, 50_000)),
    "Lines in one basket, items repeated": (partial(long_basket, repeats=True), (0, 5000, 50_000)),
    "Secrets": (many_secrets, (500, 5000)),
    "Clicks in three sessions": (long_sessions, (1000, 10_000)),
    "Items": (many_items, (2000, 50_000, 500_000)),
    "Baskets, nearly all with secrets": (common_secrets, (20_000, 200_000)),
}
SMALL = {  # the arguments that warm a function's kernels up
    many_secrets: {"count": 20, "rows": 120_000, "threshold": "0.1%"},
    long_sessions: {"clicks": 10, "sessions": 1000, "max_length": 3},
    many_items: {"count": 2000, "rows": 120_000},
    common_secrets: {"baskets": 500},
}


def measure(case, size):
    """CPU seconds by step, peak megabytes, and remarks."""
    seconds, remarks = {}, []

    def step(name, call):
        start = time.process_time()
        try:
            return call()
        except ppum_sql.PpumError as error:
            remarks.append(f"`{name}` refuses: {error.code}")
        finally:
            seconds[name] = time.process_time() - start

    case(lambda _, call: call(), **SMALL.get(case, {"lines": 0}))
    remarks.append(case(step, size) or "")
    return seconds, peak_megabytes(), "; ".join(filter(None, remarks))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--corners", default="", help="a regular expression for the corners to time")
    parser.add_argument("--jobs", type=int, default=2, help="cases that run at once")
    options = parser.parse_args()
    print("| Corner | Size | CPU seconds | Ratio | Peak MB | Ratio | Steps |\n|---" + "|--:" * 5 + "|---|")
    bases = {}
    with ProcessPoolExecutor(options.jobs, max_tasks_per_child=1) as children:
        futures = {
            (name, size): children.submit(measure, case, size)
            for name, (case, sizes) in CORNERS.items()
            for size in sizes
            if re.search(options.corners, name)
        }
        for (name, size), future in futures.items():
            seconds, peak, remarks = future.result()
            total = sum(seconds.values())
            base = bases.setdefault(name, (total, peak))
            steps = "; ".join(filter(None, [", ".join(f"{k} {v:.2f}" for k, v in seconds.items()), remarks]))
            cells = f"{size:,} | {total:.2f} | {total / base[0]:.1f} | {peak:,.0f} | {peak / base[1]:.1f}"
            print(f"| {name} | {cells} | {steps} |", flush=True)


if __name__ == "__main__":
    main()
