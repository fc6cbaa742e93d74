import os
import shutil
import stat
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import ppum_sql
from tests import paper
from tests.formats.test_export import hide

SCRIPT = "<script>document.title='run'</script>"
IMAGE = '"><img src=x onerror="document.title=\'run\'">{{ 7 * 7 }}' + "W" * 80


def text_of(db, **options):
    written = ppum_sql.report(db.conn, "r.html", overwrite=True, **options)
    return written, written.path.read_text("utf-8")


def test_the_page_is_private_and_shows_the_runs_figures(shop):
    result = hide(shop, threshold=50)
    sha256 = ppum_sql.export(shop.conn, "r.csv").sha256
    written, page = text_of(shop)
    assert written.ok
    assert stat.S_IMODE(os.stat("r.html").st_mode) == 0o600
    assert result.lost
    lost = [pattern for (pattern,) in shop.rows("SELECT pattern FROM ppum.side_effects")]
    figures = [
        f"<b>{float(f'{100 * share:.3g}'):g}%</b>"
        for share in (result.misses_cost, result.modification_ratio)
    ]
    for expected in ["Confidential", "The sensitive itemset is hidden", "{A, C, D}", sha256, *lost, *figures]:
        assert expected in page


def test_the_verdict_is_that_of_the_table_now(shop):
    hide(shop)
    hide(shop, threshold=1000)
    assert "Run 2 has since rewritten" in text_of(shop, run_id=1)[1]
    assert "No row was edited" in text_of(shop)[1]
    shop.run("DELETE FROM transactions_sanitized WHERE tid = 1")
    written, page = text_of(shop)
    assert not written.ok
    assert "Do not hand this release over" in page


def test_sequences_are_reported_by_support(db):
    db.table("events", "sid INTEGER, pos INTEGER, item TEXT", paper.EVENTS)
    ppum_sql.sanitize_sequences(db.conn, [[("a",), ("c",)]], min_support=3, cover=0)
    page = text_of(db)[1]
    assert "{a} &gt; {c}" in page
    assert "none reaches a support of 3" in page


def test_in_a_browser_names_stay_text_and_nothing_overflows(duck):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    names = {"A": SCRIPT, "B": "B", "C": IMAGE, "D": "D"}
    duck.shop(
        [(t, names[i], q) for t, i, q in paper.WITHOUT_E], {names[i]: p for i, p in paper.PROFITS.items()}
    )
    duck.run("ALTER TABLE profits ADD COLUMN name TEXT; UPDATE profits SET name = '<b>' || item")
    hide(duck, [(SCRIPT, IMAGE, "D")], 50, source=ppum_sql.Source(label="name", where="item <> '<script>'"))
    text_of(duck)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, requests = browser.new_page(bypass_csp=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("r.html").resolve().as_uri())
        assert page.title().startswith("Confidential")
        assert page.locator("script, [onerror], th b").count() == 0
        assert SCRIPT in page.inner_text("#secrets")
        assert IMAGE in page.inner_text("#secrets")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
