"""The rows of `ppum.runs`."""

from __future__ import annotations

import getpass
import json
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime
from fractions import Fraction
from itertools import groupby
from typing import Any

from ppum_sql.backends import Backend
from ppum_sql.backends.text import fill, ident, joined
from ppum_sql.errors import PpumError, option, some, suggestion, whole_number
from ppum_sql.model.findings import Finding
from ppum_sql.model.kind import Kind, Shape
from ppum_sql.model.source import RELATED_ROLES, AnySource, Related, SequenceSource, Source
from ppum_sql.model.threshold import Threshold
from ppum_sql.records import schema
from ppum_sql.source import catalog
from ppum_sql.source.catalog import Relation

_SECRET_TABLES = (
    "items",
    "spellings",
    "patterns",
    "secrets",
    "supersets",
    "edits",
    "exports",
    "row_profits",
    "basket_strata",
    "periods",
    "period_secrets",
    "moves",
    "totals",
    "members",
)
_OUTLIVE_A_PURGE = ("name", "run_by", "continues", "moved")
_AUDIT_TABLES = ("audits", "signs", "look_alikes")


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
    def name(self) -> str | None:
        """Whose release it is."""
        return (self.options or {}).get("name")

    @property
    def run_by(self) -> str | None:
        """The role that made the run or, where the engine has none, the system's user."""
        return (self.options or {}).get("run_by")

    @property
    def is_unaddressed(self) -> bool:
        """Whether it ran in place or wrote the default release, so that its table names no recipient."""
        return self.in_place or self.release_table == default_release(self.source_table, None)

    @property
    def continues(self) -> list[str]:
        """The identities of the other tables that it found to have held its source's baskets."""
        return list((self.options or {}).get("continues", []))

    @property
    def handed_over(self) -> bool:
        return self.handover is not None

    @property
    def moved(self) -> int:
        """How many lines it moved, those that it replayed included."""
        return int((self.options or {}).get("moved", 0))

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


def current_user(db: Backend) -> str | None:
    if db.has_roles:
        return str(db.one(db.sql("runs.user"))[0])
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user need have no name
        return None


def default_release(table: str, name: str | None) -> str:
    return f"{table}_sanitized_{name.lower()}" if name else f"{table}_sanitized"


def named(runs: list[Run], name: str | None) -> list[Run]:
    """The runs of one name in any letter case, or those without a name."""
    return [run for run in runs if (run.name or "").lower() == (name or "").lower()]


def chosen_by(runs: list[Run], name: object) -> list[Run]:
    """The runs of a name that a user gives, which must have some; with no name, every run."""
    if name is None:
        return runs
    if isinstance(name, str) and name and (found := named(runs, name)):
        return found
    remedy = suggestion(str(name), {run.name for run in runs if run.name}) or "List the names with `runs`."
    raise PpumError(f"There is no release named {name!r} in this database.", remedy, "no_such_run")


def sensitive_patterns(db: Backend, run: Run) -> list[tuple[str, list[list[str]]]]:
    """Each secret as text, and as a list of elements."""
    return [
        (
            text,
            [
                [item for _, item in element]
                for _, element in groupby(zip(numbers, items, strict=True), lambda e: e[0])
            ],
        )
        for text, items, numbers in db.all(db.sql("runs.sensitive_patterns", run_id=run.run_id))
    ]


def on_source(runs: list[Run], identity: str) -> list[Run]:
    return [run for run in runs if run.source_identity == identity]


def numbered(runs: list[Run], run_id: object) -> Run:
    number = whole_number(run_id, option("run_id"))
    for run in runs:
        if run.run_id == number:
            return run
    raise PpumError(f"There is no run {number} in this database.", "List them with `runs`.", "no_such_run")


def get_run(db: Backend, run_id: int | None = None, name: str | None = None) -> Run:
    """A run whose release and secrets still stand; by default the latest, of that name, that is not undone."""
    runs = all_runs(db)
    chosen = chosen_by(runs, name)
    standing = [run for run in chosen if not run.undone]
    if run_id is None and not standing:
        whose = f"The name {name!r}" if name else "This database"
        raise PpumError(f"{whose} has no run that stands.", "Run `sanitize` first.", "no_such_run")
    run = standing[-1] if run_id is None else numbered(runs, run_id)
    remedy = "Name another run, or sanitize again."
    if run not in chosen:
        raise PpumError(f"Run {run.run_id} was not made for {name!r}.", remedy, "no_such_run")
    if run.purged:
        raise PpumError(f"Run {run.run_id} was purged.", remedy, "run_purged")
    if run.undone:
        raise PpumError(f"Run {run.run_id} was undone.", remedy, "run_undone")
    return run


def _supersedes(db: Backend, run: Run, earlier: Run) -> bool:
    """Whether a run on another table is the same recipient's next: by name, or as its table was renamed."""
    if run.name:
        return earlier.handed_over
    is_continued = earlier.source_identity in run.continues and run.is_unaddressed and earlier.is_unaddressed
    return is_continued and not catalog.find_relation(db, (earlier.source_schema, earlier.source_table))


def require_one_release(db: Backend, name: str | None = None) -> None:
    """Which of several releases is meant cannot be guessed: they may be for different recipients.

    One name's runs on a table are one release. Without a name, so are those in place and those into the
    default release, since neither names anyone.
    """
    latest: dict[tuple[str, object], Run] = {}
    for run in chosen_by(all_runs(db), name):
        if not run.undone and (table := catalog.existing(db, run.release)):
            whose = (run.name or "").lower()
            latest = {key: r for key, r in latest.items() if key[0] != whose or not _supersedes(db, run, r)}
            latest[whose, run.source_identity if whose or run.is_unaddressed else table] = run
    ordered = sorted(latest.items(), key=lambda entry: entry[1].run_id)
    standing = [r for r in {(whose, r.release): r for (whose, _), r in ordered}.values() if not r.purged]
    if len(standing) > 1:
        releases = [
            f"{run.release_table!r} (run {run.run_id}{f' for {run.name}' * bool(run.name)})"
            for run in standing
        ]
        ways = [option("name")] * (name is None and any(run.name for run in standing)) + [option("run_id")]
        cause = f"{f'The name {name!r}' if name else 'This database'} has several releases: {some(releases)}."
        raise PpumError(cause, f"Choose one with {' or '.join(ways)}.", "several_releases", len(standing))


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
    for table in (*_SECRET_TABLES, *_AUDIT_TABLES):
        db.execute(db.sql("runs.forget", table=ident(table), run_id=run.run_id))
    source = json.dumps(asdict(replace(run.source, where=None, period=None, default_profit=None)))
    db.execute(db.sql("runs.mark_purged", run_id=run.run_id, source=source))
    options = {key: value for key, value in (run.options or {}).items() if key in _OUTLIVE_A_PURGE}
    db.execute(db.sql("runs.set_options", run_id=run.run_id, options=json.dumps(options)))
