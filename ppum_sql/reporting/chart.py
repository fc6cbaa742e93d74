"""The report's drawn charts. They hold no text of the user's; the bars beside names are plain HTML."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from ppum_sql.model.audit import AuditedSecret, LookAlike
from ppum_sql.model.kind import Shape
from ppum_sql.records.summary import Bin

_KEPT, _LOST, _INK = "#a9b6c6", "#d9731a", "#4a5563"
_SECRET, _GUESSABLE = "#1f6f8b", "#b3261e"
_NUMBERED = 10  # more labels would cover each other
_STYLE: Any = {
    "svg.hashsalt": "ppum",
    "font.size": 10,
    "axes.edgecolor": _KEPT,
    "xtick.color": _INK,
    "ytick.color": _INK,
}


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=200, transparent=True, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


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
        return _data_url(figure)


def crowd_chart(look_alikes: Sequence[LookAlike], secrets: Sequence[AuditedSecret], shape: Shape) -> str:
    """A data URL of the secrets among their look-alikes, by support and strength. The first are numbered from 1."""
    crowd = np.array(look_alikes, float)
    shown = [(n, secret) for n, secret in enumerate(secrets, 1) if secret.places]
    own = np.array([(secret.support_after, secret.strength[2]) for _, secret in shown], float)
    every = np.concatenate([crowd, own])
    own = np.maximum(own, every.min(axis=0, where=every > 0, initial=1) / 2)  # a logarithmic axis has no zero
    guessable = np.array([secret.guessable for _, secret in shown])
    with rc_context(_STYLE):
        figure = Figure(figsize=(5, 3.3), layout="constrained")
        axes = figure.subplots()
        axes.scatter(
            crowd[:, 0],
            crowd[:, 1],
            s=9,
            color=_KEPT,
            alpha=0.6,
            linewidths=0,
            rasterized=True,
            label="Look-alike",
        )
        for chosen, color, marker, label in (
            (~guessable, _SECRET, "o", "Secret"),
            (guessable, _GUESSABLE, "D", "Guessable secret"),
        ):
            if chosen.any():
                axes.scatter(
                    own[chosen, 0],
                    own[chosen, 1],
                    s=34,
                    color=color,
                    marker=marker,
                    edgecolors="white",
                    label=label,
                )
        for (n, _), point in zip(shown[:_NUMBERED], own, strict=False):
            axes.annotate(str(n), point, xytext=(4, 3), textcoords="offset points", fontsize=9, color=_INK)
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            low, high = axis.get_view_interval()
            steps = (1,) if high > 300 * low else (1, 2, 5) if high > 8 * low else None
            axis.set_major_locator(LogLocator(subs=steps, numticks=7) if steps else MaxNLocator(5))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter("{x:,.7g}")
        if shape is Shape.SET and axes.get_ylim()[0] < 1:
            axes.axhline(1, color=_KEPT, linewidth=1, zorder=0)
        axes.set_xlabel("Support in the release", color=_INK)
        axes.set_ylabel(f"{'Lift' if shape is Shape.SET else 'Confidence'} in the release", color=_INK)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(frameon=False, labelcolor=_INK, loc="outside upper center", ncols=3, handletextpad=0.1)
        return _data_url(figure)
