"""The `optimize` strategy: anneal on a model, repair exactly, and keep the best plan seen."""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np

from ppum_sql.hiding.problem import Problem
from ppum_sql.hiding.sequences.annealing import MARGIN, SCALE, WEIGHT, Climate, Model, State, adopt, sweep
from ppum_sql.hiding.sequences.census import Census, Holdings
from ppum_sql.hiding.sequences.editing import Draft, Editor, edited_sequences, shortfall
from ppum_sql.hiding.sequences.moves import Moves, apply_moves, build_moves
from ppum_sql.kernels import cores, run_workers
from ppum_sql.model.arrays import Bools, Floats, Int64s, PatternSet, offsets_of, owners
from ppum_sql.model.plan import Tuning
from ppum_sql.progress import stage

P = dict(T0=0.05,T1=0.005,W0=0.3,W1=0.3,RHO=0.3,ETA=0.1,N=300,CH=2,R=1,RE=0.5,TOLL=1e-3,V=0,K0=0.7)
P.update(eval("dict(%s)" % os.environ.get("SEQP","")))
_MAX_HOLDINGS = 6_000_000
_MAX_EFFECTS = 10_000_000
_REQUIRED_WEIGHT = 1000.0


class Outcome(NamedTuple):
    score: tuple[int, int, int, int]
    units: Int64s
    totals: Int64s


class Judge:
    """Scores plans exactly: by shortfall, then required patterns lost, all patterns lost, and removal."""

    def __init__(self, problem: Problem, editor: Editor) -> None:
        self.problem, self._editor = problem, editor
        self._census = Census(problem.others)
        self.inside = self._census.totals(editor.table)

    def __call__(self, draft: Draft) -> Outcome:
        table, units, problem = self._editor.table, draft.table.units, self.problem
        self._editor.give_back(draft)
        totals = problem.others.utility - self.inside + self._census.totals(draft.table)
        lost = totals < problem.threshold
        removed = int(((table.units - units) * np.abs(table.unit_utility)).sum())
        return Outcome((shortfall(draft), int((lost & problem.required).sum()), int(lost.sum()), removed), units, totals)


def _model(editor: Editor, moves: Moves, held: Holdings) -> Model:
    table, secrets = editor.table, editor.secrets.size
    values, mover = held.values.astype(np.float64), owners(moves.effects)
    own = np.flatnonzero(held.patterns[moves.pairs] == moves.secret[mover])
    amounts = np.where(np.isinf(moves.amounts[own]), values[moves.pairs[own]], moves.amounts[own])
    removed = np.add.reduceat(np.abs(moves.drops * table.unit_utility[moves.lines]), moves.edits[:-1])
    line, drop = moves.lines[moves.edits[:-1]], moves.drops[moves.edits[:-1]]
    divisible = (np.diff(moves.edits) == 1) & (drop < table.units[line])
    return Model(
        moves,
        held.patterns,
        values,
        0.0 if (table.unit_utility >= 0).all() else -np.inf,
        np.where(divisible, drop, 1).astype(np.float64),
        amounts,
        P["TOLL"] * removed / max(removed.mean(), 1),
        np.searchsorted(moves.sequence, np.arange(len(table.offsets))),
        np.argsort(moves.secret, kind="stable"),
        offsets_of(np.bincount(moves.secret, minlength=secrets)),
        not table.by_support,
    )


