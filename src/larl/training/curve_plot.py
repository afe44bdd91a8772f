"""Plots a run's learning curve and its events. Matplotlib loads slowly, so import this lazily."""

import io

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from larl.training.result import RunResult

EVENT_MARKERS = {
    "advice": ("advice", "#7c3aed"),
    "advice_refuted": ("advice refuted", "#dc2626"),
    "first_reward": ("first reward", "#d97706"),
    "hypothesis": ("new machine", "#059669"),
}
"""By kind of event, its row's title and color."""
_STYLE = {
    "font.size": 9, "axes.titlesize": 9, "axes.titlelocation": "left", "axes.titley": 1.0,
    "axes.grid": True, "axes.axisbelow": True, "grid.color": "#e5e7eb",
    "axes.spines.top": False, "axes.spines.right": False,
    "svg.fonttype": "none", "svg.hashsalt": "larl",
}  # fmt: skip
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def render_curve_svg(run: RunResult) -> str:
    """An `<svg>` element. None of its text comes from the user."""
    panels = [(_plot_values, 8), (_plot_returns, 3)] if run.curve else [(_plot_returns, 11)]
    plotters, heights = zip(*panels, (_plot_events, 3), strict=True)
    margins = {"left": 0.13, "right": 0.96, "top": 0.94, "bottom": 0.1, "hspace": 0.3}
    buffer = io.StringIO()
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(9, 4.8))
        column = figure.subplots(
            len(heights), sharex=True, height_ratios=heights, gridspec_kw=margins
        )
        for plot_panel, axes in zip(plotters, column, strict=True):
            plot_panel(axes, run)
        _format_step_axis(column[-1], run)
        figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    # Inside a page, Matplotlib's `*` selector would restyle every other picture.
    element = buffer.getvalue().partition("<svg")[2].replace(">*{", ">#figure_1 *{")
    return f'<svg role="img" aria-label="Learning curve" style="height: auto"{element}'


def _format_step_axis(axes: Axes, run: RunResult) -> None:
    """The scale is logarithmic if a long run was solved, and had all its events, early on."""
    event_steps = [event.step for event in run.events if event.kind in EVENT_MARKERS]
    is_logarithmic = run.steps > max(5_000, 20 * max([*event_steps, run.solved_since or run.steps]))
    if is_logarithmic:
        axes.set_xscale("symlog", linthresh=100)
    axes.set_xlim(0, max(run.steps, 8))
    axes.set_xlabel("Environment steps" + ", on a logarithmic scale" * is_logarithmic)
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _plot_values(axes: Axes, run: RunResult) -> None:
    axes.set_title("Exact discounted value of the policy; the optimum is dashed")
    axes.step(*zip(*run.curve, strict=True), where="post", linewidth=2)
    axes.axhline(run.optimum or 0.0, color="#374151", linestyle="--", linewidth=1)


def _plot_returns(axes: Axes, run: RunResult, max_points: int = 1_000) -> None:
    returns, end_steps = run.returns, run.history.env_step_bounds[1:]
    stride, window = 1 + len(returns) // max_points, max(10, len(returns) // 50)
    title = "Return of each training episode, exploration included"
    axes.plot(end_steps[::stride], returns[::stride], "C0.", alpha=0.35, clip_on=False)
    if len(returns) >= 2 * window and not run.curve:
        totals = np.cumsum([0.0, *returns])
        means = (totals[window:] - totals[:-window]) / window
        axes.plot(end_steps[window - 1 :: stride], means[::stride], "C0")
        title += f", and the mean of the last {window:,}"
    axes.set_title(title)


def _plot_events(axes: Axes, run: RunResult) -> None:
    kinds = [kind for kind in EVENT_MARKERS if any(event.kind == kind for event in run.events)]
    for row, kind in enumerate(kinds):
        steps = [event.step for event in run.events if event.kind == kind]
        axes.plot(
            steps, [row] * len(steps), "o", color=EVENT_MARKERS[kind][1], clip_on=False, gid=kind
        )
    axes.set_yticks(range(len(kinds)), [EVENT_MARKERS[kind][0] for kind in kinds])
    axes.set_ylim(max(len(kinds), 1) - 0.5, -0.5)
