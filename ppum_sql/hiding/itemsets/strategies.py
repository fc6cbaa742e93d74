"""The strategies that hide itemsets."""

from __future__ import annotations

from ppum_sql.hiding.itemsets.bound import lower_bound
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.classic import RULES, classic
from ppum_sql.hiding.itemsets.optimize import optimize
from ppum_sql.hiding.problem import Problem, Solution
from ppum_sql.model.tuning import Tuning

STRATEGIES = ("optimize", "exact", *RULES)

_RESCUE = 0.1
"""The effort with which `exact` gets a try before `optimize` reports that it found no permitted plan."""


def solve(problem: Problem, tuning: Tuning) -> Solution:
    """Edits that bring every sensitive itemset to its ceiling, or as near as fixed lines allow."""
    case = Case(problem)
    if not (case.excess > 0).any():
        return Solution(problem.lines.units, 0)
    bound, doomed = lower_bound(case)
    if tuning.strategy in RULES:
        plan, effort = classic(case, tuning.strategy), 0.0
    else:
        plan, score = optimize(case, doomed, bound, tuning)
        effort = tuning.effort
        if tuning.strategy == "optimize":
            effort *= _RESCUE if score.broken or (score.excess and case.signed) else 0
    solution = Solution(case.cells.units(problem.lines, plan), bound)
    if effort:
        from ppum_sql.hiding.itemsets.exact import exact

        solution = exact(case, solution, effort)
    return (
        solution._replace(lower_bound=0)
        if case.overshoot(case.cells.utility(solution.units)).any()
        else solution
    )
