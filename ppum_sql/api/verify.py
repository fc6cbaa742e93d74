"""`verify`: are the secrets hidden now? SQL alone answers, so no kernel has a say in its own verdict."""

from __future__ import annotations

import os
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ppum_sql.api.connecting import connecting
from ppum_sql.backends import Access, Backend, backend_for, restarting
from ppum_sql.backends.scratch import scratch
from ppum_sql.backends.text import ident
from ppum_sql.errors import PpumError, option, some
from ppum_sql.formats.content import Integers, integers_among
from ppum_sql.formats.detect import blaming, format_of, unpacked
from ppum_sql.formats.files import AnyPath, as_path, existing_file, sha256_of
from ppum_sql.formats.folder import FOLDERS, MANIFEST, other_files, read_manifest
from ppum_sql.formats.handover import OUTGOING, Csv, DuckDbFile, Handover, Parquet, outgoing_related
from ppum_sql.formats.spmf import DIALECTS
from ppum_sql.formats.spmf_handover import Spmf
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.result import Status, exposed_among
from ppum_sql.model.source import TableName
from ppum_sql.progress import stage
from ppum_sql.records.exports import Content, Export, all_exports
from ppum_sql.records.runs import Run, all_runs, get_run, named, numbered, on_source
from ppum_sql.records.summary import records
from ppum_sql.release.exposure import Secrets, exposure, secrets_of
from ppum_sql.release.related import stored_tables
from ppum_sql.release.rows import Released, changed_table, is_intact, released
from ppum_sql.source import catalog
from ppum_sql.source.transfer import copy_out, typed

HANDOVERS: dict[str, type[Handover]] = {"parquet": Parquet, "csv": Csv, "spmf": Spmf, "duckdb": DuckDbFile}


@dataclass(frozen=True)
class Verdict:
    """True if every sensitive pattern is hidden in `target`, and its content is not known to differ.

    `intact` says whether the row count and digest are the run's; it is None for a table other than the
    run's release, which is not compared. `labels` has the patterns by their items' names, where those are known,
    and `notable` lists the group secrets and those that were high in the source.
    """

    ok: bool
    run_id: int
    target: str
    intact: bool | None
    sensitive: tuple[Status, ...]
    findings: list[Finding]
    labels: dict[str, str] = field(default_factory=dict, repr=False)
    notable: list[str] = field(default_factory=list, repr=False)

    def __bool__(self) -> bool:
        return self.ok


def _verdict(
    db: Backend, run: Run, target: str, intact: bool | None, found: list[Status], findings: Findings
) -> Verdict:
    if exposed := exposed_among(found):
        in_periods = any(finding.code == "exposed_period" for finding in findings)
        by_lift = " by their lift" * all(s.utility < s.threshold and not in_periods for s in found)
        message = (
            f"{len(exposed):,} of {len(found):,} sensitive patterns are exposed{by_lift}: {some(exposed, 3)}."
        )
        findings.add("error", "exposed", message, "Do not hand it over.", len(exposed))
    recorded = records(db, run, "secrets")
    labels = {row["pattern"]: row["labels"] for row in recorded if row["labels"]}
    groups = len((run.options or {}).get("groups", []))
    notable = [
        row["pattern"] for n, row in enumerate(recorded) if row["was_high"] or n >= len(recorded) - groups
    ]
    return Verdict(
        not findings.errors, run.run_id, target, intact, tuple(found), list(findings), labels, notable
    )


def successor(db: Backend, run: Run) -> Run | None:
    """The latest run that has written to this run's table since."""
    later = (r for r in reversed(all_runs(db)) if r.run_id > run.run_id and not r.undone)
    return next((r for r in later if r.release == run.release), None)


def changed_release(db: Backend, run: Run) -> tuple[str, str]:
    """The cause and the remedy, for a release that is not intact."""
    cause = f"The table {changed_table(db, run)!r} no longer holds the rows that run {run.run_id} left in it."
    later = successor(db, run)
    return cause, f"Run {later.run_id} has replaced them." if later else "Sanitize again."


def verify_table(db: Backend, run: Run, name: TableName | None) -> Verdict:
    name = catalog.recorded(db, run.release).parts if name is None else name
    table, findings = catalog.relation(db, name), Findings()
    if table != run.release:
        found = exposure(db, name, secrets_of(db, run), findings)
        message = f"{str(table)!r} is not the release of run {run.run_id}, so its content was not compared."
        findings.add("note", "not_compared", message, "")
        recorded = records(db, run, "secrets")
        if gone := [
            s.pattern for s, r in zip(found, recorded, strict=True) if r["support_after"] and not s.support
        ]:
            message = f"Patterns that occur in the release occur nowhere in this table: {some(gone, 3)}."
            findings.add("warning", "absent_patterns", message, "Check that no item was renamed.", len(gone))
        return _verdict(db, run, str(table), None, found, findings)
    found, intact = [], False
    with findings.catching():
        intact = is_intact(db, run)
        if not intact:
            findings.add("error", "release_changed", *changed_release(db, run))
        found = exposure(db, name, secrets_of(db, run), findings)
    return _verdict(db, run, str(table), intact, found, findings)


