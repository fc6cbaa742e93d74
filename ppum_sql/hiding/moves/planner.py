"""A plan of moves: the lines that the planner would delete, each given another basket."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ppum_sql.errors import HidingError, option, some
from ppum_sql.hiding.cover import ranks
from ppum_sql.hiding.moves import tuning as tuned
from ppum_sql.hiding.moves.descent import Watched
from ppum_sql.hiding.moves.placing import Placer
from ppum_sql.hiding.moves.pool import Movers, Pool
from ppum_sql.hiding.planner import plan
from ppum_sql.hiding.planning import entropy_of
from ppum_sql.model.arrays import Int64s, Lines, PatternSet, count_in, offsets_of, owners
from ppum_sql.model.kind import Measure
from ppum_sql.model.plan import Goal, Moves, Plan, Targets
from ppum_sql.model.search import Miner
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage

_NAMED = 3  # groups that fit in a message


def _refusal(goal: Goal, secrets: PatternSet, reason: str) -> HidingError:
    remedy = (
        f"Keep the totals of larger groups, make more rows editable, or leave out {option('keep_totals')}."
    )
    return HidingError(
        f"Moves cannot hide {goal.names(secrets)}: {reason}.", remedy, "cannot_move", secrets.size
    )


def _pool(lines: Lines, units: Int64s, moved: Int64s, targets: Targets) -> Pool:
    """The targets, less the lines that leave them."""
    basket = owners(lines.offsets)
    purchases, left = basket * lines.n_items + lines.items, np.flatnonzero(units)
    moved = moved[targets.line_targets[basket[moved]] >= 0]
    is_gone = ~np.isin(purchases[moved], purchases[left])
    amounts = (lines.units * lines.unit_utility)[moved]
    pool = Pool(targets, lines.n_items)
    return pool.without(targets.line_targets[basket[moved]], lines.items[moved], amounts, is_gone)


def _placed(lines: Lines, goal: Goal, tuning: Tuning, removal: Plan, targets: Targets) -> Plan:
    """The plan with a target for each line that it removes, or -1, and with the figures that those give."""
    moved = np.flatnonzero(removal.units != goal.start)
    basket, secrets = owners(lines.offsets)[moved], removal.sensitive
    sizes = count_in(lines.offsets, np.diff(owners(lines.offsets) * lines.n_items + lines.items, prepend=-1))
    utility = (lines.units * lines.unit_utility)[moved]
    movers = Movers(lines.items[moved], utility, targets.line_groups[basket], sizes[basket])

    single = secrets.lengths == 1  # wherever its lines go, they hold it
    known = PatternSet.join([removal.others, removal.neighbours, secrets.take(single)])
    now = np.concatenate([removal.others_after, removal.neighbours_after, removal.sensitive_after[single]])
    changing = known.having(movers.item)
    itemsets, threshold = known.take(changing), goal.search.threshold
    watched = Watched(
        now=now[changing],
        before=itemsets.utility,
        side=np.where(itemsets.utility >= threshold, -1, 1),
        scale=np.abs(itemsets.utility - now[changing])
        + np.abs(itemsets.utility) / itemsets.support.clip(1)
        + 1,
        weight=np.where(itemsets.among(goal.protect), tuned.PROTECTED, 1.0),
        threshold=threshold,
    )
    pool, by_support = (
        _pool(lines, removal.units, moved, targets),
        goal.search.kind.measure is Measure.SUPPORT,
    )
    seed = entropy_of(lines, goal, tuning.seed)
    placer = Placer(
        pool, secrets.take(~single), goal.groups, goal.hide_supersets, itemsets, watched, by_support, seed
    )
    places = placer.place(movers, tuning.effort)
    now[changing] = watched.now
    others, neighbours, singles = np.split(now, np.cumsum([removal.others.size, removal.neighbours.size]))
    after = removal.sensitive_after.copy()
    after[single] = singles
    rivals = known._replace(utility=now).take(np.arange(len(others) + len(neighbours)))
    return replace(
        removal,
        moves=Moves(moved, np.append(targets.numbers, -1)[places]),
        sensitive_after=after,
        ceilings=np.maximum(removal.ceilings, after),
        ranks=ranks(secrets._replace(utility=after), rivals, removal.threshold),
        rank_is_exact=np.zeros(secrets.size, np.bool_),  # an itemset may have risen from below the neighbours
        others_after=others,
        neighbours_after=neighbours,
        lower_bound=0,  # that for deletions does not hold, since a move gives utility back
    )


def _without_targets(lines: Lines, secrets: PatternSet, targets: Targets) -> Int64s:
    """The secrets' lines whose item every target of their group has already."""
    rows = np.flatnonzero(lines.editable & np.isin(lines.items, secrets.items))
    held = np.flatnonzero(np.isin(targets.items, secrets.items))
    kinds = np.sort(targets.groups[owners(targets.offsets)[held]] * lines.n_items + targets.items[held])
    group = targets.line_groups[owners(lines.offsets)[rows]]
    counts = [
        keys.searchsorted(wanted, "right") - keys.searchsorted(wanted)
        for keys, wanted in ((targets.groups, group), (kinds, group * lines.n_items + lines.items[rows]))
    ]
    return rows.compress(counts[0] == counts[1])


