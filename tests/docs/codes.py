"""The list in docs/codes.md. `python -m tests.docs.codes` adds and drops rows; write each new meaning there."""

import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "codes.md"
HEADING = "| Code | Severity | Meaning |\n|---|---|---|\n"


def modules():
    return {path: ast.parse(path.read_text("utf-8")) for path in (ROOT / "ppum_sql").rglob("*.py")}


def _signatures(tree):
    """The parameters of each function that takes a code, by the name under which the module calls it."""
    found = {
        "Error": ["cause", "remedy", "code"],
        "Finding": ["code", "severity"],
        "findings.add": ["severity", "code"],
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and "code: str" in ast.unparse(node.args):
            found[node.name] = [argument.arg for argument in node.args.args if argument.arg != "self"]
    return found


def codes():
    """Each code in the source with its severities. A code that is computed could not be listed, so it fails."""
    found = defaultdict(set, bad_input={"error"})
    for tree in modules().values():
        signatures = _signatures(tree)
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            name = ast.unparse(call.func)
            parameters = next((names for end, names in signatures.items() if name.endswith(end)), ())
            given = dict(zip(parameters, call.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in call.keywords if parameters}
            if isinstance(code := given.get("code"), ast.Constant):
                severity = given.get("severity", ast.Constant("warning" if "warn" in name else "error"))
                found[code.value] |= {"error", "warning", "note"} & {
                    *re.findall(r"\w+", ast.unparse(severity))
                }
            else:
                assert code is None or ast.unparse(code).endswith("code"), ast.unparse(call)
    return found


def page():
    head, _, rows = PAGE.read_text("utf-8").partition(HEADING)
    meanings = dict(re.findall(r"^\| `(\w+)` \| .*? \| (.*) \|$", rows, re.MULTILINE))
    listed = sorted(codes().items())
    return (
        head
        + HEADING
        + "".join(f"| `{c}` | {', '.join(sorted(s))} | {meanings.get(c, '')} |\n" for c, s in listed)
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
