"""How an edit is picked: one sweep of simulated annealing over the strikes."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences import tuning as tuned
from ppum_sql.hiding.sequences.penalties import Objective, Prices, Scratch, State, cost_at, estimate, switch
from ppum_sql.hiding.sequences.strikes import scramble
from ppum_sql.kernels import atomic_load, bare_inner, bare_kernel, i64, inlined, u32
from ppum_sql.model.arrays import Floats, Int64s


class Proposals(NamedTuple):
    """Where one chain's candidates come from."""

    n_levels: Floats  # by strike: how many levels above 0 it has
    starts: Int64s
    rivals: Int64s  # secret s has the strikes `rivals[starts[s]:starts[s + 1]]`
    wake: Int64s  # by strike: the sweep before which it is too dear to try again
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
def _temperature(objective: Objective, state: State, prices: Prices, strike: int) -> float:
    """In proportion to the secret's price, so that many cheap strikes are weighed as finely as a few dear ones."""
    return float(prices.heat * min(state.patterns[objective.strikes.secret[strike]].weight, tuned.DEAREST))


@inlined
def _level(objective: Objective, state: State, proposals: Proposals, strike: int) -> float:
    """A level for a strike that is off: mostly the least that hides its secret."""
    n_levels = proposals.n_levels[strike]
    if n_levels == 1:
        return 1.0
    needed = state.patterns[objective.strikes.secret[strike]].margin / objective.strikes.gains[strike]
    if needed <= 0 or _random(proposals) < tuned.FREE_LEVELS:
        needed = 2 * _random(proposals)
    return float(min(max(np.ceil(needed * n_levels - 1e-6), 1.0) / n_levels, 1.0))


@inlined
def _rival(state: State, proposals: Proposals, secret: int, sweep: int) -> int:
    """One of the secret's strikes, preferably one that is off and nearly awake."""
    first, size, strike = proposals.starts[secret], proposals.starts[secret + 1] - proposals.starts[secret], 0
    for _ in range(tuned.REDRAWS):
        strike = proposals.rivals[first + int(_random(proposals) * size)]
        if proposals.wake[strike] <= sweep + tuned.NEARLY_AWAKE and state.levels[strike] == 0:
            break
    return strike


@bare_inner
def _replace(
    objective: Objective, state: State, scratch: Scratch, proposals: Proposals, prices: Prices, strike: int
) -> None:
    """Switch a strike off, then draw among nothing, itself, its sequence's strikes and its secret's."""
    temperature = _temperature(objective, state, prices, strike)
    old_level, sequence = state.levels[strike], objective.strikes.sequence[strike]
    again = _noise(proposals, temperature) - switch(objective, state, scratch, prices, strike, 0.0)
    nothing = _noise(proposals, temperature)
    chosen, level, luck, least = i64(-1), 0.0, 0.0, min(again, nothing)
    first = objective.strikes.starts[sequence]
    size = objective.strikes.starts[sequence + 1] - first
    turn = int(_random(proposals) * size)
    for attempt in range(-tuned.RIVALS, min(size, tuned.NEIGHBOURS)):
        if attempt < 0:
            other = _rival(state, proposals, objective.strikes.secret[strike], prices.sweep)
        else:
            other = first + (turn + attempt) % size
        if state.levels[other] == 0 and (other != strike or proposals.n_levels[strike] > 1):
            proposed, noise = _level(objective, state, proposals, other), _noise(proposals, temperature)
            cost = estimate(objective, state, prices, other, proposed) + noise
            if cost < least:
                chosen, level, luck, least = other, proposed, noise, cost
    if chosen >= 0:
        if switch(objective, state, scratch, prices, chosen, level) + luck < min(again, nothing):
            return
        switch(objective, state, scratch, prices, chosen, 0.0)
    if again < nothing:
        switch(objective, state, scratch, prices, strike, old_level)


@bare_inner
def _add(
    objective: Objective, state: State, scratch: Scratch, proposals: Proposals, prices: Prices, strike: int
) -> None:
    """Perhaps switch a strike on. One that costs more than its secret's price sleeps for a while."""
    temperature = _temperature(objective, state, prices, strike)
    level = _level(objective, state, proposals, strike)
    allowed = _noise(proposals, temperature) - _noise(proposals, temperature)
    cost = estimate(objective, state, prices, strike, level)
    if cost < allowed:
        cost = switch(objective, state, scratch, prices, strike, level)
        if cost < allowed:
            return
        switch(objective, state, scratch, prices, strike, 0.0)
    if prices.kink < 1:
        secret = state.patterns[objective.strikes.secret[strike]]
        price = secret.weight * secret.scale * objective.strikes.gains[strike] * level
        sleep = min(tuned.SLEEP_PER_PRICE * max(cost, 0.0) / (price + 2 * temperature), tuned.LONGEST_SLEEP)
        proposals.wake[strike] = prices.sweep + int(sleep * (0.5 + _random(proposals)))


@bare_kernel
def sweep(
    objective: Objective,
    state: State,
    scratch: Scratch,
    proposals: Proposals,
    prices: Prices,
    order: Int64s,
    stop: Int64s,
) -> None:
    """Price every pattern afresh, then reconsider each strike in `order`."""
    for pattern in range(u32(len(state.patterns))):
        entry = state.patterns[pattern]
        entry.cost = cost_at(objective, state, prices, pattern, entry.margin)
    for strike in order:
        if atomic_load(stop, 0):
            return
        if state.levels[strike] > 0:
            _replace(objective, state, scratch, proposals, prices, strike)
        elif proposals.wake[strike] <= prices.sweep:
            _add(objective, state, scratch, proposals, prices, strike)
