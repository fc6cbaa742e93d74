"""The policy file: `sanitize`'s arguments in TOML, with `[source]` for those of `Source`."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ppum_sql.errors import PpumError, suggestion
from ppum_sql.formats.files import AnyPath, existing_file, opened_text
from ppum_sql.model.budget import Budget
from ppum_sql.model.source import AnySource, MostFrequent, MostValuable, SequenceSource, Source

if TYPE_CHECKING:
    from ppum_sql.api.patterns import Pattern

MAX_CHARACTERS = 2**22
_DEEP_KEY = re.compile(r"""(\.\s*([\w-]++|"[^".]*+"|'[^'.]*+')\s*){100}""")  # takes tomllib quadratic time
_SEQUENCE_KEYS = ("events", "sid", "pos")
_RULES = {"most_frequent": MostFrequent, "most_valuable": MostValuable}
_CHOSEN, _OFFERED = 3, 20

_Item = str | int | Decimal
_Patterns = list[list[_Item | list[_Item]]]
_Flag = Annotated[bool | None, Field(description="true or false, without quotes")]
_Whole = Annotated[int | None, Field(description="a whole number, without quotes")]
_Text = Annotated[str | None, Field(description="text in quotes")]
_Table = Annotated[str | list[str] | None, Field(description="a table's name in quotes")]
_Columns = Annotated[
    str | list[str] | None, Field(description="a column's name in quotes, or a list of them")
]
_Amount = Annotated[int | Decimal | str | None, Field(description='a number, or a share such as "0.1%"')]


