"""Whether a run's sensitive patterns are hidden in a table now, by SQL alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.model.arrays import Kind, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.result import Status
from ppum_sql.model.source import AnySource, SequenceSource, TableName
from ppum_sql.model.threshold import Threshold
from ppum_sql.store import catalog
from ppum_sql.store.layout import layout_of, with_table
from ppum_sql.store.measure import measured, statuses
from ppum_sql.store.positions import OwnOrder, in_own_order
from ppum_sql.store.runs import Run
from ppum_sql.store.spellings import other_spellings, respelled
from ppum_sql.store.survey import share_base, survey


@dataclass(frozen=True)
class Secrets:
    """All that is needed to test a table, in any database. Items and profits are text."""

    kind: Kind
    source: AnySource  # names the columns; its `where` applies to the source table only
    source_identity: tuple[str, str]  # the run's database, and the table's identity in it
    threshold: Threshold
    names: list[str]
    patterns: list[list[list[str]]]  # lists of elements
    profits: dict[str, str]
    spellings: dict[str, str]
    order: OwnOrder | None


def _own_order(db: Backend, run: Run) -> OwnOrder | None:
    """The type of the run's positions, unless it is text, from the release or else the source."""
    if isinstance(run.source, SequenceSource):
        for name in (run.release.parts, run.source.events):
            table = catalog.find_relation(db, name)
            if pos := table and catalog.find_column(catalog.columns_of(db, table), run.source.pos):
                return None if pos.is_free_text else OwnOrder(db, pos)
    return None


def secrets_of(db: Backend, run: Run) -> Secrets:
    rows = db.all(db.sql("runs.sensitive_patterns", run_id=run.run_id))
    patterns = [
        [
            [item for _, item in element]
            for _, element in groupby(zip(numbers, items, strict=True), lambda e: e[0])
        ]
        for _, items, numbers in rows
    ]
    profits = db.mapping(db.sql("runs.profits", run_id=run.run_id))
    spellings = db.mapping(db.sql("runs.spellings", run_id=run.run_id))
    table, names = (run.database, run.source_identity), [row[0] for row in rows]
    order = _own_order(db, run)
    return Secrets(
        run.kind, run.source, table, run.given_threshold, names, patterns, profits, spellings, order
    )


def exposure(db: Backend, table_name: TableName, secrets: Secrets) -> list[Status]:
    """Measure every sensitive pattern in a table that has the release's columns."""
    table = catalog.relation(db, table_name)
    source = replace(with_table(secrets.source, table_name), keep=(), scale=())
    if (db.database, catalog.identity(db, table)) != secrets.source_identity:
        source = replace(source, where=None)
    involved = {item for pattern in secrets.patterns for element in pattern for item in element}
    if source.default_profit is None and not secrets.threshold.is_share and involved <= set(secrets.profits):
        source = replace(source, default_profit=0)  # items that have appeared since cannot matter
    layout = in_own_order(db, layout_of(db, source, secrets.kind), secrets.order)
    spellings = other_spellings(db, layout, sorted({*involved, *secrets.profits})) | secrets.spellings
    layout, findings = respelled(db, layout, spellings), Findings()
    items = survey(db, layout, findings, secrets.profits)
    findings.raise_errors()
    codes = {item: code for item in involved if (code := items.code(item)) is not None}
    present = np.array(
        [all(item in codes for e in pattern for item in e) for pattern in secrets.patterns], np.bool_
    )
    coded = [
        [[codes.get(item, 0) for item in element] for element in pattern] for pattern in secrets.patterns
    ]
    patterns = PatternSet.of(coded)
    found = measured(db, items, layout, patterns.take(present))
    patterns.utility[present], patterns.support[present] = found.utility, found.support
    total = share_base(db, items) if secrets.threshold.is_share else 0
    return statuses(secrets.names, patterns, secrets.threshold.scaled(items.places).at(total), items.places)
