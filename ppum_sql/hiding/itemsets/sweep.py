"""How an edit is picked: each basket in turn takes the edits that cost least, while the penalties sharpen."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import MAX_VICTIMS, Batch, State, set_edits
from ppum_sql.hiding.itemsets.penalties import Prices, Scratch, hard_cost, open_basket, set_cut, soft_cost
from ppum_sql.hiding.itemsets.purchases import nearest_cut
from ppum_sql.kernels import ZERO, atomic_load, bare_kernel, i64, inlined, u64
from ppum_sql.model.arrays import Int64s, Records

SWEEP = np.dtype([("focus", "f8"), ("shift", "f8"), ("margin", "f8")])  # the margin is in reaches

_FULL_CUT, _NO_CUT, _JUST_HIDDEN, _STEP_UP, _STEP_DOWN = range(5)  # the cuts tried for a victim, in order


@inlined
def _draw(scratch: Scratch) -> int:
    """31 random bits from Knuth's 64-bit linear congruential generator."""
    scratch.random[0] = scratch.random[0] * u64(6364136223846793005) + u64(1442695040888963407)
    return i64(scratch.random[0] >> u64(33))


@inlined
def _gain(
    scratch: Scratch, prices: Prices, deleted: int, bit: int, cut: int, removed: int
) -> tuple[float, ...]:
    """What a move saves (cost before - cost after), and the hard and soft costs after it.

    A move that removes utility is worth pricing only if it eases a hard itemset.
    """
    trial, hard = scratch.trial[0], hard_cost(scratch, prices, deleted, bit, cut)
    relief = trial.hard_cost - hard
    if removed > 0 and relief <= 0:
        return -1.0, 0.0, 0.0
    soft = soft_cost(scratch, deleted, bit, cut)
    harm = soft - trial.soft_cost + prices.removal * removed
    if relief <= harm and relief * harm > 0:
        trial.nearest = max(trial.nearest, relief / harm if harm > 0 else harm / relief)
    return relief - harm, hard, soft


