"""The command reference in docs/cli.md. Rewrite it with `python -m tests.docs.reference`."""

from pathlib import Path

import click

from ppum_sql.cli import cli

PAGE = Path(__file__).resolve().parents[2] / "docs" / "cli.md"
MARKER = "<!-- Generated from here on by `python -m tests.docs.reference`. -->\n"


def _rows(command):
    context = click.Context(command)
    records = (p.get_help_record(context) for p in command.params if isinstance(p, click.Option))
    return [
        f"| `{flags}` | {' '.join(text.split())} |".replace("; | and", "; \\| and") for flags, text in records
    ]


def _table(rows):
    return ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []


def reference():
    """Options that several verbs share are listed once, under the verbs that have them."""
    owners = {}
    for name, command in cli.commands.items():
        for row in _rows(command):
            owners.setdefault(row, []).append(name)
    groups = {}
    for row, names in owners.items():
        if len(names) > 1:
            groups.setdefault(tuple(names), []).append(row)
    lines = [""]
    for name, command in cli.commands.items():
        arguments = "".join(f" {p.metavar}" for p in command.params if isinstance(p, click.Argument))
        lines += [f"### `ppum-sql {name}{arguments}`", "", " ".join(command.help.split()), ""]
        lines += _table([row for row in _rows(command) if owners[row] == [name]])
    for names, rows in groups.items():
        title = "every verb" if len(names) == len(cli.commands) else ", ".join(f"`{name}`" for name in names)
        lines += [f"### Options of {title}", "", *_table(rows)]
    return "\n".join(lines)


def page():
    return PAGE.read_text("utf-8").partition(MARKER)[0] + MARKER + reference()


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
