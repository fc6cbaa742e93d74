"""The report's one drawn chart. It holds no text of the user's; the bars beside names are plain HTML."""

from __future__ import annotations

import base64
import io
import math
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

from ppum_sql.records.summary import Bin

_KEPT, _LOST, _INK = "#a9b6c6", "#d9731a", "#4a5563"
_STYLE: Any = {
    "svg.hashsalt": "ppum",
    "font.size": 10,
    "axes.edgecolor": _KEPT,
    "xtick.color": _INK,
    "ytick.color": _INK,
}


def spread_chart(bins: list[Bin], measure: str) -> str:
    """A data URL of a histogram: the other high patterns by their distance from the threshold."""
    left = [math.exp(b.n * b.width) for b in bins]
    widths = [x * math.expm1(b.width * 0.88) for x, b in zip(left, bins, strict=True)]
    lost, top = [b.lost for b in bins], math.exp((bins[-1].n + 1) * bins[-1].width)
    with rc_context(_STYLE):
        figure = Figure(figsize=(5, 2.5), layout="constrained")
        axes = figure.subplots()
        axes.bar(left, [b.kept for b in bins], widths, lost, align="edge", color=_KEPT, label="Kept")
        axes.bar(left, lost, widths, align="edge", color=_LOST, label="Lost")
        axes.set_xscale("log")
        axes.set_xlim(1, top)
        axes.set_ylim(0, 1.05 * max(b.kept + b.lost for b in bins))
        axes.set_xticks(sorted({float(f"{top ** (n / 5):.{2 if top > 2 else 3}g}") for n in range(5)}))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_xlabel(f"Original {measure}, in multiples of the threshold", color=_INK)
        axes.set_ylabel("Patterns", color=_INK)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, labelcolor=_INK, loc="upper right")
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
