"""The `exact` strategy: a mixed-integer program on HiGHS, which betters a given plan or proves it the best."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from typing import Any

import highspy
import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.case import Case, Holders
from ppum_sql.hiding.problem import Solution
from ppum_sql.kernels import run_workers
from ppum_sql.model.arrays import Int64s, PatternSet
from ppum_sql.progress import stage

_MAGNITUDE = 10**8
"""Past this utility in one basket, the solver's tolerances exceed one unit and its proofs are not trusted."""

Terms = dict[int, float]


class _Program:
    """Variables: each line's remaining units, whether each purchase and occurrence survives, each occurrence's
    utility, and whether each itemset at risk is lost."""

    def __init__(self, case: Case, holders: Holders, movable: Int64s) -> None:
        self.case, self.highs = case, highspy.Highs()
        self.highs.silent()
        lines, purchases = case.problem.lines, case.purchases
        self.units: dict[int, int] = {}
        self.alive: dict[int, int] = {}
        self.utility: dict[int, Terms] = {}
        self.least, self.most = purchases.full.copy(), purchases.full.copy()
        self.fixed = purchases.full.copy()
        for purchase in movable.tolist():
            own = purchases.lines[purchases.spare.offsets[purchase] : purchases.spare.offsets[purchase + 1]]
            own = own[lines.editable[own]]
            full = lines.units[own] * lines.unit_utility[own]
            self.fixed[purchase] -= full.sum()
            self.least[purchase] = self.fixed[purchase] + full[full < 0].sum()
            self.most[purchase] = self.fixed[purchase] + full[full > 0].sum()
            self.units |= {line: self.variable(0, lines.units[line]) for line in own.tolist()}
            self.utility[purchase] = {self.units[line]: lines.unit_utility[line] for line in own}
            if purchases.deletable[purchase]:
                self.alive[purchase] = alive = self.variable(0, 1)
                self.at_most({alive: 1} | dict.fromkeys(self.utility[purchase], -1), 0)
                for line in own:
                    self.at_most({self.units[line]: 1, alive: -lines.units[line]}, 0)

        self.lost: Terms = {}
        secrets = len(case.excess)
        for index in range(holders.patterns.size):
            sign = 1 if index < secrets else -1
            grid = holders.grid(index)
            total = {self.occurrence(row.tolist(), sign): 1.0 for row in grid}
            gap = case.excess[index] if index < secrets else -case.slack[index - secrets]
            limit = sign * purchases.full[grid].sum() - gap
            if index >= secrets and not case.protected[index - secrets]:
                lost = self.variable(0, 1)
                self.lost[lost] = 1
                total[lost] = min(limit + np.minimum(self.least[grid].sum(axis=1), 0).sum(), 0)
            self.at_most(total, limit)

    def variable(self, low: float, high: float, whole: bool = True) -> int:
        index = self.highs.getNumCol()
        self.highs.addVar(low, high)
        if whole:
            self.highs.changeColIntegrality(index, highspy.HighsVarType.kInteger)
        return index

    def at_most(self, terms: Terms, limit: float) -> None:
        columns, factors = np.array(list(terms), np.int32), np.array(list(terms.values()), np.float64)
        self.highs.addRow(-highspy.kHighsInf, limit, len(terms), columns, factors)

    def occurrence(self, row: list[int], sign: int) -> int:
        """A variable counts at or above `sign` times the purchases' utility, which is 0 once any of them is deleted."""
        low, high = sorted((sign * self.least[row].sum(), sign * self.most[row].sum()))
        flags = [self.alive[purchase] for purchase in row if purchase in self.alive]
        value = self.variable(min(low, 0), max(high, 0), whole=False)
        survives = self.variable(0, 1, whole=False)
        for flag in flags:
            self.at_most({survives: 1, flag: -1}, 0)
        self.at_most({survives: -1} | dict.fromkeys(flags, 1), len(flags) - 1)
        terms: Terms = defaultdict(float, {value: -1, survives: high})
        for purchase in row:
            for column, worth in self.utility.get(purchase, {}).items():
                terms[column] += sign * worth
        self.at_most(terms, high - sign * self.fixed[row].sum())
        self.at_most({value: -1, survives: low}, 0)
        return value

    def minimize(self, objective: Terms, entries: int, effort: float) -> tuple[Int64s | None, float]:
        """The variables of the best solution found, and a bound under every solution's objective."""
        nodes = int(tuned.EXACT_NODE_WORK * effort / (entries * (1 + entries / tuned.EXACT_NODE_SCALE))) + 1
        polls = itertools.count()
        highs, count = self.highs, self.highs.getNumCol()
        costs = np.zeros(count)
        costs[list(objective)] = list(objective.values())
        highs.changeColsCost(count, np.arange(count, dtype=np.int32), costs)
        highs.setOptionValue("mip_max_nodes", min(nodes, 2**31 - 1))
        highs.setOptionValue("mip_pscost_minreliable", 0)  # strong branching is work that no limit counts
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.setOptionValue("mip_abs_gap", 0.9)  # objectives are whole numbers
        highs.setOptionValue("mip_feasibility_tolerance", 1e-9)

        def run(_: int, stop: Int64s) -> None:
            def poll(event: Any) -> None:
                event.interrupt(bool(stop[0]) or next(polls) * entries > tuned.EXACT_POLLS * effort)

            highs.cbMipInterrupt.subscribe(poll)
            highs.run()
            highs.cbMipInterrupt.unsubscribe(poll)

        run_workers(run)
        status, info = highs.getModelStatus(), highs.getInfo()
        if status == highspy.HighsModelStatus.kInfeasible:
            return None, math.inf
        solved = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
        values = np.rint(highs.getSolution().col_value).astype(np.int64) if solved else None
        finished = status.name in ("kOptimal", "kSolutionLimit", "kInterrupt")
        return values, info.mip_dual_bound if finished else -math.inf


