import os
import subprocess
import sys
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

import ppum_sql
from ppum_sql.cli import cli
from tests import paper
from tests.docs import reference

HIDE = ("sanitize", "--hide", "A,C,D", "--min-utility", 60, "--strategy", "hhuif", "--cover", 0)


def imported(*arguments):
    """The top-level modules that a command imports in a process of its own."""
    command = [sys.executable, "-X", "importtime", "-m", "ppum_sql.cli", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.split("|")[-1].strip().split(".")[0] for line in lines}


def test_from_a_file_to_an_export_and_a_report_in_five_commands(db, ppum):
    lines = [
        f'{tid};00{item};{qty};{paper.PROFITS[item]},50;"Name\n{item}"\n'
        for tid, item, qty in paper.WITHOUT_E
    ]
    Path("in.csv").write_text("Invoice;Stock Code;Qty %;Price;Name\n" + "".join(lines))
    source = (
        "--tid",
        "Invoice",
        "--item",
        "Stock Code",
        "--qty",
        "Qty %",
        "--profit",
        "Price",
        "--row-profits",
    )
    mine = (
        "mine",
        "--table",
        "sales",
        *source,
        "--label",
        "Name",
        "--min-utility",
        "55%",
        "--write-policy",
        "p.toml",
    )
    assert "13 rows" in ppum("load", "in.csv", "--table", "sales", db=db).out
    assert r"{Name\nB + Name\nC + Name\nD}" in ppum(*mine, db=db).out
    assert os.stat("p.toml").st_mode & 0o077 == 0
    result = ppum("sanitize", "--policy", "p.toml", "--strategy", "fuld", "--json", db=db).json
    assert [s["pattern"] for s in result["sensitive"]] == ["{00B, 00C, 00D}", "{00B, 00D}", "{00C, 00D}"]
    assert ppum("export", "--to", "r.parquet", db=db).code == 0
    assert ppum("report", "--to", "r.html", db=db).code == 0
    assert ppum("verify", "--file", "r.parquet", db=db).code == 0
    assert ppum("verify", "--file", "in.csv", db=db).code == 1
    assert "handed over" in ppum("runs", db=db).out
    assert ppum(*mine, db=db).code == 2


def test_sequences_through_a_starter_policy_and_through_flags(db, ppum):
    db.table("clicks", "sid INTEGER, pos INTEGER, item TEXT", paper.EVENTS)
    found = ppum("mine", "--table", "clicks", "--min-support", 2, "--json", db=db).json
    assert found["count"] == len(found["patterns"]) == 53
    assert ppum("mine", "--events", "clicks", "--top-k", 8, "--write-policy", "p.toml", db=db).code == 0
    result = ppum("sanitize", "--policy", "p.toml", "--cover", 0, "--json", db=db).json
    assert (result["sensitive"][0]["pattern"], result["hiding_failure"]) == ("{a} > {b}", 0)
    dry = ppum("sanitize", "--policy", "p.toml", "--hide", "a,b > c", "--min-support", 2, "--dry-run", db=db)
    assert "{a, b} > {c}" in dry.out
    assert "deleted" in dry.out
    assert len(ppum("runs", "--json", db=db).json) == 1


def test_exit_codes(shop, ppum):
    assert ppum("verify", db=shop).code == 2
    assert ppum("check", "--hide", "A,Z", "--qty", "qty", db=shop).code == 1
    assert ppum(*HIDE, "--editable", "tid = 1", db=shop).code == 1
    assert ppum(*HIDE, db=shop).code == 0
    assert ppum("verify", db=shop).code == 0
    assert ppum("verify", "--table", "transactions", db=shop).code == 1
    shop.run("DELETE FROM transactions_sanitized WHERE tid = 1")
    verdict = ppum("verify", "--json", db=shop)
    assert (verdict.code, verdict.json["ok"], verdict.json["intact"]) == (1, False, False)
    assert ppum("export", "--to", "r.csv", db=shop).code == 1
    assert ppum("report", "--to", "r.html", db=shop).code == 1


def test_strict_stops_a_run_before_it_writes(shop, ppum):
    shop.insert("transactions", [(5, "A", -1)])
    assert ppum("check", db=shop).code == 0
    assert ppum("check", "--strict", db=shop).code == 1
    stopped = ppum(*HIDE, "--strict", "--json", db=shop)
    assert (stopped.code, stopped.json["findings"][0]["code"]) == (1, "ignored_rows")
    assert ppum_sql.runs(shop.conn) == []


def test_in_place_undo_and_purge(shop, ppum):
    before = shop.bag("transactions")
    Path("p.toml").write_text("in_place = true")
    assert ppum(*HIDE, "--policy", "p.toml", "--no-in-place", db=shop).code == 0
    assert shop.bag("transactions") == before
    assert ppum(*HIDE, "--policy", "p.toml", db=shop).code == 0
    assert shop.bag("transactions") != before
    assert ppum("undo", "--json", db=shop).json["undone"]
    assert shop.bag("transactions") == before
    assert ppum("purge", db=shop).code == 2
    assert ppum("purge", "--run", 1, "--json", db=shop).json["purged"]


def test_a_mined_table_can_be_hidden(shop, ppum):
    assert ppum("mine", "--top-k", 1, "--to-table", "best", db=shop).code == 0
    result = ppum(
        "sanitize",
        "--sensitive-table",
        "best",
        "--min-utility",
        160,
        "--strategy",
        "hhuif",
        "--json",
        db=shop,
    )
    assert [status["pattern"] for status in result.json["sensitive"]] == ["{B, C, D}"]


