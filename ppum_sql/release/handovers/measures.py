"""Figures for each stratum, by SQL alone. `strata` is a table of basket keys, each with a stratum below `size`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.model.arrays import Bools, Int64s, PatternSet
from ppum_sql.model.kind import Measure
from ppum_sql.model.lift import Rules
from ppum_sql.source.columns import equal, listed
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout
from ppum_sql.source.measure import by_support, occurrences


@dataclass(frozen=True)
class ByStratum:
    db: Backend
    strata: Sql
    size: int

    def _query(self, statement: str, layout: Layout, **fragments: object) -> Sql:
        same = equal(layout.keys, "r", "s")
        return self.db.sql(statement, strata=self.strata, same_basket=same, **fragments)

    def figures(self, items: Items, layout: Layout, patterns: PatternSet) -> Int64s:
        """Shape (strata, patterns): the utility or, by support, the support."""
        figures = np.zeros((self.size, patterns.size), np.int64)
        if patterns.size:
            found = occurrences(self.db, items, layout, patterns)
            for stratum, pattern, utility, support in self.db.all(
                self._query("periods.figures", layout, occurrences=found)
            ):
                figures[stratum, pattern] = (
                    support if layout.kind.measure is Measure.SUPPORT else int(utility)
                )
        return figures

    def sizes(self, items: Items, layout: Layout) -> tuple[Int64s, Int64s]:
        """The baskets, and what a share is a share of."""
        baskets, utility = np.zeros((2, self.size), np.int64)
        priced = items.priced(self.db, layout.rows(self.db))
        query = self._query("periods.sizes", layout, priced=priced, keys=listed(layout.keys))
        for stratum, count, amount in self.db.all(query):
            baskets[stratum], utility[stratum] = count, int(amount)
        return baskets, baskets.copy() if layout.kind.measure is Measure.SUPPORT else utility

    def rules(self, items: Items, layout: Layout, itemsets: PatternSet) -> Callable[[Bools], Rules]:
        """The supports behind some itemsets' lifts, in any choice of strata."""
        items = by_support(self.db, items, layout)
        counted: list[Int64s] = []
        baskets = np.zeros(self.size, np.int64)
        query = self._query("periods.baskets", layout, rows=layout.rows(self.db), keys=listed(layout.keys))
        for stratum, count in self.db.all(query):
            baskets[stratum] = count

        def within(strata: Bools) -> Rules:
            def supports(parts: PatternSet) -> Int64s:
                if not counted:
                    counted.append(self.figures(items, items.layout, PatternSet.join([itemsets, parts])))
                return np.asarray(counted[0][strata, itemsets.size :].sum(axis=0))

            found = Rules.of(itemsets, int(baskets[strata].sum()), supports)
            return found._replace(support=counted[0][strata, : itemsets.size].sum(axis=0))

        return within

    def of_lines(self, layout: Layout, lines: Sql, baskets: int) -> Int64s:
        """The stratum of each basket of a working copy."""
        strata, query = (
            np.zeros(baskets, np.int64),
            self._query("periods.of_lines", layout, lines=lines, keys=listed(layout.keys)),
        )
        for block in self.db.blocks(query, {"place": np.int64, "stratum": np.int64}, baskets):
            strata[block["place"]] = block["stratum"]
        return strata

    def apart(self, layout: Layout, choices: Sequence[tuple[int, ...]]) -> Iterator[Layout]:
        """For each choice of strata, the layout over the rows that count in them. The table is read once for all."""
        db, layout = self.db, replace(layout, keep=(), scale=(), inputs=(), substitute=layout.rows(self.db))
        rows = self._query(
            "periods.rows",
            layout,
            columns=listed(layout.columns, "r"),
            rows=layout.rows(db),
            chosen=joined(map(trusted, sorted({stratum for strata in choices for stratum in strata}))),
        )
        if len(choices) > 1 and db.has_temp:
            rows = db.clustered(rows, ident("stratum"))
        for strata in choices:
            yield replace(
                layout, substitute=db.sql("periods.among", rows=rows, chosen=joined(map(trusted, strata)))
            )
