"""Loading neither merges distinct keys or times, nor splits equal ones, without saying so."""

from datetime import UTC, datetime, time
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ppum_sql
from ppum_sql import PpumError
from ppum_sql.source import catalog
from tests.database import IS_DUCKDB_1
from tests.formats.test_load_csv import column, loaded

NANOSECONDS = [1_700_000_000_000_000_001, 1_700_000_000_000_000_002]


def parquet(conn, values, name="x", write=None, **options):
    pq.write_table(pa.table({name: values}), "in.parquet", **(write or {}))
    ppum_sql.load(conn, "in.parquet", "t", **options)
    return [text for (text,) in conn.execute(f"SELECT CAST({name} AS TEXT) FROM t").fetchall()]


@pytest.mark.parametrize(
    "spelling",
    [
        "31/Jan/2024:23:59:07 +0000",
        "[01/Feb/2024:01:59:07 +0200]",
        "2024-02-01 01:59:07 +0200",
        "2024-01-31 18:29:07.000 -05:30",
        "2024-01-31 23:59:07 UTC",
        "2024-01-31 23:59:07.000000000 +0000 UTC",
        "2024-02-01 00:59:07,000 CET",
        "2024-02-01T00:59:07+01:00[Europe/Paris]",
        "20240131T235907Z",
        "Wed, 31 Jan 2024 23:59:07 GMT",
        "Wed Jan 31 15:59:07 PST 2024",
        "Wed Jan 31 23:59:07 +0000 2024",
        "Thu Feb 01 2024 00:59:07 GMT+0100 (Central European Standard Time)",
        "1/31/2024, 6:59:07 PM EST",
    ],
)
def test_a_time_with_a_zone_loads_as_that_instant(spelling):
    assert column(spelling) == ([datetime(2024, 1, 31, 23, 59, 7, tzinfo=UTC)], [])


def test_times_across_a_change_of_offset_sort_by_time(db):
    loaded("pos,item\n2024-10-27 02:50:00 +0200,a\n2024-10-27 02:10:00 +0100,b\n", db.conn)
    assert db.rows("SELECT item FROM t ORDER BY pos") == [("a",), ("b",)]


def test_times_without_a_zone_keep_every_part():
    assert column("2024-01-31 23:59:07,25")[0] == [datetime(2024, 1, 31, 23, 59, 7, 250_000)]
    assert column("Wed Jan  3 23:59:07 2024")[0] == [datetime(2024, 1, 3, 23, 59, 7)]
    assert column("9:05:00", "10:00:00")[0] == [time(9, 5), time(10)]
    assert column("31.01.24 08.26", date_format="%d.%m.%y %H.%M")[0] == [datetime(2024, 1, 31, 8, 26)]


@pytest.mark.parametrize(
    "values",
    [
        ["2024-01-31 10:00:00 IST"],
        ["2024-01-31 10:00:00 +0200", "2024-01-31 10:00:00"],
        ["2024-01-31 10:00:00.123456789 UTC"],
    ],
)
def test_a_time_that_cannot_be_read_exactly_stays_text_with_a_warning(values):
    assert column(*values) == (values, ["not_a_date"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EAN", "5.01235E+12"),
        ("GTIN", "5,01235E+12"),
        ("Artikel", "5.01235E+12"),
        ("item", "5E+12"),
        ("sku", "1.23E+08"),
        ("order_id", "1.2345678901234568e+17"),
        ("order_id", "9007199254740992.0"),
    ],
)
def test_a_key_that_was_saved_as_a_rounded_number_is_refused(name, value):
    with pytest.raises(PpumError, match=f"Line 3 .*{name}.*rounded number") as error:
        column("96385074", value, name=name)
    assert error.value.code == "rounded_key"
    assert column("96385074", value, name=name, text=name) == (["96385074", value], ["rounded_key"])


def test_a_rounded_key_is_refused_on_append_and_in_parquet(db):
    loaded("n,ean\n1,0501\n", db.conn)
    with pytest.raises(PpumError, match="rounded number"):
        loaded("n,ean\n1,5.01235E+12\n", db.conn, append=True)
    for values in (["5.01235E+12"], [2.0**53], pa.array([2.0**24], pa.float32())):
        with pytest.raises(PpumError, match="rounded number"):
            parquet(db.conn, values, "ean", replace=True)


def test_large_measurements_are_not_taken_for_keys():
    assert column("2.5", "1.5E+12") == ([Decimal("2.5"), 15 * 10**11], [])