def test_bad_input_gives_a_message_and_a_traceback_only_on_request(duck, ppum):
    failed = ppum("mine", "--min-utility", 1, "--json", db=duck)
    assert (failed.code, failed.json["error"]["code"]) == (2, "missing_table")
    assert "Traceback" not in failed.err
    assert "Traceback" in ppum("mine", "--min-utility", 1, "--debug", db=duck).err
    for arguments, message in [
        (["mine"], "No threshold"),
        (["sanitize", "--min-utility", 1], "Nothing is named"),
        ([*HIDE, "--most-frequent", 1], "several ways"),
        (["load", "absent.csv"], "does not exist"),
    ]:
        assert message in ppum(*arguments, db=duck).err


def test_a_remedy_names_the_option_that_fixes_it(db, ppum):
    db.shop(paper.AS_PRINTED, paper.PROFITS)
    assert "set --default-profit" in ppum(*HIDE, db=db).err
    assert "Set --qty to one of" in ppum("check", "--qty", "amount", db=db).out


def test_only_a_successful_load_creates_a_database(ppum):
    Path("in.csv").write_text("a,b\n1\n")
    assert "does not exist" in ppum("runs", "--db", "new.duckdb").err
    assert "not a DuckDB file" in ppum("load", "in.csv", "--db", "in.csv").err
    assert ppum("load", "in.csv", "--db", "new.duckdb").code == 2
    assert os.listdir() == ["in.csv"]


def test_reading_verbs_share_a_file_that_is_open_read_only(duck, ppum):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    ppum(*HIDE, db=duck)
    duck.close()
    duck.connect(read_only=True)
    for arguments in (
        ["check"],
        ["mine", "--top-k", 1],
        [*HIDE, "--dry-run"],
        ["verify"],
        ["report", "--to", "r"],
        ["runs"],
    ):
        assert ppum(*arguments, "--db", duck.url).code == 0


def test_libpqs_variables_name_the_database(pg, ppum, monkeypatch):
    for key, value in conninfo_to_dict(pg.url).items():
        monkeypatch.setenv({"dbname": "PGDATABASE"}.get(key, f"PG{key.upper()}"), value)
    assert ppum("runs").out == "This database has no runs.\n"


@pytest.mark.parametrize(
    "target",
    [
        "postgresql://u:sesame@/db?host={folder}",
        "postgresql://u:sesame%zz@/db?host={folder}",
        "postgresql://u:open@sesame@/db?host={folder}",
        "postgresql://u:sesame/open@/db?host={folder}",
        "postgresql://u:5/sesame@/db?host={folder}",
        "postgresql:///db?host={folder}&password=sesame",
        "host={folder} password=open sesame",
        "postgresql:/u:sesame@/db",
    ],
)
def test_no_password_is_printed(ppum, tmp_path, target):
    target = target.format(folder=tmp_path)  # a socket folder in which no server listens
    failed = ppum("runs", "--db", target, "--debug", "--json")
    assert failed.code == 2
    assert "sesame" not in failed.out + failed.err
    if " " not in target:
        assert "sesame" not in ppum("runs", target).err


def test_output_is_exact_and_inert(duck, ppum):
    item = "\x1b[2J[bold]x"
    duck.shop([(1, item, 3)], {item: "12345678901234.5678"}, profit="DECIMAL(18,4)")
    assert '"utility": 37037036703703.7034' in ppum("mine", "--top-k", 1, "--json", db=duck).out
    assert r"{\x1b[2J[bold]x}" in ppum("mine", "--top-k", 1, db=duck).out


def test_a_dask_scheduler_gives_the_local_result(duck, ppum):
    distributed = pytest.importorskip("distributed")
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    mine = ("mine", "--min-utility", 40, "--json")
    options = {
        "n_workers": 1,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster:
        assert (
            ppum(*mine, "--scheduler", cluster.scheduler_address, db=duck).json == ppum(*mine, db=duck).json
        )
        assert cluster.scheduler.n_tasks


def test_the_demo_hides_its_three_best_bundles(ppum):
    demo = ppum("demo", "--baskets", 2000, "--report", "r.html")
    assert demo.code == 0
    assert [line.split()[-1] for line in demo.out.splitlines() if " + " in line][:3] == ["hidden"] * 3
    assert "Misses Cost" in demo.out
    assert "All 3 sensitive itemsets are hidden" in Path("r.html").read_text("utf-8")


def test_help_imports_nothing_heavy():
    assert not imported("--help") & {"numpy", "duckdb", "psycopg", "pyarrow", "pydantic", "rich", "numba"}


def test_handing_over_needs_no_kernel(duck, ppum):
    duck.shop(paper.WITHOUT_E, paper.PROFITS)
    ppum(*HIDE, db=duck)
    duck.close()
    calls = "p.export(c, 'r.spmf'); p.verify(c, file='r.spmf'); p.report(c, 'r.html')"
    code = f"import sys, duckdb, ppum_sql as p; c = duckdb.connect(sys.argv[1]); {calls}; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, duck.url], text=True) == "False\n"


def test_the_reference_is_complete_and_current():
    assert all(
        command.help and all(p.help for p in command.params if p.param_type_name == "option")
        for command in cli.commands.values()
    )
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run: python -m tests.docs.reference"
