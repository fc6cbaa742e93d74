"""What an audit finds: whether a recipient could pick each secret out of the release."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ppum_sql.model.findings import Finding

_SHOWN = 10


class Sign(StrEnum):
    """An order in which a recipient might list the look-alikes. The names are stored."""

    UTILITY = "utility"
    SUPPORT = "support"
    LIFT = "lift"
    CONFIDENCE = "confidence"
    HOLE = "hole"
    SHORTFALL = "shortfall"
    SUPERSETS = "supersets"


class Limit(StrEnum):
    """Why a secret was not judged by every sign. The names are stored."""

    SMALL_TABLE = "small_table"
    SINGLE_ITEM = "single_item"
    OVER_BUDGET = "over_budget"
    ALREADY_OUT = "already_out"


class LookAlike(NamedTuple):
    """An innocent pattern below the threshold. `strength` is an itemset's lift, or a sequence's confidence."""

    support: int
    strength: float | None  # None where the budget did not allow measuring it


@dataclass(frozen=True)
class AuditedSecret:
    """One secret, as a recipient of the release would see it.

    It stands out by each of `signs`, for the reason at the same index of `reasons`. `places` has its place,
    from 1, among its look-alikes by every sign that was measured. An itemset has lifts, a sequence confidences.
    """

    pattern: str
    guessable: bool
    reasons: tuple[str, ...]
    signs: tuple[Sign, ...]
    places: dict[Sign, int]
    limit: Limit | None
    was_high: bool
    support_before: int
    support_after: int
    lift_before: float | None = None
    lift_after: float | None = None
    confidence_before: float | None = None
    confidence_after: float | None = None

    @property
    def strength(self) -> tuple[str, float | None, float | None]:
        """The name of the figure that says how strongly the items go together, and that figure before and after."""
        if self.confidence_after is None:
            return "lift", self.lift_before, self.lift_after
        return "confidence", self.confidence_before, self.confidence_after

    def __str__(self) -> str:
        name, before, after = self.strength
        text = f"{self.pattern}: support {self.support_before:,} to {self.support_after:,}"
        text += "" if after is None else f", {name} {figure(before)} to {figure(after)}"
        return text + (f", GUESSABLE by {', '.join(self.signs)}" if self.guessable else "")


@dataclass(frozen=True)
class Audit:
    """True if the release is intact and no secret is guessable. `findings` also say what could not be judged."""

    ok: bool
    run_id: int | None
    secrets: tuple[AuditedSecret, ...]
    look_alikes: int
    findings: list[Finding] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def guessable(self) -> list[AuditedSecret]:
        return [secret for secret in self.secrets if secret.guessable]

    @property
    def is_complete(self) -> bool:
        """Whether every secret was judged by every sign."""
        return not any(secret.limit for secret in self.secrets)

    @property
    def verdict(self) -> str:
        """A few words that claim no more than was tested."""
        judged = sum(not secret.limit for secret in self.secrets)
        if self.guessable:
            return f"{len(self.guessable):,} of {len(self.secrets):,} GUESSABLE"
        if not self.ok:
            return "not made: the release has changed"
        if self.secrets and not judged:
            if all(secret.limit is Limit.ALREADY_OUT for secret in self.secrets):
                return "not judged: already out"
            cut_short = any(secret.limit is Limit.OVER_BUDGET for secret in self.secrets)
            return "incomplete: over budget" if cut_short else "not judged: too few look-alikes"
        rest = "" if self.is_complete else f"; {len(self.secrets) - judged:,} not judged"
        return f"no secret stands out among {self.look_alikes:,} look-alikes{rest}"

    def __str__(self) -> str:
        lines = [f"Audit               {self.verdict}", *(f"  {s}" for s in self.worst_first()[:_SHOWN])]
        return "\n".join(
            lines + [f"  and {len(self.secrets) - _SHOWN:,} more"] * (len(self.secrets) > _SHOWN)
        )

    def worst_first(self) -> list[AuditedSecret]:
        """The guessable secrets, then those that were high; within each, the strongest in the release first."""
        return sorted(self.secrets, key=lambda s: (not s.guessable, not s.was_high, -(s.strength[2] or 0)))


def figure(value: float | None) -> str:
    """A lift or a confidence, to the digits that matter."""
    return "-" if value is None else f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"
