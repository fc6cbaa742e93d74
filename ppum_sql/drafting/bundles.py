"""The bundles that are worth a review, and a threshold that leaves a reviewable number of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import count
from typing import NamedTuple

import numpy as np

from ppum_sql.api.patterns import Pattern
from ppum_sql.auditing.holes import explained_by_popularity
from ppum_sql.auditing.tuning import BASKETS_TO_JUDGE
from ppum_sql.drafting.vocabulary import CHARGE
from ppum_sql.errors import BudgetError
from ppum_sql.model.arrays import Bools, Floats, PatternSet
from ppum_sql.model.result import Number, unscaled
from ppum_sql.model.threshold import Threshold
from ppum_sql.run.finding import Finder, Found

MAX_LIFT = Decimal("1.2")
MOST_LISTED = 30
_PAIRS = 15  # real ones above the threshold; triples come on top
_TRIED = (2000, 50_000)  # how many of the best pairs are mined, first and if need be
_MOST_HIGH = 2000  # pairs and triples. With more, a run would spare triples at the cost of the pairs
_BEYOND_CHANCE = 2.0  # between the square roots of two counts, this is four standard errors
_ROUND = ("8", "6", "5", "4", "3", "2.5", "2", "1.5", "1")


class Listing(NamedTuple):
    """Of some high patterns, best first, those to offer as secrets."""

    bundles: PatternSet
    popular: int  # how many are left out for that reason
    charges: list[str]  # the items for which some are left out
    is_real: bool  # if none is, the best are offered all the same


class Picked(NamedTuple):
    threshold: str | Number
    scaled: int
    max_length: int
    found: Found


def _first(patterns: PatternSet, most: int) -> PatternSet:
    return patterns.take(np.arange(min(patterns.size, most)))


def _charges(found: Found) -> Bools:
    return np.array([bool(CHARGE.search(name)) for name in found.labels or found.items.texts], np.bool_)


def _is_real(patterns: PatternSet, lifts: Floats, threshold: int) -> Bools:
    """Bought together surely more often than a hidden secret may be, and not high by popularity alone."""
    expected = patterns.support / np.maximum(lifts, 1e-9)
    is_sure = np.sqrt(patterns.support) - np.sqrt(float(MAX_LIFT) * expected) >= _BEYOND_CHANCE
    return is_sure & ~explained_by_popularity(patterns, expected, threshold)


def _without_extensions(patterns: PatternSet) -> PatternSet:
    """Without those that only add to a better one. Hiding that one thins them too, and hiding both digs a hole."""
    chosen: dict[int, set[int]] = {}
    for index in range(patterns.size):
        items = set(patterns.items_of(index).tolist())
        if not any(better < items for better in chosen.values()):
            chosen[index] = items
        if len(chosen) == MOST_LISTED:
            break
    return patterns.take(np.array(list(chosen), np.int64))


def listing(found: Found, threshold: int, is_picked: bool) -> Listing:
    """A threshold that `is_picked` was chosen for its pairs, which longer patterns must not crowd out."""
    several = found.patterns.take(found.patterns.lengths > 1).ranked()
    if found.lifts is None or not several.size:
        return Listing(_first(several, MOST_LISTED), 0, [], True)
    charges = np.intersect1d(np.flatnonzero(_charges(found)), several.items)
    of_products = several.take(~several.having(charges))
    best = _first(of_products if of_products.size else several, _TRIED[-1])
    real = best.take(_is_real(best, found.lifts(best), threshold))
    is_judged = real.size or found.items.rows.max() >= BASKETS_TO_JUDGE
    offered = real if real.size else best
    return Listing(
        _without_extensions(offered) if is_picked else _first(offered, MOST_LISTED),
        best.size - offered.size,
        [(found.labels or found.items.texts)[code] for code in charges] if of_products.size else [],
        bool(real.size or not is_judged),
    )


def apart(patterns: Iterable[Pattern]) -> list[Pattern]:
    """Those of several items that share none with a better one, and so are not one errand several times over."""
    best: list[Pattern] = []
    for pattern in patterns:
        if len(pattern.items) > 1 and all(set(pattern.items).isdisjoint(other.items) for other in best):
            best.append(pattern)
    return best


def _round_figures(finder: Finder, most: int, least: int) -> Iterator[tuple[str | Number, int]]:
    """Thresholds from `most` down to `least`, as a policy has them and scaled. A share suits a table that grows."""
    total, places = finder.total, finder.items.places
    for exponent in count(1 if total > 0 else len(str(most)), -1):
        for digits in _ROUND:
            figure = Decimal(digits).scaleb(exponent)
            scaled = Threshold.parse(f"{figure:f}%" if total > 0 else figure, finder.kind.measure).at(total)
            if scaled <= most:
                yield f"{figure:f}%" if total > 0 else unscaled(scaled, places), scaled
            if scaled <= least:
                return


def _best(finder: Finder, top_k: int | None, max_length: int, threshold: int = 1) -> Found:
    shortest = max(finder.min_length, 2)
    return finder(
        replace(finder.query, threshold=threshold, min_length=shortest, max_length=max_length, top_k=top_k)
    )


def _by_pairs(finder: Finder, length: int) -> tuple[str | Number, int] | None:
    """The highest round threshold with enough real bundles, else with the most, else with enough of any."""
    for top_k in _TRIED:
        found = _best(finder, top_k, length)
        pairs = found.patterns
        if not pairs.size:
            return None
        is_all = pairs.size < top_k
        of_products = pairs.take(~pairs.having(np.flatnonzero(_charges(found))))
        lifts = found.lifts(of_products) if found.lifts and of_products.size else None
        figures, real, high = [], [], []
        for figure in _round_figures(finder, int(pairs.utility.max()), int(pairs.utility.min())):
            is_high = of_products.utility >= figure[1]
            figures.append(figure)
            high.append(int(is_high.sum()))
            real.append(
                0 if lifts is None else int((is_high & _is_real(of_products, lifts, figure[1])).sum())
            )
        if is_all or max(real) > 0:
            break
    counts = real if max(real) else high
    return figures[int(np.argmax(np.minimum(counts, _PAIRS)))]


def pick(finder: Finder, max_length: int | None) -> Picked | None:
    """None if no two items earn anything together."""
    shortest = max(finder.min_length, 2)
    figure = _by_pairs(finder, shortest) if shortest <= (max_length or shortest) else None
    if figure is None:
        return None
    written, scaled = figure
    if max_length is None:
        try:
            found = _best(finder, _MOST_HIGH + 1, max(shortest, 3), scaled)
            if found.patterns.size <= _MOST_HIGH:
                return Picked(written, scaled, max(shortest, 3), found)
        except BudgetError:
            pass
    return Picked(
        written, scaled, max_length or shortest, _best(finder, None, max_length or shortest, scaled)
    )
