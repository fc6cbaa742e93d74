"""The audit is the same whether it reads the release, follows the edits from the source, or goes by shards."""

import pytest

import ppum_sql
from ppum_sql import Budget
from ppum_sql.run import sight
from ppum_sql.source.reader import TableReader
from tests.auditing import shops
from tests.auditing.shops import fill, lines
from tests.auditing.test_audit import BUNDLES, PAIRS, POPULAR


@pytest.fixture
def same_audit(monkeypatch):
    """Check a run against one that reads the written table whole, and give the most reads that it took."""
    reads, rows = [], TableReader.rows
    monkeypatch.setattr(TableReader, "rows", lambda *given: reads.append(given) or rows(*given))

    def check(run, conn, *arguments, **options):
        def seen(**more):
            result = run(conn, *arguments, seed=1, **options, **more)
            found = conn.execute("SELECT * FROM ppum.look_alikes").fetchall()
            return (
                list(result.edits),
                result.audit.secrets,
                result.audit.look_alikes,
                [row[1:] for row in sorted(found) if row[0] == result.run_id],
            )

        wanted, counts = seen(), []
        assert wanted[0]
        assert any(secret.places for secret in wanted[1])
        monkeypatch.setattr(sight, "_ROWS_FOR_ARRAYS", 0)
        for budget in Budget(), Budget(memory=200_000):
            reads.clear()
            assert seen(budget=budget) == wanted
            counts.append(len(reads))
        return max(counts)

    return check


def test_a_run_on_itemsets_reads_its_table_once(db, same_audit):
    assert same_audit(ppum_sql.sanitize, fill(db, lines(bundles=BUNDLES)), PAIRS, 1200) == 1


@pytest.mark.parametrize(
    "options", [{"min_utility": "1.5%", "max_lift": 1.5}, {"min_support": 120, "cover": 0}]
)
def test_so_does_one_with_a_share_or_by_support(duck, same_audit, options):
    assert same_audit(ppum_sql.sanitize, fill(duck, lines(bundles=BUNDLES)), [*PAIRS, (59,)], **options) == 1


def test_a_run_on_sequences_reads_its_table_once(duck, same_audit):
    conn = fill(duck, shops.clicks(), "events", ("sid", "pos", "item"))
    secrets = [p.elements for p in ppum_sql.mine_sequences(conn, min_support=90) if len(p.items) > 1][:8]
    assert same_audit(ppum_sql.sanitize_sequences, conn, secrets, min_support=90) == 1


def test_each_period_is_read_once(db, same_audit):
    conn, halves = fill(db, lines(bundles=BUNDLES)), ppum_sql.Source(period="tid < 2000")
    assert same_audit(ppum_sql.sanitize, conn, [*PAIRS, POPULAR[0]], 1200, source=halves) == 3


def test_edits_that_may_raise_a_utility_are_read_from_the_release(duck, same_audit):
    conn = fill(duck, lines(bundles=BUNDLES))
    duck.run("UPDATE profits SET profit = -1 WHERE item % 7 = 3")
    assert same_audit(ppum_sql.sanitize, conn, PAIRS, 1200) > 1
