"""One sweep of simulated annealing over the moves."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences.accounts import (
    COST,
    MARGIN,
    SCALE,
    WEIGHT,
    Books,
    Climate,
    Mirror,
    Model,
    cost_at,
    estimate,
    switch,
)
from ppum_sql.hiding.sequences.moves import scramble
from ppum_sql.kernels import atomic_load, bare_inner, bare_kernel, inlined
from ppum_sql.mining.sequences.casts import i64, u32
from ppum_sql.model.arrays import Floats, Int64s

_RIVALS, _NEIGHBOURS, _REDRAWS = 3, 6, 4
_LONGEST_SLEEP = 12
_FREE_LEVELS = 0.2
_DEAREST = 2.0


class Proposals(NamedTuple):
    """Where one chain's candidates come from."""

    steps: Floats  # by move: how many levels above 0 it has
    rivals: Int64s  # secret s has the moves `rivals[starts[s]:starts[s + 1]]`
    starts: Int64s
    wake: Int64s  # by move: the sweep before which it is too dear to try again
    draws: Int64s  # shape (1,): the state of the random numbers


@inlined
def _random(proposals: Proposals) -> float:
    """Uniform, strictly between 0 and 1."""
    proposals.draws[0] += 1
    return ((scramble(proposals.draws[0]) >> 12) + 0.5) / 2.0**51


@inlined
def _noise(proposals: Proposals, temperature: float) -> float:
    """Gumbel noise: the least of several costs plus this is a draw from their Boltzmann distribution."""
    return temperature * math.log(-math.log(_random(proposals)))


@inlined
def _temperature(model: Model, books: Books, climate: Climate, move: int) -> float:
    """In proportion to the secret's price, so that many cheap moves are weighed as finely as a few dear ones."""
    return float(climate.heat * min(books.accounts[model.moves.secret[move], WEIGHT], _DEAREST))


@inlined
def _level(model: Model, books: Books, proposals: Proposals, move: int) -> float:
    """A level for a move that is off: mostly the least that hides its secret."""
    steps = proposals.steps[move]
    if steps == 1:
        return 1.0
    needed = books.accounts[model.moves.secret[move], MARGIN] / model.moves.gains[move]
    if needed <= 0 or _random(proposals) < _FREE_LEVELS:
        needed = 2 * _random(proposals)
    return float(min(max(np.ceil(needed * steps - 1e-6), 1.0) / steps, 1.0))


@inlined
def _rival(books: Books, proposals: Proposals, secret: int, sweep: int) -> int:
    """One of the secret's moves, preferably one that is off and nearly awake."""
    first, size, move = proposals.starts[secret], proposals.starts[secret + 1] - proposals.starts[secret], 0
    for _ in range(_REDRAWS):
        move = proposals.rivals[first + int(_random(proposals) * size)]
        if proposals.wake[move] <= sweep + 2 and books.levels[move] == 0:
            break
    return move


@bare_inner
def _replace(
    model: Model, books: Books, mirror: Mirror, proposals: Proposals, climate: Climate, move: int
) -> None:
    """Switch a move off, then draw among nothing, itself, its sequence's moves and its secret's."""
    temperature = _temperature(model, books, climate, move)
    old_level, sequence = books.levels[move], model.moves.sequence[move]
    again = _noise(proposals, temperature) - switch(model, books, mirror, climate, move, 0.0)
    nothing = _noise(proposals, temperature)
    chosen, level, luck, least = i64(-1), 0.0, 0.0, min(again, nothing)
    first, size = model.starts[sequence], model.starts[sequence + 1] - model.starts[sequence]
    turn = int(_random(proposals) * size)
    for attempt in range(-_RIVALS, min(size, _NEIGHBOURS)):
        if attempt < 0:
            other = _rival(books, proposals, model.moves.secret[move], climate.sweep)
        else:
            other = first + (turn + attempt) % size
        if books.levels[other] == 0 and (other != move or proposals.steps[move] > 1):
            proposed, noise = _level(model, books, proposals, other), _noise(proposals, temperature)
            cost = estimate(model, books, climate, other, proposed) + noise
            if cost < least:
                chosen, level, luck, least = other, proposed, noise, cost
    if chosen >= 0:
        if switch(model, books, mirror, climate, chosen, level) + luck < min(again, nothing):
            return
        switch(model, books, mirror, climate, chosen, 0.0)
    if again < nothing:
        switch(model, books, mirror, climate, move, old_level)


@bare_inner
def _add(
    model: Model, books: Books, mirror: Mirror, proposals: Proposals, climate: Climate, move: int
) -> None:
    """Perhaps switch a move on. One that costs more than its secret's price sleeps for a while."""
    temperature = _temperature(model, books, climate, move)
    level, allowed = (
        _level(model, books, proposals, move),
        _noise(proposals, temperature) - _noise(proposals, temperature),
    )
    cost = estimate(model, books, climate, move, level)
    if cost < allowed:
        cost = switch(model, books, mirror, climate, move, level)
        if cost < allowed:
            return
        switch(model, books, mirror, climate, move, 0.0)
    if climate.kink < 1:
        account = books.accounts[model.moves.secret[move]]
        price = account[WEIGHT] * account[SCALE] * model.moves.gains[move] * level
        sleep = min(4 * max(cost, 0.0) / (price + 2 * temperature), _LONGEST_SLEEP)
        proposals.wake[move] = climate.sweep + int(sleep * (0.5 + _random(proposals)))


@bare_kernel
def sweep(
    model: Model,
    books: Books,
    mirror: Mirror,
    proposals: Proposals,
    climate: Climate,
    order: Int64s,
    stop: Int64s,
) -> None:
    """Price every account under this climate, then reconsider each move in `order`."""
    accounts = books.accounts
    for pattern in range(u32(len(accounts))):
        accounts[pattern, COST] = cost_at(
            accounts, pattern, accounts[pattern, MARGIN], model.constraints, climate
        )
    for move in order:
        if atomic_load(stop, 0):
            return
        if books.levels[move] > 0:
            _replace(model, books, mirror, proposals, climate, move)
        elif proposals.wake[move] <= climate.sweep:
            _add(model, books, mirror, proposals, climate, move)
