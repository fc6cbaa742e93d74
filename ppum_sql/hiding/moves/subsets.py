"""Cover for moves: a secret's subsets fall with it, so that the confidence of its rules shows less of a dent."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.itemsets.tuning import FEWEST_BASKETS
from ppum_sql.hiding.moves import tuning as tuned
from ppum_sql.hiding.problem import Problem, Solver
from ppum_sql.model.arrays import PatternSet, owners
from ppum_sql.model.kind import Measure
from ppum_sql.model.lift import rests


def with_subsets(problem: Problem, solver: Solver) -> Problem | None:
    """The problem with a ceiling for each secret less one item, or None if no secret gets any.

    Those get them that take several high supersets down anyway. Elsewhere hiding may cost nothing, and stays so.
    """
    secrets, lines, measure = problem.sensitive, problem.lines, problem.kind.measure
    excess, owner = secrets.utility - problem.ceilings, owners(secrets.offsets)
    chosen = (
        np.bincount(solver.containments(secrets, problem.others)[:, 0], minlength=secrets.size)
        >= tuned.FAMILY
    )
    chosen &= (excess > 0) & (secrets.lengths > 2) & (secrets.support >= FEWEST_BASKETS)
    entries = np.flatnonzero(chosen[owner])
    if not len(entries):
        return None
    shares = np.ones(len(owner))  # of the secret's figure, without each item
    if measure is Measure.UTILITY:
        sums = np.bincount(lines.items, np.abs(lines.units * lines.unit_utility), lines.n_items)
        worth = sums[secrets.items] / np.bincount(lines.items, minlength=lines.n_items)[secrets.items].clip(1)
        shares -= worth / np.bincount(owner, worth)[owner].clip(1)
    subsets, which = rests(secrets, entries).distinct()
    falls = np.zeros(subsets.size, np.int64)
    np.maximum.at(falls, which, (tuned.SUBSET_FALL * (shares * excess[owner])[entries]).astype(np.int64))
    free = ~subsets.among(secrets) & ~subsets.among(problem.others.take(problem.protected))
    subsets, falls = subsets.take(free), falls[free]
    within = solver.utilities(measure, lines, subsets)
    return problem._replace(
        sensitive=PatternSet.join([secrets, subsets._replace(utility=within)]),
        ceilings=np.append(problem.ceilings, np.maximum(within - falls, 0)),
    )
