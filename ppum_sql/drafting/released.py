"""Which columns leave: those that are known to describe the sale or the product, unless they mark an edit."""

from __future__ import annotations

from ppum_sql.drafting.formulas import Checked, formulas
from ppum_sql.drafting.guesses import Guesses
from ppum_sql.drafting.shop import Field, Shop
from ppum_sql.drafting.tables import Candidate, is_date, is_plain
from ppum_sql.drafting.vocabulary import Meaning
from ppum_sql.drafting.worth import Takings
from ppum_sql.errors import some
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import names
from ppum_sql.release.marks.guard import guard
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column, Family
from ppum_sql.source.items import Items
from ppum_sql.source.joined.join import LINES

_NAMES_PER_ITEM = (
    1.5  # on average. An item's name has a few misspellings, and a customer's name has no such limit
)
_LINES_PER_ITEM = 2  # with fewer, any column looks as if the item decided it
_CHOSEN_BY_USER = ("keep", "scale", "derive", "line_number")


def _is_text(column: Column) -> bool:
    return column.family is Family.TEXT


def _key(role: str, name: str) -> str:
    return name if role == LINES else f"{role}.{name}"


def guess_label(shop: Shop, guesses: Guesses) -> None:
    db, profits = shop.lines.db, guesses.get("profits")
    listed = [Candidate(db, catalog.relation(db, profits))] if profits else []
    listed += [shop.tables["items"]] if "items" in shop.tables else []
    keys = [guesses.get("profit_item"), guesses.get("items.key"), shop.item.name]
    found = (c for table in listed for c in table.named(Meaning.LABEL, _is_text) if c.name not in keys)
    own = (f.column for f in shop.named(LINES, Meaning.LABEL, _is_text))
    fitting = (column for column in own if shop.lines.spread([shop.item], [column]) < _NAMES_PER_ITEM)
    if "label" not in guesses and (label := next(found, None) or next(fitting, None)):
        guesses.put("label", label.name, "The items' names")


def sale_date(shop: Shop) -> Field | None:
    dates = [field for role in ("baskets", LINES) for field in shop.named(role, Meaning.DATE, is_date)]
    dates += [Field(LINES, column) for column in shop.keys if is_date(column)]
    return min(dates, key=lambda field: shop.rank(Meaning.DATE, field) or len(dates) + 9, default=None)


def store(shop: Shop) -> Field | None:
    own = [Field(LINES, column) for column in shop.lines.named(Meaning.STORE)]
    return next(iter(shop.named("baskets", Meaning.STORE, is_plain) + own), None)


def guess_period(shop: Shop, guesses: Guesses) -> None:
    if date := sale_date(shop):
        time = shop.sql(date) + " AT TIME ZONE 'UTC'" * (date.column.family is Family.ZONED)
        guesses.put("period", f"date_trunc('month', {time})", "Hides in each month too")


def _describes_item(shop: Shop, field: Field) -> bool:
    """Whether the item decides it on every line, so that it holds no remark and nobody's name."""
    items, rows = shop.lines.count([shop.item])
    spreads = (shop.lines.spread([shop.item], [field.column], limit) for limit in (rows, None))
    return rows >= _LINES_PER_ITEM * items and all(spread == 1 for spread in spreads)


def _line_number(shop: Shop) -> Field | None:
    for field in shop.named(LINES, Meaning.LINE_NUMBER, lambda column: column.is_whole):
        places, rows = shop.lines.count([*shop.keys, field.column])
        if places == rows > shop.lines.count([field.column]).different:
            return field
    return None


def _harmless(shop: Shop, paid: Takings, guesses: Guesses, line_totals_stay: bool) -> list[Field]:
    amounts = [*paid.prices, *paid.list_prices, *(paid.line_totals if line_totals_stay else [])]
    found = [amount.field for amount in amounts]
    found += shop.named(LINES, Meaning.DISCOUNT) + shop.named(LINES, Meaning.TAX)
    found += [date] if (date := sale_date(shop)) and date.column not in shop.keys else []
    for role in (LINES, "baskets"):
        found += shop.named(role, Meaning.STORE, is_plain) + shop.named(role, Meaning.CHANNEL, is_plain)
    for role in (LINES, "items"):
        labels = [
            f for f in shop.named(role, Meaning.LABEL, _is_text) if f.column.name == guesses.get("label")
        ]
        about = dict.fromkeys(labels + shop.named(role, Meaning.CATEGORY, is_plain))
        found += [field for field in about if role == "items" or _describes_item(shop, field)]
    return found


