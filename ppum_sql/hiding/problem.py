"""The fixed-ceiling problem that every strategy solves."""

from typing import NamedTuple

from ppum_sql.model.arrays import Bools, Int64s, Lines, PatternSet
from ppum_sql.model.kind import Kind


class Problem(NamedTuple):
    """Lower editable lines until no sensitive pattern exceeds its ceiling, keeping most of `others` high.

    `lines` holds every basket in which a sensitive pattern occurs; a line with 0 units is already gone.
    Both pattern sets carry their utility over the whole table, as it stands with `lines.units`.
    """

    kind: Kind
    lines: Lines
    sensitive: PatternSet
    ceilings: Int64s  # the greatest utility that each may keep, at least 0
    others: PatternSet
    required: Bools  # which of `others` must stay high
    threshold: int  # one of `others` is lost when it ends below this


class Solution(NamedTuple):
    """A strategy's best answer. The planner checks it, since fixed rows can put a ceiling out of reach."""

    units: Int64s
    lower_bound: int  # proven: every answer that meets the ceilings loses at least this many