def copy_release(db: Backend, release: Released, work: Backend) -> dict[str, str]:
    """Fill the scratch table `OUTGOING` and those of the related tables, and return the first's types."""
    for n, (link, query) in enumerate(release.related):
        copy_out(work, outgoing_related(n), db, query, [typed(c.name, c.base) for c in link.released])
    columns = [typed(column.name, column.base) for column in release.layout.released]
    made = copy_out(work, ident(OUTGOING), db, release.query, columns)
    return {column.name: column.type for column in made}


def handover_of(
    kind: type[Handover], work: Backend, secrets: Secrets, run: Run, findings: Findings
) -> Handover:
    return kind(work, secrets, run.release_table, findings, [stored.table for stored in stored_tables(run)])


class _Reference(NamedTuple):
    """What a faithful file holds, if that is known, and the types of the lines' columns."""

    content: Content | None
    types: dict[str, str]
    integers: Integers

    @classmethod
    def of(cls, export: Export) -> _Reference:
        return cls(export.content, export.types, integers_among(export.types, export.digest_version))


def _reference(db: Backend, run: Run, format: str, exports: list[Export]) -> _Reference:
    """By an export that was made, or else by the release."""
    for export in exports:
        is_alike = (export.format == "spmf") == (format == "spmf") and not export.only_new
        if export.run_id == run.run_id and is_alike:
            return _Reference.of(export)
    with scratch() as work:
        types = copy_release(db, released(db, run), work)
        kind = Spmf if format == "spmf" else DuckDbFile  # all the others hold the same
        handover = handover_of(kind, work, secrets_of(db, run), run, Findings())
        handover.integers = integers_among(types)
        return _Reference(handover.expected() if is_intact(db, run) else None, types, handover.integers)


def _verify_file(db: Backend, run_id: int | None, name: str | None, path: Path) -> Verdict:
    run, exports, in_folder = get_run(db, run_id, name), all_exports(db), os.path.isdir(path)
    sha256 = sha256_of(existing_file(path / MANIFEST if in_folder else path))
    known = next((export for export in reversed(exports) if export.sha256 == sha256), None)
    findings, found, intact, origin = Findings(), [], False, None
    if known:
        origin = numbered(all_runs(db), known.run_id)
    if origin and name and not named([origin], name):
        message = f"{path.name!r} is the export of run {origin.run_id}, which was not made for {name!r}."
        findings.add("error", "other_name", message, "Do not hand it to them.")
    elif origin and run_id is None:
        siblings = on_source(named(all_runs(db), origin.name), origin.source_identity)
        run = next(
            (r for r in reversed(siblings) if r.kind is origin.kind and not (r.undone or r.purged)), run
        )
    if known and known.run_id != run.run_id:
        message = f"This is the export of run {known.run_id}, tested against the secrets of run {run.run_id}."
        findings.add("note", "other_run", message, f"Choose others with {option('run_id')}.")
    with findings.catching():
        format = (
            read_manifest(path).format
            if in_folder
            else known.format
            if known
            else format_of(path, "utf-8-sig")
        )
        format = "spmf" if format in DIALECTS else format
        expected, types, integers = _Reference.of(known) if known else _reference(db, run, format, exports)
        with (
            scratch() as work,
            nullcontext(path) if in_folder else unpacked(path) as plain,
            blaming(path, format),
        ):
            kind, errors = (FOLDERS if in_folder else HANDOVERS)[format], len(findings.errors)
            handover = handover_of(
                kind,
                work,
                secrets_of(db, run, origin, bool(known and known.only_new)),
                origin or run,
                findings,
            )
            handover.integers = integers
            content = handover.read(plain)
            intact = content == expected and len(findings.errors) == errors
            if others := other_files(path, handover.files):
                message = f"The folder also holds {some(others, 3)}, which was not verified."
                findings.add("warning", "other_files", message, "Hand over only the export.", len(others))
            if expected is None:
                findings.add("error", "release_changed", *changed_release(db, run))
            elif handover.related and not handover.holds_related:
                message = f"The release of run {run.run_id} has several tables, and {path.name!r} only one."
                findings.add("error", "file_changed", message, "Verify the folder.")
            elif content != expected:
                detail = "other values, other columns or another row order"
                if content.rows != expected.rows:
                    detail = f"{content.rows:,} rows, not {expected.rows:,}"
                message = f"{path.name!r} is not the release of run {run.run_id}: it has {detail}."
                findings.add("error", "file_changed", message, "Export it again.")
            elif intact and not known:
                message = f"{path.name!r} has the release's rows, but `export` did not write these bytes."
                remedy = "Its metadata was not checked. Hand over an export."
                findings.add("warning", "not_exported", message, remedy)
            found = handover.exposure(types)
    return _verdict(db, run, str(path), intact, found, findings)


@connecting("read")
@restarting
def verify(
    conn: object,
    *,
    table: TableName | None = None,
    file: AnyPath | None = None,
    name: str | None = None,
    run_id: int | None = None,
) -> Verdict:
    """Measure a run's sensitive patterns in a table, a file or a folder; by default in the latest release.

    The release, and any file, must also have the row count and content digest that the run left. The
    result is true if all is well. Nothing is written.
    """
    if table is not None and file is not None:
        raise PpumError("Both a table and a file are given.", "Verify one at a time.", "bad_argument")
    db = backend_for(conn)
    with stage("Verifying"), db.transaction(Access.READ):
        if file is not None:
            return _verify_file(db, run_id, name, as_path(file))
        return verify_table(db, get_run(db, run_id, name), table)
