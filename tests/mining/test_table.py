from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppum_sql.errors import BudgetError
from ppum_sql.mining import partitions, table, tally
from ppum_sql.mining.meter import Meter
from ppum_sql.mining.search import algorithm_for, search
from ppum_sql.mining.table import Outlook, TableMiner
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Kind, Measure, Shape
from ppum_sql.model.search import Search
from tests.mining.tables import ListReader, as_dict, baskets_of, expected, random_table, small_tables
from tests.mining.test_itemsets import itemsets, queries


@settings(max_examples=150)
@given(small_tables(), queries, st.sampled_from([1, 400, 2**30]))
def test_itemsets_agree_with_the_oracle_at_any_memory(rows, query, memory):
    found = TableMiner(ListReader(rows), Kind.ITEMSETS)(replace(query, budget=Budget(memory=memory)))
    assert as_dict(found) == expected(rows, query)


@pytest.mark.parametrize("kind", [Kind.FREQUENT_SEQUENCES, Kind.UTILITY_SEQUENCES])
@settings(max_examples=50)
@given(rows=small_tables(positions=3), threshold=st.integers(1, 3), memory=st.sampled_from([1, 400, 2**30]))
def test_sequences_agree_with_the_oracle_at_any_memory(kind, rows, threshold, memory):
    query = Search(kind, threshold, 4, budget=Budget(memory=memory))
    assert as_dict(TableMiner(ListReader(rows, kind), kind)(query), kind) == expected(rows, query)


@settings(max_examples=50)
@given(small_tables(), queries, st.integers(1, 3), st.sampled_from([1, 400, 2**30]))
def test_sets_by_support_are_mined_as_sequences_of_one_element(rows, query, threshold, memory):
    wanted = expected(rows, replace(query, kind=Kind.FREQUENT_SEQUENCES, threshold=threshold, top_k=None))
    wanted = [
        (pattern, figures) for pattern, figures in wanted.items() if len(pattern[0]) >= query.min_length
    ]
    kind = SimpleNamespace(shape=Shape.SET, measure=Measure.SUPPORT)
    query = replace(query, kind=kind, threshold=threshold, budget=Budget(memory=memory))
    miner = TableMiner(ListReader(rows, Kind.FREQUENT_SEQUENCES), kind)
    for found in miner(query), search(baskets_of(rows, kind), query):
        assert as_dict(found, kind) == dict(wanted[: query.top_k])


def test_one_read_serves_every_threshold_from_the_floor_up():
    rows = random_table(5, 300, 200, 5)
    reader = ListReader(rows)
    miner = TableMiner(reader, Kind.ITEMSETS, outlook=Outlook(floor=100))
    for threshold, reads in (200, 1), (100, 1), (300, 1), (40, 2), (60, 2):
        assert as_dict(miner(itemsets(threshold))) == expected(rows, itemsets(threshold))
        assert len(reader.reads) == reads
    assert reader.reads[0] < reader.reads[1] < len(rows)
    miner.release()
    miner(itemsets(200))
    assert reader.reads[2] == reader.reads[0]


def test_top_k_prunes_before_reading():
    rows = random_table(5, 300, 200, 5)
    reader, query = ListReader(rows), itemsets(1, top_k=3)
    assert as_dict(TableMiner(reader, Kind.ITEMSETS)(query)) == expected(rows, query)
    assert reader.reads[0] < 0.7 * len(rows)


@pytest.fixture
def exploding(monkeypatch):
    """No shard may take a step."""
    monkeypatch.setattr(tally, "Meter", lambda query, _: Meter(replace(query, budget=Budget(steps=-1)), 0))


@pytest.mark.usefixtures("exploding")
@pytest.mark.parametrize("kind", [Kind.ITEMSETS, Kind.FREQUENT_SEQUENCES, Kind.UTILITY_SEQUENCES])
@pytest.mark.parametrize("top_k", [None, 30])
def test_partitions_agree_with_the_oracle(kind, top_k):
    rows = random_table(3, 60, 12, 5, -3, positions=3)
    query = Search(
        kind, 3 if kind.measure is Measure.SUPPORT else 50, 3, top_k=top_k, budget=Budget(memory=3000)
    )
    assert as_dict(TableMiner(ListReader(rows, kind), kind)(query), kind) == expected(rows, query)


@pytest.mark.usefixtures("exploding")
def test_slices_that_overflow_are_split_without_reading_the_table_again(monkeypatch):
    rows, sizes = random_table(6, 300, 400, 40), []
    search_slice = partitions.search_slice

    def spy(query, n_rows, part):
        sizes.append(len(part.baskets.items) if part.n_roots > 1 else 0)
        return search_slice(query, n_rows, part)

    monkeypatch.setattr(partitions, "search_slice", spy)
    reader = ListReader(rows)
    query = itemsets(
        100, max_length=2, budget=Budget(memory=1500 * algorithm_for(Kind.ITEMSETS).bytes_per_row)
    )
    assert as_dict(TableMiner(reader, Kind.ITEMSETS)(query)) == expected(rows, query)
    assert 750 < max(sizes) <= 1500
    assert len(reader.reads) == 1


@pytest.mark.usefixtures("exploding")
def test_partitions_take_the_same_steps_and_share_one_budget(monkeypatch):
    meters = []

    class Spy(table.Meter):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            meters.append(self)

    monkeypatch.setattr(table, "Meter", Spy)
    miner = TableMiner(ListReader(random_table(7, 500, 80, 12, -3)), Kind.ITEMSETS)
    size = miner(itemsets(80)).size
    assert miner(itemsets(80, budget=Budget(patterns=size, memory=30_000))).size == size
    assert meters[0].steps == meters[1].steps
    with pytest.raises(BudgetError):
        miner(itemsets(80, budget=Budget(patterns=size - 1, memory=30_000)))
