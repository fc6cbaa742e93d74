"""Whether a run's sensitive patterns are hidden in a table now, by SQL alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.errors import PpumError
from ppum_sql.model.arrays import Bools, PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Kind, Measure
from ppum_sql.model.periods import Scope, lifts_above
from ppum_sql.model.result import Status
from ppum_sql.model.source import AnySource, SequenceSource, TableName
from ppum_sql.model.threshold import Threshold
from ppum_sql.records import schema
from ppum_sql.records.periods import StoredPeriods, stored_periods
from ppum_sql.records.row_profits import FIRST_VERSION, RowProfits, are_stored, store_profits
from ppum_sql.records.runs import Run, sensitive_patterns
from ppum_sql.release.handovers.measures import ByStratum
from ppum_sql.release.handovers.verdicts import exposed_groups, exposed_periods, with_periods
from ppum_sql.release.rows import released
from ppum_sql.source import catalog
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import measured, rules, statuses
from ppum_sql.source.naming.groups import Groups, Stored
from ppum_sql.source.positions import OwnOrder, in_own_order
from ppum_sql.source.resolving import stored_layout
from ppum_sql.source.spellings import other_spellings, respelled, tidied_utility
from ppum_sql.source.survey import share_base, survey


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
    row_profits: RowProfits | None  # for a table without the per-row profit column
    options: dict[str, Any]  # as `Run` has them
    periods: StoredPeriods | None
    scope: Scope  # which of the run's baskets the table should hold
    has_keys: bool = True  # the table's baskets have the keys that they have in the release

    @property
    def items(self) -> set[str]:
        members = {item for secret in self.groups for term in secret for item in term["members"]}
        return members | {item for pattern in self.patterns for element in pattern for item in element}

    @property
    def groups(self) -> list[Stored]:
        """The group secrets, with the members that the run found."""
        return list(self.options.get("groups", []))

    def coded(self, items: Items) -> tuple[PatternSet, Bools]:
        """The patterns in a table's codes, and which of them have only items that it knows."""
        codes = {item: code for item in self.items if (code := items.code(item)) is not None}
        present = [all(item in codes for element in pattern for item in element) for pattern in self.patterns]
        coded = [
            [[codes.get(item, 0) for item in element] for element in pattern] for pattern in self.patterns
        ]
        return PatternSet.of(coded), np.array(present, np.bool_)


def _own_order(db: Backend, run: Run) -> OwnOrder | None:
    """The type of the run's positions, unless it is text, from the release or else the source."""
    if isinstance(run.source, SequenceSource):
        for name in (run.release.parts, run.source.events):
            table = catalog.find_relation(db, name)
            if pos := table and catalog.find_column(catalog.columns_of(db, table), run.source.pos):
                return None if pos.is_free_text else OwnOrder(db, pos)
    return None


def _threshold_of_new(db: Backend, run: Run) -> Threshold:
    """The new baskets may be too few to take a share of. The periods' check has each secret's own threshold."""
    stored, amount = stored_periods(db, run), run.threshold_after
    if stored and (n := stored.index(Scope.NEW)) is not None:
        amount = int(stored.thresholds[n].max(initial=1))
    return Threshold(Fraction(amount, 10**run.places))


def secrets_of(db: Backend, run: Run, origin: Run | None = None, only_new: bool = False) -> Secrets:
    """`origin` is the run whose rows are to be tested, if that is another: all, or only those of its new baskets."""
    rows = sensitive_patterns(db, run)
    profits = db.mapping(db.sql("runs.profits", run_id=run.run_id))
    spellings = db.mapping(db.sql("runs.spellings", run_id=run.run_id))
    table, names = (run.database, run.source_identity), [row[0] for row in rows]
    origin, apart = origin or run, None
    if run.source.profit and schema.installed(db) >= FIRST_VERSION:
        apart = RowProfits(db, [origin.run_id, run.run_id], origin.places)
    return Secrets(
        run.kind,
        run.source,
        table,
        _threshold_of_new(db, origin) if only_new and not origin.purged else run.given_threshold,
        names,
        [pattern for _, pattern in rows],
        profits,
        spellings,
        _own_order(db, run),
        apart,
        run.options or {},
        stored_periods(db, run) if origin == run else None,
        Scope.NEW if only_new else Scope.RELEASE,
    )


