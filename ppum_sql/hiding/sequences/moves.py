"""The edits that the search chooses from, each with its exact effect on every pattern when made alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences.census import Holdings, spread
from ppum_sql.hiding.sequences.cutting import Cutter, cut, lower_item
from ppum_sql.hiding.sequences.editing import Editor
from ppum_sql.hiding.sequences.matching import LOWEST, Table, best_occurrence, open_sequence, run_of, worth
from ppum_sql.kernels import atomic_load, bare_inner, bare_kernel
from ppum_sql.mining.sequences.casts import flag, i64, u64
from ppum_sql.model.arrays import Floats, Int32s, Int64s, PatternSet, offsets_of, owners

SEQUENCE, SECRET, ENTRY, WAY, DIGEST, EDITS, GAIN, MASK, TOUCHES = range(9)
"""The columns of a table of trials. The first four say what to try, and `_probe` fills in the rest."""

_CUT_ITEM, _SHAVE_ITEM, _ONE_LINE, _CUT_FEWEST = 0, 1, 2, 8
_MIXED_CUTS = 6
_AVOIDED = 1000.0
_ITEMS_TRIED = 12
_PAIRS_PER_BATCH = 50_000


class Moves(NamedTuple):
    """Move m lowers the lines `lines[edits[m]:edits[m + 1]]` of one sequence by `drops`; sequences ascend.

    It changes the holdings `pairs[effects[m]:effects[m + 1]]`, each by losing `amounts`, which is infinite
    where no occurrence is left.
    """

    sequence: Int64s
    secret: Int64s  # the one that it was made for
    gains: Int64s  # what it takes from that secret
    masks: Int64s  # the bits of the items that it edits
    edits: Int64s
    lines: Int64s
    drops: Int64s
    effects: Int64s
    pairs: Int32s
    amounts: Floats


@bare_inner
def scramble(value: int) -> int:
    """A well-mixed, non-negative function of an integer."""
    mixed = u64(value) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> u64(32))) * u64(0xD6E8FEB86659FD93)
    return i64((mixed ^ (mixed >> u64(32))) >> u64(1))


@bare_inner
def _ranked_line(table: Table, first: int, stop: int, rank: int) -> int:
    """Of the editable, profitable lines `first:stop`, the one of this rank by utility, from 0; or -1."""
    chosen, limit = stop, (-(LOWEST + 1), stop)
    for _ in range(rank + 1):
        most = (0, stop)
        for line in range(first, stop):
            key = (table.units[line] * table.unit_utility[line], line)
            if table.editable[line] and most < key < limit:
                most = key
        chosen, limit = most[1], most
    return chosen if chosen < stop else -1


@bare_inner
def _make(table: Table, cutter: Cutter, patterns: PatternSet, trial: Int64s) -> None:
    """Edit the open sequence as the trial says.

    CUT_ITEM breaks the secret at the entry's item if it can, and near the entry's place if the item recurs.
    Ways from ONE_LINE on delete or shave the item's largest line, then its second and third. Ways past
    CUT_FEWEST break the secret at pseudo-random prices.
    """
    matcher, secret, way, item = cutter.matcher, trial[SECRET], trial[WAY], i64(patterns.items[trial[ENTRY]])
    start, end = patterns.offsets[secret], patterns.offsets[secret + 1]
    if way == _SHAVE_ITEM:
        lower_item(table, matcher, item, i64(1))
    elif _ONE_LINE <= way < _CUT_FEWEST:
        first, stop = run_of(table, matcher, item)
        line = _ranked_line(table, first, stop, (way - _ONE_LINE) // 2)
        if line >= 0:
            table.units[line] = way % 2
    else:
        repeats, place = False, (trial[ENTRY] - start + 0.5) / (end - start)
        for entry in range(start, end):
            first, stop = run_of(table, matcher, i64(patterns.items[entry]))
            repeats |= stop - first > 1
            for line in range(first, stop):
                price = 1.0 + abs((line - first + 0.5) / (stop - first) - place) / _AVOIDED
                if way == _CUT_ITEM and patterns.items[entry] != item:
                    price = _AVOIDED
                if way > _CUT_FEWEST:
                    price = (1.0 + scramble(line * _MIXED_CUTS + way) % 100) ** 3
                cutter.prices[line - matcher.span[0]] = price
        if way == _CUT_ITEM or repeats:
            cut(table, cutter, patterns, secret, flag(True))


@bare_inner
def _undo(
    table: Table,
    original: Int64s,
    cutter: Cutter,
    patterns: PatternSet,
    trial: Int64s,
    out: tuple[Int64s, Int64s, Int64s],
) -> None:
    """Restore the trial's lines, noting its DIGEST, EDITS and MASK.

    `out` is each item's bit, and where to list the lines and their drops unless that is empty.
    """
    bits, lines, drops = out
    trial[DIGEST] = trial[EDITS] = trial[MASK] = 0
    for entry in range(patterns.offsets[trial[SECRET]], patterns.offsets[trial[SECRET] + 1]):
        first, stop = run_of(table, cutter.matcher, i64(patterns.items[entry]))
        for line in range(first, stop):
            if table.units[line] != original[line]:
                if len(lines):
                    lines[trial[EDITS]], drops[trial[EDITS]] = line, original[line] - table.units[line]
                trial[DIGEST] ^= scramble(2 * line + 2 + table.units[line])
                trial[MASK] |= bits[table.items[line]]
                trial[EDITS] += 1
                table.units[line] = original[line]


class _Bench(NamedTuple):
    """What one thread needs to make trials. `table` has its own units, which equal `original` between them."""

    table: Table
    original: Int64s
    cutter: Cutter
    patterns: PatternSet  # the secrets, then the others
    bits: Int64s  # by item: one bit if some secret has it, else 0
    held: Holdings
    masks: Int64s  # by holding: the bits of its pattern's items


@bare_kernel
def _probe(
    bench: _Bench, trials: Int64s, sequences: Int64s, starts: Int64s, moves: Moves, stop: Int64s
) -> None:
    """Make and undo the trials `starts[s]:starts[s + 1]` of each sequence s.

    If `moves` is empty, find their GAIN, and how many holdings they may touch. Otherwise fill it, a move per
    trial, leaving the amounts of unchanged holdings at 0.
    """
    table, original, cutter, patterns, bits, held, masks = bench
    for sequence in sequences:
        open_sequence(table, cutter.matcher, sequence)
        for index in range(starts[sequence], starts[sequence + 1]):
            if atomic_load(stop, 0):
                return
            trial, lines, drops = trials[index], moves.lines, moves.drops
            trial[GAIN] = worth(table, cutter.matcher, patterns, trial[SECRET])
            _make(table, cutter, patterns, trial)
            trial[GAIN] -= worth(table, cutter.matcher, patterns, trial[SECRET])
            if len(lines):
                at, lines, drops = (
                    moves.effects[index],
                    lines[moves.edits[index] :],
                    drops[moves.edits[index] :],
                )
                for pair in range(held.offsets[sequence], held.offsets[sequence + 1]):
                    if masks[pair] & trial[MASK]:
                        best = best_occurrence(table, cutter.matcher, patterns, i64(held.patterns[pair]))
                        moves.pairs[at] = pair
                        moves.amounts[at] = np.inf if best == LOWEST else held.values[pair] - best
                        at += 1
            _undo(table, original, cutter, patterns, trial, (bits, lines, drops))
            touches, mask = 0, trial[MASK]
            if len(lines) == 0 and trial[GAIN] > 0:
                for pair in range(u64(held.offsets[sequence]), u64(held.offsets[sequence + 1])):
                    touches += masks[pair] & mask != 0
                trial[TOUCHES] = touches


def _trials(editor: Editor, pairs: Int64s) -> Int64s:
    """Every way to lower each of these holdings of a secret."""
    table, secrets = editor.table, editor.secrets
    repeats = table.longest_run > 1
    per_item = 1 if table.by_support else _CUT_FEWEST if repeats else _ONE_LINE
    mixed = _MIXED_CUTS if repeats else 0
    secret = editor.held.patterns[pairs]
    lengths = np.minimum(secrets.lengths, _ITEMS_TRIED)[secret]
    offsets = offsets_of(lengths * per_item + mixed)
    owner = owners(offsets)
    number = np.arange(len(owner)) - offsets[owner] - mixed
    trials = np.zeros((len(owner), TOUCHES + 1), np.int64)
    trials[:, SEQUENCE], trials[:, SECRET] = editor.sequence_of[pairs][owner], secret[owner]
    trials[:, ENTRY] = secrets.offsets[trials[:, SECRET]] + np.maximum(number, 0) // per_item
    trials[:, WAY] = np.where(number < 0, _CUT_FEWEST - 1 - number, number % per_item)
    return trials


def spent_before(groups: Int32s | Int64s, ranks: Floats, shares: Floats) -> Floats:
    """For each entry, the sum of the shares, each at most 1, of its group's entries of lower rank."""
    order = np.lexsort((ranks, groups))
    capped, spent = np.minimum(shares[order], 1), np.empty(len(order))
    ahead = np.cumsum(capped) - capped
    spent[order] = ahead - ahead[np.searchsorted(groups[order], groups[order])]
    return spent


