"""The limits that keep a search from running away."""

from dataclasses import dataclass

STEPS_PER_ROW = (
    300  # work that is linear in the table is no explosion, so size alone must not refuse a search
)


@dataclass(frozen=True)
class Budget:
    """Limits on one search. They count work, not seconds, so that a result repeats on any machine.

    `patterns` bounds the patterns found. `steps` bounds the rows visited, on top of an allowance for each
    row of the table. Past `memory` bytes of arrays, the table is searched one partition at a time.
    """

    patterns: int = 2_000_000
    steps: int = 3_000_000_000
    memory: int = 3 * 2**30
