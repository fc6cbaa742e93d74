"""Results as people read them. Users' text is never taken for markup or for terminal codes."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from ppum_sql.cli.shell import wrapped
from ppum_sql.errors import printable
from ppum_sql.model.audit import SHORT_LIST, Audit, AuditedSecret, Limit, figure, the_rest
from ppum_sql.model.result import Edit, Move, Result, Status, exposed_among

if TYPE_CHECKING:
    from ppum_sql.api.export import Exported
    from ppum_sql.api.load import Loaded
    from ppum_sql.api.patterns import Pattern, Patterns
    from ppum_sql.api.report import Reported
    from ppum_sql.api.verify import Verdict
    from ppum_sql.model.findings import Finding
    from ppum_sql.records.runs import Run

_ROWS = 20
_COLORS = {"error": "red", "warning": "yellow", "note": "cyan", "EXPOSED": "red", "hidden": "green"}
_COLORS |= {"GUESSABLE": "red", "blends in": "green"}
_RUN_FACTS = (
    "run_id name run_by created_at kind source_schema source_table release_schema release_table in_place strategy cover"
    " max_length release_rows handed_over undone purged"
)


def say(text: str, color: str | None = None) -> None:
    click.secho(wrapped(text, sys.stdout), fg=color, bold=color is not None or None)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], total: int = 0, rest: str = "") -> None:
    """A heading that starts with `#` is that of a column of figures. Piped output is never wrapped.

    What the rows leave out is told by `rest`, or else counted from their `total`.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        is_figure = heading.startswith("#")
        grid.add_column(
            heading.lstrip("#"), justify="right" if is_figure else "left", no_wrap=is_figure, overflow="fold"
        )
    for row in rows:
        grid.add_row(
            *(
                Text(
                    f"{value:,}" if h[0] == "#" and isinstance(value, int | Decimal) else printable(value),
                    _style(h, value),
                )
                for h, value in zip(headings, row, strict=True)
            )
        )
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(grid)
    lines = captured.get().splitlines() if grid.row_count or not rest else []
    rest = rest or f"... and {total - grid.row_count:,} more" * (total > grid.row_count)
    click.echo("\n".join(["", *(line.rstrip() for line in lines), *filter(None, [rest]), ""]))


def _style(heading: str, value: object) -> str:
    return _COLORS.get(str(value), "") if heading == "Status" else ""


def findings(found: Iterable[Finding]) -> None:
    for finding in found:
        label, _, text = wrapped(str(finding), sys.stdout).partition(":")
        click.echo(f"{click.style(label, fg=_COLORS[finding.severity])}:{text}")


def statuses(verdict: Verdict) -> None:
    """The exposed ones first, and then those that were high, so that a long list cannot bury them."""
    if not (found := verdict.sensitive):
        return
    high = set(verdict.notable)
    notable = sum(not s.hidden or s.pattern in high for s in found)
    shown = sorted(found, key=lambda s: (s.hidden, s.pattern not in high))
    shown = shown[: min(_ROWS, notable if len(found) > SHORT_LIST else SHORT_LIST)]
    has_utility = any(status.utility != status.support for status in found)
    rows = [
        [
            verdict.labels.get(s.pattern, s.pattern),
            *[s.utility] * has_utility,
            s.support,
            s.threshold,
            "hidden" if s.hidden else "EXPOSED" if exposed_among([s]) else "ALREADY OUT",
        ]
        for s in shown
    ]
    table(
        ["Sensitive pattern", *["#Utility"] * has_utility, "#Support", "#Threshold", "Status"],
        rows,
        rest=the_rest(len(shown), notable, len(found)),
    )


def _state(secret: AuditedSecret, is_run: bool) -> str:
    if secret.guessable or secret.limit is Limit.ALREADY_OUT:
        return "GUESSABLE" if secret.guessable else "ALREADY OUT"
    return "hidden" if is_run else "not judged" if secret.limit else "blends in"


