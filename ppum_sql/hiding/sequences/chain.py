"""Runs of annealing, each from no edits to a plan.

As a chain cools, the soft penalties sharpen: at first every pattern resists a little, and at last only those
that can still be saved. Each hard pattern's price drifts until it is just met, and its kink ends up rigid.

A large search is one chain, whose sequences are dealt to lanes. These work side by side, each on its own share of
the margins, and add up their changes several times in a sweep. The last sweeps have one lane.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences import tuning as tuned
from ppum_sql.hiding.sequences.batch import Batch
from ppum_sql.hiding.sequences.matching import Matcher
from ppum_sql.hiding.sequences.penalties import Objective, Prices, Scratch, State
from ppum_sql.hiding.sequences.strikes import apply_strikes
from ppum_sql.hiding.sequences.sweep import Proposals, sweep
from ppum_sql.kernels import run_tasks
from ppum_sql.model.arrays import Int64s, grouped
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage


def _between(first: float, last: float, share: float) -> float:
    return float(first * (last / first) ** share)


class _Lane(NamedTuple):
    """Some sequences' strikes, in each of the orders that the sweeps take by turns."""

    scratch: Scratch
    proposals: Proposals
    orders: tuple[Int64s, ...]


def _lanes(batch: Batch, count: int, random: np.random.Generator) -> list[_Lane]:
    """They share the arrays that are by strike or by line, of which each touches only its own."""
    table, strikes = batch.table, batch.objective.strikes
    edited, wake = table.having(table.units), np.zeros_like(strikes.secret)
    draws = random.integers(2**62, size=count)
    place, lanes = random.permutation(len(table.offsets))[strikes.sequence], []
    offsets, members = grouped(place % count, count)
    for lane, own in enumerate(np.split(members, offsets[1:-1])):
        scratch = Scratch(edited, table.units, Matcher.of(table, batch.patterns), batch.patterns, batch.masks)
        starts, rivals = grouped(strikes.secret[own])
        shuffled = own[np.argsort(place[own], kind="stable")]
        proposals = Proposals(batch.n_levels, starts, own[rivals], wake, draws[lane : lane + 1].copy())
        lanes.append(_Lane(scratch, proposals, (shuffled, shuffled[::-1].copy(), own)))
    return lanes


def _sweep_lanes(
    objective: Objective, state: State, lanes: list[_Lane], prices: Prices, stop: Int64s
) -> None:
    """Each lane gets a share of every margin, at the slope that the whole has. Else all would close one gap."""
    if len(lanes) == 1:
        scratch, proposals, orders = lanes[0]
        sweep(objective, state, scratch, proposals, prices, orders[prices.sweep % len(orders)], stop)
        return
    share, prices = state.patterns.copy(), prices._replace(curve=prices.curve * len(lanes))
    share["scale"][objective.n_hard :] *= len(lanes)
    share["weight"][objective.n_hard :] /= len(lanes)

    def stretch(number: int, index: int, stop: Int64s) -> State:
        scratch, proposals, orders = lanes[index]
        own = state._replace(patterns=share.copy(), steps=np.zeros(1, np.int64))
        order = np.array_split(orders[prices.sweep % len(orders)], tuned.STRETCHES)[number]
        sweep(objective, own, scratch, proposals, prices, order, stop)
        return own

    for number in range(tuned.STRETCHES):
        share["margin"] = state.patterns["margin"] / len(lanes)
        ends = run_tasks(partial(stretch, number), len(lanes))
        state.patterns["margin"] += sum(end.patterns["margin"] - share["margin"] for end in ends)
        state.steps[0] += sum(end.steps[0] for end in ends)


def search(batch: Batch, tuning: Tuning) -> list[Int64s]:
    """The units that each chain ends at, on any number of cores. They may just miss a ceiling."""
    table, objective = batch.table, batch.objective
    strikes, n_hard = objective.strikes, objective.n_hard
    if not len(strikes.secret):
        return []
    is_large = len(strikes.occurrences) > tuned.LARGE
    heats = tuned.HEATS[:1] if is_large else tuned.HEATS
    n_lanes = min(max(len(strikes.secret) // tuned.STRIKES_PER_LANE, 2), tuned.MOST_LANES) if is_large else 1
    sweeps = tuning.effort * min(tuned.SWEEPS, tuned.SWEEPS_PER_MOVE * len(strikes.secret))
    budget, times = tuning.effort * (tuned.LARGE_STEPS if is_large else tuned.STEPS), [0.0] * len(heats)
    needs = np.maximum(batch.margins[:n_hard] * batch.scales[:n_hard], 1)  # in sequences
    need = float(needs[batch.scales[:n_hard] > 0].mean())

    def anneal(chain: int, stop: Int64s) -> Int64s:
        """Cool over `sweeps`, or sooner if that would exceed the budget. Time goes from 0 to 1."""
        random = np.random.default_rng((tuning.seed or 0, chain))
        state = State.untouched(objective, batch.margins, batch.scales)
        hard, soft = np.split(state.patterns, [n_hard])
        lanes, number = _lanes(batch, n_lanes, random), 0
        while not stop[0]:
            time = times[chain]
            late = max(time - tuned.KINK_STARTS, 0) / (1 - tuned.KINK_STARTS)
            blur = _between(max(tuned.FIRST_BLUR * need, 1), tuned.LAST_BLUR, time)
            soft["scale"], state.steps[0] = batch.scales[n_hard:] / blur, 0
            heat = _between(heats[chain], tuned.LAST_HEAT, time)
            removal = _between(tuned.FIRST_REMOVAL, tuned.LAST_REMOVAL, late)
            kink = _between(tuned.FIRST_KINK, tuned.LAST_KINK, late**2) if late else 0.0
            prices = Prices(number, heat, removal, tuned.CURVE / need**0.5, kink)
            if time >= tuned.LANES_END and len(lanes) > 1:
                lanes = _lanes(batch, 1, random)
            _sweep_lanes(objective, state, lanes, prices, stop)
            if time == 1:
                break
            step = min(max(1 / sweeps, state.steps[0] / budget), 1 / tuned.FEWEST_SWEEPS)
            pull = np.clip(hard["margin"] * hard["scale"] / np.sqrt(needs), *tuned.PULL_RANGE)
            drifted = hard["weight"] * np.exp(tuned.PRICE_DRIFT * step * pull)
            hard["weight"] = np.clip(drifted, *tuned.PRICE_RANGE)
            number, times[chain] = number + 1, min(time + step, 1.0)
        units = table.units.copy()
        apply_strikes(strikes, state.levels, table.units, units, 0, len(state.levels))
        return units

    with stage("Searching for better edits", len(heats)) as progress:
        return run_tasks(anneal, len(heats), tick=lambda: setattr(progress, "done", sum(times)))
