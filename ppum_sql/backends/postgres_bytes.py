"""Rows as PostgreSQL sends them in bulk, turned into Arrow arrays."""

from __future__ import annotations

from collections.abc import Iterator
from selectors import EVENT_READ, DefaultSelector
from typing import TYPE_CHECKING

import numpy as np
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGconn

from ppum_sql.backends.base import refusal

if TYPE_CHECKING:
    import pyarrow as pa

_COPY_BYTES = 2**24


def copied_lines(connection: PGconn) -> Iterator[bytearray]:
    """The output of a COPY that has begun, in blocks of whole lines.

    Iterating over psycopg's `Copy` would enter its wait loop for each line, which takes three times as long.
    """
    lines, take = bytearray(), connection.get_copy_data
    with DefaultSelector() as selector:
        selector.register(connection.socket, EVENT_READ)
        while True:
            size, line = take(1)
            if size > 0:
                lines += line
            elif size < 0:
                break
            elif len(lines) >= _COPY_BYTES:
                yield lines
                lines = bytearray()
            else:
                selector.select()
                connection.consume_input()
    for result in list(iter(connection.get_result, None)):
        if result.status != ExecStatus.COMMAND_OK:
            raise refusal(result.get_error_message())
    if lines:
        yield lines


def split(texts: bytes) -> object:
    """Zero-separated texts as an Arrow array, each with a zero at its end."""
    import pyarrow as pa

    data = texts + b"\0"
    offsets = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == 0) + 1)
    return pa.Array.from_buffers(
        pa.large_binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    )


def parsed(lines: bytearray, columns: int) -> pa.Table:
    """What COPY wrote, as columns of text."""
    from pyarrow import csv, py_buffer

    names = [f"c{n}" for n in range(columns)]
    return csv.read_csv(
        py_buffer(lines),
        csv.ReadOptions(column_names=names, block_size=len(lines) + 1),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, "string"),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
