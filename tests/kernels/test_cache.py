"""Each test installs a copy of the package with one small kernel, and calls that in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ppum_sql

MODULES = {
    "rates": "RATE = 2\n",
    "prices": """
from ppum_sql.kernels import inlined
from . import rates

@inlined
def price(units):
    return rates.RATE * units
""",
    "lines": """
from typing import NamedTuple

class Line(NamedTuple):
    units: int
    discount: int
""",
    "totals": """
from ppum_sql.kernels import kernel
from ppum_sql.prices import price

@kernel
def total(line):
    return price(line.units) - line.discount
""",
}
PROGRAM = """
from ppum_sql.lines import Line
from ppum_sql.totals import total
print(total(Line(10, 1)), "loaded" if total.stats.cache_hits else "compiled")
"""


class Install:
    def __init__(self, folder):
        self.package, self.home, self.temporary = folder / "ppum_sql", folder / "home", folder / "tmp"
        shutil.copytree(
            Path(ppum_sql.__file__).parent, self.package, ignore=shutil.ignore_patterns("__pycache__")
        )
        self.temporary.mkdir()
        for name, text in MODULES.items():
            (self.package / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        file = self.package / name
        file.write_text(file.read_text().replace(old, new, 1))

    def make_read_only(self):
        """A file in the folder's place stops root too, as permissions would not."""
        (self.package / "__pycache__").touch()

    def run(self, program=PROGRAM):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
        env |= {"HOME": str(self.home), "TMPDIR": str(self.temporary)}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=self.package.parent, env=env, text=True).strip()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_a_kernel_is_compiled_again_exactly_when_something_that_it_uses_changes(install):
    assert install.run() == "19 compiled"
    install.edit("cli/__init__.py", "", "# unrelated\n")
    assert install.run() == "19 loaded"
    install.edit("rates.py", "2", "3")
    assert install.run() == "29 compiled"
    install.edit("prices.py", "* units", "+ units")
    assert install.run() == "12 compiled"
    install.edit("lines.py", "units: int\n    discount", "discount: int\n    units")
    assert install.run() == "-6 compiled"


def test_an_upgrade_leaves_no_stale_files(install):
    install.run()
    before = set(install.package.rglob("*.nb[ic]"))
    (install.package / "prices.py").rename(install.package / "costs.py")
    install.edit("totals.py", "from ppum_sql.prices", "\nfrom ppum_sql.costs")
    assert install.run() == "19 compiled"
    after = set(install.package.rglob("*.nb[ic]"))
    assert len(after) == len(before) > 0
    assert not after & before


@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_install_compiles_once_for_each_version(install, has_home):
    install.make_read_only()
    install.home.mkdir() if has_home else install.home.touch()
    assert [install.run(), install.run()] == ["19 compiled", "19 loaded"]
    assert any((install.home if has_home else install.temporary).rglob("*.nbc"))
    install.edit("rates.py", "2", "3")
    assert install.run() == "29 compiled"


def test_kernels_are_not_kept_where_other_users_can_write(install):
    install.make_read_only()
    install.home.touch()
    shared = install.temporary / f"ppum-sql-kernels-{os.getuid()}"
    shared.mkdir()
    shared.chmod(0o777)
    assert install.run() == "19 compiled"
    assert not any(shared.iterdir())
