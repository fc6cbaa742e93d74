"""`export`: the release as a file that has been read back and verified."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ppum_sql.api.connecting import connecting
from ppum_sql.api.verify import HANDOVERS, changed_release, copy_release, handover_of
from ppum_sql.auditing.conclusion import GUESSABLE
from ppum_sql.backends import Access, Backend, backend_for, restarting
from ppum_sql.backends.connect import Private
from ppum_sql.backends.scratch import scratch
from ppum_sql.errors import HidingError, PpumError, option, some
from ppum_sql.formats.content import DIGEST_VERSION, integers_among
from ppum_sql.formats.detect import blaming, named_format, unpacked
from ppum_sql.formats.files import AnyPath, as_path, compress, drafted, sha256_of, suffix
from ppum_sql.formats.folder import FOLDERS, MANIFEST, drafted_folder, is_folder, other_files, require_room
from ppum_sql.model.audit import Audit
from ppum_sql.model.declared import SWITCH
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.result import Status, exposed_among
from ppum_sql.progress import stage
from ppum_sql.records.exports import Export, record_export, require_not_database
from ppum_sql.records.runs import Run, get_run, require_one_release
from ppum_sql.release.exposure import keep_row_profits, secrets_of
from ppum_sql.release.handovers.baskets import first_left_with
from ppum_sql.release.history import hand_over
from ppum_sql.release.rows import Released, is_intact, is_new_part_intact, released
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
    """The file or folder that `export` wrote, and the sensitive patterns as they were measured in it.

    `rows` and `columns` are those of the lines. A folder's `sha256` is its manifest's, which has the files'.
    """

    path: Path
    format: str
    run_id: int
    rows: int
    columns: list[str]
    sha256: str
    sensitive: tuple[Status, ...]
    findings: list[Finding]
    committed: bool
    related: dict[str, list[str]]  # the columns of each further table


class _Destination(NamedTuple):
    path: Path
    format: str
    is_folder: bool
    overwrite: bool


def _format(path: Path, given: str | None) -> str:
    if given is None and suffix(path) not in _EXTENSIONS:
        remedy = f"End it in .parquet, .csv, .spmf or .duckdb, or pass {option('format')}."
        raise PpumError(f"The name {path.name!r} does not say which format to write.", remedy, "bad_argument")
    format = _EXTENSIONS[suffix(path)] if given is None else named_format(given, list(HANDOVERS))
    if format == "duckdb" and os.path.lexists(f"{path}.wal"):
        remedy = "Close the program that has it open, or choose another name."
        raise PpumError(f"DuckDB would replay '{path}.wal' into the export.", remedy, "file_exists")
    return format


def _destination(to: AnyPath, format: str | None, overwrite: bool) -> _Destination:
    path = as_path(to)
    if not is_folder(to, path):
        return _Destination(path, _format(path, format), False, overwrite)
    return _Destination(
        path, "parquet" if format is None else named_format(format, list(FOLDERS)), True, overwrite
    )


def accepted_codes(given: object) -> list[str]:
    codes = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
    if unknown := [code for code in codes if code not in _ACCEPTABLE]:
        cause = f"{option('accept')} names {unknown[0]!r}, which is no refusal that can be accepted."
        raise PpumError(cause, f"Choose among: {', '.join(_ACCEPTABLE)}.", "bad_argument")
    return [code for code in _ACCEPTABLE if code in codes]


def require_unguessable(audit: Audit, cover: int, accepted: list[str], findings: Findings) -> None:
    for finding in warnings(audit, cover):
        if finding.code != GUESSABLE:
            findings.append(finding)
        elif GUESSABLE in accepted:
            findings.add("note", "guessable", finding.message, "This was accepted.", finding.count)
        else:
            raise HidingError(finding.message, finding.remedy, "guessable", finding.count)


def _handed_over(db: Backend, run: Run, only_new: bool) -> Released:
    """The rows that leave, which must be as the run left them. Where only some leave, only those need be."""
    has_part = only_new and "new_content" in (run.options or {})
    if not has_part and not is_intact(db, run):
        raise HidingError(*changed_release(db, run), "release_changed")
    hand_over(db, run)
    release = released(db, run, partial(first_left_with, db, run) if only_new else None)
    if has_part and not (is_new_part_intact(db, run, release.layout) or is_intact(db, run)):
        raise HidingError(*changed_release(db, run), "release_changed")
    return release


def _write(
    db: Backend,
    run: Run,
    release: Released,
    to: _Destination,
    draft: Path,
    accepted: list[str],
    only_new: bool,
) -> Exported:
    path, format = to.path, to.format
    kind = (FOLDERS if to.is_folder else HANDOVERS)[format]
    findings = Findings()
    if release.related and not kind.holds_related:
        cause = f"The release has {len(release.related) + 1} tables, and a {format} file holds one."
        raise PpumError(cause, "Export to a folder, such as outbox/, or to a .duckdb file.", "several_tables")
    require_unguessable(audit_of(db, run).audit, run.cover, accepted, findings)
    keep_row_profits(db, run)
    with scratch() as work:
        handover = handover_of(kind, work, secrets_of(db, run, only_new=only_new), run, findings)
        if to.is_folder:
            require_room(path, handover.files, to.overwrite)
        types = copy_release(db, release, work)
        handover.integers = integers_among(types)
        with stage("Writing the file"):
            expected = handover.expected()
            handover.write(draft)
            if path.suffix.lower() == ".gz" and not to.is_folder:
                compress(draft)
        readable = nullcontext(draft) if to.is_folder else unpacked(draft)
        with stage("Reading the file back"), readable as plain, blaming(path, format):
            if handover.read(plain) != expected or findings.errors:
                cause = f"The {format} file does not read back as the release, so it was discarded."
                raise HidingError(cause, "Choose a format that can hold all its values.", "file_changed")
            found = handover.exposure(types)
    if exposed := exposed_among(found):
        cause = f"Sensitive patterns are exposed in the file, so it was discarded: {some(exposed)}."
        raise HidingError(cause, "Sanitize again.", "exposed", len(exposed))
    now, sha256 = (
        datetime.now(UTC).replace(tzinfo=None),
        sha256_of(draft / MANIFEST if to.is_folder else draft),
    )
    shown = os.fsencode(path.absolute()).decode(errors="replace")
    made = Export(run.run_id, now, shown, format, expected, types, sha256, accepted, only_new, DIGEST_VERSION)
    record_export(db, made)
    columns = handover.columns(list(types))
    related = {link.table.name: [column.name for column in link.released] for link, _ in release.related}
    if others := other_files(path, handover.files):
        message = f"The folder also holds {some(others, 3)}, which is no part of this export."
        findings.add("note", "other_files", message, "Hand over only the files of the manifest.", len(others))
    if only_new and not expected.rows:
        findings.add(
            "warning",
            "nothing_new",
            "No basket is new, so the export is empty.",
            "Sanitize again once some are.",
        )
    if isinstance(db.origin, Private):
        message = "The handover is recorded only in memory, so a later release of these baskets could show the edits."
        remedy = "If there will be one, pass a database as the connection, and the frames in the source."
        findings.add("warning", "history_not_kept", message, remedy)
    if db.nested:
        message = "The handover is recorded in your open transaction."
        findings.add(
            "warning", "not_committed", message, "Commit before the file leaves, or later runs ignore it."
        )
    return Exported(
        path,
        format,
        run.run_id,
        expected.rows,
        columns,
        sha256,
        tuple(found),
        list(findings),
        not db.nested,
        related,
    )


@connecting("write")
@restarting
def export(
    conn: object,
    to: AnyPath,
    *,
    format: str | None = None,
    overwrite: bool = False,
    only_new: bool = False,
    name: str | None = None,
    run_id: int | None = None,
    accept: Sequence[str] = (),
) -> Exported:
    """Write a run's release as Parquet, CSV, SPMF text or a new DuckDB file, or as a folder.

    It is the latest run's, and among several releases `name` or `run_id` must choose. The extension gives
    the format, and `.gz` compresses it. The file gets its name only after it has been read back, found equal
    to the release, and found to hide every secret. The run is then marked as handed over, so that later runs
    of its name repeat these rows exactly.

    A path that ends in a slash, or is a folder, gets a Parquet or CSV file for each table and a manifest. A
    release with related tables needs that, or a DuckDB file.

    `only_new` writes just the baskets that no earlier run has handed over, with their related rows.

    A release in which `audit` finds a secret guessable is refused, unless `accept` has "guessable" or the run
    asked for no cover.
    """
    db, path, accepted = backend_for(conn), as_path(to), accepted_codes(accept)
    with db.transaction(Access.READ):
        require_not_database(db, path)
    SWITCH.checked(only_new, option("only_new"))
    destination = _destination(to, format, overwrite)
    drafting = drafted_folder if destination.is_folder else drafted
    # The handover commits before the file appears, so no file is ever out without its record.
    with stage("Exporting"), drafting(path, overwrite) as draft, db.transaction(Access.WRITE):
        if run_id is None:
            require_one_release(db, name)
        run = get_run(db, run_id, name)
        return _write(db, run, _handed_over(db, run, only_new), destination, draft, accepted, only_new)