class Released:
    """The columns that the draft adds to the release. A table for which the user has chosen any gets none."""

    def __init__(self, shop: Shop, paid: Takings, guesses: Guesses) -> None:
        self.shop, self.guesses = shop, guesses
        stay = "value" in guesses or shop.qty is None  # no line is lowered then
        self.kept = _harmless(shop, paid, guesses, stay)
        self.derived: dict[Field, Checked] = formulas(shop, paid, stay)
        self.open = [r for r in shop.tables if not any(_key(r, name) in guesses for name in _CHOSEN_BY_USER)]
        chosen = {field for field in (*self.kept, *self.derived) if field.role not in self.open}
        self._drop({field for field in self.derived if field in chosen} | self._profits())
        self.kept = [field for field in self.kept if field not in chosen and field not in self.derived]
        if LINES in self.open and (number := _line_number(shop)):
            guesses.put("line_number", number.column.name, "Numbered anew, so that no gap shows")
        self._write()

    def _profits(self) -> set[Field]:
        """A column that the user calls the profit is no mere price."""
        given = [self.guesses.get(key) for key in ("profit", "value") if key not in self.guesses.reasons]
        return {
            field for field in self.kept if field.column.name.lower() in [str(name).lower() for name in given]
        }

    def _drop(self, fields: set[Field]) -> None:
        """With every formula that would show them."""
        self.kept = [field for field in self.kept if field not in fields]
        self.derived = {field: checked for field, checked in self.derived.items() if field not in fields}
        if showing := {field for field, checked in self.derived.items() if checked.reads & fields}:
            self._drop(showing)

    def _write(self) -> None:
        for role in self.open:
            table = self.shop.tables[role]
            keep = [column.name for column in table.columns if Field(role, column) in self.kept]
            derive = {f.column.name: checked for f, checked in self.derived.items() if f.role == role}
            for name in ("keep", "derive"):
                self.guesses.withdraw(_key(role, name))
            if keep:
                self.guesses.put(_key(role, "keep"), keep, "Released unchanged")
            if derive:
                evidence = ". ".join(dict.fromkeys(checked.evidence for checked in derive.values()))
                self.guesses.put(_key(role, "derive"), {name: c.text for name, c in derive.items()}, evidence)

    def drop_marks(self, items: Items) -> None:
        """Withdraw the columns of which a run's guard would say that they show the edits."""
        seen = {*self.kept, *(field for checked in self.derived.values() for field in checked.reads)}
        findings, kinds = Findings(), (Meaning.DISCOUNT, Meaning.TAX, Meaning.SHIPPING, Meaning.LINE_TOTAL)
        if any(self.shop.rank(kind, field) for field in seen for kind in kinds):
            guard(self.shop.lines.db, items, False, True, findings)
        said = " ".join(f.message for f in findings if f.code in ("leaking_column", "marking_column"))
        if marking := {field for field in seen if f"The column {field.column.name!r}" in said}:
            listed = some(sorted({field.column.name for field in marking}))
            self.guesses.remarks.append(f"Would show the edits, as would a total that includes it: {listed}.")
            self._drop(marking)
            self._write()

    def note_the_rest(self) -> None:
        shop, guesses, rest = self.shop, self.guesses, []
        keys = {k.role: k.keys for k in shop.join.links} | {LINES: (*shop.keys, shop.item, shop.qty)}
        for role, table in shop.tables.items():
            leave = [column.name for column in keys[role] if column]
            for name in _CHOSEN_BY_USER:
                chosen = guesses.get(_key(role, name)) or ()
                leave += names(list(chosen) if isinstance(chosen, dict) else chosen, name)
            prefix = f"{table.relation.name}." if shop.join.links else ""
            rest += [prefix + c.name for c in table.columns if c.name.lower() not in map(str.lower, leave)]
        if rest:
            guesses.remarks.append(f"Not released: {some(rest, 50)}.")
