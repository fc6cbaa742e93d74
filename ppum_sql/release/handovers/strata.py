"""Which baskets belong together: by the period, and by the handover in which they first left."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.model.findings import Findings
from ppum_sql.model.periods import HANDOVER, Period, Scope
from ppum_sql.model.threshold import exact
from ppum_sql.records.runs import Run
from ppum_sql.release.handovers.baskets import run_ids, typed
from ppum_sql.release.handovers.measures import ByStratum
from ppum_sql.source.columns import equal, listed, not_null
from ppum_sql.source.joined.expressions import Expression, as_value, expression, result_of
from ppum_sql.source.joined.join import LINES, Reach
from ppum_sql.source.layout import Layout

MAX_PERIODS = 1000
_STRADDLING = 0.1  # a date is the basket's unless more than this share of the baskets span two months by it
_NEW = 0  # in place of the run that first handed a basket over


@dataclass(frozen=True)
class Strata:
    """`table` has the key of every basket, and its `stratum`. Lists are by stratum."""

    table: Sql
    labels: list[str | None]
    first_left: list[int]
    period: Expression | None  # a line's, over the layout's join
    has_history: bool
    some_are_gone: bool  # handed-over baskets have left the source

    @property
    def is_new(self) -> list[bool]:
        """With one more entry, for the baskets that are gone."""
        return [*(run_id == _NEW for run_id in self.first_left), False]

    def periods(self) -> list[Period]:
        every, parts = tuple(range(len(self.labels))), []
        new = tuple(n for n in every if self.first_left[n] == _NEW)
        groups: dict[str, list[int]] = {}
        for n, (label, run_id) in enumerate(zip(self.labels, self.first_left, strict=True)):
            if self.period or run_id != _NEW:
                name = (label or "no period") if self.period else f"{HANDOVER} {run_id}"
                groups.setdefault(name, []).append(n)
        for name, group in groups.items():
            parts += [
                Period(Scope.PART, f"the new baskets of {name}", (n,))
                for n in group
                if n in new and group[1:]
            ]
        return [
            *parts,
            *(Period(Scope.PERIOD, name, tuple(group)) for name, group in groups.items()),
            *[Period(Scope.NEW, "the new baskets", new)] * self.has_history,
            Period(Scope.RELEASE, "the release", every),
            *[Period(Scope.HELD, "all that the recipient holds", (*every, len(every)))] * self.some_are_gone,
        ]

    def measures(self, db: Backend) -> ByStratum:
        return ByStratum(db, self.table, len(self.is_new))


class _Labels(NamedTuple):
    value: Expression  # a line's period
    table: Sql  # the output of periods.labelled


def _rows(db: Backend, layout: Layout, period: Expression) -> Sql:
    """The table's rows with one more value, called period."""
    extra = (fill("{value} AS period", value=period.value),)
    return replace(layout, substitute=None, extra=extra, reach=layout.reach | period.reads).rows(db)


def _labelled(db: Backend, layout: Layout, rows: Sql, label: Sql) -> Sql:
    keys, has_keys = listed(layout.keys), not_null(layout.keys)
    return db.kept(db.sql("periods.labelled", keys=keys, label=label, rows=rows, has_keys=has_keys))


def _given(db: Backend, layout: Layout, text: str) -> _Labels:
    try:
        found = expression(db, layout.join, text, as_value(db, layout.join))
        rows = _rows(db, layout, found)
        db.try_query(db.sql("source.first_rows", rows=rows, limit=trusted(0)))
    except PpumError as error:
        cause = f"{option('period')} does not work. {error.cause}"
        raise PpumError(
            cause, "Give a column, or SQL such as date_trunc('month', sold_on).", "bad_expression"
        ) from None
    query = db.sql("joined.no_values", value=found.value, table=layout.join.sql(db, found.joins))
    return _Labels(found, _labelled(db, layout, rows, result_of(db, query, "period").text(db, "r")))


def _by_month(db: Backend, layout: Layout, findings: Findings) -> _Labels | None:
    """By the first released date that belongs to the basket, if there are several months in it."""
    candidates = [(k.role, k.table.name, c) for k in layout.links if k.role == "baskets" for c in k.keep]
    own = [*layout.keys, *layout.keep, *filter(None, [layout.pos])]
    for role, table, column in [*candidates, *((LINES, layout.table.name, column) for column in own)]:
        if not re.fullmatch(r"date|timestamp[\w() ]*", column.base):
            continue
        date = Expression(ident(table, column.name), Reach({(role, column.name)}))
        label = db.sql("periods.month", text=column.called("period").text(db, "r"))
        labelled = _labelled(db, layout, _rows(db, layout, date), label)
        baskets, straddling, months = db.one(db.sql("periods.label_counts", labelled=labelled))
        if straddling <= _STRADDLING * baskets and 1 < months <= MAX_PERIODS:
            message = f"Each of the {months:,} calendar months of {column.name!r} is a period."
            findings.add(
                "note", "monthly_periods", message, f"Choose others with {option('period')}.", months
            )
            month = db.sql("periods.month", text=column.called("").text(db, table))
            return _Labels(replace(date, value=month), labelled)
    return None


def _in_order(label: str | None, run_id: int) -> tuple[bool, Decimal, str, bool, int]:
    return label is None, exact(label) or Decimal(0), label or "", run_id == _NEW, run_id


def strata_of(
    db: Backend,
    layout: Layout,
    period: str | None,
    by_month: bool,
    lineage: Sequence[Run],
    findings: Findings,
) -> Strata | None:
    """None if the table is all one period, of which nothing was handed over."""
    labelled = (
        _given(db, layout, period)
        if period is not None
        else _by_month(db, layout, findings)
        if by_month
        else None
    )
    if labelled is None and not lineage:
        return None
    every = (
        labelled.table
        if labelled
        else _labelled(db, layout, _rows(db, layout, Expression(trusted("0"))), trusted("NULL"))
    )
    query = db.sql("periods.never_left", keys=listed(layout.keys), labelled=every)
    if lineage:
        query = db.sql(
            "periods.first_left",
            keys=typed(db, layout, layout.keys),
            own_keys=listed(layout.keys, "b"),
            labelled=every,
            runs=run_ids(db, lineage),
            same_basket=equal(layout.keys, "b", "f"),
        )
    baskets = db.kept(query)
    found = db.all(db.sql("periods.strata", baskets=baskets))
    if (count := len({label for label, _, _ in found})) > MAX_PERIODS:
        cause = f"{option('period')} takes {count:,} values, and the limit is {MAX_PERIODS:,}."
        raise PpumError(
            cause, "Give longer periods, such as date_trunc('month', sold_on).", "too_large", count
        )
    if len(found) <= 1 and not lineage:
        return None
    found.sort(key=lambda row: _in_order(row[0], row[1]))
    labels, first_left = [row[0] for row in found], [row[1] for row in found]
    numbers = db.stage(
        stratum=np.arange(len(found)),
        label=[label or "" for label in labels],
        run_id=np.array(first_left, np.int64),
    )
    table = db.kept(db.sql("periods.numbered", keys=listed(layout.keys), baskets=baskets, numbers=numbers))
    present = sum(size for _, run_id, size in found if run_id != _NEW)
    gone = bool(lineage) and db.one(db.sql("periods.count_handed", runs=run_ids(db, lineage)))[0] > present
    return Strata(table, labels, first_left, labelled.value if labelled else None, bool(lineage), gone)
