"""Formulas for line totals and basket totals: the usual ones are tried on the rows, and the best is taken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from operator import itemgetter
from typing import NamedTuple

from ppum_sql.backends.text import Sql, ident, joined, trusted
from ppum_sql.drafting.shop import Field, Shop
from ppum_sql.drafting.vocabulary import Meaning
from ppum_sql.drafting.worth import Takings, is_shared
from ppum_sql.source.joined.join import LINES, Reach

_SHORTLIST_ROWS = 300  # whose baskets every formula is tried on, before the few that fit are tried on all
_SHORTLIST_MISSES, _MISSES = 0.2, 0.01  # shares. A run gives the rows that a formula misses its value too
_RATE_PLACES = 4


class Checked(NamedTuple):
    text: str
    reads: frozenset[Field]
    evidence: str


class _Trials:
    """A formula is a template in which {0}, {1}... stand for `fields`."""

    def __init__(self, shop: Shop) -> None:
        self.shop, self.db = shop, shop.lines.db
        self.fields: list[Field] = []

    def term(self, field: Field) -> str:
        self.fields += [field] * (field not in self.fields)
        return f"{{{self.fields.index(field)}}}"

    def shared(self, field: Field) -> str:
        """A basket's own column, beside aggregates of its lines."""
        return self.term(field) if field.role == "baskets" else f"max({self.term(field)})"

    def or_zero(self, field: Field, term: str) -> str:
        table = self.shop.tables[field.role].relation.sql
        nulls = self.db.all(self.db.sql("drafting.nulls", table=table, column=ident(field.column.name)))
        return f"coalesce({term}, 0)" if nulls else term

    def _as_floats(self, template: str, by_basket: bool) -> Sql:
        """In floats no product overflows, however wrong the formula is."""
        terms = (f"CAST({self.shop.sql(field)} AS FLOAT8)" for field in self.fields)
        grouped = (
            f"max({t})" if by_basket and f.role == "baskets" else t
            for f, t in zip(self.fields, terms, strict=True)
        )
        return trusted(template.format(*grouped))

    def _reads(self, *templates: str) -> frozenset[Field]:
        return frozenset(field for field in self.fields if any(self.term(field) in t for t in templates))

    def _query(
        self, statement: str, templates: Sequence[str], by_basket: bool, few: bool, **parts: Sql
    ) -> Sql:
        db, shop = self.db, self.shop
        keys = joined(ident(shop.join.table.name, key.name) for key in shop.keys)
        first = db.sql(
            "drafting.first_baskets", table=shop.join.table.sql, keys=keys, rows=trusted(_SHORTLIST_ROWS)
        )
        reach = Reach((field.role, field.column.name) for field in self._reads(*templates))
        grouping = db.sql("drafting.grouping", keys=keys) if by_basket else Sql()
        return db.sql(
            statement, lines=shop.join.sql(db, reach, first if few else None), grouping=grouping, **parts
        )

    def _misses(
        self, target: Field, templates: Sequence[str], by_basket: bool, few: bool
    ) -> tuple[int, list[int]]:
        own = self.shared(target) if by_basket else self.term(target)
        value, slack = (
            self._as_floats(own, by_basket),
            trusted("0.501" if target.column.is_whole else "0.00501"),
        )
        misses = joined(
            self.db.sql(
                "drafting.miss",
                formula=self._as_floats(t, by_basket),
                value=value,
                slack=slack,
                alias=ident(f"m{n}"),
            )
            for n, t in enumerate(templates)
        )
        sums = joined(trusted(f"sum(m{n})") for n in range(len(templates)))
        total, *wrong = self.db.one(
            self._query("drafting.misses", [own, *templates], by_basket, few, misses=misses, sums=sums)
        )
        return total, [int(count or 0) for count in wrong]

    def rate(self, target: Field, base: str) -> float:
        part, whole = (self._as_floats(template, True) for template in (self.shared(target), base))
        query = self._query("drafting.ratio", [self.term(target), base], True, True, part=part, whole=whole)
        return round(float(self.db.one(query)[0] or 0), _RATE_PLACES)

    def best(self, target: Field, templates: Sequence[str], by_basket: bool) -> Checked | None:
        """Of those with the fewest misses, the first."""
        templates = [template for template in dict.fromkeys(templates) if self.term(target) not in template]
        if not templates:
            return None
        total, wrong = self._misses(target, templates, by_basket, True)
        ranked = sorted(zip(wrong, templates, strict=True), key=itemgetter(0))
        likely = [template for count, template in ranked if count <= _SHORTLIST_MISSES * total]
        if not (total and likely):
            return None
        total, wrong = self._misses(target, likely[:1], by_basket, False)
        if wrong[0] and likely[1:]:
            wrong += self._misses(target, likely[1:], by_basket, False)[1]
        if (least := min(wrong)) > _MISSES * total:
            return None
        template, share = likely[wrong.index(least)], f"{total - least:,} of" if least else "all"
        evidence = f"Reproduces {share} {total:,} {'baskets' if by_basket else 'lines'}"
        return Checked(template.format(*map(self.shop.sql, self.fields)), self._reads(template), evidence)


