"""Files with a basket to a row."""

import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ppum_sql
from ppum_sql import PpumError, Source
from ppum_sql.formats.baskets import reading

LINES = [(1, "tea"), (1, "jam"), (1, "rye"), (2, "tea"), (2, "jam"), (3, "rye")]
PLAIN = "tea,jam,rye\ntea,jam\nrye\n"
PADDED = "tea,jam,rye\ntea,jam,\nrye,,\n"
CLEAR = {
    "plain": PLAIN,
    "padded": PADDED,
    "one-hot": "tea,jam,rye\n1,1,1\n1,1,0\n0,0,1\n",
    "a list": 'order_id,items\n1,"tea,jam,rye"\n2,"tea,jam"\n3,rye\n',
}
ALSO_CLEAR = {
    "semicolons": PADDED.replace(",", " ; ").replace("\n", "\r\n\r\n"),
    "keys": "1,tea,jam,rye\n2,tea,jam\n3,rye\n",
    "numbered header": "Sales\n\nItem 1,Item 2,Item 3\n" + PADDED,
    "data frame": ",0,1,2\n1,tea,jam,rye\n2,tea,jam,\n3,rye,,\n",
    "true and false": "tid,tea,jam,rye\n1,True,True,True\n2,True,True,False\n3,False,False,True\n",
    "t and ?": "tea;jam;rye\nt;t;t\nt;t;?\n?;?;t\n",
    "ones and blanks": "Sales\n\ntea,jam,rye,\n1,1,1,\n1,1,,\n,,1,\n",
    "quoted": '"tea,jam,rye"\n"tea,jam"\nrye\n',
    "python": "['tea', 'jam', 'rye']\n['tea', 'jam']\n['rye']\n",
    "json": 'items\n["tea","jam","rye"]\n["tea","jam"]\n["rye",null]\n',
    "postgres": 'tid,item\n1,"{tea,jam,rye}"\n2,"{tea,""jam""}"\n3,{rye}\n',
    "numpy": "tid,item\n1,['tea' 'jam' 'rye']\n2,['tea' 'jam']\n3,['rye']\n",
    "bars": "id,products\n1,tea|jam|rye\n2,tea|jam\n3,rye\n",
}


def loaded(content, conn=None, **options):
    conn = conn or duckdb.connect()
    Path("in.csv").write_text(content, newline="")
    result = ppum_sql.load(conn, "in.csv", **options)
    return conn.execute("SELECT * FROM transactions").fetchall(), result


def lines(content, **options):
    return [row[:2] for row in loaded(content, **options)[0]]


@pytest.mark.parametrize("name", CLEAR)
def test_three_baskets_give_six_rows_whose_pair_can_be_hidden(db, name):
    rows, result = loaded(CLEAR[name], db.conn)
    assert (rows, list(result.columns)) == ([(*line, 1) for line in LINES], ["tid", "item", "qty"])
    assert result.format == ("one-hot" if name == "one-hot" else "baskets")
    hidden = ppum_sql.sanitize(db.conn, [("tea", "jam")], min_support=2, cover=0, dry_run=True)
    assert (hidden.rows_deleted, hidden.sensitive[0].support) == (1, 1)


@pytest.mark.parametrize("name", ALSO_CLEAR)
def test_a_clear_file_needs_no_option(name):
    assert lines(ALSO_CLEAR[name]) == LINES


@pytest.mark.parametrize(
    ("content", "baskets", "table"),
    [
        ("tea,jam,rye\noat,fig,\nham,,\n", 6, 2),
        ("tea,jam,rye\ntea,jam,\ntea,,\n", 6, 2),
        ("tea,jam,rye\n,tea,jam\n,,rye\n", 6, 2),
        ("tea,date,fig\nham,7up,\n7up,,\n", 6, 2),
        ("85A,86A,\nPOST,87A,88A\n89A,90A,\n", 7, 2),
        ("tea,jam\ntea,rye\ntea,jam\nfig,jam\n", 8, 2),
        ("tea,jam\nrye,oat\noat,fig\n", 6, 2),
        ('tid,item\n1,"tea,jam"\n2,"jam,tea"\n3,jam\n', 5, 3),
    ],
)
def test_a_file_that_could_be_either_names_both_options(content, baskets, table):
    with pytest.raises(PpumError, match=r"format=.baskets.*format=.csv") as refused:
        loaded(content)
    assert refused.value.code == "ambiguous_file"
    assert (len(lines(content, format="baskets")), len(lines(content, format="csv"))) == (baskets, table)


@pytest.mark.parametrize(
    "content",
    [
        "tid,item\n1,item\n1,tid\n",
        "name,note\ntea,\njam,tea\n",
        'tid,item\n1,"milk, 2%"\n2,"milk, whole"\n',
        "customer_id,active,vip\n1,1,0\n2,0,1\n",
        "tid,item,qty\n1,1,1\n2,0,1\n",
        "item1,item2\ntea,jam\njam,rye\n",
    ],
)
def test_a_table_stays_a_table(content):
    rows, result = loaded(content)
    assert (result.format, len(rows)) == ("csv", 2)


def test_no_padded_file_loses_its_first_basket():
    for seed in range(10):
        draw = random.Random(seed)
        items = draw.choice(
            [[a + b for a in "bcdfgh" for b in "aeiou"], list("abcdefg"), list(map(str, range(9)))]
        )
        baskets = [draw.sample(items, draw.randint(1, 5)) for _ in range(draw.choice([3, 8, 60]))]
        content = "".join(",".join([*basket, *[""] * (5 - len(basket))]) + "\n" for basket in baskets)
        try:
            found = lines(content)
        except PpumError as error:
            found = "baskets" in str(error) and lines(content, format="baskets", skip=0)
        assert [(n, str(i)) for n, i in found] == [
            (n, i) for n, basket in enumerate(baskets, 1) for i in basket
        ]


