"""From the verdicts on the secrets to what the user is told, and can do about it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ppum_sql.auditing import tuning
from ppum_sql.errors import option, some
from ppum_sql.model.audit import Audit, AuditedSecret, Limit, Sign
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Kind, Measure

GUESSABLE = "guessable"
_NAMED = 3
_MILD_LIFT = 1.2  # no association worth reporting, and no hole either


class Method(NamedTuple):
    """How the run hid its secrets, which decides what else could be tried."""

    kind: Kind
    strategy: str
    cover: int
    in_place: bool
    follows: bool  # the recipient holds earlier exports


def _remedy(sign: Sign, secret: AuditedSecret, method: Method) -> str | None:
    """None if it would take a deeper cut than the earlier exports have, which would itself point at the secret."""
    is_place = sign is (Sign.UTILITY if method.kind.measure is Measure.UTILITY else Sign.SUPPORT)
    if sign is Sign.HOLE and (secret.lift_before or 0) >= tuning.LEAST_LIFT:  # the edits may have overshot
        return f"with another {option('seed')}, or failing that without the secrets that leave a hole"
    if sign is Sign.HOLE:
        return "without the secrets that leave a hole, which item totals give away in any case"
    if sign is Sign.SUPERSETS:
        return f"with {option('hide_supersets', True)}"
    if sign is Sign.SHORTFALL and method.cover and method.strategy != "optimize":
        return f"with {option('strategy', 'optimize')}"
    if sign is not Sign.LIFT and method.cover < (tuning.PLACES_PER_SECRET if is_place else 1):
        return f"with {option('cover', tuning.PLACES_PER_SECRET)}"
    if method.follows:
        return None
    if is_place or sign is Sign.CONFIDENCE:
        return "at half the threshold"
    if (secret.lift_after or 0) > _MILD_LIFT:  # a fair sample of few baskets shows no other sign either
        return f"with {option('max_lift', _MILD_LIFT)}"
    return f"without the secrets that stand out by {sign}"


def _causes(secret: AuditedSecret) -> dict[Sign, str]:
    """A hole is the one cause worth naming where there is one, since no other edits would fill it."""
    causes = dict(zip(secret.signs, secret.reasons, strict=True))
    return {Sign.HOLE: causes[Sign.HOLE]} if Sign.HOLE in causes else causes


def _guessable(secrets: Sequence[AuditedSecret], method: Method, findings: Findings) -> None:
    if not (guessable := [secret for secret in secrets if secret.guessable]):
        return
    named = " ".join(
        f"{secret.pattern} stands out by {next(iter(_causes(secret).values()))}."
        for secret in guessable[:_NAMED]
    )
    more = f" {len(guessable) - _NAMED:,} more are listed by `audit`." if len(guessable) > _NAMED else ""
    message = f"A recipient could guess {len(guessable):,} of the {len(secrets):,} secrets. {named}{more}"
    remedies = dict.fromkeys(
        _remedy(sign, secret, method) for secret in guessable for sign in _causes(secret)
    )
    again = "Undo the run, and sanitize" if method.in_place else "Sanitize"
    sentences = [f"{again} again {', and '.join(filter(None, remedies))}."] if any(remedies) else []
    if None in remedies:
        sentences.append(
            "Beside the earlier exports, a deeper cut would show as a sudden fall. Hold this one back."
        )
    remedy = " ".join(sentences)
    if method.cover:
        remedy += f" To hand it over as it is, export with {option('accept', [GUESSABLE])}."
    findings.add("warning", "guessable", message, remedy, len(guessable))


def _limits(secrets: Sequence[AuditedSecret], findings: Findings) -> None:
    limited = {limit: [secret.pattern for secret in secrets if secret.limit is limit] for limit in Limit}
    if small := limited[Limit.SMALL_TABLE]:
        message = (
            "There are too few look-alikes to judge whether a secret stands out: that takes"
            f" {tuning.BASKETS_TO_JUDGE} baskets, and {tuning.LOOK_ALIKES_TO_JUDGE} patterns below the threshold."
        )
        remedy = "Assume that a recipient could try them all."
        findings.add("note", "too_few_look_alikes", message, remedy, len(small))
    if single := limited[Limit.SINGLE_ITEM]:
        message = f"A single item has no look-alikes, so these were not judged: {some(single, _NAMED)}."
        remedy = "A recipient who knows the item's true sales can see the difference."
        findings.add("note", "too_few_look_alikes", message, remedy, len(single))
    if cut_short := limited[Limit.OVER_BUDGET]:
        message = (
            f"The audit exceeded the budget, so {len(cut_short):,} secrets were not judged by every sign."
        )
        remedy = f"Sanitize again with a greater {option('budget')}, or a smaller {option('max_length')}."
        findings.add("warning", "audit_incomplete", message, remedy, len(cut_short))


def note_group_lifts(groups: Sequence[AuditedSecret], findings: Findings) -> None:
    """For a run without a limit on lift, which hides only the groups' members."""
    if plain := [s.pattern for s in groups if not s.guessable and (s.lift_after or 0) > _MILD_LIFT]:
        message = (
            f"Rolled up to their groups, these still meet more often than by chance: {some(plain, _NAMED)}."
        )
        remedy = f"To hide that too, pass {option('max_lift', _MILD_LIFT)}."
        findings.add("note", "group_lift_stays", message, remedy, len(plain))


def concluded(
    run_id: int | None, secrets: Sequence[AuditedSecret], look_alikes: int, method: Method
) -> Audit:
    findings = Findings()
    _guessable(secrets, method, findings)
    _limits(secrets, findings)
    ok = not any(secret.guessable for secret in secrets)
    return Audit(ok, run_id, tuple(secrets), look_alikes, list(findings))