class _Section(BaseModel):
    """None stands for a key that is absent, so that every default is the function's own."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    def given(self, *keys: str) -> dict[str, Any]:
        """The keys that are set: all of them, or those among `keys`."""
        return {key: value for key, value in self if value is not None and (key in keys or not keys)}


class _Source(_Section):
    transactions: _Table = None
    tid: _Columns = None
    events: _Table = None
    sid: _Columns = None
    pos: _Text = None
    item: _Text = None
    qty: _Text = None
    profits: Annotated[
        str | list[str] | Literal[False] | None,
        Field(description="a table's name in quotes, or false for a profit on each row"),
    ] = None
    profit: _Text = None
    profit_item: _Text = None
    default_profit: Annotated[int | Decimal | str | None, Field(description="a number")] = None
    label: _Text = None
    where: _Text = None
    editable: _Text = None
    keep: _Columns = None
    scale: _Columns = None


class _Budget(_Section):
    patterns: _Whole = None
    steps: _Whole = None
    memory: _Whole = None


class Policy(_Section):
    """A policy whose keys and types are right. The functions that it is passed to check the values."""

    sensitive: Annotated[
        _Patterns | str | Annotated[dict[str, int], Field(min_length=1, max_length=1)] | None,
        Field(
            description='a list of patterns such as [["A", "C"]], the name of a table, {most_frequent = 5}'
            " or {most_valuable = 5}"
        ),
    ] = None
    min_utility: _Amount = None
    min_support: _Amount = None
    into: _Table = None
    in_place: _Flag = None
    dry_run: _Flag = None
    strategy: _Text = None
    cover: _Whole = None
    seed: _Whole = None
    effort: Annotated[int | Decimal | float | None, Field(description="a number")] = None
    max_length: _Whole = None
    protect: Annotated[
        _Patterns | str | None,
        Field(description='a list of patterns such as [["B", "D"]], or a table\'s name'),
    ] = None
    hide_supersets: _Flag = None
    fresh: _Flag = None
    source: Annotated[_Source, Field(description="a section, headed [source]")] = _Source()
    budget: Annotated[_Budget, Field(description="a section, headed [budget]")] = _Budget()

    @property
    def is_sequences(self) -> bool:
        return self.min_support is not None or bool(self.source.given(*_SEQUENCE_KEYS))

    def arguments(self, *keys: str) -> dict[str, Any]:
        """Keyword arguments for `sanitize` or `sanitize_sequences`: all, or those among `keys`."""
        given = self.given(*keys)
        for key, value in given.items():
            if key == "source":
                given[key] = self._source()
            elif key == "budget":
                given[key] = Budget(**value.given())
            elif key == "effort":
                given[key] = float(value)
            elif key == "strategy":
                given[key] = value.strip().lower()
            elif key == "into" and isinstance(value, list):
                given[key] = tuple(value)
            elif isinstance(value, dict):
                ((rule, k),) = value.items()
                if rule not in _RULES:
                    remedy = f"{suggestion(rule, _RULES)} Use most_frequent or most_valuable.".strip()
                    raise PpumError(f"`sensitive` has the unknown rule {rule!r}.", remedy, "bad_policy")
                given[key] = _RULES[rule](k)
            elif isinstance(value, list):
                given[key] = [self._pattern(pattern, key) for pattern in value]
        return given

    def _pattern(self, pattern: list[Any], key: str) -> Any:
        if self.is_sequences:
            return [tuple(element) if isinstance(element, list) else (element,) for element in pattern]
        if any(isinstance(item, list) for item in pattern):
            remedy = "For sequences, name the table with `events` under [source], or pass --events."
            raise PpumError(
                f"`{key}` holds a sequence, but the source is a table of baskets.", remedy, "bad_policy"
            )
        return tuple(pattern)

    def _source(self) -> AnySource:
        given = self.source.given()
        for key in ("transactions", "events", "profits"):
            if key in given and not isinstance(given[key], str):
                given[key] = None if given[key] is False else tuple(given[key])
        if not self.is_sequences:
            return Source(**given)
        if "tid" in given or "transactions" in given:
            raise PpumError(
                "`transactions` and `tid` are for baskets, but `min_support`, `events`, `sid` and `pos` are"
                " for sequences.",
                "Use the keys of one kind.",
                "bad_policy",
            )
        return SequenceSource(**given)


_SECTIONS: dict[str, type[_Section]] = {"": Policy, "source": _Source, "budget": _Budget}


def _problem(location: tuple[int | str, ...], is_unknown: bool) -> str:
    section = str(location[0]) if len(location) > 1 and location[0] in _SECTIONS else ""
    key, fields = str(location[bool(section)]), _SECTIONS[section].model_fields
    place = f" under [{section}]" if section else ""
    if not is_unknown:
        return f"`{key}`{place} must be {fields[key].description}."
    for name, home in _SECTIONS.items():
        if key in home.model_fields:
            return f"`{key}` belongs {f'under [{name}]' if name else 'at the top, above any [section]'}."
    if key in _RULES:
        return f"`{key}` is written as sensitive = {{{key} = 5}}, at the top."
    return f"The key {key!r}{place} is unknown. " + (
        suggestion(key, fields) or f"The keys are {', '.join(fields)}."
    )


def _checked(values: Mapping[str, Any], name: str) -> Policy:
    try:
        return Policy.model_validate(values)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        problems = dict.fromkeys(_problem(f["loc"], f["type"] == "extra_forbidden") for f in faults[:100])
        raise PpumError(f"{name} is not valid.", " ".join(problems), "bad_policy") from None


def read_policy(given: AnyPath) -> Policy:
    path = existing_file(given)
    name = f"The policy {path.name!r}"
    with opened_text(path, "utf-8-sig") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        remedy = "Put a long list of patterns in a table, and name it in `sensitive`."
        raise PpumError(f"{name} has over {MAX_CHARACTERS:,} characters.", remedy, "bad_policy")
    if _DEEP_KEY.search(text):
        raise PpumError(f"{name} nests too deeply.", "A key has at most two parts.", "bad_policy")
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


def overridden(policy: Policy, changes: Mapping[str, Any]) -> Policy:
    """A policy with keys of any section replaced. `table` is `transactions` or `events`, whichever fits."""
    values = policy.model_dump(exclude_none=True)
    for key, value in changes.items():
        section = next((name for name, home in _SECTIONS.items() if key in home.model_fields), None)
        if section is not None:
            (values[section] if section else values)[key] = value
    if "table" in changes:
        values["source"]["events" if _checked(values, "An option").is_sequences else "transactions"] = (
            changes["table"]
        )
    return _checked(values, "An option")


def _inline(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    is_plain = isinstance(value, str | int | Decimal)
    return tomli_w.dumps({"v": value if is_plain else str(value)}).removeprefix("v = ").rstrip("\n")


def _lines(values: Mapping[str, object]) -> list[str]:
    return [f"{key} = {_inline(value)}" for key, value in values.items()]


def starter(policy: Policy, patterns: Iterable[Pattern]) -> str:
    """A policy with the same source and threshold, in which the best patterns of 2+ items are sensitive."""
    offered = []
    for pattern in patterns:
        if len(pattern.items) > 1:
            figure = (
                f"support {pattern.support:,}" if pattern.utility is None else f"utility {pattern.utility:,}"
            )
            labels = "".join(c if c.isprintable() else " " for c in " + ".join(pattern.labels or ()))
            entry = _inline(pattern.elements if policy.is_sequences else pattern.items)
            offered.append(f"{entry},  # {figure}{': ' if labels else ''}{labels}")
        if len(offered) == _OFFERED:
            break
    if not offered:
        remedy = "Lower the threshold, or raise --top-k or --max-length."
        raise PpumError("No pattern of two or more items was found for the policy.", remedy, "no_patterns")
    settings = {key: value for key, value in policy.given().items() if key not in ("sensitive", *_SECTIONS)}
    lines = [
        "# Confidential: this file lists what is to be hidden.",
        f"# The best {_CHOSEN} patterns are chosen as a start. Remove or add a # to choose others.",
        "sensitive = [",
        *(f"    {'' if n < _CHOSEN else '# '}{entry}" for n, entry in enumerate(offered)),
        "]",
        *_lines(settings),
    ]
    source = policy.source.given()
    if policy.is_sequences:
        source = {"events": SequenceSource().events, **source}
    for name, section in (("source", source), ("budget", policy.budget.given())):
        lines += ["", f"[{name}]", *_lines(section)] if section else []
    return "\n".join(lines) + "\n"
