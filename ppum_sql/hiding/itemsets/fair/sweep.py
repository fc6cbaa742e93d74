"""Each basket in turn takes the deletions that cost least, where an unfair sample is a cost too."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import MAX_VICTIMS, Batch, State, set_edits
from ppum_sql.hiding.itemsets.penalties import FAR, FULL_SCALE, LANES, Singles
from ppum_sql.hiding.itemsets.tree import Masks
from ppum_sql.kernels import atomic_load, bare_kernel, i64, inlined, prefetch, trailing_zeros, u32, u64
from ppum_sql.model.arrays import Floats, Int32s, Int64s, Records

HARD = np.dtype([("price", "f8"), ("reach", "f8"), ("strictness", "f8"), ("thrift", "f8")])
"""A hard limit: the price of a unit at a gap of 0, the gap that doubles this, the price of its squared
imbalance, and the cost of ending any one occurrence."""

_NOTHING = 1e-12  # a saving this small is rounding, and following it could go round in circles
_PER_CACHE_LINE = 8


class Costs(NamedTuple):
    scale: Singles  # by soft itemset: 1 over its blur
    soft_weights: Singles  # by soft occurrence: the factor on the cost of ending it
    hard: Records  # of `HARD`
    hard_weights: Singles  # by hard occurrence, likewise
    traits: Singles  # shape (hard occurrences, traits)
    imbalance: Floats  # shape (hard limits, traits): the sum of the traits of the occurrences that have ended
    items: Int64s  # by victim
    quantities: Floats  # by victim: a trait, of which each item's deleted victims must be a fair sample
    slant: Floats  # by item: the sum of that trait over them
    deletion: float  # the cost of any one deletion


class Scratch(NamedTuple):
    """One chain's working space for a basket. The first five are by soft occurrence, for vectorized loops."""

    marks: Masks
    start: Singles  # its itemset's gap while it stands, in blurs
    width: Singles  # what ending it adds to that
    weight: Singles
    quanta: Int32s  # the cost of ending it. Integers sum alike however a processor groups them
    hard: Floats  # by hard occurrence: the cost of ending it
    own: Floats  # by victim: the cost of deleting it, apart from the occurrences that this ends
    extra: Floats  # by victim: the cost of deleting it too

    @classmethod
    def of(cls, batch: Batch) -> Scratch:
        soft, hard = np.diff(batch.soft.offsets).max() + LANES, np.diff(batch.hard.offsets).max()
        start, width, weight = np.zeros((3, soft), np.float32)
        own, extra = np.empty((2, MAX_VICTIMS))
        marks, quanta = np.zeros(soft, np.uint32), np.zeros(soft, np.int32)
        return cls(marks, start, width, weight, quanta, np.empty(hard), own, extra)


@inlined
def _step(x: np.float32) -> np.float32:
    """A smooth step of height 2. Its long tails keep pulling an itemset up, well past the threshold."""
    far = np.float32(FAR)
    x = x if x < far else far
    x = x if x > -far else -far
    return np.float32(x / np.sqrt(np.float32(1) + x * x))


@inlined
def _ramp(gap: float, reach: float) -> float:
    """A penalty whose slope is 1 at a gap of 0, and 0 from `reach` under it."""
    over = max(gap + reach, 0.0)
    return over * over / (2 * reach)


