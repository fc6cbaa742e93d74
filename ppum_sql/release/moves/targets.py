"""Reading the baskets that may take a line: all of them, or in a large table a sample of each group."""

from __future__ import annotations

from functools import partial

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.model.arrays import Bools, Int64s, offsets_of
from ppum_sql.model.plan import Targets
from ppum_sql.release.moves.baskets import Baskets, mixed, shared_values
from ppum_sql.release.working_copy import WorkingCopy, with_frozen
from ppum_sql.source.columns import equal, listed

_LINES = 2_000_000  # read from targets: enough for a good choice, and little beside what mining holds
_PER_LINE = 2  # or this many for each line of the working copy, where that is more
_PER_GROUP = 200  # baskets that are read from even the smallest group, if it has them
_SCATTER = 0x9E3779B9  # 2³² ÷ the golden ratio: its multiples are spread evenly


def copy_numbers(db: Backend, copy: WorkingCopy, baskets: Baskets) -> Int64s:
    """The number of each basket of the working copy. They ascend."""
    same = equal(copy.items.layout.keys, "l", "b")
    query = db.sql("moves.numbers", baskets=baskets.table, lines=copy.table, same_basket=same)
    return np.sort(db.arrays(query, {"number": np.int64}, len(copy.lines.offsets))["number"]).astype(np.int64)


def _groups(
    db: Backend, copy: WorkingCopy, baskets: Baskets, frozen: Sql | None
) -> tuple[Int64s, Int64s, Bools]:
    """By number, each basket's group, its size, and whether it may take a line."""
    query = db.sql(
        "moves.groups",
        baskets=with_frozen(db, copy.items.layout, baskets.table, frozen),
        values=shared_values(baskets, "t"),
        mixed=joined([trusted("false"), *map(mixed, baskets.shared)], " OR "),
    )
    (count,) = db.one(db.sql("edits.count", table=baskets.table))
    found = db.arrays(query, dict.fromkeys(("number", "grp", "size", "is_open"), np.int64), count)
    figures = np.empty((3, count), np.int64)
    figures[:, found["number"]] = found["grp"], found["size"], found["is_open"]
    return figures[0], figures[1], figures[2] > 0


def _describe(db: Backend, baskets: Baskets, group: int) -> str:
    if not baskets.shared:
        return "the whole table"
    values = db.one(
        db.sql("moves.values_of", baskets=baskets.table, values=listed(baskets.shared), number=group)
    )
    return "the group " + " and ".join(f"{c.name} = {v}" for c, v in zip(baskets.shared, values, strict=True))


def read_targets(db: Backend, copy: WorkingCopy, baskets: Baskets, frozen: Sql | None) -> Targets:
    items, own = copy.items, copy_numbers(db, copy, baskets)
    groups, sizes, is_open = _groups(db, copy, baskets, frozen)
    chosen = np.flatnonzero(is_open & np.isin(groups, groups[own]))
    share = max(_LINES, _PER_LINE * len(copy.lines.items)) / max(sizes[chosen].sum(), 1)
    shares = np.maximum(share, _PER_GROUP / np.bincount(groups[chosen])[groups[chosen]])
    chosen = chosen[chosen * _SCATTER % 2**32 < shares * 2**32]
    query = db.sql(
        "moves.target_lines",
        priced=items.priced(db, items.layout.rows(db)),
        baskets=baskets.table,
        chosen=db.stage(number=chosen),
        same_basket=equal(items.layout.keys, "r", "b"),
    )
    found = db.arrays(query, dict.fromkeys(("number", "code", "utility"), np.int64), int(sizes[chosen].sum()))
    chosen = chosen[np.argsort(groups[chosen], kind="stable")]
    places, n_items = np.full(len(groups), -1), copy.lines.n_items
    places[chosen] = np.arange(len(chosen))
    keys, purchase = np.unique(places[found["number"]] * n_items + found["code"], return_inverse=True)
    utility = np.zeros(len(keys), np.int64)
    np.add.at(utility, purchase, found["utility"])
    return Targets(
        offsets=offsets_of(np.bincount(keys // n_items, minlength=len(chosen))),
        items=(keys % n_items).astype(np.int32),
        utility=utility,
        groups=groups[chosen],
        numbers=chosen,
        line_groups=groups[own],
        line_targets=places[own],
        describe=partial(_describe, db, baskets),
    )
