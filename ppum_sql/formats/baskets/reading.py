"""From rows that are baskets to a line for each item, typed as the cells of any table are."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident, joined
from ppum_sql.errors import PpumError, option, suggestion
from ppum_sql.formats.baskets import signs
from ppum_sql.formats.baskets.lists import parts_of, splitter
from ppum_sql.formats.baskets.rows import MAX_WIDTH, Row, Rows, too_wide
from ppum_sql.formats.baskets.signs import Cells, column, trimmed
from ppum_sql.formats.cells import typed_cells
from ppum_sql.formats.delimited import CsvOptions, Header, checked_names, note_title
from ppum_sql.formats.files import bad_line, excerpt, temporary_folder
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import names as listed

_COUNT = re.compile(r"\+?([0-9][0-9.,]*|[.,][0-9]+)([eE][-+][0-9]+)?")
_BLOCK_CELLS = 50_000
_ENOUGH = 5  # rows, for a pattern in them not to be chance


class _Plan(NamedTuple):
    """How to read the rows after `line`."""

    header: list[str]  # as the file has it, if it does
    line: int
    carried: dict[int, str]  # the columns that describe the basket
    items: Callable[[int, list[str]], list[str]]  # from a line and its cells
    counts: Callable[[list[str]], list[str]] | None = None  # of those items


def _body(rows: Rows, at: int | None) -> list[list[str]]:
    if at is None:
        return [row for _, row in rows.head]
    return [row for _, row in rows.head[at + 1 :] if row != rows.head[at][1]]


def _require_plain_start(rows: Rows, body: Cells) -> None:
    """Without a header, whatever else may come first would be read as items."""
    (line, first), lines = rows.head[0], [line for line, _ in rows.head]
    gaps = [n for n in range(1, len(lines)) if lines[n] > lines[n - 1] + 1]
    remedy = f"Say with {option('skip')} how many lines stand above the first basket, even if none does."
    if len(gaps) == 1 and gaps[0] <= _ENOUGH and not signs.recurring(first, body[gaps[0] :]):
        raise bad_line(rows.path, line, f"may be a title: {excerpt(', '.join(trimmed(first)))}", remedy)
    if len(first) >= max(_ENOUGH, *map(len, body)) and first[0] == "0" and signs.counts_rows(first):
        raise bad_line(rows.path, line, "may number the columns", remedy)
    if len(body) >= _ENOUGH and signs.counts_rows(column(body, 0)) and not signs.leads_with_keys(body):
        remedy = (
            f"If it is the basket's key, pass {option('columns', 'tid')}. If an item, {option('skip', 0)}."
        )
        raise bad_line(rows.path, line, "starts with a number that goes up by one on each line", remedy)


def _item_column(rows: Rows, names: list[str], body: Cells, item: str) -> int:
    folded = [name.lower() for name in names]
    if item.lower() in folded:
        return folded.index(item.lower())
    if item != "item":
        raise PpumError(
            f"{rows.path.name!r} has no column {item!r}.", suggestion(item, names), "missing_column"
        )

    def likeness(n: int) -> tuple[bool, int, int]:
        lists = sum(len(parts) > 1 for parts in parts_of(column(body, n)))
        return bool(lists) and signs.names_items(names[n]), lists, n

    return max(range(len(names)), key=likeness)


def _baskets(rows: Rows, options: CsvOptions, item: str, findings: Findings) -> _Plan:
    """A row's items are its cells from `start` up to `end`, or the list in the only one of those."""
    named = [] if rows.has_header else list(listed(options.columns or (), "columns"))
    at = None if named else signs.header_index(rows)
    if at and options.skip is not None:
        at = None
    line, header = (-1, []) if at is None else rows.head[at]
    body, names, end = _body(rows, at), named or trimmed(header), None
    if named and not any(map(signs.names_items, named)) and item not in named:
        start = len(named)
    elif names and (series := signs.series_start(names, body)) is not None:
        start = series
    elif names:
        start = _item_column(rows, names, body, item)
        end = start + 1 if start + 1 < len(names) else None
    else:
        if rows.rival:
            cause = (
                f"Both {rows.delimiter!r} and {rows.rival!r} may separate the items of {rows.path.name!r}."
            )
            raise PpumError(cause, f"Name the separator with {option('delimiter')}.", "ambiguous_file")
        if options.skip is None:
            _require_plain_start(rows, body)
        names = ["tid"] * signs.leads_with_keys(body)
        start = len(names)
    if at is not None and not rows.has_header:
        message = f"Line {line:,} was read as a header, not as a basket: {excerpt(', '.join(names))}."
        findings.add("note", "header_skipped", message, "")
        note_title(findings, line, at)
    is_list = all(len(trimmed(row[start:end])) <= 1 for row in body)
    split = splitter(column(body, start)) if is_list else None

    def items(line: int, cells: list[str]) -> list[str]:
        if end and (len(cells) < len(names) or any(cells[len(names) :])):
            problem = f"has {len(cells)} fields, but the header has {len(names)}"
            raise bad_line(rows.path, line, problem, "Put its list of items in quotes.")
        if split is None:
            return cells[start:end]
        try:
            return [part for cell in cells[start:end] if cell for part in split(cell)]
        except ValueError:
            problem = f"has no plain list of items: {excerpt(cells[start])}"
            raise bad_line(
                rows.path, line, problem, "Write it as the others, such as ['tea', 'jam']."
            ) from None

    carried = {n: name for n, name in enumerate(names) if n < start or (end and n >= end)}
    return _Plan(header, line, carried, items)


