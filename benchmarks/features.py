"""Time each feature through its function, its command and the views, on a shop of three tables.

The shop is a simulated wholesaler: text product codes, 64-bit order numbers, a price on each line, twelve months,
and 400 planted bundles, of which five are secret. Each `sanitize` starts without a history, except that of the
next month. A function is timed with the kernels warm. A command is a whole process.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import tomli_w
from scale import connect, empty_database

import ppum_sql
from ppum_sql.policy import read_policy

SHOP = """
CREATE MACRO draw(what, a, b) AS hash(concat_ws(' ', what, a, b)) / 2.0 ** 64;
CREATE MACRO code(n) AS 'P-' || lpad(CAST(n AS TEXT), 5, '0');
CREATE TABLE products AS
SELECT code(n) AS sku, 'Product ' || n AS name, 'aisle ' || n // 25 AS category,
       CAST(1 + 20 * draw('cost', n, 0) ** 2 AS DECIMAL(8, 2)) AS cost
FROM range(5000) AS t (n);
CREATE VIEW numbers AS SELECT range AS n FROM range({orders});
CREATE TABLE order_lines AS
SELECT *, CAST(quantity * unit_price - discount AS DECIMAL(10, 2)) AS line_total FROM (
    SELECT 7000000000 + 3 * n AS order_id,
           CAST(row_number() OVER (PARTITION BY n ORDER BY draw('place', n, sku)) AS INTEGER) AS line_no, sku,
           CAST(1 + floor(12 * draw('qty', n, sku) ** 3) AS INTEGER) AS quantity,
           CAST(cost * (1.3 + floor(3 * draw('price', n, sku)) / 20) AS DECIMAL(8, 2)) AS unit_price,
           CAST(CASE WHEN draw('coupon', n, sku) < 0.1 THEN 0.25 ELSE 0 END AS DECIMAL(4, 2)) AS discount
    FROM (
        SELECT n, code(CAST(floor(5000 * draw('item', n, k) ** 2) AS INTEGER)) AS sku
        FROM numbers, range(18) AS k (k) WHERE k < 18 * draw('size', n, 0)
        UNION SELECT n, code(unnest([1000 + bundle, 2000 + bundle, 3000 + 7 * bundle % 400]))
        FROM (SELECT n, CAST(floor(400 * draw('bundle', n, 0) ** 2) AS INTEGER) AS bundle FROM numbers)
        WHERE draw('errand', n, 0) < 0.2
    ) JOIN products USING (sku)
) ORDER BY order_id, line_no;
CREATE TABLE orders AS
SELECT order_id, CAST(1 + floor(9 * draw('store', order_id, 0)) AS INTEGER) AS store_id,
       DATE '2026-01-01' + CAST((order_id - 7000000000) // 3 * 365 // {orders} AS INTEGER) AS ordered_on,
       CAST(4.5 AS DECIMAL(4, 2)) AS shipping, CAST(sum(line_total) + 4.5 AS DECIMAL(12, 2)) AS order_total
FROM order_lines GROUP BY order_id ORDER BY order_id
"""
TABLES = ("products", "orders", "order_lines")
LINES_PER_ORDER = 10
VIEWS = ("metrics", "sensitive_status", "side_effects", "item_impact", "changes", "exposure", "by_period")

LINES = {
    "transactions": "order_lines",
    "tid": "order_id",
    "item": "sku",
    "qty": "quantity",
    "profits": False,
    "profit": "unit_price",
}
RELATED = LINES | {
    "profit": "unit_price - cost",
    "keep": ["unit_price", "discount"],
    "line_number": "line_no",
    "label": "name",
    "derive": {"line_total": "quantity * unit_price - discount"},
    "baskets": {
        "table": "orders",
        "keep": ["store_id", "ordered_on"],
        "derive": {"order_total": "sum(line_total) + shipping"},
    },
    "items": {"table": "products", "keep": ["name", "category"]},
}
PLAIN = {
    "sensitive": [[f"P-{1000 + n:05}", f"P-{2000 + n:05}"] for n in range(1, 6)],
    "min_utility": "0.02%",
    "source": LINES,
}
FULL = PLAIN | {"source": RELATED}
POLICIES = {
    "the lines alone": PLAIN,
    "by support": {"sensitive": PLAIN["sensitive"], "min_support": "0.1%", "source": LINES},
    "max_lift": PLAIN | {"max_lift": 1.2},
    "three tables": FULL,
    "a group": FULL | {"sensitive": [[{"category": "aisle 40"}, {"category": "aisle 80"}]], "max_lift": 1.2},
    "keep_totals": FULL | {"keep_totals": ["store_id"]},
    "in place": FULL | {"in_place": True},
    "eleven months": FULL | {"source": RELATED | {"where": "ordered_on < DATE '2026-12-01'"}},
    "only_new": FULL | {"only_new": True},
}


def write_shop(folder, lines):
    with duckdb.connect() as conn:
        conn.execute("SET enable_progress_bar = false")
        conn.execute(SHOP.format(orders=lines // LINES_PER_ORDER))
        for table in TABLES:
            conn.execute(f"COPY {table} TO $1", [str(folder / f"{table}.parquet")])
    for name, policy in POLICIES.items():
        (folder / f"{name}.toml").write_text(tomli_w.dumps(policy))


def steps(folder):
    """Each step's name, function and command. None stands for forgetting every run."""

    def with_policy(verb, name):
        path = folder / f"{name}.toml"
        return lambda conn: getattr(ppum_sql, verb)(conn, **read_policy(path).arguments()), [
            verb,
            "--policy",
            path,
        ]

    def export(to, *flags, **options):
        return (
            lambda conn: ppum_sql.export(
                conn, f"{folder}/{to}", overwrite=True, accept="guessable", **options
            ),
            ["export", "--to", f"{folder}/{to}", "--overwrite", "--accept", "guessable", *flags],
        )

    draft, page = folder / "draft.toml", folder / "report.html"
    draft.unlink(missing_ok=True)
    yield (
        "draft a policy",
        lambda conn: ppum_sql.draft_policy(conn, "order_lines"),
        ["mine", "--table", "order_lines", "--write-policy", draft],
    )
    yield "check", *with_policy("check", "three tables")
    for name in ("the lines alone", "by support", "max_lift", "a group", "keep_totals", "in place"):
        yield f"sanitize: {name}", *with_policy("sanitize", name)
        if name == "in place":
            yield "undo", ppum_sql.undo, ["undo"]
        yield None
    yield "sanitize: three tables", *with_policy("sanitize", "three tables")
    yield "audit", ppum_sql.audit, ["audit"]
    yield "verify", ppum_sql.verify, ["verify"]
    yield "export: Parquet", *export("parquet/")
    yield "export: CSV", *export("csv/", "--format", "csv", format="csv")
    yield "export: DuckDB", *export("out.duckdb")
    files = folder / "parquet"
    yield "verify the files", lambda conn: ppum_sql.verify(conn, file=files), ["verify", "--file", files]
    yield (
        "report",
        lambda conn: ppum_sql.report(conn, page, overwrite=True),
        ["report", "--to", page, "--overwrite"],
    )
    for view in VIEWS:
        yield (
            f"view {view}",
            lambda conn, view=view: conn.execute(f"SELECT * FROM ppum.{view}").fetchall(),
            None,
        )
    yield None
    yield "sanitize: eleven months", *with_policy("sanitize", "eleven months")
    yield "export: eleven months", *export("parquet/")
    yield "sanitize: the next month too", *with_policy("sanitize", "three tables")
    yield "sanitize: only_new", *with_policy("sanitize", "only_new")
    yield "export: only_new", *export("parquet/", "--only-new", only_new=True)
    yield None


def forget(target):
    releases = "".join(f"DROP TABLE IF EXISTS {table}_sanitized; " for table in reversed(TABLES))
    with connect(target) as conn:
        conn.execute(f"{releases}DROP SCHEMA IF EXISTS ppum CASCADE")


def run_command(target, arguments):
    command = [sys.executable, "-m", "ppum_sql.cli", *map(str, arguments), "--db", target]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, text=True, check=False)
    if done.returncode and arguments[0] != "audit":  # which fails if a secret is guessable
        raise SystemExit(done.stdout + done.stderr)


