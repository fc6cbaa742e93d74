"""The `optimize` strategy: several runs of annealing, each repaired and judged exactly, against the greedy plan."""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.problem import Problem
from ppum_sql.hiding.sequences.census import Census, sharing
from ppum_sql.hiding.sequences.chain import Schedule, anneal
from ppum_sql.hiding.sequences.editing import Draft, Editor, edited_sequences, shortfall
from ppum_sql.hiding.sequences.landscape import Landscape, survey
from ppum_sql.kernels import cores, run_workers
from ppum_sql.model.arrays import Bools, Int64s
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage

_HEATS = (0.04, 0.15, 0.08, 0.5)
_SWEEPS, _SWEEPS_PER_MOVE, _READS = 200, 4, 1_000_000_000
_LARGE = 1_000_000  # effects, from which two long chains do better than four short ones


class _Judge:
    """Keeps the best plan: by shortfall, then required patterns lost, all patterns lost, and removal."""

    def __init__(self, problem: Problem, editor: Editor, affected: Bools) -> None:
        self._editor, self._threshold = editor, problem.threshold
        self._others, self._required = problem.others.take(affected), problem.required[affected]
        self._census = Census(self._others)
        self._score: tuple[int, ...] | None = None
        self.best = editor.table.units

    def _weigh(self, draft: Draft) -> None:
        table, units = self._editor.table, draft.table.units
        edited = edited_sequences(table, units)
        loss = self._census.totals(table, edited) - self._census.totals(draft.table, edited)
        lost = self._others.utility - loss < self._threshold
        removed = ((table.units - units) * np.abs(table.unit_utility)).sum()
        score = shortfall(draft), int((lost & self._required).sum()), int(lost.sum()), int(removed)
        if self._score is None or score < self._score:
            self._score, self.best = score, units.copy()

    def consider(self, draft: Draft) -> None:
        if (draft.table.unit_utility < 0).any():  # then an edit that hides nothing may still save a pattern
            self._weigh(draft)
        self._editor.give_back(draft)
        self._weigh(draft)


def _run_chains(land: Landscape, tuning: Tuning) -> list[Int64s]:
    """Each chain's units. The chains, and so the plans, are the same on any number of cores."""
    heats = _HEATS[:2] if len(land.model.moves.pairs) > _LARGE else _HEATS
    sweeps = tuning.effort * min(_SWEEPS, _SWEEPS_PER_MOVE * len(land.steps))
    reads, threads = tuning.effort * _READS / len(heats), min(cores(), len(heats))
    plans, done = [land.table.units] * len(heats), [0.0]

    def work(worker: int, stop: Int64s) -> None:
        for chain in range(worker, len(heats), threads):
            plans[chain] = anneal(
                land, Schedule((tuning.seed or 0, chain), heats[chain], sweeps, reads), done, stop
            )

    with stage("Searching for better edits", len(heats)) as progress:
        run_workers(work, threads, lambda: setattr(progress, "done", done[0]))
    return plans


def optimize(problem: Problem, editor: Editor, greedy: Draft, doomed: Bools, tuning: Tuning) -> Int64s:
    """The best units found, in the order of the editor's table."""
    affected = sharing(problem.others, editor.secrets.items) & ~doomed
    judge = _Judge(problem, editor, affected)
    judge.consider(greedy)
    if (judge.best != editor.table.units).any():
        land = survey(problem, editor, judge.best, affected)
        for units in _run_chains(land, tuning) if len(land.steps) else []:
            judge.consider(editor.hide(units))
    return judge.best
