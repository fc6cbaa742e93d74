"""Whether a group secret shows to a recipient who rolls the release up to its groups.

Which other groups they would try is unknown, so it has no look-alikes, and is judged by its lift alone.
"""

from __future__ import annotations

from math import isnan

from ppum_sql.auditing import tuning
from ppum_sql.auditing.holes import depth
from ppum_sql.auditing.standing import surely
from ppum_sql.model.audit import AuditedSecret, Limit, Sign, figure
from ppum_sql.model.plan import GroupEffects


def judge_groups(groups: GroupEffects, threshold: int, has_limit: bool) -> list[AuditedSecret]:
    """`threshold` is the source's. A lift that meets the user's own limit is no sign."""
    was, now = groups.rules_before, groups.rules_after
    expected, before, after = now.expected(), was.lifts().tolist(), now.lifts().tolist()
    is_strong = surely(now.support) >= tuning.LEAST_LIFT * expected
    is_hole = depth(now.support, expected) >= tuning.LEAST_HOLE
    judged = []
    for n, name in enumerate(groups.names):
        limit = Limit.SMALL_TABLE if now.baskets < tuning.BASKETS_TO_JUDGE else None
        limit = Limit.SINGLE_ITEM if isnan(after[n]) else limit
        limit = Limit.ALREADY_OUT if groups.excused[n] else limit
        reasons = {}
        if not (limit or has_limit) and now.support[n] and is_strong[n]:
            reasons[Sign.LIFT] = (
                f"its lift: rolled up to its groups, it is still as high as {figure(after[n])}"
            )
        if not limit and is_hole[n] and after[n] <= tuning.GROUP_HOLE * min(before[n], 1):
            reasons[Sign.HOLE] = (
                f"a hole: it is in {now.support[n]:,} baskets, where unrelated groups would meet in {expected[n]:,.0f}"
            )
        judged.append(
            AuditedSecret(
                name,
                bool(reasons),
                tuple(reasons.values()),
                tuple(reasons),
                {},
                limit,
                bool(groups.before.utility[n] >= threshold),
                int(was.support[n]),
                int(now.support[n]),
                None if isnan(before[n]) else before[n],
                None if isnan(after[n]) else after[n],
                is_group=True,
            )
        )
    return judged
