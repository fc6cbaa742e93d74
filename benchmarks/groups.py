"""One secret of two groups, 30 own-label wines with 50 cheeses, against three plain pairs of them.

The grocery is simulated: 1.5 million lines over twelve months, in which three pairs are planted, and 3% of the
baskets get a further wine and cheese. Both runs have `max_lift=1.2` and a threshold of 0.1%. Times are CPU seconds
on DuckDB, after one run that loads the kernels. The lifts are counted by plain SQL in the release.
"""

import argparse
import time

import duckdb

import ppum_sql
from ppum_sql import Group, Source

SHOP = """
CREATE TABLE profits AS
SELECT item, (72 + 173 * item % 700) / 100 AS profit, CASE WHEN item < 1100 THEN 'own' ELSE 'other' END AS brand,
       CASE WHEN item BETWEEN 1000 AND 1029 OR item BETWEEN 1100 AND 1129 THEN 'wine'
            WHEN item BETWEEN 1030 AND 1079 THEN 'cheese' ELSE 'other' END AS category
FROM range(1, 1501) AS t (item);
CREATE MACRO draw(a, b, c) AS md5_number_lower(concat_ws(' ', a, b, c)) / 2.0 ** 64;
CREATE VIEW baskets AS SELECT range AS tid FROM range(215000);
CREATE TABLE transactions AS
SELECT tid, item, 1 + floor(4 * draw(tid, item, 0))::INT AS qty, DATE '2025-01-01' + (tid // 600)::INT AS day
FROM (
    SELECT tid, 1 + floor(1499 * draw(tid, k, 1) ** 2)::INT AS item
    FROM baskets, range(12) AS k (k) WHERE draw(tid, k, 2) < 0.56
    UNION SELECT tid, unnest([1000 + k, 1030 + k]) FROM baskets, range(3) AS k (k) WHERE draw(tid, k, 3) < 0.008
    UNION SELECT tid, unnest([1200 + 2 * k, 1201 + 2 * k])
    FROM (SELECT tid, floor(60 * draw(tid, 0, 4))::INT AS k FROM baskets WHERE draw(tid, 0, 5) < 0.12)
    UNION SELECT tid, unnest([1000 + floor(30 * draw(tid, 0, 6))::INT, 1030 + floor(50 * draw(tid, 0, 7))::INT])
    FROM baskets WHERE draw(tid, 0, 8) < 0.03
) ORDER BY tid, item
"""
LIFTS = """
SELECT max(lift) FILTER (WHERE month IS NULL), max(lift) FILTER (WHERE month IS NOT NULL) FROM (
    SELECT month, count_if(wine AND cheese) * count(*) / count_if(wine) / count_if(cheese) AS lift FROM (
        SELECT tid, month(day) AS month, bool_or(category = 'wine' AND brand = 'own') AS wine,
               bool_or(category = 'cheese') AS cheese
        FROM {} JOIN profits USING (item) GROUP BY ALL
    ) GROUP BY ROLLUP (month)
)
"""
SECRETS = {
    "three pairs": [(1000 + n, 1030 + n) for n in range(3)],
    "two groups": [(Group(category="wine", brand="own"), Group(category="cheese"))],
}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    conn = duckdb.connect()
    conn.execute(SHOP)
    options = {"min_utility": "0.1%", "max_lift": 1.2, "source": Source(keep="day")}
    ppum_sql.sanitize(conn, SECRETS["three pairs"], **options)
    print(
        "source: lift {:.2f}, worst month {:.2f}".format(
            *conn.execute(LIFTS.format("transactions")).fetchone()
        )
    )
    for keep_totals in (False, True):
        for name, secrets in SECRETS.items():
            start = time.process_time()
            result = ppum_sql.sanitize(conn, secrets, keep_totals=keep_totals, **options)
            seconds = time.process_time() - start
            lift, worst = conn.execute(LIFTS.format(result.table)).fetchone()
            print(
                f"{name}: {seconds:.1f} s, {result.rows_deleted:,} deleted, {result.rows_moved:,} moved,"
                f" lift {lift:.2f}, worst month {worst:.2f}; {result.audit.verdict}"
            )


if __name__ == "__main__":
    main()
