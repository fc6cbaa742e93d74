"""`ppum-sql mine --write-policy`."""

from __future__ import annotations

from typing import Any

from ppum_sql.backends import backend_for
from ppum_sql.cli import views
from ppum_sql.cli.shell import Answer
from ppum_sql.drafting.draft import Draft, draft_of
from ppum_sql.drafting.guesses import Guess
from ppum_sql.drafting.text import inline
from ppum_sql.formats.files import as_path, drafted, require_free
from ppum_sql.policy import Policy
from ppum_sql.records.exports import require_not_database
from ppum_sql.run.finding import Wanted


def _rows(guess: Guess) -> list[list[str]]:
    if isinstance(guess.value, dict):
        return [[guess.key, f"{name} = {formula}", guess.reason] for name, formula in guess.value.items()]
    listed = guess.value if isinstance(guess.value, list) else [guess.value]
    return [[guess.key, ", ".join(v if isinstance(v, str) else inline(v) for v in listed), guess.reason]]


def _show(draft: Draft, to: str, to_table: str | None, limit: int | None) -> None:
    views.say("The draft takes:")
    views.table(["Key", "Value", "Why"], (row for guess in draft.guesses for row in _rows(guess)))
    views.say("Choose the secrets among these:")
    views.patterns(draft.bundles, limit, len(draft.bundles), keys=False)
    for remark in draft.remarks:
        views.say(remark)
    views.findings(draft.findings)
    if to_table:
        views.say(f"All {len(draft.patterns):,} patterns are in the table {to_table}.")
    views.say(f"Wrote {to}. Review what it lists as sensitive, then pass it to `sanitize --policy`.", "green")


def write_draft(
    conn: object,
    policy: Policy,
    wanted: dict[str, Any],
    client: object,
    to: str,
    overwrite: bool,
    to_table: str | None,
    limit: int | None,
) -> Answer:
    require_not_database(backend_for(conn), as_path(to))
    require_free(as_path(to), overwrite)
    draft = draft_of(conn, policy, Wanted(**wanted), client)
    with drafted(as_path(to), overwrite, private=True) as file:
        file.write_text(draft.text, "utf-8")
        if to_table:  # if this fails, no policy is left either
            draft.patterns.to_table(to_table)
    data = views.mined_facts(draft.patterns, limit, to_table) | {"policy": to}
    data |= {name: getattr(draft, name) for name in ("bundles", "guesses", "remarks", "findings")}
    return Answer(data, lambda: _show(draft, to, to_table, limit), draft.findings)
