"""What an audit finds: whether a recipient could pick each secret out of the release."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from ppum_sql.model.findings import Finding

_SHOWN = 10
SHORT_LIST = 10  # secrets; of more, only the notable ones are named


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
    is_group: bool = False
    labels: str | None = None  # `pattern` with the items' names, if the source has a `label`

    @property
    def strength(self) -> tuple[str, float | None, float | None]:
        """The name of the figure that says how strongly the items go together, and that figure before and after."""
        if self.confidence_after is None:
            return "lift", self.lift_before, self.lift_after
        return "confidence", self.confidence_before, self.confidence_after

    @property
    def is_notable(self) -> bool:
        """Whether it is named even in a long list. Any other was below the threshold already, and blends in."""
        return self.guessable or self.was_high or self.is_group or self.limit is Limit.ALREADY_OUT

    def __str__(self) -> str:
        name, before, after = self.strength
        text = f"{self.labels or self.pattern}: support {self.support_before:,} to {self.support_after:,}"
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
        among = f" among {self.look_alikes:,} look-alikes" * bool(self.look_alikes)
        return f"no secret stands out{among}{rest}"

    def __str__(self) -> str:
        named, rest = self.named(_SHOWN)
        return "\n".join(
            [f"Audit               {self.verdict}", *(f"  {line}" for line in (*named, rest) if line)]
        )

    def worst_first(self) -> list[AuditedSecret]:
        """The guessable secrets, the groups, and those that were high; within each, the strongest in the release."""
        return sorted(
            self.secrets,
            key=lambda s: (
                not s.guessable,
                not s.is_group,
                not s.was_high,
                not s.is_notable,
                -(s.strength[2] or 0),
            ),
        )

    def named(self, most: int) -> tuple[list[AuditedSecret], str]:
        """The secrets to show, worst first, and a line that counts any others."""
        notable = sum(secret.is_notable for secret in self.secrets)
        shown = self.worst_first()[: min(most, notable if len(self.secrets) > SHORT_LIST else SHORT_LIST)]
        return shown, the_rest(len(shown), notable, len(self.secrets))


def the_rest(shown: int, notable: int, secrets: int) -> str:
    """Counts the secrets that a list leaves out. The notable ones come first in it."""
    low = secrets - max(shown, notable)
    parts = [f"{notable - shown:,} more"] * (notable > shown)
    parts += [f"{low:,} that {'was' if low == 1 else 'were'} below the threshold already"] * (low > 0)
    return f"{'... and ' if shown else 'Not shown: '}{', and '.join(parts)}" if parts else ""


def figure(value: float | None) -> str:
    """A lift or a confidence, to the digits that matter."""
    return "-" if value is None else f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"
