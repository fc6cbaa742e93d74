"""What trial edits of one basket cost: a smooth stand-in for the count of itemsets lost.

    cost = sum of soft penalties + sum of hard penalties + removal * utility taken out
    soft penalty = weight * x² / (1 + x²),   x = max(0, gap * scale * focus + shift)
    hard penalty = y * (slope + curve * y),  y = max(0, gap + margin)

A soft penalty is a step at the threshold, blurred by 1 / focus. They are summed as integers, and no function
but + - * / is used, so the choices do not depend on how a processor groups the terms.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import MAX_VICTIMS, Batch, State, left
from ppum_sql.hiding.itemsets.tree import Masks
from ppum_sql.kernels import i64, inlined, u32, u64
from ppum_sql.model.arrays import Int64s, Records

Singles = NDArray[np.float32]

LANES = 16  # soft occurrences are padded to a multiple of this, so that vector loops have no tail
FULL_SCALE = 2.0**30  # what the soft weights are scaled to sum to, which fits a 32-bit integer
FAR = 1e15  # caps x, so that its square fits a 32-bit float

SOFT_PRICE = np.dtype([("scale", "f4"), ("weight", "f4")])
HARD_PRICE = np.dtype([(name, "f8") for name in ("price", "reach", "margin", "slope", "curve")])
"""`price` is the penalty's slope at a gap of 0, and `reach` the scale of its margin. They set the other three."""

_HARD = np.dtype([(name, "i8") for name in ("marks", "itemset", "sign", "gap", "added")])
"""An occurrence of a hard itemset: the `gap` were it deleted, and what is `added` to that under the trial cuts."""

_TRIAL = np.dtype(
    [(name, "i8") for name in ("n_soft", "n_hard", "deleted", "steps")]
    + [(name, "f8") for name in ("soft_cost", "hard_cost", "quantum", "nearest")]
)
"""The open basket's numbers of occurrences, and its trial deletions and penalties. `quantum` is the cost of one
unit of weight, `nearest` the best ratio of benefit to harm in a refused move, and `steps` all work so far."""


class Prices(NamedTuple):
    """The terms of the cost during one sweep."""

    soft: Records  # a `SOFT_PRICE` for each soft itemset
    hard: Records  # a `HARD_PRICE` for each hard itemset
    focus: float
    shift: float
    removal: float
    stride: float  # the scale of a trial step, in utility


class Scratch(NamedTuple):
    """One chain's open basket, with those occurrences whose penalty an edit could change.

    The first five arrays are by soft occurrence, and kept apart so that loops over them are vectorized.
    """

    marks: Masks
    bare: Singles  # x, were the occurrence deleted
    worth: Singles  # what it takes off x under the trial cuts
    scale: Singles
    weight: Singles  # in quanta
    hard: Records  # of `_HARD`
    cuts: Int64s  # by victim, the trial cuts; from `MAX_VICTIMS` on, the best so far
    trial: Records  # one `_TRIAL`
    asleep: Int64s  # for each basket, how many sweeps it skips
    random: NDArray[np.uint64]

    @classmethod
    def of(cls, batch: Batch, seed: int) -> Scratch:
        """Room for any basket of the batch."""
        n_soft, n_hard = (int(np.diff(found.offsets).max()) for found in (batch.soft, batch.hard))
        bare, worth, scale, weight = np.zeros((4, n_soft + LANES), np.float32)
        marks, hard = np.zeros(n_soft + LANES, np.uint32), np.zeros(n_hard, _HARD)
        cuts, asleep = np.zeros(2 * MAX_VICTIMS, np.int64), np.zeros_like(batch.offsets)
        trial, random = np.zeros(1, _TRIAL), np.array([seed], np.uint64)
        return cls(marks, bare, worth, scale, weight, hard, cuts, trial, asleep, random)


@inlined
def soft_cost(scratch: Scratch, deleted: int, bit: int, cut: int) -> float:
    """The sum of weight * x² / (1 + x²) under these deletions and a further `cut` on the victim `bit`."""
    zero, one, far = np.float32(0), np.float32(1), np.float32(FAR)
    dead, victim, amount = u32(deleted), u32(bit), np.float32(cut)
    trial, total = scratch.trial[0], np.int32(0)
    for at in range(trial.n_soft):
        worth = scratch.worth[at] - scratch.scale[at] * (amount if u32(scratch.marks[at] & victim) else zero)
        x = scratch.bare[at] - (zero if u32(scratch.marks[at] & dead) else worth)
        x = x if x > zero else zero
        x = x if x < far else far
        total = np.int32(total + np.int32(scratch.weight[at] * (x * x / (one + x * x))))
    trial.steps += trial.n_soft // tuned.SOFT_PER_STEP
    return float(total * trial.quantum)