def secrets(audit: Audit, found: Sequence[Status] = ()) -> None:
    """The secrets before and after. A run that has just `found` them in its release adds their utility."""
    if not audit.secrets:
        return
    shown, rest = audit.named(_ROWS)
    status = {s.pattern: s for s in found}
    columns: dict[str, list[Any]] = {"Sensitive pattern": [s.labels or s.pattern for s in shown]}
    if any(s.utility != s.support for s in found):
        columns["#Utility"] = [status[s.pattern].utility for s in shown]
    if found:
        columns["#Threshold"] = [status[s.pattern].threshold for s in shown]
    columns["#Support"] = [f"{s.support_before:,} to {s.support_after:,}" for s in shown]
    for name in {name for name, _, after in (s.strength for s in shown) if after is not None}:
        columns[f"#{name.capitalize()}"] = [" to ".join(map(figure, s.strength[1:])) for s in shown]
    columns["Status"] = [_state(s, bool(found)) for s in shown]
    table(list(columns), zip(*columns.values(), strict=True), rest=rest)


def loaded(result: Loaded) -> None:
    say(f"Loaded {result.rows:,} rows of {result.format} into {result.table}.", "green")
    table(["Column", "Type"], result.columns.items())
    if result.profits:
        say(f"The items' profits are in the table {result.profits}.")
    findings(result.findings)


def checked(found: Sequence[Finding], ok: bool) -> None:
    findings(found)
    say("The check passed." if ok else "The check failed. Nothing was written.", "green" if ok else "red")


def named(pattern: Pattern, names: Iterable[object], plus: str = ", ") -> str:
    """A pattern's shape, filled with its items or their labels."""
    texts = map(str, names)
    return " > ".join("{" + plus.join(islice(texts, len(element))) + "}" for element in pattern.elements)


def patterns(listed: Iterable[Pattern], limit: int | None, total: int, keys: bool = True) -> None:
    """Without `keys`, items that have names go by those alone."""
    if best := list(islice(listed, _ROWS if limit is None else limit)):
        columns: dict[str, list[Any]] = {}
        if keys or not best[0].labels:
            columns["Pattern"] = [named(p, p.items) for p in best]
        if best[0].labels:
            columns["Names"] = [named(p, p.labels or (), " + ") for p in best]
        if best[0].utility is not None:
            columns["#Utility"] = [p.utility for p in best]
        columns["#Support"] = [p.support for p in best]
        if any(p.lift for p in best):
            columns["#Lift"] = ["" if p.lift is None else f"{p.lift:,.2f}" for p in best]
        table(list(columns), zip(*columns.values(), strict=True), total)


def mined(found: Patterns, is_sequences: bool, limit: int | None, to_table: str | None) -> None:
    what = "sequential pattern" if is_sequences else "itemset"
    say(f"Found {len(found):,} {what}{'s' * (len(found) != 1)}. {found.hint}".strip())
    patterns(found, limit, len(found))
    if to_table:
        say(f"All of them are in the table {to_table}.")


def mined_facts(found: Patterns, limit: int | None, to_table: str | None) -> dict[str, Any]:
    listed = islice(found, limit)
    return {
        "count": len(found),
        "patterns": listed,
        "within_reach": found.within_reach,
        "table": to_table,
        "policy": None,
    }


def result_facts(result: Result) -> dict[str, Any]:
    """The edits are listed only for a dry run, since a real one has them in `ppum.changes`."""
    return {name: value for name, value in vars(result).items() if name != "edits" or result.run_id is None}


def metrics(result: Result) -> None:
    for line in str(replace(result, table="", findings=[], audit=None)).splitlines()[1:]:
        say(line.strip())


def _becomes(edit: Edit | Move) -> object:
    return f"moved to {edit.new_tid}" if isinstance(edit, Move) else edit.new_qty or "deleted"


