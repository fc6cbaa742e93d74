"""pandas, polars and Arrow tables as plain Arrow tables. Neither pandas nor polars is imported here."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from ppum_sql.backends import packages_of
from ppum_sql.errors import PpumError

if TYPE_CHECKING:
    import pyarrow as pa

_EXACT_INTEGERS = {16: 2**11, 32: 2**24, 64: 2**53}  # by a float's width


def is_frame(given: object) -> bool:
    kind = type(given)
    is_known = kind.__name__ in ("DataFrame", "LazyFrame") and bool(packages_of(given) & {"pandas", "polars"})
    return is_known or hasattr(kind, "__arrow_c_stream__")


def _of_pandas(frame: Any) -> pa.Table:
    """The index counts as columns where it has names. Row numbers, and the labels of an unnamed index, are no data."""
    import pyarrow as pa

    levels = [(name, n) for n, name in enumerate(frame.index.names) if name is not None]
    columns = [(name, frame.index.get_level_values(n)) for name, n in levels if name not in frame.columns]
    arrays = []
    for name, values in (columns := [*columns, *frame.items()]):
        if str(getattr(values.dtype, "categories", values).dtype).startswith(("period", "interval")):
            values = values.astype("string")  # Arrow would keep only the numbers behind them
        try:
            arrays.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError) as error:
            cause = f"The column {name!r} has mixed values, or a type that Arrow lacks: {str(error).removesuffix('.')}."
            raise PpumError(
                cause, 'Convert it, as with astype("string"), or drop it.', "bad_frame"
            ) from error
    return pa.table(arrays, [str(name) for name, _ in columns])


def _of_polars(frame: Any) -> pa.Table:
    try:
        rows = frame.lazy().collect()
    except Exception as error:  # a lazy frame runs the user's own steps, which may raise anything
        cause = str(error).partition("\n")[0].removesuffix(".")
        raise PpumError(
            f"The lazy frame cannot be collected: {cause}.", "Correct its query.", "bad_frame"
        ) from error
    for name, dtype in rows.schema.items():
        if dtype.is_object():  # Arrow would get their addresses in memory
            raise PpumError(
                f"The column {name!r} holds Python objects.", "Convert it, or drop it.", "bad_frame"
            )
    return rows.to_arrow()


def _table(frame: Any) -> pa.Table:
    import pyarrow as pa

    packages = packages_of(frame)
    if "pandas" in packages and hasattr(frame, "columns"):
        return _of_pandas(frame)
    if "polars" in packages and hasattr(frame, "lazy"):
        return _of_polars(frame)
    try:
        return pa.RecordBatchReader.from_stream(frame).read_all()
    except pa.ArrowException as error:
        cause = f"A {type(frame).__name__} cannot be read as a table: {str(error).removesuffix('.')}."
        raise PpumError(cause, "Pass a DataFrame or an Arrow table.", "bad_frame") from error


def _key(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """One missing value turns a column of integers into floats, and the key 7 would then be spelled 7.0."""
    import pyarrow as pa
    import pyarrow.compute as pc

    numbers = values.cast(pa.float64())
    numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
    if not pc.all(pc.and_(pc.is_finite(numbers), pc.equal(numbers, pc.floor(numbers))), min_count=0).as_py():
        return numbers.cast(values.type)
    if (largest := pc.max(pc.abs(numbers)).as_py() or 0) >= _EXACT_INTEGERS[values.type.bit_width]:
        raise PpumError(
            f"The key {name!r} holds floats as large as {largest:.0f}, which may have merged different keys.",
            'Read it again as text, or as the type "Int64".',
            "rounded_key",
        )
    return numbers.cast(pa.int64())


def _zoned(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas 2 counts every time in nanoseconds, which DuckDB 1.x would round in a zoned one."""
    import pyarrow as pa

    try:
        return values.cast(pa.timestamp("us", values.type.tz))
    except pa.ArrowInvalid as error:
        cause = f"The column {name!r} has times with a zone and with nanoseconds."
        raise PpumError(
            cause, "Round them to microseconds, or convert them to UTC without a zone.", "bad_frame"
        ) from error


def _require_order_of_values(name: str, values: pa.ChunkedArray) -> None:
    for chunk in values.chunks:
        if values.type.ordered and chunk.dictionary != chunk.dictionary.sort():
            cause = f"The categories of {name!r} have an order of their own, which their values do not show."
            raise PpumError(cause, "Pass their numbers as the positions, such as .cat.codes.", "bad_frame")


def arrow_of(frame: object, keys: Collection[str], position: str | None = None) -> pa.Table:
    """A frame's rows, with each category as its value. `keys` and `position` name columns, in lower case."""
    import pyarrow as pa

    table, columns = _table(frame), []
    folded = [name.lower() for name in table.column_names]
    if not folded or not all(folded) or len(set(folded)) < len(folded):
        cause = f"The frame's columns are {table.column_names}."
        raise PpumError(cause, "Give each a name of its own, in any letter case.", "bad_frame")
    for name, values in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(values.type):
            if name.lower() == position:
                _require_order_of_values(name, values)
            decoded = [chunk.dictionary.take(chunk.indices) for chunk in values.chunks]
            values = pa.chunked_array(decoded, values.type.value_type)
        if pa.types.is_floating(values.type) and name.lower() in keys:
            values = _key(name, values)
        if pa.types.is_timestamp(values.type) and values.type.tz:
            values = _zoned(name, values)
        columns.append(values.cast(pa.float32()) if pa.types.is_float16(values.type) else values)
    return pa.table(columns, table.column_names)
