"""Running ppum_sql and each peer on one case, and comparing their answers. Linux only."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

# A child's peak memory starts from its parent's, so a small process stands between us and each miner.
_LAUNCHER = """
import resource, subprocess, sys
try:
    status = subprocess.run(sys.argv[2:], timeout=float(sys.argv[1])).returncode
except subprocess.TimeoutExpired:
    status = -14
print(f"\\nPeak: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}\\nStatus: {status}")
"""
_START_UP_SECONDS = 1.0
_PATIENCE_SECONDS = 600


@dataclass
class Run:
    """`seconds` is the miner's own figure, or if `stopped` a lower bound. `answer` is by pattern."""

    miner: str
    seconds: float | None
    process_seconds: float
    megabytes: float
    stopped: bool = False
    answer: dict | None = None
    failure: str = ""


def _answer(path, items):
    def element(text):
        return tuple(sorted(items[int(n) - 1] if items else int(n) for n in text.split()))

    answer = {}
    for line in path.read_text().splitlines():
        pattern, figure = re.fullmatch(r"(.*?)\s*#\w+:\s*(\S+)\s*", line).groups()
        answer[tuple(element(text) for text in pattern.split("-1") if text.strip())] = round(float(figure))
    return answer


def _run(miner, command, data, limit, timeout, env=None):
    output = _output(data)
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    launch = [sys.executable, "-S", "-c", _LAUNCHER, str(timeout), *map(str, command)]
    done = subprocess.run(
        launch, capture_output=True, text=True, env={**os.environ, **(env or {})}, check=True
    )
    run = Run(miner, None, time.perf_counter() - start, int(re.search(r"Peak: (\d+)", done.stdout)[1]) / 1024)
    status = int(re.search(r"Status: (-?\d+)", done.stdout)[1])
    reported = re.search(r"Total time ~:? (\d+)|^Time: ([\d.e-]+)", done.stdout, re.MULTILINE)
    if status == -signal.SIGALRM:
        run.seconds, run.stopped = limit, True
    elif status or not reported:
        run.failure = (done.stderr.strip().splitlines() or [f"exit status {status}"])[-1]
    else:
        run.seconds = float(reported[2] or int(reported[1]) / 1000)
        run.answer = _answer(output, None if command[2] == "ours" else data.items)
    return run


def _output(data):
    return data.text.with_suffix(".out")


def _child(python, miner, case, data, **task):
    task = {**asdict(case), "text": str(data.text), "output": str(_output(data)), **task}
    return [python, Path(__file__).with_name("peer_child.py"), miner, json.dumps(task)]


def ours(case, data, repeats, dsn=None, schema=None, env=None):
    """With no repeats, the process makes one call and writes no patterns."""
    engine = "postgres" if dsn else "duckdb"
    task = {"engine": engine, "database": dsn or str(data.database), "schema": schema, "repeats": repeats}
    command = _child(sys.executable, "ours", case, data, **task)
    return _run(f"ours, {engine}", command, data, _PATIENCE_SECONDS, _PATIENCE_SECONDS, env)


def spmf(case, data, jar):
    """The best of the case's algorithms. One that is slower than an earlier one is stopped."""
    arguments = {
        "FHM+": [case.threshold, 1, case.max_length],
        "THUI": [case.top_k],
        "PrefixSpan": [f"{((case.threshold or 1) - 0.5) / data.n_baskets:.12f}"],
        "USpan": [case.threshold, case.max_length],
    }
    runs, limit = [], _PATIENCE_SECONDS
    for algorithm in case.spmf:
        command = ["java", "-jar", jar, "run", algorithm, data.text, _output(data)]
        command += arguments.get(algorithm, [case.threshold])
        runs.append(_run(f"SPMF {algorithm}", command, data, limit, limit + _START_UP_SECONDS))
        limit = min(limit, runs[-1].seconds or limit)
    return min(runs, key=lambda run: (run.answer is None, run.seconds or 0))


def others(case, data, python, pami, limit):
    """The other peers that can run the case, each stopped after `limit` seconds of mining."""
    miners = {"itemsets": ["rusket"], "sequences": ["rusket"] * data.single_items + ["effspm"]}
    for miner in miners.get(case.group, []) if python else []:
        yield _run(miner, _child(python, miner, case, data, limit=limit), data, limit, _PATIENCE_SECONDS)
    if pami and case.group == "itemsets" and case.max_length is None:
        command = [pami, data.text, case.threshold, _output(data)]
        yield _run("PAMI EFIM", command, data, limit, limit + _START_UP_SECONDS / 2)


def verdict(case, run, reference):
    """How a run's answer compares with ours."""
    if run.answer is None:
        return "stopped" if run.stopped else f"failed: {run.failure}"
    theirs, wanted = run.answer, reference
    if run.miner == "effspm":
        wanted = {pattern: 0 for pattern in wanted if sum(map(len, pattern)) > 1}
    if case.top_k and sorted(theirs.values()) == sorted(wanted.values()):  # ties at the cut may differ
        cut = min(wanted.values(), default=0)
        theirs, wanted = ({p: u for p, u in answer.items() if u > cut} for answer in (theirs, wanted))
    if theirs == wanted:
        return "agrees"
    changed = sum(theirs[pattern] != wanted[pattern] for pattern in theirs.keys() & wanted.keys())
    missing, extra = len(wanted.keys() - theirs.keys()), len(theirs.keys() - wanted.keys())
    return f"DIFFERS: {missing} missing, {extra} extra, {changed} with another figure"
