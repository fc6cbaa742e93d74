"""A run's audit, in the tables behind `ppum.exposure`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import trusted
from ppum_sql.model.audit import AuditedSecret, Limit, LookAlike, Sign

_FIGURES = ("lift_before", "lift_after", "confidence_before", "confidence_after")


def _texts(values: Sequence[float | None]) -> list[str | None]:
    return [None if value is None else repr(value) for value in values]


def record_audit(
    db: Backend, run_id: int, secrets: Sequence[AuditedSecret], look_alikes: Sequence[LookAlike]
) -> None:
    if not secrets:
        return
    staged = db.stage(
        pattern_id=np.arange(1, len(secrets) + 1),
        limited_by=[secret.limit and secret.limit.value for secret in secrets],
        **{name: _texts([getattr(secret, name) for secret in secrets]) for name in _FIGURES},
    )
    db.execute(db.sql("runs.insert_audits", run_id=trusted(run_id), staged=staged))
    signs = [
        (n, secret, sign)
        for n, secret in enumerate(secrets, 1)
        for sign in Sign
        if sign in (*secret.places, *secret.signs)
    ]
    staged = db.stage(
        pattern_id=np.array([n for n, _, _ in signs], np.int64),
        sign=[sign.value for _, _, sign in signs],
        place=np.array([secret.places.get(sign, 0) for _, secret, sign in signs], np.int64),
        reason=[s.reasons[s.signs.index(sign)] if sign in s.signs else None for _, s, sign in signs],
    )
    db.execute(db.sql("runs.insert_signs", run_id=trusted(run_id), staged=staged))
    if look_alikes:
        supports, strengths = zip(*look_alikes, strict=True)
        staged = db.stage(support=np.array(supports, np.int64), strength=_texts(strengths))
        db.execute(db.sql("runs.insert_look_alikes", run_id=trusted(run_id), staged=staged))


def stored_audit(db: Backend, run_id: int) -> tuple[list[AuditedSecret], list[LookAlike]]:
    rows = db.all(db.sql("summary.audit", run_id=run_id))
    signs: dict[int, dict[str, tuple[int, str | None]]] = {row[0]: {} for row in rows}
    for pattern_id, sign, place, reason in db.all(db.sql("summary.signs", run_id=run_id)):
        signs[pattern_id][sign] = place, reason
    secrets = []
    for pattern_id, pattern, limit, *figures in rows:
        own = [(sign, *signs[pattern_id][sign]) for sign in Sign if sign in signs[pattern_id]]
        reasons = {sign: reason for sign, _, reason in own if reason}
        places = {sign: place for sign, place, _ in own if place}
        verdict = bool(reasons), tuple(reasons.values()), tuple(reasons), places, limit and Limit(limit)
        secrets.append(AuditedSecret(pattern, *verdict, *figures))
    return secrets, [LookAlike(*row) for row in db.all(db.sql("summary.look_alikes", run_id=run_id))]
