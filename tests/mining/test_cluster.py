import os
import signal

import pytest

from ppum_sql.errors import BudgetError
from ppum_sql.mining.table import TableMiner
from ppum_sql.model.arrays import Kind
from ppum_sql.model.budget import Budget
from ppum_sql.model.search import Search
from tests.mining.tables import ListReader, as_dict, expected, random_table
from tests.mining.test_itemsets import itemsets

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "query",
    [
        itemsets(60),
        itemsets(1, top_k=100, min_length=2),
        Search(Kind.FREQUENT_SEQUENCES, 3, 3),
        Search(Kind.UTILITY_SEQUENCES, 80, 3),
    ],
    ids=["itemsets", "top_k", "frequent", "utility"],
)
def test_a_cluster_agrees_with_the_oracle(client, query):
    rows = random_table(8, 200, 40, 7, -3, positions=3)
    reader = ListReader(rows, query.kind)
    assert as_dict(TableMiner(reader, query.kind, client)(query), query.kind) == expected(rows, query)
    assert len(reader.reads) >= 3
    assert max(reader.reads) < len(rows)


@pytest.mark.parametrize("spare", [-1, -500])
def test_the_budget_holds_on_a_cluster(client, spare):
    rows = random_table(8, 200, 40, 7)
    budget = Budget(patterns=len(expected(rows, itemsets(40))) + spare)
    with pytest.raises(BudgetError, match="max_length"):
        TableMiner(ListReader(rows), Kind.ITEMSETS, client)(itemsets(40, budget=budget))


def test_a_worker_killed_with_its_slices_changes_nothing(client, monkeypatch):
    rows, query = random_table(9, 300, 40, 7), itemsets(60)
    undisturbed = ListReader(rows)
    TableMiner(undisturbed, Kind.ITEMSETS, client)(query)
    submit, calls = client.submit, []

    def kill_the_holder_first(function, data, *arguments, **options):
        calls.append(data.key)
        if len(calls) == 2:
            (holder,) = client.who_has([data])[data.key]
            os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
        return submit(function, data, *arguments, **options)

    monkeypatch.setattr(client, "submit", kill_the_holder_first)
    reader = ListReader(rows)
    assert as_dict(TableMiner(reader, Kind.ITEMSETS, client)(query)) == expected(rows, query)
    assert len(reader.reads) > len(undisturbed.reads)
