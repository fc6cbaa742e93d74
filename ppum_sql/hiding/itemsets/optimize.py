"""The `optimize` strategy: local search over batches of bounded size.

docs/optimize.md explains it. For the least loss, the calls go optimize → chain → sweep → penalties. Under
cover they go thin → fair.search → fair.sweep.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import Batch, State, hard_limits
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.chain import Scales, search
from ppum_sql.hiding.itemsets.classic import RULES, classic, finish
from ppum_sql.hiding.itemsets.fair import search as fair
from ppum_sql.hiding.itemsets.tree import Marked, Tree, losses, totals
from ppum_sql.hiding.problem import Score
from ppum_sql.kernels import run_tasks
from ppum_sql.model.arrays import Bools, Floats, Int64s
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage


class _Left:
    """By itemset of a tree: the gap that no batch has taken on, and the utility that none has been dealt."""

    def __init__(self, tree: Tree, marked: Marked, gaps: Int64s, utility: Int64s) -> None:
        self.tree, self.marked, self.gaps, self.utility = tree, marked, gaps, utility

    def portion(self, baskets: Int64s, is_last: bool) -> Int64s:
        """Hand some baskets the part of each gap that goes with their share of the utility."""
        here = self.utility if is_last else totals(self.tree, self.marked, baskets).utility
        part = (self.gaps * (here / np.maximum(self.utility, 1))).astype(np.int64)
        part = np.where(here >= self.utility, self.gaps, part)
        self.gaps, self.utility = self.gaps - part, self.utility - here
        return part


def _waves(count: int) -> Iterator[range]:
    """The batches that are searched side by side. Waves shrink, so that later ones can make up for earlier ones."""
    done = 0
    while done < count:
        size = min(max((count - done) // 4 * 2, 2), count - done)
        yield range(done, done + size)
        done += size


class _Batches:
    """Deals the baskets at random into batches. Each takes its share of the excess and slack that are left."""

    def __init__(self, case: Case, doomed: Bools, pilot: Int64s | None, tuning: Tuning) -> None:
        """`pilot` is a good plan to improve on. Without one, the batches are sampled fairly."""
        self.case, self.doomed, self.pilot, self.tuning = case, doomed, pilot, tuning
        self.baskets = case.baskets
        self.marked = Marked.of(case.purchases, np.abs(case.purchases.full), case.is_victim)
        self.exposure = totals(case.risked_tree, self.marked, self.baskets)

    def _chances(self, hopeful: Int64s) -> Floats:
        """Each itemset's chance of a place in the batches: 1 if all fit, else most for those whose fate is open.

        Fate is judged by how near the pilot plan leaves it to the threshold, against what such plans take.
        """
        case, support = self.case, self.exposure.support[hopeful]
        if support.sum() <= tuned.BATCH_ENTRIES or len(hopeful) <= tuned.SAMPLE:
            return np.ones(len(hopeful))
        pilot = classic(case, "fuld") if self.pilot is None else self.pilot
        loss = losses(case.risked_tree, case.purchases, pilot)[hopeful]
        exposure = self.exposure.utility[hopeful]
        usual = exposure * (np.abs(loss).sum(dtype=np.float64) / (exposure.sum(dtype=np.float64) + 1)) + 1
        merit = 1 / (1 + np.abs(loss - case.slack[hopeful]) / usual) ** 2 + tuned.LEAST_MERIT
        chances: Floats = merit / merit.max()
        for _ in range(tuned.SAMPLE_ROUNDS):
            to_fill = tuned.SAMPLE_FILL * tuned.BATCH_ENTRIES / (chances * support).sum()
            chances = np.minimum(chances * max(tuned.SAMPLE / chances.sum(), to_fill), 1)
        return chances

    def _count(self, soft_entries: int, hard_support: Int64s) -> int:
        """How many batches: enough to bound memory. A fair sample of common secrets can take more, at no loss."""
        case, is_fair = self.case, self.pilot is None
        entries = soft_entries + int(hard_support.sum()) * (tuned.ENTRIES_PER_TRAITS if is_fair else 1)
        entries += tuned.ENTRIES_PER_VICTIM * int(case.is_victim.sum())
        count = -(-entries // tuned.BATCH_ENTRIES)
        if is_fair:
            rarest = int(hard_support[: len(case.excess)][case.excess > 0].min(initial=entries))
            count = max(count, min(entries // tuned.FAIR_BATCH_ENTRIES, rarest // tuned.FAIR_BATCH_SUPPORT))
        return min(count + (count > 1) * (count % 2), len(self.baskets))

    def plan(self, bound: int, protected: Bools) -> Int64s:
        """A plan that holds the `protected` itemsets as hard limits, and may stop at `bound` losses."""
        case, seed = self.case, self.tuning.seed or 0
        random = np.random.default_rng(seed)
        hopeful = np.flatnonzero(~self.doomed & ~protected & (self.exposure.support > 0))
        chances = self._chances(hopeful)
        sampled = random.random(len(hopeful)) < chances
        hopeful, stands_for = hopeful[sampled], 1 / chances[sampled]
        tree = Tree.of(case.risked.take(hopeful), case.purchases.n_items)
        soft = _Left(tree, self.marked, -case.slack[hopeful], self.exposure.utility[hopeful])
        tree, gaps = hard_limits(case, protected)
        in_hard = totals(tree, self.marked, self.baskets)
        hard = _Left(tree, self.marked, gaps, in_hard.utility)
        count = self._count(int(self.exposure.support[hopeful].sum()), in_hard.support)
        floor = bound - int(self.doomed.sum()) if count == 1 and sampled.all() else 0
        effort = self.tuning.effort / count**tuned.EFFORT_SPLIT
        stands_for /= stands_for.min(initial=np.inf)
        utility, weights = case.purchases.full.copy(), stands_for
        dealt = [np.sort(some) for some in np.array_split(random.permutation(self.baskets), count)]

        def searched(turn: int, _: Int64s) -> tuple[Int64s, Int64s]:
            """Enter one batch's edits in `utility`, and return the gaps that it leaves."""
            index, portions = wave[turn]
            batch = Batch.of(case, dealt[index], soft.tree, hard.tree)
            start = State.untouched(batch, *portions)
            if self.pilot is None:
                state = fair.search(case, batch, start, weights, (seed, index), effort)
            else:
                state = search(Scales(batch, start, weights), (seed, index), effort, floor)
            utility[batch.purchases] = state.utility(batch)
            return state.soft, state.hard

        for indexes in _waves(count):
            wave = [(n, [left.portion(dealt[n], n == count - 1) for left in (soft, hard)]) for n in indexes]
            soft_gaps, hard_gaps = zip(
                *run_tasks(searched, len(wave), np.inf if wave[1:] else 0), strict=True
            )
            soft.gaps, hard.gaps = soft.gaps + sum(soft_gaps), hard.gaps + sum(hard_gaps)
            weights = stands_for * np.where(sum(soft_gaps) > 0, tuned.GIVEN_UP, 1.0)
        return finish(case, "fuld", utility)


def thin(case: Case, tuning: Tuning) -> Int64s:
    """A plan that deletes purchases in a fair sample of each secret's baskets, and within that loses little."""
    return _Batches(case, case.slack < 0, None, tuning).plan(0, case.protected)


def optimize(case: Case, doomed: Bools, bound: int, tuning: Tuning) -> tuple[Int64s, Score]:
    """The best of the classic plans and the search's."""
    with stage("Trying the classic strategies"):
        plans = (classic(case, name) for name in {rule: name for name, rule in RULES.items()}.values())
        best, score = min(((plan, case.score(plan)) for plan in plans), key=lambda entry: entry[1])
    batches = _Batches(case, doomed, best, tuning)
    # Many hard limits at once can trap the search, where the plan without `protect` happens to keep them all.
    for protected in (case.protected, np.zeros_like(case.protected)):
        plan = batches.plan(bound, protected)
        if (rival := case.score(plan)) < score:
            best, score = plan, rival
        if not score.broken:
            break
    return best, score
