"""The `optimize` strategy: several chains of annealing, each repaired and scored exactly, against `greedy`.

docs/optimize.md explains it. The calls go optimize → chain → sweep → penalties.
"""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.problem import Problem, Score
from ppum_sql.hiding.sequences.batch import choose_batch
from ppum_sql.hiding.sequences.chain import search
from ppum_sql.hiding.sequences.greedy import Draft, Editor, edited_sequences, shortfall
from ppum_sql.hiding.sequences.tree import Tree, totals
from ppum_sql.model.arrays import Bools, Int64s
from ppum_sql.model.tuning import Tuning


def optimize(problem: Problem, editor: Editor, greedy: Draft, doomed: Bools, tuning: Tuning) -> Int64s:
    """The best units found, in the order of the editor's table."""
    table, affected = editor.table, problem.others.having(editor.secrets.items) & ~doomed
    others, protected = problem.others.take(affected), problem.protected[affected]
    tree = Tree.of(others)

    def scored(draft: Draft) -> tuple[Score, Int64s]:
        units = draft.table.units.copy()
        edited = edited_sequences(table, units)
        loss = totals(tree, table, edited) - totals(tree, draft.table, edited)
        lost = others.utility - loss < problem.threshold
        removed = int(((table.units - units) * np.abs(table.unit_utility)).sum())
        return Score(0, shortfall(draft), int((lost & protected).sum()), int(lost.sum()), removed), units

    def better(draft: Draft, *plans: tuple[Score, Int64s]) -> tuple[Score, Int64s]:
        if (table.unit_utility < 0).any():  # then an edit that hides nothing may still save a pattern
            plans += (scored(draft),)
        editor.give_back(draft)
        return min([*plans, scored(draft)], key=lambda plan: plan[0])

    score, best = better(greedy)
    if (best != table.units).any():
        for units in search(choose_batch(problem, editor, best, affected), tuning):
            score, best = better(editor.hide(units), (score, best))
    return best
