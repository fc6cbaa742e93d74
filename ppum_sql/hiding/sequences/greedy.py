"""Exact edits: the greedy strategy, which also repairs other plans, and giving back what was not needed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.sequences import tuning as tuned
from ppum_sql.hiding.sequences.breaking import Breaker, break_pattern, lower_item
from ppum_sql.hiding.sequences.matching import SortedLines, open_sequence, run_of, worth
from ppum_sql.hiding.sequences.tree import Occurrences, Tree, occurrences
from ppum_sql.kernels import atomic_load, bare_inner, bare_kernel, flag, i64, run_workers
from ppum_sql.model.arrays import Floats, Int64s, PatternSet, count_in, grouped, owners

_UNTOUCHED, _LOWER, _BREAK, _STRIP = range(4)


class Draft(NamedTuple):
    """A table being edited. `found.values` and `excess` follow its units whenever a sequence is left."""

    table: SortedLines
    secrets: PatternSet
    found: Occurrences
    excess: Int64s  # by secret: its total less its ceiling
    breaker: Breaker
    before: Int64s  # by line: the units that it may be given back


@bare_inner
def _worth(draft: Draft, secret: int) -> int:
    return worth(draft.table, draft.breaker.matcher, draft.secrets, secret)


@bare_inner
def _recount(draft: Draft, sequence: int) -> None:
    found = draft.found
    for at in range(found.offsets[sequence], found.offsets[sequence + 1]):
        value = _worth(draft, i64(found.patterns[at]))
        draft.excess[found.patterns[at]] += value - found.values[at]
        found.values[at] = value


@bare_inner
def _affordable(draft: Draft, sequence: int, spend: bool) -> bool:
    """Whether no secret has risen since the last recount or, with `spend`, none past its ceiling."""
    found = draft.found
    for at in range(found.offsets[sequence], found.offsets[sequence + 1]):
        secret = i64(found.patterns[at])
        if _worth(draft, secret) - found.values[at] > (max(-draft.excess[secret], 0) if spend else 0):
            return False
    return True


@bare_inner
def _give_back(draft: Draft, sequence: int, spend: bool, kept: Int64s) -> None:
    """Raise the open sequence's lines towards `before` as far as is affordable.

    Many edits are tried in groups, which keeps the time linear. A lone line is bisected: above 0 units,
    no secret falls as a profitable line rises. `kept` is scratch space, by line.
    """
    units, before, edited = draft.table.units, draft.before, 0
    line, end = draft.breaker.matcher.span[0], draft.breaker.matcher.span[1]
    for row in range(line, end):
        edited += units[row] < before[row]
    group = 1 + edited // tuned.MAX_TRIALS
    while line < end:
        first, size = line, 0
        while line < end and size < group:
            size += units[line] < before[line]
            kept[line], units[line] = units[line], before[line]
            line += 1
        if size and not _affordable(draft, sequence, spend):
            for row in range(first, line):
                units[row] = kept[row]
            last = line - 1
            low, high = units[last], before[last]
            while group == 1 and draft.table.unit_utility[last] > 0 and high - low > 1:
                units[last] = low + 1 if low == kept[last] else low + (high - low) // 2
                low, high = (units[last], high) if _affordable(draft, sequence, spend) else (low, units[last])
            units[last] = low
    _recount(draft, sequence)


@bare_inner
def _try(draft: Draft, secret: int, way: int) -> int:
    """Edit the open sequence afresh from `before`, and return the secret's worth in it.

    BREAK deletes the fewest lines that break it. LOWER lowers its lines to one unit. STRIP lowers, then deletes
    lines while that helps, or all the profitable ones if there are many.
    """
    table, secrets, matcher = draft.table, draft.secrets, draft.breaker.matcher
    for line in range(matcher.span[0], matcher.span[1]):
        table.units[line] = draft.before[line]
    if way == _BREAK:
        break_pattern(table, draft.breaker, secrets, secret, flag(True))
    entries = range(secrets.offsets[secret], secrets.offsets[secret + 1] if way in (_LOWER, _STRIP) else 0)
    for entry in entries:
        lower_item(table, matcher, i64(secrets.items[entry]), i64(1))
    value = _worth(draft, secret)
    for entry in entries:
        first, stop = run_of(table, matcher, i64(secrets.items[entry]))
        if way == _STRIP and stop - first > tuned.MAX_TRIALS:
            lower_item(table, matcher, i64(secrets.items[entry]), i64(0))
            value = _worth(draft, secret)
        elif way == _STRIP:
            for line in range(first, stop):
                if table.editable[line] and table.units[line] > 0:
                    units, table.units[line] = table.units[line], 0
                    without = _worth(draft, secret)
                    if without < value or (without == value and table.unit_utility[line] > 0):
                        value = without
                    else:
                        table.units[line] = units
    return value


@bare_kernel
def _price(draft: Draft, secret: int, sequences: Int64s, deletions: Floats, stop: Int64s) -> None:
    """For each sequence, the fewest deletions that break the secret."""
    for index in range(len(sequences)):
        if not atomic_load(stop, 0):
            open_sequence(draft.table, draft.breaker.matcher, sequences[index])
            deletions[index] = break_pattern(draft.table, draft.breaker, draft.secrets, secret, flag(False))


@bare_kernel
def _lower(draft: Draft, secret: int, sequences: Int64s, deep: bool, kept: Int64s, stop: Int64s) -> None:
    """Lower the secret in one sequence after another until it meets its ceiling.

    Lowering is chosen if it finishes the job, else breaking, unless that fails or `deep` finds a lower worth.
    """
    table, matcher = draft.table, draft.breaker.matcher
    for sequence in sequences:
        if draft.excess[secret] <= 0 or atomic_load(stop, 0):
            return
        open_sequence(table, matcher, sequence)
        for line in range(matcher.span[0], matcher.span[1]):
            draft.before[line] = table.units[line]
        least, choice = _worth(draft, secret), i64(_UNTOUCHED)
        enough = least - draft.excess[secret]
        for way in range(_BREAK if table.by_support else _LOWER, _STRIP + 1):
            value = _try(draft, secret, way)
            if value < least or (value == least and choice != _UNTOUCHED and way == _BREAK and not deep):
                least, choice = value, way
            if table.by_support or least <= enough or (least <= 0 and way == _BREAK and not deep):
                break
        _try(draft, secret, choice)
        _recount(draft, sequence)
        if choice != _UNTOUCHED and not table.by_support:
            _give_back(draft, sequence, draft.excess[secret] <= 0, kept)


@bare_kernel
def _settle(draft: Draft, sequences: Int64s, restore: bool, spend: bool, kept: Int64s, stop: Int64s) -> None:
    """Bring the totals up to date with these sequences and, with `restore`, give back what they can."""
    for sequence in sequences:
        if not atomic_load(stop, 0):
            open_sequence(draft.table, draft.breaker.matcher, sequence)
            _recount(draft, sequence)
            if restore:
                _give_back(draft, sequence, spend, kept)


def edited_sequences(table: SortedLines, units: Int64s) -> Int64s:
    """The sequences in which these units differ from the table's."""
    return np.flatnonzero(count_in(table.offsets, units != table.units))


