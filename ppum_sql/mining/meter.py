"""Charging a search's work and results to its budget."""

from __future__ import annotations

import threading

from ppum_sql.errors import BudgetError, option
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.budget import STEPS_PER_ROW
from ppum_sql.model.search import Search

_ITEMS_PER_PATTERN = 32  # a pattern counts again for each so many items, so that the budget bounds memory too
_STEPS_PER_CONTENDER = 200  # for copying and sorting it; without a charge, ties at the cut could run on


def over_budget(query: Search, excess: str, limit: str | None = None) -> BudgetError:
    """The refusal of a search that would need or find `excess`. `limit` is the option that would allow it."""
    lower = "Raise the threshold, or set" if query.top_k is None else "Set"
    allow = f", or raise {option(limit)}" if limit else ""
    return BudgetError(
        f"The search exceeds its budget: it {excess}. Long baskets can hold astronomically many patterns.",
        f"{lower} a small {option('max_length')} or {option('top_k')}{allow}.",
        "over_budget",
    )


class Meter:
    """Totals over all the workers and partitions of one search.

    Both totals only grow, and their final values depend on the table and the query alone. So whether a
    search is refused does too.
    """

    def __init__(self, query: Search, n_rows: int) -> None:
        self.query = query
        self.n_rows = n_rows
        self.max_steps = query.budget.steps + STEPS_PER_ROW * n_rows
        self.steps = self.patterns = 0
        self._lock = threading.Lock()

    def charge(self, steps: int, patterns: int = 0) -> None:
        """Add to the totals, and raise `BudgetError` if either is now past its limit."""
        with self._lock:
            self.steps += steps
            self.patterns += patterns
        budget = self.query.budget
        if self.patterns > budget.patterns:
            raise over_budget(self.query, f"finds more than {budget.patterns:,} patterns", "budget.patterns")
        if self.steps > self.max_steps:
            raise over_budget(self.query, f"needs more than {self.max_steps:,} steps", "budget.steps")

    def charge_found(self, found: PatternSet) -> None:
        """Charge for patterns. Long ones count several times; contenders for the top k cost only steps."""
        weight = found.size + int((found.lengths // _ITEMS_PER_PATTERN).sum())
        if self.query.top_k is None:
            self.charge(0, weight)
        else:
            self.charge(_STEPS_PER_CONTENDER * weight)
