"""What is to be hidden, and the edits that hide it. A plan separates deciding from writing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ppum_sql.errors import some
from ppum_sql.model.arrays import Bools, Int32s, Int64s, PatternSet
from ppum_sql.model.lift import NO_GROUPS, GroupSecrets, Rules
from ppum_sql.model.periods import Columns, Confirmed, Periods
from ppum_sql.model.search import Search
from ppum_sql.model.threshold import Threshold

_NAMED = 5  # patterns that fit in a message

Totals = dict[tuple[int, str | None, tuple[object, ...]], tuple[int, Decimal, int]]
"""From an item's code, a period and a group to rows, quantity and scaled utility."""


class Moves(NamedTuple):
    """Lines that go to other baskets."""

    lines: Int64s
    targets: Int64s  # as in `Targets.numbers`


NO_MOVES = Moves(np.zeros(0, np.int64), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Goal:
    """A hiding task. Every utility is over the whole original table, in scaled integers."""

    search: Search  # the search that gave `high`: the kind, original threshold and protected length
    high: PatternSet  # its answer in canonical order, sensitive patterns included
    sensitive: PatternSet  # distinct, in the user's order; some may be low already or occur nowhere
    protect: PatternSet  # must stay at or above `search.threshold`; all are, and none is sensitive
    threshold: Threshold
    total: int  # what a share is a share of: the total utility, or the number of sequences
    start: Int64s  # each line's units once the edits of earlier releases are replayed
    hide_supersets: bool
    max_length: int | None  # the user's own limit, the only one that narrows `hide_supersets`
    digits: int | None  # for float columns, the significant digits that a lowered `units` may have
    describe: Callable[[PatternSet, int], str]  # a pattern in the user's own items, for messages
    blame: Callable[[PatternSet], str] = lambda _: ""  # what else fixes these patterns' rows, as sentences
    rules: Rules | None = None  # those of `limited`, if their lifts have a limit
    periods: Periods | None = None  # if there are several, or earlier handovers; these then have the rules
    # By line, a number shared by the lines that may take each other's quantity, or -1 where the purchase must
    # go whole or stay. Without it, they are the lines of one item.
    twins: Callable[[], Int64s] | None = None
    keeps_totals: bool = False  # the lines that the plan deletes will be moved, so no total falls
    groups: GroupSecrets = NO_GROUPS
    members: int = 0  # so many of `sensitive`, the last, are not listed, but are members of `groups`

    @property
    def limited(self) -> PatternSet:
        """What a limit on lift applies to. A member's is lowered too, but only as far as the rows allow."""
        return self.groups.after(self.sensitive)

    def names(self, patterns: PatternSet) -> str:
        """The first few patterns, for a message."""
        return some([self.describe(patterns, index) for index in range(patterns.size)], _NAMED)


@dataclass(frozen=True)
class Plan:
    """The edits, and their effect on every pattern that was high or sensitive."""

    units: Int64s  # each line's units after all edits, replayed ones included; 0 deletes it
    threshold: int  # the threshold on the release: differs from the original only for a share
    sensitive: PatternSet  # `Goal.sensitive`, then any supersets hidden with them; utility before
    sensitive_after: Int64s
    ceilings: Int64s  # the greatest utility that each sensitive pattern was allowed to keep
    ranks: Int64s  # its place, from 1, among the release's patterns of 2+ items below the threshold
    rank_is_exact: Bools  # false where the true place may be further down
    others: PatternSet  # the non-sensitive high patterns; utility before
    others_after: Int64s
    supersets: Int64s  # shape (n, 2): an index into `sensitive`, and one into `others` that contains it
    lower_bound: int  # no permitted edits that meet the ceilings lose fewer of `others`
    neighbours: PatternSet  # non-sensitive patterns just below the threshold; utility before
    neighbours_after: Int64s
    moves: Moves = NO_MOVES  # of lines that have 0 `units`


class GroupEffects(NamedTuple):
    """The group secrets, as SQL measured them. Each has its best member's utility, and its own support."""

    names: list[str]
    before: PatternSet
    after: PatternSet
    rules_before: Rules
    rules_after: Rules
    periods: Columns
    excused: Bools  # as in `Confirmed`
    unplanned: PatternSet  # where the threshold is an amount: the members that the plan lacks; utility after
    unplanned_new: Int64s  # their utility in the new baskets


@dataclass(frozen=True)
class Effects:
    """A plan, and what measuring the edited table adds to it."""

    search: Search  # the original threshold, and the length that Misses Cost covers
    plan: Plan
    new: PatternSet  # the non-sensitive patterns that the edits make high; utility before
    new_after: Int64s
    after: PatternSet  # the sensitive patterns, as SQL measured them in the edited table
    listed: int  # how many of them were named or picked; the rest are members of groups, or supersets
    totals: tuple[Totals, Totals]  # of the moved items, before and after
    periods: Confirmed | None
    groups: GroupEffects | None

    @property
    def every_period(self) -> Confirmed | None:
        """As `periods`, with the group secrets after the others."""
        return self.periods and (self.periods.beside(self.groups.periods) if self.groups else self.periods)


class Targets(NamedTuple):
    """The baskets that may take a moved line, by group and then by key. A basket's purchases ascend by item.

    A group is the baskets between which lines may move: those of one period that agree in `keep_totals`.
    """

    offsets: Int64s
    items: Int32s
    utility: Int64s
    groups: Int64s  # by basket
    numbers: Int64s  # by basket: its place among all the table's, in key order
    line_groups: Int64s  # for each basket of the planner's lines, its group
    line_targets: Int64s  # and its index here, or -1
    describe: Callable[[int], str]  # a group, for messages
