"""The strategies that hide sequences."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ppum_sql.hiding.problem import Problem, Solution, Solver
from ppum_sql.hiding.sequences.bound import lower_bound, sunk_with_secrets
from ppum_sql.hiding.sequences.greedy import Editor
from ppum_sql.hiding.sequences.matching import SortedLines
from ppum_sql.hiding.sequences.optimize import optimize
from ppum_sql.hiding.sequences.tree import containments, utilities
from ppum_sql.model.arrays import Int64s
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage


def solve(problem: Problem, tuning: Tuning) -> Solution:
    table = SortedLines.of(problem.kind.measure, problem.lines)
    with stage("Hiding sequences"):
        editor = Editor(table, problem.sensitive, problem.ceilings)
        draft = editor.hide(table.units)
        out_of_reach = np.maximum(draft.excess, 0)
        if out_of_reach.any():
            editor = Editor(table, problem.sensitive, problem.ceilings + out_of_reach)
            draft = editor.draft(draft.table.units)
        bound, doomed = lower_bound(problem, editor)
        chosen = draft.table.units
        if tuning.strategy == "optimize" and (editor.excess > 0).any():
            chosen = optimize(problem, editor, draft, doomed, tuning)
    units = np.empty_like(chosen)
    units[table.origin] = chosen
    missed = (editor.draft(chosen).excess + out_of_reach > 0).any()
    return Solution(units, 0 if missed else bound)


def bound(problem: Problem, parts: Sequence[Int64s]) -> int:
    if parts:
        return int(sunk_with_secrets(problem, problem.ceilings).sum())
    table = SortedLines.of(problem.kind.measure, problem.lines)
    return lower_bound(problem, Editor(table, problem.sensitive, problem.ceilings))[0]


SOLVER = Solver(solve, bound, utilities, containments)