def _surveyed(db: Backend, layout: Layout, profits: dict[str, str]) -> Items:
    findings = Findings()
    items = survey(db, layout, findings, profits)
    findings.raise_errors()
    return items


def surveyed_release(db: Backend, run: Run, secrets: Secrets) -> Items:
    """The release of a run, if it has any per-row profits, as every release of format version 1 does."""
    layout = in_own_order(db, released(db, run).layout, secrets.order)
    return _surveyed(db, respelled(db, layout, secrets.spellings), secrets.profits)


def keep_row_profits(db: Backend, run: Run) -> None:
    """Before rows leave without the profit column that the run's table has."""
    layout = released(db, run).layout
    if layout.withholds_profit and not are_stored(db, run.run_id):
        items = _surveyed(db, layout, {})
        patterns, present = (secrets := secrets_of(db, run)).coded(items)
        involved = Groups.of(items, secrets.groups).secrets.with_members(patterns.take(present))
        store_profits(db, run.run_id, items, layout, involved)


def exposure(db: Backend, table_name: TableName, secrets: Secrets, findings: Findings) -> list[Status]:
    """Measure every sensitive pattern in a table that has the release's columns, and in each of its periods."""
    table = catalog.relation(db, table_name)
    source, threshold, involved = replace(secrets.source, keep=(), scale=()), secrets.threshold, secrets.items
    is_source = (db.database, catalog.identity(db, table)) == secrets.source_identity
    if source.default_profit is None and not threshold.is_share and involved <= set(secrets.profits):
        source = replace(source, default_profit=0)  # items that have appeared since cannot matter
    layout = in_own_order(db, stored_layout(db, source, table, secrets.kind, is_source), secrets.order)
    whole, spellings = (
        layout,
        other_spellings(db, layout, [*involved, *secrets.profits]) | secrets.spellings,
    )
    if source.profit and not layout.profit and secrets.kind.measure is Measure.UTILITY:
        if secrets.row_profits is None:
            cause = f"The table {str(table)!r} has no column {source.profit!r}."
            raise PpumError(cause, "Its patterns cannot be measured without their profits.", "missing_column")
        if threshold.is_share:
            counted = _surveyed(db, replace(respelled(db, layout, spellings), default_profit=Decimal(0)), {})
            threshold = Threshold(threshold.exact_at(secrets.row_profits.total(counted)))
        variants = {spelling for spelling, item in spellings.items() if item in involved}
        layout = secrets.row_profits.restored(db, layout, involved | variants)
    layout = respelled(db, layout, spellings)
    items = _surveyed(db, layout, secrets.profits)
    patterns, present = secrets.coded(items)
    found = measured(db, items, layout, patterns.take(present))
    least = threshold.scaled(items.places).at(share_base(db, items) if threshold.is_share else 0)
    trimmed = tidied_utility(db, items, found, fold=False)  # as a recipient who trims the padding finds it
    patterns.utility[present] = np.where(trimmed >= least, trimmed, found.utility)
    patterns.support[present] = found.support
    measures = statuses(secrets.names, patterns, least, items.places)
    whole = respelled(db, whole, spellings)
    limit = Fraction(secrets.options["max_lift"]) if "max_lift" in secrets.options else None
    if limit and len(listed := np.flatnonzero(present[: secrets.options.get("listed")])):
        counted_rules = rules(db, items, whole, patterns.take(listed))
        for index in listed[lifts_above(counted_rules, limit, secrets.scope)].tolist():
            measures[index] = measures[index]._replace(hidden=False)
    stored, by_stratum, places = secrets.periods, None, []
    if stored and secrets.has_keys:
        by_stratum = ByStratum(db, stored.strata(db, whole), stored.size), stored
        places = exposed_periods(*by_stratum, items, whole, patterns, present)
    if secrets.groups:
        groups = Groups.of(items, secrets.groups)
        more, further = exposed_groups(db, groups, whole, least, limit, secrets.scope, by_stratum)
        measures, places = measures + more, places + further
    return with_periods(measures, stored, places, findings) if stored else measures
