import json
from typing import NamedTuple

import pytest

from ppum_sql.cli import cli
from ppum_sql.cli.shell import run


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PPUM_DB", raising=False)


@pytest.fixture
def ppum(capsys):
    """Run a command line in this process, on a test's database if one is given."""

    def command(*arguments, db=None):
        if db:
            db.close()
        code = run(cli, [*map(str, arguments), *(["--db", db.url] if db else [])])
        if db:
            db.conn = db.connect()
        return Ran(code, *capsys.readouterr())

    return command
