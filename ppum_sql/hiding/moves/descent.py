"""Choosing among the targets on offer: each line in turn takes the one that costs least.

An itemset of gap g (how far it is on the wrong side of the threshold) and scale s costs

    weight * x² / (1 + x²),  where x = max(0, g / (s * blur) + MARGIN)

One that is safe gets nothing back on purpose: a secret would stand out among subsets that are whole again.
Only + - * / are used, so the choices are the same on any processor.
"""

from __future__ import annotations

from typing import NamedTuple

from ppum_sql.hiding.itemsets.tree import Occurrences
from ppum_sql.hiding.moves.tuning import MARGIN
from ppum_sql.kernels import atomic_load, bare_kernel, inlined
from ppum_sql.model.arrays import Bools, Floats, Int64s


class Watched(NamedTuple):
    """The itemsets that placing a line can change."""

    now: Int64s
    before: Int64s
    side: Int64s  # -1 if it was high and should stay so, 1 if it should stay low
    scale: Floats
    weight: Floats
    threshold: int


class Offers(NamedTuple):
    """Line n has the offers `offsets[n]:offsets[n + 1]`. No basket takes two lines at once, so that gains add up."""

    offsets: Int64s
    basket: Int64s
    price: Floats
    gains: Occurrences  # by offer
    chosen: Int64s  # for each line, the offer that `Watched.now` includes, or -1
    taken: Bools  # by basket


@inlined
def _cost(watched: Watched, itemset: int, utility: int, blur: float) -> float:
    scale = watched.scale[itemset]
    x = max(watched.side[itemset] * (utility - watched.threshold + 0.5) / (scale * blur) + MARGIN, 0.0)
    return float(watched.weight[itemset] * x * x / (1 + x * x))


@inlined
def _apply(watched: Watched, offers: Offers, offer: int, sign: int) -> None:
    if offer >= 0:
        offers.taken[offers.basket[offer]] = sign > 0
        for entry in range(offers.gains.offsets[offer], offers.gains.offsets[offer + 1]):
            watched.now[offers.gains.patterns[entry]] += sign * offers.gains.utility[entry]


@bare_kernel
def descend(watched: Watched, offers: Offers, blurs: Floats, stop: Int64s) -> None:
    """One sweep over the lines for each blur. A line whose offers are all taken stays without one."""
    gains = offers.gains
    for blur in blurs:
        for line in range(len(offers.chosen)):
            if atomic_load(stop, 0):
                return
            best, least = offers.chosen[line], 1e300
            _apply(watched, offers, best, -1)  # give up the line's target, and then take the best
            for offer in range(offers.offsets[line], offers.offsets[line + 1]):
                if not offers.taken[offers.basket[offer]]:
                    cost = offers.price[offer]
                    for entry in range(gains.offsets[offer], gains.offsets[offer + 1]):
                        itemset = gains.patterns[entry]
                        now = watched.now[itemset]
                        cost += _cost(watched, itemset, now + gains.utility[entry], blur)
                        cost -= _cost(watched, itemset, now, blur)
                    if cost < least:
                        best, least = offer, cost
            _apply(watched, offers, best, 1)
            offers.chosen[line] = best
