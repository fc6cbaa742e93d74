"""The strategies that hide itemsets."""

from __future__ import annotations

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.bound import lower_bound
from ppum_sql.hiding.itemsets.case import Case, Parts
from ppum_sql.hiding.itemsets.classic import RULES, classic
from ppum_sql.hiding.itemsets.optimize import optimize, thin
from ppum_sql.hiding.itemsets.tree import containments, utilities
from ppum_sql.hiding.problem import Problem, Solution, Solver
from ppum_sql.model.arrays import Int64s
from ppum_sql.model.tuning import Tuning


def _sampled(case: Case, tuning: Tuning) -> Int64s | None:
    """Under cover, the plan of `optimize` if there are baskets enough to sample and it meets every limit."""
    # A case may be one period. A slant in each would add up, so the whole table's support decides.
    support = case.problem.sensitive.support[case.excess > 0].max(initial=0)
    if not tuning.cover or tuning.strategy != "optimize" or support < tuned.FEWEST_BASKETS:
        return None
    plan = thin(case, tuning)
    return None if case.overshoot(plan).any() or (case.protected.any() and case.score(plan).broken) else plan


def solve_by_support(problem: Problem, tuning: Tuning) -> Solution:
    """An itemset is a sequence of one element. But under cover every purchase is shown as worth 1, so that
    utility is support times length, and the same fair sample serves."""
    from ppum_sql.hiding.sequences import strategies as sequences

    if tuning.cover:
        secrets, others, threshold = problem.sensitive, problem.others, problem.threshold
        by_utility = problem._replace(
            sensitive=secrets._replace(utility=secrets.utility * secrets.lengths),
            ceilings=problem.ceilings * secrets.lengths,
            others=others._replace(utility=threshold + (others.utility - threshold) * others.lengths),
        )
        if (plan := _sampled(case := Case(by_utility), tuning)) is not None:
            return Solution(case.purchases.units(problem.lines, plan), 0)
    return sequences.solve(problem, tuning)


def solve(problem: Problem, tuning: Tuning) -> Solution:
    case = Case(problem)
    if not (case.excess > 0).any():
        return Solution(problem.lines.units, 0)
    if (plan := _sampled(case, tuning)) is not None:
        return Solution(case.purchases.units(problem.lines, plan), 0)
    bound, doomed = lower_bound(Parts(case, problem.lines))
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


SOLVER = Solver(
    solve, lambda problem, parts: lower_bound(Parts.of(problem, parts))[0], utilities, containments
)
