"""The policy file: `sanitize`'s arguments in TOML, with `[source]` for those of `Source`."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from itertools import islice, starmap
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ppum_sql.backends import Access, backend_for
from ppum_sql.errors import PpumError, suggestion
from ppum_sql.formats.files import AnyPath, existing_file, opened_text
from ppum_sql.model.budget import Budget
from ppum_sql.model.declared import declarations
from ppum_sql.model.source import (
    RELATED_ROLES,
    AnySource,
    MostFrequent,
    MostValuable,
    Related,
    SequenceSource,
    Source,
)
from ppum_sql.records.runs import Run, all_runs, chosen_by, named, on_source
from ppum_sql.run.options import PATTERN_LISTS, Options
from ppum_sql.source import catalog
from ppum_sql.source.resolving import holds_sequences, table_name

MAX_CHARACTERS = 2**22
_DEEP_KEY = re.compile(r"""(\.\s*([\w-]++|"[^".]*+"|'[^'.]*+')\s*){100}""")  # takes tomllib quadratic time
_SEQUENCE_KEYS = ("events", "sid", "pos")
_RULES = {"most_frequent": MostFrequent, "most_valuable": MostValuable}
_PROBLEMS_SHOWN = 20

_SECTIONS = {
    "": declarations(Options),
    "source": declarations(Source, SequenceSource),
    "budget": declarations(Budget),
}
"""Each section's keys. The top of the file is the section without a name."""

_SUBSECTIONS = {f"source.{role}": declarations(Related) for role in RELATED_ROLES}


def _section_of(key: str) -> str | None:
    return next((section for section, keys in _SECTIONS.items() if key in keys), None)


def _problem(section: str, key: str, value: object) -> str | None:
    """What is wrong with one key of a policy file."""
    known, place = (_SECTIONS | _SUBSECTIONS)[section], f" under [{section}]" if section else ""
    if key in known:
        try:
            TypeAdapter(known[key].form.in_policy).validate_python(value, strict=True)
        except ValidationError:
            return f"`{key}`{place} must be {known[key].form.description}."
        return None
    if (home := "" if key and key in _SECTIONS else _section_of(key)) == section:
        return f"`{key}` must be a section, headed [{key}]."
    if home is not None:
        return f"`{key}` belongs {f'under [{home}]' if home else 'at the top, above any [section]'}."
    if key in _RULES:
        return f"`{key}` is written as sensitive = {{{key} = 5}}, at the top."
    return f"The key {key!r}{place} is unknown. " + (
        suggestion(key, known) or f"The keys are {', '.join(known)}."
    )


