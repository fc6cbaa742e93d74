"""Patterns that no plan can keep: a proven lower bound on what hiding loses."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.problem import Problem
from ppum_sql.hiding.sequences import tuning as tuned
from ppum_sql.hiding.sequences.greedy import Editor
from ppum_sql.hiding.sequences.tree import Tree, containments, occurrences, totals
from ppum_sql.model.arrays import Bools, Int32s, Int64s, PatternSet, gather, owners
from ppum_sql.model.kind import Measure


def _largest_excesses(problem: Problem, editor: Editor) -> list[int]:
    """The secrets worth studying one by one, few enough to take a small share of the run."""
    entries = 1 + len(problem.others.items) + len(editor.table.items)
    count = min(1 + tuned.ENTRIES_STUDIED // entries, tuned.SECRETS_STUDIED)
    order = np.argsort(-editor.excess, kind="stable")[:count]
    return [int(secret) for secret in order[editor.excess[order] > 0]]


def sunk_with_secrets(problem: Problem, ceilings: Int64s) -> Bools:
    """The others that end low whatever the lines hold: by support, a supersequence has at most a secret's."""
    sunk = np.zeros(problem.others.size, np.bool_)
    if problem.kind.measure is Measure.SUPPORT:
        inner, outer = containments(problem.sensitive, problem.others).T
        sunk[outer[ceilings[inner] < problem.threshold]] = True
    return sunk


def _doomed(problem: Problem, editor: Editor) -> Bools:
    """The others that end low under every plan that meets the ceilings.

    Edits raise nothing unless a utility is negative. A supersequence's
    utility is at most the secret's plus that of its further items, provided that no line of the secret's is
    negative and that it holds those items no more often than the secret does.
    """
    table, secrets, others = editor.table, editor.secrets, problem.others
    ceilings, negative = secrets.utility - editor.excess, np.unique(table.items[table.unit_utility < 0])
    doomed: Bools = (others.utility < problem.threshold) & (len(negative) == 0)
    if table.by_support:
        return doomed | sunk_with_secrets(problem, ceilings)
    inner, outer = containments(secrets, others).T
    for secret in _largest_excesses(problem, editor):
        own = secrets.items_of(secret)
        members = outer[inner == secret]
        if len(members) and not np.isin(own, negative).any():
            supersets = others.take(members)
            further = np.where(np.isin(table.items, own), 0, np.maximum(table.unit_utility, 0))
            sequences = editor.sequence_of[editor.occurrences_of(secret)]
            extra = totals(Tree.of(supersets), table._replace(unit_utility=further), sequences)
            shared = np.bincount(owners(supersets.offsets)[np.isin(supersets.items, own)])
            doomed[members[(shared == len(own)) & (extra < problem.threshold - ceilings[secret])]] = True
    return doomed


def _groups(patterns: PatternSet, freedom: list[int], items: Int32s, need: int) -> list[list[int]]:
    """Disjoint groups of the patterns, whose freedom descends, with all the items and less freedom than `need`."""
    queues = [np.unique(owners(patterns.offsets)[patterns.items == item]).tolist() for item in items]
    holders = [set(queue) for queue in queues]
    groups: list[list[int]] = []
    used: set[int] = set()
    while True:
        group: list[int] = []
        for queue, having in zip(queues, holders, strict=True):
            while queue and queue[-1] in used:
                queue.pop()
            if having.isdisjoint(group):
                if not queue:
                    return groups
                group.append(queue[-1])
                used.add(queue[-1])
        if sum(freedom[member] for member in group) >= need:
            return groups
        groups.append(group)


def _plain_worth(editor: Editor, secret: int, own: Int32s) -> Int64s:
    """By sequence: the secret's worth if the sequence has each of its items on one line only, else 0."""
    table, mine = editor.table, editor.occurrences_of(secret)
    offsets, lines = gather(table.offsets, editor.sequence_of[mine])
    plain = mine[np.add.reduceat(np.isin(table.items[lines], own), offsets[:-1]) == len(own)]
    worth = np.zeros(len(table.offsets) - 1, np.int64)
    worth[editor.sequence_of[plain]] = editor.found.values[plain]
    return worth


def _conflicts(problem: Problem, editor: Editor, doomed: Bools) -> int:
    """How many disjoint groups of the remaining others must each lose a member. No utility may be negative.

    Where a secret's items have one line each, every pattern with one of them relies on that line. Take
    patterns that between them have all the items. What the secret loses in such a sequence they lose too,
    except by as much as one of them is worth less there than the secret. A pattern's freedom is its slack
    plus those exceptions. If the group has less than the secret must lose, one of them is lost.
    """
    table, secrets, others = editor.table, editor.secrets, problem.others
    if others.size == 0 or (table.unit_utility < 0).any():
        return 0
    free, slack, conflicts = ~doomed, others.utility - problem.threshold, 0
    for secret in _largest_excesses(problem, editor):
        own = np.unique(secrets.items_of(secret))
        worth = _plain_worth(editor, secret, own)
        elsewhere = editor.found.values[editor.occurrences_of(secret)].sum() - worth.sum()
        plain, need = np.flatnonzero(worth), int(editor.excess[secret] - elsewhere)
        members = np.flatnonzero(free & others.having(own) & (slack < need))
        most = tuned.OCCURRENCES_STUDIED // (1 + len(plain))
        members = members[np.argsort(slack[members], kind="stable")[:most]]
        found = occurrences(Tree.of(others.take(members)), table, plain)
        freedom = slack[members] + worth.sum()
        np.subtract.at(freedom, found.patterns, np.minimum(found.values, worth[owners(found.offsets)]))
        order = np.argsort(-freedom, kind="stable")
        order = order[freedom[order] < need]
        for group in _groups(others.take(members[order]), freedom[order].tolist(), own, need):
            free[members[order[group]]] = False
            conflicts += 1
    return conflicts


def lower_bound(problem: Problem, editor: Editor) -> tuple[int, Bools]:
    """The bound, and which of the others are lost in every plan."""
    doomed = _doomed(problem, editor)
    return int(doomed.sum()) + _conflicts(problem, editor, doomed), doomed
