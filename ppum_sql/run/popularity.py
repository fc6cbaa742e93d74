"""Saying beforehand which secrets cannot be hidden without leaving a hole."""

from __future__ import annotations

from functools import partial

from ppum_sql.auditing.holes import explained_by_popularity
from ppum_sql.auditing.tuning import BASKETS_TO_JUDGE
from ppum_sql.backends import Backend
from ppum_sql.errors import option, some
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Shape
from ppum_sql.model.search import Search
from ppum_sql.run.preflight import Job
from ppum_sql.run.sight import miner_of, rules_in


def note_popular(db: Backend, job: Job, secrets: PatternSet, findings: Findings) -> None:
    """`secrets` carry their utility and support in the source."""
    high = secrets.take((secrets.lengths > 1) & (secrets.utility >= job.threshold))
    if job.options.kind.shape is Shape.SEQUENCE or not high.size:
        return
    search = Search(job.options.kind, job.threshold, None, budget=job.options.budget)
    counted = rules_in(db, job.items, partial(miner_of, db, job.items, job.items.layout, search), high)
    popular = high.take(explained_by_popularity(high, counted.expected(), job.threshold))
    if popular.size and counted.baskets >= BASKETS_TO_JUDGE:
        findings.add(
            "warning" if job.options.cover else "note",
            "popular_items",
            f"Item popularity alone makes {popular.size:,} of the secrets high: {some(job.items.describe(popular))}."
            " A recipient can work them out from item totals, and hiding them digs a hole that names them.",
            f"Take them out of {option('sensitive')}, or raise the threshold.",
            popular.size,
        )
