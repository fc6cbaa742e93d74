"""`mine` and `mine_sequences`."""

from __future__ import annotations

from typing import Any

from ppum_sql.api.arguments import checked_budget, optional_count, sequence_kind, threshold_for
from ppum_sql.api.patterns import Patterns
from ppum_sql.backends import Access, backend_for, restarting
from ppum_sql.model.arrays import Kind
from ppum_sql.model.budget import Budget
from ppum_sql.model.findings import Findings
from ppum_sql.model.search import Search
from ppum_sql.model.source import AnySource, SequenceSource, Source
from ppum_sql.model.threshold import Amount
from ppum_sql.progress import stage
from ppum_sql.store.layout import layout_of
from ppum_sql.store.reader import TableReader
from ppum_sql.store.survey import share_base, steady, survey


def mine(
    conn: object,
    min_utility: Amount | None = None,
    *,
    top_k: int | None = None,
    max_length: int | None = None,
    source: Source = Source(),
    budget: Budget = Budget(),
    client: Any = None,
) -> Patterns:
    """Find every itemset whose utility is at least `min_utility`, a number or a share such as "0.1%".

    With `top_k`, only the k best. `client` is a Dask client that searches the partitions. Nothing is
    written, so a read-only connection will do.
    """
    return _mine(conn, Kind.ITEMSETS, min_utility, top_k, max_length, source, budget, client)


def mine_sequences(
    conn: object,
    min_support: Amount | None = None,
    *,
    min_utility: Amount | None = None,
    top_k: int | None = None,
    max_length: int | None = None,
    source: SequenceSource = SequenceSource(),
    budget: Budget = Budget(),
    client: Any = None,
) -> Patterns:
    """Find every sequential pattern that reaches `min_support`, or else `min_utility`.

    A pattern's utility in a sequence is that of its best occurrence. `max_length` counts items. The other
    arguments are those of `mine`.
    """
    kind = sequence_kind(min_support, min_utility)
    given = min_support if min_utility is None else min_utility
    return _mine(conn, kind, given, top_k, max_length, source, budget, client)


@restarting
def _mine(
    conn: object,
    kind: Kind,
    given: Amount | None,
    top_k: int | None,
    max_length: int | None,
    source: AnySource,
    budget: Budget,
    client: Any,
) -> Patterns:
    top_k, max_length = optional_count(top_k, "top_k"), optional_count(max_length, "max_length")
    threshold = None if given is None and top_k else threshold_for(kind, given)
    checked_budget(budget)
    db = backend_for(conn)
    with stage("Mining"), db.transaction(Access.READ), steady(db) as watched:
        findings = Findings()
        items = survey(db, layout_of(db, source, kind), findings)
        findings.raise_errors()
        watched.append(items)
        least = 1
        if threshold:
            least = threshold.scaled(items.places).at(share_base(db, items) if threshold.is_share else 0)
        from ppum_sql.mining.table import TableMiner

        miner = TableMiner(TableReader(db, items), kind, client=client)
        found = miner(Search(kind, least, max_length, top_k=top_k, budget=budget))
        return Patterns(db, items, found, items.labels(db))
