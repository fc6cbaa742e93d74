"""The lines together with the tables of their baskets and items."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ppum_sql.backends.text import ident
from ppum_sql.drafting import keys as keying
from ppum_sql.drafting.guesses import Guesses
from ppum_sql.drafting.tables import Candidate, Test, is_number
from ppum_sql.drafting.vocabulary import Meaning
from ppum_sql.errors import PpumError
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import Related, Source
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column
from ppum_sql.source.joined.expressions import condition
from ppum_sql.source.joined.join import LINES, Join, Link
from ppum_sql.source.joined.links import check_related_rows, join_of
from ppum_sql.source.joined.picker import Picker

_KINDS = {"baskets": (Meaning.BASKETS_TABLE, Meaning.BASKET), "items": (Meaning.ITEMS_TABLE, Meaning.ITEM)}


class Field(NamedTuple):
    """A column of the lines, the baskets or the items."""

    role: str
    column: Column


@dataclass(frozen=True)
class Shop:
    tables: dict[str, Candidate]  # by role
    join: Join
    keys: list[Column]
    item: Column
    qty: Column | None

    @property
    def lines(self) -> Candidate:
        return self.tables[LINES]

    @cached_property
    def _taken(self) -> set[Field]:
        own = {Field(LINES, c) for c in (*self.keys, self.item, self.qty) if c}
        return own | {Field(k.role, c.called("")) for k in self.join.links for c in k.keys}

    def named(self, role: str, meaning: Meaning, test: Test = is_number) -> list[Field]:
        """As `Candidate.named`, without the keys and the quantity."""
        found = self.tables[role].named(meaning, test) if role in self.tables else []
        return [Field(role, column) for column in found if Field(role, column) not in self._taken]

    def rank(self, meaning: Meaning, field: Field) -> int:
        return self.tables[field.role].rank(meaning, field.column)

    @cached_property
    def _keywords(self) -> set[str]:
        return {word for (word,) in self.lines.db.all(self.lines.db.sql("catalog.keywords"))}

    def quoted(self, name: str) -> str:
        """A name in SQL, with quotes only where the engine needs them."""
        fold = self.lines.db.fold
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and fold(name) == fold(name.lower())
        return name if is_plain and name.lower() not in self._keywords else ident(name).render()[0]

    def sql(self, field: Field) -> str:
        """As an expression names it: after its table, if another has such a column too."""
        name = field.column.name
        holders = [t for t in self.tables.values() if name.lower() in [c.name.lower() for c in t.columns]]
        parts = [self.tables[field.role].relation.name, name] if holders[1:] else [name]
        text = ".".join(map(self.quoted, parts))
        return f"CAST({text} AS NUMERIC)" if field.column.base == "money" else text


def key_in(
    table: Candidate, lines: Candidate, own: Sequence[Column], meaning: Meaning
) -> Iterator[list[str]]:
    """What the lines' columns may be called in another table, the likeliest first."""
    *leading, last = (
        [c.name for c in table.columns if table.words[c] == lines.words[column]] for column in own
    )
    # A serial id can match any small numbers by chance, so it comes first only for a column that is called an id.
    order = (Meaning.OWN_KEY, meaning) if lines.words[own[-1]].endswith("id") else (meaning, Meaning.OWN_KEY)
    for name in (last or [c.name for m in order for c in table.named(m)]) if all(leading) else []:
        yield [*(names[0] for names in leading), name]


def _ways(
    lines: Candidate, own: list[Column], role: str, tables: Sequence[Candidate], guesses: Guesses
) -> Iterator[tuple[Candidate, list[str], str]]:
    """Each table and key by which the lines may reach their baskets or items, and what says so."""
    db, (kind, meaning), name = lines.db, _KINDS[role], guesses.get(f"{role}.table")
    given = None if name is None else Candidate(db, catalog.relation(db, name, f"table of {role}"))
    for key in lines.foreign_keys:
        table, theirs = Candidate(db, key.table), dict(zip(key.own, key.theirs, strict=True))
        is_wanted = table == given if given else not table.is_called(Meaning.PROFITS_TABLE)
        if theirs.keys() == set(own) and is_wanted and table != lines and table.is_readable:
            yield table, [table.column(theirs[column], f"{role}.key").name for column in own], "a foreign key"
    alike = [table for table in tables if table.is_called(kind) and table != lines and table.is_readable]
    beside = [table for table in alike if table.relation.parts[:2] == lines.relation.parts[:2]]
    for table in [given] if given else beside or alike:
        yield from ((table, key, "their name and key") for key in key_in(table, lines, own, meaning))


def _link(shop: Shop, role: str, related: Related, where: str | None, findings: Findings) -> Link | None:
    """The link, if the table has exactly one row for each of the lines' keys."""
    db = shop.lines.db
    keys = [column.called(f"k{n}") for n, column in enumerate(shop.keys)]
    source = Source(baskets=related) if role == "baskets" else Source(items=related)
    join = join_of(Picker(db, shop.lines.relation, findings), source, keys, shop.item.called("item"))
    if not findings.errors:
        counted = condition(db, join, where, "where", Findings())
        check_related_rows(db, join, join.sql(db, counted.reads), counted.value, findings)
    return None if findings.errors else join.links[0]


def _with_related(shop: Shop, role: str, tables: Sequence[Candidate], guesses: Guesses) -> Shop:
    own, refusals = shop.keys if role == "baskets" else [shop.item], []
    for table, guessed, sign in _ways(shop.lines, own, role, tables, guesses):
        key, findings = guesses.get(f"{role}.key") or guessed, Findings()
        if link := _link(shop, role, Related(table.relation.parts, key=key), guesses.get("where"), findings):
            guesses.put(f"{role}.table", table.name, f"The {role}, found by {sign}")
            if key != [column.name for column in own]:
                guesses.put(f"{role}.key", key if key[1:] else key[0], "Its key")
            join = Join(shop.join.table, shop.join.table_columns, (*shop.join.links, link))
            return Shop(shop.tables | {role: table}, join, shop.keys, shop.item, shop.qty)
        refusals.append(f"{table} is not taken for the {role}. {findings.errors[0].message}")
    guesses.remarks += refusals[:1]
    return shop


def shop_of(lines: Candidate, tables: Sequence[Candidate], guesses: Guesses) -> Shop:
    if not lines.db.all(lines.first_rows(1, "1")):
        raise PpumError(f"The table {str(lines)!r} is empty.", "Fill it first.", "no_patterns")
    keys, item = keying.basket_key(lines, guesses), keying.item_column(lines, guesses)
    qty = keying.quantity_column(lines, [*keys, item], guesses)
    shop = Shop({LINES: lines}, Join(lines.relation, tuple(lines.columns)), keys, item, qty)
    for role in _KINDS:
        shop = _with_related(shop, role, tables, guesses)
    return shop
