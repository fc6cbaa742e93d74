import runpy
import shlex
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
