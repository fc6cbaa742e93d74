"""The rows of `ppum.runs`."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from fractions import Fraction
from typing import Any

from ppum_sql.backends import Backend
from ppum_sql.backends.text import fill, ident, joined
from ppum_sql.errors import PpumError, option, some, whole_number
from ppum_sql.model.findings import Finding
from ppum_sql.model.kind import Kind, Shape
from ppum_sql.model.source import RELATED_ROLES, AnySource, Related, SequenceSource, Source
from ppum_sql.model.threshold import Threshold
from ppum_sql.records import schema
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation

_SECRET_TABLES = ("items", "spellings", "patterns", "secrets", "supersets", "edits", "exports", "row_profits")


@dataclass(frozen=True)
class Run:
    """One run of `sanitize`. Thresholds and totals are integers, scaled by 10 ** places; the time is UTC."""

    run_id: int
    created_at: datetime
    kind: Kind
    source_identity: str = field(repr=False)
    source_schema: str
    source_table: str
    source: AnySource = field(repr=False)
    release_is_temporary: bool = field(repr=False)
    release_schema: str
    release_table: str
    in_place: bool
    strategy: str
    cover: int
    threshold: str = field(repr=False)
    threshold_is_share: bool = field(repr=False)
    places: int = field(repr=False)
    threshold_before: int = field(repr=False)
    threshold_after: int = field(repr=False)
    total_before: int = field(repr=False)
    total_after: int = field(repr=False)
    max_length: int | None
    max_length_is_automatic: bool = field(repr=False)
    lower_bound: int = field(repr=False)
    release_rows: int
    release_digest: str = field(repr=False)
    call_digest: str = field(repr=False)
    findings: list[Finding] = field(repr=False)
    journal: dict[str, list[str]] | None = field(repr=False)
    fresh: bool = field(repr=False)
    own_edits: int = field(repr=False)
    known_handover: int = field(repr=False)
    beneath: list[int] = field(repr=False)
    handover: int | None = None
    undone: bool = False
    purged: bool = False
    options: dict[str, Any] | None = field(default=None, repr=False)  # further ones; None in format version 1
    database: str = field(default="", repr=False)  # where it was read from; not stored

    @property
    def release(self) -> Relation:
        return Relation(
            "temp" if self.release_is_temporary else self.database, self.release_schema, self.release_table
        )

    @property
    def handed_over(self) -> bool:
        return self.handover is not None

    @property
    def in_effect(self) -> bool:
        """Whether the source table holds this run's edits."""
        return self.in_place and not self.undone

    @property
    def given_threshold(self) -> Threshold:
        return Threshold(Fraction(self.threshold), self.threshold_is_share)


_COLUMNS = [column.name for column in fields(Run) if column.name not in ("options", "database")]


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}


def _parsed(stored: dict[str, Any], options: str | None, database: str) -> Run:
    kind = Kind(stored["kind"])
    arguments = _with_tuples(json.loads(stored["source"]))
    arguments |= {
        role: Related(**_with_tuples(arguments[role])) for role in RELATED_ROLES if arguments.get(role)
    }
    parsed = {
        "kind": kind,
        "source": (Source if kind.shape is Shape.SET else SequenceSource)(**arguments),
        "findings": [Finding(**finding) for finding in json.loads(stored["findings"])],
        "beneath": json.loads(stored["beneath"]),
        "journal": json.loads(stored["journal"] or "null"),
    }
    return Run(**(stored | parsed), options=json.loads(options or "null"), database=database)


def all_runs(db: Backend) -> list[Run]:
    """Every run, oldest first."""
    if not (version := schema.installed(db)):
        return []
    options = db.mapping(db.sql("runs.options")) if version > 1 else {}
    rows = db.all(db.sql("runs.all", columns=joined(map(ident, _COLUMNS))))
    return [
        _parsed(dict(zip(_COLUMNS, row, strict=True)), options.get(row[0]), database)
        for database, *row in rows
    ]


def default_release(table: str) -> str:
    return f"{table}_sanitized"


def on_source(runs: list[Run], identity: str) -> list[Run]:
    return [run for run in runs if run.source_identity == identity]


def numbered(runs: list[Run], run_id: object) -> Run:
    number = whole_number(run_id, option("run_id"))
    for run in runs:
        if run.run_id == number:
            return run
    raise PpumError(f"There is no run {number} in this database.", "List them with `runs`.", "no_such_run")


def get_run(db: Backend, run_id: int | None = None) -> Run:
    """A run whose release and secrets still stand; by default the latest that is not undone."""
    runs = all_runs(db)
    standing = [run for run in runs if not run.undone]
    if run_id is None and not standing:
        raise PpumError("This database has no run that stands.", "Run `sanitize` first.", "no_such_run")
    run = standing[-1] if run_id is None else numbered(runs, run_id)
    remedy = "Name another run, or sanitize again."
    if run.purged:
        raise PpumError(f"Run {run.run_id} was purged.", remedy, "run_purged")
    if run.undone:
        raise PpumError(f"Run {run.run_id} was undone.", remedy, "run_undone")
    return run


def require_one_release(db: Backend) -> None:
    """Which of several releases is meant cannot be guessed: they may be for different recipients.

    A table's runs in place and those into its default release are one release, since neither names anyone.
    """
    latest: dict[object, Run] = {}
    for run in all_runs(db):
        if not run.undone and (table := catalog.existing(db, run.release)):
            is_unnamed = run.in_place or run.release_table == default_release(run.source_table)
            latest[run.source_identity if is_unnamed else table] = run
    standing = {run.release: run for run in sorted(latest.values(), key=lambda run: run.run_id)}.values()
    names = [f"{run.release_table!r} (run {run.run_id})" for run in standing if not run.purged]
    if len(names) > 1:
        cause = f"This database has several releases: {some(names)}."
        raise PpumError(cause, f"Choose one with {option('run_id')}.", "several_releases", len(names))


def insert(db: Backend, run: Run) -> None:
    stored = {name: getattr(run, name) for name in _COLUMNS} | {
        "kind": run.kind.value,
        "source": json.dumps(asdict(run.source)),
        "findings": json.dumps([asdict(finding) for finding in run.findings]),
        "beneath": json.dumps(run.beneath),
        "journal": run.journal and json.dumps(run.journal),
    }
    values = joined(fill("{value}", value=value) for value in stored.values())
    db.execute(db.sql("runs.insert", columns=joined(map(ident, stored)), values=values))
    db.execute(db.sql("runs.insert_options", run_id=run.run_id, options=json.dumps(run.options)))


def forget(db: Backend, run: Run) -> None:
    """Delete a run's secrets. Its row stays, as do the keys of the baskets that it handed over."""
    for table in _SECRET_TABLES:
        db.execute(db.sql("runs.forget", table=ident(table), run_id=run.run_id))
    source = json.dumps(asdict(replace(run.source, where=None, default_profit=None)))
    db.execute(db.sql("runs.mark_purged", run_id=run.run_id, source=source))
