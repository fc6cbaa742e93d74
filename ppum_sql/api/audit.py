"""`audit`: could a recipient pick the secrets out of the release?"""

from __future__ import annotations

from ppum_sql.api.connecting import connecting
from ppum_sql.api.verify import changed_release
from ppum_sql.backends import Access, backend_for, restarting
from ppum_sql.model.audit import Audit
from ppum_sql.model.findings import Findings
from ppum_sql.progress import stage
from ppum_sql.records.runs import get_run
from ppum_sql.release.rows import is_intact
from ppum_sql.run.audit import audit_of


@connecting("read")
@restarting
def audit(conn: object, run_id: int | None = None, *, name: str | None = None) -> Audit:
    """Say whether each secret of a run, by default the latest, stands out among its look-alikes in the release.

    The result is true if none does, and the release is still as the run left it. Nothing is written.
    """
    db, findings = backend_for(conn), Findings()
    with stage("Auditing"), db.transaction(Access.READ):
        run = get_run(db, run_id, name)
        if is_intact(db, run):
            return audit_of(db, run).audit
        findings.add("error", "release_changed", *changed_release(db, run))
    return Audit(False, run.run_id, (), 0, list(findings))