def _require_protected(goal: Goal, planned: Plan) -> None:
    """A line of negative profit takes utility from what it joins."""
    fallen = planned.others.take(planned.others_after < goal.search.threshold)
    if (broken := goal.protect.among(fallen)).any():
        cause = f"No moves were found that keep the protected {goal.names(goal.protect.take(broken))} high."
        raise HidingError(cause, "Protect less, or hide less.", "protect_conflict", int(broken.sum()))


def plan_moves(lines: Lines, goal: Goal, tuning: Tuning, miner: Miner, targets: Targets) -> Plan:
    """As `plan`, for lines of one unit, with each edit a move.

    A line that finds no basket stays, and the rest is planned again.
    """
    secrets = goal.sensitive
    if (alone := (secrets.lengths == 1) & (secrets.utility >= goal.search.threshold)).any():
        raise _refusal(goal, secrets.take(alone), "a single item keeps its total wherever its lines go")
    protect = goal.protect.take(goal.protect.lengths > 1)  # one item keeps its total
    goal = replace(goal, protect=protect, keeps_totals=True)
    kinds = targets.line_groups[owners(lines.offsets)] * lines.n_items + lines.items
    homeless = _without_targets(lines, goal.groups.with_members(secrets), targets)
    placed = homeless[:0]
    for _ in range(tuned.ATTEMPTS):
        fixed = np.isin(kinds, kinds[homeless])
        fixed[placed] = False
        lines = lines._replace(editable=lines.editable & ~fixed)
        try:
            removal = plan(lines, goal, tuning, miner)
        except HidingError as error:
            if not len(homeless) or error.code != "cannot_hide":
                raise
            break
        if not (removal.units != goal.start).any():
            return replace(removal, lower_bound=0)
        with stage("Finding baskets for the moved lines"):
            planned = _placed(lines, goal, tuning, removal, targets)
        moved, is_placed = planned.moves.lines, planned.moves.targets >= 0
        if is_placed.all():
            _require_protected(goal, planned)
            return planned
        homeless, placed = np.append(homeless, moved[~is_placed]), moved[is_placed]
    worst = np.argsort(-np.bincount(kinds[homeless] // lines.n_items), kind="stable")[:_NAMED]
    groups = [
        targets.describe(group) for group in worst[np.isin(worst, kinds[homeless] // lines.n_items)].tolist()
    ]
    reason = (
        f"in {some(groups)}, too few baskets could take its lines without gaining a secret or an item twice"
    )
    is_high = secrets.utility >= goal.search.threshold
    blamed = secrets.having(lines.items[homeless])
    named = secrets.take(blamed & is_high if (blamed & is_high).any() else blamed)
    raise _refusal(goal, goal.groups.after(named), reason)


def plan_after(
    lines: Lines, goal: Goal, tuning: Tuning, miner: Miner, earlier: Moves, targets: Targets | None
) -> Plan:
    """A plan on top of replayed moves, whose targets here are baskets of `lines`. With `targets`, it moves too.

    The planner sees each arrival as a fixed line, which the source has none of.
    """
    planner = partial(plan_moves, targets=targets) if targets else plan
    if not len(earlier.lines):
        return planner(lines, goal, tuning, miner)
    count, twins = len(lines.items), goal.twins
    rows, baskets = (
        np.append(np.arange(count), earlier.lines),
        np.append(owners(lines.offsets), earlier.targets),
    )
    order = np.lexsort((lines.items[rows], baskets))
    rows, is_own = rows[order], order < count
    grown = Lines(
        offsets=offsets_of(np.bincount(baskets)),
        items=lines.items[rows],
        elements=lines.elements[rows],
        units=lines.units[rows] * is_own,
        unit_utility=lines.unit_utility[rows],
        editable=lines.editable[rows] & is_own,
        n_items=lines.n_items,
    )
    start = np.where(is_own, goal.start[rows], lines.units[rows])
    planned = planner(
        grown, replace(goal, start=start, twins=twins and (lambda: twins()[rows])), tuning, miner
    )
    moves = planned.moves._replace(lines=rows[planned.moves.lines])
    return replace(planned, units=planned.units[is_own], moves=moves, lower_bound=0)
