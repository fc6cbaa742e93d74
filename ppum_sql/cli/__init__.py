"""The `ppum-sql` command. Only click is imported until a verb runs, so that `--help` is quick."""

from ppum_sql.cli.commands import cli
from ppum_sql.cli.shell import run

__all__ = ["cli", "main"]


def main() -> None:
    raise SystemExit(run(cli))
