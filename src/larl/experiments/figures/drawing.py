"""Shared by the figures: a print style, mean curves with standard errors, and saving."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter
from numpy.typing import NDArray

from larl.storage import write_atomically
from larl.worlds.solved import SOLVED_SHARE, Curve

type Floats = NDArray[np.float64]

POINT_COUNT = 400
_GRAY = "#555555"
# Okabe and Ito's colors, which readers with color blindness can distinguish.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", _GRAY)
DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (9, 2)))
NOTE_STYLE: dict[str, Any] = {"color": _GRAY, "fontsize": 7.5}
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Publishers reject the default, Type 3.
    "svg.hashsalt": "larl",
    "text.parse_math": False,
}
# Without a date, the same results give the same file.
_METADATA: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@rc_context(STYLE)
def save_figure(figure: Figure, stem: Path, formats: Sequence[str]) -> None:
    for kind in formats:
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # A name in another script.
            figure.savefig(buffer, format=kind, metadata=_METADATA.get(kind))
        figure.set_layout_engine("none")  # Fitting the layout again would double the time.
        write_atomically(f"{stem}.{kind}", buffer.getvalue())


def draw_mean(axes: Axes, steps: Floats, runs: list[Floats], style: dict[str, Any]) -> Line2D:
    mean, error = np.mean(runs, axis=0), np.std(runs, axis=0) / max(len(runs) - 1, 1) ** 0.5
    axes.fill_between(steps, mean - error, mean + error, color=style["color"], alpha=0.12, lw=0)
    return axes.plot(steps, mean, **style)[0]


def label_axes(axes: Axes, steps: Floats, measure: str | None, target: float | None) -> None:
    axes.set(xlim=(steps[0], steps[-1]), xlabel="Environment steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if measure == "share of optimum":
        axes.set_ylabel("Policy's value, share of optimum")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(max(-1.0, min(-0.03, axes.dataLim.ymin)), 1.03)
        target = SOLVED_SHARE
    elif measure is not None:
        axes.set_ylabel("Policy's mean return")
    if target is not None:
        axes.axhline(target, color="#999999", linewidth=0.7, zorder=1)
        transform = axes.get_yaxis_transform()
        axes.text(0.01, target, "solved", transform=transform, va="bottom", **NOTE_STYLE)


def sample_curve(curve: Curve, steps: Floats) -> Floats:
    """The curve's latest score at each step. A run that has stopped keeps its last."""
    curve_steps, scores = np.array(curve).T
    return np.asarray(scores[np.maximum(np.searchsorted(curve_steps, steps, side="right") - 1, 0)])
