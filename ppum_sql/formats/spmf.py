"""Reading FIMI files and SPMF's utility, sequence and utility-sequence files."""

from __future__ import annotations

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, fill, ident, trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.formats.files import bad_line, excerpt, opened_text, text_blocks
from ppum_sql.model.findings import Findings
from ppum_sql.source.transfer import create_table, typed

PLACES = "@UTILITY_PLACES="  # our own header: the utilities are 10 ** this too large

_UTILITY = r"-?\d{1,19}(\.\d{1,17})?"
_TOTAL = r"-?\d+(\.\d+)?"
_WORD = r'[^\s\[\]<>:,;"-][^\s\[\]<>:,;"]*'
_NOT_DATA = r"^\s*([#%@]|$)"


class Dialect(NamedTuple):
    line: str  # a regular expression for a data line with single spaces
    example: str
    is_sequence: bool
    has_utilities: bool


def _sequence(item: str) -> str:
    """Either every element starts with its time, or none does."""
    plain, timed = (f"{time}{item}( {item})*" for time in ("", r"<\d{1,18}> "))
    return f"(({plain}( -1 {plain})*|{timed}( -1 {timed})*)( -1)? )?-2"


DIALECTS = {
    "fimi": Dialect(r"\d+( \d+)*", "3 17 40", False, False),
    "spmf-utility": Dialect(
        rf"\d+( \d+)*:{_TOTAL}:{_UTILITY}( {_UTILITY})*(:\d{{1,18}})?", "3 17:9:4 5", False, True
    ),
    "spmf-sequence": Dialect(_sequence(_WORD), "3 17 -1 40 -1 -2", True, False),
    "spmf-utility-sequence": Dialect(
        _sequence(rf"{_WORD}\[{_UTILITY}\]") + f"( (?i:SUtility):{_TOTAL})?",
        "3[4] 17[5] -1 40[2] -1 -2 SUtility:11",
        True,
        True,
    ),
}


def dialect_of(path: Path, encoding: str) -> str | None:
    """The format that most of the first data lines are in, if any."""
    lines = next(text_blocks(path, encoding, 2**16), (1, ""))[1].split("\n")
    data = [re.sub(" ?: ?", ":", " ".join(line.split())) for line in lines if not re.match(_NOT_DATA, line)]
    votes = Counter(name for line in data[:50] for name, d in DIALECTS.items() if re.fullmatch(d.line, line))
    return next((name for name, count in votes.most_common(1) if 2 * count >= len(data[:50])), None)


def escaped(name: str) -> str:
    """A name for an @ITEM line: in JSON's quotes where the bare text would not read back."""
    is_plain = name and name.isprintable() and name == name.strip() and name[0] != '"'
    return name if is_plain else json.dumps(name)


def _unescaped(name: str) -> str:
    if name.startswith('"'):
        with suppress(ValueError):
            text: str = json.loads(name)
            return text.encode().decode()  # refuses half a surrogate pair
    return name


def _read_lines(db: Backend, path: Path, encoding: str) -> dict[str, str]:
    """Fill the scratch table lines (line, text), and return the names that its @ITEM lines give."""
    create_table(db, ident("lines"), [typed("line", "BIGINT"), typed("text", "TEXT")])
    for first, block in text_blocks(path, encoding):
        db.execute(db.sql("spmf.add_lines", first=first, block=block))
    names: dict[str, str] = {}
    for line, text in db.all(db.sql("spmf.item_lines")):
        entry = re.fullmatch(r"[^=]*=\s*(-?\d+)\s*=(.*)", text)
        name = _unescaped(entry[2].strip()) if entry else ""
        if not entry or names.setdefault(entry[1], name) != name:
            problem = f"is malformed or renames an item: {excerpt(text)}"
            raise bad_line(path, line, problem, "Name each item once, as in @ITEM=3=milk.")
    return names


def _check_times(db: Backend, path: Path, dialect: Dialect, findings: Findings) -> None:
    timed, untimed = db.one(db.sql("spmf.times"))
    if not timed:
        return
    what = "times" if dialect.is_sequence else "a period"
    if untimed:
        raise bad_line(path, untimed, f"lacks {what}, which other lines have", "Complete or delete it.")
    if dialect.is_sequence:
        for (line,) in db.all(db.sql("spmf.unordered")):
            raise bad_line(path, line, "has times that do not go up", "Join the elements that share a time.")
    message = f"The lines have {what}, loaded as {'pos' if dialect.is_sequence else 'period'}."
    findings.add("note", "spmf_times", message, "")


