"""Searching and counting an edited table through its source, without reading it."""

from __future__ import annotations

from dataclasses import replace

from ppum_sql.mining.counting import count_figures
from ppum_sql.mining.meter import over_budget
from ppum_sql.model.arrays import Baskets, PatternSet
from ppum_sql.model.search import Count, Search, Searchable, Sums

_MORE = 3  # for each so many patterns that are wanted, one more is followed, since some sink
_PAIRS_PER_ROW = 2000  # of a pattern and an edited row, for each row of the table: more would cost a search


class EditedMiner:
    """A `Searchable` for a table of about `n_rows` rows in which the baskets `before` have become `after`.

    The edits must raise no pattern's utility. The best patterns then lie among the source's best.
    """

    def __init__(self, source: Searchable, before: Baskets, after: Baskets, n_rows: int) -> None:
        self._source, self._before, self._after, self._n_rows = source, before, after, n_rows

    def __call__(self, query: Search) -> PatternSet:
        """Raises `BudgetError` also where reading the edited table would be quicker."""
        top_k = query.top_k
        while True:
            top_k = top_k and top_k + top_k // _MORE + 1
            found = self._source(replace(query, top_k=top_k))
            if found.size * len(self._before.items) > _PAIRS_PER_ROW * self._n_rows:
                raise over_budget(query, "has too many patterns to follow through the edits")
            answer = query.among(self.measured(found))
            if not top_k or found.size < top_k or query.least(answer.utility) > found.utility.min():
                return answer

    def baskets(self) -> int:
        return self._source.baskets() - len(self._before.offsets) + len(self._after.offsets)

    def summed(self, count: Count, patterns: PatternSet) -> Sums:
        return self._changed(self._source.summed(count, patterns), count, patterns)

    def measured(self, patterns: PatternSet) -> PatternSet:
        """The patterns, which carry their figures in the source, with those after the edits."""
        utility, support = self._changed((patterns.utility, patterns.support), count_figures, patterns)
        return patterns._replace(utility=utility, support=support)

    def _changed(self, sums: Sums, count: Count, patterns: PatternSet) -> Sums:
        terms = zip(sums, count(self._before, patterns), count(self._after, patterns), strict=True)
        return tuple(whole - before + after for whole, before, after in terms)
