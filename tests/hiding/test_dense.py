"""Dense data, in which every basket holds a good share of very many high itemsets."""

from types import SimpleNamespace

import numpy as np
import pytest

from ppum_sql.hiding import cover
from ppum_sql.hiding.itemsets import tree
from ppum_sql.hiding.itemsets.purchases import GONE
from ppum_sql.mining.search import search
from ppum_sql.model.arrays import PatternSet
from tests.mining.tables import baskets_of, random_table
from tests.mining.test_itemsets import itemsets


@pytest.mark.parametrize(("seed", "count"), list(enumerate([1, 63, 64, 65, 300])))
def test_baskets_side_by_side_give_the_sums_of_one_at_a_time(monkeypatch, seed, count):
    rng = np.random.default_rng(seed)
    baskets = baskets_of(random_table(seed, 400, 12, 20, least=-9))
    utility = np.where(rng.random(len(baskets.items)) < 0.1, GONE, baskets.utilities << 40)
    marked = tree.Marked(baskets.offsets, baskets.items, utility, rng.integers(0, 3, len(utility), np.uint32))
    patterns = PatternSet.of([[rng.integers(0, 10, rng.integers(1, 8))] for _ in range(200)]).distinct()[0]
    arguments = tree.Tree.of(patterns, baskets.n_items), marked, rng.permutation(400)[:count]
    wanted, walks, add_totals = tree.totals(*arguments), [], tree.add_totals
    monkeypatch.setattr(tree, "_DENSE_PAIRS", 0)
    monkeypatch.setattr(tree, "_DENSE_SHARE", -1)
    monkeypatch.setattr(tree, "add_totals", lambda *given: walks.append(add_totals(*given)))
    assert all(map(np.array_equal, tree.totals(*arguments), wanted))
    assert walks


def test_cover_under_many_high_itemsets_takes_few_searches(monkeypatch):
    monkeypatch.setattr(cover, "_FEW_HIGH", 0)
    baskets, queries = baskets_of(random_table(1, 300, 14, 40)), []
    threshold = int(search(baskets, itemsets(1, top_k=8000)).utility.min())
    goal = SimpleNamespace(search=itemsets(threshold), high=search(baskets, itemsets(threshold)))
    band = cover.Band(goal, lambda query: queries.append(query) or search(baskets, query), 20)
    [ceiling] = band.ceilings(threshold * 95 // 100, goal.high.ranked().take([0]), np.zeros(1))
    assert ceiling in band.patterns.utility
    assert len(queries) == 1
