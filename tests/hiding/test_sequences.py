from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ppum_sql.hiding.problem import Problem
from ppum_sql.hiding.sequences.strategies import solve
from ppum_sql.hiding.sequences.tree import containments, utilities
from ppum_sql.model.arrays import Lines, PatternSet
from ppum_sql.model.tuning import Tuning
from tests import oracle
from tests.sequences import KINDS, clicks, event_rows, figures, layout, spelled

FREQUENT, UTILITY = KINDS
STRATEGIES = ["greedy", "optimize"]


class Case:
    """A problem over lines of (sequence, position, item, unit utility, units, editable), judged by the oracle."""

    def __init__(self, kind, lines, max_length=None):
        self.kind, self.max_length = kind, max_length
        self.rows = sorted(
            line if kind == UTILITY else (*line[:3], 1, min(line[4], 1), line[5]) for line in lines
        )
        offsets, elements = layout(self.rows)
        _, _, items, unit_utility, units, editable = np.array(self.rows, np.int64).T.copy()
        self.lines = Lines(
            offsets, items.astype(np.int32), elements, units, unit_utility, editable > 0, items.max() + 1
        )
        self.before = self.totals(units)

    def totals(self, units):
        rows = [(*row[:3], row[3] * int(n)) for row, n in zip(self.rows, units, strict=True) if n]
        return {pattern: value for pattern, (value, _) in figures(self.kind, rows, self.max_length).items()}

    def pose(self, secrets, threshold, protected=()):
        self.secrets, self.threshold = secrets, threshold
        self.others = sorted(p for p, value in self.before.items() if value >= threshold and p not in secrets)
        sensitive, others = (
            PatternSet.of(patterns)._replace(
                utility=np.array([self.before.get(p, 0) for p in patterns], np.int64)
            )
            for patterns in (secrets, self.others)
        )
        needed = np.array([p in protected for p in self.others], np.bool_)
        ceilings = np.full(len(secrets), threshold - 1)
        self.problem = Problem(self.kind, self.lines, sensitive, ceilings, others, needed, threshold)
        return self

    def solve(self, strategy="optimize", **tuning):
        solution = solve(self.problem, Tuning(strategy, 0, **{"seed": 1, "effort": 1.0, **tuning}))
        assert ((solution.units >= 0) & (solution.units <= self.lines.units)).all()
        assert (solution.units == self.lines.units)[~self.lines.editable].all()
        return solution

    def judge(self, units):
        """How many secrets are still high, and how many others are lost."""
        high = {p for p, value in self.totals(units).items() if value >= self.threshold}
        return len(high & set(self.secrets)), len(set(self.others) - high)

    def fewest_lost(self):
        choices = [range(0 if row[5] else row[4], row[4] + 1) for row in self.rows]
        return min(self.judge(units) for units in product(*choices))


def plain(rows):
    return [(*row, 1, True) for row in rows]


@st.composite
def cases(draw, kind, rows=None, editable=(True,), most=3):
    rows, editable = event_rows(-3, 5) if rows is None else rows, st.sampled_from(editable)
    lines = [
        (*row, draw(st.sampled_from([*range(1, most + 1), 1, 1, 0])), draw(editable)) for row in draw(rows)
    ]
    case = Case(kind, lines)
    candidates = sorted(p for p, value in case.before.items() if value > 0)
    assume(candidates)
    secrets = draw(st.lists(st.sampled_from(candidates), min_size=1, max_size=3, unique=True))
    return case.pose(secrets, draw(st.integers(1, case.before[secrets[0]])))


def tiny_rows(least):
    event = st.tuples(st.integers(0, 1), st.integers(0, 3), st.integers(0, 2), st.integers(least, 4))
    return st.lists(event, min_size=3, max_size=6)


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_utilities_agree_with_the_oracle(kind, data):
    case = data.draw(cases(kind))
    units = np.array([data.draw(st.integers(0, n)) for n in case.lines.units])
    patterns, after = [*case.before, *case.secrets, ((0,), (99,))], case.totals(units)
    assert utilities(kind.measure, case.lines._replace(units=units), PatternSet.of(patterns)).tolist() == [
        after.get(p, 0) for p in patterns
    ]


def test_utilities_of_far_more_items_than_a_sequence_has():
    case = Case(UTILITY, plain(clicks(3, sequences=150, items=900)), max_length=2)
    found = utilities(UTILITY.measure, case.lines, PatternSet.of(case.before))
    assert found.tolist() == list(case.before.values())