@inlined
def _best_cut(batch: Batch, scratch: Scratch, prices: Prices, first: int, victim: int, luck: int) -> None:
    """Improve one victim's cut. Try both ends; then, if the penalties bend within its room, the point where a
    secret is just hidden, and steps that double while they pay. The low byte of `luck` sizes the first step."""
    room, purchase, trial = batch.room[first + victim], batch.purchases[first + victim], scratch.trial[0]
    stride = 1 + int(min(prices.stride, room) * (luck & 255) / 256)
    move, step, deleted = _FULL_CUT, stride, trial.deleted
    while move <= (_STEP_DOWN if room >= prices.stride or 0 < scratch.cuts[victim] < room else _NO_CUT):
        now = scratch.cuts[victim]
        if move <= _NO_CUT:
            cut = room if move == _FULL_CUT else 0
        else:
            change = step if move == _STEP_UP else -step
            if move == _JUST_HIDDEN:
                change = -room
                for at in range(trial.n_hard):
                    hard = scratch.hard[at]
                    if hard.sign > 0 and hard.marks >> victim & 1 and not hard.marks & deleted:
                        change = max(change, min(hard.gap + hard.added, room))
            cut = nearest_cut(batch.spare, purchase, max(now + change, 0), move != _STEP_DOWN)
        gain = hard_after = soft_after = 0.0
        if cut != now:
            gain, hard_after, soft_after = _gain(scratch, prices, deleted, 1 << victim, cut - now, cut - now)
        if gain > 0:
            set_cut(scratch, victim, cut)
            trial.hard_cost, trial.soft_cost = hard_after, soft_after
        if gain > 0 and move >= _STEP_UP:
            step = 2 * min(step, room // 2 + 1)
        else:
            move, step = _JUST_HIDDEN if gain > 0 and move == _FULL_CUT else move + 1, stride


@inlined
def _best_deletion(
    batch: Batch, scratch: Scratch, prices: Prices, first: int, victims: int, barred: int
) -> bool:
    """Make the one deletion, or take back the one, that saves most; tell whether any saves."""
    trial, best, chosen, costs = scratch.trial[0], 0.0, 0, (0.0, 0.0)
    for victim in range(victims):
        bit = 1 << victim
        if batch.deletable[first + victim] and not bit & barred:
            removed = max(abs(batch.full[first + victim]) - scratch.cuts[victim], 1)
            removed = -removed if trial.deleted & bit else removed
            gain, hard, soft = _gain(scratch, prices, trial.deleted ^ bit, ZERO, ZERO, removed)
            if gain > best:
                best, chosen, costs = gain, bit, (hard, soft)
    if chosen:
        trial.deleted ^= chosen
        trial.hard_cost, trial.soft_cost = costs
    return chosen != 0


@inlined
def _descend(batch: Batch, scratch: Scratch, prices: Prices, basket: int, barred: int) -> float:
    """Improve the trial edits without the `barred` victims, and return their cost.

    Random bits decide whether cuts or deletions go first (bit 0), the step (1 to 8) and the first victim.
    """
    first, victims = batch.offsets[basket], batch.offsets[basket + 1] - batch.offsets[basket]
    trial, luck = scratch.trial[0], _draw(scratch)
    trial.hard_cost = hard_cost(scratch, prices, trial.deleted, ZERO, ZERO)
    trial.soft_cost = soft_cost(scratch, trial.deleted, ZERO, ZERO)
    for turn in range(2):
        for place in range(victims):
            if turn == luck & 1:
                victim = (place + (luck >> 9)) % victims
                if not (barred | trial.deleted) >> victim & 1:
                    _best_cut(batch, scratch, prices, first, victim, luck >> 1)
            elif not _best_deletion(batch, scratch, prices, first, victims, barred):
                break
    removed = 0
    for victim in range(victims):
        removed += abs(batch.full[first + victim]) if trial.deleted >> victim & 1 else scratch.cuts[victim]
    return float(trial.hard_cost + trial.soft_cost + prices.removal * removed)


@inlined
def visit(batch: Batch, state: State, prices: Prices, scratch: Scratch, basket: int) -> None:
    """Improve one basket's edits.

    An edited basket is also solved afresh, at times without one of the victims that it used, because
    trading one deletion for another, or for cuts, takes several moves of which the first is uphill.
    An unchanged basket sleeps one sweep for each of `SLEEPS` that its nearest refused move falls short of.
    """
    victims, trial = batch.offsets[basket + 1] - batch.offsets[basket], scratch.trial[0]
    used = open_basket(batch, state, prices, scratch, basket)
    best, deleted, barred, nearest = np.inf, state.deleted[basket], ZERO, 0.0
    for afresh in range(2 if used else 1):
        if afresh:
            trial.deleted = 0
            for victim in range(victims):
                set_cut(scratch, victim, ZERO)
            barred = used & 1 << _draw(scratch) % victims
        trial.nearest = 0
        cost = _descend(batch, scratch, prices, basket, barred)
        nearest = nearest if afresh else trial.nearest
        if cost < best:
            best, deleted = cost, trial.deleted
            for victim in range(victims):
                scratch.cuts[MAX_VICTIMS + victim] = scratch.cuts[victim]
    if not set_edits(batch, state, basket, scratch.cuts, i64(MAX_VICTIMS), deleted):
        for ratio in tuned.SLEEPS:
            scratch.asleep[basket] += nearest < ratio


@bare_kernel
def anneal(
    batch: Batch, state: State, scratch: Scratch, baskets: Int64s, sweeps: Records, base: Prices, stop: Int64s
) -> None:
    """Visit the baskets once for each `SWEEP`, then close the hard gaps, then give back what they do not need.

    `base` has the prices at a focus of 1. After each sweep a hard itemset's price moves to its penalty's slope,
    price * (1 + gap / margin), as in the method of multipliers. Settling sweeps only raise prices, and halve
    the margins. Polishing sweeps put a wall at each hard limit. `state` is exact after every visit.
    """
    planned, settled = len(sweeps), len(sweeps) + tuned.SETTLING_SWEEPS
    sweep, margin, warm = 0, 0.0, min(tuned.WARM_SWEEPS, planned - 1)
    while sweep < settled + tuned.POLISHING_SWEEPS:
        unmet = False
        for gap in state.hard:
            unmet |= gap > 0
        if planned <= sweep < settled and not unmet:
            sweep = settled
        row, polishing = sweeps[min(sweep, planned - 1)], max(sweep - settled + 1, 0)
        margin = row.margin if sweep < planned else margin / 2
        for hard in base.hard:
            hard.margin = 0 if polishing else margin * hard.reach
            hard.slope = tuned.WALL if polishing else 0
            hard.curve = 0 if polishing else hard.price / (2 * hard.margin)
        focus = row.focus * tuned.POLISHING_FOCUS**polishing
        prices = Prices(base.soft, base.hard, focus, row.shift, base.removal, base.stride / focus)
        for basket in baskets:
            if atomic_load(stop, 0):
                return
            if sweep < warm or polishing == 1 or (polishing and unmet):
                scratch.asleep[basket] = 0
            if scratch.asleep[basket]:
                scratch.asleep[basket] -= 1
            else:
                visit(batch, state, prices, scratch, basket)
        for itemset in range(0 if polishing else len(base.hard)):
            hard, gap = base.hard[itemset], state.hard[itemset]
            if sweep < planned:
                hard.price *= min(max(1 + gap / hard.margin, tuned.PRICE_FALL), tuned.PRICE_RISE)
                hard.price = min(max(hard.price, base.removal * tuned.LEAST_PRICE), tuned.WALL)
            elif gap > 0:
                hard.price *= tuned.SETTLING_RISE
        sweep += 1