def _describes_basket(n: int, name: str, cells: Sequence[str]) -> bool:
    """Whether a column of a one-hot file is no item."""
    odd = [cell for cell in cells if not (signs.are_flags([cell]) or _COUNT.fullmatch(cell))]
    if 2 * len(odd) > sum(map(bool, cells)) or (
        n == 0 and (signs.names_baskets(name) or signs.counts_rows(cells))
    ):
        return True
    return bool(name) and signs.names_a_column(name) and not signs.are_flags(cells)


def _one_hot(rows: Rows, options: CsvOptions, findings: Findings) -> _Plan:
    at, names = None, list(listed(options.columns or (), "columns"))
    line, header = -1, list[str]()
    if rows.has_header or not names:
        at = 0 if options.skip is not None else signs.header_index(rows) or 0
        (line, header), names = rows.head[at], trimmed(rows.head[at][1])
        note_title(findings, line, at)
        if signs.are_flags(names[1:]) and len({*names[1:]}) < max(len(names) - 1, 2):
            raise bad_line(rows.path, line, "does not name the items", f"Name them with {option('columns')}.")
    body, as_text = _body(rows, at), {name.lower() for name in listed(options.text, "text")}
    carried = {
        n: name
        for n, name in enumerate(names)
        if name.lower() in as_text or _describes_basket(n, name, column(body, n))
    }
    places = [n for n in range(len(names)) if n not in carried]
    for n in places:
        cells = column(body, n)
        if len(cells) >= _ENOUGH and not any(signs.are_flags([cell]) for cell in cells):
            message = f"The column {names[n]!r} was read as an item, but none of its first values is 0 or 1."
            findings.add("warning", "odd_item", message, f"If it is none, pass {option('text', names[n])}.")
    absent = {*signs.ABSENT, *listed(options.null, "null")}
    counts = dict.fromkeys(absent, "") | dict.fromkeys(signs.PRESENT, "1")  # by spelling; empty for none

    def learn(line: int, n: int, cell: str) -> None:
        if cell.lower() not in counts and not _COUNT.fullmatch(cell):
            remedy = f"Write 0, 1 or a count. If the column is no item, pass {option('text', names[n])}."
            raise bad_line(rows.path, line, f"has {excerpt(cell)} for the item {names[n]!r}", remedy)
        counts[cell] = counts.get(cell.lower(), cell if re.match("[+0.,]*[1-9]", cell) else "")

    def items(line: int, cells: list[str]) -> list[str]:
        if len(cells) < len(names) or any(cells[len(names) :]):
            problem = f"has {len(cells)} fields, but the header has {len(names)}"
            raise bad_line(rows.path, line, problem, "Complete or delete the line.")
        try:
            found = [names[n] for n in places if counts[cells[n]]]
        except KeyError:
            for n in places:
                learn(line, n, cells[n])
            return items(line, cells)
        if "" in found:
            raise bad_line(rows.path, line, "has an item in a column without a name", "Name that column.")
        return found

    return _Plan(header, line, carried, items, lambda cells: [c for n in places if (c := counts[cells[n]])])


def _own_key(plan: _Plan, body: Cells) -> int | None:
    """The carried column that is the basket's key."""
    candidates = [n for n, name in plan.carried.items() if signs.names_baskets(name)]
    candidates += [0] if 0 in plan.carried and signs.counts_rows(column(body, 0)) else []
    return min(
        candidates, key=lambda n: (plan.carried[n].lower() != "tid", not plan.carried[n]), default=None
    )


