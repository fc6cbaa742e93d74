"""Secrets that name a `Group`: which items each group has, and the form in which a run stores them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql
from ppum_sql.errors import PpumError, option, some, suggestion
from ppum_sql.model.arrays import Bools, Int32s, PatternSet
from ppum_sql.model.kind import Shape
from ppum_sql.model.lift import GroupSecrets
from ppum_sql.model.source import AnySource, Group, Key, Nested
from ppum_sql.model.threshold import exact
from ppum_sql.source import catalog
from ppum_sql.source.columns import listed
from ppum_sql.source.items import Attribute, Items
from ppum_sql.source.layout import Lookup
from ppum_sql.source.naming.names import Names
from ppum_sql.source.secrets import encode

MAX_SECRETS = 1000
MAX_TERMS = 8

Asked = tuple[Any, ...]
"""A secret as its terms: at least one `Group`, and any items."""

Stored = list[dict[str, Any]]
"""A secret as JSON. Each term has the keys of its `members`, and its attributes as `where` if it is a group."""


@dataclass(frozen=True)
class RolledUp(Items):
    """The items, and after them a code for each term, under which its members' rows are read. Only for measuring."""

    members: Sequence[Int32s]

    def priced(self, db: Backend, rows: Sql, chosen: Bools | None = None) -> Sql:
        """A row is there once for each chosen code that stands for its item."""
        first = len(self.values)
        if chosen is None or not chosen[first:].any():
            return super().priced(db, rows, np.arange(len(self.texts)) < first if chosen is None else chosen)
        items = np.concatenate([np.arange(first), *self.members])
        codes = np.repeat(np.arange(len(chosen)), [*[1] * first, *map(len, self.members)])
        items, codes = items[chosen[codes]].astype(np.int32), codes[chosen[codes]].astype(np.int32)
        return db.sql(
            "groups.rolled_up",
            element_key=listed(self.layout.element_key, "r"),
            priced=super().priced(db, rows, np.isin(np.arange(len(chosen)), items)),
            codes=db.stage(member=items, code=codes),
        )


class Groups(NamedTuple):
    """A run's group secrets. `items` can measure and describe their patterns, and any others."""

    items: Items
    secrets: GroupSecrets
    stored: list[Stored]

    @classmethod
    def of(cls, items: Items, stored: list[Stored]) -> Groups:
        """Members that the table does not know are left out."""
        terms = {_name(term): term["members"] for secret in stored for term in secret}
        codes = {name: len(items.texts) + n for n, name in enumerate(sorted(terms))}
        members = [np.array(sorted(_known(items, terms[name])), np.int32) for name in codes]
        patterns = PatternSet.of([[codes[_name(term)] for term in secret]] for secret in stored)
        rolled: dict[str, Any] = {field.name: getattr(items, field.name) for field in fields(items)} | {
            "texts": [*items.texts, *(text for text, _ in codes)],
            "rows": np.append(items.rows, np.array([items.rows[own].sum() for own in members], np.int64)),
        }
        secrets = GroupSecrets(patterns, members, len(items.texts))
        return cls(RolledUp(**rolled, members=members) if stored else items, secrets, stored)

    def names(self, labels: Sequence[str] | None = None) -> list[str]:
        """Each secret as text, with its plain items by their keys or by these labels."""
        texts, first = list(self.items.texts), self.secrets.first
        for code, members in enumerate(self.secrets.members if labels else (), first):
            if labels and len(members) == 1 and texts[code] == texts[members[0]]:
                texts[code] = labels[members[0]]
        return self.items.describe(self.secrets.patterns, texts)


def _known(items: Items, keys: Iterable[str]) -> set[int]:
    return {code for key in keys if (code := items.code(key)) is not None}


def _name(term: Mapping[str, Any]) -> tuple[str, bool]:
    """A term's text, and whether it is a group."""
    return (str(Group(term["where"])), True) if "where" in term else (term["members"][0], False)


def asked_of(secret: Stored) -> Asked:
    return tuple(Group(term["where"]) if "where" in term else Key(term["members"][0]) for term in secret)


def as_stored(names: Names, secret: Asked) -> Stored:
    """Without the groups' members. An item that the table no longer sells keeps the user's spelling."""
    return [
        {"where": dict(term.attributes)} if isinstance(term, Group) else {"members": [names.key(term)]}
        for term in secret
    ]


def _term(names: Names, value: object) -> object:
    """Text is a group only where it is no item, since a key may hold an equals sign."""
    if isinstance(value, Mapping):
        return Group(value)
    if isinstance(value, str) and not isinstance(value, Key) and "=" in value:
        may_be = names.items.layout.kind.shape is Shape.SET and names.find(value) is None
        return (may_be and Group.parse(value)) or value
    return value