class Chain:
    def __init__(self, model: Model, margins: Floats, weights: Floats, n_lines: int, seed: list[int]) -> None:
        self.model, self.random = model, np.random.default_rng(seed)
        n_moves, n_pairs, self.secrets = len(model.steps), len(model.values), len(model.rival_starts) - 1
        accounts = np.ones((len(margins), 4))
        accounts[:, MARGIN], accounts[:, WEIGHT] = margins, weights
        self.state = State(
            np.zeros(n_moves), np.zeros(n_moves, np.int64), np.zeros(n_pairs, np.int32), np.zeros(n_pairs),
            np.zeros(n_lines, np.bool_), accounts, np.array([self.random.integers(2**62), 0]),
        )
        count = np.maximum(np.bincount(model.patterns, minlength=len(margins)), 1)
        self.unit = np.maximum(np.bincount(model.patterns, np.abs(model.values), len(margins)) / count, 1)
        self.need = np.maximum(margins[: self.secrets] / self.unit[: self.secrets], 1)
        accounts[: self.secrets, SCALE] = 1 / self.unit[: self.secrets]

    def anneal(self, start: float, sweeps: int, stop: Int64s) -> None:
        s, accounts = self.secrets, self.state.accounts
        self.state.wake[:] = 0
        wide = max(P["W0"] * self.need.mean(), 1)
        orders = [self.random.permutation(len(self.model.steps)) for _ in range(3)]
        for number, t in enumerate(np.linspace(start, 1, sweeps)):
            if stop[0]:
                return
            accounts[s:, SCALE] = 1 / (self.unit[s:] * wide * (P["W1"] / wide) ** t)
            kink = 0.0 if t < P["K0"] else 0.05 * 1e3 ** (((t - P["K0"]) / (1 - P["K0"])) ** 2)
            climate = Climate(number, P["T0"] * (P["T1"] / P["T0"]) ** t, P["RHO"]/np.sqrt(self.need.mean()), float(kink))
            sweep(self.model, self.state, climate, orders[number % 3], stop)
            excess = accounts[:s, MARGIN] * accounts[:s, SCALE]
            accounts[:s, WEIGHT] = np.clip(accounts[:s, WEIGHT] * np.exp(P["ETA"] * np.clip(excess / np.sqrt(self.need), -1, 2)), 1e-4, 1e5)
            if P["V"]>1 and number % 20 == 0: print(number, (accounts[s:, MARGIN] < 0).sum(), excess.round(), accounts[:s, WEIGHT].round(2), self.state.counters[1])


def optimize(problem: Problem, editor: Editor, greedy: Draft, doomed: Bools, tuning: Tuning) -> Int64s:
    table, secrets, others = editor.table, editor.secrets, problem.others
    judge = Judge(problem, editor)
    best = judge(greedy)
    shares = np.logical_or.reduceat(np.isin(others.items, secrets.items), others.offsets[:-1]) if others.size else doomed
    watched = np.flatnonzero(shares & ~doomed & (others.utility - judge.inside < problem.threshold))
    patterns = PatternSet.join([secrets, others.take(watched)])
    held = Census(patterns).holdings(table)
    pairs = np.flatnonzero(editor.excess[editor.held.patterns] > 0)
    moves = build_moves(editor, pairs, patterns, held, _MAX_EFFECTS)
    if len(moves.secret) == 0:
        return best.units
    model = _model(editor, moves, held)
    if P["V"]: print("watched", len(watched), "held", len(held.values), "moves", len(moves.secret), "eff", len(moves.pairs), "excess", editor.excess)
    margins = np.concatenate([editor.excess, others.utility[watched] - problem.threshold + 0.5])
    weights = np.concatenate([np.full(secrets.size, 0.3), np.where(problem.required[watched], _REQUIRED_WEIGHT, 1.0)])
    chains = [Chain(model, margins, weights, len(table.units), [(tuning.seed or 0) % 2**64, c]) for c in range(P["CH"])]
    for r in range(P["R"]):
        run_workers(lambda w, stop: [c.anneal(P["RE"] if r else 0, P["N"], stop) for c in chains[w :: cores()]], cores())
        for c in chains:
            draft = editor.draft(apply_moves(table, moves, c.state.levels))
            short = shortfall(draft)
            outcome = judge(editor.hide(draft.table.units))
            if P["V"]: print(r, (c.state.accounts[secrets.size:, MARGIN] < 0).sum() + doomed.sum(), short, outcome.score, c.state.counters[1]//10**6)
            best = min(best, outcome, key=lambda o: o.score)
    return best.units
