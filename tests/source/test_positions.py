"""A sequence is read in the order that its positions mean, and a release renumbers only counters."""

import random
from itertools import accumulate

import duckdb
import pytest

import ppum_sql
from ppum_sql import PpumError

ABC = [[("a",), ("b",), ("c",)]]
STEPS = "CREATE TYPE step AS ENUM ('view', 'cart', 'buy', 'unused')"
OWN_ORDERS = {
    "duckdb": {
        "step": ["view", "cart", "buy"],
        "INTEGER[]": ["[9]", "[10]", "[10, 1]"],
        "STRUCT(day INTEGER)": ["{day: 9}", "{day: 10}", "{day: 100}"],
        "BIGNUM": ["9", "10", "100"],
        "INTERVAL": ["9 days", "10 days", "100 days"],
    },
    "postgres": {
        "step": ["view", "cart", "buy"],
        "named_step": ["view", "cart", "buy"],
        "INTEGER[]": ["{9}", "{10}", "{10,1}"],
        "inet": ["9.0.0.1", "10.0.0.1", "100.0.0.1"],
        "int4range": ["[9,10)", "[10,11)", "[100,101)"],
        "pg_lsn": ["0/9", "0/10", "0/100"],
        "timetz": ["12:00+05", "11:00+02", "10:00+00"],
        "INTERVAL": ["9 days", "10 days", "100 days"],
    },
}


def events(db, type_name, positions, sequences=3):
    values = ", ".join(
        f"({sid}, CAST('{pos}' AS {type_name}), '{item}')"
        for sid in range(sequences)
        for pos, item in zip(positions, "abc", strict=False)
    )
    db.run(f"DROP TABLE IF EXISTS events; CREATE TABLE events (sid INT, pos {type_name}, item TEXT)")
    db.run(f"INSERT INTO events VALUES {values}")


def in_file(path, columns):
    return duckdb.sql(f"SELECT {columns} FROM '{path}'").fetchall()


@pytest.mark.parametrize("in_place", [False, True])
def test_a_type_with_an_order_of_its_own_keeps_it(db, tmp_path, in_place):
    db.run(STEPS + ("; CREATE DOMAIN named_step AS step" if db.engine == "postgres" else ""))
    for n, (type_name, positions) in enumerate(OWN_ORDERS[db.engine].items()):
        if in_place and n > 1:
            break
        events(db, type_name, positions)
        assert (("a",), ("b",), ("c",)) in [p.elements for p in ppum_sql.mine_sequences(db.conn, 3)]
        result = ppum_sql.sanitize_sequences(
            db.conn, ABC, min_support=3, cover=0, fresh=True, in_place=in_place
        )
        assert result.rows_deleted == 1
        assert ppum_sql.verify(db.conn).sensitive[0].support == 2
        for suffix in ("csv", "parquet", "duckdb", "spmf") if type_name == "step" else ("csv", "spmf"):
            path = tmp_path / f"{n}.{suffix}"
            assert ppum_sql.export(db.conn, path).sensitive[0].support == 2, type_name
            verdict = ppum_sql.verify(db.conn, file=path)
            assert (verdict.ok, verdict.sensitive[0].support) == (True, 2)
            assert b"unused" not in path.read_bytes()
        rows = in_file(tmp_path / f"{n}.csv", "sid, item")
        assert rows == sorted(rows)
        if in_place:
            ppum_sql.undo(db.conn)
        else:
            assert not ppum_sql.verify(db.conn, table="events")


def test_a_raw_file_with_enum_labels_is_exposed(db, tmp_path):
    db.run(STEPS)
    events(db, "step", ["view", "cart", "buy"])
    ppum_sql.sanitize_sequences(db.conn, ABC, min_support=3, cover=0)
    lines = [",".join(map(str, row)) for row in db.rows("SELECT * FROM events ORDER BY item DESC")]
    (tmp_path / "raw.csv").write_text("\n".join(["sid,pos,item", *lines, ""]))
    assert "exposed" in [f.code for f in ppum_sql.verify(db.conn, file=tmp_path / "raw.csv").findings]


def test_a_table_of_secrets_is_read_in_its_own_order(db):
    db.run(STEPS)
    events(db, "INT", [1, 2, 3])
    db.run("CREATE TABLE secrets (sequence_id INT, pos step, item TEXT)")
    db.run("INSERT INTO secrets VALUES (1, 'view', 'a'), (1, 'cart', 'b'), (1, 'buy', 'c')")
    assert ppum_sql.sanitize_sequences(db.conn, "secrets", min_support=3, cover=0).rows_deleted == 1
    db.table("secrets", "sequence_id INT, pos TEXT, item TEXT", [(1, "9", "a"), (1, "10", "b")])
    assert [f.code for f in ppum_sql.check(db.conn, "secrets", min_support=3)] == ["text_positions"]


