"""`mine` and `mine_sequences`."""

from __future__ import annotations

from typing import Any

from ppum_sql.api.patterns import Patterns
from ppum_sql.backends import Access, backend_for, restarting
from ppum_sql.errors import option, whole_number
from ppum_sql.model.budget import Budget
from ppum_sql.model.findings import Findings
from ppum_sql.model.kind import Shape
from ppum_sql.model.search import Search
from ppum_sql.model.source import SequenceSource, Source
from ppum_sql.model.threshold import Amount
from ppum_sql.progress import stage
from ppum_sql.run.options import Options
from ppum_sql.source.layout import layout_of
from ppum_sql.source.reader import TableReader
from ppum_sql.source.survey import share_base, steady, survey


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
    options = Options(None, min_utility, max_length=max_length, source=source, budget=budget, client=client)
    return _mine(conn, options, Shape.SET, top_k)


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
    options = Options(
        None,
        min_utility,
        min_support=min_support,
        max_length=max_length,
        source=source,
        budget=budget,
        client=client,
    )
    return _mine(conn, options, Shape.SEQUENCE, top_k)


@restarting
def _mine(conn: object, given: Options, shape: Shape, top_k: int | None) -> Patterns:
    findings = Findings()
    options = given.validated(findings, shape)
    findings.raise_errors()
    top_k = None if top_k is None else whole_number(top_k, option("top_k"))
    threshold, kind = options.threshold if top_k else options.required_threshold(), options.kind
    db = backend_for(conn)
    with stage("Mining"), db.transaction(Access.READ), steady(db) as watched:
        items = survey(db, layout_of(db, options.table, kind), findings)
        findings.raise_errors()
        watched.append(items)
        least = 1
        if threshold:
            least = threshold.scaled(items.places).at(share_base(db, items) if threshold.is_share else 0)
        from ppum_sql.mining.table import TableMiner

        miner = TableMiner(TableReader(db, items), kind, options.client)
        found = miner(Search(kind, least, options.max_length, top_k=top_k, budget=options.budget))
        return Patterns(db, items, found, items.labels(db))
