import gzip
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import ppum_sql
from ppum_sql import PpumError
from ppum_sql.formats import files

CLEAN = """tid,item,qty,price,day
1,007,2,2.55,2024-01-13
1,"milk, 2% 1l",1200,1234.50,2024-01-13
2,7,-3,0.001,2024-02-01
3,Café crème,1,12.75,2024-03-25
"""
ROWS = [
    (1, "007", 2, Decimal("2.55"), date(2024, 1, 13)),
    (1, "milk, 2% 1l", 1200, Decimal("1234.5"), date(2024, 1, 13)),
    (2, "7", -3, Decimal("0.001"), date(2024, 2, 1)),
    (3, "Café crème", 1, Decimal("12.75"), date(2024, 3, 25)),
]
HEADER, BODY = CLEAN.split("\n", 1)


def separated(mark):
    return CLEAN.replace(",", mark).replace(f"milk{mark}", "milk,")


def dated(*days):
    return CLEAN.replace("2024-01-13", days[0]).replace("2024-02-01", days[1]).replace("2024-03-25", days[2])


def loaded(content, conn=None, **options):
    conn = conn or duckdb.connect()
    Path("in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    result = ppum_sql.load(conn, "in.csv", "t", **options)
    return conn.execute("SELECT * FROM t").fetchall(), result


def column(*values, name="x", **options):
    rows, result = loaded(f"n\t{name}\n" + "".join(f"1\t{value}\n" for value in values), **options)
    return [value for _, value in rows], [finding.code for finding in result.findings]


def test_codes_keep_their_zeros_and_prices_stay_exact(db):
    rows, result = loaded(CLEAN, db.conn)
    assert rows == ROWS
    assert (result.rows, result.format, result.findings, result.committed) == (4, "csv", [], True)


VARIANTS = {
    "gzipped": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("01\n", "01\r").rstrip(),
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "spaces after separators": separated(", "),
    "decimal commas": separated(";").replace(".", ",").replace("1200", "1.200").replace("1234", "1 234"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("1234.50", '"1,234.50"'),
    "exponents": CLEAN.replace("0.001", "1e-3").replace("1234.50", "1.2345E+03"),
    "accounting minus": CLEAN.replace("-3", "(3)"),
    "blank rows": f"\n{HEADER}\n   \n,,,,\n{BODY}\n\n",
    "title": "Sales, 2024\nExported by,shop,,,\n\n" + CLEAN,
    "sep line": "sep=;\n" + separated(";"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("2,7,", f"{HEADER}\n2,7,"),
    "separate accents": CLEAN.replace("é c", "e\u0301\xa0c"),
    "day first": dated("13/01/2024", "01/02/2024", "25/03/2024"),
    "month first": dated("1/13/2024", "2/1/2024", "3/25/2024"),
    "month names": dated("13 Jan 2024", "1 Feb 2024", "25 Mar 2024"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_rows(name):
    assert loaded(VARIANTS[name])[0] == ROWS


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (BODY, "Line 1 .* holds numbers.*`columns", {"columns": HEADER.split(",")}),
        ("a,b,c,d,e\n" + CLEAN, "Line 2 .* second header.*`skip", {"skip": 1}),
        (CLEAN.encode("cp1252"), "not utf-8 text.*`encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not utf-8 text", {"encoding": "utf-16"}),
        (separated(":"), "`delimiter", {"delimiter": ":"}),
        (CLEAN + "4,x,1\n", "Line 6 .* 3 of 5 fields", None),
        (CLEAN.replace('"', ""), "Line 3 .* 6 fields, but the header has 5", None),
        (CLEAN + '4,x,1,1,"open\n5,y,1,1,z\n', "Line 6 .* unclosed quote", None),
        (CLEAN.replace("day", "QTY"), "names the column 'qty' 2 times", None),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read", None),
        (CLEAN + "4,x\0,1,1,\n", "Line 6 .* NUL", None),
        (b"PK\x03\x04....", "spreadsheet", None),
        (HEADER, "no data rows", None),
        ("", "is empty", None),
    ],
    ids=range(14),
)
def test_a_file_that_cannot_be_read_for_sure_names_the_cause(content, message, options):
    with pytest.raises(PpumError, match=message):
        loaded(content)
    if options:
        assert loaded(content, **options)[0] == ROWS


def test_ambiguous_numbers_and_dates_need_an_option():
    with pytest.raises(PpumError, match=r"Line 3 .* 1,200 .*`decimal"):
        column("5", "1,200")
    with pytest.raises(PpumError, match="`decimal"):
        loaded("a;b\n1;1.200\n")
    assert column("5", "1,200", decimal=".")[0] == [5, 1200]
    assert column("5", "1,200", decimal=",")[0] == [5, Decimal("1.2")]
    with pytest.raises(PpumError, match=r"01/02/2024.*`date_format"):
        column("01/02/2024")
    assert column("01/02/2024 8:26", date_format="%m/%d/%Y")[0] == [datetime(2024, 1, 2, 8, 26)]
    assert column("01/02/2024", text="X")[0] == ["01/02/2024"]


@pytest.mark.parametrize(
    ("name", "values", "expected", "codes"),
    [
        ("x", ["007", "7"], ["007", "7"], []),
        ("x", ["+4412345678", "5"], ["+4412345678", "5"], []),
        ("x", ["12E3", "12000"], ["12E3", "12000"], ["not_a_number"]),
        ("StockCode", ["1.10", "1.1"], ["1.10", "1.1"], []),
        ("CustomerID", ["17850.0", ""], [17850, None], []),
        ("tid", ["1", "NULL", "2"], ["1", "NULL", "2"], ["odd_key"]),
        ("tid", ["1", "1.0"], ["1", "1.0"], ["odd_key"]),
        ("price per item", ["1.5", "2"], [Decimal("1.5"), 2], []),
        ("x", ["1.10", "1.1"], [Decimal("1.1")] * 2, ["spellings_merged"]),
        ("x", ["9" * 25], [10**25 - 1], []),
        ("x", ["0.30000000000000004", "2.5"], [0.30000000000000004, 2.5], []),
        ("x", ["0.1234567890123456789"], [Decimal("0.1234567890123456789")], []),
        ("x", ["2.5", "n/a"], [Decimal("2.5"), None], ["read_as_null"]),
        ("x", ["2.5", "3", "#DIV/0!"], ["2.5", "3", "#DIV/0!"], ["not_a_number"]),
        ("x", ["$2.50"], ["$2.50"], ["not_a_number"]),
        ("x", ["None", "NA", "tea"], ["None", "NA", "tea"], []),
        ("x", ["2024-02-30", "2024-02-01"], ["2024-02-30", "2024-02-01"], ["not_a_date"]),
        ("x", ["2024-03-01T10:00:00+02:00"], [datetime(2024, 3, 1, 8, tzinfo=UTC)], []),
    ],
)
def test_no_value_changes_its_meaning_unannounced(name, values, expected, codes):
    assert column(*values, name=name) == (expected, codes)


def test_two_decimal_marks_in_one_file_are_a_warning():
    assert [finding.code for finding in loaded("a;b\n1,5;2.5\n")[1].findings] == ["mixed_decimals"]


def test_the_last_row_has_a_say_in_the_type():
    assert column(*range(1, 30_000), "007", name="item")[0][-2:] == ["29999", "007"]


def test_a_quoted_line_break_may_cross_a_block(monkeypatch):
    monkeypatch.setattr(files.text_blocks, "__defaults__", (7,))
    content = 'n,x\n1,"a\n\nb"\n2,plain\n3,"c\nd"\n'
    assert loaded(content)[0] == [(1, "a\n\nb"), (2, "plain"), (3, "c\nd")]
    with pytest.raises(PpumError, match="Line 8 "):
        loaded(content + "4\n")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('5" nails\n\nn,x,y\n1,"a, b",c\n2,d,e\n', {}),
        ('n, x, y\n1,   "a, b",\tc\xa0\n2,   d,      e\n', {}),
        ('n  x      y\n1  "a, b" c\n 2 d      e\n', {"delimiter": " "}),
        ('n,x,y,\n1,"a, b",c\n2,d,e' + ", " * 30 + "\n", {"delimiter": ","}),
    ],
)
def test_titles_alignment_and_spare_separators_lose_no_row(content, options):
    assert loaded(content, **options)[0] == [(1, "a, b", "c"), (2, "d", "e")]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ('4,"open', "unclosed"),
        ('"4,open', "unclosed"),
        ('4,"a"b', "stray"),
        ("4", "1 of 2 fields"),
        ("4,5,,,,,,,,6", "10 fields"),
    ],
)
def test_a_faults_line_counts_blank_lines_and_quoted_breaks(fault, message):
    with pytest.raises(PpumError, match=f"Line 3,008 .*{message}"):
        loaded('\nn,x\n\n1,"a\n\nb"\n\n' + "2,c\n" * 3000 + f"{fault}\n5,d\n")


