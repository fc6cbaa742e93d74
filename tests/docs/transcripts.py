"""Run the examples of a page. `python -m tests.docs.transcripts` rewrites the output that the pages show.

The blocks run in order, in an empty folder:

- `python`: what it prints is the `text` block right after it;
- `console`: each `$ ppum-sql` or `$ cat` line is followed by its output;
- `sql`: runs on shop.duckdb, which is also the commands' database;
- `csv NAME` or `toml NAME`: is saved as that file.
"""

import contextlib
import io
import os
import re
import shlex
import tempfile
from pathlib import Path
from unittest.mock import patch

import duckdb

from ppum_sql.cli import cli
from ppum_sql.cli.shell import run

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", "docs/guide.md", "docs/releases.md", "docs/sequences.md"]
_DATABASE = "shop.duckdb"
_BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```\n(\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL)


def _printed(function, *arguments):
    with io.StringIO() as out, contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
        function(*arguments)
        return "".join(line.rstrip() + "\n" for line in out.getvalue().strip("\n").splitlines())


def _command(line):
    program, *arguments = shlex.split(line)
    if program == "cat":
        return Path(*arguments).read_text("utf-8")
    assert program == "ppum-sql", line
    return _printed(run, cli, arguments)


def _rerun(block, names):
    language, name, body, _ = block.groups()
    if language == "python":
        output = _printed(exec, body, names)
        return f"```python\n{body}```\n" + (output and f"\n```text\n{output}```\n")
    if language == "console":
        lines = re.findall(r"^\$ (.*)", body, re.MULTILINE)
        return "```console\n" + "\n".join(f"$ {line}\n{_command(line)}" for line in lines) + "```\n"
    if language == "sql":
        with duckdb.connect(_DATABASE) as conn:
            conn.execute(body)
    elif name:
        Path(name).write_text(body, "utf-8")
    return block[0]


def rerun(text):
    """The page, with the output that its examples give now."""
    names = {}
    with (
        tempfile.TemporaryDirectory() as home,
        contextlib.chdir(home),
        patch.dict(os.environ, PPUM_DB=_DATABASE),
    ):
        return _BLOCK.sub(lambda block: _rerun(block, names), text)


if __name__ == "__main__":
    for page in (ROOT / name for name in PAGES):
        page.write_text(rerun(page.read_text("utf-8")), "utf-8")
