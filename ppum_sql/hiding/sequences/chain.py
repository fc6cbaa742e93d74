"""Runs of annealing, each from no edits to a plan.

As a chain cools, the soft penalties sharpen: at first every pattern resists a little, and at last only those
that can still be saved. Each hard pattern's price drifts until it is just met, and its kink ends up rigid.
"""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.sequences import tuning as tuned
from ppum_sql.hiding.sequences.batch import Batch
from ppum_sql.hiding.sequences.matching import Matcher
from ppum_sql.hiding.sequences.penalties import Prices, Scratch, State
from ppum_sql.hiding.sequences.strikes import apply_strikes
from ppum_sql.hiding.sequences.sweep import Proposals, sweep
from ppum_sql.kernels import run_tasks
from ppum_sql.model.arrays import Int64s, grouped
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage


def _between(first: float, last: float, share: float) -> float:
    return float(first * (last / first) ** share)


def search(batch: Batch, tuning: Tuning) -> list[Int64s]:
    """The units that each chain ends at, on any number of cores. They may just miss a ceiling."""
    table, objective = batch.table, batch.objective
    strikes, n_hard = objective.strikes, objective.n_hard
    if not len(strikes.secret):
        return []
    heats = tuned.HEATS[: tuned.LARGE_CHAINS] if len(strikes.occurrences) > tuned.LARGE else tuned.HEATS
    sweeps = tuning.effort * min(tuned.SWEEPS, tuned.SWEEPS_PER_MOVE * len(strikes.secret))
    budget, times = tuning.effort * tuned.STEPS / len(heats), [0.0] * len(heats)
    needs = np.maximum(batch.margins[:n_hard] * batch.scales[:n_hard], 1)  # in sequences
    need = float(needs[batch.scales[:n_hard] > 0].mean())

    def anneal(chain: int, stop: Int64s) -> Int64s:
        """Cool over `sweeps`, or sooner if that would exceed the budget. Time goes from 0 to 1."""
        random = np.random.default_rng((tuning.seed or 0, chain))
        state = State.untouched(objective, batch.margins, batch.scales)
        hard, soft = np.split(state.patterns, [n_hard])
        matcher = Matcher.of(table, batch.patterns)
        scratch = Scratch(table.having(table.units), table.units, matcher, batch.patterns, batch.masks)
        wake, draws = np.zeros_like(strikes.secret), random.integers(2**62, size=1)
        proposals = Proposals(batch.n_levels, *grouped(strikes.secret), wake, draws)
        shuffled = np.argsort(random.permutation(len(table.offsets))[strikes.sequence], kind="stable")
        orders, number = (shuffled, shuffled[::-1].copy(), np.arange(len(shuffled))), 0
        while not stop[0]:
            time = times[chain]
            late = max(time - tuned.KINK_STARTS, 0) / (1 - tuned.KINK_STARTS)
            blur = _between(max(tuned.FIRST_BLUR * need, 1), tuned.LAST_BLUR, time)
            soft["scale"], state.steps[0] = batch.scales[n_hard:] / blur, 0
            heat = _between(heats[chain], tuned.LAST_HEAT, time)
            removal = _between(tuned.FIRST_REMOVAL, tuned.LAST_REMOVAL, late)
            kink = _between(tuned.FIRST_KINK, tuned.LAST_KINK, late**2) if late else 0.0
            prices = Prices(number, heat, removal, tuned.CURVE / need**0.5, kink)
            sweep(objective, state, scratch, proposals, prices, orders[number % len(orders)], stop)
            if time == 1:
                break
            step = min(max(1 / sweeps, state.steps[0] / budget), 1 / tuned.FEWEST_SWEEPS)
            pull = np.clip(hard["margin"] * hard["scale"] / np.sqrt(needs), *tuned.PULL_RANGE)
            drifted = hard["weight"] * np.exp(tuned.PRICE_DRIFT * step * pull)
            hard["weight"] = np.clip(drifted, *tuned.PRICE_RANGE)
            number, times[chain] = number + 1, min(time + step, 1.0)
        apply_strikes(strikes, state.levels, table.units, scratch.table.units, 0, len(state.levels))
        return scratch.table.units

    with stage("Searching for better edits", len(heats)) as progress:
        return run_tasks(anneal, len(heats), tick=lambda: setattr(progress, "done", sum(times)))
