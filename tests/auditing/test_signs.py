"""The signs against their plain formulas, and the test of chance against exact counting."""

from math import comb, exp, log, sqrt
from statistics import fmean, pvariance

import numpy as np
import pytest

from ppum_sql.auditing import standing
from ppum_sql.auditing.figures import figures, supersets
from ppum_sql.model.arrays import Baskets, PatternSet, offsets_of
from ppum_sql.model.kind import Kind
from tests.auditing import shops
from tests.mining.tables import Held


def test_the_shortfall_is_that_of_a_sample_of_the_items_purchases():
    rows = shops.lines(700, 6)
    in_both = np.isin(rows[:, 0], np.intersect1d(*(rows[rows[:, 1] == item, 0] for item in (0, 1))))
    rows[in_both & (rows[:, 1] == 1), 2] = 1
    bought = [{tid: qty for tid, i, qty in rows.tolist() if i == item} for item in range(6)]
    itemsets, supports, expected = [(0, 1), (2, 3), (0, 2, 4)], [], []
    for itemset in itemsets:
        tids, errors = set.intersection(*(set(bought[item]) for item in itemset)), []
        for item in itemset:
            sizes, n = [log(qty) for qty in bought[item].values()], len(tids)
            short = n * fmean(sizes) - sum(log(bought[item][tid]) for tid in tids)
            errors.append(short / sqrt(n * pvariance(sizes) * (1 - n / len(sizes))))
        supports.append(len(tids))
        expected.append(max(errors))
    offsets, none = offsets_of(np.bincount(rows[:, 0])), np.zeros(0, np.int32)
    baskets = Baskets(offsets, rows[:, 1].astype(np.int32), rows[:, 2].copy(), none, 6)
    patterns = PatternSet.of([itemset] for itemset in itemsets)._replace(support=np.array(supports))
    assert figures(Kind.ITEMSETS, Held(baskets), patterns).shortfall == pytest.approx(expected, abs=1e-4)
    assert expected[0] > 10 > 3 > max(expected[1:])


def test_only_high_itemsets_with_one_more_item_are_supersets():
    high = PatternSet.of([s] for s in [(0, 1, 2), (0, 1, 3), (0, 1, 2, 3), (2, 3), (1, 2, 4)])
    assert supersets(PatternSet.of([s] for s in [(0, 1), (2, 3), (1, 2), (0, 1, 2)]), high).tolist() == [
        2,
        0,
        2,
        1,
    ]


def test_a_sequences_confidence_is_that_of_its_last_item():
    events = PatternSet.of([[[0], [1], [2]], [[0], [1]], [[1], [0], [2]], [[0, 1], [2]]])
    baskets = Baskets(events.offsets, events.items, events.utility[:0], events.elements, 3)
    patterns = PatternSet.of([[[0], [1], [2]], [[0], [1]], [[0, 1]]])._replace(support=np.array([1, 2, 1]))
    assert figures(Kind.FREQUENT_SEQUENCES, Held(baskets), patterns).strength.tolist() == [
        1 / 2,
        2 / 4,
        1 / 4,
    ]


@pytest.mark.parametrize("case", [(1, 1, 1, 21), (2, 5, 3, 1003), (9, 20, 10, 210), (30, 90, 300, 6300)])
def test_the_chance_of_a_crowded_top_is_never_understated(case):
    hits, top, secrets, length = case
    ways = sum(comb(secrets, k) * comb(length - secrets, top - k) for k in range(hits, min(top, secrets) + 1))
    assert 0.999 < exp(standing.log_chance(*case)) / (ways / comb(length, top)) < 1.1


@pytest.mark.parametrize("count", [1, 5, 50, 500])
def test_chance_alone_hardly_ever_makes_a_secret_stand_out(count):
    rng, flagged = np.random.default_rng(count), 0
    for _ in range(300):
        secrets, others = np.split(rng.exponential(size=count + max(1000, 50 * count)), [count])
        flagged += (standing.crowding(secrets, others, 0) | standing.alone(secrets, others, 0)).any()
    assert flagged <= 1


def test_only_the_secrets_that_crowd_the_top_stand_out_and_ties_do_not():
    others, secrets = np.arange(1000.0), np.array([998.5, 999.5, 1001, 1002, 900, 3])
    assert standing.crowding(secrets, others, 0).tolist() == [True] * 4 + [False] * 2
    assert not standing.crowding(np.full(6, 9.0), others // 100, 0).any()
    assert standing.places(np.array([9.0, 10]), others // 100).tolist() == [101, 1]


def test_faint_signs_count_only_beside_a_clear_one():
    others, listed = np.random.default_rng(0).normal(size=1000), np.ones(8, np.bool_)
    faint = np.array([3.4, 3.3, 3.2, 3.1, 3.0, 2.9, 0.5])
    assert not standing.by_score(np.append(5.0, faint), others, 6, listed).any()
    assert standing.by_score(np.append(7.0, faint), others, 6, listed).tolist() == [True] * 7 + [False]
