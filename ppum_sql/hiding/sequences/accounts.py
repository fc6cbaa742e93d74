"""What a set of moves costs, kept exact as moves are switched on and off.

Each other pattern costs a smooth step from 0 to 1 around its threshold. A constraint, which is a secret's
ceiling or a required pattern's threshold, costs a price per unit by which it is missed, with a slight curve
that holds the pattern near it and a kink there that can be made rigid.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences.census import Holdings
from ppum_sql.hiding.sequences.matching import Matcher, Table, open_sequence, worth
from ppum_sql.hiding.sequences.moves import Moves, apply_moves
from ppum_sql.kernels import bare_inner, inlined
from ppum_sql.mining.sequences.casts import i64, u32, u64
from ppum_sql.model.arrays import Bools, Floats, Int32s, Int64s, PatternSet

MARGIN, COST, SCALE, WEIGHT = range(4)
"""The columns of `Books.accounts`."""

_READS_PER_MOVE, _READS_PER_MATCH = 25, 15
_NUDGE = 0.1  # makes the kink felt at any price and by any excess


class Model(NamedTuple):
    """What every chain reads. The first `constraints` patterns are the secrets and the required others."""

    moves: Moves
    held: Holdings
    constraints: int
    tolls: Floats  # by move: what it removes, relative to the mean
    starts: Int64s  # sequence s has the moves `starts[s]:starts[s + 1]`
    repeating: Bools  # by sequence: whether some item of a secret has several lines in it


class Mirror(NamedTuple):
    """What one chain needs to match patterns afresh. The table's units equal `original` between uses."""

    table: Table
    original: Int64s
    matcher: Matcher
    patterns: PatternSet
    masks: Int64s  # by holding: the bits of its pattern's items, as in `Moves.masks`


class Books(NamedTuple):
    """One chain's state, all of which agrees with `levels`.

    An account's MARGIN is how far the pattern's total lies above its threshold or ceiling, and SCALE turns
    that into the argument of its COST. WEIGHT is a constraint's price, and otherwise 1.
    """

    levels: Floats  # by move, from 0 (off) to 1 (made in full)
    kills: Int32s  # by holding: how many of the moves would each end it alone
    shaved: Floats  # by holding: the sum of what the others would each take alone
    worth: Floats  # by holding: what is truly left
    accounts: Floats  # shape (patterns, 4)
    reads: Int64s  # shape (1,): the work done


class Climate(NamedTuple):
    """The settings of one sweep."""

    sweep: int
    heat: float
    toll: float  # the cost of a move that removes the mean amount
    curve: float
    kink: float  # how far a constraint's price jumps where it is met, as a multiple of that price


@inlined
def cost_at(accounts: Floats, pattern: int, margin: float, constraints: int, climate: Climate) -> float:
    """The pattern's cost if it had this margin."""
    x, weight = margin * accounts[pattern, SCALE], accounts[pattern, WEIGHT]
    if pattern >= constraints:
        return float(weight * (0.5 - 0.5 * x / (1.0 + abs(x))))
    if x > 0:
        return float(weight * x * (1.0 + climate.curve * x) + climate.kink * (weight + _NUDGE) * (x + _NUDGE))
    slope = max(1.0 - climate.kink, 0.0)
    x = max(x, -0.5 * slope / climate.curve)
    return float(weight * x * (slope + climate.curve * x))


@inlined
def estimate(model: Model, books: Books, climate: Climate, move: int, level: float) -> float:
    """The cost of switching a move on. It is exact unless the sequence is repeating."""
    moves, accounts, total = model.moves, books.accounts, level * climate.toll * model.tolls[move]
    books.reads[0] += moves.effects[move + 1] - moves.effects[move] + _READS_PER_MOVE
    for effect in range(u64(moves.effects[move]), u64(moves.effects[move + 1])):
        pair, amount = u32(moves.pairs[effect]), moves.amounts[effect]
        pattern, left = u32(model.held.patterns[pair]), books.worth[pair]
        loss = left if amount == np.inf or left == 0 else level * amount
        total += cost_at(accounts, pattern, accounts[pattern, MARGIN] - loss, model.constraints, climate)
        total -= accounts[pattern, COST]
    return float(total)


