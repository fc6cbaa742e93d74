"""Whether an item is bought in smaller quantities within an itemset than it usually is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.kernels import atomic_load, bare_kernel, i64, run_tasks, trailing_zeros, u64
from ppum_sql.model.arrays import Baskets, Floats, Int64s, PatternSet, owners

_WORD = 64  # baskets at a time, one to a bit
_PARTS = 8  # fixed, so that the rounding of the sums does not depend on the number of cores
_LEAST_VARIANCE = 1e-4  # under it there is only rounding, as where an item always sells singly


class _Sums(NamedTuple):
    """Of the purchases' sizes. A size is the logarithm of a purchase's worth, which tames bulk orders."""

    entries: Floats  # for each item of each itemset, over the baskets that hold the itemset
    items: Floats  # shape (items, 3): over all baskets, of 1, the size and its square


@bare_kernel
def _add(
    baskets: Baskets,
    itemsets: PatternSet,
    slots: Int64s,
    scratch: tuple[Int64s, Floats],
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
                    sizes[slot, bit] = size
                    sums.items[slot, 0] += 1
                    sums.items[slot, 1] += size
                    sums.items[slot, 2] += size * size
        for itemset in range(len(itemsets.offsets) - 1):
            start, end = u64(itemsets.offsets[itemset]), u64(itemsets.offsets[itemset + 1])
            whole = i64(-1)
            for entry in range(start, end):
                whole &= held[u64(itemsets.items[entry])]
            while whole:
                for entry in range(start, end):
                    sums.entries[entry] += sizes[itemsets.items[entry], trailing_zeros(whole)]
                whole &= whole - 1


def shortfall(baskets: Baskets, itemsets: PatternSet) -> Floats:
    """For each itemset's worst item, the standard errors by which it falls short of a fair sample of its purchases."""
    involved, numbers = np.unique(itemsets.items, return_inverse=True)
    slots = np.full(baskets.n_items, -1, np.int64)
    slots[involved] = np.arange(len(involved))
    numbered = itemsets._replace(items=numbers.astype(np.int32))
    cuts = np.linspace(0, len(baskets.offsets) - 1, _PARTS + 1).astype(np.int64)

    def work(part: int, stop: Int64s) -> _Sums:
        sums = _Sums(np.zeros(len(numbers)), np.zeros((len(involved), 3)))
        scratch = np.zeros(len(involved), np.int64), np.empty((len(involved), _WORD))
        _add(baskets, numbered, slots, scratch, sums, (cuts[part], cuts[part + 1]), stop)
        return sums

    sizes, items = (np.sum(column, axis=0) for column in zip(*run_tasks(work, _PARTS), strict=True))
    purchases, total, squares = items[numbers].T
    purchases, support = np.maximum(purchases, 1), itemsets.support[owners(itemsets.offsets)]
    mean = total / purchases
    variance = (squares / purchases - mean**2) * support * (1 - support / purchases)  # without replacement
    errors = (support * mean - sizes) / np.sqrt(np.maximum(variance, _LEAST_VARIANCE))
    return np.maximum.reduceat(errors, itemsets.offsets[:-1])
