"""`report`: one confidential page for an auditor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from ppum_sql.api.connecting import connecting
from ppum_sql.api.verify import successor, verify_table
from ppum_sql.auditing.conclusion import GUESSABLE
from ppum_sql.backends import Access, backend_for, restarting
from ppum_sql.formats.files import AnyPath, as_path, drafted
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.progress import stage
from ppum_sql.records.exports import all_exports, require_not_database
from ppum_sql.records.runs import get_run
from ppum_sql.records.summary import records, spread
from ppum_sql.reporting.page import Facts, render
from ppum_sql.run.audit import audit_of, warnings


@dataclass(frozen=True)
class Reported:
    """The page that `report` wrote. `ok` is its verdict, and `findings` say why it is not."""

    path: Path
    run_id: int
    ok: bool
    findings: list[Finding]


@connecting("read")
@restarting
def report(
    conn: object, to: AnyPath, *, overwrite: bool = False, name: str | None = None, run_id: int | None = None
) -> Reported:
    """Write a self-contained HTML page on a run, by default the latest, that only its owner can read.

    The page names the secrets. Its verdict comes from the audit, and from verifying the release now, unless a
    later run has replaced it. Nothing is written to the database.
    """
    db, path, findings = backend_for(conn), as_path(to), Findings()
    with stage("Writing the report"), db.transaction(Access.READ):
        require_not_database(db, path)
        with drafted(path, overwrite, private=True) as draft:
            run = get_run(db, run_id, name)
            later = successor(db, run)
            if later is None:
                with findings.catching():
                    findings += verify_table(db, run, None).findings
            exports = [export for export in all_exports(db) if export.run_id == run.run_id]
            problems, accepted = findings.errors, any(GUESSABLE in export.accepted for export in exports)
            can_audit = run.options is not None or not (later or problems)
            audit, look_alikes = audit_of(db, run) if can_audit else (None, [])
            for finding in warnings(audit, run.cover) if audit is not None else []:
                if finding.code != GUESSABLE:
                    findings.append(finding)
                else:
                    findings.append(replace(finding, severity="note" if accepted or later else "error"))
            facts = Facts(
                run=run,
                problems=problems,
                audit=audit,
                look_alikes=look_alikes,
                accepted=accepted,
                replaced_by=later.run_id if later else None,
                metrics=records(db, run, "metrics")[0],
                secrets=records(db, run, "secrets"),
                periods=records(db, run, "periods") if (run.options or {}).get("has_periods") else [],
                lost=records(db, run, "lost"),
                new=records(db, run, "new"),
                items=records(db, run, "items"),
                totals=records(db, run, "totals") if run.moved else [],
                spread=spread(db, run),
                exports=exports,
            )
            draft.write_text(render(facts), "utf-8")
    return Reported(path, run.run_id, not findings.errors, list(findings))
