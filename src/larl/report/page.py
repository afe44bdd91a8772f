"""Fills the page's template. It escapes all text; only pictures drawn by larl go in as they are."""

import json
import os
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from larl.automata import quote_name
from larl.automata.formats.pictures import can_draw
from larl.inference.hypothesis.finding_text import describe_finding
from larl.report.hypotheses import list_hypotheses
from larl.report.route import draw_route
from larl.storage import write_atomically
from larl.training.curve_picture import MARKS, render_curve_svg
from larl.training.origin import load_stored_task
from larl.training.run import STOP_REASONS, Run
from larl.training.storage.checkpoint import load_run
from larl.training.storage.directory import REPORT


def write_report(folder: str | os.PathLike[str]) -> Path:
    """Write `report.html` into a run folder, and return its path."""
    page = Path(folder).expanduser() / REPORT
    # A model's reply can hold half of a surrogate pair, which UTF-8 cannot.
    write_atomically(page, render(load_run(folder)).encode(errors="backslashreplace"))
    return page


def render(run: Run) -> str:
    templates = Environment(
        loader=PackageLoader("larl.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["can_draw"] = can_draw
    templates.filters |= {"count": "{:,}".format, "number": "{:.4g}".format, "runs": _runs}
    task = load_stored_task(run)
    return templates.get_template("report.html").render(
        run=run,
        stop_reason=STOP_REASONS[run.stopped],
        curve=render_curve_svg(run),
        colours={kind: colour for kind, (_, colour) in MARKS.items()},
        route=draw_route(run, task, task.grid) if task and task.grid else None,
        describe_finding=describe_finding,
        hypotheses=list_hypotheses(run),
        settings=json.dumps(run.settings.to_json(), indent=2, ensure_ascii=False),
    )


def _runs(labels: Iterable[Iterable[str]]) -> list[tuple[str, int]]:
    """Each stretch of equal labels, as its names and its length."""
    stretches = groupby(map(sorted, labels))
    return [(", ".join(map(quote_name, names)), len(list(steps))) for names, steps in stretches]
