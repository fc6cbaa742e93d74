import ast
import re

from ppum_sql.cli import cli
from tests.docs import codes


def test_every_code_is_listed_with_its_meaning():
    page = codes.PAGE.read_text("utf-8")
    assert page == codes.page(), "run: python -m tests.docs.codes"
    assert "|  |" not in page


def test_no_message_spells_an_option_for_one_interface_only():
    """The command, its connection and its policy file have no other interface."""
    names = {parameter.name for verb in cli.commands.values() for parameter in verb.params} | {"sensitive"}
    spelled = re.compile(rf" --[a-z]|\w=(True|None)|`({'|'.join(names - {'path'})})`")
    for path, tree in codes.modules().items():
        if "cli" not in path.parts and path.name not in ("connect.py", "policy.py"):
            docstrings = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)]
            texts = (n.value for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in docstrings)
            assert [text for text in texts if spelled.search(str(text))] == [], path
