"""Send a supplier the orders that it does not have yet. For a scheduler, on the shop of shop.sql:

    0 3 1 * *  cd /srv/releases && PPUM_DB=postgresql://dbhost/shop flock -n lock python scheduled.py

It is safe to run again at any time: no order leaves in two runs, and a handover that was cut short is finished first.
It exits with 0 if all is sent, with 1 if the secrets are not safe, and with 2 on any other error.
"""

import os
import sys
from pathlib import Path

import ppum_sql
from ppum_sql import HidingError, PpumError, Related, Source

NAME = "supplier"
SECRETS = [("COFFEE", "CROISSANT"), ("GIN", "TONIC")]
SOURCE = Source(
    "shop.order_lines",
    tid="order_id",
    item="sku",
    qty="quantity",
    profits=None,
    profit="unit_price - cost",
    where="status = 'paid'",
    baskets=Related("shop.orders", keep=["store_id", "ordered_on"]),
    items=Related("shop.products", keep=["name"]),
)


def hand_over(db, run_id):
    """The report comes last, so it marks a finished handover even after the outbox has been emptied."""
    report = Path("private", f"run-{run_id}.html")
    if not report.exists():
        exported = ppum_sql.export(db, f"outbox/run-{run_id}/", run_id=run_id, overwrite=True)
        ppum_sql.report(db, report, run_id=run_id)
        print(f"{exported.rows:,} lines are in {exported.path}")


def release(db):
    for folder in ("outbox", "private"):
        Path(folder).mkdir(exist_ok=True)
    for run in [run for run in ppum_sql.runs(db) if run.name == NAME and run.handed_over][-1:]:
        hand_over(db, run.run_id)
    result = ppum_sql.sanitize(db, SECRETS, "9%", source=SOURCE, name=NAME, max_length=3, only_new=True)
    for finding in result.findings:
        print(finding, file=sys.stderr)
    hand_over(db, result.run_id)


def main():
    try:
        release(os.environ.get("PPUM_DB", ""))
    except PpumError as error:
        if error.code == "nothing_new":
            print("No order is new.")
            return 0
        print(f"{error.code}: {error}", file=sys.stderr)
        return 1 if isinstance(error, HidingError) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
