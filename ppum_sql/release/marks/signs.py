"""Whether a column of numbers is computed from a line's quantity, or from its basket's lines.

Arrays hold one sampled row each, and NaN is NULL. A column follows an amount if it is
that amount plus a constant, or if it grows with it from one row to a comparable one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from ppum_sql.model.arrays import Bools, Floats, Int64s

NEARLY_ALL = 0.8
_SURE = 5  # standard deviations from chance
_FEW = 3  # rows or pairs that suffice where each must fit exactly
_FEW_STEPS = 6  # as many for a counter, whose steps chance hits far more often
_PROFIT_ROWS = 20  # a profit has no remedy in `scale`, so a coincidence must not get it refused
_BANDS = ((0.95, 1.05, _FEW), (0.5, 1.5, 25))
"""Powers of the quantity, least and greatest, and the pairs that must grow by one in between."""
_SMALL = 500  # rows. In a larger sample, a total grows with its quantity whatever else goes into it
_MAX_PAIRED = 30
_LEAST_POWER = 0.1  # a fee makes a total grow more slowly than its quantity
_FITTING_ROUNDS = 60
_UNEXPLAINED = 0.25  # the share of a total's spread that fees and discounts may account for
_OWN_SPREAD = 0.1  # the share of its variance that a line's own amount has within baskets


def _rounding(values: Floats) -> float:
    """Half the last decimal place that the values use."""
    for places in range(7):
        scaled = values * 10**places
        if np.allclose(scaled, np.rint(scaled), rtol=1e-7, atol=1e-6):
            return 0.5001 * 10.0**-places
    return 0.0


def _mostly(fits: Bools, least: int) -> bool:
    return len(fits) >= least and bool(fits.mean() >= NEARLY_ALL)


def _surely(fits: Bools) -> bool:
    """For what chance gives half the time."""
    return _mostly(fits, 1) and bool((2 * fits.mean() - 1) * len(fits) ** 0.5 >= _SURE)


def _pairs(groups: Int64s, amounts: Floats) -> tuple[Int64s, Int64s]:
    """Random pairs of rows of one group whose amounts differ. They are the same every time."""
    order = np.random.default_rng(0).permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    a, b = order[:-1], order[1:]
    telling = (groups[a] == groups[b]) & ~np.isclose(amounts[a], amounts[b], rtol=1e-9, atol=0)
    return a[telling], b[telling]


def _equals(values: Floats, amounts: Floats, levels: Floats, plain: float, least: int) -> bool:
    """Whether the values are the amounts, or those plus a constant.

    Rows whose level is `plain`, or else is that of the row that gave the constant, would fit a column that
    ignores the level too, so they do not tell. Nor does a value so great that a float loses the amount in it.
    """
    rest, slack = values - amounts, _rounding(values) + 1e-6 * np.abs(values)
    typical = np.argsort(rest)[len(rest) // 2]
    for constant, level, needed in ((0, plain, least), (rest[typical], levels[typical], max(least, _FEW))):
        apart = np.abs(amounts / levels) * np.minimum(np.abs(levels - level), 1)
        fits = np.abs(rest - constant) <= slack * (2 if constant else 1)
        telling = (levels != level) & (apart > 4 * np.spacing(np.abs(values)))
        if _mostly(fits, 1) and _mostly((fits & (np.abs(rest - constant) < 0.45 * apart))[telling], needed):
            return True
    return False


def _usable(values: Floats) -> Bools:
    usable: Bools = np.isfinite(values) & (values != 0)
    return usable


def _by_factor(values: Floats, factors: Sequence[Floats]) -> Iterator[tuple[Bools, Floats]]:
    """Each column that may be the price of one unit, and first 1, with the rows on which both have a value."""
    filled = _usable(values)
    for factor in (np.ones_like(values), *factors):
        rows = filled & _usable(factor)
        if _mostly(rows[filled], 1):
            yield rows, factor[rows]


def _net_prices(units: Floats, factors: Sequence[Floats]) -> Iterator[Floats]:
    """For a sample too small to show growth: one column less, or at a rate from, another, if it is near `units`."""
    rows = _usable(units)
    for price, rate in permutations(factors[:_MAX_PAIRED] if 0 < rows.sum() <= _SMALL else (), 2):
        prices = np.array(
            [price - rate, price * rate, *(price * (1 + rate / per) for per in (1, -1, 100, -100))]
        )
        ratios = np.sort(units[rows] / prices[:, rows])
        yield from prices[
            (np.abs(ratios / ratios[:, rows.sum() // 2, None] - 1) < 0.02).mean(axis=1) >= NEARLY_ALL
        ]


@np.errstate(all="ignore")
def follows_quantity(
    item: Int64s, qty: Floats, values: Floats, factors: Sequence[Floats], is_profit: bool
) -> bool:
    """Whether a line's value, by itself or over another column, grows with its quantity among an item's lines."""
    least = _PROFIT_ROWS if is_profit else 1
    for rows, factor in _by_factor(values, [*factors, *_net_prices(values / qty, factors)]):
        some, logs = qty[rows], np.log(np.abs(values[rows] / factor))
        if _equals(values[rows], some * factor, some, 1, least):
            return True
        pairs = [_pairs(item[rows], some)]
        if len(pairs[0][0]) < _SURE**2 and not is_profit:  # too few lines share an item
            pairs.append(_pairs(np.zeros_like(item[rows]), some))
        for a, b in pairs:
            power = (logs[a] - logs[b]) / np.log(some[a] / some[b])
            if any(_mostly((low < power) & (power < high), max(n, least)) for low, high, n in _BANDS):
                return True
            if not is_profit and _surely(power > _LEAST_POWER):
                return True
    return False


@np.errstate(all="ignore")
def is_proportional(
    item: Int64s, qty: Floats, values: Floats, factors: Sequence[Floats], priced: bool
) -> bool:
    """Whether every value is its quantity times a price: a column's, times a constant of the item.

    If no price is released, as `priced` tells, any will do that has no more places than the values.
    """
    filled = _usable(values)
    slack = _rounding(values[filled])
    if not filled.any() or (not priced and _rounding(values[filled] / qty[filled]) >= slack > 0):
        return True
    for rows, factor in _by_factor(values, factors):
        base, own = qty[rows] * factor, values[rows]
        order = np.lexsort((-np.abs(base), item[rows]))
        largest = order[np.searchsorted(item[rows][order], item[rows])]
        share = base / base[largest]
        fits = np.abs(own - share * own[largest]) <= slack * (1 + np.abs(share)) + 1e-6 * np.abs(own)
        if fits.all() and rows.sum() == filled.sum():
            return True
    return False


def _steps(groups: Int64s, values: Floats) -> Floats:
    """From each value to the next greater or equal one of its group."""
    order = np.lexsort((values, groups))
    steps: Floats = np.diff(values[order])[np.diff(groups[order]) == 0]
    return steps[np.isfinite(steps)]


def counts_lines(basket: Int64s, item: Int64s, values: Floats) -> bool:
    """Whether whole numbers go up in even steps within baskets, so that a deleted line leaves a gap."""
    steps, of_item = _steps(basket, values), _steps(item, values)
    if (
        not len(steps)
        or (steps % 1).any()
        or (len(of_item) and not of_item.any() and not _is_from_one(basket, values))
    ):
        return False
    return bool(np.median(steps) > 0) and _mostly(steps == np.median(steps), _FEW_STEPS)


def _is_from_one(basket: Int64s, values: Floats) -> bool:
    return bool(np.array_equal(np.unique(basket), np.unique(basket[values == 1])))


def by_basket(basket: Int64s, values: Floats) -> Floats | None:
    """Each basket's value, if its lines nearly always share it. Baskets are numbered from 0."""
    most, least = one_each(basket, values), -one_each(basket, -values)
    telling = (np.bincount(basket) > 1) & (_usable(most) | _usable(least))
    return most if _mostly((most == least)[telling], 1) else None


