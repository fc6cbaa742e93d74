"""Finding the k best patterns by lowering a floor until k of them reach it.

A depth-first search from a low floor can drown in one dense subtree before its threshold has risen. So each
floor aims at a few times more patterns than the last, and one that proves far dearer is given up for a
higher one. That is decided by total steps, and charged at a fixed amount, so the outcome always repeats.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from ppum_sql.errors import BudgetError
from ppum_sql.mining.meter import Meter
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.budget import STEPS_PER_ROW

_GROWTH = 12  # times as many patterns from each floor as from the last, so that the last floor costs the most
_OVERSHOOT = 1.2  # aim past k, since falling just short costs a whole search more
_NARROWEST, _WIDEST = 0.005, 0.8  # log(floor / next floor): always move, and never to much less than a half
_MOST_WIDENING, _BLIND_WIDENING = 2, 1.5  # of a stride, with and without a trend in the counts to go by
_STEP_GROWTH, _STEPS_PER_PATTERN = (
    5,
    1500,
)  # a floor dearer than so many times the last, plus this, has exploded
_SPARE_STEPS = 10_000_000  # too cheap to be worth giving up


def _attempt(
    run: Callable[[Meter], PatternSet], total: Meter, floor: int, allowance: int
) -> PatternSet | None:
    """The answer from this floor, or None if it takes more steps than the allowance."""
    budget = total.query.budget
    allowance = min(allowance, total.max_steps - total.steps + 1)
    own = Meter(replace(total.query, threshold=floor, budget=replace(budget, steps=allowance)), 0)
    try:
        found = run(own)
    except BudgetError:
        if own.patterns > budget.patterns:
            raise
        total.charge(allowance)
        return None
    total.charge(own.steps)
    return found


def best_of(run: Callable[[Meter], PatternSet], total: Meter, k: int, highest: int) -> PatternSet:
    """Answer the meter's query, given that no utility exceeds `highest`. `run` answers any meter's query."""
    least, floor, count, stride = total.query.threshold, max(highest, 1), 0, _WIDEST
    allowance = _SPARE_STEPS + STEPS_PER_ROW * total.n_rows
    while True:
        lower, before = max(least, min(int(floor * math.exp(-stride)), floor - 1)), total.steps
        found = _attempt(run, total, lower, allowance)
        if found is None:
            stride, allowance = math.log(max(floor / lower, 1)) / 2, 2 * allowance
            continue
        if found.size >= k or lower == least:
            return found
        aim, stride = min(_GROWTH * found.size, _OVERSHOOT * k), math.log(floor / lower)
        if 0 < count < found.size:
            stride *= min(math.log(aim / found.size) / math.log(found.size / count), _MOST_WIDENING)
        else:
            stride *= _BLIND_WIDENING
        floor, count, stride = lower, found.size, min(max(stride, _NARROWEST), _WIDEST)
        allowance = _SPARE_STEPS + _STEP_GROWTH * (total.steps - before) + int(_STEPS_PER_PATTERN * aim)
