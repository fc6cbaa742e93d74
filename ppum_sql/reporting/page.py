"""From a run's figures to the page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import zip_longest

from jinja2 import Environment, PackageLoader, StrictUndefined

from ppum_sql.model.audit import SHORT_LIST, Audit, LookAlike, Sign, figure
from ppum_sql.model.findings import Finding
from ppum_sql.model.periods import HANDOVER, Scope
from ppum_sql.records.exports import Export
from ppum_sql.records.runs import Run
from ppum_sql.records.summary import Bin, Record
from ppum_sql.reporting.chart import crowd_chart, spread_chart

_PLOTTED = 20  # secrets that are shown by period
_TALLEST = 4  # times the threshold; a taller column is cut off, so that the others stay legible


@dataclass(frozen=True)
class Facts:
    """All that the page shows. `problems` are what verifying the release found wrong just now."""

    run: Run
    problems: list[Finding]
    audit: Audit | None  # None if the run stored none, and its release is gone
    look_alikes: Sequence[LookAlike]
    accepted: bool  # an export has taken on that secrets are guessable
    replaced_by: int | None
    metrics: Record
    secrets: list[Record]
    periods: list[Record]
    lost: list[Record]
    new: list[Record]
    items: list[Record]
    totals: list[Record]  # of the moved items
    spread: list[Bin]
    exports: list[Export]


def _percent(share: float) -> str:
    """Three significant digits, so that a small change never shows as none."""
    return f"{float(f'{share * 100:.3g}'):.10f}".rstrip("0").rstrip(".") + "%"


def _by_period(rows: list[Record], order: list[str]) -> list[Record]:
    """For each secret, its figures in the periods that make up the release, and in the wider ones."""
    own: dict[str, list[Record]] = {}
    for row in rows:
        own.setdefault(row["pattern"], []).append(row)
    found = []
    for periods in filter(None, map(own.get, order[:_PLOTTED])):
        is_labelled = any(
            row["scope"] == Scope.PERIOD and not row["period"].startswith(HANDOVER) for row in periods
        )
        narrow = [Scope.PERIOD, *[Scope.NEW] * (not is_labelled)]
        columns = [row for row in periods if row["scope"] in narrow]
        top = max(
            [
                1.1,
                *(
                    row[key] / row["threshold"]
                    for row in columns
                    for key in ("utility_before", "utility_after")
                ),
            ]
        )
        wider = [row for row in periods if row["scope"] not in (*narrow, Scope.PART)]
        found.append(periods[0] | {"columns": columns, "wider": wider, "top": min(top, _TALLEST)})
    return found


def render(facts: Facts) -> str:
    """Every value is escaped, and the page's own policy forbids scripts and requests."""
    run = facts.run
    measure = run.kind.measure
    templates = Environment(
        loader=PackageLoader("ppum_sql.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["amount"] = lambda value: _amount(value, run.places)
    templates.filters["count"] = lambda value: f"{value:,.10g}"
    templates.filters["percent"] = _percent
    templates.filters["width"] = lambda value, whole: f"{min(max(value / (whole or 1), 0), 1):.2%}"
    templates.filters["figure"] = figure
    audited = [] if facts.audit is None else facts.audit.worst_first()
    order = {secret.pattern: n for n, secret in enumerate(audited)}
    secrets = sorted(facts.secrets, key=lambda row: order.get(row["pattern"], not row["was_high"]))
    points = [alike for alike in facts.look_alikes if alike.strength is not None]
    secrets = [row | {"audit": a, "number": n} for n, (row, a) in enumerate(zip_longest(secrets, audited), 1)]
    if len(secrets) > SHORT_LIST:
        secrets = [row for row in secrets if (row["audit"].is_notable if row["audit"] else row["was_high"])]
    return templates.get_template("report.html").render(
        vars(facts),
        secrets=secrets,
        left_out=len(facts.secrets) - len(secrets),
        signs=[sign for sign in Sign if any(sign in secret.places for secret in audited)],
        crowd=crowd_chart(points, audited, run.kind.shape)
        if points and any(s.places for s in audited)
        else None,
        by_period=_by_period(facts.periods, [row["pattern"] for row in secrets]),
        measure=measure,
        noun=run.kind.shape,
        chart=spread_chart(facts.spread, measure) if facts.spread else None,
        now=datetime.now(UTC),
        version=version("ppum-sql"),
    )


def _amount(value: float, places: int) -> str:
    """Two decimals where there are any, and more only where they are not zero."""
    whole, _, decimals = f"{value:,.{min(places, 6)}f}".partition(".")
    return f"{whole}.{decimals[:2]}{decimals[2:].rstrip('0')}".rstrip(".")
