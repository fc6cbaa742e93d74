"""The first pass over a table: its items, their profits, and the scale of exact arithmetic."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Row
from ppum_sql.backends.text import Sql, fill, joined, trusted
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Measure
from ppum_sql.source.columns import Column, Family, comparable
from ppum_sql.source.fixed_point import WIDE, Scale, fitted, places_of
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import count_baskets
from ppum_sql.source.misreadings import check_profits, require_single_items
from ppum_sql.source.positions import require_order

_ONE = trusted(1)
_ALL_ROWS = itemgetter(4)  # of a row of `source.survey`
_VALUE, _TEXT = itemgetter(0), itemgetter(1)  # of an item's fields in `_Found`


class _Found(NamedTuple):
    """The items of either table, as a list for each field: an object for each of a million items costs seconds."""

    values: list[Any]
    texts: list[str]
    rows: list[int]  # that count
    qtys: list[int]
    least: list[str | None]  # of its listed profits
    greatest: list[str | None]


class _Digits(NamedTuple):
    """A row of `source.digits`."""

    code: int
    qty: float
    qty_places: int
    magnitude: float
    largest_profit: float | None
    profit_places: int | None
    without_profit: int
    parts: int  # of a unit


def _query(db: Backend, layout: Layout) -> Sql:
    item, lookup, qty = layout.item, layout.profits, layout.weight
    if lookup:
        columns = joined([lookup.item.aliased(), lookup.value.aliased()])
        text = lookup.item.text(db)
        prices = db.sql("source.prices", columns=columns, table=lookup.table.sql, item_text=text)
    else:
        prices = db.sql("source.no_prices", type=trusted(item.type))
    sold_key, priced_key = comparable(db, item, "s", lookup.item if lookup else item, "p")
    spelled = item.loose and item.family is not Family.INTEGER
    return db.sql(
        "source.survey",
        rows=layout.rows(db),
        spelling=fill('min({text} COLLATE "C")', text=item.text(db)) if spelled else trusted("''"),
        item_text=trusted("s.spelling") if spelled else item.text(db, "s"),
        qty=qty.of() if qty and qty.family is Family.INTEGER else _ONE,
        prices=prices,
        sold_key=sold_key,
        priced_key=priced_key,
        order=trusted("ORDER BY 1" if item.family is Family.INTEGER else ""),  # Python then sorts little
    )


def _in_key_order(layout: Layout, joined_rows: list[Row]) -> _Found:
    """From the rows of `source.survey`, in which either table may lack the item."""
    family = layout.item.family
    is_text = family is Family.TEXT
    by_text: dict[str, Row] = {}
    for sold, sold_text, offered, offered_text, _, rows, qty, least, greatest in joined_rows:
        value, text = (offered, offered_text) if sold_text is None else (sold, sold_text)
        if text in by_text:
            if sold_text is None:
                continue
            # The table's collation may join spellings that the profits table keeps apart.
            _, _, twin_rows, _, twin_least, _ = by_text[text]
            least = twin_least if twin_rows and twin_least != greatest else least
        if text is not None:
            by_text[text] = text if is_text else value, text, rows or 0, int(qty or 0), least, greatest
    items = list(by_text.values())
    if is_text or family is Family.OTHER:
        items.sort(key=_TEXT)
    else:
        # An item that only the profits table lists may be of another type. It sorts last.
        native = {type(value) for value, _, rows, _, _, _ in items if rows}
        foreign = sorted((item for item in items if type(_VALUE(item)) not in native), key=_TEXT)
        items = [item for item in items if type(_VALUE(item)) in native] if foreign else items
        if native != {int}:  # equal values may have different texts
            items.sort(key=_TEXT)
        items = sorted(items, key=_VALUE) + foreign
    return _Found._make(list(map(itemgetter(field), items)) for field in range(len(_Found._fields)))


def _report(findings: Findings, code: str, problem: str, items: list[str], remedy: str) -> None:
    if items:
        findings.add("error", code, f"{problem}: {some([repr(item) for item in items])}.", remedy, len(items))


def _with_given(items: Items, listed: list[str | None], given: Mapping[str, str]) -> list[str | None]:
    """Each item's profit as text. Nearly all that are given are spelled as the table spells them."""
    profits = list(listed)
    for item in sorted(given.keys() - items.texts):
        if (code := items.code(item)) is not None:
            profits[code] = given[item]
    return list(map(given.get, items.texts, profits))


