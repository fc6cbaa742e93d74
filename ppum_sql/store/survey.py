"""The first pass over a table: its items, their profits, and the scale of exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction
from operator import itemgetter
from typing import Any

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Row
from ppum_sql.backends.text import Sql, fill, joined, trusted
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.arrays import Kind
from ppum_sql.model.findings import Findings
from ppum_sql.store.columns import Column, Family, listed
from ppum_sql.store.items import Items, comparable
from ppum_sql.store.layout import Layout
from ppum_sql.store.misreadings import check_profits, require_single_items
from ppum_sql.store.positions import require_order
from ppum_sql.store.scales import WIDE, Scale, fitted, places_of

_ONE = trusted(1)


def _weighed(layout: Layout) -> Column | None:
    """The quantity column, if it counts towards utility."""
    return None if layout.kind is Kind.FREQUENT_SEQUENCES else layout.qty


def _query(db: Backend, layout: Layout) -> Sql:
    item, lookup, qty = layout.item, layout.profits, _weighed(layout)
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
    )


def _in_key_order(layout: Layout, found: list[Row]) -> list[Row]:
    """Rows of (value, text, counted rows, quantity, least profit, greatest profit), one per item."""
    family = layout.item.family
    by_text = family in (Family.TEXT, Family.OTHER)
    by_item: dict[str, Row] = {}
    for sold, sold_text, offered, offered_text, _, counted, qty, least, greatest in found:
        value, text = (offered, offered_text) if sold_text is None else (sold, sold_text)
        if text in by_item:  # the table's collation joins spellings that the profits table keeps apart
            if sold_text is None:
                continue
            if by_item[text][2] and by_item[text][4] != greatest:
                least = by_item[text][4]
        if text is not None:
            by_item[text] = (
                text if family is Family.TEXT else value,
                text,
                counted or 0,
                qty or 0,
                least,
                greatest,
            )
    if by_text:
        return [by_item[text] for text in sorted(by_item)]
    # An item that only the profits table lists may be of another type. It sorts last.
    native = {type(row[0]) for row in by_item.values() if row[2]}
    foreign = sorted((row for row in by_item.values() if type(row[0]) not in native), key=itemgetter(1))
    return sorted((row for row in by_item.values() if type(row[0]) in native), key=itemgetter(0)) + foreign


def _report(findings: Findings, code: str, problem: str, items: list[str], remedy: str) -> None:
    if items:
        findings.add("error", code, f"{problem}: {some([repr(item) for item in items])}.", remedy, len(items))


def _listed_profits(items: Items, rows: list[Row], given: Mapping[str, str], findings: Findings) -> list[Any]:
    """Each item's profit as a Decimal, or None."""
    layout = items.layout
    if layout.kind is Kind.FREQUENT_SEQUENCES:
        return [Decimal(1)] * len(rows)
    if layout.profit:
        return [None] * len(rows)
    texts = [row[4] for row in rows]
    check_profits(items, texts, findings)
    for item, profit in given.items():
        if (code := items.code(item)) is not None:
            texts[code] = profit
    numbers = {text: Decimal(text) for text in {*texts, *(row[5] for row in rows)} if text is not None}
    twice = [row[1] for row in rows if row[4] != row[5] and numbers[row[4]] != numbers[row[5]]]
    remedy = "Keep one row per item in the profits table."
    _report(findings, "conflicting_profits", "Items are listed with different profits", twice, remedy)
    if unusable := {text for text, number in numbers.items() if not number.is_finite()}:
        odd = [row[1] for row in rows if row[2] and row[5] in unusable]
        _report(findings, "not_finite", "Items have a profit that is NaN or infinite", odd, "Correct them.")
        numbers |= dict.fromkeys(unusable, Decimal(0))
    return [numbers.get(text, layout.default_profit) for text in texts]


def _digits(db: Backend, items: Items, findings: Findings) -> list[Row]:
    """The rows of `source.digits`, for columns that are not plain integers or hold a profit."""
    layout = items.layout
    qty = _weighed(layout)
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
    digits = sorted(db.all(query))
    odd = {row[0] for row in digits if not math.isfinite(row[1] + row[3])}
    names = [items.texts[code] for code in sorted(odd)]
    remedy = f"Correct those rows, or leave them out with {option('where')}."
    _report(findings, "not_finite", "Items have a quantity or profit that is NaN or infinite", names, remedy)
    return [row for row in digits if row[0] not in odd]


def _scales(layout: Layout, qtys: list[Any], profits: list[Any], digits: list[Row]) -> tuple[Scale, Scale]:
    qty = _weighed(layout)
    column = layout.profit or (layout.profits.value if layout.profits else None)
    if layout.profit:
        default = layout.default_profit or Decimal(0)
        places = max([places_of(default), *(row[5] or 0 for row in digits)])
        largest = max([abs(Fraction(default)), *(Fraction(row[4] or 0) for row in digits)])
        magnitude = Fraction(math.fsum(row[3] for row in digits))
    else:
        sold = [(profit, amount) for profit, amount in zip(profits, qtys, strict=True) if amount and profit]
        distinct = {profit for profit, _ in sold}
        with localcontext(WIDE):
            places = max((places_of(profit) for profit in distinct if profit % 1), default=0)
            largest = Fraction(max(map(abs, distinct), default=0))
            magnitude = Fraction(sum(abs(profit) * Decimal(amount) for profit, amount in sold))
    qty_places = max((row[2] for row in digits), default=0)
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
    found = db.all(_query(db, layout))
    rows = _in_key_order(layout, found)
    counts, zeros = np.array([row[2] for row in rows], np.int64), np.zeros(len(rows), np.int64)
    items = Items(
        layout=layout,
        values=[row[0] for row in rows],
        texts=[row[1] for row in rows],
        rows=counts,
        utility=zeros,
        profit=zeros,
        listed=[None] * len(rows),
        step=zeros + 1,
        qty_scale=Scale(),
        profit_scale=Scale(),
        table_rows=sum(row[4] or 0 for row in found),
    )
    if ignored := items.table_rows - int(counts.sum()):
        message = f"{ignored:,} rows have a NULL key or a quantity that is zero, negative or NULL."
        findings.add(
            "warning", "ignored_rows", message, "They count for nothing, and stay as they are.", ignored
        )
    with findings.catching():
        require_single_items(db, items)
        require_order(db, layout.pos, layout.rows(db))
    if len(findings.errors) > errors:
        return items

    profits = _listed_profits(items, rows, given or {}, findings)
    qty, qtys = _weighed(layout), [int(row[3]) for row in rows]
    plain = layout.profit is None and (qty is None or qty.family is Family.INTEGER)
    digits = [] if plain else _digits(db, items, findings)
    for row in digits:
        qtys[row[0]] = row[1]
    if layout.profit:
        missing = [row[0] for row in digits if row[6] and layout.default_profit is None]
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
    step = np.full(len(rows), 10**qty_scale.places, np.int64)
    for code, _, places, *_, parts in digits:
        if places:  # an edited quantity has no finer steps than the item's others
            step[code] = max(step[code] // (10**places if parts == 10 else parts), 1)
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
    """What a share is a share of: the total utility, or the number of sequences.

    With `layout`, of that edited copy of the table.
    """
    rows = (layout or items.layout).rows(db)
    if items.layout.kind is Kind.FREQUENT_SEQUENCES:
        return int(db.one(db.sql("source.baskets", keys=listed(items.layout.keys), rows=rows))[0])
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
