"""Level-wise (Apriori-style) utility mining beside ppum_sql's pseudo-projected prefix growth.

The baseline follows the Two-Phase scheme, with both phases in one scan for each level: it
joins the candidates whose transaction-weighted utility is high, prunes them by their subsets, and counts
them through a prefix tree. Both miners are compiled, get the same arrays and run on one core.

FOLDER holds transactions.parquet (tid, item, qty) and profits.parquet (item, profit), in whole numbers.
"""

import argparse
import os
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from ppum_sql.kernels import bare_kernel, inlined
from ppum_sql.mining.assemble import assemble
from ppum_sql.mining.search import search
from ppum_sql.model.arrays import Block, PatternSet, offsets_of, owners
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Rows, Search


class Tree(NamedTuple):
    """Candidates as a prefix tree, level after level. Node n's children are `first[n]:first[n + 1]`.

    Node 0 is the empty itemset. Siblings ascend by item.
    """

    item: np.ndarray
    first: np.ndarray


@inlined
def _child(tree, node, item):
    low, high = tree.first[node], tree.first[node + 1]
    if (
        low < high
        and 0 <= item - tree.item[low] < high - low
        and tree.item[low + item - tree.item[low]] == item
    ):
        return low + item - tree.item[low]  # siblings without gaps, as on the first two levels
    while low < high:
        middle = (low + high) >> 1
        if tree.item[middle] < item:
            low = middle + 1
        else:
            high = middle
    return low if low < tree.first[node + 1] and tree.item[low] == item else -1


@bare_kernel
def _count(baskets, tree, length, figures, stack):
    """Add each basket to its candidates' `figures`: weighted utility, utility and support.

    `figures` has a row for each node of the last level. `stack[depth]` is a node, the next row to try,
    and the utility so far. Only positive utilities count towards a basket's weight, so that it bounds
    every itemset in the basket.
    """
    offsets, items, utilities = baskets.offsets, baskets.items, baskets.utilities
    leaves = len(tree.item) - len(figures)
    for basket in range(len(offsets) - 1):
        end, weight, depth = offsets[basket + 1], 0, 0
        for row in range(offsets[basket], end):
            weight += max(utilities[row], 0)
        stack[0, 1] = offsets[basket]
        while depth >= 0:
            row = stack[depth, 1]
            if row + length - depth > end:
                depth -= 1
                continue
            stack[depth, 1] += 1
            node, utility = _child(tree, stack[depth, 0], items[row]), stack[depth, 2] + utilities[row]
            if node >= leaves:
                figures[node - leaves, 0] += weight
                figures[node - leaves, 1] += utility
                figures[node - leaves, 2] += 1
            elif node >= 0 and tree.first[node] < tree.first[node + 1]:
                depth += 1
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, row + 1, utility


@bare_kernel
def _join(tree, level, parents, counts, joined):
    """Extend each itemset of `level` by its later siblings' last items, if every subset is in the tree.

    Fills `counts` for each itemset, and `joined` with the new last items unless it is empty.
    """
    total = 0
    for left in range(len(level)):
        counts[left] = 0
        for right in range(left + 1, len(level)):
            if parents[right] != parents[left]:
                break
            node = 0
            for skipped in range(level.shape[1] - 1):
                node = 0
                for place in range(level.shape[1]):
                    if place != skipped and node >= 0:
                        node = _child(tree, node, level[left, place])
                node = _child(tree, node, level[right, -1]) if node >= 0 else node
                if node < 0:
                    break
            if node >= 0:
                if len(joined):
                    joined[total] = level[right, -1]
                counts[left] += 1
                total += 1


def _promising(baskets, threshold):
    """The baskets without hopeless items, the rest numbered by ascending weight and sorted; and their codes."""
    basket = owners(baskets.offsets)
    weights, item_weights = np.zeros(len(baskets.offsets) - 1, np.int64), np.zeros(baskets.n_items, np.int64)
    np.add.at(weights, basket, np.maximum(baskets.utilities, 0))
    np.add.at(item_weights, baskets.items, weights[basket])
    order = np.argsort(item_weights)
    codes = order[item_weights[order] >= threshold]
    numbers = np.argsort(order)[baskets.items] - (len(order) - len(codes))
    rows = np.flatnonzero(numbers >= 0)
    rows = rows[np.argsort(basket[rows] * len(codes) + numbers[rows])]
    offsets = offsets_of(np.bincount(basket[rows], minlength=len(weights)))
    return baskets._replace(offsets=offsets, items=numbers[rows], utilities=baskets.utilities[rows]), codes


