"""The paper's result figures, redrawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from larl.experiments.claims import CLOSED_LOOP, COMPATIBLE, NO_ADVICE, OPEN_LOOP
from larl.experiments.comparison import Group
from larl.experiments.figures import drawing
from larl.experiments.figures.drawing import COLORS, DASHES, NOTE_STYLE, POINT_COUNT, STYLE
from larl.worlds.solved import Curve

_PAPER_LINES: dict[str, dict[str, Any]] = {
    COMPATIBLE: {"label": "Compatible advice", "color": COLORS[0], "linewidth": 2.4},
    CLOSED_LOOP: {"label": "Incompatible, closed loop", "color": COLORS[4], "linestyle": DASHES[1]},
    OPEN_LOOP: {"label": "Incompatible, open loop", "color": COLORS[1], "linestyle": DASHES[1]},
    NO_ADVICE: {"label": "No advice", "color": "black", "linestyle": DASHES[2]},
}


@rc_context(STYLE)
def draw_paper_figure(title: str, groups: Sequence[Group], window: int) -> Figure:
    """The paper's measure, the reward in training, beside the policy's exact value."""
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    rewards, values = figure.subplots(1, 2, gridspec_kw={"wspace": 0.07})
    steps = np.linspace(0, _find_axis_limit(groups), POINT_COUNT)
    for group in groups:
        # The last episode is omitted, since the end of the run truncated it.
        returns = [run.returns[:-1] or run.returns for run in group.finished]
        for axes, curves in ((rewards, returns), (values, [run.curve for run in group.finished])):
            scores = [
                drawing.sample_curve(_compute_rolling_mean(curve, window), steps)
                for curve in curves
            ]
            drawing.draw_mean(axes, steps, scores, _PAPER_LINES[group.advice])
    figure.legend(handles=list(rewards.lines), loc="outside lower center", ncols=len(groups))
    drawing.label_axes(values, steps, "share of optimum", None)
    drawing.label_axes(rewards, steps, None, None)
    rewards.set(ylim=(-0.03, 1.03), ylabel="Reward of a training episode")
    for axes, unit in ((rewards, "episodes"), (values, "checks")):
        note = f"Window of {window} {unit}; mean and standard error of {len(groups[0].runs)} runs"
        axes.set_title(note, **NOTE_STYLE)
    figure.suptitle(title, fontsize=10, fontweight="bold")
    return figure


def _compute_rolling_mean(curve: Curve, window: int) -> Curve:
    """The mean of the last `window` points, starting from a reward of 0 at step 0."""
    steps, scores = np.array(curve).T
    totals = np.concatenate([[0], np.cumsum(scores)])
    counts = np.arange(1, len(totals))
    sizes = np.minimum(counts, window)
    means = (totals[counts] - totals[counts - sizes]) / sizes
    return [(0, 0.0), *zip(steps.astype(int).tolist(), means.tolist(), strict=True)]


def _find_axis_limit(groups: Sequence[Group]) -> float:
    """A little past the slowest run's solution: a long flat tail would hide the differences."""
    return min(groups[0].config.steps, 1.4 * max(max(group.steps) for group in groups))
