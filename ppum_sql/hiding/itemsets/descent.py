"""Local search: each basket in turn takes the edits that cost least under smooth penalties.

Soft penalties are summed as integers, and no function but + - * / is used, so the choices do not depend on
how a processor groups the terms.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.hiding.itemsets.board import KNOBS, NONE, Board, State, left, rewrite
from ppum_sql.hiding.itemsets.cells import rung
from ppum_sql.hiding.itemsets.tree import Masks
from ppum_sql.kernels import inlined
from ppum_sql.model.arrays import Floats, Int64s

Singles = NDArray[np.float32]

_LANES = 16
_FULL_SCALE = 2.0**30
_FAR = 1e15
_HOPELESS = 8
_PROTECTED = -(2**63)
_SLEEPS = (0.85, 0.7, 0.55, 0.45, 0.35, 0.25, 0.15)
"""An unchanged basket sleeps one sweep for each of these that its nearest refused move falls short of."""

SOFT, HARD, DELETED, STEPS = range(4)
_HARD_COST, _SOFT_COST, _NEAREST, _QUANTUM = range(4)


class Prices(NamedTuple):
    """The objective: a penalty for each itemset, plus `removal` for each unit of utility taken out.

    A soft itemset costs weight * x² / (1 + x²), where x = max(0, gap * scale * focus + shift): a step at
    the threshold, blurred by 1 / focus. A hard one costs y * (slope + curve * y), where y = max(0, gap + margin).
    """

    soft: Singles  # shape (itemsets, 2): scale, weight
    hard: Floats  # shape (itemsets, 3): margin, slope, curve
    focus: float
    shift: float
    removal: float
    stride: float  # the scale of a trial step, in utility


class Bench(NamedTuple):
    """One searcher's scratch: the basket in hand, with those occurrences whose penalty an edit could change."""

    marks: Masks
    bare: Singles  # x, were the occurrence deleted
    worth: Singles  # what it takes off x under the trial cuts
    scale: Singles
    weight: Singles  # in quanta, so that the sum fits 31 bits
    hard: Int64s  # shape (n, 4): marks, itemset, gap were it deleted, what it adds under the trial cuts
    cuts: Int64s  # the trial cuts, then the best so far
    counts: Int64s  # SOFT and HARD entries, the trial's DELETED bits, and all STEPS of work so far
    costs: Floats
    asleep: Int64s  # for each basket, how many sweeps it skips
    random: NDArray[np.uint64]

    @classmethod
    def of(cls, board: Board, seed: int) -> Bench:
        """Room for any basket of the board."""
        soft, hard = (int(np.diff(kind.offsets).max()) for kind in (board.soft, board.hard))
        bare, worth, scale, weight = np.zeros((4, soft + _LANES), np.float32)
        marks, rows = np.zeros(soft + _LANES, np.uint32), np.zeros((hard, 4), np.int64)
        cuts, counts, asleep = (np.zeros(size, np.int64) for size in (2 * KNOBS, 4, len(board.offsets)))
        random = np.array([seed], np.uint64)
        return cls(marks, bare, worth, scale, weight, rows, cuts, counts, np.zeros(4), asleep, random)


@inlined
def _draw(random: NDArray[np.uint64]) -> int:
    """31 random bits from a 64-bit linear congruential generator."""
    random[0] = random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(random[0] >> np.uint64(33)))


@inlined
def _soft_cost(bench: Bench, deleted: int, bit: int, cut: int) -> float:
    """The soft penalties under these deletions and a further `cut` on the knob `bit`, all in 32-bit lanes."""
    zero, one, far = np.float32(0), np.float32(1), np.float32(_FAR)
    dead, knob, amount = np.uint32(deleted), np.uint32(bit), np.float32(cut)
    total = np.int32(0)
    for at in range(bench.counts[SOFT]):
        worth = bench.worth[at] - bench.scale[at] * (amount if np.uint32(bench.marks[at] & knob) else zero)
        x = bench.bare[at] - (zero if np.uint32(bench.marks[at] & dead) else worth)
        x = x if x > zero else zero
        x = x if x < far else far
        total = np.int32(total + np.int32(bench.weight[at] * (x * x / (one + x * x))))
    bench.counts[STEPS] += bench.counts[SOFT] // 8
    return float(total * bench.costs[_QUANTUM])


@inlined
def _hard_cost(bench: Bench, prices: Floats, deleted: int, bit: int, cut: int) -> float:
    """The hard penalties, likewise. A protected itemset's marks are negative."""
    total = 0.0
    for at in range(bench.counts[HARD]):
        marks, itemset, gap = bench.hard[at, 0], bench.hard[at, 1], bench.hard[at, 2]
        added = bench.hard[at, 3] - (cut if marks & bit else 0) * (1 if marks >= 0 else -1)
        over = max(gap + (0 if marks & deleted else added) + prices[itemset, 0], 0.0)
        total += over * (prices[itemset, 1] + prices[itemset, 2] * over)
    bench.counts[STEPS] += 10 + bench.counts[HARD]
    return total


