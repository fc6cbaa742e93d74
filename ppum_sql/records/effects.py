"""Filling the tables that the views read."""

from __future__ import annotations

from decimal import localcontext

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Arrays, Staged
from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.model.arrays import Int64s, PatternSet
from ppum_sql.model.plan import Effects, GroupEffects, Plan, Totals
from ppum_sql.records.pattern_tables import staged_entries
from ppum_sql.source.fixed_point import WIDE
from ppum_sql.source.items import Items
from ppum_sql.source.naming.groups import Groups
from ppum_sql.source.naming.names import Names
from ppum_sql.source.spellings import other_spellings

NAMED_SUPERSETS = 100


def insert_rows(db: Backend, table: str, run_id: int, **columns: Staged) -> None:
    if len(next(iter(columns.values()))):
        names, staged = joined(map(ident, columns)), db.stage(**columns)
        db.execute(
            db.sql(
                "runs.insert_staged", table=ident(table), run_id=trusted(run_id), columns=names, staged=staged
            )
        )


def _staying_supersets(effects: Effects) -> tuple[Int64s, Int64s]:
    """The pairs whose superset stays high, and the best few supersets of each sensitive pattern."""
    plan = effects.plan
    pairs = plan.supersets[plan.others_after[plan.supersets[:, 1]] >= plan.threshold]
    pairs = pairs[np.lexsort((pairs[:, 1], -plan.others_after[pairs[:, 1]], pairs[:, 0]))]
    place = np.arange(len(pairs)) - pairs[:, 0].searchsorted(pairs[:, 0])
    return pairs, pairs[place < NAMED_SUPERSETS, 1]


def _record_patterns(
    db: Backend, run_id: int, items: Items, labels: list[str] | None, effects: Effects
) -> None:
    plan = effects.plan
    every = PatternSet.join([plan.sensitive, plan.others, effects.new])
    n, skipped = plan.sensitive.size, len(effects.groups.names) if effects.groups else 0
    ids = np.arange(1, every.size + 1)
    ids[n:] += skipped  # the group secrets follow the others
    after = np.concatenate([effects.after.utility, plan.others_after, effects.new_after])
    figures: Arrays = {
        "pattern_id": ids,
        "sensitive": ids <= n,
        "utility_before": every.utility,
        "utility_after": after,
    }
    pairs, best = _staying_supersets(effects)
    named = np.ones(every.size, np.bool_)
    named[n : n + plan.others.size] = plan.others_after < effects.search.threshold
    named[n + best] = True
    insert_rows(db, "patterns", run_id, **{name: values[~named] for name, values in figures.items()})
    chosen = every.take(named)
    texts = items.describe(chosen)
    staged = db.stage(
        **{name: values[named] for name, values in figures.items()},
        pattern=texts,
        labels=items.describe(chosen, labels) if labels else [None] * len(texts),
    )
    entries = staged_entries(db, chosen, ids[named])
    db.execute(db.sql("runs.insert_named_patterns", run_id=trusted(run_id), patterns=staged, entries=entries))
    insert_rows(db, "supersets", run_id, pattern_id=pairs[:, 0] + 1, superset_id=ids[pairs[:, 1] + n])
    insert_rows(
        db,
        "secrets",
        run_id,
        pattern_id=ids[:n],
        support_before=plan.sensitive.support,
        support_after=effects.after.support,
        ceiling=plan.ceilings,
        rank=plan.ranks,
        rank_is_exact=plan.rank_is_exact,
    )


def _record_groups(
    db: Backend, run_id: int, groups: Groups, labels: list[str] | None, found: GroupEffects, plan: Plan
) -> None:
    ids = plan.sensitive.size + 1 + np.arange(len(found.names))
    insert_rows(
        db,
        "patterns",
        run_id,
        pattern_id=ids,
        sensitive=ids > 0,
        utility_before=found.before.utility,
        utility_after=found.after.utility,
        pattern=found.names,
        labels=groups.names(labels) if labels else [None] * len(ids),
    )
    insert_rows(
        db,
        "secrets",
        run_id,
        pattern_id=ids,
        support_before=found.before.support,
        support_after=found.after.support,
        ceiling=np.maximum(found.after.utility, plan.threshold - 1),
        rank=0 * ids,
        rank_is_exact=ids < 0,
    )
    insert_rows(
        db,
        "members",
        run_id,
        pattern=groups.items.describe(found.unplanned),
        utility_new=found.unplanned_new,
        utility_after=found.unplanned.utility,
    )


def _record_totals(db: Backend, run_id: int, totals: tuple[Totals, Totals]) -> None:
    places = {key: n for n, key in enumerate(dict.fromkeys(key[:2] for side in totals for key in side))}
    columns: dict[str, Staged] = {}
    for when, side in zip(("before", "after"), totals, strict=True):
        sums = np.zeros((len(places), 3), object)
        with localcontext(WIDE):
            np.add.at(
                sums, [places[key[:2]] for key in side], np.array([*side.values()], object).reshape(-1, 3)
            )
        columns |= {
            f"rows_{when}": sums[:, 0].astype(np.int64),
            f"qty_{when}": [str(amount) for amount in sums[:, 1]],
            f"utility_{when}": sums[:, 2].astype(np.int64),
        }
    codes = np.array([code for code, _ in places], np.int32)
    insert_rows(db, "totals", run_id, code=codes, period=[period for _, period in places], **columns)


def record_effects(
    db: Backend, run_id: int, names: Names, groups: Groups, edited_lines: Sql, effects: Effects
) -> None:
    items, layout, labels, null = names.items, names.items.layout, names.labels, trusted("NULL")
    insert_rows(
        db,
        "items",
        run_id,
        code=np.arange(len(items.texts)),
        item=items.texts,
        label=labels or [None] * len(items.texts),
        profit=[None if profit is None else str(profit) for profit in items.listed],
        row_count=items.rows,
        utility_before=items.utility,
    )
    spellings = other_spellings(db, layout, items.texts)
    insert_rows(db, "spellings", run_id, spelling=list(spellings), item=list(spellings.values()))
    _record_patterns(db, run_id, items, labels, effects)
    if effects.groups:
        _record_groups(db, run_id, groups, labels, effects.groups, effects.plan)
    if any(effects.totals):
        _record_totals(db, run_id, effects.totals)
    db.execute(
        db.sql(
            "runs.insert_edits",
            run_id=trusted(run_id),
            edits=edited_lines,
            keys=joined(key.text(db, "e") for key in layout.keys),
            pos=layout.pos.text(db, "e") if layout.pos else null,
            item=layout.item.text(db, "e"),
            profit=layout.profit.text(db, "e") if layout.profit else null,
        )
    )
