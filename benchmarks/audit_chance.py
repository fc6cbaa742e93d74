"""How often chance alone raises the audit's flag: innocent itemsets of an unedited table are taken for secrets.

    python benchmarks/audit_chance.py FOLDER THRESHOLD [MAX_LENGTH]

FOLDER has transactions.parquet and profits.parquet. The supposed secrets are drawn as cover would place them.
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import duckdb
import numpy as np

from ppum_sql.auditing import tuning
from ppum_sql.auditing.figures import figures
from ppum_sql.auditing.look_alikes import Neighbours, Sight
from ppum_sql.auditing.verdicts import judge
from ppum_sql.mining.search import search
from ppum_sql.model.arrays import Baskets, PatternSet, offsets_of
from ppum_sql.model.kind import Kind
from ppum_sql.model.search import Search

TRIALS = {1: 100, 3: 100, 10: 100, 100: 20, 300: 10}  # by the number of secrets


def read(folder):
    rows = duckdb.execute(
        "SELECT tid, item, CAST(sum(qty * profit) AS BIGINT) AS utility FROM read_parquet($1) t"
        " JOIN read_parquet($2) p USING (item) WHERE qty > 0 GROUP BY ALL ORDER BY 1, 2",
        [str(Path(folder, f"{name}.parquet")) for name in ("transactions", "profits")],
    ).fetchnumpy()
    names, items = np.unique(rows["item"], return_inverse=True)
    offsets = offsets_of(np.unique(rows["tid"], return_counts=True)[1])
    return Baskets(offsets, items.astype(np.int32), rows["utility"], np.zeros(0, np.int32), len(names))


def main(folder, threshold, max_length=None):
    baskets, rng = read(folder), np.random.default_rng(0)
    query = Search(Kind.ITEMSETS, threshold, max_length, min_length=2)
    table = SimpleNamespace(
        baskets=lambda: len(baskets.offsets) - 1, summed=lambda count, patterns: count(baskets, patterns)
    )
    high = search(baskets, query)
    top_k = high.size + (tuning.LOOK_ALIKES_PER_SECRET + 1) * max(TRIALS)
    below = search(baskets, replace(query, threshold=threshold // tuning.DEPTH, top_k=top_k)).ranked()
    below = below.take(below.utility < threshold)
    for count, trials in TRIALS.items():
        wanted = max(tuning.LEAST_LOOK_ALIKES, tuning.LOOK_ALIKES_PER_SECRET * count)
        runs, secrets, signs = 0, 0, Counter()
        for _ in range(trials):
            drawn = rng.choice(min(below.size, tuning.PLACES_PER_SECRET * count), count, replace=False)
            near = Neighbours(high, below.take(np.setdiff1d(np.arange(below.size), drawn)[:wanted]))
            found = figures(query.kind, table, PatternSet.join([below.take(drawn), near.look_alikes]))
            sight = Sight(query.kind, table.baskets(), below.take(drawn), near, found)
            flagged = [v.reasons for v in judge(sight, np.ones(count, np.bool_), 20)[0] if v.reasons]
            runs, secrets = runs + bool(flagged), secrets + len(flagged)
            signs.update(str(sign) for reasons in flagged for sign in reasons)
        print(
            f"{count} secrets: flagged {runs} of {trials} runs, {secrets} of {count * trials} secrets",
            dict(signs),
        )


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