def _net(gross: str, discounts: Sequence[str], taxes: Sequence[str]) -> Iterator[str]:
    """An amount after a discount and a tax, each of which may be absent, an amount, a share or a percentage."""
    lowered = [gross]
    for d in discounts:
        lowered += [
            f"{gross} - {d}",
            f"{gross} * (1 - {d})",
            f"{gross} * (1 - {d} / 100.0)",
            f"{gross} + {d}",
        ]
        if " * " in gross:
            lowered.append("{} * ({} - {})".format(*gross.split(" * "), d))
    yield from lowered
    for amount, t in product(lowered, taxes):
        factor = amount if amount == gross or (amount.endswith(")") and " * (" in amount) else f"({amount})"
        yield from (f"{amount} + {t}", f"{factor} * (1 + {t})", f"{factor} * (1 + {t} / 100.0)")


def formulas(shop: Shop, paid: Takings, line_totals_stay: bool) -> dict[Field, Checked]:
    """For each total that one of the usual formulas reproduces. None reads a cost or a profit."""
    if not paid.basket_totals and (line_totals_stay or not paid.line_totals):
        return {}
    trials, found = _Trials(shop), {}
    units = trials.term(Field(LINES, shop.qty)) if shop.qty else None
    gross = [trials.term(price.field) for price in (paid.prices or paid.list_prices)[:2]]
    gross = [f"{units} * {price}" if units else price for price in gross]
    discounts, taxes = (
        [trials.or_zero(field, trials.term(field)) for field in shop.named(LINES, meaning)[:2]]
        for meaning in (Meaning.DISCOUNT, Meaning.TAX)
    )
    amounts = [net for amount in gross for net in _net(amount, discounts, taxes)]
    for total in [] if line_totals_stay else paid.line_totals:
        if checked := trials.best(total.field, amounts, False):
            found[total.field] = checked

    totals = [trials.term(t.field) for t in paid.line_totals if line_totals_stay or t.field in found]
    bases = [*totals, *gross[:1]]
    sums = [
        f"sum({net})"
        for net in (*bases, *(n for base in bases for n in _net(base, discounts[:1], taxes[:1])))
    ]
    home = paid.basket_totals[0].role if paid.basket_totals else None
    extras = []
    for meaning, sign in ((Meaning.DISCOUNT, "-"), (Meaning.TAX, "+"), (Meaning.SHIPPING, "+")):
        shared = [field for field in shop.named(home, meaning)[:1] if is_shared(shop, field)] if home else []
        extras.append(["", *(f" {sign} {trials.or_zero(field, trials.shared(field))}" for field in shared)])
        for tax in shared if meaning is Meaning.TAX else []:
            rated = [f"{trials.rate(tax, base)} * {base}" for base in sums[: len(bases)]]
            if checked := trials.best(tax, rated, True):
                found[tax] = checked
    counts = ["count(*)", *([f"sum({units})"] if units else [])]
    candidates = [amount + "".join(rest) for rest in product(*extras) for amount in sums] + counts
    for field in paid.basket_totals:
        if field.role == home and (checked := trials.best(field, candidates, True)):
            found[field] = checked
    return found
