import inspect
import re

import ppum_sql
from ppum_sql.api.export import Exported
from ppum_sql.model.audit import AuditedSecret
from ppum_sql.model.result import Status
from tests.docs.transcripts import ROOT

NOT_OURS = {"duckdb", "int", "Decimal", "None", "len"}
PUBLIC = {name: getattr(ppum_sql, name) for name in ppum_sql.__all__}


def _parameters(function):
    return set(inspect.signature(function).parameters)


def _members(thing):
    if not inspect.isclass(thing):
        return _parameters(thing)
    return {*dir(thing), *getattr(thing, "__annotations__", ()), *_parameters(thing.__init__)}


def unknown_names(text):
    """What a page names in backticks or in a signature, and the package neither has nor accepts."""
    known = NOT_OURS.union(PUBLIC, *map(_members, [*PUBLIC.values(), Status, Exported, AuditedSecret]))
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    spans = [re.sub(r"[(=].*", "", span) for span in re.findall(r"`([^`]+)`", prose)]
    named = [
        span for span in spans if re.fullmatch(r"\.?[A-Za-z_][\w.]*( \.\w+)*", span) and "shop." not in span
    ]
    unknown = {name for span in named for name in re.findall(r"\w+", span)} - known
    signatures = "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL)).replace("()", "")
    for function, arguments in re.findall(r"(\w+)\((.*?)\)", signatures, re.DOTALL):
        unknown |= set(re.findall(r"(?:^|,)\s*(\w+)", arguments)) - _parameters(PUBLIC[function])
    return unknown


def test_every_name_on_the_interface_page_exists():
    assert unknown_names((ROOT / "docs" / "interface.md").read_text("utf-8")) == set()


def test_a_name_that_does_not_exist_is_noticed():
    assert unknown_names("`.lost .mislaid`\n```text\nmine(conn, cover=0)\n```") == {"mislaid", "cover"}
