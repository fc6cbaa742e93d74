"""Some of the source's rows as arrays of numbers: always the same rows, on both engines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.model.arrays import Floats, Int64s
from ppum_sql.release.marks.signs import NEARLY_ALL
from ppum_sql.source.columns import Column, Family, ascending, not_null
from ppum_sql.source.items import Items
from ppum_sql.source.joined.join import LINES, Link

_SAMPLE_ROWS = 20_000
_AMOUNT = re.compile(r"[^\d-]{0,4}(-?\d[\d,.' ]*?)(?:[.,](\d\d?)|\.(\d{4,}))?\D{0,4}")
_MAX_AMOUNT_LENGTH = 40


def _amount(text: str) -> float:
    """The number in text such as $1,234.50 or 7,5 EUR, else NaN."""
    found = _AMOUNT.fullmatch(text) if len(text) < _MAX_AMOUNT_LENGTH else None
    return float(re.sub(r"[^\d-]", "", found[1]) + "." + (found[2] or found[3] or "0")) if found else np.nan


def _numbers(column: Column, fetched_values: Sequence[str | float | None]) -> Floats:
    if column.is_number:
        return np.array(fetched_values, np.float64)
    amounts = {text: _amount(str(text)) for text in set(fetched_values) if text}
    values = np.array([amounts.get(text or "", np.nan) for text in fetched_values], np.float64)
    return (
        values
        if np.isfinite(values).sum() >= NEARLY_ALL * sum(map(bool, fetched_values))
        else values * np.nan
    )


@dataclass(frozen=True)
class Sample:
    basket: Int64s  # from 0
    item: Int64s  # codes; -1 for an item of which no row counts
    qty: Floats
    profit: Floats  # as the profits table lists it
    numbers: dict[tuple[str, str], Floats]  # by role and name. Text is read as an amount of money


def may_be_amount(column: Column) -> bool:
    return column.is_number or column.family is Family.TEXT


def _drawn(db: Backend, items: Items, whole_baskets: bool) -> Sql:
    """A condition that draws about `_SAMPLE_ROWS` rows by their basket, or by their basket and item."""
    layout, share = items.layout, _SAMPLE_ROWS / int(items.rows.sum())
    keys, code = (layout.keys, trusted(1)) if whole_baskets else (layout.element_key, trusted("d.code"))
    if share >= 1:
        return trusted("true")
    if any(key.family is not Family.INTEGER for key in keys):
        texts = joined([*(key.text(db, "r") for key in keys), code], ", '|', ")
        return db.sql("source.drawn_by_text", keys=texts, bound=f"{int(share * 2**32):08x}")
    mixed = db.sql("values.cast", value=code, type=trusted("BIGINT"))
    for term in [*(key.of("r") for key in keys), trusted(1)]:
        mixed = db.sql("release.mixed", so_far=mixed, term=term)
    return db.sql("source.drawn_by_number", mixed=mixed, bound=trusted(int(share * 2**31)))


def draw(
    db: Backend,
    items: Items,
    own: Sequence[Column],
    related: Sequence[tuple[Link, Sequence[Column]]],
    whole_baskets: bool,
) -> Sample | None:
    """Some columns of the lines and of related tables, for whole baskets or else for lines that count."""
    layout = items.layout
    fetched = [(LINES, "r", c.called(f"n{n}")) for n, c in enumerate(own)]
    extra, joins = tuple(column.aliased(layout.table.name) for _, _, column in fetched), []
    for link, columns in related:
        aliased = [column.called(f"n{n}") for n, column in enumerate(columns)]
        fetched += [(link.role, link.role, column) for column in aliased]
        rows, refers = link.rows(db, [*link.keys, *aliased]), link.refers(db, "r", link.role)
        joins.append(
            db.sql("joined.left_join", lines=Sql(), related=rows, name=ident(link.role), refers=refers)
        )
    values = [db.sql("source.sampled_number", column=layout.qty.of("r") if layout.qty else trusted(1))]
    values += [
        db.sql("source.sampled_number" if c.is_number else "source.sampled_text", column=c.of(table))
        for _, table, c in fetched
    ]
    query = db.sql(
        "source.sample",
        basket=ascending(db, (key.sortable(db, "r") for key in layout.keys)),
        numbers=joined(values),
        rows=replace(layout, extra=extra, substitute=None).rows(db),
        dictionary=items.dictionary(db),
        related=joined(joins, " "),
        wanted=not_null(layout.keys) if whole_baskets else trusted("r.counted"),
        drawn=_drawn(db, items, whole_baskets),
    )
    if not (found := db.all(query)):
        return None
    basket, codes, qty, *rest = zip(*sorted(found, key=repr), strict=True)  # the engine's order may vary
    item, profits = np.array(codes, np.int64), np.array([*(float(profit or 0) for profit in items.listed), 0])
    numbers = {(role, c.name): _numbers(c, some) for (role, _, c), some in zip(fetched, rest, strict=True)}
    return Sample(np.array(basket, np.int64), item, np.array(qty, np.float64), profits[item], numbers)
