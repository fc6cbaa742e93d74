"""Time ppum_sql beside SPMF, rusket, effspm and PAMI's C++ EFIM, and check that the answers agree.

Our time is the whole public call, with the table in the database and the kernels warm. A peer's is the
time that it reports for itself; for rusket, that of its `mine` call on lists already in memory. A ratio is
that time over ours on DuckDB. Peak memory is the whole process's.

DATA holds a folder for each data set, with transactions.parquet (tid, item, qty) and profits.parquet
(item, profit), or events.parquet (sid, pos, item); and as_published/sign_utility.txt.gz in SPMF's format.
"""

import argparse
import re
import statistics
import sys
import tempfile
import uuid
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import peer_runs
import psycopg
from peer_cases import CASES, copy_to_postgres, prepare


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("jar", type=Path, nargs="?", metavar="SPMF_JAR")
    parser.add_argument("--python", type=Path, help="a Python that has rusket, pandas and effspm")
    parser.add_argument("--pami", type=Path, help="PAMI's compiled efim.cpp")
    parser.add_argument("--dsn", help="a PostgreSQL database in which to make a scratch schema")
    parser.add_argument(
        "--only", default="", help="a regular expression for GROUP/CASE, such as top_k/ or chess"
    )
    parser.add_argument("--repeats", type=int, default=5, help="calls whose median is our time")
    parser.add_argument(
        "--limit", type=float, default=3, help="seconds before a peer other than SPMF is stopped"
    )
    parser.add_argument(
        "--no-cold", action="store_true", help="skip the runs that compile the kernels afresh"
    )
    return parser.parse_args()


def drop_schema(dsn, schema):
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")


def runs_of(case, data, schema, options):
    yield peer_runs.ours(case, data, options.repeats)
    if options.dsn:
        yield peer_runs.ours(case, data, min(options.repeats, 3), options.dsn, schema)
    if options.jar:
        yield peer_runs.spmf(case, data, options.jar)
    yield from peer_runs.others(case, data, options.python, options.pami, options.limit)


def compare(case, data, schema, options, ratios):
    """Print a row for each miner, add to `ratios`, and return how many answers differ or are missing."""
    reference, faults = None, 0
    for run in runs_of(case, data, schema, options):
        if reference is None:
            if run.answer is None:
                sys.exit(f"{case.name}: {run.failure}")
            reference, verdict = run, f"{len(run.answer):,} patterns"
            run.process_seconds = peer_runs.ours(case, data, 0).process_seconds
        else:
            verdict = peer_runs.verdict(case, run, reference.answer)
            faults += verdict not in ("agrees", "stopped")
        seconds = ratio = process = ""
        if run.seconds is not None:
            bound = "> " * run.stopped
            seconds = f"{bound}{run.seconds:.3f}"
            if not run.miner.startswith("ours"):
                ratio = f"{bound}{run.seconds / reference.seconds:.1f}"
                ratios[case.group, run.miner.split()[0]].append(run.seconds / reference.seconds)
        if run is reference or (ratio and not run.stopped):
            process = f"{run.process_seconds:.2f}"
        cells = case.name, run.miner, seconds, ratio, process, f"{run.megabytes:.0f}", verdict
        print("|", " | ".join(cells), "|", flush=True)
    return faults


def main():
    options = parse_arguments()
    cases = [case for case in CASES if re.search(options.only, f"{case.group}/{case.name}")]
    ratios, faults, prepared, schemas = defaultdict(list), 0, {}, {}
    print("| Case | Miner | Seconds | Ratio | Whole process, s | Peak MB | Answer |\n" + "|---" * 7 + "|")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for case in cases:
            if case.dataset not in prepared:
                prepared[case.dataset] = prepare(case, options.data, scratch)
                if options.dsn:
                    schemas[case.dataset] = schema = f"peers_{uuid.uuid4().hex}"
                    stack.callback(drop_schema, options.dsn, schema)
                    copy_to_postgres(prepared[case.dataset], options.dsn, schema)
            faults += compare(case, prepared[case.dataset], schemas.get(case.dataset), options, ratios)

        print("\n| Group | Peer | Cases | Least ratio | Geometric mean |\n" + "|---" * 5 + "|")
        for (group, peer), values in ratios.items():
            mean = statistics.geometric_mean(values)
            print(f"| {group} | {peer} | {len(values)} | {min(values):.1f} | {mean:.1f} |")
        print("\nA stopped peer counts at its time limit.")

        first_of_kind = {case.is_sequential: case for case in reversed(cases)}
        for case in [] if options.no_cold else reversed(first_of_kind.values()):
            env = {"NUMBA_CACHE_DIR": str(scratch / f"cache-{case.group}")}
            cold, warm = (peer_runs.ours(case, prepared[case.dataset], 0, env=env) for _ in range(2))
            print(
                f"Whole process on {case.name}: {cold.process_seconds:.1f} s and {cold.megabytes:.0f} MB"
                f" cold; {warm.process_seconds:.2f} s and {warm.megabytes:.0f} MB warm."
            )
    sys.exit(f"{faults} answers differ or are missing." if faults else 0)


if __name__ == "__main__":
    main()
