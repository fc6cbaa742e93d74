"""The limits that keep a search from running away."""

from dataclasses import dataclass

from ppum_sql.errors import PpumError, option
from ppum_sql.model.declared import declarations, declared, whole

STEPS_PER_ROW = (
    300  # work that is linear in the table is no explosion, so size alone must not refuse a search
)


@dataclass(frozen=True)
class Budget:
    """Limits on one search. They count work, not seconds, so that a result repeats on any machine.

    `patterns` bounds the patterns found. `steps` bounds the rows visited, on top of an allowance for each
    row of the table. Past `memory` bytes of arrays, the table is searched one shard at a time.
    """

    patterns: int = declared(2_000_000, whole(1), "The most patterns a search may find.")
    steps: int = declared(3_000_000_000, whole(1), "The most rows a search may visit.")
    memory: int = declared(3 * 2**30, whole(1, metavar="BYTES"), "Search in shards beyond this.")

    @staticmethod
    def require_usable(given: object) -> None:
        if not isinstance(given, Budget):
            raise PpumError(
                f"{option('budget')} is {given!r}.", "Pass a ppum_sql.Budget(...).", "bad_argument"
            )
        for name, (form, _) in declarations(Budget).items():
            form.checked(getattr(given, name), option(f"budget.{name}"))
