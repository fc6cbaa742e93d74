"""Patterns that no plan can keep: a proven lower bound on what hiding loses."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.problem import Problem
from ppum_sql.hiding.sequences.census import Census, containments, sharing
from ppum_sql.hiding.sequences.editing import Editor
from ppum_sql.model.arrays import Bools, Int64s, gather, owners

_SECRETS_STUDIED, _ENTRIES_STUDIED = 200, 50_000_000


def _largest_excesses(problem: Problem, editor: Editor) -> list[int]:
    """The secrets worth studying one by one, few enough to take a small share of the run."""
    entries = 1 + len(problem.others.items) + len(editor.table.items)
    order = np.argsort(-editor.excess, kind="stable")[
        : min(1 + _ENTRIES_STUDIED // entries, _SECRETS_STUDIED)
    ]
    return [int(secret) for secret in order[editor.excess[order] > 0]]


def find_doomed(problem: Problem, editor: Editor) -> Bools:
    """The others that end low under every plan that meets the ceilings.

    Edits raise nothing unless a utility is negative. A supersequence has at most a secret's support. Its
    utility is at most the secret's plus that of its further items, provided that no line of the secret's is
    negative and that it holds those items no more often than the secret does.
    """
    table, secrets, others = editor.table, editor.secrets, problem.others
    ceilings, negative = secrets.utility - editor.excess, np.unique(table.items[table.unit_utility < 0])
    doomed: Bools = (others.utility < problem.threshold) & (len(negative) == 0)
    inner, outer = containments(secrets, others).T
    if table.by_support:
        doomed[outer[ceilings[inner] < problem.threshold]] = True
        return doomed
    for secret in _largest_excesses(problem, editor):
        own = secrets.items[secrets.offsets[secret] : secrets.offsets[secret + 1]]
        members = outer[inner == secret]
        if len(members) and not np.isin(own, negative).any():
            supersets = others.take(members)
            further = table._replace(
                unit_utility=np.where(np.isin(table.items, own), 0, np.maximum(table.unit_utility, 0))
            )
            extra = Census(supersets).totals(further, editor.sequence_of[editor.pairs_of(secret)])
            shared = np.bincount(owners(supersets.offsets)[np.isin(supersets.items, own)])
            doomed[members[(shared == len(own)) & (extra < problem.threshold - ceilings[secret])]] = True
    return doomed


def _groups(
    freedom: list[int], queues: list[list[int]], covers: list[set[int]], need: int
) -> list[list[int]]:
    """Disjoint groups that draw on every queue and have less than `need` freedom in all.

    Queue q lists, by descending freedom, the patterns whose `covers` has q.
    """
    groups: list[list[int]] = []
    used: set[int] = set()
    while True:
        group: list[int] = []
        for index, queue in enumerate(queues):
            while queue and queue[-1] in used:
                queue.pop()
            if not any(index in covers[member] for member in group):
                if not queue:
                    return groups
                group.append(queue[-1])
                used.add(queue[-1])
        if sum(freedom[member] for member in group) >= need:
            return groups
        groups.append(group)


def count_conflicts(problem: Problem, editor: Editor, doomed: Bools) -> int:
    """By support, how many disjoint groups of the remaining others must each lose a member.

    In a sequence that has each of a secret's items once, breaking it takes one of them out of every pattern.
    Take patterns that between them have all those items. Each such break then costs one of them a sequence,
    unless the sequence lacks one of them. If their slack and those exceptions fall short of the breaks
    needed, one is lost.
    """
    table, secrets, others = editor.table, editor.secrets, problem.others
    if not table.by_support or others.size == 0:
        return 0
    free, slack, conflicts = ~doomed, others.utility - problem.threshold, 0
    for secret in _largest_excesses(problem, editor):
        own = np.unique(secrets.items[secrets.offsets[secret] : secrets.offsets[secret + 1]])
        sequences = editor.sequence_of[editor.pairs_of(secret)]
        offsets, lines = gather(table.offsets, sequences)
        plain = sequences[np.add.reduceat(np.isin(table.items[lines], own), offsets[:-1]) == len(own)]
        need = int(editor.excess[secret]) - (len(sequences) - len(plain))
        members: Int64s = np.flatnonzero(free & sharing(others, own) & (slack < need))
        candidates = others.take(members)
        freedom = slack[members] + len(plain) - Census(candidates).totals(table, plain)
        order = np.argsort(-freedom, kind="stable")
        order = order[freedom[order] < need]
        members, candidates = members[order], candidates.take(order)
        queues = [np.unique(owners(candidates.offsets)[candidates.items == item]).tolist() for item in own]
        covers: list[set[int]] = [set() for _ in members]
        for index, queue in enumerate(queues):
            for member in queue:
                covers[member].add(index)
        for group in _groups(freedom[order].tolist(), queues, covers, need):
            free[members[group]] = False
            conflicts += 1
    return conflicts
