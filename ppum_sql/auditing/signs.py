"""The signs: each scores the secrets and their look-alikes alike, and says what a high score means."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ppum_sql.auditing import tuning
from ppum_sql.auditing.figures import Figures, supersets
from ppum_sql.auditing.holes import depth
from ppum_sql.auditing.standing import surely
from ppum_sql.model.arrays import Floats, PatternSet
from ppum_sql.model.audit import Sign, figure
from ppum_sql.model.kind import Kind, Measure, Shape


class Scores(NamedTuple):
    sign: Sign
    values: Floats
    least: float  # a lower score is nothing that a recipient would notice
    meaning: Callable[[int], str]  # of one pattern's score


def place_sign(kind: Kind) -> Sign:
    return Sign.UTILITY if kind.measure is Measure.UTILITY else Sign.SUPPORT


def scores(kind: Kind, patterns: PatternSet, high: PatternSet, found: Figures) -> Iterator[Scores]:
    """In the order of `Sign`."""
    support = patterns.support
    yield Scores(
        place_sign(kind), patterns.utility.astype(float), 1, lambda _: "it is just under the threshold"
    )
    if kind.measure is Measure.UTILITY:
        yield Scores(Sign.SUPPORT, surely(support), 1, lambda p: f"it is still in {support[p]:,} baskets")
    sign, least = Sign.CONFIDENCE, tuning.LEAST_CONFIDENCE
    sure = found.strength * surely(support) / np.maximum(support, 1)
    if kind.shape is Shape.SET:  # lifts run over orders of magnitude
        sign, least, sure = Sign.LIFT, np.log(tuning.LEAST_LIFT), np.log(np.maximum(sure, 1e-9))
    yield Scores(sign, sure, least, lambda p: f"it is still as high as {figure(found.strength[p])}")
    hole = "it is in {:,} baskets, where unrelated items would meet in {:,.0f}"
    deep = depth(support, found.expected)
    yield Scores(Sign.HOLE, deep, tuning.LEAST_HOLE, lambda p: hole.format(support[p], found.expected[p]))
    if found.shortfall is None:
        return
    short, less = found.shortfall, "its quantities are {:,.1f} standard errors too small"
    yield Scores(Sign.SHORTFALL, short, tuning.LEAST_SHORTFALL, lambda p: less.format(short[p]))
    count, stay = supersets(patterns, high), "{:,} itemsets that add one item to it are high"
    yield Scores(Sign.SUPERSETS, count.astype(float), tuning.LEAST_SUPERSETS, lambda p: stay.format(count[p]))
