"""The search on one batch: sweep while the penalties sharpen and each secret finds its price."""

from __future__ import annotations

import threading

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import Batch, State
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.fair.sweep import HARD, Costs, Scratch, give_back, sweep
from ppum_sql.hiding.itemsets.fair.traits import quantities_of, traits_of
from ppum_sql.hiding.itemsets.penalties import Singles
from ppum_sql.hiding.itemsets.tree import Occurrences
from ppum_sql.kernels import run_tasks
from ppum_sql.model.arrays import Floats, Int64s, owners
from ppum_sql.progress import stage


def _seen(found: Occurrences, weights: Floats) -> Singles:
    """For each occurrence, its itemset's weight times the share of its true cost that the search is shown.

    An ordinary difference from the itemset's usual utility is mostly hidden. What lies past twice that is not.
    """
    support = np.bincount(found.patterns, minlength=len(weights))
    means = np.bincount(found.patterns, found.utility, len(weights)) / np.maximum(support, 1)
    usual, utility = means.astype(np.float32)[found.patterns], found.utility.astype(np.float32)
    ordinary = np.clip(utility - usual, -np.abs(usual), np.abs(usual)) * np.float32(1 - tuned.SIGHT)
    share = np.divide(utility - ordinary, utility, np.zeros_like(utility), where=utility != 0)
    seen: Singles = share * weights.astype(np.float32)[found.patterns]
    return seen


class _Sampler:
    """A batch with the scales that its penalties are measured in. Chains share it, and change nothing in it."""

    def __init__(self, case: Case, batch: Batch, start: State, weights: Floats) -> None:
        self.batch, self.start, self.weights = batch, start, weights
        hard, soft, gaps, secret = batch.hard, batch.soft, start.hard, batch.sign > 0
        self.traits = traits_of(case, batch)
        self.items, self.quantities = quantities_of(case, batch)
        self.seen_soft, self.seen_hard = _seen(soft, weights), _seen(hard, np.ones(len(gaps)))

        support = np.bincount(hard.patterns, minlength=len(gaps))
        self.present, support = support > 0, np.maximum(support, 1)
        worth = np.bincount(hard.patterns, np.abs(hard.utility), len(gaps)) + 1
        self.typical, self.largest = worth / support, np.zeros_like(gaps)
        np.maximum.at(self.largest, hard.patterns, np.abs(hard.utility))
        taken = np.clip(gaps / worth, 0, 1) * secret  # the share of its baskets that a secret must lose
        chance = np.zeros(len(batch.baskets))
        np.maximum.at(chance, owners(hard.offsets), taken[hard.patterns])
        self.expected = np.bincount(  # what each soft itemset would lose to a blind sample
            soft.patterns, np.abs(soft.utility) * np.repeat(chance, np.diff(soft.offsets)), len(weights)
        )
        part = len(batch.baskets) / len(case.baskets)
        self.least_blur = tuned.FAIR_LEAST_BLUR * case.problem.threshold * part
        need = np.maximum(np.abs(gaps), self.typical)
        self.reach = np.maximum(tuned.FAIR_REACH * need, tuned.FAIR_LEAST_REACH * self.typical)
        self.first_price, self.least_price = tuned.FAIR_FIRST_PRICE / need, tuned.FAIR_LEAST_PRICE / need
        # A blind sample's imbalance in a trait has about this spread, so a price on imbalance over it is in
        # proportion to what the search could gain by choosing: the same for rare and common secrets.
        spread = np.sqrt(support * taken * (1 - taken) + 1)
        self.strictness = tuned.STRICTNESS * self.typical / spread * secret
        self.floor_price, self.thrift = tuned.STRICT_PRICE / worth, tuned.THRIFT / support * secret

    def anneal(self, seed: tuple[int, ...], sweeps: int, stop: Int64s) -> State:
        """Deletions that meet every limit, unless the limits clash or fixed lines forbid it."""
        batch, state, random = self.batch, self.start.copy(), np.random.default_rng(seed)
        scale, hard = np.empty(len(self.weights), np.float32), np.empty(len(self.reach), HARD)
        hard["price"], hard["reach"], hard["thrift"] = self.first_price, self.reach, self.thrift
        imbalance = np.zeros((len(hard), self.traits.shape[1]))
        victims = self.items, self.quantities, np.zeros(self.items.max() + 1)
        costs = Costs(
            scale, self.seen_soft, hard, self.seen_hard, self.traits, imbalance, *victims, tuned.DELETION_COST
        )
        scratch, cooling = Scratch.of(batch), max(sweeps - 2 * tuned.WARM_SWEEPS, 1)
        for number in range(sweeps + tuned.FAIR_SETTLING_SWEEPS):
            if stop[0] or (number >= sweeps and (state.hard[self.present] <= 0).all()):
                break
            time = min(max(number - tuned.WARM_SWEEPS, 0) / cooling, 1)
            blur = round(tuned.FAIR_FIRST_BLUR * (tuned.FAIR_LAST_BLUR / tuned.FAIR_FIRST_BLUR) ** time, 4)
            scale[:] = 1 / np.maximum(blur * self.expected, self.least_blur)
            hard["strictness"] = self.strictness * np.maximum(hard["price"], self.floor_price)
            sweep(batch, state, costs, scratch, random.permutation(len(batch.baskets)), stop)
            if number < sweeps - 1:  # aim half an occurrence past the limit, since they end whole
                pull = 1 + (state.hard + self.typical / 2) / hard["reach"]
                hard["price"] = np.maximum(hard["price"] * np.clip(pull, *tuned.FAIR_PULL), self.least_price)
            else:
                missed = state.hard > 0
                hard["price"][missed] *= tuned.FAIR_SETTLING_RISE
                narrower = np.maximum(hard["reach"] / tuned.FAIR_SETTLING_RISE, self.typical)
                hard["reach"][missed] = narrower[missed]
        give_back(batch, state, self.largest, random.permutation(len(batch.baskets)))
        return state

    def score(self, state: State) -> tuple[int, float, int]:
        broken = (state.hard > 0) & (self.batch.sign < 0)
        return int(broken.sum()), float(self.weights[state.soft > 0].sum()), int(state.removed[0])


def search(
    case: Case, batch: Batch, start: State, weights: Floats, seed: tuple[int, ...], effort: float
) -> State:
    """The best plan of a number of chains that follows the effort, and not the number of cores."""
    if not ((start.hard > 0) & (batch.sign > 0)).any():
        return start
    sampler = _Sampler(case, batch, start, weights)
    chains = max(round(tuned.CHAINS * effort), 1)
    sweeps = max(int(tuned.FAIR_SWEEPS * min(tuned.CHAINS * effort, 1)), tuned.FAIR_FEWEST_SWEEPS)
    steps = chains * sweeps * (len(batch.soft.patterns) + sampler.traits.size)

    def anneal(chain: int, stop: Int64s) -> None:
        state = sampler.anneal((*seed, chain), sweeps, stop)
        with lock:  # only the best so far is kept, whichever chain ends first
            best[:] = [min([*best, (sampler.score(state), chain, state)], key=lambda entry: entry[:2])]
            progress.done += 1

    best: list[tuple[tuple[int, float, int], int, State]] = []
    lock = threading.Lock()
    with stage("Drawing a fair sample of baskets", chains) as progress:
        run_tasks(anneal, chains, steps)
    return best[0][-1]