@inlined
def _post(model: Model, books: Books, climate: Climate, pair: int, left: float) -> float:
    """Set what is left of a holding, and return the change in cost."""
    pattern, accounts = u32(model.held.patterns[pair]), books.accounts
    margin, before = accounts[pattern, MARGIN] + left - books.worth[pair], accounts[pattern, COST]
    accounts[pattern, MARGIN], books.worth[pair] = margin, left
    accounts[pattern, COST] = cost_at(accounts, pattern, margin, model.constraints, climate)
    return float(accounts[pattern, COST] - before)


@bare_inner
def _rematch(model: Model, books: Books, mirror: Mirror, climate: Climate, move: int) -> float:
    """Correct the holdings that share items with the move, where moves or a part of one may interact.

    Two moves can each leave one occurrence, and end both together.
    """
    moves, units, sequence = model.moves, mirror.table.units, model.moves.sequence[move]
    once = twice = 0
    for other in range(model.starts[sequence], model.starts[sequence + 1]):
        level = books.levels[other]
        if level > 0:
            twice |= moves.masks[other] & (once if level == 1 else -1)
            once |= moves.masks[other]
    apply_moves(
        moves, books.levels, mirror.original, units, model.starts[sequence], model.starts[sequence + 1]
    )
    open_sequence(mirror.table, mirror.matcher, sequence)
    total, first, stop, own = (
        0.0,
        model.held.offsets[sequence],
        model.held.offsets[sequence + 1],
        moves.masks[move],
    )
    books.reads[0] += (stop - first) // 2 + _READS_PER_MOVE
    for pair in range(u32(first), u32(stop)):
        if mirror.masks[pair] & own and books.kills[pair] == 0:
            left, edited = model.held.values[pair] - books.shaved[pair], mirror.masks[pair] & once
            if edited & (twice | (edited - 1)):
                left = worth(mirror.table, mirror.matcher, mirror.patterns, i64(model.held.patterns[pair]))
                books.reads[0] += _READS_PER_MATCH
            if left != books.worth[pair]:
                total += _post(model, books, climate, pair, left)
    for other in range(model.starts[sequence], model.starts[sequence + 1]):
        for edit in range(moves.edits[other], moves.edits[other + 1] if books.levels[other] > 0 else 0):
            units[moves.lines[edit]] = mirror.original[moves.lines[edit]]
    return total


@bare_inner
def switch(model: Model, books: Books, mirror: Mirror, climate: Climate, move: int, level: float) -> float:
    """Switch a move on to a level, or off with level 0, and return the exact change in cost."""
    moves, change, sequence = model.moves, level - books.levels[move], model.moves.sequence[move]
    total, sign, books.levels[move] = (
        change * climate.toll * model.tolls[move],
        1 if change > 0 else -1,
        level,
    )
    books.reads[0] += 2 * (moves.effects[move + 1] - moves.effects[move]) + _READS_PER_MOVE
    for effect in range(u64(moves.effects[move]), u64(moves.effects[move + 1])):
        pair, amount = u32(moves.pairs[effect]), moves.amounts[effect]
        if amount == np.inf:
            books.kills[pair] += sign
        else:
            books.shaved[pair] += change * amount
        left = 0.0 if books.kills[pair] else model.held.values[pair] - books.shaved[pair]
        total += _post(model, books, climate, pair, left)
    if model.repeating[sequence]:
        tangled = abs(change) < 1
        for other in range(model.starts[sequence], model.starts[sequence + 1]):
            tangled |= other != move and books.levels[other] > 0
        if tangled:
            total += _rematch(model, books, mirror, climate, move)
    return float(total)
