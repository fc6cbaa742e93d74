"""One audit, as the summary, the view, the report, `audit` and `export` each give it."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import ppum_sql
from ppum_sql import HidingError, PpumError
from tests.auditing.shops import fill, lines, planted

SECRETS = [(20, 30), planted(0), (0, 1), (59,)]


@pytest.fixture
def guessable(db):
    return ppum_sql.sanitize(fill(db, lines(bundles=[(0.06, 2)])), SECRETS, 1200)


def lift(db, table, one, other):
    def support(*items):
        held = " INTERSECT ".join(f"SELECT tid FROM {table} WHERE item = {item}" for item in items)
        return db.value(f"SELECT count(*) FROM ({held}) AS held")

    return (
        support(one, other)
        * db.value(f"SELECT count(DISTINCT tid) FROM {table}")
        / support(one)
        / support(other)
    )


def test_the_result_the_function_and_the_view_agree(db, guessable):
    audit = ppum_sql.audit(db.conn)
    assert audit == guessable.audit
    assert not audit
    assert [secret.guessable for secret in audit.secrets] == [False, True, True, False]
    assert [(f.code, f.severity) for f in audit.findings] == [
        ("guessable", "warning"),
        ("too_few_look_alikes", "note"),
    ]
    columns = "pattern, guessable, reasons, lift_before, lift_after, hole_place"
    assert db.rows(f"SELECT {columns} FROM ppum.exposure") == [
        (s.pattern, s.guessable, sorted(s.reasons) or None, s.lift_before, s.lift_after, s.places.get("hole"))
        for s in audit.secrets
    ]
    for secret, items in zip(audit.secrets, SECRETS[:3], strict=False):
        expected = [lift(db, table, *items) for table in ("transactions", "transactions_sanitized")]
        assert [secret.lift_before, secret.lift_after] == pytest.approx(expected)
    assert ppum_sql.sanitize(db.conn, SECRETS, 1200, dry_run=True).audit == replace(audit, run_id=None)


def test_the_summary_puts_the_guessable_and_high_secrets_first(guessable):
    shown = [line.strip() for line in str(guessable).splitlines() if line.startswith("    {")]
    assert [line.partition(":")[0] for line in shown] == ["{1000, 1001}", "{0, 1}", "{20, 30}", "{59}"]
    bundle = guessable.audit.secrets[1]
    assert (
        f"support {bundle.support_before} to {bundle.support_after}, lift {bundle.lift_before:.2f} to"
        in shown[0]
    )
    assert shown[0].endswith("GUESSABLE by lift")


def test_the_export_is_refused_until_that_is_accepted_and_the_report_records_it(db, guessable):
    with pytest.raises(
        HidingError, match=r"\{0, 1\} stands out by a hole.*accept=\['guessable'\]"
    ) as refusal:
        ppum_sql.export(db.conn, "r.csv")
    assert (refusal.value.code, refusal.value.count) == ("guessable", 2)
    assert (list(Path().iterdir()), ppum_sql.runs(db.conn)[0].handed_over) == ([], False)
    before = ppum_sql.report(db.conn, "before.html")
    assert not before.ok
    assert "The export is refused." in before.path.read_text("utf-8")

    exported = ppum_sql.export(db.conn, "r.csv", accept=["guessable"])
    assert [(f.code, f.severity) for f in exported.findings] == [("guessable", "note")]
    after = ppum_sql.report(db.conn, "after.html")
    page = after.path.read_text("utf-8")
    assert after.ok
    assert "<dt>Accepted</dt><dd>guessable" in page
    assert "could guess 2 of the 4" in page
    assert "✓" not in page
    assert not ppum_sql.audit(db.conn)


def test_a_run_without_cover_is_exported_but_not_called_safe(duck):
    result = ppum_sql.sanitize(fill(duck, lines()), [(0, 1)], 1200, cover=0)
    assert (result.audit.ok, result.findings, ppum_sql.export(duck.conn, "r.csv").findings) == (False, [], [])
    assert "✓" not in ppum_sql.report(duck.conn, "r.html").path.read_text("utf-8")


def test_the_command_exits_1_and_spells_the_remedy_its_own_way(duck, ppum):
    fill(duck, lines())
    sanitized = ppum("sanitize", "--hide", "0,1", "--min-utility", 1200, db=duck)
    assert (sanitized.code, "GUESSABLE" in sanitized.out, "hidden\n" in sanitized.out) == (0, True, False)
    assert "`audit`" in ppum("verify", db=duck).out
    audited = ppum("audit", "--json", db=duck)
    assert (audited.code, audited.json["ok"], audited.json["secrets"][0]["signs"]) == (1, False, ["hole"])
    assert "{0, 1} stands out by a hole" in ppum("audit", db=duck).out
    refused = ppum("export", "--to", "r.csv", db=duck)
    assert (refused.code, "export with --accept guessable." in refused.err) == (1, True)
    assert ppum("export", "--to", "r.csv", "--accept", "guessable", "--strict", db=duck).code == 0


def test_a_small_table_is_not_judged_and_says_so(shop, ppum):
    result = ppum_sql.sanitize(shop.conn, [("A", "C", "D")], 80)
    audit = ppum_sql.audit(shop.conn)
    assert audit
    assert [(f.code, f.severity) for f in audit.findings] == [("too_few_look_alikes", "note")]
    assert "not judged" in str(result)
    assert ppum_sql.export(shop.conn, "r.csv").findings == []
    assert ppum("audit", "--strict", db=shop).code == 0


@pytest.mark.parametrize("accept", [["guesable"], ["exposed"], True, None])
def test_only_a_known_refusal_can_be_accepted(duck, accept):
    with pytest.raises(PpumError, match="Choose among: guessable") as refusal:
        ppum_sql.export(duck.conn, "r.csv", accept=accept)
    assert refusal.value.code == "bad_argument"


def test_a_release_that_has_changed_gets_no_verdict(shop):
    ppum_sql.sanitize(shop.conn, [("A", "C", "D")], 80)
    shop.run("DELETE FROM transactions_sanitized WHERE tid = 1")
    audit = ppum_sql.audit(shop.conn)
    assert (audit.ok, audit.secrets, [f.code for f in audit.findings]) == (False, (), ["release_changed"])


def test_a_purge_removes_the_audit(db, guessable):
    counts = [f"SELECT count(*) FROM ppum.{table}" for table in ("audits", "signs", "look_alikes")]
    assert all(map(db.value, counts))
    ppum_sql.purge(db.conn, 1)
    assert not any(map(db.value, counts))


def test_a_run_that_stored_no_audit_gets_the_same_one_afresh(db, guessable):
    for table in ("run_options", "audits", "signs", "look_alikes"):
        db.run(f"DELETE FROM ppum.{table}")
    expected = [replace(secret, lift_before=None) for secret in guessable.audit.secrets]
    assert list(ppum_sql.audit(db.conn).secrets) == expected
    with pytest.raises(HidingError, match="could guess 2 of the 4"):
        ppum_sql.export(db.conn, "r.csv")


def test_a_stored_audit_needs_no_kernel(duck):
    ppum_sql.sanitize(fill(duck, lines()), [(0, 1)], 1200)
    duck.close()
    program = (
        "import duckdb, ppum_sql, sys; conn = duckdb.connect(sys.argv[1]); assert not ppum_sql.audit(conn);"
        "ppum_sql.export(conn, 'r.csv', accept=['guessable']); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, duck.url], check=True)
