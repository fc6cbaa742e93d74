"""The baskets that the search holds at once, and a plan for them.

A *victim* is a purchase that the search may edit: delete it, or lower it by a *cut* of utility. An occurrence
*marks* its victims with a bit each. *Hard* itemsets are the secrets and the protected ones; *soft* ones may
be given up. An itemset's *gap* is how far it is on the wrong side of its ceiling or threshold.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.purchases import GONE, Spare
from ppum_sql.hiding.itemsets.tree import Marked, Occurrences, Tree, occurrences
from ppum_sql.kernels import bare_kernel, i64, inlined, trailing_zeros
from ppum_sql.model.arrays import Bools, Int64s, PatternSet, gather, offsets_of, owners

MAX_VICTIMS = 32  # in one basket: the bits of an occurrence's marks


class Batch(NamedTuple):
    """Some baskets with their victims and occurrences. Basket b has victims `offsets[b]:offsets[b + 1]`."""

    baskets: Int64s  # each one's number in the case
    offsets: Int64s
    purchases: Int64s  # by victim, as are the next three
    full: Int64s
    room: Int64s  # the greatest cut
    deletable: Bools
    spare: Spare
    soft: Occurrences
    hard: Occurrences
    sign: Int64s  # for each hard itemset, 1 if it is sensitive and -1 if it is protected

    @classmethod
    def of(cls, case: Case, baskets: Int64s, soft: Tree, hard: Tree) -> Batch:
        """`hard` starts with the secrets. Of too many victims, the most valuable are kept."""
        purchases = case.purchases
        offsets, rows = gather(purchases.offsets, baskets)
        victims = np.flatnonzero(case.is_victim[rows])
        owner = owners(offsets)[victims]
        counts = np.bincount(owner, minlength=len(baskets))
        place = np.arange(len(victims)) - offsets_of(counts)[owner]
        if counts.max() > MAX_VICTIMS:
            kept = np.sort(np.lexsort((-purchases.full[rows[victims]], owner))[place < MAX_VICTIMS])
            victims, place = victims[kept], place[place < MAX_VICTIMS]
        marks = np.zeros(len(rows), np.uint32)
        marks[victims] = 1 << place
        marked = Marked(offsets, purchases.items[rows], purchases.full[rows], marks)
        chosen = rows[victims]
        return cls(
            baskets=baskets,
            offsets=offsets_of(np.minimum(counts, MAX_VICTIMS)),
            purchases=chosen,
            full=purchases.full[chosen],
            room=purchases.full[chosen] - purchases.floor[chosen],
            deletable=purchases.deletable[chosen],
            spare=purchases.spare,
            soft=occurrences(soft, marked),
            hard=occurrences(hard, marked),
            sign=np.where(np.arange(hard.size) < len(case.excess), 1, -1),
        )


def hard_limits(case: Case, protected: Bools) -> tuple[Tree, Int64s]:
    """The secrets and then the protected ones, with their gaps before any edit."""
    patterns = PatternSet.join([case.problem.sensitive, case.risked.take(protected)])
    return Tree.of(patterns, case.purchases.n_items), np.concatenate([case.excess, -case.slack[protected]])


class State(NamedTuple):
    """A plan for a batch, with the exact gaps that it leaves. A deleted victim has no cut."""

    cuts: Int64s  # by victim
    deleted: Int64s  # for each basket, a bit for each deleted victim
    soft: Int64s  # by soft itemset, its gap
    hard: Int64s  # by hard itemset, its gap
    removed: Int64s  # one number: the utility taken out

    @classmethod
    def untouched(cls, batch: Batch, soft: Int64s, hard: Int64s) -> State:
        cuts, deleted = np.zeros_like(batch.full), np.zeros_like(batch.offsets[1:])
        return cls(cuts, deleted, soft, hard, np.zeros(1, np.int64))

    def copy(self) -> State:
        return State(*(array.copy() for array in self))

    def utility(self, batch: Batch) -> Int64s:
        """Each victim's utility."""
        owner = owners(batch.offsets)
        bit = np.arange(len(owner)) - batch.offsets[owner]
        return np.where(self.deleted[owner] >> bit & 1, GONE, batch.full - self.cuts)


@inlined
def left(utility: int, lowered: int, cuts: Int64s, first: int) -> int:
    """An occurrence's utility after the cuts of the victims in `lowered`, whose bit 0 is `cuts[first]`."""
    while lowered:
        utility -= cuts[first + trailing_zeros(lowered)]
        lowered &= lowered - 1
    return utility


@inlined
def set_edits(batch: Batch, state: State, basket: int, cuts: Int64s, start: int, deleted: int) -> bool:
    """Give a basket these deletions and the cuts from `start` on; tell whether that changed anything."""
    first, victims = batch.offsets[basket], batch.offsets[basket + 1] - batch.offsets[basket]
    was_deleted, was_lowered, lowered = state.deleted[basket], 0, 0
    changed = was_deleted ^ deleted
    for victim in range(victims):
        old, new = state.cuts[first + victim], 0 if deleted >> victim & 1 else cuts[start + victim]
        was_lowered |= (old > 0) << victim
        lowered |= (new > 0) << victim
        changed |= (new != old) << victim
    if not changed:
        return False
    for hard in range(2):
        found = batch.hard if hard else batch.soft
        for at in range(found.offsets[basket], found.offsets[basket + 1]):
            marks, itemset, whole = i64(found.marks[at]), found.patterns[at], found.utility[at]
            if marks & changed:
                loss = 0 if marks & was_deleted else left(whole, marks & was_lowered, state.cuts, first)
                loss -= 0 if marks & deleted else left(whole, marks & lowered, cuts, start)
                if hard:
                    state.hard[itemset] -= batch.sign[itemset] * loss
                else:
                    state.soft[itemset] += loss
    for victim in range(victims):
        new = cuts[start + victim] if lowered >> victim & 1 else 0
        newly_deleted = (deleted >> victim & 1) - (was_deleted >> victim & 1)
        at = first + victim
        state.removed[0] += new - state.cuts[at] + newly_deleted * abs(batch.full[at])
        state.cuts[at] = new
    state.deleted[basket] = deleted
    return True


@bare_kernel
def copy_edits(batch: Batch, state: State, donor: State, baskets: Int64s) -> None:
    """Copy the donor's edits of the given baskets."""
    for basket in baskets:
        set_edits(batch, state, basket, donor.cuts, batch.offsets[basket], donor.deleted[basket])