def _fill_cells(
    db: Backend, rows: Rows, plan: _Plan, key: int | None, others: list[int], nulls: list[str]
) -> None:
    """By way of a file, since the rows may be streaming from the same database."""
    import pyarrow as pa

    def block(some: list[Row], first: int) -> pa.RecordBatch:
        items = [plan.items(line, cells) for line, cells in some]
        cells = [row for _, row in some]
        tids = column(cells, key) if key is not None else list(map(str, range(first, first + len(some))))
        counts = list(map(plan.counts, cells)) if plan.counts else [None] * len(some)
        carried = [column(cells, n) for n in others]
        return pa.record_batch([[line for line, _ in some], items, counts, tids, *carried], schema)

    texts = [(f"c{n}", pa.large_string()) for n in (0, *range(3, 3 + len(others)))]
    lists = [(name, pa.list_(pa.large_string())) for name in ("items", "counts")]
    schema = pa.schema([("line", pa.int64()), *lists, *texts])
    data = ((line, cells) for line, cells in rows.read() if line > plan.line and cells != plan.header)
    size = max(_BLOCK_CELLS // rows.width, 1)
    with temporary_folder() as folder:
        with pa.ipc.new_stream(folder / "baskets", schema) as writer:
            for n, some in enumerate(iter(lambda: list(islice(data, size)), [])):
                writer.write_batch(block(some, 1 + n * size))
        carried = joined(db.sql("cells.or_null", column=ident(name), nulls=nulls) for name, _ in texts)
        db.execute(
            db.sql(
                "cells.create_baskets",
                texts=joined(db.sql("cells.text_column", name=ident(n)) for n, _ in texts),
            )
        )
        with pa.ipc.open_stream(folder / "baskets") as reader:
            db.insert_rows(ident("baskets"), schema.names, reader)
    db.execute(db.sql("cells.from_baskets", carried=carried, nulls=nulls))


def _check_baskets(db: Backend, rows: Rows, plan: _Plan, options: CsvOptions, findings: Findings) -> None:
    baskets, filled, lines, keyless, repeated = db.one(db.sql("cells.baskets_survey"))
    if lines == filled > 1 and not plan.counts and not options.delimiter:
        remedy = f"Name their separator with {option('delimiter')}, or their column with {option('item')}."
        raise PpumError(f"No row of {rows.path.name!r} has two items.", remedy, "bad_file")
    if keyless is not None:
        raise bad_line(rows.path, keyless, "has items but no key", "Give it one, or delete the line.")
    if repeated:
        message = f"{repeated:,} rows repeat the key of another, and so add to its basket."
        findings.add("warning", "repeated_baskets", message, "Give each basket a key of its own.", repeated)
    if empty := baskets - filled:
        findings.add("note", "empty_baskets", f"{empty:,} rows have no item, and were left out.", "", empty)
    if not plan.counts and not plan.header and options.skip is None and filled >= _ENOUGH:
        for line, item in db.all(db.sql("cells.strange_ends")):
            message = f"Line {line:,} was read as a basket, but no other has any of its items, such as {excerpt(item)}."
            remedy = f"If it is a title, a header or a total, delete it. If not, pass {option('skip', 0)}."
            findings.add("warning", "odd_item", message, remedy)
    db.execute(db.sql("tables.drop", table=ident("baskets")))


def read_baskets(
    db: Backend,
    rows: Rows,
    format: str,
    options: CsvOptions,
    item: str,
    codes: Sequence[str],
    findings: Findings,
) -> tuple[Sql, bool]:
    """The query for tid, item, a one-hot file's qty and any other columns, and whether the keys are the file's own."""
    if not rows.head:
        raise PpumError(f"{rows.path.name!r} is empty.", "Check how it was made.", "bad_file")
    if rows.width > MAX_WIDTH:
        raise too_wide(rows.path, next(line for line, cells in rows.head if len(cells) > MAX_WIDTH))
    plan = (
        _one_hot(rows, options, findings) if format == "one-hot" else _baskets(rows, options, item, findings)
    )
    key = _own_key(plan, [row for line, row in rows.head if line > plan.line])
    others = [n for n in plan.carried if n != key]
    names = ["tid", "item", "qty" if plan.counts else "", *(plan.carried[n] for n in others)]
    header = checked_names(rows.path, Header(rows.delimiter, names, max(plan.line, 1)))
    _fill_cells(db, rows, plan, key, others, ["", *listed(options.null, "null")])
    _check_baskets(db, rows, plan, options, findings)
    own = "" if key is None else plan.carried[key].lower()
    text, codes = (
        ["tid" if n.lower() == own else n for n in given]
        for given in (listed(options.text, "text"), [*codes, *rows.codes])
    )
    return typed_cells(db, rows.path, header, replace(options, text=text), codes, findings), key is not None