class Policy(dict[str, Any]):
    """The keys that are set, of all sections. Their types are right; `Options` checks the values."""

    @property
    def is_sequences(self) -> bool:
        return any(key in self for key in _SEQUENCE_KEYS)

    def settle(self, conn: object) -> None:
        """Name the table as one of baskets or of events. Where only `min_support` hints at it, the table tells."""
        table, db = self.pop("table", None), backend_for(conn)
        if "min_support" in self and not any(key in self for key in ("transactions", "tid", *_SEQUENCE_KEYS)):
            with db.transaction(Access.READ):
                if holds_sequences(db, table):
                    self["events"] = SequenceSource().events
        if table is not None:
            self["events" if self.is_sequences else "transactions"] = table

    @property
    def has_threshold(self) -> bool:
        return "min_utility" in self or "min_support" in self

    def runs(self, conn: object) -> list[Run]:
        """The runs of this policy's name, or else of its table, that wrote where it says. There must be one."""
        db = backend_for(conn)
        with db.transaction(Access.READ):
            found = named(chosen_by(all_runs(db), self.get("name")), self.get("name"))
            if into := self.get("into"):
                found = [run for run in found if run.release == catalog.find_relation(db, into)]
            else:
                table = catalog.find_relation(db, table_name(self._source()))
                found = on_source(found, catalog.identity(db, table)) if table else found
                found = [run for run in found if run.name or run.is_unaddressed]
        if not found:
            raise PpumError(
                "This policy has made no release here.", "Run `sanitize` with it first.", "no_such_run"
            )
        return found

    def section(self, name: str) -> dict[str, Any]:
        return {key: self[key] for key in _SECTIONS[name] if key in self}

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for `sanitize` or `sanitize_sequences`."""
        patterns = {key: self._patterns(key) for key in PATTERN_LISTS if key in self}
        return (
            self.section("")
            | patterns
            | {"source": self._source(), "budget": Budget(**self.section("budget"))}
        )

    def _patterns(self, key: str) -> object:
        given = self[key]
        if isinstance(given, str):
            return given
        if isinstance(given, dict):
            rule = ", ".join(given)
            if rule not in _RULES:
                remedy = f"{suggestion(rule, _RULES)} Use most_frequent or most_valuable.".strip()
                raise PpumError(f"`sensitive` has the unknown rule {rule!r}.", remedy, "bad_policy")
            return _RULES[rule](given[rule])
        if self.is_sequences:
            return [
                [element if isinstance(element, list | tuple) else [element] for element in pattern]
                for pattern in given
            ]
        given = [p[0] if len(p) == 1 and isinstance(p[0], tuple) else p for p in given]  # from the command
        if any(isinstance(item, list | tuple) for pattern in given for item in pattern):
            remedy = "For sequences, name the table with `events` under [source], or pass --events."
            raise PpumError(
                f"`{key}` holds a sequence, but the source is a table of baskets.", remedy, "bad_policy"
            )
        return given

    def _source(self) -> AnySource:
        given: dict[str, Any] = {
            key: None if value is False else value for key, value in self.section("source").items()
        }
        for role in given.keys() & RELATED_ROLES:
            if "table" not in given[role]:
                remedy = f"Set `table` under [source.{role}], or pass --{role}."
                raise PpumError(f"The table of {role} is not named.", remedy, "bad_policy")
            given[role] = Related(**given[role])
        if not self.is_sequences:
            return Source(**given)
        if "tid" in given or "transactions" in given:
            raise PpumError(
                "`transactions` and `tid` are for baskets, but `events`, `sid` and `pos` are for sequences.",
                "Use the keys of one kind.",
                "bad_policy",
            )
        return SequenceSource(**given)


def _checked(values: Mapping[str, Any], name: str) -> Policy:
    sections = {
        key: keys for key, keys in values.items() if key and key in _SECTIONS and isinstance(keys, dict)
    }
    sections[""] = {key: value for key, value in values.items() if key not in sections}
    entries = [(section, key, value) for section, keys in sections.items() for key, value in keys.items()]
    inner = [
        (f"{section}.{key}", *entry)
        for section, key, value in entries
        if f"{section}.{key}" in _SUBSECTIONS and isinstance(value, dict)
        for entry in value.items()
    ]
    if problems := list(islice(filter(None, starmap(_problem, entries + inner)), _PROBLEMS_SHOWN)):
        raise PpumError(f"{name} is not valid.", " ".join(problems), "bad_policy")
    return Policy((key, value) for _, key, value in entries)


def read_policy(given: AnyPath) -> Policy:
    path = existing_file(given)
    name = f"The policy {path.name!r}"
    with opened_text(path, "utf-8-sig") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        remedy = "Put a long list of patterns in a table, and name it in `sensitive`."
        raise PpumError(f"{name} has over {MAX_CHARACTERS:,} characters.", remedy, "bad_policy")
    if _DEEP_KEY.search(text):
        raise PpumError(f"{name} nests too deeply.", "A key has at most four parts.", "bad_policy")
    try:
        values = tomllib.loads(text, parse_float=Decimal)
    except RecursionError:
        raise PpumError(
            f"{name} nests too deeply.", "A list nests at most three deep.", "bad_policy"
        ) from None
    except (ValueError, ArithmeticError) as error:
        remedy = 'Write key = value, with text and shares in straight quotes: min_utility = "0.1%".'
        raise PpumError(f"{name} is not valid TOML: {error}.", remedy, "bad_policy") from None
    return _checked(values, name)
