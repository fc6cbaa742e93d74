"""The edits that the search chooses from, each with its exact effect on every pattern when made alone."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ppum_sql.hiding.prefixes import in_parts
from ppum_sql.hiding.sequences import tuning as tuned
from ppum_sql.hiding.sequences.breaking import Breaker, break_pattern, lower_item
from ppum_sql.hiding.sequences.greedy import Editor
from ppum_sql.hiding.sequences.matching import (
    LOWEST,
    SortedLines,
    best_occurrence,
    open_sequence,
    run_of,
    worth,
)
from ppum_sql.hiding.sequences.tree import Occurrences
from ppum_sql.kernels import atomic_load, bare_inner, bare_kernel, flag, i64, u64
from ppum_sql.model.arrays import Floats, Int32s, Int64s, PatternSet, Records, offsets_of, owners

_ASKED, _FOUND = ("sequence", "secret", "entry", "way"), ("digest", "edits", "gain", "mask", "touches")
_TRIAL = np.dtype([(name, "i8") for name in _ASKED + _FOUND])
"""A strike to try: a `way` to lower a `secret` in a `sequence`, at one `entry` of the secret. `_probe` finds the
rest: a `digest` and count of its `edits`, its `gain` and `mask` as in `Strikes`, and the occurrences it `touches`."""

_BREAK_AT_ITEM, _LOWER_ITEM, _ONE_LINE, _BREAK_FEWEST = 0, 1, 2, 8


class Strikes(NamedTuple):
    """Strike m lowers the lines `lines[edits[m]:edits[m + 1]]` of one sequence by `drops`; sequences ascend.

    It changes `occurrences[effects[m]:effects[m + 1]]`, each by losing `amounts`, which is infinite
    where the occurrence ends.
    """

    starts: Int64s  # sequence s has the strikes `starts[s]:starts[s + 1]`
    sequence: Int64s
    secret: Int64s  # the one that it was made for
    gains: Int64s  # what it takes from that secret
    masks: Int64s  # the bits of the items that it edits
    edits: Int64s
    lines: Int64s
    drops: Int64s
    effects: Int64s
    occurrences: Int32s
    amounts: Floats


class Watched(NamedTuple):
    """The patterns on which a strike's effects are recorded."""

    patterns: PatternSet  # the secrets, then the others
    bits: Int64s  # by item: one bit if some secret has it, else 0
    found: Occurrences
    masks: Int64s  # by occurrence: the bits of its pattern's items


class _Prober(NamedTuple):
    """One thread's scratch. `table` has its own units, which equal `original` between trials."""

    table: SortedLines
    original: Int64s
    breaker: Breaker


@bare_inner
def scramble(value: int) -> int:
    """A well-mixed, non-negative function of an integer."""
    mixed = u64(value) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> u64(32))) * u64(0xD6E8FEB86659FD93)
    return i64((mixed ^ (mixed >> u64(32))) >> u64(1))


