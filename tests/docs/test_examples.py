import runpy
import shlex
import shutil
from pathlib import Path

import ppum_sql
from tests.formats.test_export import hide, parquet_rows

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_the_papers_table(capsys):
    runpy.run_path(str(EXAMPLES / "paper_table.py"))
    assert capsys.readouterr().out.endswith("Hidden in the release: True\nHidden in the original: False\n")


def test_every_query_on_the_views_answers(shop):
    hide(shop, threshold=50)
    queries = [text for text in (EXAMPLES / "queries.sql").read_text("utf-8").split(";\n") if text.strip()]
    assert [bool(shop.rows(query)) for query in queries] == [True] * 5


def test_three_months_of_the_postgres_job(pg, ppum):
    """The script's own command lines, run in this process to spare nine start-ups."""
    folder = EXAMPLES / "monthly"
    pg.run((folder / "shop.sql").read_text("utf-8"))
    commands = [
        line
        for line in (folder / "release.sh").read_text("utf-8").splitlines()
        if line.startswith("ppum-sql")
    ]
    for name in ("outbox", "private"):
        Path(name).mkdir()
    earlier = [[], []]
    for month in ("2025-01", "2025-02", "2025-03"):
        pg.run(f"CALL shop.trade('{month}-01')")
        for line in commands:
            words = [
                w.replace("$month", month).replace("$policy", str(folder / "policy.toml"))
                for w in shlex.split(line)
            ]
            ran = ppum(*words[1:], db=pg)
            assert ran.code == 0, ran
        tables = [
            parquet_rows(f"outbox/{month}/{name}_sanitized_partner.parquet")
            for name in ("order_lines", "orders")
        ]
        for rows, before in zip(tables, earlier, strict=True):
            assert rows[: len(before)] == before != rows
        earlier = tables
    assert ppum_sql.verify(pg.conn, file="outbox/2025-03")
    assert not ppum_sql.verify(pg.conn, table="shop.order_lines")
    assert len(list(Path("private").iterdir())) == 3


def test_the_notebook(capsys):
    cells = runpy.run_path(str(EXAMPLES / "notebook.py"))
    assert cells["result"].rows_deleted == len(cells["sales"]) - len(cells["release"]) > 0
    assert parquet_rows("release.parquet") == list(cells["release"].itertuples(index=False, name=None))
    assert capsys.readouterr().out.endswith("['receipt', 'product', 'quantity']\nSigned off: True\n")


def test_the_scheduled_job_sends_each_order_once(pg, monkeypatch):
    main = runpy.run_path(str(EXAMPLES / "monthly" / "scheduled.py"))["main"]
    monkeypatch.setenv("PPUM_DB", pg.url)
    assert main() == 2
    pg.run((EXAMPLES / "monthly" / "shop.sql").read_text("utf-8"))
    pg.run("CALL shop.trade('2025-01-01')")
    assert main() == main() == 0
    shutil.rmtree("outbox")  # as if the job had died once the handover was recorded
    shutil.rmtree("private")
    pg.run("CALL shop.trade('2025-02-01')")
    assert main() == 0
    files = sorted(Path("outbox").glob("*/orders_*.parquet"))
    sent = [(row[0],) for file in files for row in parquet_rows(file)]
    assert len(files) == 2
    assert sent == pg.rows("SELECT order_id FROM shop.orders WHERE status = 'paid' ORDER BY 1")
    Path("private/run-2.html").unlink()
    pg.run("UPDATE shop.order_lines_sanitized_supplier SET quantity = 9")
    assert main() == 1
