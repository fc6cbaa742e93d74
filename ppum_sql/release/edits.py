"""A plan's new quantities as rows in the database, and the UPDATE and DELETE that apply them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Staged
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.model.arrays import Int64s, Lines, offsets_of
from ppum_sql.model.result import Edit, Move, Number
from ppum_sql.release.scaled_columns import Lowered, in_proportion, spelled
from ppum_sql.release.working_copy import WorkingCopy
from ppum_sql.source.columns import Column, equal, listed
from ppum_sql.source.fixed_point import WIDE, declared_places
from ppum_sql.source.layout import Layout
from ppum_sql.source.survey import used_places


class Origin(NamedTuple):
    """The earlier edit that one replays, with the values that it gave the `scale` columns."""

    run_id: int
    edit_id: int
    scaled: dict[str, str | None]


@dataclass(frozen=True)
class Edits:
    """`table` has the edited lines of the working copy, with `deleted` and a `new_` twin of each lowered column."""

    table: Sql
    listed: list[Edit | Move]
    deleted: int
    replayed: int
    removed: int  # scaled utility
    voids: int = 0  # of the deleted rows; these are not in the working copy
    moved: int = 0
    carried: tuple[Column, ...] = ()  # what a moved line takes from its target. These have `new_` twins too

    @property
    def updated(self) -> int:
        return len(self.listed) - self.deleted - self.moved


def new_value(column: Column) -> Column:
    return column.called(f"new_{column.alias}")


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


def _purchase_quantities(copy: WorkingCopy, chosen: Int64s) -> list[str]:
    lines, items = copy.lines, copy.items
    start, end = _runs_around(lines, chosen)
    running = offsets_of(lines.units)  # may wrap around, which differences survive
    sums = (running[end] - running[start]) * items.step[lines.items[chosen]]
    return [str(items.qty_scale.number(amount)) for amount in sums.tolist()]


def plain_number(value: Decimal) -> Number:
    return int(value) if value == int(value) else value.normalize(WIDE)


def _finite(text: str | None) -> Decimal | None:
    return Decimal(text) if text is not None and Decimal(text).is_finite() else None


def _scaled_values(
    db: Backend, copy: WorkingCopy, chosen: Int64s, quantities: Sequence[tuple[Decimal, Decimal]]
) -> list[dict[str, str | None]]:
    """For each updated line, the text of its new `scale` values by column name."""
    layout = copy.items.layout
    values: list[dict[str, str | None]] = [{} for _ in quantities]
    if not (layout.scale and layout.qty):
        return values
    factors = [column for column in (layout.profit, *layout.keep) if column and column.is_number]
    texts = joined(column.text(db, "l") for column in (*layout.scale, *factors))
    rows = db.all(db.sql("edits.details", columns=texts, lines=copy.table, chosen=db.stage(line=chosen)))
    numbers = [[*map(_finite, row), Decimal(1)] for row in rows]
    for n, column in enumerate(layout.scale):
        lowered = {
            k: Lowered(value, *quantities[k], row[len(layout.scale) :])
            for k, row in enumerate(numbers)
            if quantities[k][1] and (value := row[n]) is not None
        }
        declared = declared_places(column)
        places = used_places(db, layout, column) if declared is None else declared
        results = dict(zip(lowered, in_proportion(column, places, list(lowered.values())), strict=True))
        for k, row in enumerate(rows):
            values[k][column.name] = spelled(results[k], row[n]) if k in results else row[n]
    return values


def stage_edits(
    db: Backend, copy: WorkingCopy, units: Int64s, origins: Mapping[int, Origin], moved: Int64s
) -> Edits:
    """Work out every new value. `origins` gives the earlier edit that a line's edit replays.

    The `moved` lines have no units left here, but are not deleted.
    """
    items, lines, layout = copy.items, copy.lines, copy.items.layout
    chosen = np.flatnonzero(units != lines.units)
    codes, stays = lines.items[chosen], ~np.isin(chosen, moved)
    deleted = (units[chosen] == 0) & stays
    wanted = [column.of("l") for column in layout.element_key] + [c.text(db, "l") for c in layout.lowered[:1]]
    details = db.all(
        db.sql("edits.details", columns=joined(wanted), lines=copy.table, chosen=db.stage(line=chosen))
    )
    n_keys, n_element = len(layout.keys), len(layout.element_key)
    old_texts = [row[n_element] if layout.qty else "1" for row in details]
    news = (items.qty_scale.number(scaled) for scaled in (units[chosen] * items.step[codes]).tolist())
    quantities = list(zip(map(Decimal, old_texts), news, strict=True))
    origin = [origins.get(line) or Origin(0, n, {}) for n, line in enumerate(chosen.tolist(), 1)]
    scaled = [
        own | was.scaled
        for own, was in zip(_scaled_values(db, copy, chosen, quantities), origin, strict=True)
    ]
    removed = (lines.units[chosen] - units[chosen]) * lines.unit_utility[chosen] * stays
    new_texts = [
        spelled(new, old) if new else "0" for (_, new), old in zip(quantities, old_texts, strict=True)
    ]
    recorded: dict[str, Staged] = {
        "edit_id": np.arange(1, len(chosen) + 1),
        "deleted": deleted,
        "old_text": old_texts,
        "new_text": new_texts,
        "scaled": [json.dumps(values) if values else None for values in scaled],
        "group_qty": _purchase_quantities(copy, chosen),
        "twin": chosen - _runs_around(lines, chosen, lines.units, lines.unit_utility)[0],
        "removed": removed,
        "origin_run": np.array([was.run_id for was in origin], np.int64),
        "origin_edit": np.array([was.edit_id for was in origin], np.int64),
    }
    texts = {
        c.alias: [values[c.name] for values in scaled] if n else new_texts
        for n, c in enumerate(layout.lowered)
    }
    typed = [
        db.sql("edits.new_value", old=c.of("l"), new=c.cast(db, c.of("c")), alias=new_value(c).of())
        for c in layout.lowered
    ]
    query = db.sql(
        "edits.edited_lines",
        lines=copy.table,
        changes=db.stage(line=chosen, **recorded, **texts),
        columns=joined([*(ident("c", name) for name in recorded), *typed]),
    )
    edits: list[Edit | Move] = [
        Edit(
            row[0] if n_keys == 1 else row[:n_keys],
            items.values[code],
            plain_number(old),
            plain_number(new),
            *row[n_keys:n_element],
        )
        for row, code, (old, new) in zip(details, codes.tolist(), quantities, strict=True)
    ]
    replayed = sum(was.run_id > 0 for was in origin)
    return Edits(db.kept(query), edits, int(deleted.sum()), replayed, int(removed.sum()), moved=len(moved))


def not_as_planned(what: str) -> PpumError:
    return PpumError(
        f"The written table is not what was planned: {what}.",
        "Nothing was changed. Look for a trigger or rule on the table, a source that reads the release,"
        f" or a {option('where')} that depends on the quantity.",
        "not_as_planned",
    )


def update(db: Backend, table: Sql, edits: Sql, same_row: Sql, changes: Sequence[tuple[Sql, Sql]]) -> int:
    """One UPDATE of `table AS t` from `edits AS e`, given pairs of a column and its new value."""
    assignments = joined(fill("{name} = {value}", name=name, value=value) for name, value in changes)
    return db.execute(
        db.sql("edits.update", table=table, edits=edits, same_row=same_row, assignments=assignments)
    )


def apply(
    db: Backend,
    edits: Edits,
    table: Sql,
    same_row: Sql,
    lowered: Sequence[Column],
    own: bool,
    deleted: int = 0,
) -> None:
    """Run the edits on our `own` working copy or on the source, of whose rows some may be `deleted` already."""

    def assign(columns: Sequence[Column], which: str) -> int:
        changes = [(c.of() if own else ident(c.name), new_value(c).of("e")) for c in columns]
        return update(db, table, edits.table, joined([same_row, db.sql(which)], " AND "), changes)

    if edits.deleted:
        deleted += db.execute(db.sql("edits.delete", table=table, edits=edits.table, same_row=same_row))
    updated = assign(lowered, "edits.is_lowered") if edits.updated else 0
    updated += assign(edits.carried, "edits.is_moved") if edits.moved else 0
    if (updated, deleted) != (planned := edits.updated + edits.moved, edits.deleted):
        raise not_as_planned(
            f"{updated:,} rows were updated and {deleted:,} deleted, not {planned:,} and {edits.deleted:,}"
        )


def _spliced(db: Backend, layout: Layout, lines: Sql, edits: Edits) -> Layout:
    query = db.sql(
        "edits.spliced",
        columns=listed(layout.columns),
        rows=layout.rows(db),
        lines=lines,
        edits=edits.table,
        same_basket=equal(layout.keys, "r", "e"),
        voids=db.sql("voids.left_out", edits=edits.table, same_purchase=equal(layout.purchase_key, "r", "e"))
        if edits.voids
        else Sql(),
    )
    return replace(layout, substitute=query)


def edit_copy(db: Backend, copy: WorkingCopy, edits: Edits) -> Layout:
    """Apply the edits to the working copy, and return the whole table as it then reads."""
    layout = copy.items.layout
    apply(db, edits, copy.table, trusted("t.line = e.line"), layout.lowered, True, edits.voids)
    return _spliced(db, layout, copy.table, edits)


def preview(db: Backend, copy: WorkingCopy, edits: Edits) -> Layout:
    """The whole table as the edits would leave it, with nothing written."""
    layout = copy.items.layout
    lines = db.sql(
        "edits.preview",
        columns=listed(layout.columns),
        new_columns=listed(
            new_value(c) if c in (*layout.lowered, *edits.carried) else c for c in layout.columns
        ),
        lines=copy.table,
        edits=edits.table,
    )
    return _spliced(db, layout, lines, edits)
