"""`check`."""

from __future__ import annotations

from contextlib import ExitStack
from inspect import signature
from typing import Any

from ppum_sql.api.arguments import sequence_kind
from ppum_sql.api.preflight import note_low, preflight
from ppum_sql.api.running import rehearse
from ppum_sql.api.sanitize import request_for, sanitize
from ppum_sql.backends import Access, backend_for, restarting
from ppum_sql.errors import PpumError
from ppum_sql.model.arrays import Kind, PatternSet
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.source import AnySource, Sensitive, SequenceSource, Source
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
    **options: Any,
) -> list[Finding]:
    """Everything that `sanitize` would refuse or warn of, all at once. It takes the same options.

    Nothing is written. With `min_support` or a `SequenceSource`, the check is for sequences. Where rows are
    fixed or patterns are protected, only a plan can tell whether the secrets can be hidden, so it makes one.
    """
    signature(sanitize).bind(conn, sensitive, min_utility, **options)
    if source is None:
        source = Source() if min_support is None else SequenceSource()
    of_sequences = isinstance(source, SequenceSource) or min_support is not None
    kind = sequence_kind(min_support, min_utility) if of_sequences else Kind.ITEMSETS
    threshold, findings = min_support if min_utility is None else min_utility, Findings()
    request = request_for(kind, threshold, {"sensitive": sensitive, "source": source, **options}, findings)
    db, so_far = backend_for(conn), len(findings)

    @restarting
    def look() -> None:
        del findings[so_far:]
        with stage("Checking"), db.transaction(Access.READ), ExitStack() as scope:
            job = preflight(db, request, findings, scope)
            if not (job and job.sensitive) or findings.errors:
                return
            if job.threshold and (job.history.frozen or job.protect.size or request.source.editable):
                rehearse(db, job, findings)
            elif isinstance(job.sensitive, PatternSet):
                note_low(db, job, measured(db, job.items, job.items.layout, job.sensitive), findings)

    try:
        look()
    except PpumError as error:
        findings.add("error", error.code, error.cause, error.remedy, error.count)
    return list(findings)
