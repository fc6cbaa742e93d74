"""Looking at edited rows as their recipient will: within a run, or later for one that stored no audit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import isnan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ppum_sql.auditing.conclusion import GUESSABLE, Method, concluded, note_group_lifts
from ppum_sql.auditing.groups import judge_groups
from ppum_sql.auditing.tuning import BASKETS_TO_JUDGE
from ppum_sql.backends import Backend
from ppum_sql.model.arrays import Bools, PatternSet
from ppum_sql.model.audit import Audit, AuditedSecret, Limit, LookAlike, Sign
from ppum_sql.model.findings import Finding, Findings
from ppum_sql.model.kind import Shape
from ppum_sql.model.periods import Confirmed
from ppum_sql.model.plan import Effects
from ppum_sql.model.search import Search, Searchable
from ppum_sql.progress import stage
from ppum_sql.records.audits import stored_audit
from ppum_sql.records.runs import Run, on_source
from ppum_sql.records.summary import records
from ppum_sql.release.exposure import secrets_of, surveyed_release
from ppum_sql.release.handovers.strata import Strata
from ppum_sql.run.decide import Decision
from ppum_sql.run.preflight import Job
from ppum_sql.run.sight import high_after, is_large, miner_of, strengths_in
from ppum_sql.source import catalog
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import count_baskets, measured

if TYPE_CHECKING:
    from ppum_sql.auditing.look_alikes import Sight  # imports numba, which a stored audit need not wait for


class Audited(NamedTuple):
    audit: Audit
    look_alikes: Sequence[LookAlike]


@dataclass(frozen=True)
class _Subject:
    """Some rows, and what is known of the secrets in them."""

    items: Items
    layout: Layout
    search: Search  # at these rows' own threshold
    secrets: PatternSet  # as measured in them
    edited: Bools
    about_high: int
    client: Any = None


class _Before(NamedTuple):
    pattern: str
    was_high: bool
    support: int
    strength: float


def _seen(db: Backend, subject: _Subject, is_measured: bool = True) -> tuple[Sight, Searchable]:
    """Read the rows, once. The subject's secrets may carry their figures in other rows."""
    from ppum_sql.auditing.look_alikes import Sight, look

    items, layout, search, secrets = subject.items, subject.layout, subject.search, subject.secrets
    miner = miner_of(db, items, layout, search, subject.client, counts_utilities=True)
    if not is_large(items):
        if (count := count_baskets(db, layout)) < BASKETS_TO_JUDGE:
            return Sight.bare(search.kind, count, secrets), miner
        secrets, is_measured = secrets if is_measured else measured(db, items, layout, secrets), True
    return look(miner, search, secrets, subject.about_high, is_measured), miner


def _sight_and_strengths(db: Backend, subject: _Subject, foreseen: Sight | None) -> tuple[Sight, list[float]]:
    """What was `foreseen` serves only if it has the secrets' figures as SQL found them in the rows."""
    secrets = subject.secrets
    figures = secrets.utility, secrets.support
    if (
        foreseen
        and foreseen.figures
        and np.array_equal(figures, (foreseen.secrets.utility, foreseen.secrets.support))
    ):
        sight = foreseen
    else:
        sight, miner = _seen(db, subject)
        if sight.figures is None:
            return sight, strengths_in(db, subject.items, subject.layout, miner, secrets)
    assert sight.figures is not None
    strengths, is_long = np.full(secrets.size, np.nan), secrets.lengths > 1
    strengths[is_long] = sight.figures.strength[: is_long.sum()]
    return sight, strengths.tolist()


def _judged(
    db: Backend, subject: _Subject, before: Sequence[_Before], cover: int, foreseen: Sight | None = None
) -> tuple[list[AuditedSecret], list[LookAlike]]:
    from ppum_sql.auditing.verdicts import judge

    with stage("Looking at the release as a recipient"):
        sight, after = _sight_and_strengths(db, subject, foreseen)
        verdicts, look_alikes = judge(sight, subject.edited, cover)
    name = "lift" if subject.search.kind.shape is Shape.SET else "confidence"

    def strength(*figures: float) -> dict[str, Any]:
        return {
            f"{name}_{when}": x for when, x in zip(("before", "after"), figures, strict=True) if not isnan(x)
        }

    secrets = [
        AuditedSecret(
            was.pattern,
            bool(verdict.reasons),
            tuple(verdict.reasons.values()),
            tuple(verdict.reasons),
            verdict.places,
            verdict.limit,
            was.was_high,
            was.support,
            support,
            **strength(was.strength, now),
        )
        for was, verdict, support, now in zip(
            before, verdicts, subject.secrets.support.tolist(), after, strict=True
        )
    ]
    return secrets, look_alikes


