"""The comparison's cases, and each one's data as tables and as the text files that the peers read."""

import gzip
import re
from dataclasses import dataclass
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa


@dataclass(frozen=True)
class Case:
    """`spmf` lists the SPMF algorithms to try, the likely fastest first."""

    group: str
    dataset: str
    spmf: tuple[str, ...]
    threshold: int | None = None
    max_length: int | None = None
    top_k: int | None = None

    @property
    def name(self):
        limits = {"": self.threshold, "len": self.max_length, "top": self.top_k}
        return "-".join([self.dataset, *(f"{label}{value}" for label, value in limits.items() if value)])

    @property
    def is_sequential(self):
        return self.group in ("sequences", "utility_sequences")


SPARSE, DENSE = ("D2HUP", "EFIM"), ("EFIM", "D2HUP")
CASES = [
    Case("itemsets", "t10i4d100k", SPARSE, 24_000),
    Case("itemsets", "t10i4d100k", SPARSE, 1_500),
    Case("itemsets", "retail", SPARSE, 7_000),
    Case("itemsets", "retail", SPARSE, 1_330),
    Case("itemsets", "foodmart", DENSE, 2_500),
    Case("itemsets", "mushroom", DENSE, 415_000),
    Case("itemsets", "mushroom", DENSE, 200_000),
    Case("itemsets", "chess", DENSE, 565_000),
    Case("itemsets", "chess", DENSE, 450_000),
    Case("itemsets", "online_retail", ("FHM+",), 1_000_000, max_length=2),
    Case("itemsets", "online_retail", ("FHM+",), 1_500_000, max_length=3),
    Case("top_k", "t10i4d100k", ("THUI",), top_k=1000),
    Case("top_k", "mushroom", ("THUI",), top_k=1000),
    Case("sequences", "sign", ("PrefixSpan",), 73),
    Case("sequences", "bms1", ("PrefixSpan",), 40),
    Case("sequences", "kosarak25k", ("PrefixSpan",), 50),
    Case("sequences", "online_retail_customers", ("PrefixSpan",), 70),
    Case("sequences", "synthetic10k", ("PrefixSpan",), 30),
    Case("utility_sequences", "sign_utility", ("USpan",), 18_000, max_length=4),
]


@dataclass(frozen=True)
class Data:
    """One data set. `text` is in SPMF's format with the items numbered from 1: number n is `items[n - 1]`."""

    database: Path
    text: Path
    items: list[int]
    n_baskets: int
    single_items: bool  # no element of a sequence has two items


def _utility_events(path):
    """The rows of a file in SPMF's format for utility sequences."""
    with gzip.open(path, "rt") as lines:
        return pa.Table.from_pylist(
            [
                {"sid": sid, "pos": pos, "item": int(item), "qty": int(utility)}
                for sid, line in enumerate(lines)
                for pos, element in enumerate(line.split(" -1"))
                for item, utility in re.findall(r"(\d+)\[(\d+)\]", element)
            ]
        )


_ITEMSET_LINES = """
    SELECT string_agg(n, ' ' ORDER BY n) || ':' || sum(u) || ':' || string_agg(u, ' ' ORDER BY n)
    FROM (SELECT tid, n, sum(qty * profit) AS u
          FROM transactions JOIN profits USING (item) JOIN numbers USING (item) GROUP BY ALL)
    GROUP BY tid ORDER BY tid"""
_SEQUENCE_LINES = """
    SELECT string_agg(element, ' -1 ' ORDER BY pos) || ' -1 -2' || {ending}
    FROM (SELECT sid, pos, string_agg({entry}, ' ' ORDER BY n) AS element, sum({utility}) AS u
          FROM events JOIN numbers USING (item) GROUP BY sid, pos)
    GROUP BY sid ORDER BY sid"""


def prepare(case, folder, scratch):
    """Write the case's data set into `scratch`."""
    database, text = scratch / f"{case.dataset}.duckdb", scratch / f"{case.dataset}.txt"
    with duckdb.connect(database) as conn:
        if case.group == "utility_sequences":
            conn.from_arrow(_utility_events(folder / "as_published" / f"{case.dataset}.txt.gz")).create(
                "events"
            )
            conn.execute("CREATE TABLE profits AS SELECT DISTINCT item, 1 AS profit FROM events")
            lines = _SEQUENCE_LINES.format(
                entry="n || '[' || qty || ']'", utility="qty", ending="'  SUtility:' || sum(u)"
            )
        else:
            for table in ["events"] if case.is_sequential else ["transactions", "profits"]:
                conn.read_parquet(str(folder / case.dataset / f"{table}.parquet")).create(table)
            lines = (
                _SEQUENCE_LINES.format(entry="n", utility=0, ending="''")
                if case.is_sequential
                else _ITEMSET_LINES
            )
        conn.execute(
            "CREATE TEMP TABLE numbers AS SELECT item, row_number() OVER (ORDER BY item) AS n"
            f" FROM (SELECT DISTINCT item FROM {'events' if case.is_sequential else 'transactions'})"
        )
        items = [item for (item,) in conn.execute("SELECT item FROM numbers ORDER BY n").fetchall()]
        baskets = [line for (line,) in conn.execute(lines).fetchall()]
        shared = "SELECT 1 FROM events GROUP BY sid, pos HAVING count(*) > 1"
        single_items = case.is_sequential and not conn.execute(shared).fetchone()
    text.write_text("\n".join(baskets) + "\n")
    return Data(database, text, items, len(baskets), single_items)


def copy_to_postgres(data, dsn, schema):
    """Create `schema` and copy the data set's tables into it."""
    with (
        duckdb.connect(data.database, read_only=True) as source,
        psycopg.connect(dsn, autocommit=True) as target,
    ):
        target.execute(f"CREATE SCHEMA {schema}")
        for (table,) in source.execute("SHOW TABLES").fetchall():
            rows, csv = source.table(table), data.text.with_suffix(".csv")
            columns = ", ".join(f"{name} {kind}" for name, kind in zip(rows.columns, rows.types, strict=True))
            rows.write_csv(str(csv), header=False)
            target.execute(f"CREATE TABLE {schema}.{table} ({columns})")
            with target.cursor().copy(f"COPY {schema}.{table} FROM STDIN (FORMAT csv)") as copy:
                copy.write(csv.read_bytes())
            target.execute(f"VACUUM ANALYZE {schema}.{table}")