@bare_inner
def _ranked_line(table: SortedLines, first: int, stop: int, rank: int) -> int:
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
def _make(table: SortedLines, breaker: Breaker, patterns: PatternSet, trial: Any) -> None:
    """Edit the open sequence as the trial says.

    BREAK_AT_ITEM breaks the secret at the entry's item if it can, and near the entry's place if the item recurs.
    Ways from ONE_LINE on delete or lower the item's largest line, then its second and third. Ways past
    BREAK_FEWEST break the secret at pseudo-random prices.
    """
    matcher, secret, way, item = breaker.matcher, trial.secret, trial.way, i64(patterns.items[trial.entry])
    start, end = patterns.offsets[secret], patterns.offsets[secret + 1]
    if way == _LOWER_ITEM:
        lower_item(table, matcher, item, i64(1))
    elif _ONE_LINE <= way < _BREAK_FEWEST:
        first, stop = run_of(table, matcher, item)
        line = _ranked_line(table, first, stop, (way - _ONE_LINE) // 2)
        if line >= 0:
            table.units[line] = way % 2
    else:
        repeats, place = False, (trial.entry - start + 0.5) / (end - start)
        for entry in range(start, end):
            first, stop = run_of(table, matcher, i64(patterns.items[entry]))
            repeats |= stop - first > 1
            for line in range(first, stop):
                price = 1.0 + abs((line - first + 0.5) / (stop - first) - place) / tuned.AVOIDED
                if way == _BREAK_AT_ITEM and patterns.items[entry] != item:
                    price = tuned.AVOIDED
                if way > _BREAK_FEWEST:
                    price = (1.0 + scramble(line * tuned.RANDOM_BREAKS + way) % tuned.RANDOM_PRICES) ** 3
                breaker.prices[line - matcher.span[0]] = price
        if way == _BREAK_AT_ITEM or repeats:
            break_pattern(table, breaker, patterns, secret, flag(True))


@bare_inner
def _undo(prober: _Prober, watched: Watched, trial: Any, lines: Int64s, drops: Int64s) -> None:
    """Restore the trial's lines, noting its digest, edits and mask. List them too, unless `lines` is empty."""
    table, original, patterns = prober.table, prober.original, watched.patterns
    trial.digest = trial.edits = trial.mask = 0
    for entry in range(patterns.offsets[trial.secret], patterns.offsets[trial.secret + 1]):
        first, stop = run_of(table, prober.breaker.matcher, i64(patterns.items[entry]))
        for line in range(first, stop):
            if table.units[line] != original[line]:
                if len(lines):
                    lines[trial.edits], drops[trial.edits] = line, original[line] - table.units[line]
                trial.digest ^= scramble(2 * line + 2 + table.units[line])
                trial.mask |= watched.bits[table.items[line]]
                trial.edits += 1
                table.units[line] = original[line]


@bare_kernel
def _probe(
    prober: _Prober, watched: Watched, trials: Records, sequences: Int64s, strikes: Strikes, stop: Int64s
) -> None:
    """Make and undo the trials of each of the sequences.

    If `strikes` has no lines, find their gain, and how many occurrences they may touch. Otherwise fill it, a
    strike per trial, leaving the amounts of unchanged occurrences at 0.
    """
    table, matcher = prober.table, prober.breaker.matcher
    patterns, found, masks = watched.patterns, watched.found, watched.masks
    for sequence in sequences:
        open_sequence(table, matcher, sequence)
        for index in range(strikes.starts[sequence], strikes.starts[sequence + 1]):
            if atomic_load(stop, 0):
                return
            trial, lines, drops = trials[index], strikes.lines, strikes.drops
            trial.gain = worth(table, matcher, patterns, trial.secret)
            _make(table, prober.breaker, patterns, trial)
            trial.gain -= worth(table, matcher, patterns, trial.secret)
            if len(lines):
                effect, edit = strikes.effects[index], strikes.edits[index]
                lines, drops = lines[edit:], drops[edit:]
                for at in range(found.offsets[sequence], found.offsets[sequence + 1]):
                    if masks[at] & trial.mask:
                        best = best_occurrence(table, matcher, patterns, i64(found.patterns[at]))
                        strikes.occurrences[effect] = at
                        strikes.amounts[effect] = np.inf if best == LOWEST else found.values[at] - best
                        effect += 1
            _undo(prober, watched, trial, lines, drops)
            touches, mask = 0, trial.mask
            if len(lines) == 0 and trial.gain > 0:
                for at in range(u64(found.offsets[sequence]), u64(found.offsets[sequence + 1])):
                    touches += masks[at] & mask != 0
                trial.touches = touches


def _trials(editor: Editor, editable: Int64s) -> Records:
    """Every way to lower each of these occurrences of a secret."""
    table, secrets = editor.table, editor.secrets
    repeats = table.longest_run > 1
    per_item = 1 if table.by_support else _BREAK_FEWEST if repeats else _ONE_LINE
    mixed = tuned.RANDOM_BREAKS if repeats else 0
    secret = editor.found.patterns[editable]
    lengths = np.minimum(secrets.lengths, tuned.ITEMS_TRIED)[secret]
    offsets = offsets_of(lengths * per_item + mixed)
    owner = owners(offsets)
    number = np.arange(len(owner)) - offsets[owner] - mixed
    trials = np.zeros(len(owner), _TRIAL)
    trials["sequence"], trials["secret"] = editor.sequence_of[editable][owner], secret[owner]
    trials["entry"] = secrets.offsets[trials["secret"]] + np.maximum(number, 0) // per_item
    trials["way"] = np.where(number < 0, _BREAK_FEWEST - 1 - number, number % per_item)
    return trials


def spent_before(groups: Int32s | Int64s, ranks: Floats, shares: Floats) -> Floats:
    """For each entry, the sum of the shares, each at most 1, of its group's entries of lower rank."""
    order = np.lexsort((ranks, groups))
    capped, spent = np.minimum(shares[order], 1), np.empty(len(order))
    ahead = np.cumsum(capped) - capped
    spent[order] = ahead - ahead[np.searchsorted(groups[order], groups[order])]
    return spent


def _distinct(trials: Records) -> Records:
    """The first of each set of useful trials that make the same edits."""
    trials = trials[trials["gain"] > 0]
    return trials[np.sort(np.unique(trials["digest"], return_index=True)[1])]


def _shortlist(trials: Records, excess: Int64s, limit: int) -> Records:
    """The trials that touch least for their gain, up to `limit` touches: as many excesses' worth per secret."""
    secret, gain, touches = trials["secret"], trials["gain"], trials["touches"]
    order = np.argsort(spent_before(secret, touches / gain, gain / excess[secret]), kind="stable")
    return trials[np.sort(order[np.cumsum(touches[order]) <= limit])]


def build_strikes(editor: Editor, editable: Int64s, watched: Watched, limit: int) -> Strikes:
    """The strikes for the given occurrences of secrets, with at most `limit` effects in all."""
    table = editor.table

    def probe(trials: Records) -> Strikes:
        edits, effects = offsets_of(trials["edits"]), offsets_of(trials["touches"])
        lines, drops = np.empty((2, edits[-1]), np.int64)
        changes = np.empty(effects[-1], np.int32), np.empty(effects[-1])
        sequence, secret, gain, mask = (trials[key].copy() for key in ("sequence", "secret", "gain", "mask"))
        starts = np.searchsorted(sequence, np.arange(len(table.offsets)))
        strikes = Strikes(starts, sequence, secret, gain, mask, edits, lines, drops, effects, *changes)

        def work(sequences: Int64s, stop: Int64s) -> None:
            prober = _Prober(table.having(table.units), table.units, Breaker.of(table, watched.patterns))
            _probe(prober, watched, trials, sequences, strikes, stop)

        in_parts(work, np.unique(strikes.sequence))
        return strikes

    useful = []
    for part in np.array_split(editable, 1 + len(editable) // tuned.TRIED_AT_ONCE):
        trials = _trials(editor, part)
        probe(trials)
        useful.append(_distinct(trials))
    strikes = probe(_shortlist(np.concatenate(useful), editor.excess, limit))
    kept = np.flatnonzero(strikes.amounts)
    strikes = strikes._replace(occurrences=strikes.occurrences[kept], amounts=strikes.amounts[kept])
    return strikes._replace(effects=np.searchsorted(kept, strikes.effects))


@bare_kernel
def apply_strikes(
    strikes: Strikes, levels: Floats, original: Int64s, units: Int64s, first: int, stop: int
) -> None:
    """Lower `units` by making each of the strikes `first:stop` to its level."""
    for strike in range(first, stop):
        for edit in range(strikes.edits[strike], strikes.edits[strike + 1] if levels[strike] > 0 else 0):
            line, drop, level = strikes.lines[edit], strikes.drops[edit], levels[strike]
            taken = drop if level == 1 else min(int(drop * level + 0.5), drop)
            units[line] = min(units[line], original[line] - taken)
