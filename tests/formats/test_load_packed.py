"""Workbooks, zip archives and folders of Parquet parts."""

from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ppum_sql
from ppum_sql import PpumError
from ppum_sql.formats import detect, workbook

TABLE = [["tid", "item"], [1, "tea"], [1, "jam"]]
ROWS = [(1, "tea"), (1, "jam")]


def book(edit=lambda sheet: None, **sheets):
    made = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(sheet)
    made.save("in.xlsx")
    return "in.xlsx"


def zipped(**files):
    with ZipFile("in.csv.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return "in.csv.zip"


def part(name, **columns):
    Path("sales", name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), Path("sales", name))


def loaded(path, conn=None, **options):
    conn = conn or duckdb.connect()
    ppum_sql.load(conn, path, "t", **options)
    return conn.execute("SELECT * FROM t").fetchall()


def test_a_workbook_loads_as_its_cells_read(db):
    rows = [
        ["Sales in March"],
        [],
        [None, "tid", "item", "EAN", "qty", "price", "day", "at", "clock"],
        [None, 1, "007", 5012345678900, "2", 0.1 + 0.2, date(2024, 3, 1), datetime(2024, 3, 1), time(9, 5)],
        [],
        [None, 2, 7, 5012345678901, 3, 1.234, date(2024, 3, 2), datetime(2024, 3, 2, 8, 26), time(10)],
    ]
    assert loaded(book(sales=rows), db.conn) == [
        (1, "007", 5012345678900, 2, Decimal("0.3"), date(2024, 3, 1), datetime(2024, 3, 1), time(9, 5)),
        (2, "7", 5012345678901, 3, Decimal("1.234"), date(2024, 3, 2), datetime(2024, 3, 2, 8, 26), time(10)),
    ]


def test_several_sheets_need_a_choice_unless_they_are_hidden(duck, ppum):
    with pytest.raises(PpumError, match=r"'notes', 'sales'.*sheet"):
        loaded(book(notes=[["Read me"]], sales=TABLE))
    with pytest.raises(PpumError, match=r"no sheet 'sale'.*'sales'"):
        loaded("in.xlsx", sheet="sale")
    assert ppum("load", "in.xlsx", "--sheet", "Sales", "--json", db=duck).json["rows"] == 2
    assert (
        loaded(book(lambda sheet: setattr(sheet, "sheet_state", "hidden"), sales=TABLE, notes=[["a"]]))
        == ROWS
    )


def test_a_formula_counts_by_its_saved_result():
    with pytest.raises(PpumError, match=r"A3 .* not saved"):
        loaded(book(sales=[*TABLE[:2], ["=A2", "jam"]]))
    with ZipFile("in.xlsx") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    saved = {
        name: xml.replace(b"<v />", b"<v>1</v>").replace(b"<v></v>", b"<v>1</v>")
        for name, xml in files.items()
    }
    assert loaded(zipped(**saved)) == ROWS


def test_a_merged_key_is_that_of_each_of_its_rows():
    assert loaded(book(lambda sheet: sheet.merge_cells("A3:A4"), sales=[[], *TABLE, [2, "rye"]])) == [
        *ROWS,
        (2, "rye"),
    ]


def test_a_sheets_numbers_are_never_read_by_the_decimal_mark_of_its_text():
    path = book(sales=[["a", "b"], [1.234, "2,50"]])
    with pytest.raises(PpumError, match="decimal"):
        loaded(path)
    assert loaded(path, decimal=",") == [(Decimal("1.234"), Decimal("2.5"))]


def test_a_sheet_may_hold_baskets():
    assert loaded(book(sales=[["tea", "jam"], ["jam"]])) == [(1, "tea", 1), (1, "jam", 1), (2, "jam", 1)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: book(sales=[*TABLE, [2, 1.2345678901234568e18]]), "Line 4 .* rounded number"),
        (
            lambda: book(lambda sheet: sheet.cell(1_000_000, 16_000, "x"), sales=TABLE),
            "1,000,000 rows by 16,000",
        ),
        (lambda: book(sales=[]), "is empty"),
        (lambda: zipped(**{"xl/workbook.xml": "<"}), "cannot be read as a workbook"),
        (lambda: zipped(a="a,b\n1,2\n", b="a,b\n1,2\n"), "2 files, not of one: 'a', 'b'"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_is_named(make, message):
    with pytest.raises(PpumError, match=message):
        loaded(make())


def test_what_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(detect, "MAX_UNZIPPED", 100)
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 100)
    for path in (book(sales=TABLE), zipped(a="a,b\n" * 26)):
        with pytest.raises(PpumError, match="unpacks to over"):
            loaded(path)


def test_a_zipped_file(db):
    path = zipped(**{"../out/sales.csv": "tid,item\n1,tea\n1,jam\n", "__MACOSX/._sales.csv": "x", "out/": ""})
    assert loaded(path, db.conn) == ROWS
    Path(path).write_bytes(Path(path).read_bytes().replace(b"jam", b"ham"))
    with pytest.raises(PpumError, match="CRC"):
        loaded(path, db.conn, replace=True)
    assert db.rows("SELECT * FROM t") == ROWS


def test_a_headerless_file_named_dat(db):
    Path("in.dat").write_text("1,tea\n1,jam\n")
    assert loaded("in.dat", db.conn, columns=["tid", "item"]) == ROWS
    Path("in.dat").write_text("1\t10\n1\t11\n")
    assert loaded("in.dat", columns=["tid", "item"]) == [(1, 10), (1, 11)]


def test_a_folder_of_parts_with_partitions(db):
    part("shop=007/month=10/part-0.parquet", item=["rye"], tid=pa.array([3], pa.int16()), note=[None])
    part("shop=007/month=2/part-0.parquet", tid=[1], item=["tea"], note=["x"])
    part("shop=a%2Fb/month=__HIVE_DEFAULT_PARTITION__/000000_0", tid=[4], item=["jam"])
    part("_temporary/part-0.parquet", tid=[9])
    Path("sales/_SUCCESS").touch()
    result = ppum_sql.load(db.conn, "sales")
    assert [finding.code for finding in result.findings] == ["uneven_parts"]
    assert db.rows("SELECT tid, item, note, shop, month FROM transactions") == [
        (1, "tea", "x", "007", 2),
        (3, "rye", None, "007", 10),
        (4, "jam", None, "a/b", None),
    ]


def test_parts_of_unlike_precision_lose_no_digit():
    part("a.parquet", price=[Decimal("12345.5")])
    part("b.parquet", price=[Decimal("0.001")])
    assert loaded("sales") == [(Decimal("12345.5"),), (Decimal("0.001"),)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda: part("b.parquet", tid=[2], item=[7]),
            "'item' is VARCHAR in 'a.parquet' but BIGINT in 'b.parquet'",
        ),
        (lambda: part("b.parquet", item=["tea"], profit=[7]), "different columns"),
        (lambda: Path("sales/b.csv").write_text("tid,item\n"), "'b.csv' .* not a Parquet file"),
        (lambda: Path("sales/b.parquet").write_bytes(b"PAR1 cut short"), "cannot be read"),
        (lambda: Path("sales/_delta_log").mkdir(), "rows that were deleted"),
        (lambda: Path("sales/a.parquet").unlink(), "no Parquet files"),
    ],
    ids=range(6),
)
def test_a_folder_that_is_not_one_table_is_refused(spoil, message):
    part("a.parquet", tid=[1], item=["tea"])
    spoil()
    with pytest.raises(PpumError, match=message):
        loaded("sales")
