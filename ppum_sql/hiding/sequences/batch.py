"""Choosing the sequences, patterns and strikes that the search looks at, within a size linear in the lines."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.problem import Problem
from ppum_sql.hiding.sequences import tuning as tuned
from ppum_sql.hiding.sequences.greedy import Editor, edited_sequences
from ppum_sql.hiding.sequences.matching import SortedLines
from ppum_sql.hiding.sequences.penalties import Objective
from ppum_sql.hiding.sequences.strikes import Watched, build_strikes, spent_before
from ppum_sql.hiding.sequences.tree import Tree, occurrences, totals
from ppum_sql.model.arrays import Bools, Floats, Int64s, PatternSet, count_in, owners

_ROUNDING = 1e-3  # so that float error cannot put a secret that is at its ceiling above it


class Batch(NamedTuple):
    """What all chains share. `patterns` are the secrets, the protected others, and then the rest."""

    table: SortedLines
    objective: Objective
    patterns: PatternSet
    masks: Int64s  # as in `Scratch`
    margins: Floats  # by pattern, before any strike
    scales: Floats  # by pattern: 1 over its mean worth in a sequence, negated for a protected one
    n_levels: Floats  # as in `Proposals`


def _editable(editor: Editor, greedy: Int64s) -> Int64s:
    """The occurrences of secrets that may be edited.

    If there are very many, each secret keeps a few times its excess in the sequences that are shortest
    for what they are worth, and those that the greedy plan edited.
    """
    table, found = editor.table, editor.found
    can_change = count_in(table.offsets, table.editable) > 0
    editable = np.flatnonzero((editor.excess[found.patterns] > 0) & can_change[editor.sequence_of])
    if len(editable) <= tuned.EDITABLE:
        return editable
    sequence, secret = editor.sequence_of[editable], found.patterns[editable]
    value = np.maximum(found.values[editable], 1)
    spent = spent_before(secret, np.diff(table.offsets)[sequence] / value, value / editor.excess[secret])
    enough = max(np.partition(spent, tuned.EDITABLE)[tuned.EDITABLE], tuned.EXCESS_MULTIPLE)
    chosen: Int64s = editable[(spent <= enough) | np.isin(sequence, edited_sequences(table, greedy))]
    return chosen


def _watched(problem: Problem, table: SortedLines, open_: Bools, sequences: Int64s, limit: int) -> Int64s:
    """Those of the open others that edits in these sequences could lose, the protected first.

    Past `limit` occurrences it is an even sample, which leaves out first those with the most to spare.
    """
    members = np.flatnonzero(open_)
    others, protected = problem.others.take(members), problem.protected[members]
    tree = Tree.of(others)
    support = inside = totals(tree, table._replace(by_support=True), sequences)
    if not table.by_support:
        inside = totals(tree, table._replace(unit_utility=np.abs(table.unit_utility)), sequences)
    slack = others.utility - problem.threshold
    at_risk = np.flatnonzero(inside > slack)
    lot = np.random.default_rng(0).random(len(at_risk)) + slack[at_risk] / np.maximum(inside[at_risk], 1)
    at_risk = at_risk[np.lexsort((lot, ~protected[at_risk]))]
    at_risk = np.sort(at_risk[protected[at_risk] | (np.cumsum(support[at_risk]) <= limit)])
    return members[at_risk[np.argsort(~protected[at_risk], kind="stable")]]


def choose_batch(problem: Problem, editor: Editor, greedy: Int64s, open_: Bools) -> Batch:
    """The batch for a problem. `open_` marks the others whose fate the edits can decide."""
    table, secrets, editable = editor.table, editor.secrets, _editable(editor, greedy)
    sequences = np.unique(editor.sequence_of[editable])
    limit = tuned.OCCURRENCES + tuned.OCCURRENCES_PER_LINE * len(table.items)
    watched = _watched(problem, table, open_, sequences, limit)
    patterns = PatternSet.join([secrets, problem.others.take(watched)])
    found, items = occurrences(Tree.of(patterns), table, sequences), np.unique(secrets.items)
    bits = np.zeros(max(table.n_items, int(patterns.items.max()) + 1), np.int64)
    bits[items] = 1 << (np.arange(len(items)) % 63)  # items that share a bit only cost needless matching
    masks = np.bitwise_or.reduceat(bits[patterns.items], patterns.offsets[:-1])[found.patterns]
    seen = Watched(patterns, bits, found, masks)
    strikes = build_strikes(editor, editable, seen, tuned.EFFECTS_PER_OCCURRENCE * limit)

    removed = np.bincount(owners(strikes.edits), np.abs(strikes.drops * table.unit_utility[strikes.lines]))
    repeated = (table.run_end > np.arange(len(table.items)) + 1) & (bits[table.items] != 0)
    objective = Objective(
        strikes,
        found,
        secrets.size + int(problem.protected[watched].sum()),
        removed / max(removed.sum() / max(len(removed), 1), 1.0),
        count_in(table.offsets, repeated) > 0,
    )
    slack = patterns.utility[secrets.size :] - problem.threshold
    margins = np.concatenate([editor.excess - _ROUNDING, slack + 0.5])  # a step lies between high and low
    count = np.maximum(np.bincount(found.patterns, minlength=patterns.size), 1)
    scales = 1 / np.maximum(np.bincount(found.patterns, np.abs(found.values), patterns.size) / count, 1)
    scales[secrets.size : objective.n_hard] *= -1
    line, drop = strikes.lines[strikes.edits[:-1]], strikes.drops[strikes.edits[:-1]]
    n_levels = np.where((np.diff(strikes.edits) == 1) & (drop < table.units[line]), drop, 1.0)
    return Batch(table, objective, patterns, masks, margins, scales, n_levels)
