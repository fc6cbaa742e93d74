"""Editing the source itself, and taking it back."""

import re
from collections import Counter

import pytest

import ppum_sql
from ppum_sql import MostValuable, PpumError, Source
from tests import paper
from tests.database import IS_DUCKDB_1
from tests.statements import everything

ACD = [("A", "C", "D")]


def sanitize(db, sensitive=ACD, threshold=45, **options):
    """By default, deletes the C of basket 4 or lowers several rows."""
    return ppum_sql.sanitize(db.conn, sensitive, threshold, **{"in_place": True, "cover": 0, **options})


def lower_and_delete(db, **options):
    result = sanitize(db, [("B", "D")], 80, strategy="hhuif", **options)
    assert (result.rows_updated, result.rows_deleted) == (1, 1)
    return result


def trigger(pg, when, body, table="transactions"):
    pg.run(
        f"CREATE OR REPLACE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;"
        f"CREATE {when.format(table)} FOR EACH ROW EXECUTE FUNCTION react()"
    )


def test_undo_restores_every_column(db):
    identity = "GENERATED ALWAYS AS IDENTITY" if db.engine == "postgres" else ""
    extras = "note TEXT, tags TEXT[], raw BYTEA, seen TIMESTAMPTZ, doc JSON, weight FLOAT8"
    db.shop([], paper.PROFITS)
    db.table(
        "transactions",
        f"id INT {identity} PRIMARY KEY, tid INT, item TEXT, qty INT CHECK (qty > 0), {extras}",
        [],
    )
    db.insert(
        "transactions" + (" OVERRIDING SYSTEM VALUE" if identity else ""),
        [
            (
                -n,
                *row,
                "NULL" if n % 2 else None,
                ["a,b", ""],
                b"\0\xff",
                "2020-01-01 12:00:00.25+02",
                '{"a": 1}',
                0.1 + 0.2,
            )
            for n, row in enumerate(paper.WITHOUT_E)
        ],
    )
    before = everything(db)
    lower_and_delete(db)
    db.run("SET TimeZone = 'Asia/Tokyo'")
    assert ppum_sql.undo(db.conn).undone
    db.run("RESET TimeZone")
    assert before.items() <= everything(db).items()
    assert ("ppum", "journal_1") not in db.tables()
    with pytest.raises(PpumError, match="no run that stands"):
        ppum_sql.undo(db.conn)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE transactions SET qty = qty + 1 WHERE tid = 3 AND item = 'D'",
        "UPDATE transactions SET note = 'checked' WHERE tid = 3 AND item = 'D'",
        "DELETE FROM transactions WHERE tid = 3 AND item = 'D'",
        "INSERT INTO transactions VALUES (2, 'D', 9, NULL)",
        "DELETE FROM transactions WHERE tid = 2",
    ],
)
def test_undo_refuses_rows_that_have_changed(shop, change):
    shop.run("ALTER TABLE transactions ADD COLUMN note TEXT")
    lower_and_delete(shop)
    shop.run(change)
    before = everything(shop)
    with pytest.raises(PpumError, match="changed since"):
        ppum_sql.undo(shop.conn)
    assert everything(shop) == before


def test_undo_leaves_later_work_alone(shop):
    shop.run("ALTER TABLE transactions ADD COLUMN old TEXT")
    lower_and_delete(shop)
    shop.run("ALTER TABLE transactions DROP COLUMN old; ALTER TABLE transactions ADD COLUMN new INT")
    shop.insert("transactions", [(2, "A", 1, None)])
    ppum_sql.undo(shop.conn)
    assert shop.bag("transactions") == Counter((*row, None) for row in [*paper.WITHOUT_E, (2, "A", 1)])


def test_undo_goes_newest_first(shop):
    sanitize(shop, threshold=70)
    sanitize(shop, threshold=40)
    sanitize(shop, in_place=False)
    with pytest.raises(PpumError, match="Undo that first"):
        ppum_sql.undo(shop.conn, 1)
    with pytest.raises(PpumError, match="nothing to undo"):
        ppum_sql.undo(shop.conn, 3)
    assert [ppum_sql.undo(shop.conn).run_id for _ in range(2)] == [2, 1]
    assert shop.bag("transactions") == Counter(paper.WITHOUT_E)