@inlined
def hard_cost(scratch: Scratch, prices: Prices, deleted: int, bit: int, cut: int) -> float:
    """The sum of y * (slope + curve * y), likewise."""
    trial, total = scratch.trial[0], 0.0
    for at in range(trial.n_hard):
        hard = scratch.hard[at]
        added, price = hard.added - (cut if hard.marks & bit else 0) * hard.sign, prices.hard[hard.itemset]
        y = max(hard.gap + (0 if hard.marks & deleted else added) + price.margin, 0.0)
        total += y * (price.slope + price.curve * y)
    trial.steps += tuned.PRICING_STEPS + trial.n_hard
    return total


@inlined
def set_cut(scratch: Scratch, victim: int, cut: int) -> None:
    """Change a trial cut, and with it what each of the victim's occurrences is worth."""
    step, bit = cut - scratch.cuts[victim], 1 << victim
    if step:
        scratch.cuts[victim] = cut
        zero, amount, mask = np.float32(0), np.float32(step), u32(bit)
        for at in range(scratch.trial[0].n_soft):
            scratch.worth[at] -= scratch.scale[at] * (amount if u32(scratch.marks[at] & mask) else zero)
        for at in range(scratch.trial[0].n_hard):
            if scratch.hard[at].marks & bit:
                scratch.hard[at].added -= step * scratch.hard[at].sign


@inlined
def open_basket(batch: Batch, state: State, prices: Prices, scratch: Scratch, basket: int) -> int:
    """Load a basket into the scratch as it stands, and return the bits of its edited victims.

    An occurrence is left out if no edit here makes its itemset cost anything, or if that is soft and far
    below the threshold whatever happens here. Each is written anyway, and then kept or not, to save a branch.
    """
    first, deleted, lowered, all_cuts = batch.offsets[basket], state.deleted[basket], 0, 0
    for victim in range(batch.offsets[basket + 1] - first):
        scratch.cuts[victim] = state.cuts[first + victim]
        lowered |= (state.cuts[first + victim] > 0) << victim
        all_cuts += batch.room[first + victim]
    soft, focus, shift = batch.soft, np.float32(prices.focus), np.float32(prices.shift)
    size, mass = u64(0), np.float32(1)
    for at in range(u64(soft.offsets[basket]), u64(soft.offsets[basket + 1])):
        itemset, marks = u32(soft.patterns[at]), i64(soft.marks[at])
        utility = left(soft.utility[at], marks & lowered, state.cuts, first)
        scale, weight = prices.soft[itemset].scale * focus, prices.soft[itemset].weight
        bare = np.float32(state.soft[itemset] + (0 if marks & deleted else utility)) * scale + shift
        scratch.marks[size], scratch.scale[size], scratch.weight[size] = marks, scale, weight
        scratch.bare[size], scratch.worth[size] = bare, np.float32(utility) * scale
        in_reach = bare - np.float32(soft.utility[at]) * scale < tuned.HOPELESS
        size += u64((((bare > 0) & in_reach) | (utility < 0)) & (weight > 0))
        mass += weight
    n_soft = i64(size)
    for at in range(n_soft):
        scratch.weight[at] *= np.float32(FULL_SCALE) / mass
    while n_soft % LANES:
        scratch.weight[n_soft] = 0
        n_soft += 1
    hard, n_hard = batch.hard, 0
    for at in range(hard.offsets[basket], hard.offsets[basket + 1]):
        itemset, marks, whole = hard.patterns[at], i64(hard.marks[at]), hard.utility[at]
        row, sign = scratch.hard[n_hard], batch.sign[itemset]
        added = sign * left(whole, marks & lowered, state.cuts, first)
        gap = state.hard[itemset] - (0 if marks & deleted else added)
        row.marks, row.itemset, row.sign, row.gap, row.added = marks, itemset, sign, gap, added
        n_hard += gap + max(whole if sign > 0 else all_cuts - whole, 0) + prices.hard[itemset].margin > 0
    trial = scratch.trial[0]
    trial.n_soft, trial.n_hard, trial.deleted, trial.quantum = n_soft, n_hard, deleted, mass / FULL_SCALE
    loaded = soft.offsets[basket + 1] - soft.offsets[basket] + hard.offsets[basket + 1] - hard.offsets[basket]
    trial.steps += tuned.VISIT_STEPS + tuned.LOAD_STEPS * loaded
    return int(lowered | deleted)