@pytest.mark.parametrize(
    ("name", "values", "codes"),
    [
        ("card_no", ["4929123456781230", "4929123456785670"], ["rounded_key"]),
        ("card_no", ["4929123456781230", "4929123456785671"], []),
        ("tid", ["99999", "1e+05"], ["odd_key"]),
        ("x", ["1234567890123456.10", "1234567890123456.1"], ["spellings_merged"]),
        ("x", ["1234567890123456.11", "1234567890123456.12"], []),
    ],
)
def test_keys_that_may_have_merged_or_split_are_reported(name, values, codes):
    assert column(*values, name=name)[1] == codes


def test_invisible_characters_do_not_split_a_key():
    assert column("tea", "tea\u200b", "\ufefftea", name="item") == (["tea"] * 3, ["text_normalised"])
    assert loaded("\ufefftid,item\n1,a\n\ufefftid,item\n1,b\n")[0] == [(1, "a"), (1, "b")]


def test_padded_spmf_ids_are_a_warning():
    Path("in.dat").write_text("7 8\n007 8\n")
    assert "odd_key" in [finding.code for finding in ppum_sql.load(duckdb.connect(), "in.dat").findings]


@pytest.mark.parametrize(
    ("type", "write"),
    [
        (pa.timestamp("ns"), None),
        (pa.timestamp("ns", "UTC"), None),
        (pa.timestamp("ns"), {"use_deprecated_int96_timestamps": True}),
    ],
)
def test_nanoseconds_are_kept_or_refused(duck, pg, type, write):
    values = pa.array(NANOSECONDS, type)
    if IS_DUCKDB_1 and (write or type.tz):
        with pytest.raises(PpumError, match="Upgrade DuckDB"):
            parquet(duck.conn, values, write=write)
        far = [datetime(9999, 12, 31), None]
        assert parquet(duck.conn, pa.array(far, pa.timestamp("us")), write=write) == [
            "9999-12-31 00:00:00",
            None,
        ]
        return
    assert len(set(parquet(duck.conn, values, write=write))) == 2
    with pytest.raises(PpumError, match=r"cannot hold the file's .*\.000000001"):
        parquet(pg.conn, values, write=write)
    assert len(set(parquet(pg.conn, values, write=write, text="x"))) == 2
    parquet(pg.conn, pa.array([1000], type), write=write, replace=True)
    assert pg.value("SELECT x FROM t").microsecond == 1


def test_a_decimal_that_would_become_a_float_is_refused(duck):
    with pytest.raises(PpumError, match="over 38 digits"):
        parquet(duck.conn, pa.array([10**45 + 1], pa.decimal256(50, 0)))


@pytest.mark.parametrize(
    ("type", "fits", "rounds"),
    [
        ("REAL", "2.55", "16777217"),
        ("DOUBLE PRECISION", "0.1", "9007199254740993"),
        ("TIMESTAMP(0)", "2024-01-31 10:00:00", "2024-01-31 10:00:00.4"),
        ("TIMESTAMP", "2024-01-31 10:00:00.123456", "2024-01-31 10:00:00.1234567"),
        ("TIME", "10:00:00", "2024-01-31 10:00:00"),
    ],
)
def test_append_rounds_neither_floats_nor_times(db, type, fits, rounds):
    db.table("t", f"n INTEGER, x {type}", [])
    loaded(f"n,x\n1,{fits}\n", db.conn, append=True)
    with pytest.raises(PpumError, match=f"cannot hold the file's '{rounds}'"):
        loaded(f"n,x\n1,{rounds}\n", db.conn, append=True)
    assert db.rows("SELECT CAST(x AS TEXT) FROM t") == [(fits,)]


def test_infinite_and_ancient_times_load_from_parquet(db):
    duckdb.sql(
        "COPY (SELECT CAST(x AS TIMESTAMPTZ) AS x FROM (VALUES ('infinity'), ('0044-03-15 (BC) 12:00:00+00'))"
        " AS v (x)) TO 'in.parquet'"
    )
    ppum_sql.load(db.conn, "in.parquet", "t")
    assert db.rows("SELECT isfinite(x), x < '0001-01-01' FROM t") == [(False, False), (True, True)]


def test_a_table_that_the_lookup_misses_is_not_dropped(db, monkeypatch):
    db.table("t", "kept INTEGER", [(7,)])
    monkeypatch.setattr(catalog, "find_relation", lambda db, name: None)
    monkeypatch.setattr(catalog, "existing", lambda db, target: None)
    for options in ({}, {"append": True}):
        with pytest.raises(PpumError, match="already exists"):
            loaded("a,b\n1,2\n", db.conn, **options)
    assert db.rows("SELECT * FROM t") == [(7,)]
