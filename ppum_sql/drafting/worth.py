"""What a line earns: a profit, a price less a cost, a price alone, or nothing that the tables tell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ppum_sql.drafting.guesses import Guesses, question
from ppum_sql.drafting.shop import Field, Shop, key_in
from ppum_sql.drafting.tables import Candidate, is_number
from ppum_sql.drafting.vocabulary import Meaning
from ppum_sql.errors import option
from ppum_sql.model.source import Source
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column
from ppum_sql.source.joined.join import LINES

_SHARED = 1.02  # values in one basket, on average, of a column that belongs to the basket


class Amount(NamedTuple):
    field: Field
    meaning: Meaning
    of_line: bool  # and not of one unit


class Takings(NamedTuple):
    """The columns that tell what the customers paid, each list the surest first."""

    prices: list[Amount]  # on the lines
    line_totals: list[Amount]
    list_prices: list[Amount]  # of the items
    basket_totals: list[Field]  # of the baskets, or repeated on each of their lines


def is_shared(shop: Shop, field: Field) -> bool:
    """Whether a basket's lines all have one value."""
    return field.role == "baskets" or shop.lines.spread(shop.keys, [field.column]) < _SHARED


def _amounts(shop: Shop, role: str, meaning: Meaning, fields: Sequence[Field] | None = None) -> list[Amount]:
    """A name such as price, cost or profit does not tell a unit's from a line's, but growth with the quantity does."""
    found = []
    for field in shop.named(role, meaning) if fields is None else fields:
        of_line = role == LINES and meaning is Meaning.LINE_TOTAL
        if role == LINES and shop.qty and shop.qty.is_number:
            rows = shop.lines.filled([shop.item, shop.qty, field.column])
            (power,) = shop.lines.db.one(shop.lines.db.sql("drafting.growth", rows=rows))
            of_line = of_line if power is None else power > 0.5
        found.append(Amount(field, meaning, of_line))
    return found


def takings(shop: Shop) -> Takings:
    totals = [
        f for role in ("baskets", LINES) for f in shop.named(role, Meaning.BASKET_TOTAL) if is_shared(shop, f)
    ]
    paid = _amounts(shop, LINES, Meaning.PRICE)
    paid += _amounts(
        shop, LINES, Meaning.LINE_TOTAL, [f for f in shop.named(LINES, Meaning.LINE_TOTAL) if f not in totals]
    )
    by_line = sorted((a for a in paid if a.of_line), key=lambda a: a.meaning is Meaning.PRICE)
    return Takings(
        [a for a in paid if not a.of_line], by_line, _amounts(shop, "items", Meaning.PRICE), totals
    )


def _surest(shop: Shop, what: str, *choices: Sequence[Amount]) -> Amount | None:
    """From the first choice that has any."""
    for first, *rest in filter(None, choices):
        rank = shop.rank(first.meaning, first.field)
        rivals = [a for a in rest if a.of_line == first.of_line and shop.rank(first.meaning, a.field) == rank]
        if rivals:
            other = "It may be SQL, such as a price less a cost."
            argument = "value" if first.of_line else "profit"
            raise question(
                f"which column is the {what}", argument, [a.field.column for a in (first, *rivals)], other
            )
        return first
    return None


def _own(shop: Shop, meaning: Meaning, what: str) -> Amount | None:
    return _surest(shop, what, _amounts(shop, LINES, meaning), _amounts(shop, "items", meaning))


def _profits_table(shop: Shop, tables: Sequence[Candidate], guesses: Guesses) -> Candidate | None:
    db, name = shop.lines.db, guesses.get("profits")
    if name is not None:
        return Candidate(db, catalog.relation(db, name, "profits table")) if name else None
    usual = catalog.find_relation(db, str(Source().profits))
    found = [table for table in tables if table.is_called(Meaning.PROFITS_TABLE) and table != shop.lines]
    found = [table for table in found if table.is_readable and _item_in(shop, table)]
    found = [table for table in found if table.relation == usual] or found
    if profit := guesses.get("profit"):
        is_own = catalog.find_column(shop.lines.columns, profit)
        found = [table for table in found if catalog.find_column(table.columns, profit) or not is_own]
    if found[1:]:
        raise question("which table has the profits", "profits", found)
    return found[0] if found else None


