"""What every verb shares: the connection, JSON, errors and the exit code."""

from __future__ import annotations

import dataclasses
import functools
import io
import json
import re
import shutil
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO, cast

import click

from ppum_sql.errors import FLAGS, HidingError, PpumError, printable

if TYPE_CHECKING:
    from ppum_sql.backends.connect import Mode
    from ppum_sql.model.findings import Finding

OK, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_OTHER_FLAGS = {
    "conn": "--db",
    "sensitive": "--hide",
    "profits=None": "--row-profits",
    "qty=None": "--qty ''",
    "client": "--scheduler",
    **{
        f"{role}.{key}": f"--{role}-{key}"
        for role in ("baskets", "items")
        for key in ("key", "keep", "derive")
    },
    "budget.patterns": "--budget-patterns",
    "budget.steps": "--budget-steps",
    "budget.memory": "--budget-memory",
}


class Answer(NamedTuple):
    """What a verb found: `data` for scripts, and `show` for people."""

    data: object
    show: Callable[[], None]
    findings: Sequence[Finding] = ()
    ok: bool = True


def without_passwords(text: str) -> str:
    """Text with the password of any connection string in it masked."""
    text = re.sub(r"(\w:/+[^\s:/]*:)[^\n]*@", r"\1***@", text)
    return re.sub(r"(?i)(password\s*=\s*)('(\\.|[^'\\])*'|\S+)", r"\1***", text)


def connect(db: str | None, mode: Mode) -> AbstractContextManager[Any]:
    from ppum_sql.backends import connect  # imports numpy

    return connect.connect(db, mode)


def wrapped(line: str, stream: TextIO) -> str:
    """A printable line, broken between words if it goes to a terminal."""
    if not stream.isatty():
        return printable(line)
    width = shutil.get_terminal_size().columns
    return textwrap.fill(
        printable(line), width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def _flags(context: click.Context) -> dict[str, str]:
    """Every verb's flags, since a remedy may be for another verb. Those of the running one win."""
    verbs = cast(click.Group, context.find_root().command).commands.values()
    options = (p for verb in (*verbs, context.command) for p in verb.params if isinstance(p, click.Option))
    return {str(option.name): option.opts[0] for option in options} | _OTHER_FLAGS


def _json(value: Any) -> Iterator[str]:
    """JSON in pieces. The standard encoder can write neither a Decimal exactly nor a stream."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        yield "{"
        for n, (key, part) in enumerate(value.items()):
            yield f"{', ' if n else ''}{json.dumps(key)}: "
            yield from _json(part)
        yield "}"
    elif isinstance(value, list | tuple | Iterator):
        yield "["
        for n, part in enumerate(value):
            yield (", " if n else "") + "".join(_json(part))
        yield "]"
    elif isinstance(value, Decimal) and value.is_finite():
        yield f"{value:f}"
    else:
        yield json.dumps(value, default=str)


def _print_json(value: object) -> None:
    sys.stdout.writelines(_json(value))
    print(flush=True)


def _complain(error: PpumError, as_json: bool) -> None:
    cause, remedy = without_passwords(error.cause), without_passwords(error.remedy)
    if as_json:
        _print_json({"error": {"code": error.code, "message": cause, "remedy": remedy}})
    for line in f"Error: {cause} {remedy}".strip().split("\n"):
        click.secho(wrapped(line, sys.stderr), fg="red", err=True)


def verb(action: Callable[..., Answer]) -> Callable[..., int]:
    """Add the common options to a command, print its answer, and turn that into the exit code."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead of tables.")
    @click.option("--strict", is_flag=True, help="Exit 1 on a warning.")
    @click.option("--debug", is_flag=True, help="Print the traceback of an error.")
    @functools.wraps(action)
    def command(as_json: bool, strict: bool, debug: bool, **options: Any) -> int:
        context = click.get_current_context()
        context.meta["strict"] = strict
        context.call_on_close(functools.partial(FLAGS.reset, FLAGS.set(_flags(context))))
        try:
            answer = action(**options)
            if as_json:
                _print_json(answer.data)
            else:
                answer.show()
        except BrokenPipeError:
            raise  # click ends quietly
        except Exception as error:
            if debug:
                click.echo(without_passwords(traceback.format_exc()), err=True)
            remedy = "" if debug else "Run again with --debug to see where."
            unexpected = PpumError(f"Unexpected {type(error).__name__}: {error}.", remedy, "unexpected")
            _complain(error if isinstance(error, PpumError) else unexpected, as_json)
            return FAILED if isinstance(error, HidingError) else BAD_INPUT
        failing = ("error", "warning") if strict else ("error",)
        return OK if answer.ok and not any(f.severity in failing for f in answer.findings) else FAILED

    return command


def run(cli: click.Group, arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code."""
    try:
        return int(cli.main(arguments, prog_name="ppum-sql", standalone_mode=False) or OK)
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        click.echo(without_passwords(shown.getvalue()), err=True, nl=False)  # it quotes stray arguments
        return BAD_INPUT
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
