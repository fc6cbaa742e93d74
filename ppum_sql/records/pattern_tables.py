"""Writing patterns as rows, with their items gathered into arrays by SQL."""

from __future__ import annotations

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, trusted
from ppum_sql.model.arrays import Int64s, PatternSet, owners
from ppum_sql.model.kind import Measure, Shape
from ppum_sql.model.source import TableName
from ppum_sql.records.outputs import Mark, earlier_output, write_table
from ppum_sql.source import catalog
from ppum_sql.source.items import Items


def staged_entries(db: Backend, patterns: PatternSet, ids: Int64s) -> Sql:
    """A row per item of each pattern. Elements are numbered from 1."""
    return db.stage(
        pattern_id=ids[owners(patterns.offsets)],
        n=np.arange(len(patterns.items)),
        element=patterns.elements + np.int32(1),
        code=patterns.items,
    )


def write_patterns(db: Backend, name: TableName, items: Items, patterns: PatternSet) -> None:
    kind, ids = items.layout.kind, np.arange(1, patterns.size + 1)
    utility = trusted("" if kind.measure is Measure.SUPPORT else "p.utility,")
    if items.places:
        unit = trusted("0." + "1".rjust(items.places, "0"))
        utility = db.sql("release.decimal_utility", unit=unit, places=trusted(items.places))
    query = db.sql(
        "release.create_patterns",
        patterns=db.stage(pattern_id=ids, utility=patterns.utility, support=patterns.support),
        entries=staged_entries(db, patterns, ids),
        dictionary=items.dictionary(db),
        elements=trusted("" if kind.shape is Shape.SET else "e.elements,"),
        utility=utility,
    )
    target = catalog.new_relation(db, name)
    write_table(db, target, earlier_output(db, target, Mark.PATTERNS), Mark.PATTERNS, query)