@inlined
def _price_soft(batch: Batch, state: State, costs: Costs, scratch: Scratch, basket: int) -> tuple[int, float]:
    """Fill `quanta`, while all other baskets stay as they are. Returns their padded count, and the cost of one."""
    soft, deleted, count, most = batch.soft, u32(state.deleted[basket]), u64(0), np.float32(_NOTHING)
    for at in range(u64(soft.offsets[basket]), u64(soft.offsets[basket + 1])):
        itemset, marks, utility = u32(soft.patterns[at]), soft.marks[at], soft.utility[at]
        gap, scale = state.soft[itemset] - utility * (marks & deleted != 0), costs.scale[itemset]
        width, weight = np.float32(utility) * scale, costs.soft_weights[at]
        scratch.marks[count], scratch.start[count] = marks, np.float32(gap) * scale
        scratch.width[count], scratch.weight[count] = width, weight
        most += abs(weight) * min(abs(width) + np.float32(1 / FULL_SCALE**0.5), np.float32(2))
        count += u64(1)
    padded = (i64(count) + LANES - 1) & -LANES
    for at in range(count, u64(padded)):
        scratch.weight[at] = 0
    factor = np.float32(FULL_SCALE) / most
    for at in range(padded):
        rise = _step(scratch.start[at] + scratch.width[at]) - _step(scratch.start[at])
        scratch.quanta[at] = np.int32(scratch.weight[at] * factor * rise)
    return padded, 0.5 / float(factor)


@inlined
def _soft_quanta(scratch: Scratch, count: int, kept: int, bit: int) -> int:
    """The cost of the soft occurrences that the victim `bit` would end, beside the `kept` deletions."""
    total, tested, victim = np.int32(0), u32(kept | bit), u32(bit)
    for at in range(count):
        ends = u32(scratch.marks[at] & tested) == victim
        total = np.int32(total + np.int32(scratch.quanta[at] * ends))
    return int(total)


@inlined
def _price_hard(batch: Batch, state: State, costs: Costs, scratch: Scratch, basket: int) -> None:
    """Fill `hard` and `own`, likewise."""
    hard, deleted, strictness = batch.hard, state.deleted[basket], 0.0
    for at in range(hard.offsets[basket], hard.offsets[basket + 1]):
        index, ended = u32(hard.patterns[at]), i64(hard.marks[at]) & deleted != 0
        limit, relief = costs.hard[index], batch.sign[index] * hard.utility[at]
        gap, unfairness = state.hard[index] + relief * ended, 0.0
        cost = (_ramp(gap - relief, limit.reach) - _ramp(gap, limit.reach)) * costs.hard_weights[at]
        for column in range(costs.traits.shape[1]):
            trait = costs.traits[u64(at), column]
            unfairness += trait * (costs.imbalance[index, column] + (0.5 - ended) * trait)
        scratch.hard[at - hard.offsets[basket]] = (
            limit.thrift + cost * limit.price + limit.strictness * unfairness
        )
        strictness = max(strictness, limit.strictness)
    for victim in range(batch.offsets[basket + 1] - batch.offsets[basket]):
        at = u64(batch.offsets[basket] + victim)
        slant = costs.slant[u64(costs.items[at])] + (0.5 - (deleted >> victim & 1)) * costs.quantities[at]
        scratch.own[victim] = costs.deletion + strictness * costs.quantities[at] * slant


@inlined
def _improved(batch: Batch, scratch: Scratch, basket: int, soft: tuple[int, float], deleted: int) -> int:
    """The cheapest deletions that differ from these by one undone, one made, or both."""
    first, victims = batch.offsets[basket], batch.offsets[basket + 1] - batch.offsets[basket]
    hard, (count, quantum) = batch.hard, soft
    best, least, untried, undone = deleted, -_NOTHING, deleted, 0
    while True:
        kept, change = deleted ^ undone, 0.0
        if undone:
            change = -scratch.own[trailing_zeros(undone)] - quantum * _soft_quanta(
                scratch, count, kept, undone
            )
        for victim in range(victims):
            scratch.extra[victim] = scratch.own[victim]
        for at in range(hard.offsets[basket], hard.offsets[basket + 1]):
            marks, cost = i64(hard.marks[at]), scratch.hard[at - hard.offsets[basket]]
            if not marks & kept:
                change -= cost if marks & undone else 0.0
                while marks:
                    scratch.extra[trailing_zeros(marks)] += cost
                    marks &= marks - 1
        if change < least:
            best, least = kept, change
        for victim in range(victims):
            if batch.deletable[first + victim] and not deleted >> victim & 1:
                cost = (
                    change + scratch.extra[victim] + quantum * _soft_quanta(scratch, count, kept, 1 << victim)
                )
                if cost < least:
                    best, least = kept | 1 << victim, cost
        if not untried:
            return best
        undone = untried & -untried
        untried ^= undone