def _listed_profits(items: Items, found: _Found, given: Mapping[str, str], findings: Findings) -> list[Any]:
    """Each item's profit as a Decimal, or None."""
    layout = items.layout
    if layout.kind.measure is Measure.SUPPORT:
        return [Decimal(1)] * len(found.texts)
    if layout.profit:
        return [None] * len(found.texts)
    check_profits(items, found.least, findings)
    texts = _with_given(items, found.least, given) if given else found.least
    numbers: dict[str | None, Decimal] = {
        text: Decimal(text) for text in {*texts, *found.greatest} if text is not None
    }
    ranges = zip(found.texts, found.least, found.greatest, strict=True)
    twice = [item for item, low, high in ranges if low != high and numbers[low] != numbers[high]]
    remedy = "Keep one row per item in the profits table."
    _report(findings, "conflicting_profits", "Items are listed with different profits", twice, remedy)
    if unusable := {text for text, number in numbers.items() if not number.is_finite()}:
        entries = zip(found.texts, found.rows, found.greatest, strict=True)
        odd = [item for item, rows, profit in entries if rows and profit in unusable]
        _report(findings, "not_finite", "Items have a profit that is NaN or infinite", odd, "Correct them.")
        numbers |= dict.fromkeys(unusable, Decimal(0))
    return [numbers.get(text, layout.default_profit) for text in texts]


def _digits(db: Backend, items: Items, findings: Findings) -> list[_Digits]:
    """The rows of `source.digits`, for columns that are not plain integers or hold a profit."""
    layout = items.layout
    qty = layout.weight
    query = db.sql(
        "source.digits",
        rows=layout.rows(db),
        dictionary=items.dictionary(db),
        qty=qty.of("r") if qty else _ONE,
        profit=layout.profit.of("r") if layout.profit else _ONE,
        qty_places=db.sql("values.places", column=trusted("qty")),
        profit_places=db.sql("values.places", column=trusted("profit")),
        default=trusted(repr(float(layout.default_profit or 0))),
    )
    digits = sorted(map(_Digits._make, db.all(query)))
    odd = {row.code for row in digits if not math.isfinite(row.qty + row.magnitude)}
    names = [items.texts[code] for code in sorted(odd)]
    remedy = f"Correct those rows, or leave them out with {option('where')}."
    _report(findings, "not_finite", "Items have a quantity or profit that is NaN or infinite", names, remedy)
    return [row for row in digits if row.code not in odd]


def _scales(
    layout: Layout, qtys: list[Any], profits: list[Any], digits: list[_Digits]
) -> tuple[Scale, Scale]:
    qty = layout.weight
    column = layout.profit or (layout.profits.value if layout.profits else None)
    if layout.profit:
        default = layout.default_profit or Decimal(0)
        places = max([places_of(default), *(row.profit_places or 0 for row in digits)])
        largest = max([abs(Fraction(default)), *(Fraction(row.largest_profit or 0) for row in digits)])
        magnitude = Fraction(math.fsum(row.magnitude for row in digits))
    else:
        pairs = Counter(zip(profits, qtys, strict=True))
        sold = [(profit, amount, n) for (profit, amount), n in pairs.items() if amount and profit]
        distinct = {profit for profit, _, _ in sold}
        with localcontext(WIDE):
            places = max((places_of(profit) for profit in distinct if profit % 1), default=0)
            largest = Fraction(max(map(abs, distinct), default=0))
            magnitude = Fraction(sum(abs(profit) * Decimal(amount) * n for profit, amount, n in sold))
    qty_places = max((row.qty_places for row in digits), default=0)
    return fitted(
        Scale(qty_places, Fraction(max(qtys, default=0)), bool(qty and qty.is_float)),
        Scale(places, largest, column is None or column.is_float),
        magnitude,
    )


