"""A plan's new quantities as rows in the database, and the UPDATE and DELETE that apply them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal

import numpy as np
from numpy.typing import NDArray

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Staged
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError
from ppum_sql.model.arrays import Int64s, Lines, offsets_of
from ppum_sql.model.result import Edit, Number
from ppum_sql.store.columns import Column, equal, listed
from ppum_sql.store.layout import Layout
from ppum_sql.store.lines import WorkingCopy
from ppum_sql.store.scales import WIDE, places_of

_NOISY_PLACES = 9  # a float column with more places than this was computed in floats, and not rounded
_UNIT_PRICE = Context(prec=12)


@dataclass(frozen=True)
class Edits:
    """`table` has the edited lines of the working copy, with `deleted` and a `new_` twin of each lowered column."""

    table: Sql
    listed: list[Edit]
    deleted: int
    replayed: int
    removed: int  # scaled utility

    @property
    def updated(self) -> int:
        return len(self.listed) - self.deleted


def new_value(column: Column) -> Column:
    return column.called(f"new_{column.alias}")


def _spelled(number: Decimal, like: str) -> str:
    """Plain digits, with as many places as the old value shows: an unconstrained numeric keeps them."""
    shown = 0 if "e" in like else len(like.partition(".")[2])
    return f"{number:.{max(places_of(number), shown)}f}"


def _in_proportion(text: str | None, old: Decimal, new: Decimal, column: Column, places: int) -> str | None:
    """A `scale` value for the new quantity, with no more and no fewer digits than its neighbours have."""
    if text is None or not Decimal(text).is_finite():
        return text
    if column.is_float and places > _NOISY_PLACES:
        return repr(float(_UNIT_PRICE.divide(Decimal(text), old)) * float(new))
    exact = WIDE.divide(WIDE.multiply(Decimal(text), new), old)
    return _spelled(exact.quantize(Decimal(f"1e-{places}"), context=WIDE), text)


def _column_places(db: Backend, layout: Layout, column: Column) -> int:
    if column.is_whole:
        return 0
    if column.base.endswith(")"):
        return max(0, int(column.base[:-1].rpartition(",")[2]))
    places = db.sql("values.places", column=column.of())
    return int(
        db.one(db.sql("source.column_places", places=places, column=column.of(), rows=layout.rows(db)))[0]
    )


def _runs_around(lines: Lines, chosen: Int64s, *columns: NDArray[np.integer]) -> tuple[Int64s, Int64s]:
    """The start and end of each chosen line's run of lines of one basket, element and item that agree in `columns`."""
    opens = np.zeros(len(lines.items) + 1, np.bool_)
    opens[lines.offsets] = True
    compared: list[NDArray[np.integer]] = [lines.elements, lines.items, *columns]
    for values in compared:
        opens[1:-1] |= values[1:] != values[:-1]
    starts = np.flatnonzero(opens)
    following = starts.searchsorted(chosen, "right")
    return starts[following - 1], starts[following]


def _group_quantities(copy: WorkingCopy, chosen: Int64s) -> list[str]:
    lines, items = copy.lines, copy.items
    start, end = _runs_around(lines, chosen)
    running = offsets_of(lines.units)  # may wrap around, which differences survive
    sums = (running[end] - running[start]) * items.step[lines.items[chosen]]
    return [str(items.qty_scale.number(amount)) for amount in sums.tolist()]


def _number(value: Decimal) -> Number:
    return int(value) if value == int(value) else value.normalize(WIDE)


