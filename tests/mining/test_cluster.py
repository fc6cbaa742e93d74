import os
import signal
import time
from contextvars import Context
from dataclasses import replace

import pytest

import ppum_sql
from ppum_sql.cores import cores
from ppum_sql.errors import FLAGS, BudgetError, PpumError
from ppum_sql.mining.shards import Job
from ppum_sql.mining.table import TableMiner
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Search
from tests.mining.tables import ListReader, as_dict, expected, one_basket, random_table
from tests.mining.test_itemsets import itemsets

distributed = pytest.importorskip("distributed")

PROFITS = {item: item % 5 - 1 for item in range(25)}
LOCAL = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def scattered(client, monkeypatch):
    """The shards and slices that are sent to workers."""
    sent, scatter = [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda parts, **options: sent.extend(parts) or scatter(parts, **options)
    )
    return sent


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
@pytest.mark.parametrize("memory", [2**30, 15_000])
def test_a_cluster_agrees_with_the_oracle(client, scattered, query, memory):
    rows = random_table(8, 200, 40, 7, -3, positions=3)
    miner = TableMiner(ListReader(rows, query.kind), query.kind, client)
    assert as_dict(miner(replace(query, budget=Budget(memory=memory))), query.kind) == expected(rows, query)
    assert len(scattered) >= 3
    assert sum(part.rows for part in scattered[:3]) < len(rows)


@pytest.mark.parametrize("spare", [-1, -500])
def test_the_budget_holds_on_a_cluster(client, spare):
    rows = random_table(8, 200, 40, 7)
    budget = Budget(patterns=len(expected(rows, itemsets(40))) + spare)
    with pytest.raises(BudgetError, match="max_length"):
        TableMiner(ListReader(rows), Kind.ITEMSETS, client)(itemsets(40, budget=budget))


@pytest.mark.parametrize("remote", [False, True], ids=["thread", "cluster"])
def test_a_worker_names_options_as_the_caller_spells_them(client, remote):
    miner = TableMiner(ListReader(one_basket([1] * 12)), Kind.ITEMSETS, client if remote else None)
    query, command = itemsets(2, budget=Budget(patterns=1)), Context()
    command.run(FLAGS.set, {"max_length": "--max-length", "budget.patterns": "--budget-patterns"})
    with pytest.raises(BudgetError, match=r"--max-length .* --budget-patterns"):
        command.run(miner, query)
    with pytest.raises(BudgetError, match=r"`max_length` .* `budget.patterns`"):
        miner(query)


