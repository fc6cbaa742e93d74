"""The item dictionary: between the user's item values and the codes that algorithms use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Staged
from ppum_sql.backends.text import Sql, fill, joined, trusted
from ppum_sql.model.arrays import Bools, Int32s, Int64s, PatternSet
from ppum_sql.model.threshold import exact
from ppum_sql.source.columns import Family, comparable
from ppum_sql.source.fixed_point import Scale
from ppum_sql.source.layout import TRUE, Layout, Lookup

_MOST_INTEGERS = 2**22  # in a `code_table`


class Attribute(NamedTuple):
    """One value, such as a name or a category, that an item has. Both are text."""

    code: int | None  # None for an item that is in neither the table nor its profits
    item: str
    value: str


@dataclass(frozen=True)
class Items:
    """Every item of the table and of its profits, in key order. Lists and arrays are indexed by code."""

    layout: Layout
    values: list[Any]
    texts: list[str]
    rows: Int64s  # rows that count
    utility: Int64s
    profit: Int64s  # scaled; 0 where each row has its own
    listed: list[Decimal | None]  # as the profits table or the default gives it
    step: Int64s  # the scaled quantity of the smallest edit
    qty_scale: Scale
    profit_scale: Scale
    table_rows: int  # those that count for nothing included
    has_left_out: bool  # the last items are those that only rows outside the run have

    @property
    def places(self) -> int:
        return self.qty_scale.places + self.profit_scale.places

    @property
    def total(self) -> int:
        return int(self.utility.sum())

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return dict(zip(self.texts, range(len(self.texts)), strict=True))

    @cached_property
    def _by_value(self) -> dict[object, int]:
        is_spelled = self.layout.item.family in (Family.OTHER, Family.TEXT)
        return {} if is_spelled else dict(zip(self.values, range(len(self.values)), strict=True))

    def _code(self, key: object) -> int | None:
        code = self._by_text.get(key) if isinstance(key, str) else None
        return self._by_value.get(key) if code is None else code

    def code(self, given: object) -> int | None:
        """The code of an item given as its value or as its text."""
        spellings: list[object] = [str(given)]
        if isinstance(given, Hashable) and not isinstance(given, tuple):
            spellings.insert(0, given)
        column = self.layout.item
        if column.is_number and ("." in str(given) or not column.is_whole):
            spellings.append(exact(given))
        return next((code for code in map(self._code, spellings) if code is not None), None)

    @cached_property
    def _integers(self) -> Int64s:
        """The values of an integer column's items that are sold."""
        is_sold, integers = self.rows[: len(self.values)] > 0, np.zeros(len(self.values), np.int64)
        integers[is_sold] = list(compress(self.values, is_sold.tolist()))
        return integers

    def dictionary(self, db: Backend, chosen: Bools | None = None) -> Sql:
        """A subquery (item, code, profit) over the chosen items that are sold."""
        codes = np.flatnonzero(self.rows > 0 if chosen is None else chosen & (self.rows > 0)).astype(np.int32)
        column = self.layout.item
        is_integer = column.family is Family.INTEGER
        keys: Staged = self._integers[codes] if is_integer else [self.texts[code] for code in codes.tolist()]
        staged = db.stage(item=keys, code=codes, profit=self.profit[codes])
        return db.sql("source.dictionary", item=column.cast(db, trusted("item")), staged=staged)

    def code_table(self, chosen: Bools) -> tuple[int, Int32s] | None:
        """If the items are integers that lie close together: a value, and from that on the code of each, or -1."""
        codes = np.flatnonzero(self.rows)
        if self.layout.item.family is not Family.INTEGER or not len(codes):
            return None
        sold = self._integers[codes]
        first, last = int(sold.min()) - 1, int(sold.max()) + 1
        if last - first > _MOST_INTEGERS or max(-first, last) >= 2**31:
            return None
        table = np.full(last - first + 1, -1, np.int32)
        table[sold - first] = np.where(chosen[codes], codes, -1)
        return first, table

    def units(self, db: Backend) -> Sql:
        """The scaled quantity of a row called r."""
        if not self.layout.weight:
            return trusted(1)
        units = self.qty_scale.expression(db, self.layout.weight, "r")
        return fill("greatest({units}, 1)", units=units) if self.qty_scale.rounded else units

    def priced(self, db: Backend, rows: Sql, chosen: Bools | None = None) -> Sql:
        """The rows that count, of the chosen items, with `code`, `units` and `unit_profit`."""
        layout, units, unit_profit = self.layout, self.units(db), trusted("d.profit")
        if layout.profit:
            unit_profit = self.profit_scale.expression(db, layout.profit, "r")
            if layout.default_profit is not None:
                default = trusted(self.profit_scale.integer(layout.default_profit))
                unit_profit = fill("coalesce({own}, {default})", own=unit_profit, default=default)
        dictionary = self.dictionary(db, chosen)
        return db.sql("source.priced", rows=rows, dictionary=dictionary, units=units, unit_profit=unit_profit)

    def with_left_out(self, db: Backend) -> Items:
        """The same items, and after them, as unsold, those of the rows that `where` or `only_new` leaves out."""
        column, table = self.layout.item, self.layout.table
        query = db.sql(
            "source.unsold",
            column=column.aliased(table.name),
            table=table.sql,
            item_text=column.text(db, "r"),
            dictionary=self.dictionary(db),
        )
        more = {text: value for text, value in sorted(db.all(query)) if self._code(text) is None}
        zeros = np.zeros(len(more), np.int64)
        return replace(
            self,
            values=[*self.values, *(more if column.family is Family.TEXT else more.values())],
            texts=[*self.texts, *more],
            rows=np.append(self.rows, zeros),
            utility=np.append(self.utility, zeros),
            profit=np.append(self.profit, zeros),
            listed=[*self.listed, *[None] * len(more)],
            step=np.append(self.step, zeros + 1),
            has_left_out=True,
        )

    def attribute(self, db: Backend, lookup: Lookup) -> list[Attribute]:
        """The values that a column has for each item, the commonest first."""
        if lookup.table != self.layout.table:
            return self._attribute(db, lookup, lookup.table.sql, TRUE)
        found = self._attribute(db, lookup, self.layout.origin(db), self.layout.where)
        if self.has_left_out:
            anywhere = self._attribute(db, lookup, lookup.table.sql, TRUE)
            named = {entry.item for entry in found}
            found += [entry for entry in anywhere if entry.item not in named]
        return found

    def _attribute(self, db: Backend, lookup: Lookup, table: Sql, where: Sql) -> list[Attribute]:
        listed_key, sold_key = comparable(db, lookup.item, "l", self.layout.item, "d")
        query = db.sql(
            "source.attribute",
            columns=joined(c.aliased(lookup.table.name) for c in (lookup.item, lookup.value.called("label"))),
            table=table,
            where=where,
            item_text=lookup.item.text(db, "l"),
            dictionary=self.dictionary(db),
            listed_key=listed_key,
            sold_key=sold_key,
        )
        counts = Counter[Attribute]()
        for sold, text, value, rows in db.all(query):
            code = self._code(text) if sold is None else sold
            counts[Attribute(code, text if code is None else self.texts[code], value)] += rows
        return sorted(counts, key=lambda entry: (-counts[entry], entry.value, entry.item))

    def describe(self, patterns: PatternSet, names: Sequence[str] | None = None) -> list[str]:
        """Each pattern as text: `{A, B}`, or `{a} > {b, c}` for a sequence."""
        names = names or self.texts
        steps = np.diff(patterns.elements, prepend=np.int32(0)).tolist()
        pieces = [
            ("} > {" if step > 0 else ", ") + names[code]
            for code, step in zip(patterns.items.tolist(), steps, strict=True)
        ]
        return ["{" + "".join(pieces[a:b])[2:] + "}" for a, b in pairwise(patterns.offsets.tolist())]
