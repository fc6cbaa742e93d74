"""Sweeps of local search under penalties that sharpen, until the hard itemsets are met exactly."""

from __future__ import annotations

from typing import NamedTuple

from ppum_sql.hiding.itemsets.board import Board, State
from ppum_sql.hiding.itemsets.descent import Bench, Prices, Singles, visit
from ppum_sql.kernels import atomic_load, bare_kernel
from ppum_sql.model.arrays import Floats, Int64s

_SETTLING = 14
_POLISHING = 3
_WALL = 1e6


class Schedule(NamedTuple):
    """One run of the search."""

    baskets: Int64s  # those that may change, in the order of their visits
    sweeps: Floats  # shape (n, 3): the focus, the shift, and the hard margins as a multiple of `reach`
    warm: int  # how many sweeps at the start let no basket sleep
    soft: Singles  # `Prices.soft`
    removal: float
    stride: float  # `Prices.stride` at a focus of 1


class Pressure(NamedTuple):
    """How firmly each hard itemset is held. It carries over from one run to the next."""

    price: Floats  # the slope of its penalty at a gap of 0
    reach: Floats  # the scale of gap over which that slope doubles
    terms: Floats  # scratch for `Prices.hard`


@bare_kernel
def anneal(
    board: Board, state: State, bench: Bench, plan: Schedule, pressure: Pressure, stop: Int64s
) -> None:
    """Follow the schedule, then close the hard gaps, then give back whatever they do not need.

    After each sweep a hard itemset's price moves to its penalty's slope, as in the method of multipliers.
    Settling sweeps only raise prices, and halve the margins. Polishing sweeps put a wall at each hard limit.
    """
    planned, price, terms = len(plan.sweeps), pressure.price, pressure.terms
    sweep, margin = 0, 0.0
    while sweep < planned + _SETTLING + _POLISHING:
        unmet = False
        for itemset in range(len(price)):
            unmet |= state.hard[itemset] > 0
        if planned <= sweep < planned + _SETTLING and not unmet:
            sweep = planned + _SETTLING
        row, polishing = min(sweep, planned - 1), sweep - planned - _SETTLING + 1
        margin = plan.sweeps[row, 2] if sweep < planned else margin / 2
        for itemset in range(len(price)):
            width = margin * pressure.reach[itemset]
            terms[itemset, 0] = 0 if polishing > 0 else width
            terms[itemset, 1] = _WALL if polishing > 0 else 0
            terms[itemset, 2] = 0 if polishing > 0 else price[itemset] / (2 * width)
        focus = plan.sweeps[row, 0] * (1 << 3 * max(polishing, 0))
        prices = Prices(plan.soft, terms, focus, plan.sweeps[row, 1], plan.removal, plan.stride / focus)
        for basket in plan.baskets:
            if atomic_load(stop, 0):
                return
            if sweep < plan.warm or polishing == 1 or (polishing > 0 and unmet):
                bench.asleep[basket] = 0
            if bench.asleep[basket]:
                bench.asleep[basket] -= 1
            else:
                visit(board, state, prices, bench, basket)
        for itemset in range(len(price) if polishing <= 0 else 0):
            if sweep < planned:
                price[itemset] *= min(max(1 + state.hard[itemset] / terms[itemset, 0], 0.6), 1.7)
                price[itemset] = min(max(price[itemset], plan.removal / 8), _WALL)
            elif state.hard[itemset] > 0:
                price[itemset] *= 1.3
        sweep += 1