def one_each(basket: Int64s, values: Floats) -> Floats:
    shared = np.full(basket.max() + 1, np.nan)
    np.fmax.at(shared, basket, values)
    return shared


def basket_totals(basket: Int64s, qty: Floats, amounts: Sequence[Floats]) -> list[Floats]:
    """For each basket: its lines, its quantity, and the sum of each amount by line and by unit."""
    sizes, qty = np.bincount(basket), np.nan_to_num(qty)
    totals = [sizes, np.bincount(basket, qty)]
    for amount in (np.nan_to_num(amount, posinf=0, neginf=0) for amount in amounts):
        sums = np.bincount(basket, amount)
        if (
            amount - (sums / sizes)[basket]
        ).var() > _OWN_SPREAD * amount.var():  # unlike a date or a serial number
            totals += [sums, np.bincount(basket, amount * qty)]
    return [total.astype(np.float64) for total in totals]


def _moves(values: Floats, totals: Sequence[Floats], rows: Bools) -> Iterator[Floats]:
    """For each total and some pairs of baskets: 1 if the value grows with it, -1 if it falls, else 0."""
    for total in totals:
        a, b = _pairs(np.zeros(rows.sum(), np.int64), total[rows])
        yield np.sign(values[rows][a] - values[rows][b]) * np.sign(total[rows][a] - total[rows][b])


@np.errstate(all="ignore")
def follows_basket(values: Floats, totals: Sequence[Floats]) -> bool:
    """Whether a basket's value is one of its totals, or grows with one. The first total counts its lines."""
    rows = _usable(values)
    several = rows & (totals[0] > 1)
    if several.any() and any(_equals(values[several], t[several], t[several], 0, _FEW) for t in totals):
        return True
    return any(_surely(moves > 0) for moves in _moves(np.abs(values), totals, rows))


@np.errstate(all="ignore")
def sums_prices(basket: Int64s, item: Int64s, qty: Floats, values: Floats) -> bool:
    """Whether a basket's value is its quantities times prices that no table shows.

    Prices that are never negative are fitted to every other basket, and must explain the rest.
    """
    known = np.isfinite(values) & (values > 0)
    fitted = known & (np.arange(len(values)) % 2 == 0)
    tested, qty = known & ~fitted, np.where(qty > 0, qty, 0)
    if min(fitted.sum(), len(np.unique(values[tested]))) < _SURE**2:  # a store or a weekday has few values
        return False
    item = np.unique(item, return_inverse=True)[1]
    sold, prices = np.bincount(item, qty * fitted[basket]), np.ones(item.max() + 1)
    for _ in range(_FITTING_ROUNDS):
        ratios = np.nan_to_num(values / np.bincount(basket, qty * prices[item]), posinf=0) * fitted
        prices *= np.bincount(item, qty * ratios[basket]) / np.maximum(sold, 1e-300)
        prices[sold == 0] = np.median(prices[sold > 0]) if sold.any() else 0
    actual, missed = values[tested], (values - np.bincount(basket, qty * prices[item]))[tested]
    spread = np.abs(actual - np.median(actual)).mean()
    return bool(np.abs(missed).mean() < _UNEXPLAINED * spread and spread > 1e-6 * actual.mean())


def steps_with_basket(values: Floats, totals: Sequence[Floats]) -> bool:
    """Whether a basket's value changes only one way with one of its totals, as a fee that large orders are spared."""
    changes = (moves[moves != 0] for moves in _moves(values, totals, np.isfinite(values)))
    return any(len(moves) >= _SURE**2 and abs(moves.mean()) > 0.98 for moves in changes)
