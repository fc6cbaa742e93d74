"""A Lagrangian lower bound on the itemsets lost, strong where most of a secret's baskets must be edited.

An itemset that can fall at most M below the threshold, and ends `gap` below it, counts for at least
gap / M. So for any prices, from 0 to 1 / M on these gaps and from 0 up on the sensitive and protected ones,
a plan that meets the ceilings loses at least the priced sum of its gaps. That sum can be minimized basket
by basket, and its minimum is a bound whatever the prices. It needs utilities that are not negative.
"""

from __future__ import annotations

import math

import numpy as np

from ppum_sql.hiding.itemsets.board import NONE, Board, State, hard_limits, rewrite
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.tasks import run_tasks
from ppum_sql.hiding.itemsets.tree import Shelf, tally
from ppum_sql.kernels import bare_kernel
from ppum_sql.model.arrays import Bools, Floats, Int64s

_KNOBS = 8
_ROUNDS = 30
_TRIAL_ROUNDS = 12
_DEEP = 2 / 3
_ENTRIES = 3_000_000
_ROUNDING = 1e-9


@bare_kernel
def _respond(board: Board, state: State, soft: Floats, hard: Floats, sums: Floats, cuts: Int64s) -> None:
    """Give each basket the edits with the least priced gaps, by trying every set of surviving knobs.

    `sums[kept]` totals the price, and the priced utility, of the occurrences whose knobs all lie in `kept`.
    The objective is linear in each cut, so the best is none or the whole room.
    """
    for basket in range(len(state.deleted)):
        first, knobs = board.offsets[basket], board.offsets[basket + 1] - board.offsets[basket]
        everything, fixed = (1 << knobs) - 1, 0
        for kept in range(everything + 1):
            sums[kept, 0] = sums[kept, 1] = 0
        for kind in range(2):
            found, prices = (board.hard, hard) if kind else (board.soft, soft)
            for at in range(found.offsets[basket], found.offsets[basket + 1]):
                sums[found.marks[at], 0] += prices[found.patterns[at]]
                sums[found.marks[at], 1] += prices[found.patterns[at]] * found.utility[at]
        for knob in range(knobs):
            fixed |= (not board.deletable[first + knob]) << knob
            for kept in range(everything + 1):
                if kept >> knob & 1:
                    sums[kept, 0] += sums[kept ^ 1 << knob, 0]
                    sums[kept, 1] += sums[kept ^ 1 << knob, 1]
        best, chosen = -np.inf, everything
        for kept in range(everything + 1):
            value = sums[kept, 1]
            for knob in range(knobs):
                value += board.room[first + knob] * max(sums[kept & ~(1 << knob), 0] - sums[kept, 0], 0.0)
            if value >= best and kept & fixed == fixed:
                best, chosen = value, kept
        for knob in range(knobs):
            cuts[knob] = board.room[first + knob] * (sums[chosen & ~(1 << knob), 0] > sums[chosen, 0])
        rewrite(board, state, basket, cuts, NONE, everything ^ chosen)


def relaxed_bound(case: Case, counted: Bools, to_beat: int) -> int:
    """A bound on the losses among the `counted` itemsets at risk; it gives up early if far from `to_beat`.

    Baskets with too many knobs to enumerate are assumed to give up their sensitive utility at no cost.
    """
    cells = case.cells
    if case.signed or not counted.any() or (case.excess <= _DEEP * case.problem.sensitive.utility).all():
        return 0
    knobs = np.diff(np.searchsorted(np.flatnonzero(case.open), cells.offsets))
    baskets = np.flatnonzero((knobs > 0) & (knobs <= _KNOBS))
    entries = int(np.minimum(case.crowd[baskets], case.risked.size).sum() + (2 ** knobs[baskets]).sum())
    if not len(baskets) or entries > _ENTRIES:
        return 0
    tree, gaps = hard_limits(case, case.required)
    board = Board.of(case, baskets, case.risked_tree, tree)
    waived = tally(tree, Shelf.of(cells, cells.top), np.flatnonzero(knobs > _KNOBS)).utility
    state = State.untouched(board, -case.slack, gaps - waived * (board.sign > 0))
    depth = (
        np.bincount(board.soft.patterns, board.soft.utility, case.risked.size) * (1 + _ROUNDING) - case.slack
    )
    ceiling = np.where(counted & (depth >= 1), 1 / np.maximum(depth, 1), 0)
    utility = np.bincount(board.hard.patterns, board.hard.utility, tree.size) + 1
    scale = np.concatenate([ceiling, np.count_nonzero(ceiling) / (4 * utility * len(case.excess))])

    def ascend(_: int, stop: Int64s) -> float:
        """Each price moves by a factor of its own, which shrinks whenever its gap changes sign."""
        sums, cuts, split = np.empty((2**_KNOBS, 2)), np.empty(_KNOBS, np.int64), len(ceiling)
        prices, steps, before, best = scale / 2, np.full(len(scale), 0.5), np.zeros(len(scale)), 0.0
        for done in range(_ROUNDS):
            if stop[0] or (done == _TRIAL_ROUNDS and 2 * best <= to_beat):
                break
            _respond(board, state, prices[:split], -board.sign * prices[split:], sums, cuts)
            gap = np.concatenate([state.soft, state.hard])
            noise = _ROUNDING * (prices * (np.concatenate([depth, utility]) + np.abs(gap))).sum()
            best = max(best, float((prices * gap).sum() - abs(noise)))
            steps = np.clip(steps * np.where(before * gap < 0, 0.6, 1.15), 0.002, 0.6)
            before = np.sign(gap)
            prices = np.where(gap >= 0, prices * (1 + steps), prices / (1 + steps))
            prices[:split] = np.minimum(prices[:split], ceiling)
        return best

    return math.ceil(run_tasks(ascend, 1, entries * _ROUNDS)[0] - 1e-6)
