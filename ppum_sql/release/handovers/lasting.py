"""Lasting secrets: what was hidden in a handover stays hidden in later ones, until it is revealed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from ppum_sql.backends import Backend
from ppum_sql.errors import option, some
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import Nested
from ppum_sql.records.runs import Run, sensitive_patterns
from ppum_sql.source.items import Items
from ppum_sql.source.naming.names import Names, code_of

_Key = tuple[frozenset[str], ...]


def _key(pattern: list[list[str]]) -> _Key:
    return tuple(map(frozenset, pattern))


def as_texts(names: Names, patterns: Nested) -> Nested:
    """Patterns as they are stored. An item that the table no longer sells keeps the user's spelling."""

    def text(item: object) -> str:
        return found.item if (found := names.find(item)) else str(item)

    return [[sorted(map(text, names.regrouped(element))) for element in pattern] for pattern in patterns]


def known_patterns(db: Backend, items: Items, patterns: Collection[Sequence[Collection[str]]]) -> PatternSet:
    """Those stored patterns whose items the table knows. No other can occur in it."""
    texts = {item for pattern in patterns for element in pattern for item in element}
    codes = {text: code for text in texts if (code := code_of(db, items, text)) is not None}
    known = (p for p in patterns if all(item in codes for element in p for item in element))
    return PatternSet.of(dict.fromkeys(tuple(frozenset(codes[item] for item in e) for e in p) for p in known))


def lasting_secrets(db: Backend, items: Items, handed: Iterable[Run], reveal: Nested) -> PatternSet:
    """The secrets of these runs, less those revealed since or now."""
    lasting: dict[_Key, None] = {}
    for run in sorted(handed, key=lambda run: (run.handover, run.run_id)):
        options = run.options or {}
        for pattern in options.get("reveal", []):
            lasting.pop(_key(pattern), None)
        lasting |= {
            _key(pattern): None for _, pattern in sensitive_patterns(db, run)[: options.get("listed")]
        }
    for pattern in reveal:
        lasting.pop(_key(pattern), None)
    return known_patterns(db, items, lasting)


def check_lasting(
    items: Items,
    listed: Mapping[str, PatternSet],
    lasting: PatternSet,
    revealed: PatternSet,
    findings: Findings,
) -> None:
    """`listed` has the patterns of `sensitive` and `protect`."""
    none, reveal = PatternSet.of([]), option("reveal")
    if (both := revealed.take(revealed.among(listed.get("sensitive", none)))).size:
        message = f"Both {option('sensitive')} and {reveal} list {some(items.describe(both))}."
        findings.add("error", "bad_patterns", message, "Take them out of one.", both.size)
    if (both := lasting.take(lasting.among(listed.get("protect", none)))).size:
        message = f"Protected patterns were hidden in an earlier handover: {some(items.describe(both))}."
        findings.add("error", "protect_conflict", message, f"List them in {reveal} too.", both.size)


def with_lasting(items: Items, secrets: PatternSet, lasting: PatternSet, findings: Findings) -> PatternSet:
    """A run's own secrets, and then the others that last."""
    if (others := lasting.take(~lasting.among(secrets))).size:
        message = f"Secrets of earlier handovers stay hidden too: {some(items.describe(others), 3)}."
        findings.add(
            "note", "lasting_secrets", message, f"To stop that, list them in {option('reveal')}.", others.size
        )
    return PatternSet.join([secrets, others])
