"""Tables beyond the memory budget: split by baskets, and still exact."""

import errno
import tempfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppum_sql
from ppum_sql.errors import PpumError
from ppum_sql.mining import table
from ppum_sql.mining.counting import count_figures
from ppum_sql.mining.edited import EditedMiner
from ppum_sql.mining.search import search
from ppum_sql.mining.shards import Dealt, Shards
from ppum_sql.mining.table import Outlook, TableMiner
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Kind, Measure
from ppum_sql.model.search import Search
from tests.mining.tables import ListReader, as_dict, baskets_of, expected, random_table, small_tables, stream
from tests.mining.test_itemsets import itemsets

KINDS = [Kind.ITEMSETS, Kind.FREQUENT_SEQUENCES, Kind.UTILITY_SEQUENCES]


@pytest.fixture
def passes(monkeypatch):
    """How many shards each pass takes. No search may fall back on partitions."""
    noted, each = [], Shards.each
    monkeypatch.setattr(
        Shards, "each", lambda self, works, *run: noted.append(len(works)) or each(self, works, *run)
    )
    monkeypatch.delattr(table, "by_partition")
    return noted


@pytest.mark.parametrize("kind", Kind)
@settings(max_examples=40)
@given(rows=small_tables(positions=3))
def test_given_patterns_are_counted_as_they_are_mined(kind, rows):
    rows = [(basket + 9 * copy, *rest) for copy in range(12) for basket, *rest in rows]
    found = search(baskets_of(rows, kind), Search(kind, 1, 4))
    utility, support = count_figures(baskets_of(rows, kind), found)
    assert (utility.tolist(), support.tolist()) == (found.utility.tolist(), found.support.tolist())


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(
    rows=small_tables(positions=2),
    asked=st.lists(
        st.tuples(st.integers(1, 12), st.sampled_from([None, 1, 5]), st.integers(2, 4)), max_size=3
    ),
    memory=st.sampled_from([600, 2**30]),
    spare=st.sampled_from([0, 3]),
)
def test_a_series_of_searches_agrees_with_the_oracle(kind, rows, asked, memory, spare):
    miner = TableMiner(ListReader(rows, kind), kind, outlook=Outlook(2, spare))
    for threshold, top_k, length in asked:
        least = 1 + threshold // 4 if kind.measure is Measure.SUPPORT else threshold
        query = Search(kind, least, length, top_k=top_k, budget=Budget(memory=memory))
        assert as_dict(miner(query), kind) == expected(rows, query)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("top_k", [None, 40])
def test_patterns_that_some_shards_lack_or_lose_by_are_counted_there(passes, kind, top_k):
    rows = random_table(2, 1500, 40, 5, -12, positions=2) + [(1500, 0, item, 500) for item in (40, 41, 42)]
    least = 25 if kind.measure is Measure.SUPPORT else 200
    query = Search(kind, least, 3, top_k=top_k, budget=Budget(memory=100_000))
    reader = ListReader(rows, kind)
    assert as_dict(TableMiner(reader, kind)(query), kind) == expected(rows, query)
    assert len(reader.reads) == 1
    assert 2 <= len(passes) <= 3


def test_one_pass_over_large_shards_serves_a_threshold_and_the_best_below_it(passes):
    rows = [
        (basket + 50 * copy, *rest) for copy in range(400) for basket, *rest in random_table(4, 50, 30, 6)
    ]
    miner = TableMiner(ListReader(rows), Kind.ITEMSETS, outlook=Outlook(floor=1, spare=100))
    whole, budget = baskets_of(rows), Budget(memory=1_500_000)
    for query in itemsets(20_000, budget=budget), itemsets(1, top_k=200, min_length=2, budget=budget):
        assert as_dict(miner(query)) == as_dict(search(whole, query))
    assert passes[0] == 1 < passes[1]
    assert not any(passes[2:])


