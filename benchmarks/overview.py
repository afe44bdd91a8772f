"""Draws the README's table of steps as its picture. It measures nothing."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from larl.experiments.figures.drawing import COLORS, STYLE

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\| \[(.+?)\]\S+ \| ([\d,]+) \|[^|]+\| ([\d,]+) \| (\S+?):", re.MULTILINE)


def draw_steps(rows):
    figure = Figure((7.5, 0.8 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    names, ours, theirs, methods = zip(*rows, strict=True)
    ours, theirs = ([int(x.replace(",", "")) for x in column] for column in (ours, theirs))
    axes.hlines(names, ours, theirs, color="#bbbbbb")
    axes.plot(ours, names, "o", color=COLORS[0], label="larl")
    axes.plot(theirs, names, "s", color=COLORS[1], label="Published method")
    for index, method in enumerate(methods):
        axes.annotate(method, (theirs[index], index), (7, -3), textcoords="offset points")
    axes.set(xscale="log", xlabel="Environment steps", xlim=(100, 10 * max(theirs)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.invert_yaxis()
    figure.legend(loc="outside upper right", ncols=2)
    return figure


if __name__ == "__main__":
    with rc_context(STYLE):
        rows = ROW.findall((ROOT / "README.md").read_text(encoding="utf-8"))
        draw_steps(rows).savefig(ROOT / "docs" / "steps.png", dpi=130)