@inlined
def _set_cut(bench: Bench, knob: int, cut: int) -> None:
    step, bit = cut - bench.cuts[knob], 1 << knob
    if step:
        bench.cuts[knob] = cut
        zero, amount, mask = np.float32(0), np.float32(step), np.uint32(bit)
        for at in range(bench.counts[SOFT]):
            bench.worth[at] -= bench.scale[at] * (amount if np.uint32(bench.marks[at] & mask) else zero)
        for at in range(bench.counts[HARD]):
            if bench.hard[at, 0] & bit:
                bench.hard[at, 3] -= step if bench.hard[at, 0] >= 0 else -step


@inlined
def _take_up(board: Board, state: State, prices: Prices, bench: Bench, basket: int) -> int:
    """Put a basket on the bench as it stands, and return the bits of its edited knobs.

    An occurrence is left out if no edit here makes its itemset cost anything, or if that is soft and far
    below the threshold whatever happens here.
    """
    first, deleted, lowered, all_cuts = board.offsets[basket], state.deleted[basket], 0, 0
    for knob in range(board.offsets[basket + 1] - first):
        bench.cuts[knob] = state.cuts[first + knob]
        lowered |= (state.cuts[first + knob] > 0) << knob
        all_cuts += board.room[first + knob]
    soft, focus, shift = board.soft, np.float32(prices.focus), np.float32(prices.shift)
    size, mass = np.uint64(0), np.float32(1)
    for at in range(np.uint64(soft.offsets[basket]), np.uint64(soft.offsets[basket + 1])):
        itemset, marks = np.uint32(soft.patterns[at]), int(np.int64(soft.marks[at]))
        utility = left(soft.utility[at], marks & lowered, state.cuts, first)
        scale, weight = prices.soft[itemset, 0] * focus, prices.soft[itemset, 1]
        bare = np.float32(state.soft[itemset] + (0 if marks & deleted else utility)) * scale + shift
        bench.marks[size], bench.bare[size], bench.worth[size] = marks, bare, np.float32(utility) * scale
        bench.scale[size], bench.weight[size] = scale, weight
        in_reach = bare - np.float32(soft.utility[at]) * scale < _HOPELESS
        size += np.uint64((((bare > 0) & in_reach) | (utility < 0)) & (weight > 0))
        mass += weight
    count = np.int64(size)
    for at in range(count):
        bench.weight[at] *= np.float32(_FULL_SCALE) / mass
    while count % _LANES:
        bench.weight[count] = 0
        count += 1
    hard, row = board.hard, 0
    for entry in range(hard.offsets[basket], hard.offsets[basket + 1]):
        itemset, marks, whole = hard.patterns[entry], int(np.int64(hard.marks[entry])), hard.utility[entry]
        sign = board.sign[itemset]
        added = sign * left(whole, marks & lowered, state.cuts, first)
        gap = state.hard[itemset] - (0 if marks & deleted else added)
        bench.hard[row, 0], bench.hard[row, 1] = marks | sign & _PROTECTED, itemset
        bench.hard[row, 2], bench.hard[row, 3] = gap, added
        row += gap + max(whole if sign > 0 else all_cuts - whole, 0) + prices.hard[itemset, 0] > 0
    bench.counts[SOFT], bench.counts[HARD] = count, row
    bench.counts[STEPS] += 3 * (hard.offsets[basket + 1] - hard.offsets[basket])
    bench.counts[DELETED], bench.costs[_QUANTUM] = deleted, mass / _FULL_SCALE
    bench.counts[STEPS] += 100 + 3 * (soft.offsets[basket + 1] - soft.offsets[basket])
    return int(lowered | deleted)


@inlined
def _gain(bench: Bench, prices: Prices, deleted: int, bit: int, cut: int, removed: int) -> tuple[float, ...]:
    """What a move saves in all, and the hard and soft costs after it.

    A move that removes utility is worth pricing only if it eases a hard itemset.
    """
    hard = _hard_cost(bench, prices.hard, deleted, bit, cut)
    relief = bench.costs[_HARD_COST] - hard
    if removed > 0 and relief <= 0:
        return -1.0, 0.0, 0.0
    soft = _soft_cost(bench, deleted, bit, cut)
    harm = soft - bench.costs[_SOFT_COST] + prices.removal * removed
    if relief <= harm and relief * harm > 0:
        bench.costs[_NEAREST] = max(bench.costs[_NEAREST], relief / harm if harm > 0 else harm / relief)
    return relief - harm, hard, soft