class Editor:
    """Makes plans for one table meet the secrets' ceilings exactly."""

    def __init__(self, table: SortedLines, secrets: PatternSet, ceilings: Int64s) -> None:
        self.table, self.secrets = table, secrets
        self.excess = secrets.utility - ceilings
        self.found = occurrences(Tree.of(secrets), table)
        self.sequence_of = owners(self.found.offsets)
        self._starts, self._by_secret = grouped(self.found.patterns, secrets.size)
        self._kept = np.empty_like(table.units)

    def occurrences_of(self, secret: int) -> Int64s:
        """The indexes in `found` of the secret's sequences."""
        return self._by_secret[self._starts[secret] : self._starts[secret + 1]]

    def draft(self, units: Int64s) -> Draft:
        """A private copy of the table with these units."""
        table, found = self.table.having(units), self.found._replace(values=self.found.values.copy())
        breaker = Breaker.of(table, self.secrets)
        draft = Draft(table, self.secrets, found, self.excess.copy(), breaker, self.table.units.copy())
        edited = edited_sequences(self.table, units)
        run_workers(lambda _, stop: _settle(draft, edited, False, False, self._kept, stop))
        return draft

    def _hide(self, draft: Draft, deep: bool, stop: Int64s) -> None:
        # Deleting an occurrence that was worth less than nothing raises a secret, so go round again.
        while (draft.excess > 0).any() and not stop[0]:
            units = draft.table.units.copy()
            for secret in np.flatnonzero(draft.excess > 0).tolist():
                own = self.occurrences_of(secret)
                sequences, values = self.sequence_of[own], draft.found.values[own]
                deletions = np.zeros(len(own))
                _price(draft, secret, sequences, deletions, stop)
                order = np.lexsort((-values, deletions, values <= 0))
                _lower(draft, secret, sequences[order], deep, self._kept, stop)
            if np.array_equal(units, draft.table.units):
                return

    def hide(self, units: Int64s) -> Draft:
        """Go on from these units, breaking each secret where that takes the fewest deletions."""
        draft = self.draft(units)
        run_workers(lambda _, stop: self._hide(draft, False, stop))
        if self.table.by_support or shortfall(draft) == 0:
            return draft
        deeper = self.draft(units)
        run_workers(lambda _, stop: self._hide(deeper, True, stop))
        return min(draft, deeper, key=shortfall)

    def give_back(self, draft: Draft) -> None:
        """Undo the edits that hide nothing, and then those that the ceilings have room for."""
        draft.before[:] = self.table.units
        edited = edited_sequences(self.table, draft.table.units)
        run_workers(lambda _, stop: _settle(draft, edited, True, False, self._kept, stop))
        run_workers(lambda _, stop: _settle(draft, edited, True, True, self._kept, stop))


def shortfall(draft: Draft) -> int:
    """By how much the secrets exceed their ceilings, in all."""
    return sum(np.maximum(draft.excess, 0).tolist())