def test_a_quote_that_stays_open_for_longer_than_any_line_loses_no_row_silently():
    with pytest.raises(PpumError, match=r"Line 3 .*unclosed"):
        loaded('a,b\n1,2\n3,"x\n' + f"4,{'y' * 2**20}\n" * 80)


def test_oversized_input_is_refused():
    with pytest.raises(PpumError, match="over 1,000 columns"):
        loaded(("a," * 1001 + "\n") * 2, skip=0)
    with pytest.raises(PpumError, match=r"Line 2 .* characters"):
        loaded(gzip.compress(b"a,b\n" + b"x" * 2 * files.MAX_LINE, 1))


def test_an_existing_table_is_kept_unless_told_and_a_failure_loses_nothing(db):
    loaded(CLEAN, db.conn)
    with pytest.raises(PpumError, match="`replace"):
        loaded(CLEAN, db.conn)
    for content in (CLEAN + "4,x\n", HEADER):
        with pytest.raises(PpumError):
            loaded(content, db.conn, replace=True)
    assert db.rows("SELECT * FROM t") == ROWS
    assert loaded("a,b\n1,2\n", db.conn, replace=True)[0] == [(1, 2)]


def test_append_matches_columns_by_name_and_never_rounds(db):
    loaded(CLEAN, db.conn, append=True)
    rows, _ = loaded("ITEM,tid,qty,price,day\n42,4,1.0,2,2024-04-01\n", db.conn, append=True)
    assert rows == [*ROWS, (4, "42", 1, 2, date(2024, 4, 1))]
    for line, message in [("5,a,1,0.0001,", "0.0001"), ("5,a,1.5,1,", "1.5"), ("05,a,1,1,", "05")]:
        with pytest.raises(PpumError, match=f"cannot hold the file's '{message}'"):
            loaded(f"{HEADER}\n{line}\n", db.conn, append=True)
    with pytest.raises(PpumError, match="no column 'day'"):
        loaded("tid,item,qty,price\n5,a,1,1\n", db.conn, append=True)
    assert db.rows("SELECT * FROM t") == rows


def test_odd_names_stay_text(db):
    path = Path("year=2024", "it's [1]*.csv")
    path.parent.mkdir()
    path.write_text('"Qty %","a""b; DROP {x} $1"\n1,\\.\n2,"say ""hi"""\n')
    result = ppum_sql.load(db.conn, path, "Order Details")
    assert list(result.columns) == ["Qty %", 'a"b; DROP {x} $1']
    assert db.rows('SELECT * FROM "Order Details"') == [(1, "\\."), (2, 'say "hi"')]