def test_an_adaptive_cluster_starts_a_worker_keeps_it_during_slow_reads_and_lets_it_go():
    class SlowReader(ListReader):
        def rows(self, *arguments):
            time.sleep(0.3)
            return super().rows(*arguments)

    rows, query = random_table(8, 200, 40, 7), itemsets(60, budget=Budget(memory=15_000))
    with (
        distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp", **LOCAL) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=2, interval="50ms", wait_count=1)
        assert as_dict(TableMiner(SlowReader(rows), Kind.ITEMSETS, client)(query)) == expected(rows, query)
        deadline = time.monotonic() + 30
        while client.nthreads() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not client.nthreads()


def test_unusable_clients_are_refused(client, monkeypatch):
    closed = distributed.Client(client.cluster, set_as_default=False)
    closed.close()
    monkeypatch.setattr(client, "run", lambda *_, **__: {"worker": "0.0.0"})
    for unusable, cause in (
        ("an address", "not this str"),
        (closed, "closed"),
        (client, "Not every Dask worker"),
    ):
        with pytest.raises(PpumError, match=cause):
            TableMiner(ListReader(random_table(8, 20, 10, 3)), Kind.ITEMSETS, unusable)(itemsets(1))


def test_mine_gives_the_same_patterns_whole_in_shards_and_on_a_cluster(client, db):
    rows = [(tid, f"item {item}", qty) for tid, _, item, qty in random_table(11, 150, 25, 7)]
    db.shop(rows, {f"item {item}": item % 5 - 1 for item in range(25)})
    whole = list(ppum_sql.mine(db.conn, 90))
    assert len(whole) > 50
    assert list(ppum_sql.mine(db.conn, 90, budget=Budget(memory=8000))) == whole
    assert list(ppum_sql.mine(db.conn, 90, client=client)) == whole


@pytest.fixture
def files(duck, tmp_path):
    """The patterns of a table, which has since become a view over two Parquet files."""

    def make(key="tid", view="VIEW transactions", order="tid"):
        duck.shop([(tid, item, qty) for tid, _, item, qty in random_table(11, 900, 25, 7)], PROFITS)
        whole = list(ppum_sql.mine(duck.conn, 500))
        assert len(whole) > 50
        for part in range(2):
            rows = f"SELECT {key} AS tid, item, qty FROM transactions WHERE qty % 2 = {part} ORDER BY {order}"
            duck.run(f"COPY ({rows}) TO '{tmp_path}/{part}.parquet'")
        duck.run("DROP TABLE transactions")
        duck.run(f"CREATE {view} AS FROM '{tmp_path}/*.parquet'")
        return whole

    return make


@pytest.mark.parametrize(
    ("shape", "source"),
    [
        ({}, {}),
        ({"key": "'it''s ' || tid", "view": "TEMP VIEW transactions"}, {}),
        ({"key": "DATE '2020-01-01' + CAST(tid AS INTEGER)", "order": "item"}, {"where": "qty > 0"}),
        ({"view": 'SCHEMA "a b"; CREATE VIEW "a b"."c.d"'}, {"transactions": ("a b", "c.d")}),
    ],
)
def test_workers_read_a_view_over_parquet_for_themselves(client, scattered, duck, files, shape, source):
    whole, source = files(**shape), ppum_sql.Source(**source)
    assert list(ppum_sql.mine(duck.conn, 500, source=source, client=client)) == whole
    assert list(ppum_sql.mine(duck.conn, top_k=20, source=source, client=client)) == whole[:20]
    assert not scattered


def test_workers_tell_baskets_apart_as_the_callers_session_does(client, scattered, duck, files):
    whole = files(key="CASE WHEN item < '2' THEN 'b' ELSE 'B' END || tid")
    duck.run("SET default_collation = 'nocase'")
    assert list(ppum_sql.mine(duck.conn, 500, client=client)) == whole
    assert not scattered


def test_rows_are_sent_where_workers_lack_a_table_or_see_other_rows(client, scattered, duck, files):
    whole = files()
    duck.run("CREATE TABLE banned AS SELECT -1 AS tid; SET VARIABLE least = 0")
    for where in "tid NOT IN (SELECT tid FROM banned)", "qty > coalesce(getvariable('least'), 3)":
        scattered.clear()
        assert (
            list(ppum_sql.mine(duck.conn, 500, source=ppum_sql.Source(where=where), client=client)) == whole
        )
        assert scattered


def test_a_run_on_parquet_has_the_same_edits_and_audit_on_a_cluster(client, duck, files):
    secrets = [pattern.items for pattern in files() if len(pattern.items) > 1][5:8]
    here, there = (
        ppum_sql.sanitize(duck.conn, secrets, 500, seed=1, dry_run=True, client=where)
        for where in (None, client)
    )
    assert (list(there.edits), there.audit) == (list(here.edits), here.audit)


def test_a_worker_killed_while_it_reads_changes_nothing(client, scattered, duck, files, monkeypatch):
    whole, submit, calls = files(), client.submit, []

    def kill_one(*arguments, **options):
        calls.append(submit(*arguments, **options))
        if len(calls) == 4:
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
        return calls[-1]

    monkeypatch.setattr(client, "submit", kill_one)
    assert list(ppum_sql.mine(duck.conn, 500, client=client)) == whole
    assert not scattered
    client.wait_for_workers(2)


def test_a_worker_killed_with_its_shards_changes_nothing(client, scattered, monkeypatch):
    rows, query = random_table(9, 300, 40, 7), itemsets(60)
    submit, calls = client.submit, []

    def kill_the_holder_first(function, data, *arguments, **options):
        calls.append(data.key)
        if len(calls) == 2:
            (holder,) = client.who_has([data])[data.key]
            os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
        return submit(function, data, *arguments, **options)

    monkeypatch.setattr(client, "submit", kill_the_holder_first)
    assert as_dict(TableMiner(ListReader(rows), Kind.ITEMSETS, client)(query)) == expected(rows, query)
    assert len(scattered) > len({part.baskets.items.tobytes() for part in scattered})


def test_a_job_uses_no_more_threads_than_its_worker_has(client):
    from ppum_sql.mining.cluster import runner_on  # which needs Dask

    with runner_on(client) as (run, _):
        assert list(run([Job(lambda _: cores(), None, None)])) == [1]
