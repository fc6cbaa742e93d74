"""The patterns and groups that a run is given, and those that last from earlier handovers, in its table's codes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.model.arrays import PatternSet
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import AnySource, Nested
from ppum_sql.records.runs import Run
from ppum_sql.release.handovers.lasting import (
    as_texts,
    check_lasting,
    group_secrets,
    known_patterns,
    lasting_secrets,
)
from ppum_sql.source.items import Items
from ppum_sql.source.naming.groups import Groups, Stored, split_off
from ppum_sql.source.naming.names import Names
from ppum_sql.source.secrets import encode

_NOT_FOUND = ("unknown_item", "empty_group")


class Coded(NamedTuple):
    """`names.items` is the dictionary to which the codes refer."""

    names: Names
    patterns: dict[str, PatternSet]  # by their argument
    groups: Groups
    lasting: PatternSet
    reveal: Nested
    reveal_groups: list[Stored]


def _coded(
    names: Names, source: AnySource, listed: Mapping[str, Nested], handed: Sequence[Run], findings: Findings
) -> Coded:
    db, items = names.db, names.items
    plain, asked, patterns = {}, {}, {}
    for role in listed:
        with findings.catching():
            plain[role], asked[role] = split_off(names, listed[role], role)
    groups, reveal, reveal_groups = Groups.of(items, []), [], list[Stored]()
    with findings.catching():
        groups, reveal_groups = group_secrets(names, source, asked, handed, findings)
    with findings.catching():
        reveal = as_texts(names, plain.pop("reveal", []))
    for role in plain:
        with findings.catching():
            patterns[role] = encode(names, plain[role], role)
    lasting = lasting_secrets(db, items, handed, reveal)
    check_lasting(items, patterns, lasting, known_patterns(db, items, reveal), findings)
    return Coded(names, patterns, groups, lasting, reveal, reveal_groups)


def in_codes(
    db: Backend,
    items: Items,
    source: AnySource,
    listed: Mapping[str, Nested],
    handed: Sequence[Run],
    findings: Findings,
) -> Coded:
    """An item need not be sold in every month. The rows that a run leaves out are read only if one is missing."""
    before = len(findings)
    coded = _coded(Names(db, items), source, listed, handed, findings)
    if items.layout.leaves_rows_out and any(finding.code in _NOT_FOUND for finding in findings[before:]):
        del findings[before:]
        return _coded(Names(db, items.with_left_out(db)), source, listed, handed, findings)
    return coded