@inlined
def _fetch(batch: Batch, costs: Costs, basket: int, later: int) -> None:
    """Baskets come in random order, so each would start with a wait for memory."""
    soft, hard, first = batch.soft, batch.hard, batch.offsets[basket]
    for offsets in (soft.offsets, hard.offsets, batch.offsets):
        prefetch(offsets, later)
    start = soft.offsets[basket]
    for at in range(start, min(soft.offsets[basket + 1], start + 2 * LANES), _PER_CACHE_LINE):
        prefetch(soft.patterns, at)
        prefetch(soft.marks, at)
        prefetch(soft.utility, at)
        prefetch(costs.soft_weights, at)
    at = hard.offsets[basket]
    prefetch(hard.patterns, at)
    prefetch(hard.marks, at)
    prefetch(hard.utility, at)
    prefetch(costs.hard_weights, at)
    prefetch(costs.traits[at], 0)
    prefetch(costs.traits[at], costs.traits.shape[1] - 1)
    prefetch(costs.items, first)
    prefetch(costs.quantities, first)


@bare_kernel
def sweep(batch: Batch, state: State, costs: Costs, scratch: Scratch, order: Int64s, stop: Int64s) -> None:
    """Visit the baskets in this order. `state` and the sums in `costs` follow every change, and no cut is made."""
    hard = batch.hard
    for turn, basket in enumerate(order):
        if atomic_load(stop, 0):
            return
        if turn + 2 < len(order):
            _fetch(batch, costs, order[turn + 1], order[turn + 2])
        soft = _price_soft(batch, state, costs, scratch, basket)
        _price_hard(batch, state, costs, scratch, basket)
        before = deleted = state.deleted[basket]
        for _ in range(tuned.CHANGES_PER_VISIT):
            deleted, tried = _improved(batch, scratch, basket, soft, deleted), deleted
            if deleted == tried:
                break
        if deleted != before:
            set_edits(batch, state, basket, state.cuts, batch.offsets[basket], deleted)
            for at in range(batch.offsets[basket], batch.offsets[basket + 1]):
                victim = at - batch.offsets[basket]
                goes = (deleted >> victim & 1) - (before >> victim & 1)
                costs.slant[costs.items[at]] += goes * costs.quantities[at]
            for at in range(hard.offsets[basket], hard.offsets[basket + 1]):
                ends = (i64(hard.marks[at]) & deleted != 0) - (i64(hard.marks[at]) & before != 0)
                for column in range(costs.traits.shape[1] if ends else 0):
                    costs.imbalance[hard.patterns[at], column] += ends * costs.traits[at, column]


@bare_kernel
def give_back(batch: Batch, state: State, largest: Int64s, order: Int64s) -> None:
    """Undo deletions while each hard limit has room for its `largest` occurrence.

    To ask for room for just the one in hand would give back the small ones, and slant the sample.
    """
    hard = batch.hard
    for basket in order:
        untried = state.deleted[basket]
        while untried:
            bit, deleted, needed = untried & -untried, state.deleted[basket], False
            untried ^= bit
            for at in range(hard.offsets[basket], hard.offsets[basket + 1]):
                relief = batch.sign[hard.patterns[at]] * hard.utility[at]
                if i64(hard.marks[at]) & deleted == bit and relief > 0:
                    needed |= state.hard[hard.patterns[at]] + largest[hard.patterns[at]] > 0
            if not needed:
                set_edits(batch, state, basket, state.cuts, batch.offsets[basket], deleted ^ bit)