def _item_in(shop: Shop, table: Candidate) -> str | None:
    return next((key for (key,) in key_in(table, shop.lines, [shop.item], Meaning.ITEM)), None)


def _from_table(shop: Shop, table: Candidate, guesses: Guesses) -> None:
    guesses.put("profits", table.name, "The table of profits")
    item = guesses.get("profit_item") or _item_in(shop, table)
    if item is None:
        raise question(f"which column of {str(table)!r} is the item", "profit_item", table.columns)
    if item != shop.item.name:
        guesses.put("profit_item", item, "Its item")
    numbers = [column for column in table.columns if column.is_number and column.name != item]
    profits, prices, costs, margins = (
        table.surest(meaning, table.named(meaning, is_number))
        for meaning in (Meaning.PROFIT, Meaning.PRICE, Meaning.COST, Meaning.MARGIN)
    )
    if not profits and len(prices) == len(costs) == 1:
        guesses.put(
            "profit", " - ".join(shop.quoted(c.name) for c in prices + costs), "The price less the cost"
        )
    elif len(found := profits or margins or prices or [c for c in numbers if c not in costs]) == 1:
        guesses.put("profit", found[0].name, "Taken for the profit of one unit")
    if "profit" not in guesses:
        raise question(f"which column of {str(table)!r} is the profit", "profit", numbers)


def _put(shop: Shop, amounts: Sequence[Amount], reason: str, guesses: Guesses) -> None:
    """The first amount, less any second."""
    of_line = any(amount.of_line for amount in amounts)
    units = f"{shop.sql(Field(LINES, shop.qty))} * " if shop.qty and of_line else ""
    text = " - ".join(("" if a.of_line else units) + shop.sql(a.field) for a in amounts)
    if len(amounts) == 1 and amounts[0].field.role == LINES:
        text = amounts[0].field.column.name
    whose = "a whole line" if of_line else "one unit"
    guesses.put("value" if of_line else "profit", text, reason.format(whose))


def _is_amount(column: Column) -> bool:
    return column.is_number and not column.is_whole


def guess_worth(shop: Shop, paid: Takings, tables: Sequence[Candidate], guesses: Guesses) -> bool:
    """Fill in the profit or the value, and tell whether there is one."""
    is_wanted = "min_support" not in guesses
    if is_wanted and "value" not in guesses and (table := _profits_table(shop, tables, guesses)):
        _from_table(shop, table, guesses)
        return True
    guesses.put("profits", False, "There is no table of profits" if is_wanted else "Support needs no profits")
    if not is_wanted or "profit" in guesses or "value" in guesses:
        return is_wanted
    if profit := _own(shop, Meaning.PROFIT, "profit"):
        _put(shop, [profit], "The profit of {}", guesses)
        return True
    price = _surest(shop, "price", paid.prices, paid.line_totals, paid.list_prices)
    if price and (cost := _own(shop, Meaning.COST, "cost")):
        _put(shop, [price, cost], "The price of {}, less its cost", guesses)
    elif margin := _own(shop, Meaning.MARGIN, "margin"):
        _put(shop, [margin], "Taken for the profit of {}, and not for a percentage", guesses)
    elif price:
        _put(shop, [price], "The price of {}, as no cost was found", guesses)
    else:
        holders = [table for role, table in shop.tables.items() if role != "baskets"]
        doubtful = [c for t in holders for c in (*t.named(Meaning.PRICE), *t.unknown(_is_amount))]
        doubtful = [c for c in doubtful if c not in (*shop.keys, shop.item, shop.qty)]
        if doubtful or "min_utility" in guesses:
            other = f"For a whole line's worth set {option('value')}, or to count baskets set {option('min_support')}."
            raise question("what a unit earns", "profit", doubtful, other)
        return False
    return True
