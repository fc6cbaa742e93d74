"""The source paper's experiment, on a FIMI file or on generated baskets shaped like T10I4D100K.

It gives the items log-normal profits, finds the frequent subsets with PrefixSpan, takes the most frequent
high-utility ones of each length as sensitive, and hides them with each strategy. It prints a table and
draws Hiding Failure, Misses Cost, Database Modification Ratio and time against that length.
"""

import argparse
import math
import runpy
import statistics
import time
from collections import defaultdict
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure

import ppum_sql

STRATEGIES = {
    "ppum_sql, default": {},
    "ppum_sql, cover=0": {"cover": 0},
    "FPUTT": {"strategy": "fputt", "cover": 0},
    "HHUIF": {"strategy": "hhuif", "cover": 0},
    "MSICF": {"strategy": "msicf", "cover": 0},
}
COLOURS = ["#004488", "#6699cc", "#bb5566", "#ddaa33", "#777777"]
FIGURES = {
    "hiding-failure": "Hiding Failure, %",
    "misses-cost": "Misses Cost, %",
    "modification-ratio": "Database Modification Ratio, %",
    "time": "Seconds for the whole call",
}


def generate(conn, rows, seed):
    """Fill the tables from the benchmarks' generator."""
    quest = runpy.run_path(str(Path(__file__).resolve().parents[1] / "benchmarks" / "quest.py"))["Quest"](
        seed
    )
    conn.from_arrow(pa.concat_tables(quest.blocks(rows))).create("transactions")
    conn.from_arrow(pa.table({"item": range(len(quest.profits)), "profit": quest.profits})).create("profits")


def sensitive_by_length(conn, min_support, min_utility, count):
    """For each length from 2, the `count` most frequent high itemsets, if there are that many."""
    conn.execute("CREATE VIEW one_element AS SELECT tid AS sid, 0 AS pos, item FROM transactions")
    frequent = ppum_sql.mine_sequences(conn, min_support, source=ppum_sql.SequenceSource("one_element"))
    high = {pattern.items for pattern in ppum_sql.mine(conn, min_utility)}
    print(f"{len(frequent):,} frequent subsets; {len(high):,} itemsets of utility {min_utility:,} or more\n")
    found = defaultdict(list)
    for pattern in frequent:
        if len(pattern.items) > 1 and pattern.items in high:
            found[len(pattern.items)].append(pattern.items)
    return {length: found[length][:count] for length in sorted(found) if len(found[length]) >= count}


def measure(conn, sensitive, min_utility, setting, repeats):
    """A value for each of FIGURES."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = ppum_sql.sanitize(conn, sensitive, min_utility, **setting)
        seconds.append(time.perf_counter() - start)
    shares = result.hiding_failure, result.misses_cost, result.modification_ratio
    return [*(100 * share for share in shares), statistics.median(seconds)]


def draw(path, title, lengths, values):
    """Grouped bars. `values` has a row for each length and a column for each strategy."""
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes, width = figure.subplots(), 0.85 / len(STRATEGIES)
    for column, (label, colour) in enumerate(zip(STRATEGIES, COLOURS, strict=True)):
        places = np.array(lengths) + (column - (len(STRATEGIES) - 1) / 2) * width
        bars = axes.bar(places, values[:, column], width, label=label, color=colour)
        axes.bar_label(bars, fmt="{:.3g}", fontsize=7, rotation=90 * values.any(), padding=2)
    axes.set(xlabel="Items in each sensitive itemset", xticks=lengths, ylim=(0, 1.2 * values.max() or 1))
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(STRATEGIES), frameon=False, fontsize=8)
    figure.savefig(path, dpi=110)


def parse_arguments(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path, nargs="?", help="a FIMI file, gzipped or not")
    parser.add_argument("--out", type=Path, default=Path("paper-figures"), help="the folder for the figures")
    parser.add_argument("--rows", type=int, default=1_000_000, help="how many to generate without a file")
    parser.add_argument("--min-support", default="0.1%", help="a count of baskets, or a share")
    parser.add_argument("--percent", type=float, default=0.1, help="min_utility, in %% of the original total")
    parser.add_argument("--sensitive", type=int, default=10, help="itemsets to hide at each length")
    parser.add_argument("--longest", type=int, default=6, help="the greatest length to try")
    parser.add_argument("--repeats", type=int, default=3, help="calls whose median is the time")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if min(options.rows, options.sensitive, options.repeats) < 1 or options.seed < 0:
        parser.error("--rows, --sensitive and --repeats must be at least 1, and --seed at least 0")
    if not 0 < options.percent <= 100:
        parser.error("--percent must be above 0 and at most 100")
    return options


def run(conn, options):
    if options.file is None:
        generate(conn, options.rows, options.seed)
    else:
        ppum_sql.load(conn, options.file, format="fimi", generate=True, seed=options.seed)
    (total,) = conn.execute("SELECT sum(qty * profit) FROM transactions JOIN profits USING (item)").fetchone()
    min_utility = math.ceil(total * options.percent / 100)
    found = sensitive_by_length(conn, options.min_support, min_utility, options.sensitive)
    lengths = [length for length in found if length <= options.longest]
    if not lengths:
        raise SystemExit(
            "Too few itemsets are frequent and high. Lower --percent, --min-support or --sensitive."
        )
    for setting in STRATEGIES.values():  # compiles the kernels, so that no timed call does
        ppum_sql.sanitize(conn, ppum_sql.MostFrequent(1), min_utility, dry_run=True, **setting)

    print("| Length | Strategy |", " | ".join(FIGURES.values()), "|\n" + "|---" * (2 + len(FIGURES)) + "|")
    values = np.zeros((len(lengths), len(STRATEGIES), len(FIGURES)))
    for row, length in enumerate(lengths):
        for column, (label, setting) in enumerate(STRATEGIES.items()):
            values[row, column] = measure(conn, found[length], min_utility, setting, options.repeats)
            print(
                f"| {length} | {label} |",
                " | ".join(f"{v:.3g}" for v in values[row, column]),
                "|",
                flush=True,
            )
    options.out.mkdir(parents=True, exist_ok=True)
    for layer, (name, title) in enumerate(FIGURES.items()):
        draw(options.out / f"paper-{name}.png", title, lengths, values[:, :, layer])
    print(f"\nThe figures are in {options.out}")


def main(arguments=None):
    options = parse_arguments(arguments)
    try:
        with duckdb.connect() as conn:
            run(conn, options)
    except ppum_sql.PpumError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