@pytest.mark.usefixtures("passes")
@pytest.mark.parametrize("worth", [10, 30])
@pytest.mark.parametrize("top_k", [None, 25])
def test_a_long_heavy_basket_raises_only_its_own_shards_threshold(worth, top_k):
    rows = random_table(2, 6000, 20, 3) + [(6000, 0, item, worth) for item in range(20, 60)]
    query = itemsets(1 if top_k else 2000, top_k=top_k, budget=Budget(steps=10**6, memory=200_000))
    assert as_dict(TableMiner(ListReader(rows), Kind.ITEMSETS)(query)) == as_dict(
        search(baskets_of(rows), replace(query, budget=Budget()))
    )


def test_heavy_baskets_that_would_explode_in_every_shard_do_not_in_the_table():
    rows = random_table(2, 1000, 20, 3)
    heavy = [(1000 + n, 0, 20 + 30 * n + item, 10) for n in range(12) for item in range(30)]
    query = itemsets(400, budget=Budget(steps=10**6, memory=30_000))
    assert as_dict(TableMiner(ListReader(rows + heavy), Kind.ITEMSETS)(query)) == expected(rows, query)


def test_shards_hold_whole_baskets_and_even_shares_of_sorted_rows():
    rows = [(basket << 33, 0, item, basket - 2**40) for item in range(3) for basket in range(4000)]
    shards = list(Dealt(stream(rows), 3, Kind.ITEMSETS, 5, 1).every(lambda shard: shard.baskets))
    assert all(set(np.diff(shard.offsets)) == {3} and 2000 < len(shard.items) < 2800 for shard in shards)
    assert sorted(np.concatenate([shard.utilities for shard in shards])) == sorted(row[3] for row in rows)


@pytest.mark.usefixtures("shop")
def test_a_temporary_folder_that_cannot_be_used_is_named_and_frees_the_connection(db, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(PpumError, match="TMPDIR") as refusal:
        ppum_sql.mine(db.conn, 80, budget=Budget(memory=99))
    assert (refusal.value.code, refusal.value.__cause__.errno) == ("cannot_write", errno.ENOENT)
    assert len(ppum_sql.mine(db.conn, 80))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(rows=small_tables(0, 2), kept=st.randoms(), top_k=st.sampled_from([None, 1, 6]))
def test_an_edited_table_is_searched_through_its_source(kind, rows, kept, top_k):
    after = [(*row[:3], kept.randint(0, row[3])) for row in rows if row[0] < 4 and kept.random() < 0.7]
    changed = (baskets_of(part, kind) for part in ([row for row in rows if row[0] < 4], after))
    miner = EditedMiner(TableMiner(ListReader(rows, kind), kind), *changed, 1000)
    edited, query = after + [row for row in rows if row[0] >= 4], Search(kind, 2, 3, top_k=top_k)
    assert as_dict(miner(query), kind) == expected(edited, query)
    assert miner.baskets() == len({row[0] for row in edited})


@pytest.mark.parametrize("key", ["tid", "'B' || CAST(tid AS TEXT)", "tid % 7 AS store, tid - tid % 7"])
def test_a_view_with_scattered_keys_of_any_type_gives_the_same_patterns_and_lifts(db, passes, key):
    rows = [(tid, item, qty) for tid, _, item, qty in random_table(11, 900, 25, 7)]
    db.shop(sorted(rows, key=lambda row: row[1]), {item: item % 5 - 1 for item in range(25)})
    db.run(f"CREATE VIEW lines AS SELECT {key} AS tid, item, qty FROM transactions")
    source = ppum_sql.Source("lines", tid=["store", "tid"] if "store" in key else "tid")
    for asked in {"min_utility": 500}, {"min_support": 20}, {"top_k": 30, "min_lift": 1}:
        found = ppum_sql.mine(db.conn, source=source, budget=Budget(memory=60_000), **asked)
        assert list(found) == list(ppum_sql.mine(db.conn, **asked)) != []
    assert passes
