"""The figure of a comparison."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from larl.experiments.arms import NONE, TRUE_MACHINE
from larl.experiments.comparison import Group
from larl.experiments.figures import drawing
from larl.experiments.figures.drawing import COLORS, DASHES, NOTE_STYLE, POINT_COUNT, STYLE, Floats
from larl.worlds.solved import Curve

_BASELINES = {"q-learning": "Q-learning, observation only", "q-events": "Q-learning, events seen"}


@rc_context(STYLE)
def draw_comparison_figure(groups: Sequence[Group]) -> Figure:
    """One task's curves, with a panel for each measure."""
    measures = list(dict.fromkeys(group.measure for group in groups))
    height = max(3.6 * len(measures), 0.6 + 0.21 * len(groups))
    figure = Figure(figsize=(8, height), layout="constrained")
    panels = dict(zip(measures, figure.subplots(len(measures), squeeze=False)[:, 0], strict=True))
    steps = _make_log_steps([run.curve for group in groups for run in group.finished])
    lines = []
    for group, style in zip(groups, _assign_line_styles(groups), strict=True):
        scores = [_smooth_scores(drawing.sample_curve(run.curve, steps)) for run in group.finished]
        lines.append(drawing.draw_mean(panels[group.measure], steps, scores, style))
    for measure, axes in panels.items():
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
        drawing.label_axes(axes, steps, measure, groups[0].config.target)
    runs = len(groups[0].runs)
    note = f"Mean and standard error of {runs} runs, smoothed. A stopped run keeps its last score."
    figure.axes[0].set_title(_shorten_name(groups[0].task), fontweight="bold", pad=17)
    figure.axes[0].text(0, 1.02, note, transform=figure.axes[0].transAxes, **NOTE_STYLE)
    figure.legend(lines, list(map(_format_legend, groups)), loc="outside right center")
    return figure


def _assign_line_styles(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """A color for each method and a dash for each advice; with one method, colors for advice."""
    methods, advice = [g.method for g in groups], [g.advice for g in groups]
    color_keys = methods if len(set(methods)) > 1 else advice
    # Baselines often lie on top of each other at zero, so each has a dash of its own.
    dash_keys = [g.method if g.method in _BASELINES else g.advice for g in groups]
    colors = dict(zip(dict.fromkeys(color_keys), cycle(COLORS)))
    dashes = dict(zip(dict.fromkeys(dash_keys), cycle(DASHES)))
    return [
        {"color": colors[color], "linestyle": dashes[dash]}
        for color, dash in zip(color_keys, dash_keys, strict=True)
    ]


def _format_legend(group: Group) -> str:
    if group.method in _BASELINES:
        return _BASELINES[group.method]
    advice_names = {
        NONE: "no advice (JIRP)" if group.method == "paper" else "no advice",
        TRUE_MACHINE: "true machine",
    }
    name = advice_names.get(group.advice, f"advice: {_shorten_name(group.advice)}")
    return f"{group.method}, {name}"


def _shorten_name(name: str) -> str:
    """Short enough to fit, and without the control characters that would break an SVG."""
    text = "".join(character if character.isprintable() else " " for character in name)
    return text if len(text) <= 32 else f"{text[:31]}…"


def _smooth_scores(scores: Floats, window: int = 11) -> Floats:
    """A centered moving average: before Q converges, the greedy policy's score oscillates."""
    padded = np.pad(scores, window // 2, mode="edge")
    return np.convolve(padded, np.full(window, 1 / window), mode="valid")


def _make_log_steps(curves: Sequence[Curve]) -> Floats:
    """From a little before any score first changes, to the end of the longest run."""
    first, last = min(curve[0][0] for curve in curves), max(curve[-1][0] for curve in curves)
    change_steps = (step for curve in curves for step, score in curve if score != curve[0][1])
    return np.geomspace(
        max(first, min(change_steps, default=first) / 2), max(last, first + 1), POINT_COUNT
    )
