"""Every feature gives the same rows, whatever the types of the keys, if they keep their order."""

from decimal import Decimal
from uuid import UUID

import duckdb
import pytest

import ppum_sql
from ppum_sql import Group, Related, Source
from tests.release.test_periods import ITEMS, QUICK, month

TYPES = {
    "TEXT": lambda n: f"{n:05}",
    "INTEGER": lambda n: 3 * n - 20,
    "BIGINT": lambda n: n << 40,
    "DECIMAL(9, 1)": lambda n: Decimal(n) / 10,
    "UUID": lambda n: UUID(int=n),
}
FEATURES = [
    {"min_utility": "8%", "max_lift": 1.1, "only_new": True},
    {"min_support": "10%", "keep_totals": True, "in_place": True},
]


def two_months(db, type_name, options):
    """The rows of the second export, with the keys as numbers again."""
    key = TYPES[type_name]
    db.run("DROP SCHEMA IF EXISTS ppum CASCADE")
    db.table("transactions", f"tid {type_name}, item {type_name}, qty INT", [])
    db.table("orders", f"tid {type_name}, units INT", [(key(n), 0) for n in range(1000, 2100)])
    listed = [(key(n), 1, "front" if n < 2 else "back") for n in range(len(ITEMS))]
    db.table("profits", f"item {type_name}, profit INT, shelf TEXT", listed)
    source = Source(baskets=Related("orders", derive={"units": "sum(qty)"}))
    secrets = [(Group(shelf="front"), key(2)), (key(3), key(4))]
    for number in (1, 2):
        rows = month(number, 100, AC=0.2, DE=0.2)
        db.insert("transactions", [(key(tid), key(ITEMS.index(item)), qty) for tid, item, qty, _ in rows])
        assert ppum_sql.sanitize(db.conn, secrets, source=source, seed=1, **QUICK | options).edits
        folder = ppum_sql.export(db.conn, "out/", overwrite=True, accept="guessable").path
    assert ppum_sql.verify(db.conn, file=folder)
    numbers = {key(n): n for n in range(2100)}
    rows = duckdb.sql(f"SELECT * FROM '{folder}/transactions*.parquet'").fetchall()
    return [(numbers[tid], numbers[item], qty) for tid, item, qty in rows]


@pytest.mark.parametrize("options", FEATURES)
def test_the_type_of_a_key_changes_no_row(db, options):
    first, *others = (two_months(db, type_name, options) for type_name in TYPES)
    assert others == [first] * len(others)