def exact(case: Case, start: Solution, effort: float) -> Solution:
    """The fewest itemsets lost and then the least utility removed, as far as the limits allow.

    Each stage asks for a plan strictly better than the best in hand, so "infeasible" is the proof.
    Under negative utilities any line may matter; otherwise only the secrets' own.
    """
    purchases, lines = case.purchases, case.problem.lines
    if (case.n_others.sum() + case.is_victim.sum()) > tuned.EXACT_SCREEN * tuned.EXACT_ENTRIES * effort:
        return start
    holders = Holders(purchases, PatternSet.join([case.problem.sensitive, case.risked]))
    entries = int((holders.support * holders.patterns.lengths).sum())
    magnitude = np.add.reduceat(np.abs(lines.units * lines.unit_utility), lines.offsets[:-1]).max()
    if entries > tuned.EXACT_ENTRIES * effort or magnitude > _MAGNITUDE:
        return start
    editable = np.logical_or.reduceat(lines.editable[purchases.lines], purchases.spare.offsets[:-1])
    program = _Program(case, holders, np.flatnonzero(editable if case.signed else case.is_victim))
    best, bound = start
    score = case.score_units(best)

    def consider(values: Int64s | None) -> None:
        nonlocal best, score
        if values is not None:
            units = lines.units.copy()
            units[list(program.units)] = values[list(program.units.values())]
            if (rival := case.score_units(units)) < score:
                best, score = units, rival

    with stage("Solving the integer program"):
        feasible = not (score.excess or score.broken)
        limit_row = program.highs.getNumRow()
        program.at_most(program.lost, score.lost - 1 if feasible else len(program.lost))
        if not feasible or score.lost > bound:
            values, proven = program.minimize(program.lost, entries, effort)
            consider(values)
            if math.isfinite(proven):
                bound = max(bound, math.ceil(proven - 1e-6))
            bound = int(score.lost if proven == math.inf else min(bound, score.lost))
        if not (score.excess or score.broken):
            program.highs.changeRowBounds(limit_row, -highspy.kHighsInf, score.lost)
            worth = np.abs(lines.unit_utility)
            kept: Terms = {column: -worth[line] for line, column in program.units.items()}
            whole = int((lines.units * worth)[list(program.units)].sum())
            program.at_most(kept, score.removed - 1 - whole)
            consider(program.minimize(kept, entries, effort / 2)[0])  # the lesser aim gets less work
    return Solution(best, bound)
