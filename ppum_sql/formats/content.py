"""The digest of what a file holds, which is the same in every format. It is stored, so no version changes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined, trusted
from ppum_sql.cores import cores
from ppum_sql.records.exports import Content
from ppum_sql.source.columns import Family
from ppum_sql.source.transfer import as_text, described, typed

DIGEST_VERSION = 2  # version 1 hashes every value as text, and version 2 the lines' integers as bytes

Integers = Mapping[str, str]
"""The columns that are hashed as integers, with their types."""

NO_INTEGERS: Integers = MappingProxyType({})


def integers_among(types: Mapping[str, str], version: int = DIGEST_VERSION) -> Integers:
    return {n: t for n, t in types.items() if version > 1 and typed(n, t).family is Family.INTEGER}


class _ColumnHash:
    """Two hashes, so that blocks may end anywhere: of the values' bytes, and of their lengths or the NULLs' rows."""

    def __init__(self) -> None:
        self.of_shape, self.of_bytes, self._rows = hashlib.sha256(), hashlib.sha256(), 0

    def update(self, values: pa.Array) -> None:
        if pa.types.is_integer(values.type):
            if values.null_count:
                nulls = self._rows + np.flatnonzero(values.is_null().to_numpy(zero_copy_only=False))
                self.of_shape.update(nulls.astype("<i8").data)
                values = values.fill_null(0)
            numbers = values.to_numpy()
            self.of_bytes.update(numbers.astype(numbers.dtype.newbyteorder("<"), copy=False).data)
        else:
            texts = values.cast(pa.large_binary())
            lengths = pc.binary_length(texts).fill_null(-1).to_numpy().astype("<i4")
            self.of_shape.update(lengths.data)
            self.of_bytes.update(texts.buffers()[2][: int(lengths.clip(0).sum())])
        self._rows += len(values)


def content_of(work: Backend, rows: Sql, *context: object, integers: Integers = NO_INTEGERS) -> Content:
    """A digest of a query's values, in order, with its columns' names and any `context`.

    A value of another type counts as an integer only if it prints exactly as that does.
    """
    columns, values, tests = described(work, rows), [], []
    for column in columns:
        text, wanted = as_text(work, column), integers.get(column.name)
        if wanted is None or wanted.lower() == column.base:
            values.append(column.of() if wanted else text)
        else:
            values.append(work.sql("files.as_integer", text=text, type=trusted(wanted)))
            tests.append(work.sql("files.prints_otherwise", text=text, value=values[-1]))
    query = work.sql("bulk.select", columns=joined([*values, joined(tests, " OR ")]), query=rows)
    hashes, count, is_misprinted = [_ColumnHash() for _ in columns], 0, False
    with ThreadPoolExecutor(cores()) as pool:
        hashing: Iterable[None] = ()
        for block in work.batches(query):
            count += len(block)
            is_misprinted |= bool(tests and block.columns[-1].true_count)
            list(hashing)  # the block before
            hashing = pool.map(_ColumnHash.update, hashes, block.columns)
        list(hashing)
    digests = [part.hexdigest() for column in hashes for part in (column.of_shape, column.of_bytes)]
    summary = json.dumps(
        [digests, [column.name for column in columns], *context, *["misprinted"] * is_misprinted]
    )
    return Content(count, hashlib.sha256(summary.encode()).hexdigest())


def together(contents: Sequence[Content]) -> Content:
    """The content of the lines with their related tables, in any format that holds several."""
    digest = hashlib.sha256(json.dumps(contents).encode()).hexdigest()
    return Content(contents[0].rows, digest) if contents[1:] else contents[0]
