"""What a recipient can see of the baskets that hold a secret, and so what a fair sample of them must match."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import Batch
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.tree import Marked
from ppum_sql.kernels import kernel
from ppum_sql.model.arrays import Floats, Int64s, PatternSet, gather, grouped, owners

Traits = NDArray[np.float32]

_WORTH, _SIZE, _FIRST_ITEM = range(3)
_FIRST_COMPANION = _FIRST_ITEM + 2 * tuned.RANKED_ITEMS
_WIDTH = _FIRST_COMPANION + tuned.COMPANIONS


def _ranks(groups: NDArray[np.integer], values: Int64s) -> Floats:
    """Each value's place within its group. Ties share the middle of their places."""
    order = np.lexsort((values, groups))
    groups, values, opens = groups[order], values[order], np.ones(len(order) + 1, np.bool_)
    opens[1:-1] = (groups[1:] != groups[:-1]) | (values[1:] != values[:-1])
    bounds, ranks = np.flatnonzero(opens), np.empty(len(order))
    ranks[order] = np.repeat((bounds[:-1] + bounds[1:]) / 2, np.diff(bounds)) - np.searchsorted(
        groups, groups
    )
    return ranks


@kernel
def _fill_items(
    baskets: Marked,
    ranks: Floats,
    secrets: PatternSet,
    holders: tuple[Int64s, Int64s, Int64s],
    n_items: int,
    traits: Traits,
) -> None:
    """For each occurrence of a secret, note its purchases with their ranks, and which companions are beside it.

    `holders` has offsets by secret into its occurrences, those occurrences, and each occurrence's basket.
    `count` and `column` are by item, and 0 between secrets.
    """
    starts, occurrences, basket_of = holders
    count, column, seen = (
        np.zeros(n_items, np.int64),
        np.zeros(n_items, np.int64),
        np.empty(n_items, np.int64),
    )
    for secret in range(len(secrets.offsets) - 1):
        own, n_seen = occurrences[starts[secret] : starts[secret + 1]], 0
        for at in own:
            for row in range(baskets.offsets[basket_of[at]], baskets.offsets[basket_of[at] + 1]):
                if count[baskets.items[row]] == 0:
                    seen[n_seen], n_seen = baskets.items[row], n_seen + 1
                count[baskets.items[row]] += 1
        for place in range(secrets.offsets[secret + 1] - secrets.offsets[secret] if n_seen else 0):
            if place < tuned.RANKED_ITEMS:
                column[secrets.items[secrets.offsets[secret] + place]] = _FIRST_ITEM + 2 * place
        for companion in range(_FIRST_COMPANION, _WIDTH):
            best, most = -1, int(tuned.COMPANION_SHARE * len(own))
            for item in seen[:n_seen]:
                if count[item] > most and count[item] != len(own) and not column[item]:
                    best, most = item, count[item]
            if best >= 0:
                column[best] = companion
        for at in own:
            for row in range(baskets.offsets[basket_of[at]], baskets.offsets[basket_of[at] + 1]):
                trait = column[baskets.items[row]]
                if trait >= _FIRST_COMPANION:
                    traits[at, trait] = 1
                elif trait:
                    traits[at, trait], traits[at, trait + 1] = baskets.utility[row], ranks[row]
        for item in seen[:n_seen]:
            count[item] = column[item] = 0


def _standardize(traits: Traits, groups: NDArray[np.integer]) -> None:
    sizes = np.maximum(np.bincount(groups), 1)
    for column in traits.T:
        centred = column - (np.bincount(groups, column) / sizes)[groups]
        spread = np.sqrt(np.bincount(groups, centred * centred) / sizes)[groups]
        column[:] = centred / np.where(spread > 0, spread, 1)


def traits_of(case: Case, batch: Batch) -> Traits:
    """A row for each hard occurrence. Within each itemset, a column has mean 0 and spread 1, or is 0.

    The columns are the secret's utility in the basket, the basket's size, each of the secret's purchases
    and its rank among that item's, and whether the basket holds each *companion*: an item that is often, but
    not always, bought with the secret. So a fair sample spares no superset, and no large or small order.
    """
    purchases, hard, secrets = case.purchases, batch.hard, case.problem.sensitive
    offsets, rows = gather(purchases.offsets, batch.baskets)
    baskets = Marked(offsets, purchases.items[rows], purchases.full[rows], np.zeros(0, np.uint32))
    ranks, ranked = np.zeros(len(rows)), np.isin(baskets.items, secrets.items)
    ranks[ranked] = _ranks(baskets.items[ranked], baskets.utility[ranked])
    basket_of, traits = owners(hard.offsets), np.zeros((len(hard.patterns), _WIDTH), np.float32)
    holders = (*grouped(hard.patterns, len(batch.sign)), basket_of)
    _fill_items(baskets, ranks, secrets, holders, purchases.n_items, traits)
    traits[:, _WORTH] = hard.utility
    traits[:, _SIZE] = _ranks(np.zeros_like(batch.baskets), np.diff(offsets))[basket_of]
    _standardize(traits, hard.patterns)
    traits[:, _FIRST_ITEM:_FIRST_COMPANION] *= tuned.ITEM_WEIGHT
    return traits


def quantities_of(case: Case, batch: Batch) -> tuple[Int64s, Floats]:
    """For each victim, a number for its item, and how large it is among that item's victims.

    Fair baskets are not enough: if the smaller purchase always went, the item's other lines would run high.
    """
    items = np.unique(case.purchases.items[batch.purchases], return_inverse=True)[1]
    traits = np.column_stack([batch.full, _ranks(items, batch.full)]).astype(np.float32)
    _standardize(traits, items)
    return items, traits.mean(axis=1, dtype=np.float64)