def test_other_columns_go_with_each_item_and_codes_stay_codes(db):
    content = 'Receipt,Bought,Day\n007,"007,7",13/01/2024\n8,"""a, b"", 7",14/01/2024\n9,,15/01/2024\n'
    rows, result = loaded(content, db.conn, format="baskets")
    days = date(2024, 1, 13), date(2024, 1, 14)
    assert rows == [
        ("007", "007", days[0], 1),
        ("007", "7", days[0], 1),
        ("8", "a, b", days[1], 1),
        ("8", "7", days[1], 1),
    ]
    assert "empty_baskets" in [finding.code for finding in result.findings]


def test_flags_beside_other_columns_need_the_format():
    content = "tea,jam,rye,shop\n1,1,1,Oslo\n1,1,0,Oslo\n0,0,1,Rome\n"
    with pytest.raises(PpumError, match=r"format=.one-hot.*format=.csv"):
        loaded(content)
    assert lines(content, format="one-hot") == LINES


def test_one_hot_counts_are_quantities():
    content = "order no,10,11,age,shop\nA,2,0,30,Oslo\nB,0.5,1,41,Rome\n"
    rows, _ = loaded(content, format="one-hot", text="age")
    assert rows == [
        ("A", 10, 2, "30", "Oslo"),
        ("B", 10, Decimal("0.5"), "41", "Rome"),
        ("B", 11, 1, "41", "Rome"),
    ]


def test_a_row_may_have_more_items_than_a_table_has_columns(monkeypatch):
    monkeypatch.setattr(reading, "_BLOCK_CELLS", 4000)
    content = ",".join(f"p{n * 7}" for n in range(1500)) + "\n" + ("1,0," * 750 + "\n") * 5
    assert lines(content) == [(tid, f"p{n * 14}") for tid in range(1, 6) for n in range(750)]


@pytest.mark.parametrize(
    ("content", "format", "message", "options"),
    [
        ("Sales\n\n" + PLAIN, "baskets", "Line 1 .* title.*skip", {"skip": 1}),
        (PLAIN.replace(",", " "), "baskets", "two items.*delimiter", {"delimiter": " "}),
        ("1,tea;jam;rye\n2,tea;jam\n3,rye\n", "baskets", "may separate", {"delimiter": ","}),
        ("1,1,1\n1,1,0\n0,0,1\n", "one-hot", "does not name", {"columns": ["tea", "jam", "rye"]}),
        ("".join(f"{n},7,8\n" for n in range(5)), "baskets", "goes up by one.*columns", None),
        (PLAIN + '"fig,ham\nrye\n', "baskets", "Line 4 .* unclosed", None),
        (CLEAR["one-hot"] + "0,1,0\n1,-1,0\n", None, "Line 6 .* '-1' for the item 'jam'", None),
        (CLEAR["one-hot"] + "1,1\n", "one-hot", "Line 5 .* 2 fields", None),
        (ALSO_CLEAR["python"] + "['fig', ['ham']]\n", "baskets", "Line 4 .* no plain list", None),
        (CLEAR["a list"] + ",fig\n", "baskets", "Line 5 .* no key", None),
        ("\n,,\n", "baskets", "empty", None),
        (PLAIN + "a," * 50_001, "baskets", "Line 4 .* over 50,000 cells", None),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_for_sure_is_named(content, format, message, options):
    conn = duckdb.connect()
    with pytest.raises(PpumError, match=message):
        loaded(content, conn, format=format)
    assert not conn.execute("SHOW TABLES").fetchall()
    assert not options or lines(content, format=format, **options) == LINES


def test_a_title_that_is_read_as_a_basket_is_a_warning():
    _, result = loaded("Sales in March\n" + PLAIN * 2, format="baskets")
    assert [f.code for f in result.findings if f.severity == "warning"] == ["odd_item"]


def test_only_baskets_with_keys_are_appended(duck):
    loaded(PLAIN, duck.conn)
    with pytest.raises(PpumError, match="no keys"):
        loaded(PLAIN, duck.conn, append=True)
    assert lines('tid,items\n4,"fig,tea"\n', conn=duck.conn, append=True) == [*LINES, (4, "fig"), (4, "tea")]


def test_parquet_arrays_and_flags(db):
    pq.write_table(
        pa.table({"order_id": [5, 6, 7], "items": [["007", "a,'b\"\n c"], None, ["7", None]]}), "a.parquet"
    )
    pq.write_table(pa.table({"tea": [True, False], "jam": [True, True]}), "b.parquet")
    ppum_sql.load(db.conn, "a.parquet", "a")
    ppum_sql.load(db.conn, "b.parquet", "b", generate=True)
    assert db.rows("SELECT tid, item FROM a") == [(5, "007"), (5, "a,'b\"\n c"), (7, "7")]
    assert db.rows("SELECT tid, item FROM b") == [(1, "tea"), (1, "jam"), (2, "jam")]
    assert ppum_sql.load(db.conn, "a.parquet", "c", format="parquet").rows == 3
    with pytest.raises(PpumError, match=r"are lists.*format=.baskets"):
        ppum_sql.mine(db.conn, min_support=1, source=Source("c", tid="order_id", item="items"))
