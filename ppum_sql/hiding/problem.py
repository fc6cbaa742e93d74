"""The fixed-ceiling problem that every strategy solves, and how its answers are compared."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ppum_sql.model.arrays import Bools, Int64s, Lines, PatternSet
from ppum_sql.model.kind import Kind, Measure
from ppum_sql.model.tuning import Tuning


class Problem(NamedTuple):
    """Lower editable lines until no secret exceeds its ceiling, keeping most of `others` high.

    `lines` holds every basket in which a secret occurs; a line with 0 units is already gone.
    Both pattern sets carry their utility over the whole table, as it stands with `lines.units`.
    """

    kind: Kind
    lines: Lines
    sensitive: PatternSet
    ceilings: Int64s  # the greatest utility that each may keep, at least 0
    others: PatternSet
    protected: Bools  # which of `others` must stay high
    threshold: int  # one of `others` is lost when it ends below this


class Score(NamedTuple):
    """The objective: what a plan costs, most important first, so that the lesser score is the better plan."""

    exposed: int  # secrets that are still high; 0 where they are not told apart from `excess`
    excess: float  # the secrets' utility above their ceilings
    broken: int  # protected patterns lost
    lost: float  # others lost; within a search, their weights
    removed: int  # utility taken out; deleting a loss counts as much as deleting a gain


class Solution(NamedTuple):
    """A strategy's best answer. The planner checks it, since fixed rows can put a ceiling out of reach."""

    units: Int64s
    lower_bound: int  # proven: every answer that meets the ceilings loses at least this many


class Solver(NamedTuple):
    """What the planner needs for one family of patterns."""

    solve: Callable[[Problem, Tuning], Solution]  # meets every ceiling, or comes as near as fixed lines allow
    # `Solution.lower_bound` alone, for ceilings that some plan meets. It holds one of any parts' baskets at a time.
    bound: Callable[[Problem, Sequence[Int64s]], int]
    utilities: Callable[[Measure, Lines, PatternSet], Int64s]  # each pattern's figure within the lines
    containments: Callable[[PatternSet, PatternSet], Int64s]  # rows (i, j): second[j] contains first[i]