def measure(engine, dsn, folder, by_command):
    """Seconds by step."""
    figures = {}
    with empty_database(engine, dsn, folder) as target:
        with connect(target) as conn:
            for table in TABLES:
                ppum_sql.load(conn, folder / f"{table}.parquet", table)
            conn.execute("CHECKPOINT" if engine == "duckdb" else f"VACUUM ANALYZE {', '.join(TABLES)}")
        for step in steps(folder):
            if step is None:
                forget(target)
                continue
            name, function, command = step
            start = time.perf_counter()
            if not by_command:
                with connect(target) as conn:
                    start = time.perf_counter()
                    function(conn)
                    figures[name] = time.perf_counter() - start
            elif command:
                run_command(target, command)
                figures[name] = time.perf_counter() - start
    return figures


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--lines", type=int, nargs="+", default=[50_000, 2_000_000])
    parser.add_argument("--dsn", help="a PostgreSQL role that may create databases")
    parser.add_argument("--no-commands", action="store_true")
    options = parser.parse_args()
    columns = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_shop(folder, 120_000)
        measure("duckdb", None, folder, False)
        for lines in options.lines:
            write_shop(folder, lines)
            for engine in ["duckdb", *["postgres"] * bool(options.dsn)]:
                for by_command in [False, *[True] * (not options.no_commands)]:
                    title = f"{lines:,} {engine} {'command' if by_command else 'function'}"
                    columns[title] = measure(engine, options.dsn, folder, by_command)
    print(f"| Step | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for step in next(iter(columns.values())):
        cells = (f"{figures[step]:.2f}" if step in figures else "" for figures in columns.values())
        print(f"| {step} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
