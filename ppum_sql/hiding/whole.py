"""Planning with lines that can only go whole, whatever the strategy and the cover."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ppum_sql.model.arrays import Lines
from ppum_sql.model.plan import Goal, Plan


def in_whole_lines(lines: Lines, goal: Goal, plan: Callable[[Lines, Goal], Plan]) -> Plan:
    """The planner sees each line that it may edit as one unit, worth all of the line."""
    pack = np.where(lines.editable & (goal.start == lines.units), np.maximum(lines.units, 1), 1)
    packed = lines._replace(units=lines.units // pack, unit_utility=lines.unit_utility * pack)
    planned = plan(packed, replace(goal, start=goal.start // pack))
    return replace(planned, units=planned.units * pack)
