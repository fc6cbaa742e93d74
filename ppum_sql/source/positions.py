"""The positions of a sequence: whether they sort as they are meant, and whether they are a counter."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Row
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.source.columns import Column, ascending, listed
from ppum_sql.source.layout import Layout
from ppum_sql.source.text_order import out_of_order

_SAMPLE_ROWS = 20_000
_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d\d){0,3})?")  # yyyymm[dd[hh...]]
_EPOCH = re.compile(r"([6-9]|[12]\d)\d{8}(\d{3}){0,3}")  # 1989 to 2065, in seconds to nanoseconds
_NO_CLOCK = 100  # this many events, one to each tick, are numbered and not timed


def require_order(db: Backend, pos: Column | None, rows: Sql) -> None:
    """Refuse text positions whose bytes sort otherwise than their meaning. No other type is scanned."""
    if pos is None or not pos.is_free_text:
        return
    query = db.sql("positions.texts", text=pos.in_own_order(db), rows=rows, rest=r"\2")
    if pair := out_of_order(sorted(text for (text,) in db.all(query))):
        raise PpumError(
            f"The positions in {pos.name!r} are text, so {pair[0]!r} sorts before {pair[1]!r}"
            " although it does not read as earlier.",
            "Make the column a number, a timestamp or an ENUM, or read it through a view that casts it.",
            "text_positions",
        )


@dataclass(frozen=True)
class OwnOrder:
    """A run's type of position, such as an ENUM, which can order a copy that holds it as text."""

    db: Backend
    pos: Column


def in_own_order(db: Backend, layout: Layout, order: OwnOrder | None) -> Layout:
    """The same rows, with text positions replaced by their ranks in the type that they came from."""
    if order is None or layout.pos is None or not layout.pos.is_free_text:
        return layout
    home, text = order.db, layout.pos.sortable(db, "r")
    texts = [row[0] for row in db.all(db.sql("positions.distinct", text=text, rows=layout.rows(db)))]
    value = order.pos.cast(home, ident("text"))
    ranks = home.mapping(home.sql("positions.ranks", value=value, texts=home.stage(text=texts)))
    query = db.sql(
        "positions.ranked",
        columns=listed((column for column in layout.columns if column != layout.pos), "r"),
        rows=layout.rows(db),
        text=text,
        ranks=db.stage(text=list(ranks), place=np.array(list(ranks.values()), np.int64)),
    )
    return replace(layout, pos=Column(layout.pos.name, "bigint", "bigint", alias="pos"), substitute=query)


def _first_elements(db: Backend, layout: Layout, order: list[Column]) -> list[Row]:
    """The first elements in an order, as (position, basket key)."""
    query = db.sql(
        "positions.first",
        keys=listed(layout.keys),
        rows=layout.rows(db),
        has_keys=joined((fill("{c} IS NOT NULL", c=c.of()) for c in layout.element_key), " AND "),
        order=ascending(db, (column.sortable(db) for column in order)),
        limit=trusted(_SAMPLE_ROWS),
    )
    return list(dict.fromkeys((int(pos), repr(key)) for pos, *key in db.all(query) if math.isfinite(pos)))


def _is_even(steps: list[int]) -> bool:
    """Whether most steps have one size, so that a longer one stands out."""
    return 2 * max(Counter(filter(None, steps)).values(), default=0) > len(steps)


def is_counter(db: Backend, layout: Layout) -> bool:
    """Whether whole-number positions count events, in each sequence or across all, and do not time them."""
    elements = _first_elements(db, layout, [layout.element_key[-1], *layout.keys])
    values = [pos for pos, _ in elements]
    across = [b - a for a, b in pairwise(values)]
    if all(_DATE.fullmatch(str(value)) for value in values):
        return False
    if all(_EPOCH.fullmatch(str(value)) for value in values):
        return across.count(1) >= max(_NO_CLOCK, 0.9 * len(across))
    if _is_even(across):
        return True
    elements = _first_elements(db, layout, layout.element_key)
    within = [b - a for (a, key), (b, same) in pairwise(elements) if key == same]
    return _is_even(within) or 0 < sum(within) <= 2 * len(within)
