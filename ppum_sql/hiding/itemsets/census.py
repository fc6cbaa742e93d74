"""Where given itemsets occur: in lines, and in other itemsets."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.itemsets.cells import Cells
from ppum_sql.hiding.itemsets.tree import Shelf, Tree, occurrences, tally
from ppum_sql.model.arrays import Int64s, Lines, PatternSet, owners
from ppum_sql.model.kind import Kind


def utilities(kind: Kind, lines: Lines, units: Int64s, patterns: PatternSet) -> Int64s:
    """Each itemset's utility over `lines`, had they these units."""
    cells = Cells.of(lines._replace(units=units))
    tree = Tree.of(patterns, lines.n_items)
    return tally(tree, Shelf.of(cells, cells.top), np.arange(len(cells.offsets) - 1)).utility


def containments(inner: PatternSet, outer: PatternSet) -> Int64s:
    """Shape (n, 2): an index into `inner`, and one into `outer` of an itemset that contains it."""
    n_items = 1 + int(max(inner.items.max(initial=0), outer.items.max(initial=0)))
    rows = len(outer.items)
    shelf = Shelf(outer.offsets, outer.items, np.zeros(rows, np.int64), np.ones(rows, np.uint32))
    found = occurrences(Tree.of(inner, n_items), shelf, np.arange(outer.size))
    return np.column_stack([found.patterns, owners(found.offsets)])
