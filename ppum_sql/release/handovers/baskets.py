"""The baskets that have been handed over, and knowing them again in a table of another name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.model.kind import Kind
from ppum_sql.model.source import AnySource, Source
from ppum_sql.records.digests import row_hashes
from ppum_sql.records.runs import Run, on_source
from ppum_sql.source.columns import Column, equal, listed, not_null
from ppum_sql.source.layout import Layout

_AGREEING = 0.75  # of the baskets with the same keys: some change after they left, and a few agree by chance


def run_ids(db: Backend, runs: Iterable[Run]) -> Sql:
    return db.stage(run_id=np.array([run.run_id for run in runs], np.int64))


def typed(db: Backend, layout: Layout, columns: Iterable[Column]) -> Sql:
    """The stored texts of a table called h, as the layout's columns."""
    texts = {key: trusted(f"h.basket[{n}]") for n, key in enumerate(layout.keys, 1)}
    return joined(
        fill("{value} AS {alias}", value=c.cast(db, texts.get(c, ident("h", c.alias))), alias=c.of())
        for c in columns
    )


def handed_baskets(db: Backend, layout: Layout, runs: Iterable[Run]) -> Sql:
    """The keys of the baskets that first left with those runs."""
    return db.sql("history.frozen", keys=typed(db, layout, layout.keys), runs=run_ids(db, runs))


def not_handed(db: Backend, layout: Layout, runs: Sequence[Run]) -> Layout:
    """The layout over the baskets that none of these runs handed over."""
    if not runs:
        return layout
    handed, same = handed_baskets(db, layout, runs), equal(layout.keys, "r", "f")
    return replace(
        layout, substitute=db.sql("history.not_among", rows=layout.rows(db), frozen=handed, same_basket=same)
    )


def only_new(db: Backend, layout: Layout, runs: Iterable[Run]) -> Layout:
    """As `not_handed`, but from a copy of those baskets, so that no later step reads the others."""
    keys = [key.called("") for key in layout.keys]
    query = db.sql(
        "history.new_rows",
        table=layout.table.sql,
        has_keys=not_null(keys, "t"),
        frozen=handed_baskets(db, layout, runs),
        same_basket=equal(keys, "t", "f", layout.keys),
    )
    return replace(layout, substitute=None, selected=db.once(query))


def first_left_with(db: Backend, run: Run, layout: Layout) -> Layout:
    """The layout over the baskets that no handover before the run's own had."""
    handed, same = handed_baskets(db, layout, [run]), equal(layout.keys, "r", "f")
    query = db.sql("history.among", rows=layout.rows(db), frozen=handed, same_basket=same)
    return layout.reading(db, db.kept(query))


def basket_digests(db: Backend, layout: Layout, with_digest: bool = True) -> Sql:
    rows = row_hashes(db, layout.rows(db), [layout.item, *layout.lowered[:1]] if with_digest else [])
    digest = db.sql("history.basket_digest") if with_digest else trusted("CAST(NULL AS BIGINT)")
    return db.sql(
        "history.baskets", keys=listed(layout.keys), digest=digest, rows=rows, has_keys=not_null(layout.keys)
    )


def recorded_by(kind: Kind, source: AnySource) -> tuple[object, ...]:
    """The columns by which an edit is recorded."""
    element_key = (source.tid,) if isinstance(source, Source) else (source.sid, source.pos)
    return kind, *element_key, source.item, source.qty, source.value is None


def is_replayable(run: Run, kind: Kind, source: AnySource, identity: str) -> bool:
    """Whether a run's edits mean the same in this table. Another table may call its columns otherwise."""
    if run.source_identity == identity:
        return recorded_by(run.kind, run.source) == recorded_by(kind, source)
    then, now = ((given.qty is None, given.value is None) for given in (run.source, source))
    return run.kind is kind and then == now


class Likeness(NamedTuple):
    """Of a table's baskets that have the key of a handed-over one: how many there are, and are that basket."""

    shared: int
    agreeing: int

    @property
    def is_same(self) -> bool:
        return self.agreeing > 0 and self.agreeing >= _AGREEING * self.shared


def likeness(db: Backend, layout: Layout, runs: Iterable[Run]) -> Likeness:
    """Keys are compared as text, since the runs may have read a table of other types."""
    query = db.sql(
        "history.likeness",
        runs=run_ids(db, runs),
        texts=joined(key.text(db, "r") for key in layout.keys),
        baskets=basket_digests(db, layout),
        rows=layout.rows(db),
        item=layout.item.text(db, "r"),
        pos=layout.pos.text(db, "r") if layout.pos else trusted("NULL"),
        qty=layout.qty.of("r") if layout.qty else trusted(1),
    )
    return Likeness(*db.one(query))


def same_baskets(db: Backend, layout: Layout, runs: list[Run], known: Iterable[str]) -> dict[str, bool]:
    """The tables among the runs' sources whose keys are this table's too, and whether their baskets are.

    Those in `known` have the same baskets, as has any table that an earlier run found to be one with them.
    """
    found, untested = dict.fromkeys(known, True), {run.source_identity for run in runs if run.handed_over}
    while True:
        for run in runs:
            tables = [run.source_identity, *run.continues]
            if any(found.get(table) for table in tables):
                found |= dict.fromkeys(tables, True)
        if not (untested := untested - found.keys()):
            return found
        identity = min(untested)
        untested.remove(identity)
        if (alike := likeness(db, layout, (r for r in on_source(runs, identity) if r.handed_over))).shared:
            found[identity] = alike.is_same
