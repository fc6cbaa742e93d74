"""Runs one Python miner, in a process of its own. A peer's Python needs only that peer.

Usage: peer_child.py MINER JSON. Writes the patterns as SPMF does, and prints `Time: SECONDS`.
"""

import json
import resource
import signal
import statistics
import sys
import time
from pathlib import Path


def ours(task):
    """The median of the whole public call, after one call that loads the kernels."""
    import ppum_sql

    if task["engine"] == "duckdb":
        import duckdb

        conn = duckdb.connect(task["database"], read_only=True)
    else:
        import psycopg

        conn = psycopg.connect(task["database"], autocommit=True)
        conn.execute(f"SET search_path = {task['schema']}")
    threshold, limits = task["threshold"], {"max_length": task["max_length"], "top_k": task["top_k"]}
    times = []
    for _ in range(1 + task["repeats"]):
        start = time.perf_counter()
        if task["group"] == "sequences":
            found = ppum_sql.mine_sequences(conn, threshold, **limits)
        elif task["group"] == "utility_sequences":
            source = ppum_sql.SequenceSource(qty="qty", profits="profits")
            found = ppum_sql.mine_sequences(conn, min_utility=threshold, source=source, **limits)
        else:
            found = ppum_sql.mine(conn, threshold, **limits)
        times.append(time.perf_counter() - start)
    patterns = ((p.elements, p.support if p.utility is None else p.utility) for p in found)
    return statistics.median(times[1:] or times), patterns if task["repeats"] else []


def _sequences(task):
    lines = Path(task["text"]).read_text().splitlines()
    return [[list(map(int, element.split())) for element in line.split(" -1")[:-1]] for line in lines]


def _timed(task, call):
    """Time a call on data that is already in memory. Past the limit, SIGALRM ends the process."""
    signal.setitimer(signal.ITIMER_REAL, task["limit"])
    start = time.perf_counter()
    result = call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return time.perf_counter() - start, result


def rusket(task):
    import pandas  # noqa: F401  rusket would import it inside the timed call
    from rusket import HUPM, PrefixSpan

    if task["group"] == "sequences":
        sequences = [[item for (item,) in sequence] for sequence in _sequences(task)]
        seconds, found = _timed(task, PrefixSpan(sequences, task["threshold"], task["max_length"]).mine)
        return seconds, zip(
            ([[item] for item in p] for p in found["sequence"]), found["support"], strict=True
        )
    fields = [line.split(":") for line in Path(task["text"]).read_text().splitlines()]
    items = [list(map(int, field[0].split())) for field in fields]
    utilities = [list(map(float, field[2].split())) for field in fields]
    seconds, found = _timed(task, HUPM(items, utilities, task["threshold"], task["max_length"]).mine)
    return seconds, zip(([p] for p in found["itemset"]), map(round, found["utility"]), strict=True)


def effspm(task):
    """Its items are negative where they open an element. It reports no supports."""
    from effspm import BTMiner

    def elements(pattern):
        opens = [at for at, item in enumerate(pattern) if item < 0]
        return [map(abs, pattern[a:b]) for a, b in zip(opens, [*opens[1:], None], strict=True)]

    data = [[item for first, *rest in sequence for item in (-first, *rest)] for sequence in _sequences(task)]
    seconds, found = _timed(task, lambda: BTMiner(data, task["threshold"]))
    return min(seconds, found["time"]), ((elements(pattern), 0) for pattern in found["patterns"])


def main():
    task = json.loads(sys.argv[2])
    seconds, patterns = {"ours": ours, "rusket": rusket, "effspm": effspm}[sys.argv[1]](task)
    print(f"Time: {seconds}\nPeak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}")
    with open(task["output"], "w") as output:
        for elements, figure in patterns:
            print(
                " -1 ".join(" ".join(map(str, element)) for element in elements),
                "#UTIL:",
                figure,
                file=output,
            )


if __name__ == "__main__":
    main()
