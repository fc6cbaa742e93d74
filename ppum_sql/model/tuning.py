"""What the planner is told of a run's options."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from ppum_sql.model.kind import Kind

_CLASSIC = ("hhuif", "fputt", "msicf", "msu-mau", "msu-miu", "smau", "smiu", "fuld")
STRATEGIES: Mapping[Kind, tuple[str, ...]] = {
    kind: ("optimize", "exact", *_CLASSIC) if kind is Kind.ITEMSETS else ("optimize", "greedy")
    for kind in Kind
}


@dataclass(frozen=True)
class Tuning:
    """How the edits are chosen. Each field is the option of the same name."""

    strategy: str
    cover: int
    seed: int | None
    effort: float
    max_lift: Decimal | None = None
