"""The search on one board: anneal everything, then anneal one neighbourhood at a time and keep what helps."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.itemsets.annealing import Pressure, Schedule, anneal
from ppum_sql.hiding.itemsets.board import Board, State, graft
from ppum_sql.hiding.itemsets.descent import STEPS, Bench
from ppum_sql.hiding.itemsets.tasks import run_tasks
from ppum_sql.model.arrays import Floats, Int64s, gather, offsets_of, owners
from ppum_sql.progress import stage

_ISLANDS = 2
_TINY_STEPS = 1000
_BUDGET_SWEEPS = 200
_BUDGET_STEPS = (1e8, 1e9)
"""An island's work at effort 1 is that many sweeps of the board, within these limits."""
_FIRST_SHARE = 0.55
_FIRST_SWEEPS = (24, 120)
_LATER_SWEEPS = 20
_WARM = 4
_BLURS = (0.01, 0.5)
_SHIFTS = (0.35, 0.7)
_MARGINS = (0.3, 2.0)
"""A schedule runs from the second of each pair, or from a lesser blur, down to the first."""
_TRIALS_PER_KNOB = 4
_TRIAL_STEPS = 50_000
_TRIMMING = 0.2
_RESTARTING = 0.3


class Terrain:
    """A board with the scales that its penalties are measured in, and its neighbourhoods."""

    def __init__(self, board: Board, start: State, weights: Floats) -> None:
        self.board, self.start, self.weights = board, start, weights
        hard, soft, secret = board.hard, board.soft, board.sign > 0
        support = np.bincount(hard.patterns, minlength=len(secret))
        utility = np.bincount(hard.patterns, np.abs(hard.utility), len(secret)) + 1
        self.excess = np.maximum(start.hard, 0) * secret
        self.basket_of = owners(hard.offsets)
        self.holders = offsets_of(support), self.basket_of[np.argsort(hard.patterns, kind="stable")]

        # An itemset's blur is what it would lose if every basket gave up its even share of the excess.
        share = np.zeros(len(board.offsets) - 1)
        np.maximum.at(share, self.basket_of, (self.excess / utility)[hard.patterns])
        expected = np.abs(soft.utility) * np.repeat(share, np.diff(soft.offsets))
        self.blur = np.bincount(soft.patterns, expected, len(weights)) + 1
        touched = self.blur[self.blur > 1]
        self.stride = float(np.median(touched) if len(touched) else self.excess.max()) / 2
        at_stake = np.bincount(hard.patterns, np.abs(hard.utility) * share[self.basket_of], len(secret))
        need = np.where(secret, self.excess, at_stake) + 1
        typical = utility / np.maximum(support, 1)
        self.reach = np.sqrt(np.minimum(typical, need) * need)
        self.price = 3 / need
        self.removal = 1 / (float(self.excess.sum(dtype=np.float64)) + 1)

    @property
    def sweep_steps(self) -> int:
        """Roughly the work of one sweep, given that most baskets sleep."""
        board = self.board
        return 4 * len(board.soft.patterns) + 20 * len(board.hard.patterns) + 30 * len(board.top)

    def budget(self, effort: float) -> float:
        return effort * min(max(_BUDGET_SWEEPS * self.sweep_steps, _BUDGET_STEPS[0]), _BUDGET_STEPS[1])

    def score(self, state: State) -> tuple[float, int, float, int]:
        """The lesser the better: sensitive excess, protected itemsets lost, others lost, utility removed."""
        over, secret = np.maximum(state.hard, 0), self.board.sign > 0
        lost = float(self.weights[state.soft > 0].sum())
        return (
            float(over[secret].sum(dtype=np.float64)),
            int((over[~secret] > 0).sum()),
            lost,
            state.removed[0],
        )

    def neighbourhood(self, secret: int, overlap: float) -> Int64s:
        """The baskets of one sensitive itemset, and of those that share more than `overlap` of theirs with it."""
        offsets, baskets = self.holders
        _, entries = gather(self.board.hard.offsets, baskets[offsets[secret] : offsets[secret + 1]])
        shared = np.bincount(self.board.hard.patterns[entries], minlength=len(self.excess))
        partners = np.flatnonzero((shared > overlap * np.diff(offsets)) & (self.excess > 0))
        chosen = np.zeros(len(self.board.offsets) - 1, np.bool_)
        chosen[baskets[gather(offsets, partners)[1]]] = True
        return np.flatnonzero(chosen)


def _sweeps(count: int, blur: float) -> Floats:
    """A schedule that holds still while prices warm up, and then sharpens. Rounding hides libm's last bits."""
    progress = np.maximum(np.arange(-_WARM, count), 0)[:, None] / (count - 1)
    first = np.array([1 / blur, _SHIFTS[1], _MARGINS[1]])
    last = np.array([1 / _BLURS[0], _SHIFTS[0], _MARGINS[0]])
    sweeps: Floats = np.round(first * (last / first) ** progress, 4)
    return sweeps