def read_events(db: Backend, path: Path, format: str, encoding: str, findings: Findings) -> int:
    """Fill the scratch table events (record, pos, item, utility), and return the utilities' places."""
    dialect = DIALECTS[format]
    names = _read_lines(db, path, encoding)
    db.execute(db.sql("spmf.tidy", not_data=_NOT_DATA))
    db.execute(db.sql("tables.drop", table=ident("lines")))
    remedy = f"Correct or delete it. A line of this format looks like {dialect.example!r}."
    for line, text in db.all(db.sql("spmf.malformed", pattern=dialect.line)):
        raise bad_line(path, line, f"is not in the format {format}: {excerpt(text)}", remedy)
    if format == "spmf-utility":
        for line, items, utilities in db.all(db.sql("spmf.unpaired")):
            raise bad_line(path, line, f"has {items} items but {utilities} utilities", remedy)
    db.execute(db.sql("spmf.sequences" if dialect.is_sequence else "spmf.baskets"))
    _check_times(db, path, dialect, findings)
    if dialect.has_utilities:
        count, line = db.one(db.sql("spmf.wrong_totals"))
        if count:
            message = (
                f"On {count:,} lines, first on line {line:,}, the total is not the sum of the utilities."
            )
            findings.add("warning", "wrong_total", message, "The items' own utilities were used.", count)

    for name, count in Counter(names.values()).most_common(1):
        if count > 1:
            message = f"The @ITEM lines of {path.name!r} give {count} items the name {excerpt(name)}."
            raise PpumError(message, "Make the names differ, or delete the @ITEM lines.", "bad_file")
    db.execute(
        db.sql("tables.create", table=ident("names"), query=db.stage(id=[*names], name=[*names.values()]))
    )
    if names:
        for line, item in db.all(db.sql("spmf.unnamed")):
            raise bad_line(path, line, f"has the item {item}, which no @ITEM line names", "Name every item.")
    db.execute(db.sql("spmf.items"))
    for one, other in db.all(db.sql("spmf.padded")):
        message = f"The items {one} and {other} were loaded as two, but SPMF reads them as one."
        findings.add("warning", "odd_key", message, "Spell them one way.")
    is_integer, places = db.one(db.sql("spmf.survey"))
    item_type = trusted("BIGINT" if is_integer else "TEXT")
    db.execute(db.sql("spmf.events", item_type=item_type, places=trusted(places), factor=trusted(10**places)))
    with opened_text(path, encoding) as file:
        declared = re.search(rf"^{PLACES}(1?\d)$", file.read(100), re.MULTILINE)
    return int(places) + (int(declared[1]) if declared else 0)


def in_units(db: Backend, value: str, places: int) -> Sql:
    """An expression of ours over scaled integers, divided by 10 ** places exactly."""
    if not places:
        return fill("CAST({value} AS BIGINT)", value=trusted(value))
    type_name = trusted(f"DECIMAL(38, {places})")
    return db.sql("spmf.money", value=trusted(value), unit=f"1e-{places}", type=type_name)


def read_spmf(
    db: Backend, path: Path, format: str, encoding: str, findings: Findings
) -> tuple[Sql, Sql | None]:
    """Queries on the scratch database for a file's rows and, if it has utilities, its items' profits."""
    dialect = DIALECTS[format]
    places = read_events(db, path, format, encoding, findings)
    keys = trusted("record AS sid, pos" if dialect.is_sequence else "record AS tid")
    has_periods = not dialect.is_sequence and db.one(db.sql("spmf.times"))[0]
    period = trusted(", pos AS period") if has_periods else Sql()
    if not dialect.has_utilities:
        return db.sql("spmf.plain", keys=keys), None
    db.execute(db.sql("spmf.units"))
    if db.one(db.sql("spmf.steady"))[0]:
        profits = db.sql("spmf.profits", profit=in_units(db, "sign * unit", places))
        return db.sql("spmf.quantified", keys=keys, profit=Sql(), period=period), profits
    message = "Some item's utility changes its sign, so each row has its own profit."
    findings.add("note", "row_profits", message, f"Mine it with {option('profits', None)}.")
    profit = fill(", {value} AS profit", value=in_units(db, "sign(utility) * unit", places))
    return db.sql("spmf.quantified", keys=keys, profit=profit, period=period), None
