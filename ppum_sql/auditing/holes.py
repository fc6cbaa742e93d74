"""Holes: patterns whose items meet far less often than unrelated items would."""

from __future__ import annotations

import numpy as np

from ppum_sql.auditing import tuning
from ppum_sql.model.arrays import Bools, Floats, Int64s, PatternSet


def depth(support: Floats | Int64s, expected: Floats) -> Floats:
    """Standard errors by which a support lies under independence, where it lies clearly under."""
    errors = (expected - support) / np.sqrt(np.maximum(expected, 1))
    return np.where(support <= tuning.HOLE_SHARE * expected, errors, 0.0)


def explained_by_popularity(itemsets: PatternSet, expected: Floats, threshold: int) -> Bools:
    """The high itemsets that would be well above the threshold even if their items were unrelated."""
    allowed = itemsets.support * (threshold / np.maximum(itemsets.utility, 1))  # once it is hidden
    is_deep = (expected >= tuning.POPULAR * allowed) & (depth(allowed, expected) >= tuning.LEAST_HOLE)
    return (itemsets.utility >= threshold) & is_deep
