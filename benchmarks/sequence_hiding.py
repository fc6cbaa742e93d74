"""Hide random frequent sequences through `sanitize_sequences`, and compare the search with the greedy baseline.

The baseline breaks each pattern in the sequences that need the fewest deletions. Times are of the whole call
on DuckDB, with the kernels warm. DATA holds a folder for each data set, with events.parquet (sid, pos, item).
"""

import argparse
import random
import statistics
import time
from collections import defaultdict
from pathlib import Path

import duckdb

import ppum_sql

CASES = ["bms1:60", "kosarak25k:100", "online_retail_customers:110"]
SETTINGS = {
    "greedy, cover 0": {"strategy": "greedy", "cover": 0},
    "optimize, cover 0": {"cover": 0},
    "default": {},
}


def measure(conn, secrets, support, options):
    start = time.perf_counter()
    result = ppum_sql.sanitize_sequences(conn, secrets, min_support=support, **options)
    return result, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("cases", nargs="*", default=CASES, metavar="NAME:MIN_SUPPORT")
    parser.add_argument("--secrets", type=int, default=20, help="patterns of two or more items to hide")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="a draw of secrets for each")
    options = parser.parse_args()
    ratios = defaultdict(list)
    print(
        "| Case | Patterns | Seed | Strategy | HF | Lost | Bound | Deleted | Seconds |\n" + "|---" * 9 + "|"
    )
    for case in options.cases:
        name, _, support = case.rpartition(":")
        with duckdb.connect() as conn:
            conn.read_parquet(str(options.data / name / "events.parquet")).create("events")
            patterns = ppum_sql.mine_sequences(conn, support)
            candidates = [pattern.elements for pattern in patterns if len(pattern.items) > 1]
            measure(conn, candidates[-1:], support, {"effort": 0.01})
            for seed in options.seeds:
                secrets, baseline = random.Random(seed).sample(candidates, options.secrets), None
                for label, setting in SETTINGS.items():
                    result, seconds = measure(conn, secrets, support, setting)
                    baseline = baseline or result
                    ratios[label].append((result.lost + 1) / (baseline.lost + 1))
                    print(
                        f"| {name} at {support} | {len(patterns):,} | {seed} | {label} | {result.hiding_failure:g}"
                        f" | {result.lost:,} | {result.lower_bound:,} | {result.rows_deleted:,} | {seconds:.1f} |",
                        flush=True,
                    )
    print("\nGeometric mean of (lost + 1) / (the baseline's lost + 1):")
    for label in list(SETTINGS)[1:]:
        print(f"  {label}: {statistics.geometric_mean(ratios[label]):.3f}")


if __name__ == "__main__":
    main()
