"""Which item a user means: by its key, or by a name from the `label` column."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from ppum_sql.backends import Backend
from ppum_sql.backends.text import is_sendable
from ppum_sql.errors import PpumError, option, printable, some, suggestion
from ppum_sql.model.source import Key, Unquoted
from ppum_sql.source.items import Attribute, Items
from ppum_sql.source.spellings import folded

_PLUS = " + "  # between the names that `mine` prints

_Index = dict[str, dict[str, Attribute]]
"""From a name to the items that have it, by their keys."""


def code_of(db: Backend, items: Items, value: object) -> int | None:
    """As `Items.code`, and then whatever the column's collation takes for the same item."""
    code, column = items.code(value), items.layout.item
    if code is None and column.is_loose_text and is_sendable(str(value)):
        priced = items.priced(db, items.layout.rows(db))
        found = db.all(db.sql("source.equal_item", priced=priced, item=str(value)))
        return found[0][0] if found else None
    return code


def _as_seen(name: str) -> str:
    """Names that a reader could not tell apart are equal in this form."""
    return re.sub(r" ?, ?", ",", " ".join(printable(name.strip()).split())).strip(",")


def _loosely(name: str) -> str:
    return folded(_as_seen(name))


def _with_key(entry: Attribute) -> str:
    return f"{entry.value.strip()} [{entry.item}]"


def _ambiguous(given: str, candidates: Sequence[str], remedy: str) -> PpumError:
    return PpumError(f"{given!r} could mean {some(candidates)}.", remedy, "ambiguous_name", len(candidates))


class Names:
    """Without a `label` column, an item has only its key."""

    def __init__(self, db: Backend, items: Items) -> None:
        self.db, self.items = db, items

    @cached_property
    def _entries(self) -> list[Attribute]:
        """Each item's names, the commonest first."""
        lookup = self.items.layout.labels
        if lookup is None:
            return []
        entries = self.items.attribute(self.db, lookup)
        named = {entry.code for entry in entries}  # any other goes by its key
        return entries + [Attribute(n, key, key) for n, key in enumerate(self.items.texts) if n not in named]

    @cached_property
    def _commonest(self) -> dict[str, Attribute]:
        """The name that is printed for each item."""
        return {entry.item: entry for entry in reversed(self._entries)}

    @cached_property
    def labels(self) -> list[str] | None:
        """Each item's printed name, or its key where it has none. None without a `label` column."""
        return [self._commonest[key].value for key in self.items.texts] if self._entries else None

    def _index(self, form: Callable[[str], str], spelled: Callable[[Attribute], str]) -> _Index:
        index: _Index = {}
        for entry in self._entries:
            index.setdefault(form(spelled(entry)), {}).setdefault(entry.item, entry)
        return index

    @cached_property
    def _exact(self) -> _Index:
        return self._index(_as_seen, lambda entry: entry.value)

    @cached_property
    def _loose(self) -> _Index:
        return self._index(_loosely, lambda entry: entry.value)

    @cached_property
    def _keyed(self) -> _Index:
        return self._index(_as_seen, _with_key)

    @cached_property
    def _most_pieces(self) -> int:
        return 1 + max(name.count(",") + name.count(_PLUS) for name in self._keyed)

    def _called(self, name: str) -> list[Attribute]:
        """The items that have a name: as it is spelled, or else in another letter case."""
        seen = _as_seen(name)
        found = self._exact.get(seen) or self._keyed.get(seen) or self._loose.get(_loosely(name), {})
        return list(found.values())

    def _meant(self, given: object, ask: bool) -> list[Attribute]:
        """A key yields only to another item's printed name. The rare names of a flat table are often mere notes."""
        code = code_of(self.db, self.items, given) if ask else self.items.code(given)
        is_text = isinstance(given, str) and not isinstance(given, Key)
        if code is None:
            return self._called(str(given)) if not isinstance(given, Key) else []
        key = self.items.texts[code]
        namesakes = self._exact.get(_as_seen(str(given)), {}).values() if is_text else ()
        return [
            self._commonest.get(key, Attribute(code, key, key)),
            *(entry for entry in namesakes if entry.item != key and entry == self._commonest[entry.item]),
        ]

    def find(self, given: object, ask: bool = True) -> Attribute | None:
        """The item that is meant, if any. With `ask`, the database is asked for other spellings of a key."""
        meant = self._meant(given, ask)
        if len(meant) > 1:
            remedy = "Give one of these as it is written here, with its key in brackets."
            raise _ambiguous(str(given), [repr(_with_key(entry)) for entry in meant], remedy)
        return meant[0] if meant else None

    def key(self, given: object) -> str:
        """An item as it is stored. One that the table no longer sells keeps the user's spelling."""
        return found.item if (found := self.find(given)) else str(given)

    def spelling(self, code: int) -> str:
        """An item as a user would write it, such that `find` gives it back: its name, with its key if need be."""
        key = self.items.texts[code]
        if (entry := self._commonest.get(key)) is None:
            return key
        is_clear = [other.item for other in self._meant(entry.value.strip(), False)] == [key]
        return entry.value.strip() if is_clear and entry.value.strip() else _with_key(entry)

    def near(self, given: object) -> str:
        """A question that offers the keys and names nearest to an unknown one, or what else to check."""
        known = [
            *self.items.texts,
            *(entry.value.strip() for entry in self._entries if entry.code is not None),
        ]
        hint = "" if self.items.layout.labels else f" To give items by name, set {option('label')}."
        return suggestion(str(given), known) or f"Check their spelling.{hint}"

    def regrouped(self, element: Iterable[object]) -> list[object]:
        """An element from the command, with the pieces of a name that holds a comma put together again."""
        pieces: list[tuple[str, object]] = []  # each with the separator before it
        for value in element:
            is_list = isinstance(value, Unquoted) and self._entries and not self._meant(value, False)
            first, *rest = map(Unquoted, str(value).split(_PLUS)) if is_list else [value]
            pieces += [(",", first), *((_PLUS, part) for part in rest)]
        if not any(isinstance(value, Unquoted) for _, value in pieces) or not self._entries:
            return [value for _, value in pieces]
        readings: list[list[list[object]]] = [[[]]]  # of the first n pieces: two tell that it is ambiguous
        for end, (_, last) in enumerate(pieces, 1):
            found = [[*before, last] for before in readings[-1]] if self._stands_alone(last) else []
            for start in range(max(end - self._most_pieces, 0), end - 1):
                span = pieces[start:end]
                name = str(span[0][1]) + "".join(f"{separator}{value}" for separator, value in span[1:])
                if all(isinstance(value, Unquoted) for _, value in span) and self._called(name):
                    found += [[*before, name] for before in readings[start]]
            readings.append(found[:2])
        if len(readings[-1]) > 1:
            ways = [" with ".join(repr(str(name)) for name in reading) for reading in readings[-1]]
            given = "".join(f"{separator}{value}" for separator, value in pieces)[1:]
            raise _ambiguous(given, [" or ".join(ways)], "Put each name in double quotes.")
        read = max(n for n, found in enumerate(readings) if found)
        return [*readings[read][0], *(value for _, value in pieces[read:])]

    def _stands_alone(self, value: object) -> bool:
        """Whether a piece is an item, or may be a group."""
        return not isinstance(value, Unquoted) or "=" in value or bool(self._meant(value, True))
