"""The `ppum-sql` command. Only click is imported until a verb runs, so that `--help` is quick."""

import io
import signal
import sys

from ppum_sql.cli.commands import cli
from ppum_sql.cli.shell import run

__all__ = ["cli", "main"]


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # roll back and remove drafts, as on Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    raise SystemExit(run(cli))