@inlined
def _turn(board: Board, bench: Bench, prices: Prices, first: int, knob: int, luck: int) -> None:
    """Improve one knob's cut. Try both ends; then, if the penalties bend within its room, the point where a
    sensitive itemset is just hidden, and steps that double while they pay."""
    room, cell, deleted = board.room[first + knob], board.cells[first + knob], bench.counts[DELETED]
    stride = 1 + int(min(prices.stride, room) * (luck & 255) / 256)
    move, step = 0, stride
    while move < 2 or (move < 5 and (room >= prices.stride or 0 < bench.cuts[knob] < room)):
        now = bench.cuts[knob]
        if move < 2:
            cut = 0 if move else room
        else:
            change = step if move == 3 else -step
            if move == 2:
                change = -room
                for at in range(bench.counts[HARD]):
                    marks = bench.hard[at, 0]
                    if marks > 0 and marks >> knob & 1 and not marks & deleted:
                        change = max(change, min(bench.hard[at, 2] + bench.hard[at, 3], room))
            cut = rung(board.ladder, cell, max(now + change, 0), move < 4)
        gain = hard = soft = 0.0
        if cut != now:
            gain, hard, soft = _gain(bench, prices, deleted, 1 << knob, cut - now, cut - now)
        if gain > 0:
            _set_cut(bench, knob, cut)
            bench.costs[_HARD_COST], bench.costs[_SOFT_COST] = hard, soft
        if gain > 0 and move > 2:
            step = 2 * min(step, room // 2 + 1)
        else:
            move, step = move + (2 if gain > 0 and move == 0 else 1), stride


@inlined
def _toggle(board: Board, bench: Bench, prices: Prices, first: int, knobs: int, barred: int) -> bool:
    """Make the one deletion, or take back the one, that saves most."""
    best, chosen, costs = 0.0, 0, (0.0, 0.0)
    for knob in range(knobs):
        bit = 1 << knob
        if board.deletable[first + knob] and not bit & barred:
            removed = max(abs(board.top[first + knob]) - bench.cuts[knob], 1)
            removed = -removed if bench.counts[DELETED] & bit else removed
            gain, hard, soft = _gain(bench, prices, bench.counts[DELETED] ^ bit, NONE, NONE, removed)
            if gain > best:
                best, chosen, costs = gain, bit, (hard, soft)
    if chosen:
        bench.counts[DELETED] ^= chosen
        bench.costs[_HARD_COST], bench.costs[_SOFT_COST] = costs
    return chosen != 0


@inlined
def _descend(board: Board, bench: Bench, prices: Prices, basket: int, barred: int) -> float:
    """Improve the trial edits, cuts first or deletions first, without the `barred` knobs; return their cost."""
    first, knobs = board.offsets[basket], board.offsets[basket + 1] - board.offsets[basket]
    luck = _draw(bench.random)
    bench.costs[_HARD_COST] = _hard_cost(bench, prices.hard, bench.counts[DELETED], NONE, NONE)
    bench.costs[_SOFT_COST] = _soft_cost(bench, bench.counts[DELETED], NONE, NONE)
    for turn in range(2):
        for place in range(knobs):
            if turn == luck & 1:
                knob = (place + (luck >> 9)) % knobs
                if not (barred | bench.counts[DELETED]) >> knob & 1:
                    _turn(board, bench, prices, first, knob, luck >> 1)
            elif not _toggle(board, bench, prices, first, knobs, barred):
                break
    removed = 0
    for knob in range(knobs):
        removed += abs(board.top[first + knob]) if bench.counts[DELETED] >> knob & 1 else bench.cuts[knob]
    return float(bench.costs[_HARD_COST] + bench.costs[_SOFT_COST] + prices.removal * removed)


@inlined
def visit(board: Board, state: State, prices: Prices, bench: Bench, basket: int) -> None:
    """Improve one basket's edits.

    An edited basket is also solved afresh, at times without one of the knobs that it used, because
    trading one deletion for another, or for cuts, takes several moves of which the first is uphill.
    """
    knobs = board.offsets[basket + 1] - board.offsets[basket]
    used = _take_up(board, state, prices, bench, basket)
    best, deleted, barred, nearest = np.inf, state.deleted[basket], NONE, 0.0
    for afresh in range(2 if used else 1):
        if afresh:
            bench.counts[DELETED] = 0
            for knob in range(knobs):
                _set_cut(bench, knob, NONE)
            barred = used & 1 << _draw(bench.random) % knobs
        bench.costs[_NEAREST] = 0
        cost = _descend(board, bench, prices, basket, barred)
        nearest = nearest if afresh else bench.costs[_NEAREST]
        if cost < best:
            best, deleted = cost, bench.counts[DELETED]
            for knob in range(knobs):
                bench.cuts[KNOBS + knob] = bench.cuts[knob]
    if not rewrite(board, state, basket, bench.cuts, NONE + KNOBS, deleted):
        for ratio in _SLEEPS:
            bench.asleep[basket] += nearest < ratio
