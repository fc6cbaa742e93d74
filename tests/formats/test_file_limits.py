"""Values at the edge of a type, files past the stated limits, and disks without room."""

import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ppum_sql
from ppum_sql import PpumError, SequenceSource, Source
from ppum_sql.formats.files import MAX_LINE
from tests import paper
from tests.formats.test_export import NAMES, hide
from tests.formats.test_load_csv import loaded

LONG = "1" + "0" * 37 + "1"


def exported(db, columns):
    """Each kept column's value, as the Parquet export prints it. Every format must verify."""
    db.shop(paper.WITHOUT_E, paper.PROFITS)
    for n, (type, value, _) in enumerate(columns):
        db.run(f"ALTER TABLE transactions ADD x{n} {type}; UPDATE transactions SET x{n} = '{value}'")
    hide(db, source=Source(keep=[f"x{n}" for n in range(len(columns))]))
    for name in NAMES:
        ppum_sql.export(db.conn, name)
    assert ppum_sql.verify(db.conn, file="r.parquet")
    with duckdb.connect() as conn:
        conn.execute("SET TimeZone = 'UTC'")
        return list(conn.execute("SELECT CAST(COLUMNS('^x') AS TEXT) FROM 'r.parquet'").fetchone())


def test_postgresql_values_beyond_duckdbs_types_are_exported_faithfully(pg):
    columns = [
        ("timestamptz", "infinity", "infinity"),
        ("timestamptz", "0044-03-15 10:00:00+00 BC", "0044-03-15 (BC) 10:00:00+00"),
        ("timestamp", "0044-03-15 10:00:00 BC", "0044-03-15 (BC) 10:00:00"),
        ("timestamp", "294276-01-01", "294276-01-01 00:00:00"),
        ("date", "0044-03-15 BC", "0044-03-15 (BC)"),
        ("date", "-infinity", "-infinity"),
        ("numeric(10,2)", "NaN", "nan"),
        ("numeric(10,2)", "1.50", "1.50"),
        ("numeric", LONG, LONG),
        ("numeric(60,50)", f"0.{LONG}", f"0.{LONG}"),
        ("interval", "-1 days +02:00:00.000001", "-1 day 02:00:00.000001"),
    ]
    assert exported(pg, columns) == [printed for _, _, printed in columns]


def test_duckdb_values_beyond_parquets_types_are_exported_faithfully(duck):
    columns = [
        ("TIMESTAMPTZ", "infinity"),
        ("HUGEINT", LONG),
        ("HUGEINT[]", f"[{LONG}]"),
        ("INTERVAL", "-00:00:00.000001"),
        ("INTERVAL", "100:00:00"),
        ("TIMETZ", "10:00:00+02"),
        ("TIMESTAMP_NS", "2024-01-01 00:00:00.000000001"),
        ("TEXT", "x" * 2_100_000),
    ]
    assert exported(duck, [(*column, None) for column in columns]) == [value for _, value in columns]


def test_a_release_that_no_file_could_hold_is_refused_before_it_is_written(pg):
    rows = [(1, int(LONG), "a", "x", "y"), (1, 9, "b", "x", "y")]
    pg.table("events", 'sid INTEGER, pos NUMERIC, item TEXT, note TEXT, "Note" TEXT', rows)
    source = SequenceSource(keep=["note", "Note"])
    with pytest.raises(PpumError, match=r"differ only in case") as error:
        ppum_sql.sanitize_sequences(pg.conn, [[("b",), ("a",)]], source=source, min_support=1)
    assert (error.value.code, pg.tables()) == ("not_exportable", [("public", "events")])


def test_positions_of_39_digits_keep_their_order_in_every_format(pg):
    pg.table("events", "sid INTEGER, pos NUMERIC, item TEXT", [(1, int(LONG), "a"), (1, "9.5", "b")])
    result = ppum_sql.sanitize_sequences(pg.conn, [[("a",), ("b",)]], min_support=1, cover=0)
    for name in NAMES:
        assert ppum_sql.export(pg.conn, name).sensitive == result.sensitive


def test_verify_keeps_the_limits_on_columns_and_lines(duck):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    hide(duck)
    Path("wide.csv").write_text(",".join(f"c{n}" for n in range(1001)) + "\n")
    pq.write_table(pa.table({f"c{n}": [1] for n in range(1001)}), "wide.parquet")
    Path("long.csv").write_text(f"tid,item,qty\n1,{'x' * MAX_LINE},1\n")
    for name, limit in [("wide.csv", "1,000"), ("wide.parquet", "1,000"), ("long.csv", f"{MAX_LINE:,}")]:
        (finding,) = ppum_sql.verify(duck.conn, file=name).findings
        assert (finding.code, f"over {limit}" in finding.message) == ("bad_file", True)
    with pytest.raises(PpumError, match="over 1,000 columns"):
        ppum_sql.load(duck.conn, "wide.parquet", "t")


def test_a_line_loads_up_to_the_limit_and_no_further():
    assert loaded(f'a,b\n1,"{"x" * 200_000}"\n')[0] == [(1, "x" * 200_000)]
    with pytest.raises(PpumError, match=f"Line 3 .* over {MAX_LINE:,}"):
        loaded(f"a,b\n1,y\n2,{'x' * 17_000_000}\n")


WITHOUT_ROOM = """
import gzip, os, resource, duckdb, ppum_sql
from ppum_sql.backends import scratch

conn = duckdb.connect()
conn.execute("CREATE TABLE transactions AS SELECT range AS tid, range AS item, 1 AS qty,"
             " 1 AS profit, md5(range::TEXT) AS note FROM range(5000)")
ppum_sql.sanitize(conn, [(0,)], 1, source=ppum_sql.Source(profits=None, keep=["note", "profit"]), cover=0,
                  strategy="hhuif")
conn.execute("COPY transactions TO 'p.parquet'")
open("p.gz", "wb").write(gzip.compress(open("p.parquet", "rb").read()))
resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

def show(action, *arguments):
    try:
        action(conn, *arguments)
    except ppum_sql.PpumError as error:
        print(error.code, error.cause)

for name in ("r.parquet", "r.csv", "r.spmf", "r.duckdb"):
    show(ppum_sql.export, name)
show(ppum_sql.load, "p.gz", "t")
scratch._MEMORY_LIMIT = "16MB"
with scratch.scratch() as work:
    show(lambda _: work.all(work.sql("tables.create", table=scratch.Sql(("t",)),
                                     query=scratch.Sql(("SELECT md5(range::TEXT) FROM range(2000000)",)))))
"""


def test_a_disk_without_room_is_named_as_the_cause():
    ran = subprocess.run([sys.executable, "-c", WITHOUT_ROOM], capture_output=True, text=True, check=True)
    assert ran.stdout.splitlines() == [
        *(f"cannot_write {name!r} cannot be written: File too large." for name in NAMES),
        *["cannot_write Temporary files cannot be written: File too large."] * 2,
    ]
    assert sorted(os.listdir()) == ["p.gz", "p.parquet"]
