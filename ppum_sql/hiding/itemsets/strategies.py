"""The strategies that hide itemsets."""

from __future__ import annotations

from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.classic import RULES, classic
from ppum_sql.hiding.problem import Problem, Solution
from ppum_sql.model.plan import Tuning

STRATEGIES = ("optimize", "exact", *RULES)


def solve(problem: Problem, tuning: Tuning) -> Solution:
    """Meet the ceilings by the chosen strategy."""
    case = Case(problem)
    plan = classic(case, tuning.strategy if tuning.strategy in RULES else "fuld")
    return Solution(case.cells.units(problem.lines, plan), 0)