class Island:
    """One line of search, with a random stream of its own. `state` only ever gets better."""

    def __init__(self, terrain: Terrain, seed: tuple[int, ...], stop: Int64s) -> None:
        self.terrain, self.stop = terrain, stop
        self.random = np.random.default_rng(seed)
        self.bench = Bench.of(terrain.board, int(self.random.integers(2**62)))
        self.state, self.price = terrain.start, terrain.price
        self.score = (np.inf, 0, 0.0, 0)

    def _attempt(
        self, state: State, baskets: Int64s, sweeps: Floats, weights: Floats, thrift: float = 1
    ) -> Floats:
        """Anneal some baskets of `state`, adopt it unless it is worse, and return the hard prices reached."""
        terrain = self.terrain
        soft = np.column_stack([1 / terrain.blur, weights]).astype(np.float32)
        order, warm = self.random.permutation(baskets), min(_WARM, len(sweeps) - 1)
        plan = Schedule(order, sweeps, warm, soft, terrain.removal * thrift, terrain.stride)
        pressure = Pressure(self.price.copy(), terrain.reach, np.empty((len(self.price), 3)))
        anneal(terrain.board, state, self.bench, plan, pressure, self.stop)
        if (score := terrain.score(state)) <= self.score:
            self.state, self.score = state, score
        return pressure.price

    def _with(self, donor: State, baskets: Int64s) -> State:
        state = self.state.copy()
        graft(self.terrain.board, state, donor, baskets)
        return state

    def _revisit(self, secret: int, trimming: bool) -> None:
        """Anneal a neighbourhood: under shaken weights to save more itemsets, or to trim the removal."""
        terrain, random = self.terrain, self.random
        baskets = terrain.neighbourhood(secret, random.uniform(0.1, 0.9))
        sweeps = _sweeps(_LATER_SWEEPS, random.choice([0.04, 0.1, 0.2, 0.5, 1.0]))
        if trimming:
            weights = terrain.weights * (self.state.soft <= 0)
            self._attempt(self.state.copy(), baskets, sweeps, weights, random.choice([1.0, 5.0, 25.0]))
        else:
            shake = 1 + 2 * random.random() * random.random(len(terrain.weights))
            weights = terrain.weights * np.where(random.random(len(shake)) < 0.5, shake, 1 / shake)
            state = self._with(terrain.start, baskets) if random.random() < _RESTARTING else self.state.copy()
            self._attempt(state, baskets, sweeps, weights)

    def explore(self, effort: float, bound: int) -> None:
        """Spend the budget, or stop early once no more than `bound` itemsets are lost."""
        terrain, board = self.terrain, self.terrain.board
        budget = terrain.budget(effort)
        fewest, most = _FIRST_SWEEPS[0] * min(effort, 1) ** 0.25, _FIRST_SWEEPS[1] * effort**0.5
        count = int(max(min(_FIRST_SHARE * budget / terrain.sweep_steps, most), fewest, 6))
        everything = np.arange(len(board.offsets) - 1)
        price = self._attempt(terrain.start.copy(), everything, _sweeps(count, _BLURS[1]), terrain.weights)
        self.price = np.clip(price / 2, terrain.price / 20, terrain.price * 50)

        secrets = np.flatnonzero(terrain.excess)
        spare_trims = 3 * len(secrets)
        for trial in range(int(effort * _TRIALS_PER_KNOB * len(board.top))):
            if self.bench.counts[STEPS] > budget or self.stop[0] or not spare_trims:
                break
            if trial % len(secrets) == 0:
                self.random.shuffle(secrets)
            optimal = self.score[:3] <= (0, 0, bound)
            spare_trims -= optimal
            self._revisit(secrets[trial % len(secrets)], optimal or self.random.random() < _TRIMMING)
            self.bench.counts[STEPS] += _TRIAL_STEPS + 4 * len(terrain.weights) + len(board.top)

    def cross(self, other: Island) -> None:
        """Take over the other island's edits wherever they do better, for a fifth of the work done so far."""
        terrain, seen, budget = self.terrain, set(), self.bench.counts[STEPS] * 1.2
        for secret in np.flatnonzero(terrain.excess).tolist():
            if self.bench.counts[STEPS] > budget or self.stop[0]:
                break
            baskets = terrain.neighbourhood(secret, 0.3)
            self.bench.counts[STEPS] += len(baskets) * len(terrain.basket_of) // len(self.state.deleted)
            if baskets.tobytes() not in seen and len(baskets) < len(self.state.deleted):
                seen.add(baskets.tobytes())
                self._attempt(self._with(other.state, baskets), baskets, _sweeps(2, 1)[-1:], terrain.weights)


def search(terrain: Terrain, seed: tuple[int, ...], effort: float, bound: int) -> State:
    """The best plan that a fixed number of islands find, so that the number of cores changes nothing."""
    if not terrain.excess.any():
        return terrain.start
    islands: dict[int, Island] = {}
    count = _ISLANDS if terrain.sweep_steps * effort > _TINY_STEPS else 1
    steps = terrain.sweep_steps * _BUDGET_SWEEPS * max(effort, 1)

    def explore(index: int, stop: Int64s) -> Island:
        islands[index] = Island(terrain, (*seed, index), stop)
        islands[index].explore(effort, bound)
        return islands[index]

    def cross(_: int, stop: Int64s) -> None:
        best.stop = stop
        for other in rest:
            best.cross(other)

    with stage("Searching for the least harmful edits", count * terrain.budget(effort)) as progress:

        def tick() -> None:
            progress.done = sum(int(island.bench.counts[STEPS]) for island in list(islands.values()))

        best, *rest = sorted(run_tasks(explore, count, steps, tick), key=lambda island: island.score)
        run_tasks(cross, 1, steps)
    return best.state
