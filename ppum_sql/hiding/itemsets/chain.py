"""The search on one batch: anneal everything, then anneal one neighbourhood at a time and keep what helps."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import Batch, State, copy_edits
from ppum_sql.hiding.itemsets.penalties import HARD_PRICE, SOFT_PRICE, Prices, Scratch
from ppum_sql.hiding.itemsets.sweep import SWEEP, anneal
from ppum_sql.hiding.problem import Score
from ppum_sql.kernels import run_tasks
from ppum_sql.model.arrays import Floats, Int64s, Records, gather, grouped, owners
from ppum_sql.progress import stage


class Scales:
    """A batch with the scales that its penalties are measured in, and its neighbourhoods."""

    def __init__(self, batch: Batch, start: State, weights: Floats) -> None:
        self.batch, self.start, self.weights = batch, start, weights
        hard, soft, secret = batch.hard, batch.soft, batch.sign > 0
        offsets, order = grouped(hard.patterns, len(secret))
        utility = np.bincount(hard.patterns, np.abs(hard.utility), len(secret)) + 1
        self.excess = np.maximum(start.hard, 0) * secret
        self.basket_of = owners(hard.offsets)
        self.holders = offsets, self.basket_of[order]

        # An itemset's blur is what it would lose if every basket gave up its even share of the excess.
        share = np.zeros(len(batch.offsets) - 1)
        np.maximum.at(share, self.basket_of, (self.excess / utility)[hard.patterns])
        expected = np.abs(soft.utility) * np.repeat(share, np.diff(soft.offsets))
        self.blur = np.bincount(soft.patterns, expected, len(weights)) + 1
        touched = self.blur[self.blur > 1]
        self.stride = float(np.median(touched) if len(touched) else self.excess.max()) * tuned.STRIDE
        at_stake = np.bincount(hard.patterns, np.abs(hard.utility) * share[self.basket_of], len(secret))
        need = np.where(secret, self.excess, at_stake) + 1
        typical = utility / np.maximum(np.diff(offsets), 1)
        self.reach = np.sqrt(np.minimum(typical, need) * need)
        self.price = tuned.FIRST_PRICE / need
        self.removal = 1 / (float(self.excess.sum(dtype=np.float64)) + 1)  # all the excess costs one itemset
        self.sweep_steps = tuned.SWEEP_STEPS_VICTIM * len(batch.full)
        self.sweep_steps += tuned.SWEEP_STEPS_SOFT * len(soft.patterns)
        self.sweep_steps += tuned.SWEEP_STEPS_HARD * len(hard.patterns)

    def budget(self, effort: float) -> float:
        """One chain's steps."""
        return effort * min(max(tuned.BUDGET_SWEEPS * self.sweep_steps, tuned.FEWEST_STEPS), tuned.MOST_STEPS)

    def score(self, state: State) -> Score:
        over, secret = np.maximum(state.hard, 0), self.batch.sign > 0
        excess, broken = float(over[secret].sum(dtype=np.float64)), int((over[~secret] > 0).sum())
        return Score(0, excess, broken, float(self.weights[state.soft > 0].sum()), state.removed[0])

    def neighbourhood(self, secret: int, overlap: float) -> Int64s:
        """The baskets of one secret, and of those that share more than `overlap` of theirs with it."""
        offsets, baskets = self.holders
        _, entries = gather(self.batch.hard.offsets, baskets[offsets[secret] : offsets[secret + 1]])
        shared = np.bincount(self.batch.hard.patterns[entries], minlength=len(self.excess))
        partners = np.flatnonzero((shared > overlap * np.diff(offsets)) & (self.excess > 0))
        chosen = np.zeros(len(self.batch.offsets) - 1, np.bool_)
        chosen[baskets[gather(offsets, partners)[1]]] = True
        return np.flatnonzero(chosen)


def _sweeps(count: int, blur: float) -> Records:
    """A schedule that holds still while prices warm up, and then sharpens. Rounding hides libm's last bits."""
    progress = np.maximum(np.arange(-tuned.WARM_SWEEPS, count), 0)[:, None] / (count - 1)
    first = np.array([1 / blur, tuned.FIRST_SHIFT, tuned.FIRST_MARGIN])
    last = np.array([1 / tuned.LAST_BLUR, tuned.LAST_SHIFT, tuned.LAST_MARGIN])
    sweeps: Records = np.round(first * (last / first) ** progress, 4).view(SWEEP).ravel()
    return sweeps


