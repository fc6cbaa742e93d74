"""Generated shops: items of falling popularity that are bought independently, and planted bundles."""

import numpy as np
import pyarrow as pa

BUNDLE = 1000  # the first planted item


def lines(baskets=4000, items=60, bundles=(), seed=0, top=0.5):
    """(tid, item, qty) rows. Each of `bundles` is (share of the baskets, size), and has rare items of its own."""
    rng = np.random.default_rng(seed)
    columns = {item: rng.random(baskets) < top / (1 + item) ** 0.7 for item in range(items)}
    for n, (share, size) in enumerate(bundles):
        together = rng.random(baskets) < share
        for item in planted(n, size):
            columns[item] = together | (rng.random(baskets) < share)
    tids, places = np.nonzero(np.column_stack(list(columns.values())))
    return np.column_stack([tids, np.array(list(columns))[places], rng.integers(1, 7, len(tids))])


def planted(n, size=2):
    return tuple(range(BUNDLE + 10 * n, BUNDLE + 10 * n + size))


def fill(db, rows, name="transactions", columns=("tid", "item", "qty")):
    """Every item earns 1 a unit."""
    db.table(name, ", ".join(f"{column} INTEGER" for column in columns), [])
    if db.engine == "duckdb":
        db.conn.from_arrow(pa.table(list(rows.T.copy()), names=list(columns))).insert_into(name)
    else:
        with db.conn.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            copy.write("".join("\t".join(map(str, row)) + "\n" for row in rows.tolist()))
    db.run(
        f"DROP TABLE IF EXISTS profits; CREATE TABLE profits AS SELECT DISTINCT item, 1 AS profit FROM {name}"
    )
    return db.conn


def clicks(sequences=3000, pages=40, seed=0):
    """(sid, pos, item) rows. Each page has three likely successors."""
    rng = np.random.default_rng(seed)
    links, rows = rng.integers(pages, size=(pages, 3)), []
    for sid in range(sequences):
        page = rng.integers(pages)
        for pos in range(rng.integers(3, 8)):
            rows.append((sid, pos, page))
            page = links[page, rng.integers(3)] if rng.random() < 0.6 else rng.integers(pages)
    return np.array(rows)
