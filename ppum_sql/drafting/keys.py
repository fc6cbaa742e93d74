"""Which table holds the lines, and which of its columns are the basket, the item and the quantity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ppum_sql.backends import Backend
from ppum_sql.backends.text import ident
from ppum_sql.drafting.guesses import Guesses, question
from ppum_sql.drafting.tables import Candidate, is_date, is_number, is_plain
from ppum_sql.drafting.vocabulary import Meaning
from ppum_sql.errors import option
from ppum_sql.model.source import Source, names
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column, Family

_MOST_TABLES = 100  # whose columns are read to find the lines
_REUSED = 1.05  # stores, tills or days for one basket number, on average. A few baskets do span midnight


def _is_key(column: Column) -> bool:
    return is_plain(column) and not is_date(column) and not column.is_float


def _referring(lines: Candidate, kind: Meaning) -> list[Column]:
    """The columns whose foreign key leads to a table of this kind."""
    keys = (key for key in lines.foreign_keys if key.table != lines.relation)
    return [key.own[-1] for key in keys if Candidate(lines.db, key.table).is_called(kind)]


def _baskets(lines: Candidate) -> list[Column]:
    return lines.named(Meaning.BASKET, _is_key) or _referring(lines, Meaning.BASKETS_TABLE)


def _items(lines: Candidate) -> list[Column]:
    by_name = [c for c in lines.named(Meaning.LABEL) if lines.rank(Meaning.LABEL, c) != 2]  # no bare "name"
    return lines.named(Meaning.ITEM, _is_key) or _referring(lines, Meaning.ITEMS_TABLE) or by_name


def lines_table(db: Backend, tables: Sequence[Candidate], guesses: Guesses) -> Candidate:
    name = guesses.get("transactions")
    if name is not None:
        return Candidate(db, catalog.relation(db, name))
    usual = catalog.find_relation(db, Source().transactions)
    fitting = [table for table in tables if table.relation == usual and _items(table)]
    if not fitting and len(tables) <= _MOST_TABLES:
        fitting = [table for table in tables if table.is_readable and _baskets(table) and _items(table)]
        fitting = [table for table in fitting if table.named(Meaning.QUANTITY, is_number)] or fitting
        fitting = [table for table in fitting if table.relation.is_table] or fitting
    if len(found := fitting or tables) != 1:
        raise question("which table has a row for each line of a basket", "table", found)
    guesses.put("transactions", found[0].name, "The table with baskets and items")
    return found[0]


def _one_of(lines: Candidate, meaning: Meaning, found: list[Column], what: str, argument: str) -> Column:
    """The surest of those whose values repeat. Rivals must be referred to, or say the same."""
    found = [column for column in found if lines.repeats([column])] or (
        found if meaning is Meaning.ITEM else []
    )
    if not found:
        raise question(what, argument, [c for c in lines.columns if _is_key(c)])
    first, *rivals = best = lines.surest(meaning, found)
    referred = [c for c in best if any(c in key.own for key in lines.foreign_keys)] if rivals else []
    if len(referred) == 1 or all(
        lines.spread([first], [c]) == lines.spread([c], [first]) == 1 for c in rivals
    ):
        return (referred or best)[0]
    raise question(what, argument, best)


def _whole_key(lines: Candidate, number: Column) -> list[Column]:
    """A receipt's number may start again in each store, at each till or each day."""
    for declared in lines.foreign_keys:
        if number in declared.own:
            return declared.own
    places = [*lines.named(Meaning.STORE)[:1], *lines.named(Meaning.TILL)[:1]]
    dates = [c for c in lines.named(Meaning.DATE, is_date)[:1] if "created" not in lines.words[c]]
    days = [replace(c, formula=lines.db.sql("drafting.day", column=ident(c.name))) for c in dates]
    key = [number]
    if not (places or days) or lines.spread(key, [*places, *days], None) < _REUSED:
        return key
    for column, day in [*((c, c) for c in places), *zip(dates, days, strict=True)]:
        if lines.spread(key, [day], None) >= _REUSED:
            if column != day and lines.spread([*key, day], [column]) >= _REUSED:
                other = f"The values of {number.name!r} recur on several days, and {column.name!r} varies within a day."
                raise question(
                    "what makes a basket", "tid", [*key, column], f"{other} It may be several columns."
                )
            key.insert(-1, column)
    return key


def basket_key(lines: Candidate, guesses: Guesses) -> list[Column]:
    if "tid" in guesses:
        return [lines.column(name, "tid") for name in names(guesses.get("tid"), "tid")]
    number = _one_of(lines, Meaning.BASKET, _baskets(lines), "which column a basket's lines share", "tid")
    key = _whole_key(lines, number)
    if key[1:]:
        guesses.put("tid", [c.name for c in key], f"The basket. {number.name} alone would join several")
    guesses.put("tid", number.name, "The basket")
    return key


def item_column(lines: Candidate, guesses: Guesses) -> Column:
    if "item" not in guesses:
        found = _one_of(lines, Meaning.ITEM, _items(lines), "which column is the item", "item")
        guesses.put("item", found.name, "The item")
    return lines.column(guesses.get("item"), "item")


def quantity_column(lines: Candidate, taken: Sequence[Column], guesses: Guesses) -> Column | None:
    if "qty" not in guesses:
        named = lines.named(Meaning.QUANTITY)
        found = lines.surest(Meaning.QUANTITY, [c for c in named if c.is_number] or named)
        if len(found) == 1:
            guesses.put("qty", found[0].name, "The quantity")
        elif doubtful := found or [c for c in _counts(lines) if c not in taken]:
            other = f"If each row is one unit, pass {option('qty', None)}."
            raise question("which column is the quantity", "qty", doubtful, other)
        guesses.put("qty", False, "No column is a quantity, so each row is one unit")
    return lines.column(name, "qty") if (name := guesses.get("qty")) else None


def _counts(lines: Candidate) -> list[Column]:
    """Whole numbers that could be quantities, although their names do not say so."""

    def is_whole(column: Column) -> bool:
        return column.family is Family.INTEGER and not lines.words[column].endswith(("id", "key"))

    return [
        column
        for column in (*lines.unknown(is_whole), *lines.named(Meaning.LINE_TOTAL, is_whole))
        if lines.db.one(lines.db.sql("drafting.like_counts", rows=lines.filled([column])))[0]
    ]
