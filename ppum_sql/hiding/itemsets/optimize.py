"""The `optimize` strategy: local search over boards of bounded size, checked against the classic plans."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.itemsets.board import Board, State, hard_limits
from ppum_sql.hiding.itemsets.case import Case, Score
from ppum_sql.hiding.itemsets.classic import RULES, classic, finish
from ppum_sql.hiding.itemsets.search import Terrain, search
from ppum_sql.hiding.itemsets.tree import Shelf, Tree, losses, tally
from ppum_sql.model.arrays import Bools, Floats, Int64s
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage

_BOARD = 10_000_000
"""The most entries on one board: an occurrence is one, and a knob `_KNOB_ENTRIES`."""
_KNOB_ENTRIES = 16
_SAMPLE = 5_000
"""Where a board cannot hold every itemset, a sample of at least about this many stands for them."""
_GIVEN_UP = 0.25
"""The weight, on later boards, of an itemset that an earlier board gave up."""


def _portion(total: Int64s, here: Int64s, remaining: Int64s) -> Int64s:
    """The part of `total` that falls to one board, by its share of the utility that is still to be edited."""
    return np.where(here >= remaining, total, (total * (here / np.maximum(remaining, 1))).astype(np.int64))


class _Dealer:
    """Deals the baskets at random onto boards. Each takes its share of the excess and slack that are left."""

    def __init__(self, case: Case, doomed: Bools, pilot: Int64s, tuning: Tuning) -> None:
        self.case, self.doomed, self.pilot, self.tuning = case, doomed, pilot, tuning
        self.baskets = case.cells.baskets_of(case.open)
        self.shelf = Shelf.of(case.cells, np.abs(case.cells.top), case.open)
        self.exposure = tally(case.risked_tree, self.shelf, self.baskets)

    def _chances(self, hopeful: Int64s) -> Floats:
        """Each itemset's chance of a place on the boards: 1 if all fit, else most for those whose fate is open.

        Fate is judged by how near the pilot plan leaves it to the threshold, against what such plans take.
        """
        case, support = self.case, self.exposure.support[hopeful]
        if support.sum() <= _BOARD or len(hopeful) <= _SAMPLE:
            return np.ones(len(hopeful))
        loss, exposure = (
            losses(case.risked_tree, case.cells, self.pilot)[hopeful],
            self.exposure.utility[hopeful],
        )
        usual = exposure * (np.abs(loss).sum(dtype=np.float64) / (exposure.sum(dtype=np.float64) + 1)) + 1
        merit = 1 / (1 + np.abs(loss - case.slack[hopeful]) / usual) ** 2 + 0.005
        chances: Floats = merit / merit.max()
        for _ in range(4):
            growth = max(_SAMPLE / chances.sum(), 0.7 * _BOARD / (chances * support).sum())
            chances = np.minimum(chances * growth, 1)
        return chances

    def plan(self, bound: int, required: Bools) -> Int64s:
        """A plan that holds the `required` itemsets as hard limits, and may stop at `bound` losses."""
        case, seed = self.case, self.tuning.seed or 0
        random = np.random.default_rng(seed)
        hopeful = np.flatnonzero(~self.doomed & ~required & (self.exposure.support > 0))
        chances = self._chances(hopeful)
        sampled = random.random(len(hopeful)) < chances
        hopeful, stands_for = hopeful[sampled], 1 / chances[sampled]
        soft = Tree.of(case.risked.take(hopeful), case.cells.n_items)
        hard, hard_gaps = hard_limits(case, required)
        held = tally(hard, self.shelf, self.baskets)
        entries = self.exposure.support[hopeful].sum() + held.support.sum() + _KNOB_ENTRIES * case.open.sum()
        count = min(-(-int(entries) // _BOARD), len(self.baskets))
        floor = bound - int(self.doomed.sum()) if count == 1 and sampled.all() else 0

        gaps, remaining = (-case.slack[hopeful], hard_gaps), (self.exposure.utility[hopeful], held.utility)
        stands_for /= stands_for.min(initial=np.inf)
        utility, weights = case.cells.top.copy(), stands_for
        for index, dealt in enumerate(np.array_split(random.permutation(self.baskets), count)):
            board = Board.of(case, np.sort(dealt), soft, hard)
            portions = []
            for found, gap, rest in zip((board.soft, board.hard), gaps, remaining, strict=True):
                here = rest.copy() if index == count - 1 else np.zeros_like(rest)
                if index < count - 1:
                    np.add.at(here, found.patterns, np.abs(found.utility))
                portions.append(_portion(gap, here, rest))
                rest -= here
            start = State.untouched(board, *portions)
            state = search(
                Terrain(board, start, weights), (seed, index), self.tuning.effort / count**0.75, floor
            )
            utility[board.cells] = state.utility(board)
            gaps[0][:] += state.soft - start.soft
            gaps[1][:] += state.hard - start.hard
            weights = stands_for * np.where(state.soft > 0, _GIVEN_UP, 1.0)
        return finish(case, "fuld", utility)


def optimize(case: Case, doomed: Bools, bound: int, tuning: Tuning) -> tuple[Int64s, Score]:
    """The best of the classic plans and the search's."""
    with stage("Trying the classic strategies"):
        plans = (classic(case, name) for name in {rule: name for name, rule in RULES.items()}.values())
        best, score = min(((plan, case.score(plan)) for plan in plans), key=lambda entry: entry[1])
    dealer = _Dealer(case, doomed, best, tuning)
    # Many hard limits at once can trap the search, where the plan without `protect` happens to keep them all.
    for required in (case.required, np.zeros_like(case.required)):
        plan = dealer.plan(bound, required)
        if (rival := case.score(plan)) < score:
            best, score = plan, rival
        if not score.broken:
            break
    return best, score