def _distinct(trials: Int64s) -> Int64s:
    """The first of each set of useful trials that make the same edits."""
    trials = trials[trials[:, GAIN] > 0]
    return trials[np.sort(np.unique(trials[:, DIGEST], return_index=True)[1])]


def _shortlist(trials: Int64s, excess: Int64s, limit: int) -> Int64s:
    """The trials that touch least for their gain, up to `limit` touches: as many excesses' worth per secret."""
    secret, gain, touches = trials.T[[SECRET, GAIN, TOUCHES]]
    order = np.argsort(spent_before(secret, touches / gain, gain / excess[secret]), kind="stable")
    return trials[np.sort(order[np.cumsum(touches[order]) <= limit])]


def mask_holdings(editor: Editor, patterns: PatternSet, held: Holdings) -> tuple[Int64s, Int64s]:
    """A bit for each item that some secret has, and the bits of each holding's pattern."""
    items = np.unique(editor.secrets.items)
    bits = np.zeros(max(editor.table.n_items, int(patterns.items.max()) + 1), np.int64)
    bits[items] = 1 << (np.arange(len(items)) % 63)
    return bits, np.bitwise_or.reduceat(bits[patterns.items], patterns.offsets[:-1])[held.patterns]


def build_moves(
    editor: Editor,
    pairs: Int64s,
    patterns: PatternSet,
    held: Holdings,
    marks: tuple[Int64s, Int64s],
    limit: int,
) -> Moves:
    """The moves for the given holdings of secrets, with at most `limit` effects on `held`.

    `patterns` starts with the editor's secrets, `held` is its census, and `marks` comes from `mask_holdings`.
    """
    table, (bits, masks) = editor.table, marks

    def probe(trials: Int64s) -> Moves:
        edits, effects = offsets_of(trials[:, EDITS]), offsets_of(trials[:, TOUCHES])
        lines, drops = np.empty((2, edits[-1]), np.int64)
        changes = np.empty(effects[-1], np.int32), np.empty(effects[-1])
        sequence, secret, gains, edited = trials.T[[SEQUENCE, SECRET, GAIN, MASK]]
        moves = Moves(sequence, secret, gains, edited, edits, lines, drops, effects, *changes)
        starts = np.searchsorted(moves.sequence, np.arange(len(table.offsets)))

        def work(sequences: Int64s, stop: Int64s) -> None:
            bench = _Bench(
                table.having(table.units),
                table.units,
                Cutter.of(table, patterns),
                patterns,
                bits,
                held,
                masks,
            )
            _probe(bench, trials, sequences, starts, moves, stop)

        spread(work, np.unique(moves.sequence))
        return moves

    useful = []
    for batch in np.array_split(pairs, 1 + len(pairs) // _PAIRS_PER_BATCH):
        trials = _trials(editor, batch)
        probe(trials)
        useful.append(_distinct(trials))
    moves = probe(_shortlist(np.concatenate(useful), editor.excess, limit))
    kept = np.flatnonzero(moves.amounts)
    return moves._replace(
        effects=np.searchsorted(kept, moves.effects), pairs=moves.pairs[kept], amounts=moves.amounts[kept]
    )


@bare_inner
def drop_at(drop: int, level: float) -> int:
    """How many units an edit takes when its move is made to a level from 0 to 1."""
    return drop if level == 1 else min(int(drop * level + 0.5), drop)


@bare_kernel
def apply_moves(moves: Moves, levels: Floats, original: Int64s, units: Int64s, first: int, stop: int) -> None:
    """Lower `units` by making each of the moves `first:stop` to its level."""
    for move in range(first, stop):
        for edit in range(moves.edits[move], moves.edits[move + 1] if levels[move] > 0 else 0):
            line = moves.lines[edit]
            units[line] = min(units[line], original[line] - drop_at(moves.drops[edit], levels[move]))
