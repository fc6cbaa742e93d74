"""Finding each moved line a basket, so that the other itemsets get back what they lost and none becomes high."""

from __future__ import annotations

from itertools import cycle, islice

import numpy as np

from ppum_sql.hiding.itemsets.tree import Occurrences, Tree
from ppum_sql.hiding.moves import tuning as tuned
from ppum_sql.hiding.moves.descent import Offers, Watched, descend
from ppum_sql.hiding.moves.pool import Movers, Pool
from ppum_sql.kernels import run_tasks
from ppum_sql.model.arrays import Bools, Int64s, PatternSet, grouped, offsets_of, owners
from ppum_sql.model.lift import GroupSecrets, rests

_BLURS = np.round(tuned.LAST_BLUR ** np.linspace(0, 1, tuned.SWEEPS), 4)  # rounding hides libm's last bits


class Placer:
    """Places lines in `pool`, and keeps `watched.now`, the figures of `itemsets`, exact."""

    def __init__(
        self,
        pool: Pool,
        secrets: PatternSet,
        groups: GroupSecrets,
        supersets: bool,
        itemsets: PatternSet,
        watched: Watched,
        by_support: bool,
        seed: int,
    ) -> None:
        self.random = np.random.default_rng([seed, 2])
        self.pool, self.itemsets, self.watched, self.by_support = pool, itemsets, watched, by_support
        self.secrets, self.tree = (Tree.of(patterns, pool.n_items) for patterns in (secrets, itemsets))
        self.groups = groups
        self.supersets = supersets  # they are secret too, so a basket that holds a secret may gain nothing

    def _allowed(self, baskets: Int64s, movers: Movers) -> Bools:
        """Whether each basket lacks the line's item, and would not gain a secret by it."""
        allowed = (baskets >= 0) & self.pool.lacks(baskets, movers.item)
        some = np.flatnonzero(allowed)
        secrets = self.pool.gains(self.secrets, baskets[some], movers.take(some), self.supersets)
        allowed[some] = np.diff(secrets.offsets) == 0
        for index in range(self.groups.size):
            allowed &= ~self._closed(index, baskets, movers)
        return allowed

    def _closed(self, index: int, baskets: Int64s, movers: Movers) -> Bools:
        """Where a line would complete a member of a group secret, or join its own group, whose support would fall."""
        held = self.pool.terms_held(self.groups, index)[:, baskets]
        closed = held.all(axis=0) & self.supersets
        for own, has in zip(self.groups.terms(index), held, strict=True) if len(held) > 1 else ():
            closed |= np.isin(movers.item, own) & (has | (held.sum(axis=0) == len(held) - 1))
        return np.asarray(closed)

    def _gains(self, baskets: Int64s, movers: Movers) -> Occurrences:
        gains = self.pool.gains(self.tree, baskets, movers)
        return gains._replace(utility=np.ones_like(gains.utility)) if self.by_support else gains

    def _aimed(self, movers: Movers, count: int) -> Int64s:
        """Shape (lines, count): baskets of a line's group that hold the rest of an itemset in need of it, or -1.

        An itemset is drawn the more often the less it lacks to reach the threshold, for its scale.
        """
        watched, pool = self.watched, self.pool
        needy = np.flatnonzero(
            (watched.side < 0) & (watched.now < watched.before) & (self.itemsets.lengths > 1)
        )
        itemsets = self.itemsets.take(needy)
        entries = np.flatnonzero(np.isin(itemsets.items, movers.item))
        if not len(entries):
            return np.full((len(movers.item), count), -1)
        offsets, order = grouped(itemsets.items[entries], pool.n_items)
        entries = entries[order]
        wanted = needy[owners(itemsets.offsets)[entries]]
        gap = (watched.threshold - watched.now[wanted]) / watched.scale[wanted]
        urgency = watched.weight[wanted] / (1 + np.abs(gap - tuned.MARGIN) * 4) ** 2
        running = offsets_of(1 + (urgency * 2**20).astype(np.int64))
        low, high = running[offsets[movers.item], None], running[offsets[movers.item + 1], None]
        draws = self.random.random((2, len(low), count))
        drawn = running.searchsorted(low + (draws[0] * (high - low)).astype(np.int64), "right") - 1
        used, drawn = np.unique(np.minimum(drawn, len(entries) - 1), return_inverse=True)
        distinct, rest = rests(itemsets, entries[used]).distinct()
        keys, base = pool.holding(distinct, self.random), rest[drawn].reshape(-1, count) * pool.size
        first, end = (keys.searchsorted(base + edge[:, None]) for edge in pool.span(movers.group))
        baskets = np.append(keys, 0)[first + (draws[1] * (end - first)).astype(np.int64)] - base
        return np.where((high > low) & (end > first), baskets, -1)

    def _choose(self, movers: Movers, offered: Int64s, held: Int64s, taken: Bools) -> Int64s:
        """Each line's basket, among the one that it `held` and the row of those `offered`, or -1."""
        grid = np.column_stack([held, offered])
        line = np.arange(grid.size) // grid.shape[1]
        allowed = self._allowed(grid.ravel(), movers.take(line))
        line, baskets = line[allowed], grid.ravel()[allowed]
        offsets = offsets_of(np.bincount(line, minlength=len(held)))
        ratio = (self.pool.sizes[baskets] + 1) / movers.size[line]
        price = tuned.SIZE_PRICE * 2 * np.abs(ratio - 1) / (ratio + 1)  # near |ln ratio|, without libm
        if not self.by_support:  # a basket that is high by itself makes itemsets high that nobody watches
            height = (self.pool.worths[baskets] + movers.utility[line]) / self.watched.threshold
            price += np.square(np.square(np.minimum(height, tuned.HIGHEST)))
        chosen = np.where(held >= 0, offsets[:-1], -1)
        offers = Offers(offsets, baskets, price, self._gains(baskets, movers.take(line)), chosen, taken)
        run_tasks(
            lambda _, stop: descend(self.watched, offers, _BLURS, stop),
            1,
            len(offers.gains.patterns) * tuned.SWEEPS,
        )
        return np.append(baskets, -1)[chosen]

    def _search(self, movers: Movers, effort: float) -> Int64s:
        """A basket for most lines, and no basket for two."""
        count, random = len(movers.item), self.random
        baskets, taken = np.full(count, -1), np.zeros(self.pool.size, np.bool_)
        probe = movers.take(random.integers(count, size=tuned.PROBE))
        probed = np.maximum(self.pool.alike(probe, random.random(tuned.PROBE)), 0)
        each = len(self._gains(probed, probe).patterns) / tuned.PROBE + 2 * self.pool.sizes[probed].mean()
        share = min(
            effort * tuned.WORK / (each * count * tuned.PASSES * (tuned.AIMED + tuned.BLIND)), max(effort, 1)
        )
        aimed, blind = max(round(share * tuned.AIMED), 2), max(round(share * tuned.BLIND), 2)
        chunks = -(-int(each * count * (aimed + blind)) // tuned.ENTRIES)
        for _ in range(tuned.PASSES if share > 2 / tuned.AIMED else 1):
            offered = self._aimed(movers, aimed)
            for lines in np.array_split(random.permutation(count), min(chunks, count)):
                some = movers.take(lines)
                ways = islice(cycle([self.pool.alike, self.pool.any_of]), blind)
                alike = [way(some, random.random(len(lines))) for way in ways]
                baskets[lines] = self._choose(
                    some, np.column_stack([offered[lines], *alike]), baskets[lines], taken
                )
        return baskets

    def _scan(self, movers: Movers) -> Int64s:
        """As `_search`, for lines that were offered nothing they could take: any basket that allows them."""
        baskets, taken = np.full(len(movers.item), -1), np.zeros(self.pool.size, np.bool_)
        kinds, kind = np.unique(movers.group * self.pool.n_items + movers.item, return_inverse=True)
        offsets, rows = grouped(kind)
        for number in range(len(kinds)):
            lines = rows[offsets[number] : offsets[number + 1]]
            free = np.arange(*(edge[0] for edge in self.pool.span(movers.group[lines[:1]])))
            free = free[~taken[free] & self._allowed(free, movers.take(np.full(len(free), lines[0])))]
            free = self.random.permutation(free)[: len(lines)]
            baskets[lines[: len(free)]], taken[free] = free, True
        placed = np.flatnonzero(baskets >= 0)
        gains = self._gains(baskets[placed], movers.take(placed))
        np.add.at(self.watched.now, gains.patterns, gains.utility)
        return baskets

    def place(self, movers: Movers, effort: float) -> Int64s:
        """Each line's new basket, or -1 if its group has none for it. Each round sees the earlier arrivals."""
        baskets, searching = np.full(len(movers.item), -1), True
        while self.pool.size and len(waiting := np.flatnonzero(baskets < 0)):
            some = movers.take(waiting)
            baskets[waiting] = found = self._search(some, effort) if searching else self._scan(some)
            placed = np.flatnonzero(found >= 0)
            if len(placed) == len(waiting) or not (searching or len(placed)):
                break
            self.pool = self.pool.joined(found[placed], some.take(placed))
            searching &= 2 * len(placed) > len(waiting) and len(waiting) - len(placed) > tuned.PROBE
        return baskets
