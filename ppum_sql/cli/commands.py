"""The verbs. Each is a thin shell over the function of the same name."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click
from click import option

import ppum_sql
from ppum_sql.cli import options, views
from ppum_sql.cli.shell import Answer, connect, verb
from ppum_sql.errors import PpumError

if TYPE_CHECKING:
    from ppum_sql.model.findings import Finding
    from ppum_sql.policy import Policy


_MINED = ("min_utility", "min_support", "max_length", "source", "budget")
_FILTERS = ("min_length", "min_lift", "containing")


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="ppum-sql", prog_name="ppum-sql")
def cli() -> None:
    """Hide profitable bundles in DuckDB or PostgreSQL sales data before sharing it.

    Exit 0 means success, 1 that something is exposed or guessable or a check failed, and 2 bad input.
    """


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        client = import_module("distributed").Client(address, set_as_default=False)
    except ImportError:
        raise PpumError("--scheduler needs Dask.", "Install ppum-sql[dask].", "no_dask") from None
    except (OSError, ValueError) as error:
        remedy = "Give the address of a running scheduler, such as tcp://localhost:8786."
        raise PpumError(f"Cannot reach the Dask scheduler: {error}.", remedy, "bad_connection") from error
    with client:
        yield client


def _checked(conn: object, policy: Policy, client: object) -> Answer:
    findings: list[Finding] = ppum_sql.check(conn, client=client, **policy.arguments())
    ok = not any(f.severity == "error" or (f.severity == "warning" and options.is_strict()) for f in findings)
    return Answer({"ok": ok, "findings": findings}, lambda: views.checked(findings, ok), ok=ok)


@cli.command()
@option("--baskets", type=click.IntRange(2000, 10**6), default=20000, help="The shop's size. Default: 20000.")
@option("--report", "to", metavar="FILE", help="Also write the HTML report.")
@option(
    "--save",
    metavar="FILE_OR_URL",
    help="Only write the shop's three tables to this database, to practise on.",
)
@options.overwrite
@verb
def demo(baskets: int, to: str | None, save: str | None, overwrite: bool) -> Answer:
    """Hide the best bundles of a generated shop, in memory."""
    from ppum_sql.cli.demo import run_demo, save_shop

    if save is None:
        return run_demo(baskets, to, overwrite)
    if to is not None or overwrite:
        raise PpumError(
            "--save hides nothing and replaces nothing.",
            "Leave out --report and --overwrite.",
            "bad_argument",
        )
    with connect(save, "create") as conn:
        return save_shop(conn, baskets)


@cli.command()
@click.argument("path", metavar="FILE")
@options.db
@option("--table", metavar="NAME", help="The new table. Default: transactions, or events for sequences.")
@option(
    "--format",
    metavar="NAME",
    help="csv, parquet, xlsx, baskets, one-hot, fimi, spmf-utility, spmf-sequence or"
    " spmf-utility-sequence. Default: detected.",
)
@option("--replace", is_flag=True, help="Replace the table if it exists.")
@option("--append", is_flag=True, help="Add the rows to the table if it exists.")
@option("--generate", is_flag=True, help="Generate quantities, and log-normal profits, from 1 to 10.")
@option("--seed", type=int, metavar="N", help="Seed of what is generated. Default: 0.")
@option("--item", metavar="COLUMN", help="The items to generate profits for, or their lists. Default: item.")
@option("--profits", metavar="NAME", help="The table for generated or SPMF profits. Default: profits.")
@option("--sheet", metavar="NAME", help="The sheet of a workbook that has several.")
@option("--encoding", metavar="NAME", help="The text's encoding. Default: UTF-8.")
@option("--delimiter", metavar="CHAR", help="CSV: the separator. Default: detected among , ; | and tab.")
@option("--skip", type=int, metavar="N", help="CSV: the lines above the header. Default: detected.")
@option("--columns", metavar="A,B,C", help="CSV: the column names of a file without a header.")
@option("--text", multiple=True, metavar="COLUMN", help="CSV: keep this column as text; repeatable.")
@option("--null", multiple=True, metavar="WORD", help="CSV: read this word as NULL; repeatable.")
@option("--decimal", metavar="MARK", help="CSV: . or , where numbers are ambiguous.")
@option("--date-format", metavar="FORMAT", help="CSV: such as %d/%m/%Y, where dates are ambiguous.")
@verb
def load(db: str | None, columns: str | None, **given: Any) -> Answer:
    """Read a CSV, Excel, Parquet, FIMI or SPMF file into a table."""
    given["columns"] = columns and [name.strip() for name in columns.split(",")]
    with connect(db, "create") as conn:
        loaded = ppum_sql.load(conn, **{key: value for key, value in given.items() if value is not None})
    return Answer(loaded, lambda: views.loaded(loaded), loaded.findings)


@cli.command()
@options.db
@options.search
@options.release
@verb
def check(db: str | None, scheduler: str | None, **given: Any) -> Answer:
    """List everything that would stop or weaken a run."""
    policy = options.policy_from(given)
    with connect(db, "read") as conn, _cluster(scheduler) as client:
        policy.settle(conn)
        return _checked(conn, policy, client)


@cli.command()
@options.db
@option("--top-k", type=int, metavar="K", help="Find only the K best; needs no threshold.")
@options.search
@option("--min-length", type=int, metavar="N", help="Only patterns of at least N items.")
@option("--min-lift", metavar="LIFT", help="Only itemsets with at least this lift.")
@option("--containing", multiple=True, metavar="ITEM", help="Only patterns with this item; repeatable.")
@option("--limit", type=click.IntRange(0), metavar="N", help="Print N patterns. Default: 20, or all as JSON.")
@option("--to-table", metavar="NAME", help="Write all patterns to this table.")
@option(
    "--write-policy", metavar="FILE", help="Draft a policy. What is not given is guessed, the threshold too."
)
@options.overwrite
@verb
def mine(
    db: str | None,
    top_k: int | None,
    limit: int | None,
    to_table: str | None,
    write_policy: str | None,
    overwrite: bool,
    scheduler: str | None,
    **given: Any,
) -> Answer:
    """Find the high-utility or frequent itemsets, or sequential patterns."""
    filters = {key: value for key in _FILTERS if (value := given.pop(key)) is not None}
    policy = options.policy_from(given)
    if top_k is None and write_policy is None and not policy.has_threshold:
        remedy = "Pass --min-utility, --min-support or --top-k, or let --write-policy pick one."
        raise PpumError("No threshold is given.", remedy, "bad_threshold")
    with connect(db, "write" if to_table else "read") as conn, _cluster(scheduler) as client:
        policy.settle(conn)
        if policy.is_sequences and "min_lift" in filters:
            raise PpumError("A sequence has no lift.", "Leave out --min-lift.", "bad_argument")
        if write_policy is not None:
            from ppum_sql.cli.drafts import write_draft

            return write_draft(
                conn, policy, filters | {"top_k": top_k}, client, write_policy, overwrite, to_table, limit
            )
        miner: Any = ppum_sql.mine_sequences if policy.is_sequences else ppum_sql.mine
        arguments = {key: value for key, value in policy.arguments().items() if key in _MINED}
        found = miner(conn, top_k=top_k, client=client, **filters, **arguments)
        if to_table:
            found.to_table(to_table)
    return Answer(
        views.mined_facts(found, limit, to_table),
        lambda: views.mined(found, policy.is_sequences, limit, to_table),
    )


@cli.command()
@options.db
@options.search
@options.release
@verb
def sanitize(db: str | None, scheduler: str | None, **given: Any) -> Answer:
    """Hide the sensitive patterns, and write the release.

    With --strict it runs `check` first, and writes nothing if that gives a warning.
    """
    policy = options.policy_from(given)
    if "sensitive" not in policy:
        remedy = "Pass --hide, --most-valuable, --most-frequent, --sensitive-table, or a --policy."
        raise PpumError("Nothing is named as sensitive.", remedy, "bad_argument")
    if not policy.has_threshold:
        remedy = "Pass --min-utility or --min-support, or put it in the policy."
        raise PpumError("No threshold is given.", remedy, "bad_threshold")
    with connect(db, "read" if policy.get("dry_run") else "write") as conn, _cluster(scheduler) as client:
        policy.settle(conn)
        if options.is_strict() and not (preflight := _checked(conn, policy, client)).ok:
            return preflight
        sanitizer: Any = ppum_sql.sanitize_sequences if policy.is_sequences else ppum_sql.sanitize
        result = sanitizer(conn, client=client, **policy.arguments())
    return Answer(views.result_facts(result), lambda: views.sanitized(result), result.findings)


@cli.command()
@options.db
@option("--table", metavar="NAME", help="The table to verify. Default: the run's release.")
@option("--file", metavar="PATH", help="The exported file or folder to verify.")
@options.whose
@options.run
@verb
def verify(db: str | None, **given: Any) -> Answer:
    """Confirm by SQL alone that every secret is below the threshold."""
    with connect(db, "read") as conn:
        verdict = ppum_sql.verify(conn, **options.choice(conn, given))
    return Answer(verdict, lambda: views.verified(verdict), verdict.findings, verdict.ok)


@cli.command()
@options.db
@options.whose
@options.run
@verb
def audit(db: str | None, **given: Any) -> Answer:
    """Say whether a recipient could guess the secrets."""
    with connect(db, "read") as conn:
        found = ppum_sql.audit(conn, **options.choice(conn, given))
    return Answer(found, lambda: views.audited(found), found.findings, found.ok)


@cli.command()
@options.db
@option("--to", required=True, metavar="PATH", help="A file, whose extension gives the format, or a folder/.")
@option("--format", metavar="NAME", help="parquet, csv, spmf or duckdb, if the extension does not say.")
@option("--accept", multiple=True, metavar="CODE", help="Export despite this refusal: guessable.")
@option("--only-new", is_flag=True, help="Write only the baskets that no earlier run handed over.")
@options.overwrite
@options.whose
@options.run
@verb
def export(db: str | None, **given: Any) -> Answer:
    """Write the release to a verified file or folder, to hand over.

    Later runs of the same name then repeat its rows exactly.
    """
    with connect(db, "write") as conn:
        exported = ppum_sql.export(conn, **options.choice(conn, given))
    return Answer(exported, lambda: views.exported(exported), exported.findings)


@cli.command()
@options.db
@option("--to", required=True, metavar="FILE", help="The HTML file to write.")
@options.overwrite
@options.whose
@options.run
@verb
def report(db: str | None, **given: Any) -> Answer:
    """Write a confidential HTML report for an auditor."""
    with connect(db, "read") as conn:
        written = ppum_sql.report(conn, **options.choice(conn, given))
    return Answer(written, lambda: views.reported(written), written.findings, written.ok)


@cli.command()
@options.db
@options.whose
@verb
def runs(db: str | None, name: str | None, policy: str | None) -> Answer:
    """List the runs."""
    with connect(db, "read") as conn:
        found = ppum_sql.runs(conn, name=name) if policy is None else options.policy_runs(conn, policy, name)
    listed = [views.run_facts(run) for run in found]
    return Answer(listed, lambda: views.runs(listed))


@cli.command()
@options.db
@options.run
@verb
def undo(db: str | None, run_id: int | None) -> Answer:
    """Restore the rows that a run edited in place."""
    with connect(db, "write") as conn:
        facts = views.run_facts(ppum_sql.undo(conn, run_id))
    return Answer(facts, lambda: views.say(f"Run {facts['run_id']} is undone."))


@cli.command()
@options.db
@option("--run", "--run-id", "run_id", type=int, required=True, metavar="ID", help="Which run.")
@verb
def purge(db: str | None, run_id: int) -> Answer:
    """Drop a run's journal and secrets, for good."""
    with connect(db, "write") as conn:
        facts = views.run_facts(ppum_sql.purge(conn, run_id))
    return Answer(facts, lambda: views.say(f"Run {run_id} is purged: its journal and secrets are gone."))
