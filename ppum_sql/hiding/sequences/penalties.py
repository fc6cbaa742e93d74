"""What a set of strikes costs, kept exact as strikes are switched on and off.

    cost = sum of soft penalties + sum of hard penalties + removal * utility taken out
    soft penalty = 1/2 - x / (2 + 2|x|),     x = margin * scale
    hard penalty = price * x * (1 + curve * x), and late in a chain a kink at x = 0

A soft penalty is a smooth step from 0 to 1 as one of the others falls through the threshold. The *hard*
patterns are the secrets and the protected ones, for which x > 0 means that the limit is missed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences import tuning as tuned
from ppum_sql.hiding.sequences.matching import Matcher, SortedLines, open_sequence, worth
from ppum_sql.hiding.sequences.strikes import Strikes, apply_strikes
from ppum_sql.hiding.sequences.tree import Occurrences
from ppum_sql.kernels import bare_inner, i64, inlined, u32, u64
from ppum_sql.model.arrays import Bools, Floats, Int32s, Int64s, PatternSet, Records

_PATTERN = np.dtype([("margin", "f8"), ("cost", "f8"), ("scale", "f8"), ("weight", "f8")])
"""`margin` is how far the pattern's total lies above its threshold or ceiling, and `cost` its penalty there.
`weight` is a hard pattern's price, and otherwise 1."""


class Objective(NamedTuple):
    """What every chain reads. The first `n_hard` patterns are the hard ones."""

    strikes: Strikes
    found: Occurrences
    n_hard: int
    removed: Floats  # by strike: what it removes, relative to the mean
    repeating: Bools  # by sequence: whether some item of a secret has several lines in it


class Scratch(NamedTuple):
    """What one chain needs to match patterns afresh. The table's units equal `original` between uses."""

    table: SortedLines
    original: Int64s
    matcher: Matcher
    patterns: PatternSet
    masks: Int64s  # by occurrence: the bits of its pattern's items, as in `Strikes.masks`


class State(NamedTuple):
    """One chain's plan. All of it agrees with `levels`."""

    levels: Floats  # by strike, from 0 (off) to 1 (made in full)
    kills: Int32s  # by occurrence: how many of the strikes would each end it alone
    lowered: Floats  # by occurrence: the sum of what the others would each take alone
    worth: Floats  # by occurrence: what is truly left
    patterns: Records  # of `_PATTERN`
    steps: Int64s  # shape (1,): the work done

    @classmethod
    def untouched(cls, objective: Objective, margins: Floats, scales: Floats) -> State:
        patterns, worth = np.ones(len(margins), _PATTERN), objective.found.values.astype(np.float64)
        patterns["margin"], patterns["scale"] = margins, scales
        patterns["weight"][: objective.n_hard] = tuned.FIRST_PRICE
        levels, kills = np.zeros(len(objective.removed)), np.zeros(len(worth), np.int32)
        return cls(levels, kills, np.zeros_like(worth), worth, patterns, np.zeros(1, np.int64))


class Prices(NamedTuple):
    """The settings of one sweep."""

    sweep: int
    heat: float
    removal: float  # the cost of a strike that removes the mean amount
    curve: float
    kink: float  # how far a hard pattern's price jumps where it is met, as a multiple of that price


@inlined
def cost_at(objective: Objective, state: State, prices: Prices, pattern: int, margin: float) -> float:
    """The pattern's penalty if it had this margin. Far on the safe side, a hard penalty stays at its least."""
    x, weight = margin * state.patterns[pattern].scale, state.patterns[pattern].weight
    if pattern >= objective.n_hard:
        return float(weight * (0.5 - 0.5 * x / (1.0 + abs(x))))
    if x > 0:
        kink = prices.kink * (weight + tuned.NUDGE) * (x + tuned.NUDGE)
        return float(weight * x * (1.0 + prices.curve * x) + kink)
    slope = max(1.0 - prices.kink, 0.0)
    x = max(x, -0.5 * slope / prices.curve)
    return float(weight * x * (slope + prices.curve * x))


