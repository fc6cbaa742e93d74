"""Mined patterns, held as arrays until someone looks at them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ppum_sql.backends import Access, Backend
from ppum_sql.backends.connect import opened
from ppum_sql.errors import option
from ppum_sql.model.arrays import Floats, PatternSet
from ppum_sql.model.kind import Measure, Shape
from ppum_sql.model.result import Number, unscaled
from ppum_sql.model.source import TableName
from ppum_sql.records.pattern_tables import write_patterns
from ppum_sql.source.columns import Family
from ppum_sql.source.items import Items

if TYPE_CHECKING:
    import pyarrow as pa

_FIRST_CHUNK, _CHUNK = 32, 2**15  # patterns made at once: few at first, since counting lifts takes time
_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Pattern:
    """An itemset, or a sequence of `elements`. `utility` is None if it was mined by support."""

    items: tuple[Any, ...]
    elements: tuple[tuple[Any, ...], ...]
    utility: Number | None
    support: int
    labels: tuple[str, ...] | None  # the names of `items`, if the source has a `label`
    lift: float | None = None  # a sequence and a single item have none


class Patterns:
    """The result of mining: best first, and ties in the order of the items' keys.

    If the threshold was too high for any pattern, `within_reach` is one that finds some.
    """

    def __init__(
        self,
        db: Backend,
        items: Items,
        found: PatternSet,
        labels: list[str] | None,
        lifts: Callable[[PatternSet], Floats] | None,
        within_reach: int | None = None,
    ) -> None:
        self._origin = db.origin
        self.within_reach = None if within_reach is None else unscaled(within_reach, items.places)
        self._items = items
        self._found = found
        self._labels = labels
        self._lifts = lifts
        self._kind = items.layout.kind

    @cached_property
    def _ranked(self) -> PatternSet:
        return self._found.ranked()

    def __len__(self) -> int:
        return self._found.size

    def __iter__(self) -> Iterator[Pattern]:
        start = 0
        while start < len(self):
            end = min(start + min(_FIRST_CHUNK + 4 * start, _CHUNK), len(self))
            yield from self._objects(self._ranked.take(np.arange(start, end)))
            start = end

    def _objects(self, chunk: PatternSet) -> Iterator[Pattern]:
        codes, numbers = chunk.items.tolist(), chunk.elements.tolist()
        values = [self._items.values[code] for code in codes]
        spans = pairwise(chunk.offsets.tolist())
        lifts = self._lifts(chunk).tolist() if self._lifts else [None] * chunk.size
        for (a, b), utility, support, lift in zip(
            spans, chunk.utility.tolist(), chunk.support.tolist(), lifts, strict=True
        ):
            items = tuple(values[a:b])
            elements: tuple[tuple[Any, ...], ...] = (items,)
            if numbers[b - 1]:
                runs = groupby(range(a, b), numbers.__getitem__)
                elements = tuple(tuple(values[n] for n in run) for _, run in runs)
            amount = None if self._kind.measure is Measure.SUPPORT else unscaled(utility, self._items.places)
            labels = tuple(self._labels[code] for code in codes[a:b]) if self._labels else None
            yield Pattern(items, elements, amount, support, labels, lift if b - a > 1 else None)

    @property
    def hint(self) -> str:
        """What to try if nothing was found, or else nothing."""
        if self.within_reach is None:
            return ""
        return f"A {option(f'min_{self._kind.measure}')} of {self.within_reach} or less would find some."

    def __repr__(self) -> str:
        if self.hint:
            return f"0 patterns. {self.hint}"
        shown = list(islice(self, _SHOWN))
        names = self._items.describe(self._ranked.take(np.arange(len(shown))), self._labels)
        lines = [
            f"  {name}:" + ("" if p.utility is None else f" utility {p.utility},") + f" support {p.support}"
            for name, p in zip(names, shown, strict=True)
        ]
        return "\n".join([f"{len(self):,} patterns", *lines, *["  ..."] * (len(self) > _SHOWN)])

    def to_arrow(self) -> pa.Table:
        """A row per pattern: `items` (or `elements`, a list of lists), `utility` and `support`."""
        import pyarrow as pa

        found, items = self._ranked, self._items
        family = items.layout.item.family
        sold = [
            value if rows else None for value, rows in zip(items.values, items.rows.tolist(), strict=True)
        ]
        if family in (Family.TEXT, Family.OTHER):
            keys = pa.array(items.texts, pa.string())
        elif items.layout.item.is_whole:
            keys = pa.array(sold, pa.int64() if family is Family.INTEGER else pa.decimal128(38, 0))
        else:
            keys = pa.array(sold)
        entries = keys.take(found.items)
        if self._kind.shape is Shape.SET:
            columns = {"items": pa.LargeListArray.from_arrays(found.offsets, entries)}
        else:
            opens = np.append(np.diff(found.elements, prepend=np.int32(-1)) != 0, True)
            opens[found.offsets] = True
            starts = np.flatnonzero(opens)
            elements = pa.LargeListArray.from_arrays(starts, entries)
            columns = {
                "elements": pa.LargeListArray.from_arrays(starts.searchsorted(found.offsets), elements)
            }
        if self._kind.measure is Measure.UTILITY:
            columns["utility"] = utility = pa.array(found.utility)
            if items.places:
                columns["utility"] = utility.cast(pa.decimal128(38, 0)).view(pa.decimal128(38, items.places))
        return pa.table({**columns, "support": found.support})

    def to_table(self, name: TableName) -> None:
        """Write `pattern_id`, `items`, `utility` and `support`, and for sequences each item's `elements` number.

        Replaces only a table that this method wrote. The table can be passed as `sensitive`.
        """
        with opened(self._origin, "write") as db, db.transaction(Access.WRITE):
            write_patterns(db, name, self._items, self._ranked)