def survey(db: Backend, layout: Layout, findings: Findings, given: Mapping[str, str] | None = None) -> Items:
    """Read the items. If an error is added to `findings`, only their values and texts are usable.

    `given` maps items to profits, both as text, for a layout without a profits table.
    """
    errors = len(findings.errors)
    joined_rows = db.all(_query(db, layout))
    found = _in_key_order(layout, joined_rows)
    counts = np.array(found.rows, np.int64)
    zeros = np.zeros_like(counts)
    items = Items(
        layout=layout,
        values=found.values,
        texts=found.texts,
        rows=counts,
        utility=zeros,
        profit=zeros,
        listed=[None] * len(counts),
        step=zeros + 1,
        qty_scale=Scale(),
        profit_scale=Scale(),
        table_rows=sum(filter(None, map(_ALL_ROWS, joined_rows))),
        has_left_out=False,
    )
    if ignored := items.table_rows - int(counts.sum()):
        message = f"{ignored:,} rows have a NULL key or a quantity that is zero, negative or NULL."
        findings.add(
            "warning",
            "ignored_rows",
            message,
            "They count for nothing, and are released. With cover, a return goes when its sale does.",
            ignored,
        )
    with findings.catching():
        require_single_items(db, items)
        require_order(db, layout.pos, layout.rows(db))
    if len(findings.errors) > errors:
        return items

    profits = _listed_profits(items, found, given or {}, findings)
    qty = layout.weight
    qtys: list[float] = list(found.qtys)
    plain = layout.profit is None and (qty is None or qty.family is Family.INTEGER)
    digits = [] if plain else _digits(db, items, findings)
    for row in digits:
        qtys[row.code] = row.qty
    if layout.profit:
        missing = [row.code for row in digits if row.without_profit and layout.default_profit is None]
    else:
        missing = [code for code, profit in enumerate(profits) if profit is None and qtys[code]]
    remedy = f"Give each a profit, or set {option('default_profit')}."
    _report(
        findings, "missing_profit", "Items have no profit", [items.texts[code] for code in missing], remedy
    )
    with findings.catching():
        qty_scale, profit_scale = _scales(layout, qtys, profits, digits)
    if len(findings.errors) > errors:
        return items

    if qty_scale.rounded or profit_scale.rounded:
        message = (
            f"Floats were rounded to {qty_scale.places} (quantity) and {profit_scale.places} (profit) places."
        )
        findings.add("note", "rounded", message, "More would overflow 64-bit sums.")
    # An item that is never sold has no say in the scale, so its profit need not fit it.
    sold = [profit if amount else None for profit, amount in zip(profits, qtys, strict=True)]
    scaled = {profit: profit_scale.integer(profit) for profit in set(sold) if profit is not None}
    step = np.full(len(counts), 10**qty_scale.places, np.int64)
    for row in digits:
        if row.qty_places:  # an edited quantity has no finer steps than the item's others
            step[row.code] = max(step[row.code] // (10**row.qty_places if row.parts == 10 else row.parts), 1)
    items = replace(
        items,
        profit=np.array([scaled.get(profit, 0) for profit in sold], np.int64),
        listed=profits,
        step=step,
        qty_scale=qty_scale,
        profit_scale=profit_scale,
    )
    if plain:
        return replace(items, utility=np.array(qtys, np.int64) * items.profit)
    utility = zeros.copy()
    for code, amount in db.all(db.sql("source.item_utilities", priced=items.priced(db, layout.rows(db)))):
        utility[code] = int(amount)
    return replace(items, utility=utility)


def used_places(db: Backend, layout: Layout, column: Column) -> int:
    """The most decimal places that any value of a numeric column needs."""
    if column.is_whole:
        return 0
    places = db.sql("values.places", column=column.of())
    return int(
        db.one(db.sql("source.column_places", places=places, column=column.of(), rows=layout.rows(db)))[0]
    )


def share_base(db: Backend, items: Items, layout: Layout | None = None) -> int:
    """What a share is a share of: the total utility, or the number of baskets.

    With `layout`, of that edited copy of the table.
    """
    if items.layout.kind.measure is Measure.SUPPORT:
        return count_baskets(db, layout or items.layout)
    return total_utility(db, items, layout) if layout else items.total


def total_utility(db: Backend, items: Items, layout: Layout) -> int:
    return int(db.one(db.sql("measure.total_utility", priced=items.priced(db, layout.rows(db))))[0])


@contextmanager
def steady(db: Backend) -> Iterator[list[Items]]:
    """Fail if a table, whose `Items` the block appends, changed while the block read it.

    That can happen only inside a caller's READ COMMITTED transaction.
    """
    mark = db.sql("session.commit_mark")
    before = None if db.stable else db.one(mark)
    watched: list[Items] = []
    yield watched
    if db.stable or db.one(mark) == before:
        return
    for items in watched:
        again = survey(db, items.layout, Findings())
        if not (np.array_equal(again.rows, items.rows) and np.array_equal(again.utility, items.utility)):
            raise PpumError(
                "Another connection changed the table while it was being read.",
                "End the open transaction first, so that the call can read one snapshot.",
                "concurrent_write",
            )
