"""The strategies that hide sequences."""

from __future__ import annotations

import numpy as np

from ppum_sql.errors import PpumError
from ppum_sql.hiding.problem import Problem, Solution
from ppum_sql.hiding.sequences.bound import count_conflicts, find_doomed
from ppum_sql.hiding.sequences.editing import Editor, shortfall
from ppum_sql.hiding.sequences.matching import Table
from ppum_sql.hiding.sequences.optimize import optimize
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage

STRATEGIES = ("optimize", "greedy")


def solve(problem: Problem, tuning: Tuning) -> Solution:
    """Edits that bring every secret to its ceiling, or as near as fixed lines allow."""
    if tuning.strategy not in STRATEGIES:
        raise PpumError(
            f"There is no strategy {tuning.strategy!r} for sequences.",
            f"Choose one of: {', '.join(STRATEGIES)}.",
            "unknown_strategy",
        )
    table = Table.of(problem.kind, problem.lines, problem.lines.units)
    with stage("Hiding sequences"):
        editor = Editor(table, problem.sensitive, problem.ceilings)
        draft = editor.hide(table.units)
        if shortfall(draft):
            editor = Editor(table, problem.sensitive, problem.ceilings + np.maximum(draft.excess, 0))
            draft = editor.draft(draft.table.units)
        doomed = find_doomed(problem, editor)
        bound = int(doomed.sum()) + count_conflicts(problem, editor, doomed)
        chosen = draft.table.units
        if tuning.strategy == "optimize" and (editor.excess > 0).any():
            chosen = optimize(problem, editor, draft, doomed, tuning)
    units = np.empty_like(chosen)
    units[table.origin] = chosen
    return Solution(units, bound)
