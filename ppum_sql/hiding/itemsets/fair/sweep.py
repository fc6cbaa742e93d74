"""Each basket in turn takes the deletions that cost least, where an unfair sample is a cost too."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import MAX_VICTIMS, Batch, State, set_edits
from ppum_sql.kernels import ZERO, atomic_load, bare_kernel, i64, inlined, trailing_zeros
from ppum_sql.model.arrays import Floats, Int64s, Records

SOFT = np.dtype([("scale", "f8"), ("weight", "f8"), ("usual", "f8")])
"""A soft itemset: 1 over its blur, what losing it costs, and its mean utility in a basket."""
HARD = np.dtype([("price", "f8"), ("reach", "f8"), ("usual", "f8"), ("strictness", "f8"), ("thrift", "f8")])
"""A hard limit: the price of a unit at a gap of 0, the gap that doubles this, its mean utility in a basket,
the price of its squared imbalance, and the cost of ending any one occurrence."""
_TERM = np.dtype([("marks", "i8"), ("cost", "f8")])
"""What it costs to delete any of the marked victims."""

_SLOTS = 1021  # a prime, so that sets of marks spread over the slots
_NOTHING = 1e-12  # a saving this small is rounding, and following it could go round in circles


class Costs(NamedTuple):
    soft: Records  # of `SOFT`
    hard: Records  # of `HARD`
    traits: NDArray[np.float32]  # shape (hard occurrences, traits)
    imbalance: Floats  # shape (hard limits, traits): the sum of the traits of the occurrences that have ended
    items: Int64s  # by victim
    quantities: Floats  # by victim: a trait, of which each item's deleted victims must be a fair sample
    slant: Floats  # by item: the sum of that trait over them
    sight: float  # how much is seen of the way in which an occurrence's utility differs from the usual
    deletion: float  # the cost of any one deletion


class Scratch(NamedTuple):
    """One chain's working space for a basket."""

    terms: Records  # of `_TERM`
    slots: Int64s  # by marks modulo `_SLOTS`: a term that may have those marks
    extra: Floats  # by victim: the cost of deleting it too

    @classmethod
    def of(cls, batch: Batch) -> Scratch:
        most = np.diff(batch.soft.offsets + batch.hard.offsets + batch.offsets).max()
        return cls(np.empty(most, _TERM), np.zeros(_SLOTS, np.int64), np.empty(MAX_VICTIMS))


@inlined
def _step(x: float) -> float:
    """A smooth step of height 1. Its long tails keep pulling an itemset up, well past the threshold."""
    return float(0.5 * x / np.sqrt(1 + x * x))


@inlined
def _ramp(gap: float, reach: float) -> float:
    """A penalty whose slope is 1 at a gap of 0, and 0 from `reach` under it."""
    over = max(gap + reach, 0.0)
    return over * over / (2 * reach)


@inlined
def _seen(utility: int, usual: float, sight: float) -> float:
    """The factor that turns an occurrence's true cost into the cost that the search is shown.

    An ordinary difference from the usual utility is mostly hidden. What lies past twice the usual is not.
    """
    ordinary = min(max(utility - usual, -abs(usual)), abs(usual))
    return 1 - (1 - sight) * ordinary / utility if utility else 0.0


@inlined
def _add(scratch: Scratch, count: int, marks: int, cost: float) -> int:
    """Add a cost to the term with these marks, or to a new one. Returns the count of terms."""
    term = scratch.slots[marks % _SLOTS]
    if term < count and scratch.terms[term].marks == marks:
        scratch.terms[term].cost += cost
        return count
    scratch.slots[marks % _SLOTS] = count
    scratch.terms[count].marks, scratch.terms[count].cost = marks, cost
    return count + 1


@inlined
def _price(batch: Batch, state: State, costs: Costs, scratch: Scratch, basket: int) -> int:
    """List what ending each of the basket's occurrences costs, while all other baskets stay as they are."""
    soft, hard, deleted, count = batch.soft, batch.hard, state.deleted[basket], ZERO
    for at in range(soft.offsets[basket], soft.offsets[basket + 1]):
        marks, utility, other = i64(soft.marks[at]), soft.utility[at], costs.soft[soft.patterns[at]]
        gap = state.soft[soft.patterns[at]] - (utility if marks & deleted else 0)
        cost = _step((gap + utility) * other.scale) - _step(gap * other.scale)
        count = _add(scratch, count, marks, other.weight * cost * _seen(utility, other.usual, costs.sight))
    strictness = 0.0
    for at in range(hard.offsets[basket], hard.offsets[basket + 1]):
        marks, index = i64(hard.marks[at]), hard.patterns[at]
        limit, relief, ended = costs.hard[index], batch.sign[index] * hard.utility[at], marks & deleted != 0
        gap = state.hard[index] + relief * ended
        cost = _ramp(gap - relief, limit.reach) - _ramp(gap, limit.reach)
        cost = limit.thrift + cost * limit.price * _seen(hard.utility[at], limit.usual, costs.sight)
        for column in range(costs.traits.shape[1]):
            trait = costs.traits[at, column]
            cost += limit.strictness * trait * (costs.imbalance[index, column] + (0.5 - ended) * trait)
        count, strictness = _add(scratch, count, marks, cost), max(strictness, limit.strictness)
    for victim in range(batch.offsets[basket + 1] - batch.offsets[basket]):
        at = batch.offsets[basket] + victim
        slant = costs.slant[costs.items[at]] + (0.5 - (deleted >> victim & 1)) * costs.quantities[at]
        count = _add(scratch, count, 1 << victim, strictness * costs.quantities[at] * slant)
    return count


@inlined
def _improved(batch: Batch, costs: Costs, scratch: Scratch, basket: int, count: int, deleted: int) -> int:
    """The cheapest deletions that differ from these by one undone, one made, or both."""
    first, victims = batch.offsets[basket], batch.offsets[basket + 1] - batch.offsets[basket]
    best, least, untried, undone = deleted, -_NOTHING, deleted, 0
    while True:
        kept, change = deleted ^ undone, -costs.deletion if undone else 0.0
        for victim in range(victims):
            scratch.extra[victim] = costs.deletion
        for term in range(count):
            marks, cost = scratch.terms[term].marks, scratch.terms[term].cost
            if not marks & kept:
                change -= cost if marks & undone else 0.0
                while marks:
                    scratch.extra[trailing_zeros(marks)] += cost
                    marks &= marks - 1
        if change < least:
            best, least = kept, change
        for victim in range(victims):
            free = batch.deletable[first + victim] and not deleted >> victim & 1
            if free and change + scratch.extra[victim] < least:
                best, least = kept | 1 << victim, change + scratch.extra[victim]
        if not untried:
            return best
        undone = untried & -untried
        untried ^= undone


@bare_kernel
def sweep(batch: Batch, state: State, costs: Costs, scratch: Scratch, order: Int64s, stop: Int64s) -> None:
    """Visit the baskets in this order. `state` and the sums in `costs` follow every change, and no cut is made."""
    hard = batch.hard
    for basket in order:
        if atomic_load(stop, 0):
            return
        count = _price(batch, state, costs, scratch, basket)
        before = deleted = state.deleted[basket]
        for _ in range(tuned.CHANGES_PER_VISIT):
            deleted, tried = _improved(batch, costs, scratch, basket, count, deleted), deleted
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
