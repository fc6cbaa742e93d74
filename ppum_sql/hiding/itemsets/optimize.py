"""The `optimize` strategy: local search over boards of bounded size, checked against the classic plans."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.itemsets.board import Board, State, hard_limits
from ppum_sql.hiding.itemsets.case import Case, Score
from ppum_sql.hiding.itemsets.classic import RULES, classic, finish
from ppum_sql.hiding.itemsets.search import Terrain, search
from ppum_sql.hiding.itemsets.tree import Shelf, Tree, tally
from ppum_sql.model.arrays import Bools, Int64s
from ppum_sql.progress import stage

_BOARD = 6_000_000
"""The most entries on one board: an occurrence is one, and a knob `_KNOB_ENTRIES`."""
_KNOB_ENTRIES = 16
_SAMPLE = 8_000
"""Where a board cannot hold every itemset, a sample of at least this many stands for them."""
_GIVEN_UP = 0.25


def _portion(total: Int64s, here: Int64s, remaining: Int64s) -> Int64s:
    """The part of `total` that falls to one board, by its share of the utility that is still to be edited."""
    return np.where(here >= remaining, total, (total * (here / np.maximum(remaining, 1))).astype(np.int64))


def _local_search(case: Case, doomed: Bools, bound: int, seed: int, effort: float, required: Bools) -> Int64s:
    """Deal the baskets at random onto boards. Each takes its share of the excess and of the slack that is left."""
    cells, random = case.cells, np.random.default_rng(seed)
    baskets = cells.baskets_of(case.open)
    shelf = Shelf.of(cells, np.abs(cells.top), case.open)
    support = tally(case.risked_tree, shelf, baskets)
    hopeful = np.flatnonzero(~doomed & ~required & (support.support > 0))
    entries = int(support.support[hopeful].sum())
    if entries > _BOARD and len(hopeful) > _SAMPLE:
        size = max(_SAMPLE, len(hopeful) * _BOARD // (2 * entries))
        hopeful, bound = np.sort(random.choice(hopeful, size, replace=False)), 0
    soft = Tree.of(case.risked.take(hopeful), cells.n_items)
    hard, hard_gaps = hard_limits(case, required)
    held = tally(hard, shelf, baskets)
    entries = int(support.support[hopeful].sum() + held.support.sum() + _KNOB_ENTRIES * case.open.sum())
    count = min(-(-entries // _BOARD), len(baskets))

    gaps = -case.slack[hopeful], hard_gaps
    remaining = support.utility[hopeful], held.utility
    utility, weights = cells.top.copy(), np.ones(len(hopeful))
    for index, dealt in enumerate(np.array_split(random.permutation(baskets), count)):
        board = Board.of(case, np.sort(dealt), soft, hard)
        portions = []
        for found, gap, rest in zip((board.soft, board.hard), gaps, remaining, strict=True):
            here = rest.copy() if index == count - 1 else np.zeros_like(rest)
            if index < count - 1:
                np.add.at(here, found.patterns, np.abs(found.utility))
            portions.append(_portion(gap, here, rest))
            rest -= here
        start = State.untouched(board, *portions)
        floor = bound - int(doomed.sum()) if count == 1 else 0
        state = search(Terrain(board, start, weights), (seed, index), effort / count**0.75, floor)
        utility[board.cells] = state.utility(board)
        gaps[0][:] += state.soft - start.soft
        gaps[1][:] += state.hard - start.hard
        weights = np.where(state.soft > 0, _GIVEN_UP, 1.0)
    return finish(case, "fuld", utility)


def optimize(case: Case, doomed: Bools, bound: int, seed: int, effort: float) -> tuple[Int64s, Score]:
    """The best of the search's plan and the classic ones."""
    best = _local_search(case, doomed, bound, seed, effort, case.required)
    score = case.score(best)
    if score.broken:
        # Many hard limits at once can trap the search where the plan without `protect` happens to keep them all.
        free = _local_search(case, doomed, bound, seed, effort, np.zeros_like(case.required))
        if (rival := case.score(free)) < score:
            best, score = free, rival
    with stage("Comparing with the classic strategies"):
        for strategy in {rule: name for name, rule in RULES.items()}.values():
            plan = classic(case, strategy)
            if (rival := case.score(plan)) < score:
                best, score = plan, rival
    return best, score
