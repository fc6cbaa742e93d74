"""What the public functions give back, in the user's own values and units."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ppum_sql.errors import PpumError
from ppum_sql.model.audit import Audit
from ppum_sql.model.findings import Finding

if TYPE_CHECKING:
    import pyarrow as pa

Number = int | Decimal


def unscaled(value: int, places: int) -> Number:
    """A scaled integer in the user's units: an int where they are whole, else an exact Decimal."""
    return Decimal(f"{value}e-{places}") if places else value


class Edit(NamedTuple):
    """One lowered row. A `new_qty` of 0 means that it is deleted; a composite `tid` is a tuple."""

    tid: Any
    item: Any
    old_qty: Number
    new_qty: Number
    pos: Any = None


class Move(NamedTuple):
    """One row that goes to the basket `new_tid`. It has the fields of an `Edit`, and its quantity stays."""

    tid: Any
    item: Any
    old_qty: Number
    new_qty: Number
    pos: Any
    new_tid: Any


class Status(NamedTuple):
    """One sensitive pattern as SQL finds it in a table. By support, `utility` is the support too."""

    pattern: str
    utility: Number
    support: int
    threshold: Number
    hidden: bool


class AlreadyOut(Status):
    """A secret that is hidden in the new baskets, and that those handed over before it was one keep exposed."""

    __slots__ = ()


def exposed_among(found: Iterable[Status]) -> list[str]:
    """The secrets that a release should hide, and does not."""
    return [status.pattern for status in found if not (status.hidden or isinstance(status, AlreadyOut))]


class Maker(Protocol):
    """The call that gave a result."""

    @property
    def origin(self) -> object:
        """What reaches its database again."""

    @property
    def ended_at(self) -> datetime:
        """In UTC, as the time of a run is."""

    def to_arrow(self, result: Result, related: str | None, accept: Sequence[str]) -> pa.Table: ...


@dataclass(frozen=True)
class Result:
    """The outcome of a run. A dry run has no `run_id`, and `table` is where it would have written.

    It can be passed to `audit`, `export`, `report` and the other functions in the place of a connection.
    """

    run_id: int | None
    table: str
    hiding_failure: float
    misses_cost: float
    modification_ratio: float
    lost: int
    new: int
    lower_bound: int
    rows_updated: int
    rows_deleted: int
    max_length: int | None
    sensitive: tuple[Status, ...] = field(repr=False)
    edits: list[Edit | Move] = field(repr=False)
    findings: list[Finding]
    committed: bool
    audit: Audit | None = field(default=None, repr=False)  # None for the repeat of a run that was purged
    rows_moved: int = 0

    @property
    def gap(self) -> int:
        """The most patterns that a better plan could still save."""
        return self.lost - self.lower_bound

    def made_by(self, maker: Maker) -> Result:
        """The maker is no field, so that a result's `repr`, `asdict` and pickle hold no connection or password."""
        vars(self)["_maker"] = maker
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_maker"}

    @property
    def maker(self) -> Maker:
        if "_maker" not in vars(self):
            cause = "This copy of a result does not know its database."
            raise PpumError(cause, "Use the original, or pass the connection and the run.", "bad_connection")
        maker: Maker = vars(self)["_maker"]
        return maker

    def to_arrow(self, related: str | None = None, *, accept: Sequence[str] = ()) -> pa.Table:
        """The release's lines, or its `related` "baskets" or "items", with the columns and row order of an export.

        It is refused where an export would be, and `accept` is that of `export`. No handover is recorded.
        A dry run is made again to get its rows.
        """
        return self.maker.to_arrow(self, related, accept)

    def __str__(self) -> str:
        state = "committed" if self.committed else "not yet committed"
        title = "Dry run, nothing written" if self.run_id is None else f"Run {self.run_id}, {state}"
        scope = f", among patterns up to length {self.max_length}" if self.max_length else ""
        moved = f", {self.rows_moved:,} moved" if self.rows_moved else ""
        low = f"{sum(s.utility < s.threshold for s in self.sensitive):,} of {len(self.sensitive):,}"
        out = sum(isinstance(status, AlreadyOut) for status in self.sensitive)
        hidden = f"{low} below the threshold; {out:,} already out" if out else f"{low} hidden"
        return "\n".join(
            [
                f"{title}: {self.table}",
                f"  Hiding Failure      {self.hiding_failure:.2%} ({hidden})",
                f"  Misses Cost         {self.misses_cost:.2%} ({self.lost:,} lost, of which at least"
                f" {self.lower_bound:,} unavoidable; {self.new:,} new{scope})",
                f"  Modification Ratio  {self.modification_ratio:.4%} ({self.rows_updated:,} rows lowered,"
                f" {self.rows_deleted:,} deleted{moved})",
                *(f"  {line}" for line in ([] if self.audit is None else str(self.audit).splitlines())),
                *(f"  {finding}" for finding in self.findings),
            ]
        )