@inlined
def estimate(objective: Objective, state: State, prices: Prices, strike: int, level: float) -> float:
    """The cost of switching a strike on. It is exact unless the sequence is repeating."""
    strikes, total = objective.strikes, level * prices.removal * objective.removed[strike]
    state.steps[0] += strikes.effects[strike + 1] - strikes.effects[strike] + tuned.STEPS_PER_MOVE
    for effect in range(u64(strikes.effects[strike]), u64(strikes.effects[strike + 1])):
        at, amount = u32(strikes.occurrences[effect]), strikes.amounts[effect]
        pattern, left = u32(objective.found.patterns[at]), state.worth[at]
        loss = left if amount == np.inf or left == 0 else level * amount
        total += cost_at(objective, state, prices, pattern, state.patterns[pattern].margin - loss)
        total -= state.patterns[pattern].cost
    return float(total)


@inlined
def _set_worth(objective: Objective, state: State, prices: Prices, at: int, left: float) -> float:
    """Set what is left of an occurrence, and return the change in cost."""
    pattern = u32(objective.found.patterns[at])
    entry = state.patterns[pattern]
    margin, before = entry.margin + left - state.worth[at], entry.cost
    entry.margin, state.worth[at] = margin, left
    entry.cost = cost_at(objective, state, prices, pattern, margin)
    return float(entry.cost - before)


@bare_inner
def _rematch(objective: Objective, state: State, scratch: Scratch, prices: Prices, strike: int) -> float:
    """Correct the occurrences that share items with the strike, where strikes or a part of one may interact.

    Two strikes can each leave one match of a pattern, and end both together.
    """
    strikes, found, units = objective.strikes, objective.found, scratch.table.units
    sequence, own = strikes.sequence[strike], strikes.masks[strike]
    first_strike, last_strike = strikes.starts[sequence], strikes.starts[sequence + 1]
    once = twice = 0
    for other in range(first_strike, last_strike):
        level = state.levels[other]
        if level > 0:
            twice |= strikes.masks[other] & (once if level == 1 else -1)
            once |= strikes.masks[other]
    apply_strikes(strikes, state.levels, scratch.original, units, first_strike, last_strike)
    open_sequence(scratch.table, scratch.matcher, sequence)
    total, first, stop = 0.0, found.offsets[sequence], found.offsets[sequence + 1]
    state.steps[0] += (stop - first) // 2 + tuned.STEPS_PER_MOVE
    for at in range(u32(first), u32(stop)):
        if scratch.masks[at] & own and state.kills[at] == 0:
            left, edited = found.values[at] - state.lowered[at], scratch.masks[at] & once
            if edited & (twice | (edited - 1)):  # one item edited twice, or two items
                left = worth(scratch.table, scratch.matcher, scratch.patterns, i64(found.patterns[at]))
                state.steps[0] += tuned.STEPS_PER_MATCH
            if left != state.worth[at]:
                total += _set_worth(objective, state, prices, at, left)
    for other in range(first_strike, last_strike):
        for edit in range(strikes.edits[other], strikes.edits[other + 1] if state.levels[other] > 0 else 0):
            units[strikes.lines[edit]] = scratch.original[strikes.lines[edit]]
    return total


@bare_inner
def switch(
    objective: Objective, state: State, scratch: Scratch, prices: Prices, strike: int, level: float
) -> float:
    """Switch a strike on to a level, or off with level 0, and return the exact change in cost."""
    strikes, change, sequence = (
        objective.strikes,
        level - state.levels[strike],
        objective.strikes.sequence[strike],
    )
    total, sign = change * prices.removal * objective.removed[strike], 1 if change > 0 else -1
    state.levels[strike] = level
    state.steps[0] += 2 * (strikes.effects[strike + 1] - strikes.effects[strike]) + tuned.STEPS_PER_MOVE
    for effect in range(u64(strikes.effects[strike]), u64(strikes.effects[strike + 1])):
        at, amount = u32(strikes.occurrences[effect]), strikes.amounts[effect]
        if amount == np.inf:
            state.kills[at] += sign
        else:
            state.lowered[at] += change * amount
        left = 0.0 if state.kills[at] else objective.found.values[at] - state.lowered[at]
        total += _set_worth(objective, state, prices, at, left)
    if objective.repeating[sequence]:
        tangled = abs(change) < 1
        for other in range(strikes.starts[sequence], strikes.starts[sequence + 1]):
            tangled |= other != strike and state.levels[other] > 0
        if tangled:
            total += _rematch(objective, state, scratch, prices, strike)
    return float(total)
