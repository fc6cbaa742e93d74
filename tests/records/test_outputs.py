"""Only our own tables are replaced, and what the user has attached to them stays."""

from pathlib import Path

import pytest

import ppum_sql
from ppum_sql import PpumError, Source
from tests import paper

ACD = [("A", "C", "D")]
RELEASE = "transactions_sanitized"


def columns(db, table):
    return [column[0] for column in db.conn.execute(f"SELECT * FROM {table}").description]


@pytest.mark.parametrize("name", ["Übersicht", "Продажи", "İZMİR"])
def test_a_name_in_any_script_is_found_and_never_dropped(shop, name):
    shop.run(f'ALTER TABLE transactions RENAME TO "{name}"')
    Path("more.csv").write_text("tid,item,qty\n9,A,1\n")
    with pytest.raises(PpumError, match="exists"):
        ppum_sql.load(shop.conn, "more.csv", name)
    ppum_sql.load(shop.conn, "more.csv", name, append=True)
    assert shop.value(f'SELECT count(*) FROM "{name}"') == len(paper.WITHOUT_E) + 1
    for _ in range(2):
        assert ppum_sql.sanitize(shop.conn, ACD, 80, source=Source(name)).table == f'"{name}_sanitized"'
    assert ppum_sql.export(shop.conn, "r.csv").rows
    ppum_sql.sanitize(shop.conn, ACD, 80, source=Source(name), in_place=True)
    assert ppum_sql.undo(shop.conn).undone


def test_a_namesake_in_another_letter_case_is_left_alone(shop):
    for name in ("ü", "Ü"):
        ppum_sql.sanitize(shop.conn, ACD, 80, into=name)
    assert {("ü",), ("Ü",)} <= {table[1:] for table in shop.tables()}
    shop.run('ALTER TABLE transactions RENAME TO "Ä"')
    ppum_sql.sanitize(shop.conn, [("A",)], 1, source=Source("Ä"), in_place=True)
    shop.run('ALTER TABLE "Ä" RENAME TO "ä"')
    with pytest.raises(PpumError, match="no longer exists"):
        ppum_sql.undo(shop.conn)


def test_indexes_and_views_survive_new_rows_and_new_columns(shop):
    shop.run("ALTER TABLE transactions ADD note TEXT; ALTER TABLE transactions ADD day DATE")
    ppum_sql.sanitize(shop.conn, ACD, 80, source=Source(keep="day"))
    shop.run(
        f"ALTER TABLE {RELEASE} ADD PRIMARY KEY (tid, item); CREATE INDEX by_item ON {RELEASE} (item);"
        f"CREATE VIEW sold AS SELECT item, qty FROM {RELEASE}"
    )
    for keep in (["day"], ["note", "day"], []):
        shop.run("INSERT INTO transactions (tid, item, qty) SELECT max(tid) + 1, 'B', 1 FROM transactions")
        result = ppum_sql.sanitize(shop.conn, ACD, 80, source=Source(keep=keep))
        assert columns(shop, RELEASE) == ["tid", "item", "qty", *keep]
        assert shop.bag("sold").total() == shop.bag("transactions").total() - result.rows_deleted
        assert ppum_sql.verify(shop.conn)
    assert shop.rows("SELECT 1 FROM pg_indexes WHERE indexname = 'by_item'")
    with pytest.raises(Exception, match=r"(?i)duplicate key"):
        shop.run(f"INSERT INTO {RELEASE} SELECT * FROM {RELEASE}")


def test_access_to_a_release_is_exactly_as_before(pg, roles):
    owner, partner = roles
    role = partner.execute("SELECT current_user").fetchone()[0]
    pg.shop(paper.WITHOUT_E, paper.PROFITS)
    pg.run("ALTER TABLE transactions ADD note TEXT; GRANT SELECT ON transactions, profits TO PUBLIC")
    ppum_sql.sanitize(owner, ACD, 80)
    ppum_sql.mine(owner, 80).to_table("best")
    owner.execute(
        f"REVOKE ALL ON {RELEASE}, best FROM {role}; GRANT SELECT (tid, item) ON {RELEASE} TO {role};"
        f"ALTER TABLE {RELEASE} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON {RELEASE} USING (tid = 1)"
    )
    ppum_sql.sanitize(owner, ACD, 70, source=Source(keep="note"))
    ppum_sql.mine(owner, 70).to_table("best")
    assert partner.execute(f"SELECT count(item) FROM {RELEASE}").fetchone() == (3,)
    for query in (f"SELECT qty FROM {RELEASE}", f"SELECT note FROM {RELEASE}", "TABLE best"):
        with pytest.raises(Exception, match="permission denied"):
            partner.execute(query)
    owner.execute(f"ALTER TABLE {RELEASE} FORCE ROW LEVEL SECURITY")
    assert [finding.code for finding in ppum_sql.check(owner, ACD, 80)] == ["row_security"]


def test_a_source_that_reads_the_release_cannot_empty_it(shop):
    ppum_sql.sanitize(shop.conn, ACD, 80)
    shop.run(f"CREATE VIEW again AS SELECT * FROM {RELEASE}")
    before = shop.bag(RELEASE)
    with pytest.raises(PpumError):
        ppum_sql.sanitize(shop.conn, ACD, 40, source=Source("again"), into=RELEASE)
    assert shop.bag(RELEASE) == before


def test_a_release_is_still_ours_after_a_dump_without_comments(shop):
    ppum_sql.sanitize(shop.conn, ACD, 80)
    ppum_sql.export(shop.conn, "first.csv")
    if shop.engine == "duckdb":
        shop.run("EXPORT DATABASE 'dump'")
        shop.close()
        Path(shop.url).unlink()
        shop.conn = shop.connect()
        shop.run("IMPORT DATABASE 'dump'")
    shop.run(f"COMMENT ON TABLE {RELEASE} IS NULL")
    assert ppum_sql.sanitize(shop.conn, ACD, 80).run_id == 2
    assert ppum_sql.export(shop.conn, "second.csv").path.read_text() == Path("first.csv").read_text()
    shop.run(f"COMMENT ON TABLE {RELEASE} IS NULL; ALTER TABLE {RELEASE} ADD remark TEXT")
    with pytest.raises(PpumError, match="exists"):
        ppum_sql.sanitize(shop.conn, ACD, 80)


def test_export_does_not_guess_between_releases(shop):
    for name in ("for_supplier", "for_supplier", "for_agency"):
        ppum_sql.sanitize(shop.conn, ACD, 80, into=name)
    with pytest.raises(PpumError, match=r"for_supplier' \(run 2\).*for_agency' \(run 3\)") as raised:
        ppum_sql.export(shop.conn, "r.csv")
    assert (raised.value.code, Path("r.csv").exists()) == ("several_releases", False)
    assert ppum_sql.export(shop.conn, "r.csv", run_id=2).run_id == 2
    shop.run("DROP TABLE for_supplier")
    assert ppum_sql.export(shop.conn, "again.csv").run_id == 3
    ppum_sql.purge(shop.conn, 3)
    ppum_sql.sanitize(shop.conn, ACD, 80)
    ppum_sql.sanitize(shop.conn, ACD, 80, in_place=True)
    assert ppum_sql.export(shop.conn, "unnamed.csv").run_id == 5
