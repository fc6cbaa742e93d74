"""Choosing moves by simulated annealing, on a model that is exact unless an item repeats in a sequence.

In the model, a holding is gone if any chosen move kills it, and otherwise loses the sum of their amounts.
Each other pattern costs a smooth step from 0 to 1 around its threshold, which sharpens as the search cools:
at first every pattern resists a little, and at last only those that can still be saved. Each secret has a
price per unit of excess, which drifts until it is just hidden, and a kink at its ceiling that ends up rigid.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences.moves import Moves, scramble
from ppum_sql.kernels import atomic_load, bare_inner, bare_kernel
from ppum_sql.model.arrays import Bools, Floats, Int32s, Int64s

MARGIN, COST, SCALE, WEIGHT = range(4)
"""The columns of `State.accounts`."""

_RIVALS = 3
_NEIGHBOURS = 6
_LONGEST_SLEEP = 12


class Model(NamedTuple):
    """What the search reads. Patterns are the secrets, then the others."""

    moves: Moves
    patterns: Int32s  # by holding
    values: Floats  # by holding
    floor: float  # no holding is shaved below this
    steps: Floats  # by move: how many levels above 0 it has
    gains: Floats  # by move: what it takes from its own secret
    tolls: Floats  # by move: the price of what it removes
    starts: Int64s  # sequence s has the moves `starts[s]:starts[s + 1]`
    rivals: Int64s  # secret s has the moves `rivals[rival_starts[s]:rival_starts[s + 1]]`
    rival_starts: Int64s
    exclusive: bool  # whether two chosen moves must not share a line


class State(NamedTuple):
    """One chain. `kills`, `shaved`, `claimed` and the accounts always agree with `levels`.

    An account's MARGIN is how far the pattern's total lies above its threshold or ceiling, and SCALE turns
    that into the argument of its COST. WEIGHT is an other's importance, and a secret's price.
    """

    levels: Floats  # by move
    wake: Int64s  # by move: the sweep before which it is too dear to try again
    kills: Int32s  # by holding
    shaved: Floats  # by holding
    claimed: Bools  # by line
    accounts: Floats  # shape (patterns, 4)
    counters: Int64s  # random numbers drawn, and effects read


class Climate(NamedTuple):
    """The settings of one sweep."""

    sweep: int
    temperature: float
    stiffness: float  # the secrets' quadratic term
    kink: float  # how far a secret's price jumps at its ceiling, as a multiple of that price


@bare_inner
def _random(state: State) -> float:
    state.counters[0] += 1
    return (scramble(state.counters[0]) + 1.0) / 2.0**63


@bare_inner
def _cost(accounts: Floats, pattern: np.uint32, margin: float, secrets: int, climate: Climate) -> float:
    x, weight = margin * accounts[pattern, SCALE], accounts[pattern, WEIGHT]
    if pattern >= secrets:
        return float(weight * (0.5 - 0.5 * x / (1.0 + abs(x))))
    if x > 0:
        return float(weight * x * (1.0 + climate.kink + climate.stiffness * x))
    slope = max(1.0 - climate.kink, 0.0)
    x = max(x, -0.5 * slope / climate.stiffness)
    return float(weight * x * (slope + climate.stiffness * x))


@bare_inner
def _shift(model: Model, state: State, climate: Climate, move: int, change: float, commit: bool) -> float:
    """The cost of switching a move on to the level `change`, or off from `-change`; `commit` does it."""
    moves, accounts, secrets = model.moves, state.accounts, len(model.rival_starts) - 1
    total, sign = change * model.tolls[move], 1 if change > 0 else -1
    state.counters[1] += moves.effects[move + 1] - moves.effects[move] + 8
    for effect in range(np.uint64(moves.effects[move]), np.uint64(moves.effects[move + 1])):
        pair, amount = np.uint32(moves.pairs[effect]), moves.amounts[effect]
        kills, shaved = np.int64(state.kills[pair]), state.shaved[pair]
        old = 0.0 if kills else max(model.values[pair] - shaved, model.floor)
        if amount == np.inf:
            kills += sign
        else:
            shaved += change * amount
        new = 0.0 if kills else max(model.values[pair] - shaved, model.floor)
        pattern = np.uint32(model.patterns[pair])
        margin = accounts[pattern, MARGIN] + new - old
        cost = _cost(accounts, pattern, margin, secrets, climate)
        total += cost - accounts[pattern, COST]
        if commit:
            state.kills[pair], state.shaved[pair] = kills, shaved
            accounts[pattern, MARGIN], accounts[pattern, COST] = margin, cost
    if commit:
        state.levels[move] = max(change, 0.0)
        for edit in range(moves.edits[move], moves.edits[move + 1] if model.exclusive else 0):
            state.claimed[moves.lines[edit]] = change > 0
    return float(total)


@bare_inner
def _propose(model: Model, state: State, move: int) -> float:
    """A level for a move that is off: often the least that hides its secret. 0 if it cannot be made."""
    if state.levels[move] > 0:
        return 0.0
    for edit in range(model.moves.edits[move], model.moves.edits[move + 1] if model.exclusive else 0):
        if state.claimed[model.moves.lines[edit]]:
            return 0.0
    steps = model.steps[move]
    if steps == 1:
        return 1.0
    needed = state.accounts[model.moves.secret[move], MARGIN] / model.gains[move]
    if needed <= 0 or _random(state) < 0.2:
        needed = 2 * _random(state)
    return float(min(np.ceil(needed * steps - 1e-6) / steps, 1.0))


@bare_inner
def _noise(state: State, climate: Climate) -> float:
    """Gumbel noise: the least of several costs plus this is a draw from their Boltzmann distribution."""
    return climate.temperature * math.log(1e-300 - math.log(_random(state)))


@bare_inner
def _replace(model: Model, state: State, climate: Climate, move: int) -> None:
    """Switch a move off, then draw among nothing, itself, its sequence's moves and its secret's."""
    chosen, level = move, state.levels[move]
    least = _noise(state, climate) - _shift(model, state, climate, move, -level, True)
    nothing = _noise(state, climate)
    if nothing < least:
        chosen, least = -1, nothing
    sequence, secret = model.moves.sequence[move], model.moves.secret[move]
    first, size = model.starts[sequence], model.starts[sequence + 1] - model.starts[sequence]
    rivals, turn = model.rival_starts[secret + 1] - model.rival_starts[secret], int(_random(state) * size)
    for attempt in range(-_RIVALS, min(size, _NEIGHBOURS)):
        other = first + (turn + max(attempt, 0)) % size
        if attempt < 0:
            other = model.rivals[model.rival_starts[secret] + int(_random(state) * rivals) % rivals]
            for _ in range(4):
                if state.wake[other] > climate.sweep + 2 or state.levels[other] > 0:
                    other = model.rivals[model.rival_starts[secret] + int(_random(state) * rivals) % rivals]
        proposed = _propose(model, state, other)
        if proposed > 0 and (other != move or model.steps[move] > 1):
            cost = _shift(model, state, climate, other, proposed, False) + _noise(state, climate)
            if cost < least:
                chosen, level, least = other, proposed, cost
    if chosen >= 0:
        _shift(model, state, climate, chosen, level, True)


@bare_kernel
def sweep(model: Model, state: State, climate: Climate, order: Int64s, stop: Int64s) -> None:
    """Reconsider each move in `order`. One that costs several times its secret's price sleeps for a while."""
    accounts, secrets = state.accounts, len(model.rival_starts) - 1
    for pattern in range(len(accounts)):
        accounts[pattern, COST] = _cost(accounts, np.uint32(pattern), accounts[pattern, MARGIN], secrets, climate)
    for move in order:
        if atomic_load(stop, 0):
            return
        if state.levels[move] > 0:
            _replace(model, state, climate, move)
        elif state.wake[move] <= climate.sweep:
            level = _propose(model, state, move)
            if level > 0:
                cost = _shift(model, state, climate, move, level, False)
                secret = model.moves.secret[move]
                if cost + _noise(state, climate) < _noise(state, climate):
                    _shift(model, state, climate, move, level, True)
                elif climate.kink < 1:
                    price = accounts[secret, WEIGHT] * accounts[secret, SCALE] * model.gains[move] * level
                    sleep = 4 * cost / (price + 2 * climate.temperature + 1e-12)
                    state.wake[move] = climate.sweep + int(min(sleep, _LONGEST_SLEEP) * (0.5 + _random(state)))


@bare_kernel
def adopt(model: Model, state: State, climate: Climate, levels: Floats) -> None:
    """Bring the chain to these levels, switching moves off before switching others on."""
    for switching_on in range(2):
        for move in range(len(levels)):
            change = levels[move] if switching_on else -state.levels[move]
            if change != 0 and levels[move] != state.levels[move]:
                _shift(model, state, climate, move, change, True)
