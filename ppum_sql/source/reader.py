"""Streams a table's rows to a miner, after SQL has dropped the items that cannot matter."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.base import Arrays, Dtype
from ppum_sql.backends.text import Sql, fill, ident, joined, trusted
from ppum_sql.model.arrays import Block, Bools, Int32s, Int64s
from ppum_sql.model.kind import Measure
from ppum_sql.model.search import Rows
from ppum_sql.source.catalog import about
from ppum_sql.source.columns import Column, Family, ascending, equal, listed
from ppum_sql.source.items import Items
from ppum_sql.source.layout import TRUE, Layout
from ppum_sql.source.measure import count_baskets

_TYPICAL_BASKET_ROWS = 10
_WORTH_PRUNING = 1 / 3  # the share of rows that must be in doubt for a pruning pass to repay its cost
_SAMPLE_ROWS_PER_RANGE = 20_000  # ranges then differ in size by a few percent


class TableReader:
    """A `Reader` over the surveyed table, or over an edited copy of it."""

    def __init__(self, db: Backend, items: Items, layout: Layout | None = None) -> None:
        self._db = db
        self._items = items
        self._layout = layout or items.layout

    @property
    def item_rows(self) -> Int64s:
        return self._items.rows

    @property
    def item_utility(self) -> Int64s:
        return self._items.utility

    def baskets(self) -> int:
        return count_baskets(self._db, self._layout)

    def _priced(self, chosen: Bools) -> Sql:
        return self._items.priced(self._db, self._layout.rows(self._db), chosen)

    def candidates(self, threshold: int) -> Bools:
        """Exact support or transaction-weighted utility prunes, unless the survey shows little to prune."""
        rows, keys = self.item_rows, self._layout.keys
        if self._layout.kind.measure is Measure.SUPPORT:
            statement, kept = "mining.supports", rows >= threshold
            doubtful = kept & (rows < 2 * threshold)
        else:
            statement, kept = "mining.weighted_utilities", rows > 0
            basket_worth = (
                _TYPICAL_BASKET_ROWS * np.abs(self.item_utility).sum(dtype=float) / max(rows.sum(), 1)
            )
            doubtful = self.item_utility + rows * basket_worth < threshold
        if rows[doubtful].sum() <= _WORTH_PRUNING * rows[kept].sum():
            return kept
        query = self._db.sql(
            statement,
            priced=self._priced(kept),
            keys=listed(keys),
            same_basket=equal(keys, "r", "b"),
            threshold=trusted(threshold),
        )
        survivors = np.zeros_like(kept)
        survivors[[code for (code,) in self._db.all(query)]] = True
        return survivors

    def _number(self, columns: list[Column], alias: str) -> tuple[Sql, Sql]:
        """An integer that orders and tells apart the columns' values, and the join that it needs."""
        if not columns:
            return trusted(0), Sql()
        if len(columns) == 1 and columns[0].family is Family.INTEGER:
            return columns[0].of("r"), Sql()
        return ident(alias, "n"), self._db.sql(
            "mining.numbered",
            rows=self._layout.rows(self._db),
            columns=listed(columns),
            order=ascending(self._db, (column.sortable(self._db) for column in columns)),
            alias=ident(alias),
            same=equal(columns, "r", alias),
        )

    def rows(self, items: Bools, is_large: bool = False) -> Rows:
        db, layout, key = self._db, self._layout, self._layout.keys[0]
        # Numbering keys in SQL takes a second scan and a join. A large stream pays that to bound its memory.
        as_text = not is_large and len(layout.keys) == 1 and key.is_plain_text
        basket, basket_join = (key.text(db, "r"), Sql()) if as_text else self._number(list(layout.keys), "b")
        position, position_join = self._number([layout.pos] if layout.pos else [], "p")
        joins = [basket_join, position_join]
        columns: dict[str, Dtype] = {"basket": np.str_ if as_text else _dtype(layout.keys), "item": np.int32}
        if layout.pos:
            columns["position"] = _dtype([layout.pos])
        if layout.kind.measure is Measure.UTILITY:
            columns["utility"] = np.int64
        select = partial(db.sql, basket=basket, position=position, joins=joined(joins, " "))
        at_most, every = int(self.item_rows[items].sum()), int(self.item_rows.sum())
        # numpy finds codes and profits sooner than a join does, which pays unless the join drops most rows.
        if layout.profit or 2 * at_most < every or not (table := self._items.code_table(items)):
            query = select("mining.rows", priced=self._priced(items))
            return Rows(_as_blocks(db.blocks(query, columns, at_most, not any(joins)), as_text), at_most)
        if "utility" in columns:
            columns["utility"] = _dtype([layout.weight] if layout.weight else [])
        query = select("mining.unpriced_rows", rows=layout.rows(db), units=self._items.units(db))
        blocks = _looked_up(db.blocks(query, columns, every, not any(joins)), *table, self._items.profit)
        return Rows(_as_blocks(blocks, as_text), at_most)

    def ranges(self, items: Bools, count: int) -> list[Callable[[], Rows]]:
        """Ranges of the first key column, if the table is a view over Parquet files and that key splits evenly."""
        db, layout, key = self._db, self._layout, self._layout.keys[0]
        if not (view := _parquet_view(db, layout)):
            return []
        query = db.sql(
            "mining.cuts",
            text=key.text(db),
            key=key.of(),
            rows=layout.rows(db),
            bound=trusted((2**64 - 1) // max(self._items.table_rows // (_SAMPLE_ROWS_PER_RANGE * count), 1)),
            count=trusted(count),
        )
        cuts = [key.cast(db, fill("{text}", text=text)) for (text,) in db.all(query)]
        if len(cuts) < count:
            return []
        table = replace(layout.table, database="temp" if layout.table.database == "temp" else "memory")
        mine = replace(layout, table=table)
        streams: list[Callable[[], Rows]] = []
        for low, high in pairwise([None, *cuts[1:], None]):
            tests = [fill("{key} >= {cut}", key=key.of(), cut=low) if low else TRUE]
            tests += [fill("{key} < {cut}", key=key.of(), cut=high)] if high else []
            rows = db.sql("mining.within", rows=mine.rows(db), tests=joined(tests, " AND "))
            streams.append(partial(_read_range, view, self._items, replace(mine, substitute=rows), items))
        return streams


def _dtype(columns: Sequence[Column]) -> Dtype:
    """For the number that stands for some columns' values."""
    return (
        np.int32
        if len(columns) <= 1 and all(c.base in ("smallint", "integer") for c in columns)
        else np.int64
    )


def _looked_up(blocks: Generator[Arrays], first: int, codes: Int32s, profit: Int64s) -> Generator[Arrays]:
    """Blocks of `mining.unpriced_rows` as those of `mining.rows`."""
    with closing(blocks):
        for block in blocks:
            block["item"] = codes.take(np.subtract(block["item"], first, dtype=np.int64), mode="clip")
            if not (chosen := block["item"] >= 0).all():
                block = {
                    n: a[chosen] if isinstance(a, np.ndarray) else a.filter(chosen) for n, a in block.items()
                }
            if "utility" in block:
                units, block["utility"] = block["utility"], profit.take(block["item"])
                block["utility"] *= units
            yield block


def _as_blocks(blocks: Generator[Arrays], has_text_keys: bool) -> Generator[Block]:
    absent = np.empty(0, np.int64)
    with closing(blocks):
        for block in _numbered(blocks) if has_text_keys else blocks:
            position = block.get("position", absent).astype(np.int64, copy=False)
            yield Block(block["basket"], position, block["item"], block.get("utility", absent))


def _parquet_view(db: Backend, layout: Layout) -> list[Sql]:
    """The statements that make the layout's table elsewhere, if that is a view which reads Parquet files."""
    if not db.reads_files or layout.substitute:
        return []
    found = db.all(about(db, "mining.parquet_view", layout.table))
    if not found:
        return []
    settings = db.mapping(db.sql("mining.settings"))
    return [
        *(db.sql("mining.set", name=ident(name), value=value) for name, value in settings.items()),
        db.sql("mining.use_schema", schema=ident(layout.table.schema)),
        trusted(found[0][0]),
    ]


def _read_range(view: list[Sql], items: Items, layout: Layout, chosen: Bools) -> Rows:
    """On a worker: read some rows through a copy of the view, in a database of its own."""
    from ppum_sql.backends.scratch import scratch

    with scratch() as db:
        for statement in view:
            db.execute(statement)
        blocks = deque(TableReader(db, items, layout).rows(chosen).blocks)
    return Rows((blocks.popleft() for _ in range(len(blocks))), sum(len(block.item) for block in blocks))


def _numbered(blocks: Iterator[Arrays]) -> Iterator[Arrays]:
    """Replace text basket keys by numbers. A basket's rows mostly come together, so few keys are hashed."""
    import pyarrow as pa
    import pyarrow.compute as pc

    held = deque(b | {"basket": pc.run_end_encode(b["basket"].cast(pa.large_binary()))} for b in blocks)
    if not held:
        return
    keys = pa.concat_arrays([block["basket"].values for block in held])
    numbers = pc.dictionary_encode(keys).indices.to_numpy().astype(np.int64)
    while held:
        block = held.popleft()
        lengths = np.diff(block["basket"].run_ends.to_numpy(), prepend=0)
        own, numbers = np.split(numbers, [len(lengths)])
        yield block | {"basket": np.repeat(own, lengths)}
