"""Whether an item is bought in smaller quantities within an itemset than it usually is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import atomic_load, bare_kernel, cores, i64, run_tasks, trailing_zeros, u64
from ppum_sql.mining.counting import added
from ppum_sql.model.arrays import Baskets, Floats, Int64s, PatternSet, owners
from ppum_sql.model.search import Sums

_WORD = 64  # baskets at a time, one to a bit
_SCALE = 2**20  # sums are of whole multiples of its inverse, and so the same however the baskets are split
_LEAST_VARIANCE = 1e-4  # under it there is only rounding, as where an item always sells singly


class _Sums(NamedTuple):
    """Of the purchases' sizes. A size is the logarithm of a purchase's worth, which tames bulk orders."""

    entries: Int64s  # for each item of each itemset, over the baskets that hold the itemset
    items: Int64s  # shape (items, 3): over all baskets, of 1, the size and its square


@bare_kernel
def _add(
    baskets: Baskets,
    itemsets: PatternSet,
    slots: Int64s,
    scratch: tuple[Int64s, Int64s],
    sums: _Sums,
    span: tuple[int, int],
    stop: Int64s,
) -> None:
    """Add a span of baskets to `sums`. `slots` maps an item to its number in `itemsets`, or to -1.

    For the 64 baskets at hand, `held` has the bits of those that hold each item, and `sizes`, of shape
    (items, 64), is valid where a bit is set.
    """
    held, sizes = scratch
    for first in range(span[0], span[1], _WORD):
        if atomic_load(stop, 0):
            return
        for slot in range(len(held)):
            held[slot] = 0
        for bit in range(min(_WORD, span[1] - first)):
            for row in range(baskets.offsets[first + bit], baskets.offsets[first + bit + 1]):
                slot = slots[baskets.items[row]]
                if slot >= 0:
                    size = np.log(max(abs(baskets.utilities[row]), 1))
                    held[slot] |= 1 << bit
                    sizes[slot, bit] = i64(size * _SCALE + 0.5)
                    sums.items[slot, 0] += 1
                    sums.items[slot, 1] += sizes[slot, bit]
                    sums.items[slot, 2] += i64(size * size * _SCALE + 0.5)
        for itemset in range(len(itemsets.offsets) - 1):
            start, end = u64(itemsets.offsets[itemset]), u64(itemsets.offsets[itemset + 1])
            whole = i64(-1)
            for entry in range(start, end):
                whole &= held[u64(itemsets.items[entry])]
            while whole:
                for entry in range(start, end):
                    sums.entries[entry] += sizes[itemsets.items[entry], trailing_zeros(whole)]
                whole &= whole - 1


def count_sizes(baskets: Baskets, itemsets: PatternSet) -> Sums:
    """A `Count` of the fields of `_Sums`, both for each item of each itemset."""
    involved, numbers = np.unique(itemsets.items, return_inverse=True)
    slots = np.full(baskets.n_items, -1, np.int64)
    slots[involved] = np.arange(len(involved))
    numbered = itemsets._replace(items=numbers.astype(np.int32))
    cuts = np.linspace(0, len(baskets.offsets) - 1, cores() + 1).astype(np.int64)

    def work(part: int, stop: Int64s) -> Sums:
        sums = _Sums(np.zeros(len(numbers), np.int64), np.zeros((len(involved), 3), np.int64))
        scratch = np.zeros(len(involved), np.int64), np.empty((len(involved), _WORD), np.int64)
        _add(baskets, numbered, slots, scratch, sums, (cuts[part], cuts[part + 1]), stop)
        return sums.entries, sums.items[numbers]

    return added(run_tasks(work, len(cuts) - 1))


def shortfall(itemsets: PatternSet, sums: Sums) -> Floats:
    """For each itemset's worst item, the standard errors by which it falls short of a fair sample of its purchases."""
    sizes, (purchases, total, squares) = sums[0] / _SCALE, sums[1].T
    purchases, support = np.maximum(purchases, 1), itemsets.support[owners(itemsets.offsets)]
    mean, mean_square = total / _SCALE / purchases, squares / _SCALE / purchases
    variance = (mean_square - mean**2) * support * (1 - support / purchases)  # without replacement
    errors = (support * mean - sizes) / np.sqrt(np.maximum(variance, _LEAST_VARIANCE))
    return np.maximum.reduceat(errors, itemsets.offsets[:-1])
