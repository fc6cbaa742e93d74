"""The utility and support of given patterns, by SQL alone. This is what confirms a hiding."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.model.arrays import Floats, Int64s, PatternSet, offsets_of, owners
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.lift import Rules, sides
from ppum_sql.model.result import Status, unscaled
from ppum_sql.source.columns import ascending, equal, listed
from ppum_sql.source.items import Items
from ppum_sql.source.layout import Layout


def _wanted(db: Backend, items: Items, patterns: PatternSet) -> tuple[Sql, int]:
    """The input of `measure.matches`, and the size of the smallest step."""
    pattern = owners(patterns.offsets)
    opens = (np.diff(pattern, prepend=-1) != 0) | (np.diff(patterns.elements, prepend=np.int32(-1)) != 0)
    step = np.cumsum(opens) - 1
    sizes = np.bincount(step)
    rarest_first = np.lexsort((items.rows[patterns.items], step))
    staged = db.stage(
        pattern=pattern,
        step=patterns.elements,
        last_step=patterns.elements[patterns.offsets[1:] - 1][pattern],
        size=sizes[step],
        anchor=patterns.items[rarest_first[offsets_of(sizes)[:-1]]][step],
        code=patterns.items,
    )
    return staged, int(sizes.min(initial=len(step)))


def occurrences(db: Backend, items: Items, layout: Layout, patterns: PatternSet) -> Sql:
    """A query for (basket key, pattern, utility) wherever one of the patterns occurs."""
    involved = np.zeros(len(items.texts), np.bool_)
    involved[patterns.items] = True
    element_key, keys = listed(layout.element_key), listed(layout.keys)
    wanted, least_size = _wanted(db, items, patterns)
    by_bytes = (c.sortable(db, "r") for c in layout.keys if c.is_free_text and not c.loose)  # quicker to sort
    matches = db.sql(
        "measure.matches",
        priced=items.priced(db, layout.rows(db), involved),
        wanted=wanted,
        least_size=trusted(least_size),
        element_order=joined([*by_bytes, listed(layout.element_key, "r")]),
        element_key=element_key,
        probe_key=listed(layout.element_key, "p"),
        same_element=equal(layout.element_key, "p", "c"),
    )
    if not layout.pos:  # a basket is one element, so each match is an occurrence
        return db.sql("bulk.select", columns=joined([keys, trusted("pattern, utility")]), query=matches)
    position = ascending(db, [layout.element_key[-1].sortable(db)])
    for step in range(1, int(patterns.elements.max(initial=0)) + 1):
        matches = db.sql(
            "measure.chain",
            matches=matches,
            step=trusted(step),
            element_key=element_key,
            keys=keys,
            position=position,
        )
    return db.sql("measure.occurrences", matches=matches, keys=keys)


def measured(db: Backend, items: Items, layout: Layout, patterns: PatternSet) -> PatternSet:
    """The same patterns, with their utility and support in the layout's table."""
    return (
        summed(db, layout.kind, patterns, occurrences(db, items, layout, patterns))
        if patterns.size
        else patterns
    )


def summed(db: Backend, kind: Kind, patterns: PatternSet, found: Sql) -> PatternSet:
    """As `measured`, from the `occurrences` of these patterns and perhaps of further ones after them."""
    utility, support = np.zeros((2, patterns.size), np.int64)
    for pattern, amount, baskets in db.all(db.sql("measure.totals", occurrences=found)):
        if pattern < patterns.size:
            utility[pattern], support[pattern] = int(amount), baskets
    return patterns._replace(utility=support if kind.measure is Measure.SUPPORT else utility, support=support)


def statuses(names: list[str], patterns: PatternSet, threshold: int, places: int) -> list[Status]:
    """Measured patterns against a threshold, in the user's units."""
    return [
        Status(name, unscaled(utility, places), support, unscaled(threshold, places), utility < threshold)
        for name, utility, support in zip(
            names, patterns.utility.tolist(), patterns.support.tolist(), strict=True
        )
    ]


def count_baskets(db: Backend, layout: Layout) -> int:
    """How many baskets have a row that counts."""
    return int(db.one(db.sql("source.baskets", keys=listed(layout.keys), rows=layout.rows(db)))[0])


def by_support(db: Backend, items: Items, layout: Layout) -> Items:
    """The same items over a table that need have no profits."""
    kind = Kind.of(Shape.SET, Measure.SUPPORT)
    layout = replace(layout, kind=kind, profit=None, substitute=layout.rows(db))
    return replace(items, layout=layout, profit=np.ones_like(items.profit))


def rules(db: Backend, items: Items, layout: Layout, itemsets: PatternSet) -> Rules:
    """The supports behind some itemsets' lifts in the layout's table."""
    items, counted = by_support(db, items, layout), []

    def count(parts: PatternSet) -> Int64s:
        counted.append(measured(db, items, items.layout, PatternSet.join([itemsets, parts])).support)
        return counted[0][itemsets.size :]

    found = Rules.of(itemsets, count_baskets(db, items.layout), count)
    return found._replace(support=counted[0][: itemsets.size])


def strengths(db: Backend, items: Items, layout: Layout, patterns: PatternSet) -> Floats:
    """The lifts of itemsets, or the confidences of sequences, that carry their supports. NaN for a single item."""
    found, is_long = np.full(patterns.size, np.nan), patterns.lengths > 1
    if (long := patterns.take(is_long)).size and layout.kind.shape is Shape.SET:
        found[is_long] = rules(db, items, layout, long).lifts()
    elif long.size:
        found[is_long] = long.support / np.maximum(measured(db, items, layout, sides(long)[0]).support, 1)
    return found
