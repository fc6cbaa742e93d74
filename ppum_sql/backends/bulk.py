"""Rows in bulk, into and out of either engine, as Arrow tables of bounded size."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing

import pyarrow as pa
from pyarrow import csv

from ppum_sql.backends.base import Backend
from ppum_sql.backends.duck import Duck, translated
from ppum_sql.backends.text import Sql, ident, joined

_COPY_BYTES = 2**24
_VIEW = "ppum_incoming"


def read_rows(db: Backend, query: Sql, width: int) -> Generator[pa.Table, None, None]:
    """Stream a query's rows in order. From PostgreSQL every column arrives as text.

    No other statement may run until the stream is exhausted or closed.
    """
    if isinstance(db, Duck):
        with closing(db.batches(query)) as batches:
            for batch in batches:
                yield pa.Table.from_batches([batch])
        return

    from ppum_sql.backends import postgres

    assert isinstance(db, postgres.Postgres)
    text, values = db.sql("bulk.copy_out", query=query).render()
    assert not values, "COPY takes no bound values"
    with postgres.translated(), db.cursor() as cursor, cursor.copy(text) as copy:
        lines = bytearray()
        for line in copy:
            lines += line
            if len(lines) >= _COPY_BYTES:
                yield _parsed(lines, width)
                lines = bytearray()
        if lines:
            yield _parsed(lines, width)


def _parsed(lines: bytearray, width: int) -> pa.Table:
    names = [f"c{n}" for n in range(width)]
    return csv.read_csv(
        pa.py_buffer(lines),
        csv.ReadOptions(column_names=names, block_size=len(lines) + 1),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def insert_rows(db: Backend, table: Sql, names: Sequence[str], blocks: Iterable[pa.Table]) -> int:
    """Append blocks to the named columns, in order, and count the rows. Text is cast to the column's type."""
    columns = joined(map(ident, names))
    count = 0
    if isinstance(db, Duck):
        for block in blocks:
            with translated():
                db.conn.register(_VIEW, block.rename_columns([f"c{n}" for n in range(len(names))]))
            count += db.execute(db.sql("bulk.insert", table=table, columns=columns, view=ident(_VIEW)))
            db.conn.unregister(_VIEW)
        return count

    from ppum_sql.backends import postgres

    assert isinstance(db, postgres.Postgres)
    text, _ = db.sql("bulk.copy_in", table=table, columns=columns).render()
    with postgres.translated(), db.cursor() as cursor, cursor.copy(text) as copy:
        for block in blocks:
            lines = pa.BufferOutputStream()
            csv.write_csv(block, lines, csv.WriteOptions(include_header=False))
            copy.write(memoryview(lines.getvalue()).cast("B"))
            count += len(block)
    return count