def _with_level(tree, counts, items):
    """The tree, whose last level is `len(counts)` nodes, with that many of `items` under each."""
    size = len(tree.item)
    first = [
        tree.first[: size - len(counts)],
        size + offsets_of(counts),
        np.full(len(items), size + len(items)),
    ]
    return Tree(np.concatenate([tree.item, items]), np.concatenate(first))


def levelwise(baskets, threshold, max_length=None, max_candidates=20_000_000):
    """The high itemsets, and the number of candidates counted. Raises MemoryError past `max_candidates`."""
    baskets, codes = _promising(baskets, threshold)
    tree, level = Tree(np.zeros(1, np.int32), np.ones(2, np.int64)), np.zeros((1, 0), np.int32)
    counts, joined = np.array([len(codes)]), np.arange(len(codes), dtype=np.int32)
    found, counted = [], 0
    while len(joined):
        length, figures = level.shape[1] + 1, np.zeros((len(joined), 3), np.int64)
        _count(baskets, _with_level(tree, counts, joined), length, figures, np.zeros((length, 3), np.int64))
        counted += len(joined)
        kept = np.flatnonzero(figures[:, 0] >= threshold)
        parents = np.searchsorted(np.cumsum(counts), kept, "right")
        tree = _with_level(tree, np.bincount(parents, minlength=len(level)), joined[kept])
        level, figures = np.column_stack([level[parents], joined[kept]]), figures[kept]
        high = figures[:, 1] >= threshold
        items = np.sort(codes[level[high]]).astype(np.int32).ravel()
        found.append(PatternSet(np.arange(0, len(items) + 1, length), items, 0 * items, *figures[high, 1:].T))
        if length == max_length:
            break
        counts = np.empty(len(level), np.int64)
        _join(tree, level, parents, counts, joined[:0])
        if counted + counts.sum() > max_candidates:
            raise MemoryError(f"more than {max_candidates:,} candidates by length {length + 1}")
        joined = np.empty(counts.sum(), np.int32)
        _join(tree, level, parents, counts, joined)
    return PatternSet.join(found), counted


def read(folder):
    with duckdb.connect() as conn:
        columns = conn.execute(
            "SELECT tid::BIGINT, dense_rank() OVER (ORDER BY item)::INTEGER - 1, qty::BIGINT * profit"
            " FROM read_parquet($1) AS t JOIN read_parquet($2) AS p USING (item)",
            [str(folder / "transactions.parquet"), str(folder / "profits.parquet")],
        ).fetchnumpy()
    basket, item, utility = columns.values()
    return assemble(
        Rows(iter([Block(basket, basket[:0], item, utility)]), len(item)), item.max() + 1, Kind.ITEMSETS
    )


def measured(miner, *arguments):
    """The result, the CPU seconds of a call, and the peak megabytes that a call allocates."""
    miner(*arguments)
    start = time.process_time()
    miner(*arguments)
    seconds = time.process_time() - start
    tracemalloc.start()
    result = miner(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, seconds, peak / 2**20


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("thresholds", type=int, nargs="+", metavar="MIN_UTILITY")
    parser.add_argument("--max-length", type=int)
    options = parser.parse_args()
    os.environ["PPUM_THREADS"] = "1"
    baskets = read(options.folder)
    print("| Threshold | Miner | Itemsets | Candidates | CPU seconds | Peak MB |\n" + "|---" * 6 + "|")
    for threshold in options.thresholds:
        ours, seconds, peak = measured(search, baskets, Search(Kind.ITEMSETS, threshold, options.max_length))
        print(
            f"| {threshold:,} | pseudo-projection | {ours.size:,} | | {seconds:.3f} | {peak:.0f} |",
            flush=True,
        )
        try:
            (theirs, candidates), seconds, peak = measured(levelwise, baskets, threshold, options.max_length)
        except MemoryError as error:
            print(f"| {threshold:,} | level-wise | | {error} | | |")
            continue
        print(
            f"| {threshold:,} | level-wise | {theirs.size:,} | {candidates:,} | {seconds:.3f} | {peak:.0f} |"
        )
        if not all(map(np.array_equal, ours.ranked(), theirs.ranked())):
            raise SystemExit("The answers differ.")


if __name__ == "__main__":
    main()