def split_off(names: Names, patterns: Nested, role: str) -> tuple[Nested, list[Asked]]:
    """The patterns of the argument `role` that name no group, and those that do."""
    plain, asked = [], []
    for pattern in patterns:
        elements = [[_term(names, value) for value in names.regrouped(element)] for element in pattern]
        if not any(isinstance(term, Group) for element in elements for term in element):
            plain.append(pattern)
        elif names.items.layout.kind.shape is Shape.SEQUENCE:
            raise PpumError("A sequence cannot hold a group.", "List its members' sequences.", "bad_group")
        elif role not in ("sensitive", "reveal"):
            raise PpumError(f"{option(role)} cannot hold a group.", "List the itemsets.", "bad_group")
        else:
            asked.append(tuple(elements[0]))
    if len(asked) > MAX_SECRETS or any(len(secret) > MAX_TERMS for secret in asked):
        cause = f"{option(role)} is past the limit of {MAX_SECRETS:,} secrets with groups, or {MAX_TERMS} terms in one."
        raise PpumError(cause, "List fewer or shorter ones.", "too_large")
    return plain, asked


class Finder:
    """Finds groups' members, by the first of the profits, the items and the lines that has each column."""

    def __init__(self, names: Names, source: AnySource) -> None:
        self.names, self.db, self.items, self.source = names, names.db, names.items, source
        self._values: dict[str, tuple[Lookup, list[Attribute]]] = {}

    def _lookup(self, name: str) -> Lookup:
        layout, source = self.items.layout, self.source
        holders = [(k.table, k.table_columns, k.keys[0]) for k in layout.links if k.role == "items"]
        holders.append((layout.table, layout.table_columns, layout.item))
        if source.profits is not None and (table := catalog.find_relation(self.db, source.profits)):
            columns = tuple(catalog.columns_of(self.db, table))
            if key := catalog.find_column(columns, source.profit_item or source.item):
                holders.insert(0, (table, columns, key))
        for table, columns, key in holders:
            if column := catalog.find_column(columns, name):
                return Lookup(table, key.called("item"), column)
        known = list(dict.fromkeys(column.name for _, columns, _ in holders for column in columns))
        raise PpumError(
            f"A group names the column {name!r}, which is not in {' or '.join(repr(str(h[0])) for h in holders)}.",
            f"{suggestion(name, known)} The columns are {some(known, 30)}."
            f" A table of products is named in {option('items')}.".strip(),
            "missing_column",
        )

    def _having(self, column: str, value: str, strict: bool) -> set[int]:
        if column not in self._values:
            lookup = self._lookup(column)
            self._values[column] = lookup, self.items.attribute(self.db, lookup)
        lookup, entries = self._values[column]
        form = exact if lookup.value.is_number and exact(value) is not None else Group.loosely
        wanted, known = form(value), {entry.value for entry in entries if entry.code is not None}
        equal = {text for text in known if form(text) == wanted}
        if strict and not equal:
            remedy = suggestion(value, known) or f"Its values are {some(sorted(map(repr, known)))}."
            raise PpumError(f"No item has {value!r} as its {column}.", remedy, "empty_group")
        return {entry.code for entry in entries if entry.value in equal and entry.code is not None}

    def _members(self, term: object, strict: bool) -> set[int]:
        if not isinstance(term, Group):
            if strict:
                return set(encode(self.names, [[[term]]], "sensitive").items.tolist())
            return {found.code} if (found := self.names.find(term)) and found.code is not None else set()
        members = set.intersection(
            *(set().union(*(self._having(c, v, strict) for v in values)) for c, values in term.attributes)
        )
        if strict and not members:
            raise PpumError(f"No item has all of {term}.", "Check the group's attributes.", "empty_group")
        return members

    def stored(self, secret: Asked) -> Stored:
        """A secret that the user lists, with its members."""
        return self._stored(secret, [self._members(term, strict=True) for term in secret])

    def renewed(self, earlier: Stored) -> Stored | None:
        """A lasting secret with the members that it has now, or None if it cannot occur.

        A group that finds none keeps those that it had, since its category may only have been renamed.
        """
        secret = asked_of(earlier)
        members = [
            self._members(term, strict=False) or _known(self.items, was["members"])
            for term, was in zip(secret, earlier, strict=True)
        ]
        return self._stored(secret, members) if all(members) else None

    def _stored(self, secret: Asked, members: list[set[int]]) -> Stored:
        for (one, own), (other, theirs) in combinations(zip(secret, members, strict=True), 2):
            if both := [self.names.spelling(code) for code in sorted(own & theirs)]:
                raise PpumError(
                    f"In one secret, {one} and {other} overlap: both have {some(both, 3)}.",
                    "One line would then be the whole secret. Narrow a group by a further column.",
                    "overlapping_groups",
                    len(both),
                )
        keys = ([self.items.texts[code] for code in sorted(own)] for own in members)
        terms = (
            {**term, "members": own} for term, own in zip(as_stored(self.names, secret), keys, strict=True)
        )
        return sorted(terms, key=_name)
