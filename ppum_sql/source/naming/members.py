"""The member itemsets of group secrets, by SQL alone. Only those that occur are ever listed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.model.arrays import Bools, Int64s, PatternSet
from ppum_sql.model.kind import Measure
from ppum_sql.model.lift import GroupSecrets
from ppum_sql.source.columns import equal, listed
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout

_AT_ONCE = 2**21  # figures in one table of strata by members


class Members(NamedTuple):
    """`secret` is by itemset, so one that belongs to two is listed twice. The rest is by stratum and itemset."""

    itemsets: PatternSet  # with their figures in all strata
    secret: Int64s
    member: Int64s  # an index of `itemsets`; these ascend
    stratum: Int64s
    figure: Int64s
    reach: Int64s  # the most that lowering lines could make of the figure

    def within(self, strata: Bools) -> Int64s:
        figures = np.zeros(self.itemsets.size, np.int64)
        np.add.at(figures, self.member, self.figure * strata[self.stratum])
        return figures

    def best(self, figures: Int64s, secrets: int) -> Int64s:
        """For each secret, the greatest of its members' figures. One that occurs nowhere has 0."""
        best = np.zeros(secrets, np.int64)
        np.maximum.at(best, self.secret, figures)
        return best

    def tables(self, values: Int64s, strata: int) -> Iterator[tuple[Int64s, Int64s]]:
        """Some members at a time, with their `figure` or `reach` in shape (strata, members)."""
        step = max(_AT_ONCE // strata, 1)
        for start in range(0, self.itemsets.size, step):
            members = np.arange(start, min(start + step, self.itemsets.size))
            rows, table = (
                slice(*self.member.searchsorted([start, start + step])),
                np.zeros((strata, len(members)), np.int64),
            )
            table[self.stratum[rows], self.member[rows] - start] = values[rows]
            yield members, table


def _query(
    db: Backend, items: Items, layout: Layout, groups: GroupSecrets, length: int, strata: Sql | None
) -> Sql:
    """For the secrets of one length."""
    secrets = np.flatnonzero(groups.patterns.lengths == length).tolist()
    terms = [(secret, place, own) for secret in secrets for place, own in enumerate(groups.terms(secret))]
    wanted = np.hstack([np.array(np.broadcast_arrays(*term), np.int64) for term in terms])
    places, keys = [f"p{n}" for n in range(length)], layout.keys

    def summed(column: str) -> Sql:
        by_support = layout.kind.measure is Measure.SUPPORT
        return trusted(1) if by_support else joined((ident(place, column) for place in places), " + ")

    joins = [
        db.sql("groups.further", alias=ident(place), place=trusted(n), same_basket=equal(keys, "p0", place))
        for n, place in enumerate(places[1:], 1)
    ]
    if strata:
        joins.append(db.sql("groups.in_strata", strata=strata, same_basket=equal(keys, "p0", "s")))
    return db.sql(
        "groups.members",
        priced=items.priced(db, layout.rows(db), np.isin(np.arange(len(items.texts)), wanted[2])),
        wanted=db.stage(secret=wanted[0].copy(), place=wanted[1].copy(), code=wanted[2].copy()),
        keys=listed(keys),
        same_basket=equal(keys, "p", "h"),
        length=trusted(length),
        named=joined(trusted(f"{place}.code AS {place}") for place in places),
        codes=joined(map(ident, places)),
        stratum=trusted("s.stratum" if strata else "0"),
        figure=summed("utility"),
        reach=summed("reach"),
        joins=joined(joins, " "),
    )


def members_in(
    db: Backend, items: Items, layout: Layout, groups: GroupSecrets, strata: Sql | None
) -> Members:
    """`strata` gives each basket's. Without it, all are in stratum 0."""
    by_row = ("member", "stratum", "figure", "reach")
    itemsets, secrets, rows = [], [np.zeros(0, np.int64)], [np.zeros((len(by_row), 0), np.int64)]
    for length in np.unique(groups.patterns.lengths).tolist():
        places = [f"p{n}" for n in range(length)]
        columns = dict.fromkeys((*by_row, "support", "secret", *places), np.int64)
        found = db.arrays(_query(db, items, layout, groups, length, strata), columns, int(items.rows.sum()))
        order = np.argsort(found["member"])
        found = {name: values[order] for name, values in found.items()}
        first = np.flatnonzero(np.diff(found["member"], prepend=-1))
        codes = np.sort(np.column_stack([found[place][first] for place in places])).astype(np.int32).ravel()
        totals = (np.add.reduceat(found[name], first) for name in ("figure", "support"))
        itemsets.append(PatternSet(np.arange(len(first) + 1) * length, codes, np.zeros_like(codes), *totals))
        found["member"] += sum(map(len, secrets))
        secrets.append(found["secret"][first])
        rows.append(np.array([found[name] for name in by_row]))
    return Members(PatternSet.join(itemsets), np.concatenate(secrets), *np.hstack(rows))