def stage_edits(
    db: Backend, copy: WorkingCopy, units: Int64s, origins: Mapping[int, tuple[int, int]]
) -> Edits:
    """Work out every new value. `origins` gives the run and edit that a line's edit replays."""
    items, lines, layout = copy.items, copy.lines, copy.items.layout
    chosen = np.flatnonzero(units != lines.units)
    codes = lines.items[chosen]
    wanted = [column.of("l") for column in layout.cell] + [column.text(db, "l") for column in layout.lowered]
    details = db.all(
        db.sql("edits.details", columns=joined(wanted), lines=copy.table, chosen=db.stage(line=chosen))
    )
    n_keys, n_cell = len(layout.keys), len(layout.cell)
    old_texts = [row[n_cell] if layout.qty else "1" for row in details]
    olds = [Decimal(text) for text in old_texts]
    news = [items.qty_scale.number(scaled) for scaled in (units[chosen] * items.step[codes]).tolist()]
    new_texts = [_spelled(new, old) if new else "0" for new, old in zip(news, old_texts, strict=True)]
    origin = [origins.get(line, (0, n)) for n, line in enumerate(chosen.tolist(), 1)]
    origin_run, origin_edit = np.array(origin, np.int64).reshape(-1, 2).T
    removed = (lines.units[chosen] - units[chosen]) * lines.unit_utility[chosen]
    recorded: dict[str, Staged] = {
        "edit_id": np.arange(1, len(chosen) + 1),
        "deleted": units[chosen] == 0,
        "old_text": old_texts,
        "new_text": new_texts,
        "group_qty": _group_quantities(copy, chosen),
        "twin": chosen - _runs_around(lines, chosen, lines.units, lines.unit_utility)[0],
        "removed": removed,
        "origin_run": origin_run,
        "origin_edit": origin_edit,
    }
    scaled: dict[str, Staged] = {}
    for n, column in enumerate(layout.scale if layout.qty else (), n_cell + 1):
        places = _column_places(db, layout, column)
        scaled[column.alias] = [
            _in_proportion(row[n], old, new, column, places) if new else None
            for row, old, new in zip(details, olds, news, strict=True)
        ]
    sources = [trusted("nullif(c.new_text, '0')"), *(ident("c", alias) for alias in scaled)]
    typed = [
        fill("{value} AS {alias}", value=column.cast(db, source), alias=new_value(column).of())
        for column, source in zip(layout.lowered, sources, strict=False)
    ]
    query = db.sql(
        "edits.edited_lines",
        lines=copy.table,
        changes=db.stage(line=chosen, **recorded, **scaled),
        columns=joined([*(ident("c", name) for name in recorded), *typed]),
    )
    edits = [
        Edit(
            row[0] if n_keys == 1 else row[:n_keys],
            items.values[code],
            _number(old),
            _number(new),
            *row[n_keys:n_cell],
        )
        for row, code, old, new in zip(details, codes.tolist(), olds, news, strict=True)
    ]
    deleted = int(np.count_nonzero(units[chosen] == 0))
    return Edits(db.kept(query), edits, deleted, int(np.count_nonzero(origin_run)), int(removed.sum()))


def not_as_planned(what: str) -> PpumError:
    return PpumError(
        f"The written table is not what was planned: {what}.",
        "Nothing was changed. Look for a trigger or rule on the table, or a `where` that depends on the quantity.",
        "not_as_planned",
    )


def update(db: Backend, table: Sql, edits: Sql, same_row: Sql, changes: Sequence[tuple[Sql, Sql]]) -> int:
    """One UPDATE of `table AS t` from `edits AS e`, given pairs of a column and its new value."""
    assignments = joined(fill("{name} = {value}", name=name, value=value) for name, value in changes)
    return db.execute(
        db.sql("edits.update", table=table, edits=edits, same_row=same_row, assignments=assignments)
    )


def apply(
    db: Backend, edits: Edits, table: Sql, same_row: Sql, lowered: Sequence[tuple[Sql, Column]]
) -> None:
    """Run the edits on the working copy or on the source. `lowered` pairs its columns with the layout's."""
    deleted = updated = 0
    if edits.deleted:
        deleted = db.execute(db.sql("edits.delete", table=table, edits=edits.table, same_row=same_row))
    if edits.updated:
        updated = update(db, table, edits.table, same_row, [(n, new_value(c).of("e")) for n, c in lowered])
    if (updated, deleted) != (edits.updated, edits.deleted):
        raise not_as_planned(
            f"{updated:,} rows were updated and {deleted:,} deleted, not {edits.updated:,} and {edits.deleted:,}"
        )


def _spliced(db: Backend, layout: Layout, lines: Sql, edits: Edits) -> Layout:
    query = db.sql(
        "edits.spliced",
        columns=listed(layout.columns),
        rows=layout.rows(db),
        lines=lines,
        edits=edits.table,
        same_basket=equal(layout.keys, "r", "e"),
    )
    return replace(layout, substitute=query)


def edit_copy(db: Backend, copy: WorkingCopy, edits: Edits) -> Layout:
    """Apply the edits to the working copy, and return the whole table as it then reads."""
    layout = copy.items.layout
    apply(db, edits, copy.table, trusted("t.line = e.line"), [(c.of(), c) for c in layout.lowered])
    return _spliced(db, layout, copy.table, edits)


def preview(db: Backend, copy: WorkingCopy, edits: Edits) -> Layout:
    """The whole table as the edits would leave it, with nothing written."""
    layout = copy.items.layout
    lines = db.sql(
        "edits.preview",
        columns=listed(layout.columns),
        new_columns=listed(new_value(c) if c in layout.lowered else c for c in layout.columns),
        lines=copy.table,
        edits=edits.table,
    )
    return _spliced(db, layout, lines, edits)
