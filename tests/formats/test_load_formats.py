import gzip
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppum_sql
from ppum_sql import PpumError

SAMPLES = {
    "fimi": "1 3 7 \r\n\r\n2\t3\r\n",
    "spmf-utility": "# comment\n@ITEM=1=milk, 2%\n@ITEM=2=007\n1 2:10:4 6\n1 : 6 : 6\n",
    "spmf-sequence": "1 3 -1 2 -1 -2\n-2\n2 -1 3 -2\n",
    "spmf-utility-sequence": " 1[2] 3[4] -1 1[6] -1 -2  SUtility:12\n",
    "csv": 'tid,item,qty,day\n1,"a,b",2.5,2024-01-13\n2,007,1,2024-02-01\n',
}
TABLES = {
    "fimi": ([(1, 1, 1), (1, 3, 1), (1, 7, 1), (2, 2, 1), (2, 3, 1)], None),
    "spmf-utility": ([(1, "milk, 2%", 2), (1, "007", 1), (2, "milk, 2%", 3)], [("007", 6), ("milk, 2%", 2)]),
    "spmf-sequence": ([(1, 1, 1), (1, 1, 3), (1, 2, 2), (3, 1, 2), (3, 2, 3)], None),
    "spmf-utility-sequence": ([(1, 1, 1, 1), (1, 1, 3, 1), (1, 2, 1, 3)], [(1, 2), (3, 4)]),
}


def load(conn, content, name="in.txt", **options):
    Path(name).write_text(content, "utf-8", newline="")
    return ppum_sql.load(conn, name, **options)


@pytest.mark.parametrize("format", TABLES)
def test_each_text_format_is_recognised_gzipped_or_not(db, format):
    Path("packed").write_bytes(gzip.compress(SAMPLES[format].encode()))
    for result in (load(db.conn, SAMPLES[format]), ppum_sql.load(db.conn, "packed", replace=True)):
        assert (result.format, result.table) == (format, "events" if "sequence" in format else "transactions")
        profits = result.profits and db.rows("SELECT * FROM profits")
        assert (db.rows(f"SELECT * FROM {result.table}"), profits) == TABLES[format]


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        ("<10> 1 -1 <15> 2 -1 -2", [(1, 10, 1), (1, 15, 2)]),
        ("1 2:7:3 4:20", [(1, 1, 1, 20), (1, 2, 1, 20)]),
        ("tea -1 jam -1 -2", [(1, 1, "tea"), (1, 2, "jam")]),
    ],
)
def test_spmf_lines_with_times_periods_or_words(db, line, rows):
    assert db.rows(f"SELECT * FROM {load(db.conn, line).table}") == rows


def test_decimal_negative_and_zero_utilities_are_mined_as_written(duck):
    result = load(duck.conn, "1 2 3:7.5:10.5 -3 0\n1 2:3.75:1.25 2.5\n")
    assert [finding.code for finding in result.findings] == ["row_profits"]
    found = ppum_sql.mine(duck.conn, 10, source=ppum_sql.Source(profits=None))
    assert {p.items: p.utility for p in found} == {(1,): Decimal("11.75"), (1, 2): 11.25, (1, 3): 10.5}


def test_a_wrong_total_is_a_warning(duck):
    (finding,) = load(duck.conn, "1 2:5:2 3\n1 2:9:2 3\n").findings
    assert (finding.code, finding.count) == ("wrong_total", 1)
    assert "line 2" in finding.message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 2\n3 4\n5 x\n", "Line 3 .* not in the format fimi"),
        ("1 2:5:2 3\n1 2:2:2\n", "Line 2 .* 2 items but 1 utilities"),
        ("1 -1 2 -1 -2\n1 -1 2\n", "Line 2 .* not in the format spmf-sequence"),
        ("<2> 1 -1 -2\n<2> 1 -1 <2> 2 -1 -2\n", "Line 2 .* do not go up"),
        ("1 2:5:2 3:7\n1 2:5:2 3\n", "Line 2 .* lacks a period"),
        ("@ITEM=1=a\n1 2\n", "Line 2 .* item 2, which no @ITEM line names"),
        ("@ITEM=1=a\n@ITEM=2=a\n1 2\n", "2 items the name 'a'"),
        ("@ITEM=1=a\n@ITEM=1=b\n1\n", "Line 2 .* renames"),
    ],
)
def test_a_malformed_line_is_named(duck, content, message):
    with pytest.raises(PpumError, match=message):
        load(duck.conn, content)
    assert duck.tables() == []


def test_the_profits_table_is_not_replaced_unasked(shop):
    with pytest.raises(PpumError, match="'profits' exists"):
        load(shop.conn, SAMPLES["spmf-utility"], table="other")
    assert load(shop.conn, SAMPLES["spmf-utility"], table="other", profits="margins").profits == "margins"


def test_generated_values_are_seeded_and_shaped_as_in_the_paper(duck, pg):
    content = "".join(f"{n} {n + 2000}\n" for n in range(2000))

    def generated(db, seed):
        load(db.conn, content, generate=True, seed=seed, replace=True)
        return db.rows("SELECT qty FROM transactions"), db.rows("SELECT profit FROM profits")

    quantities, profits = generated(duck, 1)
    assert generated(pg, 1) == (quantities, profits) != generated(duck, 2)
    assert set(quantities) == set(profits) == {(n,) for n in range(1, 11)}
    assert sum(q for (q,) in quantities) / 4000 == pytest.approx(5.5, abs=0.15)
    assert profits.count((1,)) / 4000 == pytest.approx(0.161, abs=0.02)  # Φ((ln 1.5 − 1) / 0.6)
    assert profits.count((2,)) / 4000 == pytest.approx(0.284, abs=0.02)


def test_generating_keeps_a_files_own_quantities(duck):
    load(duck.conn, "tid,sku,qty\n1,a,70\n", "in.csv", generate=True, item="SKU")
    assert duck.rows("SELECT qty, item FROM transactions JOIN profits ON sku = item") == [(70, "a")]


def test_parquet_keeps_its_types(db):
    row = (
        2**40,
        "007",
        "",
        Decimal("0.001"),
        0.1,
        True,
        date(2024, 1, 2),
        datetime(2024, 1, 2, tzinfo=UTC),
        b"\0\xff",
    )
    path = Path("day=1", "a[1].parquet")
    path.parent.mkdir()
    pq.write_table(pa.table({f"c{n}": [value, None] for n, value in enumerate(row)}), path)
    Path("packed.gz").write_bytes(gzip.compress(path.read_bytes()))
    for file in (path, "packed.gz"):
        ppum_sql.load(db.conn, file, replace=True)
        assert db.rows("SELECT * FROM transactions") == [row, (None,) * len(row)]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(PpumError, match="cannot be read as parquet"):
        ppum_sql.load(db.conn, path, "broken")


PIECES = [
    *',;"\n\r\t :[]-.019e@=#\0\xa0é',
    "-1",
    "-2",
    "9" * 30,
    "1e+999",
    "n/a",
    "31/02/2024",
    '@ITEM=1="\\ud800"\n',
]


@st.composite
def damaged(draw, samples, pieces):
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(["", *pieces])) + text[at + draw(st.integers(0, 3)) :]
    return text


@settings(max_examples=25)
@given(damaged([*SAMPLES.values(), SAMPLES["csv"]], PIECES))
def test_a_damaged_file_loads_or_raises_our_error(content):
    with duckdb.connect() as conn:
        rows = 0
        with suppress(PpumError):
            rows = load(conn, content, table="t").rows
        assert rows == (conn.table("t").shape[0] if conn.execute("SHOW TABLES").fetchall() else 0)
