"""One run's figures, read from the views."""

from __future__ import annotations

from typing import Any, NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import ident, joined, trusted
from ppum_sql.records.runs import Run

Record = dict[str, Any]

_EFFECT = "pattern labels utility_before utility_after"
_COLUMNS = {
    "metrics": "hiding_failure misses_cost modification_ratio lost new lower_bound sensitive sensitive_high"
    " exposed others_high rows_updated rows_deleted threshold_before threshold_after total_before total_after",
    "secrets": f"{_EFFECT} support_before support_after was_high hidden high_supersets",
    "periods": "scope period pattern labels utility_before utility_after threshold hidden already_out",
    "lost": _EFFECT,
    "new": _EFFECT,
    "items": "item label row_count rows_updated rows_deleted qty_removed utility_removed share_removed",
    "totals": "item label period rows_before rows_after qty_before qty_after utility_before utility_after is_exact",
}
LISTED_PATTERNS = 500
_BINS = 30


class Bin(NamedTuple):
    """The other high patterns for which ln(utility ÷ threshold) lies from `n` to `n + 1` widths."""

    n: int
    width: float
    kept: int
    lost: int


def records(db: Backend, run: Run, topic: str) -> list[Record]:
    """The run's rows on one of the topics in `_COLUMNS`. Of lost and new patterns, only the best."""
    names = _COLUMNS[topic].split()
    columns, limit = joined(map(ident, names)), trusted(LISTED_PATTERNS)
    rows = db.all(db.sql(f"summary.{topic}", columns=columns, run_id=trusted(run.run_id), limit=limit))
    return [dict(zip(names, row, strict=True)) for row in rows]


def spread(db: Backend, run: Run) -> list[Bin]:
    numbers = {"run_id": run.run_id, "threshold": run.threshold_before, "bins": _BINS}
    return [
        Bin(*row) for row in db.all(db.sql("summary.spread", **{k: trusted(v) for k, v in numbers.items()}))
    ]
