"""What a preflight finds, collected so that all of it can be reported at once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from ppum_sql.errors import PpumError

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """One fact about the input. An error stops a run; `code` is stable and `message` is not."""

    code: str
    severity: Severity
    count: int
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.severity} [{self.code}]: {self.message} {self.remedy}".strip()


class Findings(list[Finding]):
    """Findings in the order in which they were made."""

    def add(self, severity: Severity, code: str, message: str, remedy: str, count: int = 1) -> None:
        self.append(Finding(code, severity, count, message, remedy))

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Record an error that the block raises, and carry on after it."""
        try:
            yield
        except PpumError as error:
            if error.code == "database_error":  # the transaction is no longer usable
                raise
            self.add("error", error.code, error.cause, error.remedy, error.count)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self if finding.severity == "error"]

    def raise_errors(self) -> None:
        """Raise the first error, with any others appended to its remedy."""
        if self.errors:
            first, *rest = self.errors
            remedy = "\nAlso: ".join([first.remedy, *(f"{f.message} {f.remedy}" for f in rest)])
            raise PpumError(first.message, remedy, first.code, first.count)