def sanitized(result: Result) -> None:
    title = "Dry run, nothing written" if result.run_id is None else f"Run {result.run_id}, committed"
    is_sound = result.audit is None or result.audit.ok
    say(f"{title}: {result.table}", "green" if is_sound else "yellow")
    if result.audit is not None:
        secrets(result.audit, result.sensitive)
    if result.run_id is None and result.edits:
        has_pos = result.edits[0].pos is not None
        rows = [[e.tid, *[e.pos] * has_pos, e.item, e.old_qty, _becomes(e)] for e in result.edits[:_ROWS]]
        table(
            [*(["Sequence", "Position"] if has_pos else ["Basket"]), "Item", "#Was", "#Becomes"],
            rows,
            len(result.edits),
        )
    metrics(result)
    if result.audit is not None:
        say(f"Audit               {result.audit.verdict}", None if is_sound else "red")
    findings(result.findings)


def audited(audit: Audit) -> None:
    say(f"The release of run {audit.run_id}, as a recipient would see it:")
    secrets(audit)
    for secret in audit.worst_first()[:_ROWS]:
        for reason in secret.reasons:
            say(f"{secret.labels or secret.pattern} stands out by {reason}.")
    for finding in audit.findings:
        if finding.code == "guessable":
            say(finding.remedy)
        else:
            findings([finding])
    color = "red" if not audit.ok else "green" if audit.is_complete else "yellow"
    say(f"Audit: {audit.verdict}.", color)


def verified(verdict: Verdict) -> None:
    say(f"{verdict.target}, against run {verdict.run_id}:")
    statuses(verdict)
    conclusion(verdict)
    if verdict.ok:
        say("Whether a recipient could still guess one is for `audit` to say.")


def _hidden(found: Sequence[Finding]) -> str:
    where = " in the new baskets" * any(finding.code == "already_out" for finding in found)
    return f"every secret is below the threshold{where}"


def conclusion(verdict: Verdict) -> None:
    findings(verdict.findings)
    if not verdict.ok:
        say("Verification failed.", "red")
    else:
        say(
            f"Verified: {_hidden(verdict.findings)}{', and the content is intact' * bool(verdict.intact)}.",
            "green",
        )


def exported(result: Exported) -> None:
    say(f"Exported {result.rows:,} rows of run {result.run_id} to {result.path}.", "green")
    say(f"Columns: {', '.join(result.columns)}")
    for table, columns in result.related.items():
        say(f"With {table}: {', '.join(columns)}")
    say(f"Read back and verified: the content is intact, and {_hidden(result.findings)}.")
    say(f"SHA-256 {result.sha256}")
    findings(result.findings)


def reported(result: Reported) -> None:
    say(f"Wrote the report on run {result.run_id} to {result.path}.", "green" if result.ok else "red")
    say("It names the secrets, so only you can read it. Never send it with the release.")
    findings(result.findings)


def run_facts(run: Run) -> dict[str, Any]:
    """What may be listed of a run: nothing about its secrets."""
    return {name: getattr(run, name) for name in _RUN_FACTS.split()}


def runs(listed: Sequence[dict[str, Any]]) -> None:
    if not listed:
        say("This database has no runs.")
        return
    headings = {"name": "Name", "run_by": "By"}
    known = {fact: heading for fact, heading in headings.items() if any(run[fact] for run in listed)}
    rows = (
        [
            run["run_id"],
            f"{run['created_at']:%Y-%m-%d %H:%M}",
            *(run[fact] or "" for fact in known),
            run["source_table"],
            "in place" if run["in_place"] else run["release_table"],
            run["release_rows"],
            run["strategy"],
            ", ".join(s.replace("_", " ") for s in ("handed_over", "undone", "purged") if run[s])
            or "written",
        ]
        for run in listed
    )
    table(["#Run", "Time (UTC)", *known.values(), "Source", "Release", "#Rows", "Strategy", "State"], rows)