class Chain:
    """One line of search, with a random stream of its own. `state` only ever gets better."""

    def __init__(self, scales: Scales, seed: tuple[int, ...], stop: Int64s) -> None:
        self.scales, self.stop = scales, stop
        self.random = np.random.default_rng(seed)
        self.scratch = Scratch.of(scales.batch, int(self.random.integers(2**62)))
        self.state, self.price = scales.start, scales.price
        self.score = Score(0, np.inf, 0, 0.0, 0)

    @property
    def steps(self) -> int:
        return int(self.scratch.trial["steps"][0])

    def _attempt(
        self, state: State, baskets: Int64s, sweeps: Records, weights: Floats, thrift: float = 1
    ) -> Floats:
        """Anneal some baskets of `state`, adopt it unless it is worse, and return the hard prices reached."""
        scales, order = self.scales, self.random.permutation(baskets)
        soft, hard = np.empty(len(weights), SOFT_PRICE), np.empty(len(self.price), HARD_PRICE)
        soft["scale"], soft["weight"] = 1 / scales.blur, weights
        hard["price"], hard["reach"] = self.price, scales.reach
        prices = Prices(soft, hard, 1.0, 0.0, scales.removal * thrift, scales.stride)
        anneal(scales.batch, state, self.scratch, order, sweeps, prices, self.stop)
        if (score := scales.score(state)) <= self.score:
            self.state, self.score = state, score
        return hard["price"]

    def _with(self, donor: State, baskets: Int64s) -> State:
        state = self.state.copy()
        copy_edits(self.scales.batch, state, donor, baskets)
        return state

    def _revisit(self, secret: int, trimming: bool) -> None:
        """Anneal a neighbourhood: under shaken weights to save more itemsets, or to trim the removal."""
        scales, random = self.scales, self.random
        baskets = scales.neighbourhood(secret, random.uniform(*tuned.OVERLAPS))
        sweeps = _sweeps(tuned.TRIAL_SWEEPS, random.choice(tuned.TRIAL_BLURS))
        if trimming:
            weights = scales.weights * (self.state.soft <= 0)
            self._attempt(self.state.copy(), baskets, sweeps, weights, random.choice(tuned.THRIFTS))
        else:
            shake = 1 + tuned.SHAKE * random.random() * random.random(len(scales.weights))
            weights = scales.weights * np.where(random.random(len(shake)) < 0.5, shake, 1 / shake)
            afresh = random.random() < tuned.RESTARTING
            state = self._with(scales.start, baskets) if afresh else self.state.copy()
            self._attempt(state, baskets, sweeps, weights)

    def explore(self, effort: float, bound: int) -> None:
        """Spend the budget, or stop early once no more than `bound` itemsets are lost."""
        scales, batch = self.scales, self.scales.batch
        budget = scales.budget(effort)
        fewest = tuned.FEWEST_SWEEPS * min(effort, 1) ** tuned.FEWEST_POWER
        most = tuned.MOST_SWEEPS * effort**tuned.MOST_POWER
        affordable = tuned.FIRST_RUN_SHARE * budget / scales.sweep_steps
        sweeps = _sweeps(int(max(min(affordable, most), fewest, tuned.HASTY_SWEEPS)), tuned.FIRST_BLUR)
        price = self._attempt(scales.start.copy(), np.arange(len(batch.offsets) - 1), sweeps, scales.weights)
        below, above = tuned.KEPT_RANGE
        self.price = np.clip(price * tuned.KEPT_PRICE, scales.price / below, scales.price * above)

        secrets = np.flatnonzero(scales.excess)
        spare_trims = tuned.TRIMS_PER_SECRET * len(secrets)
        overhead = tuned.TRIAL_STEPS + tuned.TRIAL_STEPS_PER_OTHER * len(scales.weights) + len(batch.full)
        for trial in range(int(effort * tuned.TRIALS_PER_VICTIM * len(batch.full))):
            if self.steps > budget or self.stop[0] or not spare_trims:
                break
            if trial % len(secrets) == 0:
                self.random.shuffle(secrets)
            optimal = not (self.score.excess or self.score.broken) and self.score.lost <= bound
            spare_trims -= optimal
            self._revisit(secrets[trial % len(secrets)], optimal or self.random.random() < tuned.TRIMMING)
            self.scratch.trial["steps"] += overhead

    def cross(self, other: Chain) -> None:
        """Take over the other chain's edits wherever they do better."""
        scales, seen, budget = self.scales, set(), self.steps * tuned.CROSSING_WORK
        for secret in np.flatnonzero(scales.excess).tolist():
            if self.steps > budget or self.stop[0]:
                break
            baskets = scales.neighbourhood(secret, tuned.CROSSING_OVERLAP)
            self.scratch.trial["steps"] += len(baskets) * len(scales.basket_of) // len(self.state.deleted)
            if baskets.tobytes() not in seen and len(baskets) < len(self.state.deleted):
                seen.add(baskets.tobytes())
                self._attempt(self._with(other.state, baskets), baskets, _sweeps(2, 1)[-1:], scales.weights)


def search(scales: Scales, seed: tuple[int, ...], effort: float, bound: int) -> State:
    """The best plan that a fixed number of chains find, so that the number of cores changes nothing."""
    if not scales.excess.any():
        return scales.start
    chains: dict[int, Chain] = {}
    count = tuned.CHAINS if scales.sweep_steps * effort > tuned.TINY_STEPS else 1
    steps = scales.sweep_steps * tuned.BUDGET_SWEEPS * max(effort, 1)

    def explore(index: int, stop: Int64s) -> Chain:
        chains[index] = Chain(scales, (*seed, index), stop)
        chains[index].explore(effort, bound)
        return chains[index]

    def cross(_: int, stop: Int64s) -> None:
        best.stop = stop
        for other in rest:
            best.cross(other)

    with stage("Searching for the least harmful edits", count * scales.budget(effort)) as progress:

        def tick() -> None:
            progress.done = sum(chain.steps for chain in list(chains.values()))

        best, *rest = sorted(run_tasks(explore, count, steps, tick), key=lambda chain: chain.score)
        run_tasks(cross, 1, steps)
    return best.state
