"""The strategies that hide itemsets."""

from __future__ import annotations

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.bound import lower_bound
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.classic import RULES, classic
from ppum_sql.hiding.itemsets.optimize import optimize, thin
from ppum_sql.hiding.itemsets.tree import containments, utilities
from ppum_sql.hiding.problem import Problem, Solution, Solver
from ppum_sql.model.tuning import Tuning


def solve(problem: Problem, tuning: Tuning) -> Solution:
    case = Case(problem)
    if not (case.excess > 0).any():
        return Solution(problem.lines.units, 0)
    sampled = tuning.cover and case.secrets.support[case.excess > 0].max() >= tuned.FEWEST_BASKETS
    if sampled and tuning.strategy == "optimize":
        plan = thin(case, tuning)
        if not case.overshoot(plan).any() and not (case.protected.any() and case.score(plan).broken):
            return Solution(case.purchases.units(problem.lines, plan), 0)
    bound, doomed = lower_bound(case)
    if tuning.strategy in RULES:
        plan, effort = classic(case, tuning.strategy), 0.0
    else:
        plan, score = optimize(case, doomed, bound, tuning)
        effort = tuning.effort
        if tuning.strategy == "optimize":
            effort *= tuned.RESCUE if score.broken or (score.excess and case.signed) else 0
    solution = Solution(case.purchases.units(problem.lines, plan), bound)
    if effort:
        from ppum_sql.hiding.itemsets.exact import exact

        solution = exact(case, solution, effort)
    missed = case.overshoot(case.purchases.utility(solution.units)).any()
    return solution._replace(lower_bound=0) if missed else solution


SOLVER = Solver(solve, lambda problem: lower_bound(Case(problem))[0], utilities, containments)