@pytest.mark.parametrize("sensitive", [ACD, MostValuable(1)])
def test_the_same_call_edits_nothing(shop, sensitive):
    first = sanitize(shop, sensitive, cover=20)
    before = everything(shop)
    again = sanitize(shop, sensitive, cover=20)
    assert (again.run_id, again.edits, again.sensitive) == (first.run_id, [], first.sensitive)
    assert everything(shop) == before
    shop.insert("transactions", [(5, item, 9) for item in "ABCD"])
    assert sanitize(shop, sensitive, cover=20).edits


def test_purge_drops_the_journal_and_the_secrets(db):
    db.shop([(1, "secret-a", 7778), (1, "secret-b", 5)], {"secret-a": 3, "secret-b": 1})
    sanitize(db, [("secret-a", "secret-b")], 5000, source=Source(where="item LIKE 'secret%'"))
    assert ppum_sql.purge(db.conn, 1).purged
    stored = str([rows for (schema, _), rows in everything(db).items() if schema == "ppum"])
    assert "secret" not in stored
    assert not re.search(r"\b7778\b", stored)
    with pytest.raises(PpumError, match="purged"):
        ppum_sql.undo(db.conn)
    assert [run.purged for run in ppum_sql.runs(db.conn)] == [True]


def test_a_generated_column_follows_both_ways(shop):
    stored = "STORED" if shop.engine == "postgres" else ""
    shop.table(
        "transactions", f"tid INT, item TEXT, qty INT, total INT GENERATED ALWAYS AS (qty * 2) {stored}", []
    )
    shop.insert("transactions (tid, item, qty)", paper.WITHOUT_E)
    lower_and_delete(shop)
    assert shop.value("SELECT count(*) FROM transactions WHERE total <> qty * 2") == 0
    ppum_sql.undo(shop.conn)
    assert shop.bag("transactions") == Counter((*row, row[2] * 2) for row in paper.WITHOUT_E)


def test_a_referenced_row_is_lowered_but_never_orphaned(shop):
    shop.table("transactions", "tid INT, item TEXT, qty INT, PRIMARY KEY (tid, item)", paper.WITHOUT_E)
    references = "tid INT, item TEXT, FOREIGN KEY (tid, item) REFERENCES transactions (tid, item)"
    shop.table("shipments", references, [row[:2] for row in paper.WITHOUT_E])
    assert sanitize(shop, threshold=80).rows_updated == 1
    ppum_sql.undo(shop.conn)
    with pytest.raises(PpumError, match="foreign key"):
        lower_and_delete(shop)
    assert shop.bag("transactions") == Counter(paper.WITHOUT_E)


def test_one_row_of_two_partitions_changes(pg):
    pg.shop([], {"A": 1})
    pg.run(
        "CREATE TABLE parts (tid INT, item TEXT, qty INT, region INT) PARTITION BY LIST (region);"
        "CREATE TABLE p1 PARTITION OF parts FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF parts DEFAULT;"
        "INSERT INTO parts VALUES (1, 'A', 5, 1), (1, 'A', 5, 2)"
    )
    sanitize(pg, [("A",)], 10, source=Source("parts"))
    assert pg.rows("SELECT qty FROM parts ORDER BY qty") == [(4,), (5,)]
    ppum_sql.undo(pg.conn)
    assert pg.rows("SELECT qty FROM parts") == [(5,), (5,)]


REVERT = "UPDATE transactions SET qty = OLD.qty WHERE tid = OLD.tid AND item = OLD.item AND qty < OLD.qty; RETURN NULL"


@pytest.mark.parametrize(
    ("when", "body"),
    [
        ("TRIGGER t BEFORE UPDATE ON {}", "RETURN NULL"),
        ("TRIGGER t BEFORE UPDATE ON {}", "RETURN OLD"),
        ("TRIGGER t BEFORE DELETE ON {}", "RETURN NULL"),
        ("TRIGGER t AFTER UPDATE ON {}", REVERT),
        ("CONSTRAINT TRIGGER t AFTER UPDATE ON {} INITIALLY DEFERRED", REVERT),
        ("TRIGGER t AFTER DELETE ON {}", "DELETE FROM transactions WHERE tid = OLD.tid; RETURN NULL"),
    ],
)
def test_a_trigger_that_interferes_rolls_the_run_back(pg, when, body):
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    trigger(pg, when, body)
    before = everything(pg)
    with pytest.raises(PpumError, match="trigger"):
        lower_and_delete(pg)
    assert everything(pg) == before


