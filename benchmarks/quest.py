"""Baskets shaped like T10I4D100K, at any size, after the method of IBM's Quest generator.

Baskets of about 10 of 1,000 items are filled from 2,000 weighted, overlapping bundles of about 4 items, each
of which may lose some. Quantities are uniform from 1 to 10, and profits log-normal, clipped to 1 to 10.
"""

import numpy as np
import pyarrow as pa

ITEMS = 1000
BUNDLES = 2000
BUNDLES_PER_BASKET = 3.3
BLOCK_BASKETS = 100_000


class Quest:
    def __init__(self, seed):
        self.seed = seed
        random = np.random.default_rng(seed)
        popularity = random.exponential(size=ITEMS)
        bundles = [np.array([], int)]
        for size in 1 + random.poisson(3, BUNDLES):
            shared = random.permutation(bundles[-1])[: min(int(size * random.exponential(0.5)), size - 1)]
            fresh = random.choice(ITEMS, size - len(shared), p=popularity / popularity.sum())
            bundles.append(random.permutation(np.union1d(shared, fresh)))
        self.sizes = np.array([len(bundle) for bundle in bundles[1:]])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.members = np.concatenate(bundles)
        self.weights = random.exponential(size=BUNDLES)
        self.corruption = random.normal(0.5, 0.1, BUNDLES).clip(0, 0.9)
        self.profits = random.lognormal(1, 0.6, ITEMS).round().clip(1, 10).astype(np.int32)

    def blocks(self, rows):
        """Tables of (tid, item, qty) in key order, with `rows` rows in all."""
        random = np.random.default_rng([self.seed, 1])
        first = 0
        while rows > 0:
            basket = np.repeat(
                np.arange(BLOCK_BASKETS), 1 + random.poisson(BUNDLES_PER_BASKET - 1, BLOCK_BASKETS)
            )
            bundle = random.choice(BUNDLES, len(basket), p=self.weights / self.weights.sum())
            kept = np.maximum(self.sizes[bundle] - random.geometric(1 - self.corruption[bundle]) + 1, 1)
            pick = np.repeat(np.arange(len(bundle)), kept)
            place = np.arange(len(pick)) + random.integers(1000, size=len(bundle))[pick]
            item = self.members[self.starts[bundle][pick] + place % self.sizes[bundle][pick]]
            cells = np.sort(basket[pick] * ITEMS + item)
            tid, item = np.divmod(cells[np.diff(cells, prepend=-1) > 0][:rows], ITEMS)
            columns = {"tid": tid + first, "item": item, "qty": random.integers(1, 11, len(tid))}
            yield pa.table({name: values.astype(np.int32) for name, values in columns.items()})
            rows, first = rows - len(tid), first + BLOCK_BASKETS
