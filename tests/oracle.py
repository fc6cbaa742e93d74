"""Brute-force answers, straight from the definitions. Imports nothing from the product."""

from collections import defaultdict
from fractions import Fraction
from itertools import combinations


def subsets(items, max_length=None):
    items = sorted(items)
    for length in range(1, min(len(items), max_length or len(items)) + 1):
        yield from combinations(items, length)


def itemsets(rows, max_length=None):
    """Map every itemset that occurs to (utility, support). Rows are (basket, item, utility)."""
    baskets = defaultdict(lambda: defaultdict(int))
    for basket, item, utility in rows:
        baskets[basket][item] += utility
    found = {}
    for basket in baskets.values():
        for itemset in subsets(basket, max_length):
            utility, support = found.get(itemset, (0, 0))
            found[itemset] = (utility + sum(basket[item] for item in itemset), support + 1)
    return found


def sequences(rows, max_length=None):
    """Map every sequence that occurs to (utility, support). Rows are (sequence, position, item, utility)."""
    table = defaultdict(lambda: defaultdict(lambda: defaultdict(int)))
    for sequence, position, item, utility in rows:
        table[sequence][position][item] += utility
    found = {}
    for elements in table.values():
        best = {(): 0}
        for position in sorted(elements):
            element = elements[position]
            for prefix, before in list(best.items()):
                for part in subsets(element):
                    pattern = (*prefix, part)
                    if max_length is None or sum(map(len, pattern)) <= max_length:
                        utility = before + sum(element[item] for item in part)
                        best[pattern] = max(utility, best.get(pattern, utility))
        del best[()]
        for pattern, value in best.items():
            utility, support = found.get(pattern, (0, 0))
            found[pattern] = (utility + value, support + 1)
    return found


def by_support(found):
    """The same patterns with support in the place of utility."""
    return {pattern: (support, support) for pattern, (_, support) in found.items()}


def high(found, threshold):
    return {pattern: figures for pattern, figures in found.items() if figures[0] >= threshold}


def ratio(part, whole):
    return Fraction(part) / Fraction(whole) if whole else Fraction(0)


def side_effects(before, after, sensitive, threshold):
    """The lost and the new non-sensitive high patterns, and Misses Cost."""
    was = set(high(before, threshold)) - set(sensitive)
    now = set(high(after, threshold)) - set(sensitive)
    return was - now, now - was, ratio(len(was ^ now), len(was))


def lift(found, itemset, baskets):
    """The least lift of a rule from all but one item to that item. `found` is what `itemsets` gives."""
    if len(itemset) < 2:
        return None
    if itemset not in found:
        return Fraction(0)
    rests = ((item, tuple(other for other in itemset if other != item)) for item in itemset)
    return min(
        Fraction(found[itemset][1] * baskets, found[item,][1] * found[rest][1]) for item, rest in rests
    )
