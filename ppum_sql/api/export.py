"""`export`: the release as a file that has been read back and verified."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ppum_sql.api.verify import HANDOVERS, changed_release, copy_release
from ppum_sql.auditing.conclusion import GUESSABLE
from ppum_sql.backends import Access, Backend, backend_for, restarting
from ppum_sql.backends.scratch import scratch
from ppum_sql.errors import HidingError, PpumError, option, some
from ppum_sql.formats.detect import blaming, named_format, unpacked
from ppum_sql.formats.files import AnyPath, as_path, compress, drafted, sha256_of, suffix
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.result import Status
from ppum_sql.progress import stage
from ppum_sql.records.exports import Export, record_export, require_not_database
from ppum_sql.records.runs import Run, get_run, require_one_release
from ppum_sql.release.exposure import keep_row_profits, secrets_of
from ppum_sql.release.history import hand_over
from ppum_sql.release.rows import is_intact, released
from ppum_sql.run.audit import audit_of, warnings

_ACCEPTABLE = (GUESSABLE,)
_EXTENSIONS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".spmf": "spmf",
    ".txt": "spmf",
    ".duckdb": "duckdb",
    ".ddb": "duckdb",
    ".db": "duckdb",
}


@dataclass(frozen=True)
class Exported:
    """The file that `export` wrote, and the sensitive patterns as they were measured in it."""

    path: Path
    format: str
    run_id: int
    rows: int
    columns: list[str]
    sha256: str
    sensitive: tuple[Status, ...]
    findings: list[Finding]
    committed: bool


def _format(path: Path, given: str | None) -> str:
    if given is None and suffix(path) not in _EXTENSIONS:
        remedy = f"End it in .parquet, .csv, .spmf or .duckdb, or pass {option('format')}."
        raise PpumError(f"The name {path.name!r} does not say which format to write.", remedy, "bad_argument")
    format = _EXTENSIONS[suffix(path)] if given is None else named_format(given, list(HANDOVERS))
    if format == "duckdb" and os.path.lexists(f"{path}.wal"):
        remedy = "Close the program that has it open, or choose another name."
        raise PpumError(f"DuckDB would replay '{path}.wal' into the export.", remedy, "file_exists")
    return format


def _accepted(given: object) -> list[str]:
    codes = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
    if unknown := [code for code in codes if code not in _ACCEPTABLE]:
        cause = f"{option('accept')} names {unknown[0]!r}, which is no refusal that can be accepted."
        raise PpumError(cause, f"Choose among: {', '.join(_ACCEPTABLE)}.", "bad_argument")
    return [code for code in _ACCEPTABLE if code in codes]


def _require_unguessable(db: Backend, run: Run, accepted: list[str], findings: Findings) -> None:
    for finding in warnings(audit_of(db, run).audit, run.cover):
        if finding.code != GUESSABLE:
            findings.append(finding)
        elif GUESSABLE in accepted:
            findings.add("note", "guessable", finding.message, "This was accepted.", finding.count)
        else:
            raise HidingError(finding.message, finding.remedy, "guessable", finding.count)


def _write(db: Backend, run: Run, format: str, draft: Path, path: Path, accepted: list[str]) -> Exported:
    findings, release = Findings(), released(db, run)
    _require_unguessable(db, run, accepted, findings)
    keep_row_profits(db, run, release.layout)
    with scratch() as work:
        types = copy_release(db, release, work)
        handover = HANDOVERS[format](work, secrets_of(db, run), run.release_table, findings)
        with stage("Writing the file"):
            expected = handover.expected()
            handover.write(draft)
            if path.suffix.lower() == ".gz":
                compress(draft)
        with stage("Reading the file back"), unpacked(draft) as plain, blaming(path, format):
            if handover.read(plain) != expected:
                cause = f"The {format} file does not read back as the release, so it was discarded."
                raise HidingError(cause, "Choose a format that can hold all its values.", "file_changed")
            found = handover.exposure(types)
    if exposed := [status.pattern for status in found if not status.hidden]:
        cause = f"Sensitive patterns are exposed in the file, so it was discarded: {some(exposed)}."
        raise HidingError(cause, "Sanitize again.", "exposed", len(exposed))
    now, sha256 = datetime.now(UTC).replace(tzinfo=None), sha256_of(draft)
    shown = os.fsencode(path.absolute()).decode(errors="replace")
    record_export(db, Export(run.run_id, now, shown, format, expected, types, sha256, accepted))
    columns = handover.columns(list(types))
    if db.nested:
        message = "The handover is recorded in your open transaction."
        findings.add(
            "warning", "not_committed", message, "Commit before the file leaves, or later runs ignore it."
        )
    return Exported(
        path, format, run.run_id, expected.rows, columns, sha256, tuple(found), list(findings), not db.nested
    )


@restarting
def export(
    conn: object,
    to: AnyPath,
    *,
    format: str | None = None,
    overwrite: bool = False,
    name: str | None = None,
    run_id: int | None = None,
    accept: Sequence[str] = (),
) -> Exported:
    """Write a run's release as Parquet, CSV, SPMF text or a new DuckDB file.

    It is the latest run's, and among several releases `name` or `run_id` must choose. The extension gives
    the format, and `.gz` compresses it. The file gets its name only after it has been read back, found equal
    to the release, and found to hide every secret. The run is then marked as handed over, so that later runs
    of its name repeat these rows exactly.

    A release in which `audit` finds a secret guessable is refused, unless `accept` has "guessable" or the run
    asked for no cover.
    """
    db, path, accepted = backend_for(conn), as_path(to), _accepted(accept)
    with db.transaction(Access.READ):
        require_not_database(db, path)
    format = _format(path, format)
    # The handover commits before the file appears, so no file is ever out without its record.
    with stage("Exporting"), drafted(path, overwrite) as draft, db.transaction(Access.WRITE):
        if run_id is None:
            require_one_release(db, name)
        run = get_run(db, run_id, name)
        if not is_intact(db, run):
            raise HidingError(*changed_release(db, run), "release_changed")
        hand_over(db, run)
        return _write(db, run, format, draft, path, accepted)
