"""`optimize` must stay well ahead of the best baseline. A loss ratio is its patterns lost over the baseline's."""

import numpy as np
import pytest

from ppum_sql.hiding.itemsets import tuning as itemset_tuning
from ppum_sql.hiding.sequences import tuning as sequence_tuning
from tests.hiding.tables import shop
from tests.hiding.test_searches import best_classic, lost
from tests.hiding.test_sequences import FREQUENT, UTILITY, Case
from tests.sequences import clicks

SEEDS = range(3)


def itemset_ratio():
    tasks = [shop(seed, baskets=200, sensitive=6) for seed in SEEDS]
    return sum(lost(task.plan(effort=0.2, seed=1)) for task in tasks) / sum(map(best_classic, tasks))


def sequence_ratio(kind, threshold):
    losses = []
    for seed in SEEDS:
        case = Case(kind, [(*row, 1 + row[1] % 3, True) for row in clicks(seed, 150)], max_length=3)
        long = sorted(p for p, value in case.before.items() if value >= threshold and sum(map(len, p)) > 1)
        case.pose(long[:: len(long) // 6], threshold)
        verdicts = [case.judge(case.solve(strategy).units) for strategy in ("optimize", "greedy")]
        assert [exposed for exposed, _ in verdicts] == [0, 0]
        losses.append([count for _, count in verdicts])
    searched, greedy = np.sum(losses, axis=0)
    return searched / greedy


# Each limit lies about midway between the ratio of the search as it is and of the blunted one below.
RATIOS = pytest.mark.parametrize(
    ("ratio", "limit"),
    [
        pytest.param(itemset_ratio, 0.4, id="itemsets"),
        pytest.param(lambda: sequence_ratio(FREQUENT, 8), 0.78, id="sequences by support"),
        pytest.param(lambda: sequence_ratio(UTILITY, 150), 0.62, id="sequences by utility"),
    ],
)


@RATIOS
def test_optimize_loses_far_fewer_patterns_than_the_best_baseline(ratio, limit):
    assert ratio() <= limit


@RATIOS
def test_a_search_whose_penalties_never_sharpen_misses_that_mark(ratio, limit, monkeypatch):
    for tuning in (itemset_tuning, sequence_tuning):
        monkeypatch.setattr(tuning, "FIRST_BLUR", 100)
        monkeypatch.setattr(tuning, "LAST_BLUR", 100)
    assert ratio() > limit
