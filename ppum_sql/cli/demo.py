"""`ppum-sql demo`: the whole job on a generated shop."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import ppum_sql
from ppum_sql.backends import Access, Backend, backend_for
from ppum_sql.backends.scratch import scratch
from ppum_sql.backends.text import ident, trusted
from ppum_sql.cli import views
from ppum_sql.cli.shell import Answer
from ppum_sql.drafting.bundles import apart
from ppum_sql.errors import PpumError
from ppum_sql.formats.files import as_path, require_free
from ppum_sql.progress import stage
from ppum_sql.source import catalog
from ppum_sql.source.transfer import copy_in

_SECRETS, _SHOWN = 3, 8
_PROFIT_PER_BASKET = 0.1  # the threshold: about 1% of the shop's profit
_SALES = ppum_sql.Source(
    "order_lines",
    tid="order_id",
    item="product_id",
    qty="quantity",
    profits="products",
    profit="price - cost",
    label="name",
)
_SHOP = replace(
    _SALES,
    keep=["unit_price", "discount"],
    line_number="line_no",
    derive={"line_total": "quantity * unit_price - discount"},
    baskets=ppum_sql.Related(
        "orders", keep=["store_id", "ordered_on"], derive={"order_total": "sum(line_total) + shipping"}
    ),
    items=ppum_sql.Related("products", keep="name"),
)


def _open_shop(db: Backend, baskets: int) -> tuple[Any, ...]:
    with stage("Generating a shop"):
        for statement in (
            "draw",
            "catalogue",
            "picks",
            "tables",
            "products",
            "priced_picks",
            "orders",
            "order_lines",
        ):
            db.execute(db.sql(f"demo.{statement}", baskets=baskets))
    return db.one(db.sql("demo.size"))


def save_shop(conn: object, baskets: int) -> Answer:
    db, rows = backend_for(conn), {}
    with scratch() as work, db.transaction(Access.WRITE):
        _open_shop(work, baskets)
        for name in ("products", "orders", "order_lines"):
            table = catalog.new_relation(db, name)
            if catalog.existing(db, table):
                raise PpumError(f"The table {name!r} exists.", "Choose an empty database.", "table_exists")
            rows[name] = copy_in(
                db, table.sql, work, work.sql("tables.select", columns=trusted("*"), table=ident(name))
            )
    listed = ", ".join(f"{name} ({count:,} rows)" for name, count in rows.items())
    return Answer(rows, lambda: views.say(f"Wrote a generated shop: {listed}.", "green"))


def run_demo(baskets: int, to: str | None, overwrite: bool) -> Answer:
    if to is not None:
        require_free(as_path(to), overwrite)
    threshold = round(baskets * _PROFIT_PER_BASKET)
    with scratch() as db:
        rows, filled, products = _open_shop(db, baskets)
        found = ppum_sql.mine(db.conn, threshold, source=_SALES)
        bundles = apart(found)[:_SHOWN]
        secrets = [bundle.items for bundle in bundles[:_SECRETS]]
        result = ppum_sql.sanitize(db.conn, secrets, threshold, source=_SHOP)
        released = replace(_SALES, transactions=result.table)
        after = {
            pattern.items: pattern.utility for pattern in ppum_sql.mine(db.conn, threshold, source=released)
        }
        after |= {items: status.utility for items, status in zip(secrets, result.sensitive, strict=True)}
        verdict, audit = ppum_sql.verify(db.conn), ppum_sql.audit(db.conn)
        written = None if to is None else ppum_sql.report(db.conn, to, overwrite=overwrite)

    compared = [
        {
            "bundle": " + ".join(bundle.labels or ()),
            "baskets": bundle.support,
            "before": bundle.utility,
            "after": after.get(bundle.items, "below"),
            "status": "hidden" if bundle.items in secrets else "kept" if bundle.items in after else "lost",
        }
        for bundle in bundles
    ]

    def show() -> None:
        views.say(f"A generated shop: {filled:,} baskets, {rows:,} lines, {products} products.", "green")
        views.say(f"{len(found):,} itemsets earn at least {threshold:,}. The shop wants to share its sales,")
        views.say(f"but keep its {len(secrets)} best bundles to itself.")
        views.say("Its orders and products leave with the lines: totals computed anew, and no costs.")
        views.table(
            ["Bundle", "#Baskets", "#Profit before", "#Profit after", "Status"],
            (list(c.values()) for c in compared),
        )
        views.metrics(result)
        views.say(f"Audit               {audit.verdict}")
        views.say("")
        views.conclusion(verdict)
        if written:
            views.reported(written)
        else:
            views.say("See the auditor's page with: ppum-sql demo --report report.html")

    data = {
        "threshold": threshold,
        "bundles": compared,
        "result": views.result_facts(result),
        "ok": verdict.ok and audit.ok,
    }
    return Answer(data, show, ok=verdict.ok and audit.ok)
