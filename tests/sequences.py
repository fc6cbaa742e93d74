"""Small tables of sequences, as lists and as the product's arrays."""

from collections import Counter

import numpy as np
from hypothesis import strategies as st

from ppum_sql.model.arrays import Baskets, offsets_of
from ppum_sql.model.kind import Kind, Measure
from tests import oracle

KINDS = [Kind.FREQUENT_SEQUENCES, Kind.UTILITY_SEQUENCES]
N_ITEMS = 4


def spelled(*sequences):
    """Rows for sequences such as "a abc d", whose elements are separated by spaces."""
    return [
        (number, position, ord(letter) - ord("a"), 1)
        for number, sequence in enumerate(sequences)
        for position, element in enumerate(sequence.split())
        for letter in element
    ]


PAPER = spelled("a abc ac d cf", "ad c bc ae", "ef ab df c b", "e g af c b c")


def event_rows(least=-6, most=9):
    """A strategy for rows of (sequence, position, item, utility)."""
    event = st.tuples(st.integers(0, 4), st.integers(0, N_ITEMS - 1), st.integers(least, most))
    table = st.lists(st.lists(event, min_size=1, max_size=8), min_size=1, max_size=6)
    return table.map(lambda sequences: [(s, *row) for s, rows in enumerate(sequences) for row in rows])


def clicks(seed, sequences=60, items=12, longest=13):
    """Rows with skewed items, repeats and elements of several items."""
    random = np.random.default_rng(seed)
    return [
        (sequence, int(random.integers(12)), int(items * random.random() ** 2), int(random.integers(-2, 9)))
        for sequence in range(sequences)
        for _ in range(random.integers(1, longest + 1))
    ]


def layout(rows):
    """The offsets and element numbers of sorted rows that start with (sequence, position)."""
    sequence, position = np.array([row[:2] for row in rows], np.int64).reshape(-1, 2).T
    offsets = offsets_of(np.unique(sequence, return_counts=True)[1])
    steps = np.cumsum(np.diff(position, prepend=0) != 0)
    return offsets, (steps - np.repeat(steps[offsets[:-1]], np.diff(offsets))).astype(np.int32)


def baskets_of(rows):
    merged = Counter()
    for *key, utility in rows:
        merged[tuple(key)] += utility
    keys = sorted(merged)
    offsets, elements = layout(keys)
    items = np.array([key[2] for key in keys], np.int32)
    utilities = np.array([merged[key] for key in keys], np.int64)
    return Baskets(offsets, items, utilities, elements, max(N_ITEMS, int(items.max(initial=0)) + 1))


def figures(kind, rows, max_length=None):
    """The oracle's (utility, support) of every pattern."""
    found = oracle.sequences(rows, max_length)
    return oracle.by_support(found) if kind.measure is Measure.SUPPORT else found


def as_dict(patterns):
    found = {patterns.nested(p): (patterns.utility[p], patterns.support[p]) for p in range(patterns.size)}
    assert len(found) == patterns.size
    return found
