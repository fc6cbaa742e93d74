"""`check`."""

from __future__ import annotations

from contextlib import ExitStack

from ppum_sql.api.arguments import sequence_kind
from ppum_sql.api.preflight import Request, note_low, preflight
from ppum_sql.backends import Access, backend_for
from ppum_sql.errors import PpumError
from ppum_sql.model.arrays import Kind, PatternSet
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.source import AnySource, Listed, Sensitive, SequenceSource, Source, TableName
from ppum_sql.model.threshold import Amount
from ppum_sql.progress import stage
from ppum_sql.store.measure import measured


def check(
    conn: object,
    sensitive: Sensitive | None = None,
    min_utility: Amount | None = None,
    *,
    min_support: Amount | None = None,
    source: AnySource | None = None,
    into: TableName | None = None,
    in_place: bool = False,
    protect: Listed = (),
    fresh: bool = False,
) -> list[Finding]:
    """Everything that `sanitize` would refuse or warn of before it searches, all at once.

    Nothing is written or locked. With `min_support` or a `SequenceSource`, the check is for sequences.
    """
    if source is None:
        source = Source() if min_support is None else SequenceSource()
    of_sequences = isinstance(source, SequenceSource) or min_support is not None
    kind = sequence_kind(min_support, min_utility) if of_sequences else Kind.ITEMSETS
    threshold = min_support if min_utility is None else min_utility
    request = Request(kind, sensitive, threshold, source, into, in_place, protect, fresh)
    db, findings = backend_for(conn), Findings()
    try:
        with stage("Checking"), db.transaction(Access.READ), ExitStack() as scope:
            job = preflight(db, request, findings, scope)
            if job and isinstance(job.sensitive, PatternSet) and not findings.errors:
                note_low(db, job, measured(db, job.items, job.items.layout, job.sensitive), findings)
    except PpumError as error:
        findings.add("error", error.code, error.cause, error.remedy, error.count)
    return list(findings)
