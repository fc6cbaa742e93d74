"""Per-row profits stay behind when their rows leave. This keeps what is needed to measure the secrets later."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.model.arrays import PatternSet
from ppum_sql.source.columns import Column, ascending, listed
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.transfer import copy_out, typed

FIRST_VERSION = 2  # of the schema that has their table
_PROFIT = typed("profit", "DECIMAL(38,18)").called("profit")


def _alike(layout: Layout) -> list[Column]:
    """What a row is known by. A position may be renumbered, so it only orders the rows that agree in these."""
    return [*layout.keys, layout.item, *layout.lowered[:1]]


def _twin(db: Backend, layout: Layout) -> Sql:
    alike = joined(column.sortable(db, "r") for column in _alike(layout))
    return db.sql(
        "row_profits.twin", alike=alike, position=ascending(db, [layout.element_key[-1].sortable(db, "r")])
    )


def are_stored(db: Backend, run_id: int) -> bool:
    return bool(db.one(db.sql("row_profits.are_stored", run_id=run_id))[0])


def store_profits(db: Backend, run_id: int, items: Items, edited: Layout, secrets: PatternSet) -> None:
    """Keep the profits of the secrets' items, for each row of a table that still has them."""
    involved = np.isin(np.arange(len(items.texts)), secrets.items)
    statement = db.sql(
        "row_profits.insert",
        run_id=trusted(run_id),
        keys=joined(key.text(db, "r") for key in edited.keys),
        item=edited.item.text(db, "r"),
        qty=edited.qty.text(db, "r") if edited.qty else trusted("'1'"),
        twin=_twin(db, edited),
        unit=f"1e-{items.profit_scale.places}",
        priced=db.once(items.priced(db, edited.rows(db), involved)),  # no INSERT is parallel on PostgreSQL
    )
    db.execute(statement)


@dataclass(frozen=True)
class RowProfits:
    """What some runs stored in the database `home`. The first is the one whose rows are expected."""

    home: Backend
    run_ids: Sequence[int]
    places: int  # of the first run's utilities

    def _stored(self, db: Backend, layout: Layout) -> Sql:
        """The stored rows as text, copied over if the table is in another database."""
        keys = [f"basket[{n + 1}] AS {key.alias}" for n, key in enumerate(layout.keys)]
        runs = joined(map(trusted, self.run_ids))
        query = self.home.sql("row_profits.stored", keys=joined(map(trusted, keys)), runs=runs)
        if db is self.home:
            return query
        texts = [typed(name, "VARCHAR") for name in (*(key.alias for key in layout.keys), "item", "qty")]
        columns, table = [*texts, typed("twin", "BIGINT"), _PROFIT], ident("row_profits")
        copy_out(db, table, self.home, query, columns)
        return db.sql("tables.select", columns=trusted("*"), table=table)

    def restored(self, db: Backend, layout: Layout, wanted: Iterable[str]) -> Layout:
        """The rows of the wanted items, with profits. One that no run knows gets its item's greatest."""
        alike, item = _alike(layout), layout.item
        same = (fill("{p} = {r}", p=c.sortable(db, "p"), r=c.sortable(db, "r")) for c in alike)
        query = db.sql(
            "row_profits.restored",
            stored=self._stored(db, layout),
            typed=joined(
                fill("{value} AS {alias}", value=c.cast(db, c.of("h")), alias=c.of()) for c in alike
            ),
            columns=listed(layout.columns, "r"),
            rows=layout.rows(db),
            twin=_twin(db, layout),
            wanted=db.stage(item=sorted(wanted)),
            wanted_item=item.cast(db, item.of("w")),
            same_row=joined(same, " AND "),
            stored_item=item.sortable(db, "p"),
            item=item.sortable(db, "r"),
        )
        return replace(layout, profit=_PROFIT, default_profit=None, substitute=query)

    def total(self, items: Items) -> Fraction:
        """A table's utility at each item's mean per row. For the release it is exact."""
        query = self.home.sql("row_profits.item_totals", run_id=trusted(self.run_ids[0]))
        released = ((items.code(text), rows, utility) for text, rows, utility in self.home.all(query))
        return sum(
            (
                Fraction(int(utility) * int(items.rows[code]), rows * 10**self.places)
                for code, rows, utility in released
                if code is not None and rows
            ),
            Fraction(0),
        )