def _in_periods(
    db: Backend, whole: _Subject, strata: Strata, found: Confirmed, secrets: list[AuditedSecret], cover: int
) -> list[AuditedSecret]:
    """The secrets, with the further signs by which each stands out in a period of new baskets."""
    from ppum_sql.auditing.verdicts import judge

    secrets = list(secrets)
    # At a period's low threshold, one large basket would fill the list with its longer patterns.
    longest = max(int(whole.secrets.lengths.max(initial=0)), 2)
    judged: dict[tuple[int, ...], int] = {}
    for n, period in enumerate(found.periods):
        is_part = len(period.strata) < len(strata.labels) and all(strata.is_new[s] for s in period.strata)
        if is_part and found.baskets[n] >= BASKETS_TO_JUDGE:
            judged.setdefault(period.strata, n)
    if not judged:
        return secrets
    for n, layout in zip(judged.values(), strata.measures(db).apart(whole.layout, list(judged)), strict=True):
        period = found.periods[n]
        part = replace(
            whole,
            layout=layout,
            search=replace(whole.search, threshold=int(found.after.thresholds[n].min()), max_length=longest),
        )
        with stage(f"Looking at {period.name} as a recipient"):
            verdicts, _ = judge(
                _seen(db, part, is_measured=False)[0], found.before[n] != found.after.figures[n], cover
            )
        for index, (secret, verdict) in enumerate(zip(secrets, verdicts, strict=True)):
            further = {sign: f"{reason}, in {period.name}" for sign, reason in verdict.reasons.items()}
            if verdict.limit is Limit.OVER_BUDGET and not secret.limit:
                secrets[index] = secret = replace(secret, limit=verdict.limit)
            if further:
                reasons = further | dict(zip(secret.signs, secret.reasons, strict=True))
                signs = tuple(sign for sign in Sign if sign in reasons)
                secrets[index] = replace(
                    secret,
                    guessable=True,
                    signs=signs,
                    reasons=tuple(reasons[sign] for sign in signs),
                    places={sign: verdict.places[sign] for sign in further} | secret.places,
                )
    return secrets


def audit_edits(
    db: Backend, job: Job, decision: Decision, edited: Layout, effects: Effects, findings: Findings
) -> Audited:
    """The audit of a run in progress. What should stop a careful user joins its `findings`."""
    options, plan, was = job.options, effects.plan, effects.plan.sensitive
    earlier = on_source(job.runs, catalog.identity(db, job.items.layout.table))
    is_edited = (effects.after.utility != was.utility) | any(run.in_effect for run in earlier)
    search = Search(options.kind, plan.threshold, effects.search.max_length, budget=options.budget)
    high = high_after(plan) + effects.new.size
    is_out = effects.periods.excused if effects.periods else np.zeros_like(is_edited)
    subject = _Subject(job.items, edited, search, effects.after, is_edited & ~is_out, high, options.client)
    columns = (was.utility >= job.threshold).tolist(), was.support.tolist(), decision.strengths
    before = list(map(_Before, job.items.describe(was), *columns))
    method = Method(
        options.kind, options.strategy, options.cover, options.in_place, bool(job.history.lineage)
    )
    secrets, look_alikes = _judged(db, subject, before, options.cover, decision.sight)
    if job.strata and effects.periods:
        for n in np.flatnonzero(is_out):
            secrets[n] = replace(secrets[n], guessable=False, reasons=(), signs=(), limit=Limit.ALREADY_OUT)
        secrets = _in_periods(db, subject, job.strata, effects.periods, secrets, options.cover)
    if effects.groups:
        secrets += (groups := judge_groups(effects.groups, job.threshold, options.max_lift is not None))
        note_group_lifts(groups if options.max_lift is None else [], findings)
    if labels := job.names.labels:
        named = zip(
            secrets, [*job.items.describe(was, labels), *job.group_secrets.names(labels)], strict=True
        )
        secrets = [replace(secret, labels=text) for secret, text in named]
    audit = concluded(job.run_id if job.writes else None, secrets, len(look_alikes), method)
    findings += warnings(audit, options.cover)
    return Audited(audit, look_alikes)


def warnings(audit: Audit, cover: int) -> list[Finding]:
    """Whoever asks for no cover has chosen to be guessable."""
    return [f for f in audit.findings if f.severity == "warning" and (cover or f.code != GUESSABLE)]


def audit_of(db: Backend, run: Run) -> Audited:
    """What the run stored. One of format version 1 stored no audit, so its release must be intact."""
    method = Method(run.kind, run.strategy, run.cover, run.in_place, "follows" in (run.options or {}))
    secrets, look_alikes = stored_audit(db, run.run_id) if run.options is not None else _afresh(db, run)
    return Audited(concluded(run.run_id, secrets, len(look_alikes), method), look_alikes)


def _afresh(db: Backend, run: Run) -> tuple[list[AuditedSecret], list[LookAlike]]:
    rows, known = records(db, run, "secrets"), secrets_of(db, run)
    items = surveyed_release(db, run, known)
    patterns, present = known.coded(items)
    least = -(-run.threshold_after * 10**items.places // 10**run.places)
    is_edited = np.array([r["utility_before"] != r["utility_after"] or run.in_place for r in rows], np.bool_)
    subject = _Subject(
        items,
        items.layout,
        Search(run.kind, least, run.max_length),
        measured(db, items, items.layout, patterns.take(present)),
        is_edited[present],
        records(db, run, "metrics")[0]["others_high"],
    )
    before = [_Before(r["pattern"], r["was_high"], r["support_before"], np.nan) for r in rows]
    judged, look_alikes = _judged(db, subject, list(compress(before, present)), run.cover)
    secrets = [  # one of whose items the release has no trace cannot be guessed from it
        judged.pop(0) if is_there else AuditedSecret(was.pattern, False, (), (), {}, None, *was[1:3], 0)
        for was, is_there in zip(before, present, strict=True)
    ]
    return secrets, look_alikes
