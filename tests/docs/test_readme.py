import re

import pytest

from tests.docs.transcripts import PAGES, ROOT, rerun


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_print_what_the_page_shows(page):
    text = (ROOT / page).read_text("utf-8")
    assert "```text" in text or "```console" in text
    assert rerun(text) == text, (
        "run `python -m tests.docs.transcripts`, and check the sentences around the change"
    )


def test_an_outdated_output_is_noticed():
    assert (
        rerun("```python\nprint(2)\n```\n\n```text\n1\n```\n")
        == "```python\nprint(2)\n```\n\n```text\n2\n```\n"
    )


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [
        (page.parent / path if path else page, anchor)
        for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"))
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text("utf-8"))
    ]
    assert links
    assert [
        (to, anchor) for to, anchor in links if not to.exists() or (anchor and anchor not in _anchors(to))
    ] == []
