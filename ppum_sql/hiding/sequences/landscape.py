"""Choosing the sequences, patterns and moves that the search looks at, within a size linear in the lines."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.problem import Problem
from ppum_sql.hiding.sequences.accounts import Model
from ppum_sql.hiding.sequences.census import Census
from ppum_sql.hiding.sequences.editing import Editor, edited_sequences
from ppum_sql.hiding.sequences.matching import Table
from ppum_sql.hiding.sequences.moves import build_moves, mask_holdings, spent_before
from ppum_sql.model.arrays import Bools, Floats, Int64s, PatternSet, owners

_PAIRS, _EXCESS_MULTIPLE = 60_000, 3
_HOLDINGS, _HOLDINGS_PER_LINE = 3_000_000, 2
_EFFECTS_PER_HOLDING = 4
_ROUNDING = 1e-3


class Landscape(NamedTuple):
    """What all chains share. `patterns` are the secrets, the required others, and then the rest."""

    table: Table
    model: Model
    patterns: PatternSet
    masks: Int64s  # as in `Mirror`
    margins: Floats  # by pattern, before any move
    scales: Floats  # by pattern: 1 over its mean worth in a sequence, negated for a required one
    steps: Floats  # as in `Proposals`


def _candidate_pairs(editor: Editor, greedy: Int64s) -> Int64s:
    """The holdings of secrets that may be edited.

    If there are very many, each secret keeps a few times its excess in the sequences that are shortest
    for what they are worth, and those that the greedy plan edited.
    """
    table, held = editor.table, editor.held
    editable = np.diff(np.searchsorted(np.flatnonzero(table.editable), table.offsets)) > 0
    pairs = np.flatnonzero((editor.excess[held.patterns] > 0) & editable[editor.sequence_of])
    if len(pairs) <= _PAIRS:
        return pairs
    sequence, secret, value = (
        editor.sequence_of[pairs],
        held.patterns[pairs],
        np.maximum(held.values[pairs], 1),
    )
    spent = spent_before(secret, np.diff(table.offsets)[sequence] / value, value / editor.excess[secret])
    enough = max(np.partition(spent, _PAIRS)[_PAIRS], _EXCESS_MULTIPLE)
    chosen: Int64s = pairs[(spent <= enough) | np.isin(sequence, edited_sequences(table, greedy))]
    return chosen


def _watched(problem: Problem, table: Table, open_: Bools, sequences: Int64s, limit: int) -> Int64s:
    """Those of the open others that edits in these sequences could lose, the required first.

    Past `limit` holdings it is an even sample, which leaves out first those with the most to spare.
    """
    members = np.flatnonzero(open_)
    others, required = problem.others.take(members), problem.required[members]
    census = Census(others)
    support = inside = census.totals(table._replace(by_support=True), sequences)
    if not table.by_support:
        inside = census.totals(table._replace(unit_utility=np.abs(table.unit_utility)), sequences)
    slack = others.utility - problem.threshold
    at_risk = np.flatnonzero(inside > slack)
    lot = np.random.default_rng(0).random(len(at_risk)) + slack[at_risk] / np.maximum(inside[at_risk], 1)
    at_risk = at_risk[np.lexsort((lot, ~required[at_risk]))]
    at_risk = np.sort(at_risk[required[at_risk] | (np.cumsum(support[at_risk]) <= limit)])
    return members[at_risk[np.argsort(~required[at_risk], kind="stable")]]


def survey(problem: Problem, editor: Editor, greedy: Int64s, open_: Bools) -> Landscape:
    """The landscape for a problem. `open_` marks the others whose fate the edits can decide."""
    table, secrets, pairs = editor.table, editor.secrets, _candidate_pairs(editor, greedy)
    sequences, limit = np.unique(editor.sequence_of[pairs]), _HOLDINGS + _HOLDINGS_PER_LINE * len(table.items)
    watched = _watched(problem, table, open_, sequences, limit)
    patterns = PatternSet.join([secrets, problem.others.take(watched)])
    held = Census(patterns).holdings(table, sequences)
    bits, masks = mask_holdings(editor, patterns, held)
    moves = build_moves(editor, pairs, patterns, held, (bits, masks), _EFFECTS_PER_HOLDING * limit)

    removed = np.bincount(owners(moves.edits), np.abs(moves.drops * table.unit_utility[moves.lines]))
    repeated = (table.run_end > np.arange(len(table.items)) + 1) & (bits[table.items] != 0)
    model = Model(
        moves,
        held,
        secrets.size + int(problem.required[watched].sum()),
        removed / max(removed.sum() / max(len(removed), 1), 1.0),
        np.searchsorted(moves.sequence, np.arange(len(table.offsets))),
        np.bincount(owners(table.offsets)[repeated], minlength=len(table.offsets) - 1) > 0,
    )
    margins = np.concatenate(
        [editor.excess - _ROUNDING, patterns.utility[secrets.size :] - problem.threshold + 0.5]
    )
    count = np.maximum(np.bincount(held.patterns, minlength=patterns.size), 1)
    scales = 1 / np.maximum(np.bincount(held.patterns, np.abs(held.values), patterns.size) / count, 1)
    scales[secrets.size : model.constraints] *= -1
    line, drop = moves.lines[moves.edits[:-1]], moves.drops[moves.edits[:-1]]
    steps = np.where((np.diff(moves.edits) == 1) & (drop < table.units[line]), drop, 1.0)
    return Landscape(table, model, patterns, masks, margins, scales, steps)