@pytest.mark.skipif(IS_DUCKDB_1, reason="it has no triggers")
def test_a_duckdb_trigger_is_reported(duck):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    duck.table("audit", "what TEXT", [])
    duck.run(
        "CREATE TRIGGER t AFTER DELETE ON transactions FOR EACH STATEMENT INSERT INTO audit VALUES ('x')"
    )
    assert [finding.code for finding in lower_and_delete(duck).findings] == ["trigger"]
    ppum_sql.undo(duck.conn)
    assert duck.bag("transactions") == Counter(paper.WITHOUT_E)


def test_a_trigger_that_stamps_rows_is_reported(pg):
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    pg.run("ALTER TABLE transactions ADD COLUMN updated_at TIMESTAMP")
    trigger(pg, "TRIGGER t BEFORE UPDATE ON {}", "NEW.updated_at = clock_timestamp(); RETURN NEW")
    assert [finding.code for finding in lower_and_delete(pg).findings] == ["trigger", "stamped_columns"]
    ppum_sql.undo(pg.conn)
    assert Counter(pg.rows("SELECT tid, item, qty FROM transactions")) == Counter(paper.WITHOUT_E)


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (
            "notes (tid INT, item TEXT, FOREIGN KEY (tid, item) REFERENCES transactions ON DELETE CASCADE)",
            "cascading_delete",
        ),
        ("gifts () INHERITS (transactions)", "inheriting_table"),
    ],
)
def test_deletes_that_no_journal_could_undo_are_refused(pg, table, code):
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    pg.run(f"ALTER TABLE transactions ADD PRIMARY KEY (tid, item); CREATE TABLE {table}")
    with pytest.raises(PpumError) as raised:
        sanitize(pg)
    assert raised.value.code == code
    assert sanitize(pg, in_place=False).committed


def test_undo_refuses_a_renamed_column(shop):
    shop.run("ALTER TABLE transactions ADD COLUMN note TEXT DEFAULT 'precious'")
    before = shop.bag("transactions")
    lower_and_delete(shop)
    shop.run("ALTER TABLE transactions RENAME note TO remark")
    with pytest.raises(PpumError, match="'note'"):
        ppum_sql.undo(shop.conn)
    shop.run("ALTER TABLE transactions RENAME remark TO note")
    ppum_sql.undo(shop.conn)
    assert shop.bag("transactions") == before


def test_an_indexed_quantity_of_a_strict_type(shop):
    if shop.engine == "postgres":
        shop.run(
            "CREATE DOMAIN amount INT NOT NULL CHECK (VALUE > 0); ALTER TABLE transactions ALTER qty TYPE amount"
        )
    shop.run("CREATE INDEX by_qty ON transactions (qty)")
    lower_and_delete(shop)
    ppum_sql.undo(shop.conn)
    assert shop.bag("transactions") == Counter(paper.WITHOUT_E)


def test_a_temporary_table_is_not_its_namesake(shop):
    permanent = "public.transactions" if shop.engine == "postgres" else "test.main.transactions"
    shop.run(
        f"CREATE TEMP TABLE transactions AS SELECT * FROM transactions; UPDATE {permanent} SET tid = tid + 9"
    )
    before = shop.bag(permanent)
    lower_and_delete(shop)
    assert ppum_sql.verify(shop.conn)
    ppum_sql.undo(shop.conn)
    assert (shop.bag("transactions"), shop.bag(permanent)) == (Counter(paper.WITHOUT_E), before)


def test_a_deferred_trigger_may_not_wait_for_the_callers_commit(pg):
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    trigger(pg, "CONSTRAINT TRIGGER t AFTER UPDATE ON {} INITIALLY DEFERRED", REVERT)
    with pg.conn.transaction(), pytest.raises(PpumError, match="when you commit"):
        lower_and_delete(pg)
    assert pg.bag("transactions") == Counter(paper.WITHOUT_E)
