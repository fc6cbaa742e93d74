"""What the planner is told of a run's options."""

from collections.abc import Mapping
from dataclasses import dataclass

from ppum_sql.model.kind import Shape

_CLASSIC = ("hhuif", "fputt", "msicf", "msu-mau", "msu-miu", "smau", "smiu", "fuld")
STRATEGIES: Mapping[Shape, tuple[str, ...]] = {
    Shape.SET: ("optimize", "exact", *_CLASSIC),
    Shape.SEQUENCE: ("optimize", "greedy"),
}


@dataclass(frozen=True)
class Tuning:
    """How the edits are chosen. Each field is the option of the same name."""

    strategy: str
    cover: int
    seed: int | None
    effort: float