@given(st.data())
def test_containments_agree_with_the_oracle(data):
    patterns = st.lists(st.lists(st.sets(st.integers(0, 2), min_size=1), min_size=1, max_size=3), max_size=6)
    inner, outer = (PatternSet.of(data.draw(patterns)) for _ in range(2))
    within = [
        oracle.sequences([(0, e, item, 1) for e, items in enumerate(outer.nested(j)) for item in items])
        for j in range(outer.size)
    ]
    expected = [[i, j] for i in range(inner.size) for j in range(outer.size) if inner.nested(i) in within[j]]
    assert containments(inner, outer).shape == (len(expected), 2)
    assert containments(inner, outer).tolist() == expected


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_everything_is_hidden_and_optimize_is_no_worse(kind, data):
    case = data.draw(cases(kind))
    greedy, best = (case.solve(strategy, effort=0.2) for strategy in STRATEGIES)
    (exposed, lost), (still_exposed, fewer) = case.judge(greedy.units), case.judge(best.units)
    assert exposed == still_exposed == 0
    assert best.lower_bound <= fewer <= lost


@pytest.mark.parametrize(("kind", "least"), [(FREQUENT, 1), (UTILITY, 0), (UTILITY, -4)])
@settings(max_examples=60)
@given(data=st.data())
def test_against_brute_force_with_fixed_lines(kind, least, data):
    case = data.draw(cases(kind, tiny_rows(least), (True, True, False), most=2))
    exposed, lost = case.fewest_lost()
    solution = case.solve(effort=0.2)
    if exposed == 0:
        assert case.judge(solution.units)[0] == 0
        assert solution.lower_bound <= lost


@given(data=st.data())
def test_greedy_makes_the_fewest_deletions_in_a_sequence(data):
    rows = st.lists(
        st.tuples(st.just(0), st.integers(0, 6), st.integers(0, 1), st.just(1)), min_size=4, max_size=7
    )
    case = data.draw(cases(FREQUENT, rows, most=1))
    case.pose(case.secrets[:1], 1)
    hidden = [u for u in product(*(range(n + 1) for n in case.lines.units)) if case.judge(u)[0] == 0]
    assert case.solve("greedy").units.sum() == max(map(sum, hidden))


def test_greedy_prefers_the_sequence_with_fewer_deletions():
    case = Case(FREQUENT, plain(spelled("a a b b", "a b"))).pose([((0,), (1,))], 2)
    assert case.solve("greedy").units[:4].tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_second_occurrence_is_lowered_too(strategy):
    lines = [(0, 0, 0, 1, 9, True), (0, 1, 0, 1, 8, True), (0, 2, 1, 1, 1, False)]
    assert Case(UTILITY, lines).pose([((0,), (1,))], 7).solve(strategy).units.tolist() == [5, 5, 1]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_loss_can_offset_a_fixed_sequence(strategy):
    lines = [(0, 0, 0, 1, 18, False), (0, 1, 1, -8, 1, False), (1, 0, 0, 1, 10, True), (1, 1, 1, -8, 1, True)]
    case = Case(UTILITY, lines).pose([((0,), (1,))], 5)
    assert case.solve(strategy).units.tolist() == [18, 1, 2, 1]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_ceiling_out_of_reach_is_approached(strategy):
    lines = [(*row, 1, row[0] == 2) for row in spelled("a b", "a b", "a b")]
    case = Case(FREQUENT, lines).pose([((0,), (1,))], 1)
    assert case.totals(case.solve(strategy).units)[(0,), (1,)] == 2


@pytest.mark.parametrize("kept", [((0,),), ((1,),)])
def test_a_protected_pattern_is_kept(kept):
    case = Case(FREQUENT, plain(spelled("a b c", "a b c"))).pose([((0,), (1,))], 2, [kept])
    assert case.totals(case.solve().units)[kept] == 2


@pytest.mark.parametrize(("kind", "threshold"), [(FREQUENT, 2), (UTILITY, 6)])
def test_the_bound_counts_conflicts_beyond_supersequences(kind, threshold):
    case = Case(kind, plain(spelled("a b c d", "a b c d"))).pose([((0,), (1,), (2,))], threshold)
    solution = case.solve()
    assert (kind == FREQUENT) < solution.lower_bound <= case.judge(solution.units)[1] == case.fewest_lost()[1]


@pytest.mark.parametrize(("kind", "threshold"), [(FREQUENT, 8), (UTILITY, 150)])
@pytest.mark.parametrize("strikes_per_lane", [None, 1, 100])
def test_optimize_beats_greedy_alike_on_any_number_of_threads(kind, threshold, strikes_per_lane, monkeypatch):
    if strikes_per_lane:
        monkeypatch.setattr("ppum_sql.hiding.sequences.tuning.LARGE", 0)
        monkeypatch.setattr("ppum_sql.hiding.sequences.tuning.STRIKES_PER_LANE", strikes_per_lane)
    case = Case(kind, [(*row, 1 + row[1] % 3, True) for row in clicks(4, sequences=150)], max_length=3)
    pairs = sorted(p for p, value in case.before.items() if value >= threshold and sum(map(len, p)) > 1)
    case.pose(pairs[:: len(pairs) // 4], threshold)
    answers = []
    for threads in ("1", "3"):
        monkeypatch.setenv("PPUM_THREADS", threads)
        answers.append(case.solve(effort=0.3).units.tolist())
    assert answers[0] == answers[1]
    assert case.judge(answers[0]) < case.judge(case.solve("greedy").units)
