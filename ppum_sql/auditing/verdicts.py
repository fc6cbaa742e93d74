"""From one set of baskets, a whole release or a part of it, to a verdict on each secret."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ppum_sql.auditing import standing, tuning
from ppum_sql.auditing.look_alikes import Sight
from ppum_sql.auditing.signs import place_sign, scores
from ppum_sql.model.arrays import Bools, PatternSet
from ppum_sql.model.audit import Limit, LookAlike, Sign

_STRENGTHS = (Sign.LIFT, Sign.CONFIDENCE)
_NAMES = {sign: f"its {sign}" for sign in Sign} | {Sign.HOLE: "a hole", Sign.SHORTFALL: "a shortfall"}


@dataclass
class Verdict:
    limit: Limit | None
    places: dict[Sign, int] = field(default_factory=dict)
    reasons: dict[Sign, str] = field(default_factory=dict)


def judge(sight: Sight, edited: Bools, cover: int) -> tuple[list[Verdict], list[LookAlike]]:
    """A secret that was never `edited` bears no mark, and can stand out only by how strong it is."""
    kind, near, is_long = sight.kind, sight.neighbours, sight.secrets.lengths > 1
    if near is None:
        return [Verdict(Limit.OVER_BUDGET) for _ in is_long], []
    enough = near.look_alikes.size >= tuning.LOOK_ALIKES_TO_JUDGE
    limit = None if enough and sight.n_baskets >= tuning.BASKETS_TO_JUDGE else Limit.SMALL_TABLE
    verdicts = [Verdict(limit if long else Limit.SINGLE_ITEM) for long in is_long]
    if limit is Limit.SMALL_TABLE or sight.figures is None:
        return verdicts, []

    secrets, edited = sight.secrets.take(is_long), edited[is_long]
    patterns, count = PatternSet.join([secrets, near.look_alikes]), secrets.size
    listed = secrets.utility >= near.look_alikes.utility[-1]
    for scored in scores(kind, patterns, near.high, sight.figures):
        own, others = np.split(scored.values, [count])
        out, tested = np.zeros(count, np.bool_), edited | (scored.sign in _STRENGTHS)
        if scored.sign is place_sign(kind):
            out[tested] = standing.by_place(own[tested], others, cover)
        else:
            seen = listed | (scored.sign is Sign.HOLE)  # item totals show a hole at any depth
            out[tested] = standing.by_score(own[tested], others, scored.least, seen[tested])
        places = standing.places(own, others).tolist()
        for n, index in enumerate(np.flatnonzero(is_long)):
            verdicts[index].places[scored.sign] = places[n]
            if out[n]:
                ahead = f"{places[n] - 1 or 'none'} of {near.look_alikes.size:,} look-alikes"
                verdicts[index].reasons[scored.sign] = (
                    f"{_NAMES[scored.sign]}: {scored.meaning(n)} ({ahead} ahead)"
                )
    strengths = sight.figures.strength[count:].tolist()
    return verdicts, list(map(LookAlike, near.look_alikes.support.tolist(), strengths))
