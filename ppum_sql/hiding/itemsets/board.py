"""The arrays that the local search works on.

A *knob* is a cell that the search may turn: it has a cut, and it may be deleted. A basket has at most 32,
one for each bit of an occurrence's marks. *Hard* itemsets are the sensitive and the protected ones; *soft*
ones may be given up. An itemset's *gap* is how far it is on the wrong side of its ceiling or threshold.
"""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.cells import GONE, Ladder
from ppum_sql.hiding.itemsets.tree import Occurrences, Shelf, Tree, occurrences
from ppum_sql.kernels import bare_kernel, inlined
from ppum_sql.model.arrays import Bools, Int64s, PatternSet, gather, offsets_of, owners

KNOBS = 32

NONE = cast(int, np.int64(0))
"""A zero to pass between kernels: for a literal one, numba would compile the callee a second time."""


class Board(NamedTuple):
    """Some baskets with their knobs and occurrences. Basket b has knobs `offsets[b]:offsets[b + 1]`."""

    offsets: Int64s
    cells: Int64s
    top: Int64s
    room: Int64s  # the greatest cut
    deletable: Bools
    ladder: Ladder
    soft: Occurrences
    hard: Occurrences
    sign: Int64s  # for each hard itemset, 1 if it is sensitive and -1 if it is protected

    @classmethod
    def of(cls, case: Case, baskets: Int64s, soft: Tree, hard: Tree) -> Board:
        """`hard` starts with the sensitive itemsets. Of too many open cells, the most valuable become knobs."""
        cells = case.cells
        offsets, rows = gather(cells.offsets, baskets)
        knobs = np.flatnonzero(case.open[rows])
        owner = owners(offsets)[knobs]
        counts = np.bincount(owner, minlength=len(baskets))
        place = np.arange(len(knobs)) - offsets_of(counts)[owner]
        if counts.max() > KNOBS:
            kept = np.sort(np.lexsort((-cells.top[rows[knobs]], owner))[place < KNOBS])
            knobs, place, counts = knobs[kept], place[place < KNOBS], np.minimum(counts, KNOBS)
        marks = np.zeros(len(rows), np.uint32)
        marks[knobs] = 1 << place
        shelf = Shelf(offsets, cells.items[rows], cells.top[rows], marks)
        chosen, local = rows[knobs], np.arange(len(baskets))
        return cls(
            offsets=offsets_of(counts),
            cells=chosen,
            top=cells.top[chosen],
            room=cells.top[chosen] - cells.floor[chosen],
            deletable=cells.deletable[chosen],
            ladder=cells.ladder,
            soft=occurrences(soft, shelf, local),
            hard=occurrences(hard, shelf, local),
            sign=np.where(np.arange(hard.size) < len(case.excess), 1, -1),
        )


def hard_limits(case: Case, required: Bools) -> tuple[Tree, Int64s]:
    """The sensitive itemsets and then the protected ones, with their gaps before any edit."""
    patterns = PatternSet.join([case.problem.sensitive, case.risked.take(required)])
    return Tree.of(patterns, case.cells.n_items), np.concatenate([case.excess, -case.slack[required]])


class State(NamedTuple):
    """A plan on a board, with the exact gaps that it leaves. A deleted knob has no cut."""

    cuts: Int64s
    deleted: Int64s  # for each basket, a bit for each deleted knob
    soft: Int64s
    hard: Int64s
    removed: Int64s  # one number: the utility taken out

    @classmethod
    def untouched(cls, board: Board, soft: Int64s, hard: Int64s) -> State:
        cuts, deleted = np.zeros_like(board.top), np.zeros_like(board.offsets[1:])
        return cls(cuts, deleted, soft, hard, np.zeros(1, np.int64))

    def copy(self) -> State:
        return State(*(array.copy() for array in self))

    def utility(self, board: Board) -> Int64s:
        """Each knob's utility."""
        owner = owners(board.offsets)
        bit = np.arange(len(owner)) - board.offsets[owner]
        return np.where(self.deleted[owner] >> bit & 1, GONE, board.top - self.cuts)


@inlined
def left(utility: int, lowered: int, cuts: Int64s, first: int) -> int:
    """An occurrence's utility after the cuts of the knobs in `lowered`, whose bit 0 is `cuts[first]`."""
    while lowered:
        utility -= cuts[first + trailing_zeros(lowered)]
        lowered &= lowered - 1
    return utility


@inlined
def rewrite(board: Board, state: State, basket: int, cuts: Int64s, start: int, deleted: int) -> bool:
    """Give a basket these deletions and the cuts from `start` on; tell whether that changed anything."""
    first, knobs = board.offsets[basket], board.offsets[basket + 1] - board.offsets[basket]
    was_deleted, was_lowered, lowered = state.deleted[basket], 0, 0
    changed = was_deleted ^ deleted
    for knob in range(knobs):
        old, new = state.cuts[first + knob], 0 if deleted >> knob & 1 else cuts[start + knob]
        was_lowered |= (old > 0) << knob
        lowered |= (new > 0) << knob
        changed |= (new != old) << knob
    if not changed:
        return False
    for hard in range(2):
        found = board.hard if hard else board.soft
        for at in range(found.offsets[basket], found.offsets[basket + 1]):
            marks, itemset, whole = int(np.int64(found.marks[at])), found.patterns[at], found.utility[at]
            if marks & changed:
                loss = 0 if marks & was_deleted else left(whole, marks & was_lowered, state.cuts, first)
                loss -= 0 if marks & deleted else left(whole, marks & lowered, cuts, start)
                if hard:
                    state.hard[itemset] -= board.sign[itemset] * loss
                else:
                    state.soft[itemset] += loss
    for knob in range(knobs):
        new = cuts[start + knob] if lowered >> knob & 1 else 0
        newly_deleted = (deleted >> knob & 1) - (was_deleted >> knob & 1)
        state.removed[0] += new - state.cuts[first + knob] + newly_deleted * abs(board.top[first + knob])
        state.cuts[first + knob] = new
    state.deleted[basket] = deleted
    return True


@bare_kernel
def graft(board: Board, state: State, donor: State, baskets: Int64s) -> None:
    """Copy the donor's edits of the given baskets."""
    for basket in baskets:
        rewrite(board, state, basket, donor.cuts, board.offsets[basket], donor.deleted[basket])