MISSORTED = [
    ["9", "10"],
    ["-2", "-1"],
    ["9.5", "10.25"],
    ["9,5", "10,25"],
    ["1", "1.0"],
    ["", "9", "10"],
    ["step9", "step10"],
    ["9-view", "10-cart"],
    ["day -2", "day -1"],
    ["1.2.9", "1.2.10"],
    ["Jan", "Feb"],
    ["Wednesday", "Friday"],
    ["11:00 AM", "01:00 PM"],
    ["9:59:00", "10:00:00"],
    ["21:00:00", "22:00:00", "100:00:00"],
    ["31/01/2024", "01/02/2024"],
    ["12/31/2023", "01/01/2024"],
    ["31/Jan/2024:23:59:00 +0000", "01/Feb/2024:00:01:00 +0000"],
    ["2024-10-27 02:50:00 +0200", "2024-10-27 02:10:00 +0100"],
    ["2024-10-27 02:50:00 CEST", "2024-10-27 02:10:00 CET"],
    ["2024-01-01T10:00:00Z", "2024-01-01T10:00:00.5Z", "2024-01-01T10:00:07Z"],
]
SORTED = [
    ["09", "10", "11"],
    ["0.25", "0.5", "1"],
    ["first", "second", "third"],
    ["A", "B", "C"],
    ["step08", "step09", "step10"],
    ["0a", "10", "9f"],
    ["1e5", "200", "201"],
    ["01/31/2024", "02/01/2024", "02/13/2024"],
    ["2024-01-02", "2024-01-13", "2024-02-01"],
    ["2024-01-31 23:59:58 UTC", "2024-01-31 23:59:59 UTC", "2024-02-01 00:00:07 UTC"],
    ["2024-03-31T01:59:00+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T03:01:00+02:00"],
    [f"2024-01-01T10:00:00.00000000{n}Z" for n in range(3)],
]


def test_text_positions_that_sort_wrongly_are_refused(db):
    events(db, "TEXT", ["1", "2", "3"])
    ppum_sql.sanitize_sequences(db.conn, ABC, min_support=3, cover=0)
    for positions in MISSORTED:
        events(db, "TEXT", positions)
        assert [f.code for f in ppum_sql.check(db.conn, min_support=3)] == ["text_positions"], positions
    for call in (
        lambda: ppum_sql.mine_sequences(db.conn, 3),
        lambda: ppum_sql.sanitize_sequences(db.conn, ABC, min_support=3),
        lambda: ppum_sql.verify(db.conn, table="events"),
    ):
        with pytest.raises(PpumError, match=r"are text.*a number, a timestamp"):
            call()


def test_text_positions_that_sort_rightly_work(db):
    for positions in SORTED:
        events(db, "TEXT", positions)
        assert ppum_sql.check(db.conn, ABC, min_support=3) == [], positions


def clicks(kind, sequences=range(40)):
    """Rows of a, b, c and d in each sequence, with positions of one kind."""
    rows = []
    for sid in sequences:
        draw = random.Random(sid)
        gaps = list(accumulate(draw.randrange(200, 9000) for _ in range(3)))
        positions = {
            "tens": [10, 20, 30, 40],
            "from_zero": [0, 1, 2, 3],
            "event_id": [5000 + sid // 4 * 16 + sid % 4 + 4 * n for n in range(4)],
            "large_event_id": [10**9 + 4 * sid + n for n in range(4)],
            "epoch": [1_700_000_000 + 1000 * sid + 60 * n for n in range(4)],
            "epoch_ms": [1_700_000_000_000 + gap for gap in [0, *gaps]],
            "yyyymmdd": [20240101 + n for n in range(4)],
            "elapsed_ms": [0, *gaps],
            "arrival_ms": [150, *gaps],
        }[kind]
        rows += [(sid, pos, item) for pos, item in zip(positions, "abcd", strict=True)]
    return rows


@pytest.mark.parametrize("in_place", [False, True])
def test_only_counters_are_renumbered(db, tmp_path, in_place):
    counters = ["tens", "from_zero", "event_id", "large_event_id"]
    for kind in [*counters, "epoch", "epoch_ms", "yyyymmdd", "elapsed_ms"]:
        db.table(kind, "sid INT, pos BIGINT, item TEXT", clicks(kind))
        source = ppum_sql.SequenceSource(kind)
        result = ppum_sql.sanitize_sequences(
            db.conn, ABC, min_support=5, source=source, cover=0, in_place=in_place, effort=0.1
        )
        rows = in_file(ppum_sql.export(db.conn, tmp_path / f"{kind}.parquet", run_id=result.run_id).path, "*")
        assert len(rows) == 160 - 36
        if kind in counters:
            first = int(kind != "from_zero")
            for sid in range(40):
                positions = [pos for own, pos, _ in rows if own == sid]
                assert positions == list(range(first, first + len(positions))), kind
        else:
            assert set(rows) <= set(clicks(kind)), kind


@pytest.mark.parametrize(("first", "later"), [("tens", "arrival_ms"), ("arrival_ms", "tens")])
def test_later_months_number_positions_alike(db, tmp_path, first, later):
    db.table("events", "sid INT, pos BIGINT, item TEXT", clicks(first, range(6)))
    ppum_sql.sanitize_sequences(db.conn, ABC, min_support=5, cover=0)
    before = in_file(ppum_sql.export(db.conn, tmp_path / "1.csv").path, "*")
    db.insert("events", clicks(later, range(6, 40)))
    ppum_sql.sanitize_sequences(db.conn, ABC, min_support=5, cover=0)
    assert in_file(ppum_sql.export(db.conn, tmp_path / "2.csv").path, "*")[: len(before)] == before
    assert (max(pos for _, pos, _ in before) == 4) == (first == "tens")


def test_enum_positions_keep_their_order_with_private_row_profits(db, tmp_path):
    db.run(STEPS)
    events(db, "step", ["view", "cart", "buy"])
    db.run(
        "CREATE TABLE priced AS SELECT CAST(sid AS TEXT) AS sid, pos, item, 1 AS qty, 2 AS profit FROM events"
    )
    source = ppum_sql.SequenceSource("priced", qty="qty")
    ppum_sql.sanitize_sequences(db.conn, ABC, min_utility=15, source=source, cover=0)
    assert ppum_sql.verify(db.conn).sensitive[0].utility == 12
    assert not ppum_sql.verify(db.conn, table="priced")
    for suffix in ("csv", "parquet", "duckdb"):
        exported = ppum_sql.export(db.conn, tmp_path / f"release.{suffix}")
        assert ppum_sql.verify(db.conn, file=exported.path).sensitive[0].utility == 12
