"""The `optimize` strategy: local search over batches of bounded size.

docs/optimize.md explains it. For the least loss, the calls go optimize → chain → sweep → penalties. Under
cover they go thin → fair.search → fair.sweep.
"""

from __future__ import annotations

import numpy as np

from ppum_sql.hiding.itemsets import tuning as tuned
from ppum_sql.hiding.itemsets.batch import Batch, State, hard_limits
from ppum_sql.hiding.itemsets.case import Case
from ppum_sql.hiding.itemsets.chain import Scales, search
from ppum_sql.hiding.itemsets.classic import RULES, classic, finish
from ppum_sql.hiding.itemsets.fair import search as fair
from ppum_sql.hiding.itemsets.tree import Marked, Tree, losses, totals
from ppum_sql.hiding.problem import Score
from ppum_sql.model.arrays import Bools, Floats, Int64s
from ppum_sql.model.tuning import Tuning
from ppum_sql.progress import stage


def _portion(total: Int64s, here: Int64s, remaining: Int64s) -> Int64s:
    """The part of `total` that falls to one batch, by its share of the utility that is still to be edited."""
    return np.where(here >= remaining, total, (total * (here / np.maximum(remaining, 1))).astype(np.int64))


class _Batches:
    """Deals the baskets at random into batches. Each takes its share of the excess and slack that are left."""

    def __init__(self, case: Case, doomed: Bools, pilot: Int64s | None, tuning: Tuning) -> None:
        """`pilot` is a good plan to improve on. Without one, the batches are sampled fairly."""
        self.case, self.doomed, self.pilot, self.tuning = case, doomed, pilot, tuning
        self.baskets = case.purchases.baskets_of(case.is_victim)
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

    def plan(self, bound: int, protected: Bools) -> Int64s:
        """A plan that holds the `protected` itemsets as hard limits, and may stop at `bound` losses."""
        case, seed = self.case, self.tuning.seed or 0
        random = np.random.default_rng(seed)
        hopeful = np.flatnonzero(~self.doomed & ~protected & (self.exposure.support > 0))
        chances = self._chances(hopeful)
        sampled = random.random(len(hopeful)) < chances
        hopeful, stands_for = hopeful[sampled], 1 / chances[sampled]
        soft = Tree.of(case.risked.take(hopeful), case.purchases.n_items)
        hard, hard_gaps = hard_limits(case, protected)
        in_hard = totals(hard, self.marked, self.baskets)
        entries = self.exposure.support[hopeful].sum()
        entries += in_hard.support.sum() * (tuned.ENTRIES_PER_TRAITS if self.pilot is None else 1)
        entries += tuned.ENTRIES_PER_VICTIM * case.is_victim.sum()
        count = min(-(-int(entries) // tuned.BATCH_ENTRIES), len(self.baskets))
        floor = bound - int(self.doomed.sum()) if count == 1 and sampled.all() else 0
        effort = self.tuning.effort / count**tuned.EFFORT_SPLIT

        soft_gaps = -case.slack[hopeful]
        soft_left, hard_left = self.exposure.utility[hopeful], in_hard.utility
        stands_for /= stands_for.min(initial=np.inf)
        utility, weights = case.purchases.full.copy(), stands_for
        for index, dealt in enumerate(np.array_split(random.permutation(self.baskets), count)):
            batch = Batch.of(case, np.sort(dealt), soft, hard)
            portions = []
            for found, gap, rest in ((batch.soft, soft_gaps, soft_left), (batch.hard, hard_gaps, hard_left)):
                here = rest.copy() if index == count - 1 else np.zeros_like(rest)
                if index < count - 1:
                    np.add.at(here, found.patterns, np.abs(found.utility))
                portions.append(_portion(gap, here, rest))
                rest -= here
            start = State.untouched(batch, *portions)
            if self.pilot is None:
                state = fair.search(case, batch, start, weights, (seed, index), effort)
            else:
                state = search(Scales(batch, start, weights), (seed, index), effort, floor)
            utility[batch.purchases] = state.utility(batch)
            soft_gaps += state.soft - start.soft
            hard_gaps += state.hard - start.hard
            weights = stands_for * np.where(state.soft > 0, tuned.GIVEN_UP, 1.0)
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
