"""The private working copy: the rows of the baskets that a run may touch, as a table and as arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Dtypes
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.model.arrays import Int64s, Lines
from ppum_sql.source.columns import Column, ascending, equal, listed
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout

_ARRAYS: Dtypes = {
    "line": np.int32,
    "basket": np.int32,
    "element": np.int32,
    "code": np.int32,
    "units": np.int64,
    "unit_profit": np.int64,
    "may_change": np.int32,
}


@dataclass(frozen=True)
class WorkingCopy:
    """Row n of `lines` is the row of `table` whose `line` is n."""

    items: Items
    table: Sql
    lines: Lines

    def layout(self, db: Backend) -> Layout:
        return self.items.layout.reading(db, self.table)

    def twins(self, db: Backend, in_place: bool) -> Int64s:
        """For each line, a number that it shares with the lines that could take its quantity and look real.

        They have its item, and its value in each released column that an update leaves alone and that may
        depend on the quantity, as a bulk price does. A column that was not read leaves every line alone.
        """
        layout, twins = self.items.layout, np.arange(len(self.lines.items))
        apart = [*layout.purchase_key, *layout.lowered, *(formula.column for formula in layout.formulas)]
        apart += filter(None, [layout.line_number])
        read = {column.name for column in layout.columns}
        if in_place and any(c.name not in read and _may_follow(c) for c in layout.table_columns):
            return twins
        unchanged = [
            c for c in (layout.columns if in_place else (*layout.released, *layout.inputs)) if c not in apart
        ]
        values = (column.sortable(db, "l") for column in unchanged if _may_follow(column))
        query = db.sql("edits.twins", lines=self.table, order=ascending(db, [ident("l", "code"), *values]))
        for block in db.blocks(query, {"line": np.int32, "twin": np.int64}, len(twins)):
            twins[block["line"]] = block["twin"]
        return twins


def _may_follow(column: Column) -> bool:
    """Whether its value may have been set by the quantity, and stays so. A date or a time is not."""
    return not (column.generated or column.base.startswith(("date", "time")))


def with_frozen(db: Backend, layout: Layout, baskets: Sql, frozen: Sql | None) -> Sql:
    """A table of baskets, as a subquery with the further column `frozen`."""
    if frozen is None:
        return db.sql("edits.none_frozen", baskets=baskets)
    return db.sql(
        "edits.with_frozen", baskets=baskets, frozen=frozen, same_basket=equal(layout.keys, "f", "t")
    )


def _query(db: Backend, items: Items, touched: list[Sql], frozen: Sql | None) -> Sql:
    layout = items.layout
    keys = listed(layout.keys)
    every = joined((db.sql("edits.keys_of", keys=keys, query=query) for query in touched), " UNION ALL ")
    baskets = db.sql(
        "edits.baskets",
        baskets=with_frozen(db, layout, db.sql("edits.touched", keys=keys, touched=every), frozen),
        keys=keys,
        key_order=ascending(db, (column.sortable(db) for column in layout.keys)),
    )
    position = [layout.pos.sortable(db, "r")] if layout.pos else []
    rest = [column.sortable(db, "r") for column in layout.columns[len(layout.purchase_key) :]]
    if layout.is_valued:  # a replay tells a purchase's lines by their worth, so equals must be adjacent
        rest.insert(0, ident("r", "unit_profit"))
    baskets = db.once(baskets)  # PostgreSQL would not join in parallel while it numbers them
    rows = db.sql(
        "edits.in_baskets", rows=layout.rows(db), baskets=baskets, same_basket=equal(layout.keys, "r", "b")
    )
    return db.sql(
        "edits.lines",
        priced=items.priced(db, rows),
        element=db.sql("edits.element", position=ascending(db, position)) if position else trusted(0),
        order=ascending(
            db, [ident("r", "basket"), *position, ident("r", "code"), *rest, ident("r", "editable")]
        ),
    )


def working_copy(db: Backend, items: Items, touched: list[Sql], frozen: Sql | None) -> WorkingCopy:
    """Copy the baskets whose keys any of the queries gives. The `frozen` may not change."""
    table = db.kept(_query(db, items, touched, frozen))
    (count,) = db.one(db.sql("edits.count", table=table))
    basket, codes, element = (np.zeros(count, np.int32) for _ in range(3))
    units, unit_utility = np.zeros((2, count), np.int64)
    editable = np.zeros(count, np.bool_)
    for block in db.blocks(db.sql("edits.line_arrays", lines=table), _ARRAYS, count):
        at, step = block["line"], items.step[block["code"]]
        basket[at], codes[at], element[at] = block["basket"], block["code"], block["element"]
        units[at], unit_utility[at] = block["units"] // step, block["unit_profit"] * step
        editable[at] = block["may_change"] > 0
    offsets = np.flatnonzero(np.diff(basket, prepend=np.int32(-1), append=np.int32(-1)))
    offsets = offsets if count else np.zeros(1, np.int64)
    element -= np.repeat(element[offsets[:-1]], np.diff(offsets))
    return WorkingCopy(
        items, table, Lines(offsets, codes, element, units, unit_utility, editable, len(items.texts))
    )
