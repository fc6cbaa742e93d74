"""A policy that is being filled in: what the user gave, what is guessed, and why."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ppum_sql.errors import PpumError, option, some
from ppum_sql.policy import Policy
from ppum_sql.source.columns import Column


class Guess(NamedTuple):
    """A key of the policy, such as `tid` or `baskets.keep`, with the value that the draft gave it."""

    key: str
    value: Any
    reason: str


@dataclass
class Guesses:
    """A key with dots is one of a section within `[source]`."""

    policy: Policy
    reasons: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)  # on what the draft leaves out

    def _place(self, key: str) -> tuple[dict[str, Any], str]:
        role, dot, inner = key.partition(".")
        return (self.policy.get(role, {}), inner) if dot else (self.policy, key)

    def __contains__(self, key: str) -> bool:
        section, name = self._place(key)
        return name in section

    def get(self, key: str) -> Any:
        section, name = self._place(key)
        return section.get(name)

    def put(self, key: str, value: Any, reason: str) -> None:
        """Set a key, unless it is set."""
        if key not in self:
            role, dot, inner = key.partition(".")
            self.policy[role] = self.policy.get(role, {}) | {inner: value} if dot else value
            self.reasons[key] = reason

    def withdraw(self, key: str) -> None:
        if self.reasons.pop(key, None) is not None:
            section, name = self._place(key)
            del section[name]

    def listed(self) -> list[Guess]:
        return [Guess(key, self.get(key), reason) for key, reason in self.reasons.items()]


def question(what: str, argument: str, candidates: Iterable[Column | object], other: str = "") -> PpumError:
    """Asks for an option. `other` is a further way out."""
    names = [c.name if isinstance(c, Column) else str(c) for c in candidates]
    choice = f" to one of: {some(names, 30)}" if names else ""
    remedy = f"Set {option(argument)}{choice}. {other}".strip()
    return PpumError(f"The draft cannot tell {what}.", remedy, "cannot_tell", max(len(names), 1))
