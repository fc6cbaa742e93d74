"""`only_new` sanitizes or exports just the baskets that no earlier run handed over."""

from collections import Counter

import duckdb
import pytest

import ppum_sql
from ppum_sql import Group, Related, SequenceSource, Source
from tests.release.test_periods import AB, QUICK, baskets, found, month, percent, sell, support


def read(path):
    return duckdb.sql(f"SELECT * FROM '{path}'").fetchall()


@pytest.mark.parametrize("in_place", [False, True])
def test_the_files_stack_to_the_release(db, in_place):
    sell(db, [])
    db.run("ALTER TABLE transactions ADD margin INT")
    source, stack = Source(profits=None, profit="margin", keep="sold_on"), []
    for number in (1, 2, 3):
        db.insert("transactions", [(*row, 1) for row in month(number, AB=0.3)])
        ppum_sql.sanitize(db.conn, [AB], "8%", source=source, in_place=in_place, **QUICK)
        exported = ppum_sql.export(db.conn, f"{number}.parquet", only_new=True)
        rows = read(exported.path)
        assert {row[0] // 1000 for row in rows} == {number}
        assert (exported.rows, exported.sensitive[0].support) == (len(rows), support(baskets(rows), AB))
        assert 3 < percent(baskets(rows), AB) < 8
        stack += rows
    assert read(ppum_sql.export(db.conn, "again.parquet", only_new=True).path) == rows
    assert read(ppum_sql.export(db.conn, "all.parquet").path) == stack
    for file in ("2.parquet", "3.parquet", "all.parquet"):
        verdict = ppum_sql.verify(db.conn, file=file)
        assert (verdict.ok, verdict.intact) == (True, True)


def test_a_folder_has_the_new_baskets_headers_and_items(db, ppum):
    sell(db, month(1, AB=0.3))
    db.run("CREATE TABLE orders AS SELECT n AS tid, 0 AS units FROM generate_series(1000, 2999) AS s (n)")
    source = Source(baskets=Related("orders", derive={"units": "sum(qty)"}), items=Related("profits"))
    ppum_sql.sanitize(db.conn, [AB], "8%", source=source, **QUICK)
    ppum_sql.export(db.conn, "first/")
    db.insert("transactions", [row for row in month(2, AB=0.3) if row[1] != "L"])
    ppum_sql.sanitize(db.conn, [AB], "8%", source=source, **QUICK)
    assert ppum("export", "--to", "second/", "--only-new", db=db).code == 0
    lines, units = read("second/transactions_sanitized.parquet"), Counter()
    for tid, _, qty in lines:
        units[tid] += qty
    assert min(units) >= 2000
    assert dict(read("second/orders_sanitized.parquet")) == units
    assert read("second/profits_sanitized.parquet") == [(item,) for item in "ABCDEFGHIJK"]
    assert ppum_sql.verify(db.conn, file="second")


@pytest.mark.parametrize("file", ["new.csv", "new.spmf"])
@pytest.mark.parametrize("size", [0, 3])
def test_few_new_baskets_or_none(db, size, file):
    sell(db, month(1, AB=0.3))
    db.run("CREATE VIEW events AS SELECT tid AS sid, item, ascii(item) AS pos FROM transactions")
    options = {"min_support": "10%", "source": SequenceSource(), **QUICK}
    ppum_sql.sanitize_sequences(db.conn, [[("A",), ("B",)]], **options)
    ppum_sql.export(db.conn, "first.csv")
    db.insert("transactions", month(2, size, AB=1))
    ppum_sql.sanitize_sequences(db.conn, [[("A",), ("B",)]], **options)
    exported = ppum_sql.export(db.conn, file, only_new=True)
    assert (bool(found(exported, "nothing_new")), exported.sensitive[0].support) == (not size, min(size, 1))
    assert ppum_sql.verify(db.conn, file=file)


@pytest.mark.parametrize(
    "change", ["UPDATE {} SET qty = 9 WHERE tid = 2000", "INSERT INTO {} VALUES (7, 'A', 1)"]
)
def test_changed_new_baskets_do_not_leave(db, change):
    sell(db, [])
    for number in (1, 2):
        db.insert("transactions", month(number, AB=0.3))
        table = ppum_sql.sanitize(db.conn, [AB], "8%", **QUICK).table
        if number == 1:
            ppum_sql.export(db.conn, "first.csv")
    db.run(change.format(table))
    with pytest.raises(ppum_sql.HidingError, match="no longer holds"):
        ppum_sql.export(db.conn, "new.csv", only_new=True)
    assert [run.handed_over for run in ppum_sql.runs(db.conn)] == [True, False]


def test_a_run_reads_and_releases_only_the_new_baskets(db):
    sell(db, [])
    db.run("CREATE TABLE orders AS SELECT n AS tid, 0 AS units FROM generate_series(1000, 3999) AS s (n)")
    orders = Related("orders", derive={"units": "sum(qty)"})
    source, stack = Source(keep="sold_on", baskets=orders, where="transactions.item <> 'L'"), []
    for number in (1, 2, 3):
        db.insert("transactions", month(number, AB=0.3))
        result = ppum_sql.sanitize(db.conn, [AB], "8%", source=source, only_new=True, **QUICK)
        assert {edit.tid // 1000 for edit in result.edits} == {number}
        ppum_sql.export(db.conn, f"{number}/", only_new=number == 2)
        rows = read(f"{number}/transactions_sanitized.parquet")
        assert {row[0] for row in rows} == {tid for tid, _ in read(f"{number}/orders_sanitized.parquet")}
        assert {row[0] // 1000 for row in rows} == {number}
        assert 3 < percent(baskets(rows), AB) < 8
        assert ppum_sql.verify(db.conn, file=str(number))
        stack += rows
    with pytest.raises(ppum_sql.PpumError, match="nothing to release"):
        ppum_sql.sanitize(db.conn, [AB], "8%", source=source, only_new=True, **QUICK)
    ppum_sql.sanitize(db.conn, [AB], "8%", source=source, **QUICK)
    ppum_sql.export(db.conn, "all/")
    assert read("all/transactions_sanitized.parquet") == stack


def test_the_new_baskets_of_a_renamed_table_stay_under_an_amount_with_the_old(db):
    sell(db, month(1, AB=0.3))
    ppum_sql.sanitize(db.conn, [AB], min_support=40, only_new=True, **QUICK)
    first = read(ppum_sql.export(db.conn, "1.parquet").path)
    db.insert("transactions", month(2, AB=0.3))
    db.run("ALTER TABLE transactions RENAME TO sales")
    options = {"min_support": 40, "source": Source("sales"), "only_new": True, **QUICK}
    assert not [f for f in ppum_sql.check(db.conn, [AB], **options) if f.severity == "error"]
    run_id = ppum_sql.sanitize(db.conn, [AB], **options).run_id
    second = read(ppum_sql.export(db.conn, "2.parquet", run_id=run_id).path)
    assert {row[0] // 1000 for row in second} == {2}
    assert support(baskets(first + second), AB) < 40


def test_only_new_is_refused_in_place(duck):
    with pytest.raises(ppum_sql.PpumError, match="Both `only_new` and `in_place`"):
        ppum_sql.sanitize(duck.conn, [AB], "8%", only_new=True, in_place=True)


@pytest.mark.parametrize("narrowing", [{"only_new": True}, {"where": "tid >= 2000"}])
@pytest.mark.parametrize("absent", ["C", "Product C", Group(aisle="c")])
def test_a_secret_may_name_what_this_month_did_not_sell(db, absent, narrowing):
    def sold(rows):
        db.insert("sales", [(tid, item, qty, f"Product {item}", item.lower()) for tid, item, qty, _ in rows])

    def run(secrets, where=None, **options):
        source = Source("sales", profits=None, label="product", where=where)
        return ppum_sql.sanitize(db.conn, secrets, min_support="8%", source=source, **QUICK | options)

    db.run("CREATE TABLE sales (tid INT, item TEXT, qty INT, product TEXT, aisle TEXT)")
    sold(month(1, AB=0.3, CD=0.3))
    run([AB, (absent, "D")])
    ppum_sql.export(db.conn, "1.parquet")
    sold(row for row in month(2, AB=0.3) if row[1] != "C")
    run([AB, (absent, "D")], **narrowing)
    exported = ppum_sql.export(db.conn, "2.parquet")
    held = baskets(read(exported.path))
    assert [status.support for status in exported.sensitive] == [support(held, AB), 0]
    assert 0 < support(held, AB) < 0.08 * len(held)
    assert ppum_sql.verify(db.conn, file="2.parquet")
    with pytest.raises(ppum_sql.PpumError, match="neither the table nor its profits: 'Z'"):
        run([("Z", "D")], **narrowing, fresh="where" in narrowing)
