"""The strategies that hide itemsets."""

from __future__ import annotations

from ppum_sql.hiding.itemsets.bound import lower_bound
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.classic import RULES, classic
from ppum_sql.hiding.itemsets.optimize import optimize
from ppum_sql.hiding.problem import Problem, Solution
from ppum_sql.model.plan import Tuning

STRATEGIES = ("optimize", "exact", *RULES)


def solve(problem: Problem, tuning: Tuning) -> Solution:
    """Edits that bring every sensitive itemset to its ceiling, or as near as fixed lines allow."""
    case = Case(problem)
    if not (case.excess > 0).any():
        return Solution(problem.lines.units, 0)
    bound, doomed = lower_bound(case)
    if tuning.strategy in RULES:
        plan = classic(case, tuning.strategy)
    else:
        plan = optimize(case, doomed, bound, tuning.seed or 0, tuning.effort)
    solution = Solution(case.cells.units(problem.lines, plan), bound)
    if tuning.strategy == "exact":
        from ppum_sql.hiding.itemsets.exact import exact

        solution = exact(case, solution, tuning.effort)
    return solution if not case.overshoot(plan).any() else solution._replace(lower_bound=0)
