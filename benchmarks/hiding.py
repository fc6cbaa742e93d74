"""Hide itemsets through `sanitize` on DuckDB with every strategy, and compare what each loses.

Run it from the project's root as `python -m benchmarks.hiding DATA CASES`. DATA holds a folder for each data
set, with transactions.parquet (tid, item, qty) and profits.parquet (item, profit). CASES is a JSON list of
objects with name, dataset, min_utility, max_length and sensitive. Where one also has `lost` and
`modification_ratio` by strategy, those are the baseline; otherwise this run's classic strategies are.
Times are of the whole call with the kernels warm.
"""

import argparse
import json
import random
import resource
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import duckdb

import ppum_sql
from ppum_sql.hiding.itemsets.classic import RULES
from tests.hiding.tables import tiny

MINIMAL, DEFAULT = "optimize", "optimize, default cover"


class Measured(NamedTuple):
    result: ppum_sql.Result
    spotted: int
    seconds: float


def rank_test(conn, case, result):
    """How many secrets are among the n best itemsets of two or more items below the release's threshold."""
    secrets = {tuple(sorted(itemset)) for itemset in case["sensitive"]}
    count, below = 2000, []
    while len(below) < len(secrets):
        count *= 2
        source = ppum_sql.Source(result.table)
        found = ppum_sql.mine(conn, top_k=count, max_length=case["max_length"], source=source)
        below = [p.items for p in found if p.utility < case["min_utility"] and len(p.items) > 1]
        if len(found) < count:
            break
    return len(secrets.intersection(below[: len(secrets)]))


def run(conn, case, **options):
    start = time.perf_counter()
    result = ppum_sql.sanitize(
        conn, case["sensitive"], case["min_utility"], max_length=case["max_length"], **options
    )
    seconds = time.perf_counter() - start
    return Measured(result, rank_test(conn, case, result), seconds)


def redrawn(conn, case, draw):
    """A case on the same data, with another threshold and other secrets: the best ones, or random ones."""
    threshold = round(case["min_utility"] * draw.uniform(0.98, 1.12))
    high = [
        p.items for p in ppum_sql.mine(conn, threshold, max_length=case["max_length"]) if len(p.items) > 1
    ]
    count = min(round(len(case["sensitive"]) * draw.uniform(0.8, 1.2)), len(high) // 2)
    secrets = draw.sample(high[: 2 * count] if "top" in case["name"] else high, count)
    return {key: case[key] for key in ("name", "dataset", "max_length")} | {
        "min_utility": threshold,
        "sensitive": secrets,
    }


def run_case(conn, case, options):
    """Every strategy's outcome, printed as it comes."""
    settings = (
        {} if options.quick and "lost" in case else {name: {"strategy": name, "cover": 0} for name in RULES}
    )
    settings |= {MINIMAL: {"cover": 0, "effort": options.effort}, DEFAULT: {"effort": options.effort}}
    outcomes = {}
    for label, setting in settings.items():
        result, spotted, seconds = outcomes[label] = run(conn, case, **setting)
        print(
            f"| {case['name']} | {label} | {result.hiding_failure:g} | {result.lost:,} | {result.lower_bound:,}"
            f" | {result.modification_ratio:.4%} | {spotted} of {len(case['sensitive'])} | {seconds:.2f} |",
            flush=True,
        )
    classic = {name: outcomes[name].result for name in RULES if name in outcomes}
    case.setdefault("lost", {name: result.lost for name, result in classic.items()})
    case.setdefault(
        "modification_ratio", {name: result.modification_ratio for name, result in classic.items()}
    )
    return outcomes


def summarize(cases, outcomes):
    def loss_ratio(label, figure):
        return geometric_mean(
            (getattr(found[label].result, figure) + 1) / (min(case["lost"].values()) + 1)
            for case, found in zip(cases, outcomes, strict=True)
        )

    removal = [
        found[MINIMAL].result.modification_ratio / case["modification_ratio"]["hhuif"]
        for case, found in zip(cases, outcomes, strict=True)
    ]
    failure = max(outcome.result.hiding_failure for found in outcomes for outcome in found.values())
    spotted = sum(found[DEFAULT].spotted for found in outcomes)
    secrets = sum(len(case["sensitive"]) for case in cases)
    seconds = [found[DEFAULT].seconds for found in outcomes]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print("\nMeans are geometric. A loss ratio is (lost + 1) / (the best classic strategy's lost + 1).")
    print(f"Greatest Hiding Failure: {failure:g}")
    print(f"Cover 0, loss ratio: {loss_ratio(MINIMAL, 'lost'):.3f}", end="; ")
    print(f"at the proven bound it would be {loss_ratio(MINIMAL, 'lower_bound'):.3f}")
    print(f"Cover 0, DMR over fputt's: mean {geometric_mean(removal):.3f}, greatest {max(removal):.3f}")
    print(f"Default cover, loss ratio: {loss_ratio(DEFAULT, 'lost'):.3f}")
    print(f"Default cover, rank test: {spotted} of {secrets} found ({spotted / secrets:.1%})")
    print(f"Default call: {seconds[0]:.2f} s on {cases[0]['name']}, at most {max(seconds):.2f} s")
    print(f"Peak memory of the whole benchmark: {peak:,.0f} MB")


def against_brute_force(count, seed):
    """On tiny random databases, how often each search finds the fewest losses, and the least removal too."""
    fewest, best, valid, tight = {"optimize": 0, "exact": 0}, {"optimize": 0, "exact": 0}, 0, 0
    for index in range(count):
        task = tiny([seed, index])
        optimum = task.brute_force()
        for strategy in fewest:
            plan = task.plan(strategy)
            cost = (len(task.lost(plan.units)), task.removed(plan.units))
            fewest[strategy] += cost[0] == optimum[0]
            best[strategy] += cost == optimum
            if strategy == "optimize":
                valid += plan.lower_bound <= optimum[0]
                tight += plan.lower_bound == optimum[0]
    print(f"\nOn {count} tiny random databases, against brute force:")
    for strategy in fewest:
        print(
            f"  {strategy}: loses the fewest on {fewest[strategy]}, and removes the least too on {best[strategy]}"
        )
    print(f"  optimize's bound: holds on {valid}, and is the optimum on {tight}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("cases", type=Path, metavar="CASES")
    parser.add_argument("--only", default="", help="run the cases whose names contain this")
    parser.add_argument(
        "--fresh", type=int, metavar="SEED", help="draw new thresholds and secrets for the cases"
    )
    parser.add_argument(
        "--quick", action="store_true", help="skip the classic strategies where CASES has them"
    )
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--tiny", type=int, default=200, help="databases to solve by brute force")
    options = parser.parse_args()
    draw = random.Random(options.fresh)
    cases, outcomes = [], []
    print("| Case | Strategy | HF | Lost | Bound | DMR | Rank test | Seconds |\n" + "|---" * 8 + "|")
    for case in json.loads(options.cases.read_text()):
        if options.only in case["name"]:
            with duckdb.connect() as conn:
                for table in ("transactions", "profits"):
                    conn.read_parquet(str(options.data / case["dataset"] / f"{table}.parquet")).create(table)
                if not cases:
                    run(conn, case, effort=0.01)
                cases.append(case if options.fresh is None else redrawn(conn, case, draw))
                outcomes.append(run_case(conn, cases[-1], options))
    if cases:
        summarize(cases, outcomes)
    if options.tiny:
        against_brute_force(options.tiny, options.fresh or 0)


if __name__ == "__main__":
    main()
