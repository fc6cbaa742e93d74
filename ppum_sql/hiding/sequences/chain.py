"""One run of annealing, from no edits to a plan.

As it cools, the others' steps sharpen: at first every pattern resists a little, and at last only those
that can still be saved. Each constraint's price drifts until it is just met, and its kink ends up rigid.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences.accounts import MARGIN, SCALE, WEIGHT, Books, Climate, Mirror
from ppum_sql.hiding.sequences.annealing import Proposals, sweep
from ppum_sql.hiding.sequences.landscape import Landscape
from ppum_sql.hiding.sequences.matching import Matcher
from ppum_sql.hiding.sequences.moves import apply_moves
from ppum_sql.model.arrays import Int64s, offsets_of

_LAST_HEAT = 0.01
_FIRST_WIDTH, _LAST_WIDTH = 0.6, 0.3  # of the secrets' mean excess; of one sequence
_FIRST_TOLL, _LAST_TOLL = 0.03, 0.003
_CURVE = 0.3
_KINK_STARTS, _FIRST_KINK, _LAST_KINK = 0.7, 0.05, 100.0
_FIRST_PRICE, _PRICE_RANGE, _PRICE_DRIFT = 0.3, (1e-4, 1e5), 15.0
_FEWEST_SWEEPS = 25


class Schedule(NamedTuple):
    """A chain cools over `sweeps`, or sooner if it would read more than `reads` effects."""

    seed: tuple[int, int]
    heat: float
    sweeps: float
    reads: float


def _between(first: float, last: float, share: float) -> float:
    return float(first * (last / first) ** share)


def _open_books(land: Landscape) -> Books:
    accounts, values = np.ones((land.patterns.size, WEIGHT + 1)), land.model.held.values.astype(np.float64)
    accounts[:, MARGIN], accounts[:, SCALE] = land.margins, land.scales
    accounts[: land.model.constraints, WEIGHT] = _FIRST_PRICE
    kills = np.zeros(len(values), np.int32)
    return Books(
        np.zeros(len(land.steps)), kills, np.zeros_like(values), values, accounts, np.zeros(1, np.int64)
    )


def anneal(land: Landscape, schedule: Schedule, progress: list[float], stop: Int64s) -> Int64s:
    """The units that a chain ends at; they may just miss a ceiling. Each sweep adds its share to `progress`."""
    table, model, moves, fixed = land.table, land.model, land.model.moves, land.model.constraints
    random, books = np.random.default_rng(schedule.seed), _open_books(land)
    mirror = Mirror(
        table.having(table.units), table.units, Matcher.of(table, land.patterns), land.patterns, land.masks
    )
    rivals = np.argsort(moves.secret, kind="stable"), offsets_of(np.bincount(moves.secret))
    proposals = Proposals(land.steps, *rivals, np.zeros_like(moves.secret), random.integers(2**62, size=1))
    shuffled = np.argsort(random.permutation(len(table.offsets))[moves.sequence], kind="stable")
    orders, accounts = (shuffled, shuffled[::-1].copy(), np.arange(len(shuffled))), books.accounts
    needs = np.maximum(land.margins[:fixed] * land.scales[:fixed], 1)
    need = float(needs[land.scales[:fixed] > 0].mean())
    number, time = 0, 0.0
    while not stop[0]:
        accounts[fixed:, SCALE] = land.scales[fixed:] / _between(
            max(_FIRST_WIDTH * need, 1), _LAST_WIDTH, time
        )
        late = max(time - _KINK_STARTS, 0) / (1 - _KINK_STARTS)
        kink = _between(_FIRST_KINK, _LAST_KINK, late**2) if late else 0.0
        heat, toll = _between(schedule.heat, _LAST_HEAT, time), _between(_FIRST_TOLL, _LAST_TOLL, late)
        books.reads[0] = 0
        climate = Climate(number, heat, toll, _CURVE / need**0.5, kink)
        sweep(model, books, mirror, proposals, climate, orders[number % len(orders)], stop)
        if time == 1:
            break
        step = min(max(1 / schedule.sweeps, books.reads[0] / schedule.reads), 1 / _FEWEST_SWEEPS)
        strain = np.clip(accounts[:fixed, MARGIN] * accounts[:fixed, SCALE] / np.sqrt(needs), -1, 2)
        prices = accounts[:fixed, WEIGHT] * np.exp(_PRICE_DRIFT * step * strain)
        accounts[:fixed, WEIGHT] = np.clip(prices, *_PRICE_RANGE)
        number, time = number + 1, min(time + step, 1.0)
        progress[0] += step
    apply_moves(moves, books.levels, table.units, mirror.table.units, 0, len(books.levels))
    return mirror.table.units
