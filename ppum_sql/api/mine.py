"""`mine` and `mine_sequences`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ppum_sql.api.connecting import connecting
from ppum_sql.api.patterns import Patterns
from ppum_sql.model.budget import Budget
from ppum_sql.model.kind import Shape
from ppum_sql.model.source import SequenceSource, Source
from ppum_sql.model.threshold import Amount
from ppum_sql.run.finding import Wanted, find
from ppum_sql.run.options import Options


@connecting("read")
def mine(
    conn: object,
    min_utility: Amount | None = None,
    *,
    min_support: Amount | None = None,
    top_k: int | None = None,
    min_length: int = 1,
    max_length: int | None = None,
    min_lift: Amount | None = None,
    containing: object = (),
    source: Source = Source(),
    budget: Budget = Budget(),
    client: Any = None,
) -> Patterns:
    """Find every itemset that reaches `min_utility`, or else `min_support`: a number, or a share such as "0.1%".

    `min_length`, `max_length`, `min_lift` and `containing`, an item or a list of items, narrow the answer.
    With `top_k`, only the k best of it. `client` is a Dask client that searches the shards. Nothing is
    written, so a read-only connection will do.
    """
    options = Options(None, min_utility, min_support=min_support, source=source, budget=budget, client=client)
    wanted = Wanted(top_k, min_length, min_lift, containing)
    return Patterns(*find(conn, replace(options, max_length=max_length), Shape.SET, wanted))


@connecting("read")
def mine_sequences(
    conn: object,
    min_support: Amount | None = None,
    *,
    min_utility: Amount | None = None,
    top_k: int | None = None,
    min_length: int = 1,
    max_length: int | None = None,
    containing: object = (),
    source: SequenceSource = SequenceSource(),
    budget: Budget = Budget(),
    client: Any = None,
) -> Patterns:
    """Find every sequential pattern that reaches `min_support`, or else `min_utility`.

    A pattern's utility in a sequence is that of its best occurrence. Lengths count items. The other
    arguments are those of `mine`.
    """
    options = Options(None, min_utility, min_support=min_support, source=source, budget=budget, client=client)
    wanted = Wanted(top_k, min_length, None, containing)
    return Patterns(*find(conn, replace(options, max_length=max_length), Shape.SEQUENCE, wanted))
