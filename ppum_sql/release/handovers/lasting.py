"""Lasting secrets: what was hidden in a handover stays hidden in later ones, until it is revealed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from ppum_sql.backends import Backend
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import AnySource, Nested
from ppum_sql.records.runs import Run, sensitive_patterns
from ppum_sql.source.items import Items
from ppum_sql.source.naming.groups import Asked, Finder, Groups, Stored, as_stored, asked_of
from ppum_sql.source.naming.names import Names, code_of

_Key = tuple[frozenset[str], ...]


def _key(pattern: list[list[str]]) -> _Key:
    return tuple(map(frozenset, pattern))


def as_texts(names: Names, patterns: Nested) -> Nested:
    """Patterns as they are stored."""
    return [[sorted(map(names.key, names.regrouped(element))) for element in pattern] for pattern in patterns]


def known_patterns(db: Backend, items: Items, patterns: Collection[Sequence[Collection[str]]]) -> PatternSet:
    """Those stored patterns whose items the table knows. No other can occur in it."""
    texts = {item for pattern in patterns for element in pattern for item in element}
    codes = {text: code for text in texts if (code := code_of(db, items, text)) is not None}
    known = (p for p in patterns if all(item in codes for element in p for item in element))
    return PatternSet.of(dict.fromkeys(tuple(frozenset(codes[item] for item in e) for e in p) for p in known))


def _in_order(handed: Iterable[Run]) -> list[Run]:
    return sorted(handed, key=lambda run: (run.handover, run.run_id))


def lasting_secrets(db: Backend, items: Items, handed: Iterable[Run], reveal: Nested) -> PatternSet:
    """The secrets of these runs, less those revealed since or now."""
    lasting: dict[_Key, None] = {}
    for run in _in_order(handed):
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


def _note_lasting(others: list[str], findings: Findings) -> None:
    if others:
        message = f"Secrets of earlier handovers stay hidden too: {some(others, 3)}."
        remedy = f"To stop that, list them in {option('reveal')}."
        findings.add("note", "lasting_secrets", message, remedy, len(others))


def with_lasting(items: Items, secrets: PatternSet, lasting: PatternSet, findings: Findings) -> PatternSet:
    """A run's own secrets, and then the others that last."""
    others = lasting.take(~lasting.among(secrets))
    _note_lasting(items.describe(others), findings)
    return PatternSet.join([secrets, others])


def _terms(secret: Stored) -> frozenset[object]:
    return frozenset(asked_of(secret))


def _lasting_groups(handed: Iterable[Run]) -> dict[frozenset[object], Stored]:
    lasting: dict[frozenset[object], Stored] = {}
    for options in (run.options or {} for run in _in_order(handed)):
        for secret in options.get("reveal_groups", []):
            lasting.pop(_terms(secret), None)
        lasting |= {_terms(secret): secret for secret in options.get("groups", [])}
    return lasting


def group_secrets(
    names: Names,
    source: AnySource,
    asked: Mapping[str, list[Asked]],
    handed: Iterable[Run],
    findings: Findings,
) -> tuple[Groups, list[Stored]]:
    """A run's own group secrets and those that last, with the members that they have now; and those it reveals."""
    finder, lasting, reveal = Finder(names, source), _lasting_groups(handed), option("reveal")
    secrets = {_terms(secret): secret for secret in map(finder.stored, asked.get("sensitive", []))}
    revealed = [as_stored(names, secret) for secret in asked.get("reveal", [])]
    if any(_terms(secret) in secrets for secret in revealed):
        cause = f"Both {option('sensitive')} and {reveal} list the same groups."
        raise PpumError(cause, "Take them out of one.", "bad_patterns")
    own, dropped = len(secrets), {*secrets, *map(_terms, revealed)}
    for terms, secret in lasting.items():
        try:
            if terms not in dropped and (again := finder.renewed(secret)):
                secrets[terms] = again
        except PpumError as error:
            remedy = f"{error.remedy} That is in a secret of an earlier handover, which {reveal} can lift."
            raise PpumError(error.cause, remedy, error.code, error.count) from None
    groups = Groups.of(names.items, list(secrets.values()))
    _note_lasting(groups.names()[own:], findings)
    return groups, revealed
