"""Store what this checkout writes, as the fixtures of a released format version.

Run `python -m tests.records.capture FOLDER` at a release, with a policy.toml in FOLDER. Exports record the
folder's path, so make it a neutral one, and then copy it to tests/records/version<n>.
"""

import contextlib
import gzip
import hashlib
import subprocess
import sys
import tempfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import ppum_sql
from ppum_sql.cli import cli
from ppum_sql.cli.shell import run
from tests import paper
from tests.database import Database
from tests.servers import postgres_server

MARGINS = {"GIN": "3.80", "TONIC": "0.90", "PASTA": "1.50", "PESTO": "1.90", "BRIE": "1.45", "WINE": "2.90"}

IN_PLACE = {
    "tills": {"sensitive": ppum_sql.MostValuable(2), "min_utility": 50},
    "kiosk": {
        "sensitive": [("A", "C", "D")],
        "min_utility": "30%",
        "protect": [("B", "D")],
        "max_length": 3,
        "seed": 7,
        "effort": 0.5,
    },
}


def month_of_sales(month):
    for order in range(month * 100, month * 100 + 30):
        for n, (sku, margin) in enumerate(MARGINS.items()):
            luck, size, *_ = hashlib.sha256(f"{order} {sku}".encode()).digest()
            if luck < (220 if n // 2 == order % 3 else 40):
                quantity, status = 1 + size % 6, "paid" if order % 10 else "cancelled"
                day = date(2025, month, 1 + order % 28)
                yield order, day, status, sku, quantity, Decimal(margin), quantity * 3 * Decimal(margin)


def edit_in_place(db, table):
    source = ppum_sql.Source(table, editable="tid > 0", label="item")
    return ppum_sql.sanitize(db.conn, source=source, in_place=True, **IN_PLACE[table])


def sanitize_by_policy(db, folder):
    db.close()
    code = run(cli, ["sanitize", "--db", db.url, "--policy", str(folder / "policy.toml")])
    db.conn = db.connect()
    assert code == 0


def _fill(db, folder):
    """Runs 1 and 2 are monthly releases, 3 and 4 are in place, and 5 hides a sequence."""
    columns = "order_id BIGINT, sold_on DATE, status TEXT, sku TEXT, quantity INTEGER"
    db.table("sales", f"{columns}, margin DECIMAL(6, 2), line_total DECIMAL(10, 2)", [])
    for month, extension in ((1, "parquet"), (2, "csv")):
        db.insert("sales", month_of_sales(month))
        sanitize_by_policy(db, folder)
        ppum_sql.export(db.conn, folder / f"{db.engine}-month{month}.{extension}")
    db.table("profits", "item TEXT, profit INTEGER", paper.PROFITS.items())
    for table in IN_PLACE:
        db.table(table, "tid BIGINT, item TEXT, qty INTEGER", paper.WITHOUT_E)
        edit_in_place(db, table)
    db.table("events", "sid INTEGER, pos INTEGER, item TEXT", paper.EVENTS)
    ppum_sql.sanitize_sequences(db.conn, [[("a",), ("b",)]], min_support=3)
    ppum_sql.export(db.conn, folder / f"{db.engine}-events.spmf", run_id=5)
    db.close()


def capture(folder):
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
        _fill(Database("duckdb", "shop.duckdb"), folder)
        (folder / "shop.duckdb.gz").write_bytes(gzip.compress(Path("shop.duckdb").read_bytes(), mtime=0))
    with postgres_server() as dsn:
        _fill(Database("postgres", dsn), folder)
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", dsn], text=True)
    statements = (line for line in dump.splitlines() if line and not line.startswith(("--", "\\", "SET ")))
    (folder / "shop.sql.gz").write_bytes(gzip.compress("\n".join(statements).encode(), mtime=0))


if __name__ == "__main__":
    capture(Path(sys.argv[1]).resolve())
