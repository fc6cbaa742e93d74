"""Whether secrets stand out in one list of patterns, best score first. A tie counts as ahead."""

from __future__ import annotations

from math import exp, lgamma

import numpy as np

from ppum_sql.auditing import tuning
from ppum_sql.model.arrays import Bools, Floats, Int64s


def surely(counts: Int64s) -> Floats:
    """Counts, less what chance could have added. The square root of a count has a standard error of a half."""
    return np.square(np.maximum(np.sqrt(counts) - tuning.ERRORS / 2, 0))


def _reaching(scores: Floats, levels: Floats) -> Int64s:
    return len(scores) - np.sort(scores).searchsorted(levels)


def places(secrets: Floats, others: Floats) -> Int64s:
    """Each secret's place, from 1, among the others alone."""
    return 1 + _reaching(others, secrets)


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def log_chance(hits: int, top: int, secrets: int, length: int) -> float:
    """How likely a shuffled list has at least `hits` of its secrets in the first `top` places, or a little more.

    The terms of this hypergeometric tail fall by a ratio that only shrinks, so a geometric series bounds it.
    """
    rest = length - secrets - (top - hits)  # the others that are not in the top
    ratio = (secrets - hits) * (top - hits) / ((hits + 1) * (rest + 1))
    if ratio >= 1:
        return 0.0
    exactly = (
        _log_choose(secrets, hits) + _log_choose(length - secrets, top - hits) - _log_choose(length, top)
    )
    return exactly - float(np.log1p(-ratio))


def crowding(secrets: Floats, others: Floats, floor: float, chance: float = tuning.CHANCE) -> Bools:
    """The secrets in the top of the list that chance explains least, among tops that score above `floor`."""
    levels = np.unique(secrets[secrets > floor])
    hits = _reaching(secrets, levels)
    tops = hits + _reaching(others, levels)
    length = len(secrets) + len(others)
    options = [
        (log_chance(int(hit), int(top), len(secrets), length), level)
        for level, hit, top in zip(levels, hits, tops, strict=True)
        if hit >= tuning.HIT_RATE * top
    ]
    if not options or exp(min(options)[0]) > chance:
        return np.zeros(len(secrets), np.bool_)
    return secrets >= float(min(options)[1])


def alone(secrets: Floats, others: Floats, least: float) -> Bools:
    """The secrets that are far ahead of all but the very first of the others."""
    rival = np.sort(others)[-tuning.RIVAL :].min(initial=np.inf)
    return np.greater_equal(secrets, max(tuning.MARGIN * rival, least))


def by_place(secrets: Floats, others: Floats, cover: int) -> Bools:
    """Cover draws a place at random, so that some secrets come first by chance; unless there is next to none."""
    drawn_among = others[: tuning.PLACES_PER_SECRET * len(secrets)]
    chance = 1.0 if cover * tuning.HIT_RATE < 1 else tuning.CHANCE
    return crowding(secrets, drawn_among, drawn_among.min(initial=np.inf), chance)


def by_score(secrets: Floats, others: Floats, least: float, listed: Bools) -> Bools:
    """Once one secret shows a sign clearly, a fainter one counts too, if it crowds the top with the rest.

    A secret that is not `listed` lies deeper than all its look-alikes, and is seen only if it stands alone.
    """
    out = alone(secrets, others, least)
    if (secrets >= least).any():
        out[listed] |= crowding(secrets[listed], others, 0.0)
    return out
