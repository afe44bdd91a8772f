"""`larl.reproduce`: the paper's six result figures, and a test of each of its claims."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from larl.arguments import require_integer
from larl.errors import LarlError
from larl.experiments.api import FIGURE_FORMATS, list_seeds
from larl.experiments.arms import as_list
from larl.experiments.claims import (
    CLOSED_LOOP,
    COMPATIBLE,
    NO_ADVICE,
    OPEN_LOOP,
    Claim,
    evaluate_claims,
)
from larl.experiments.comparison import Comparison
from larl.experiments.serialization import serialize_task
from larl.experiments.sweep import ProgressCallback, prepare_output_directory, run_sweep
from larl.experiments.tables import format_markdown_table, records_to_csv, replace_nonfinite
from larl.experiments.trial import Arm, Trial, TrialConfig
from larl.llm import Recorded
from larl.storage import write_atomically
from larl.training.methods import find_method
from larl.worlds.builtin.replies import format_recorded_reply
from larl.worlds.task import Task
lazy from larl.experiments.figures.drawing import save_figure
lazy from larl.experiments.figures.paper import draw_paper_figure

CAVEAT = (
    "The worlds, the advice and the settings are reconstructions from the paper's text, and the "
    "model's replies are scripted."
)
# The name of each case study's compatible advice. The paper's for Case Study 1 stops at J.
_CASE_STUDIES = {"traffic-1": "weak", "traffic-2": "right"}
# By number: the task, the title, and the loop that the incompatible advice runs in.
_FIGURES = {
    11: ("traffic-1", "Case Study 1", CLOSED_LOOP),
    14: ("traffic-2", "Case Study 2", CLOSED_LOOP),
    16: ("traffic-1", "Case Study 1, open loop", OPEN_LOOP),
    17: ("traffic-1", "Case Study 1, closed loop", CLOSED_LOOP),
    18: ("traffic-2", "Case Study 2, open loop", OPEN_LOOP),
    19: ("traffic-2", "Case Study 2, closed loop", CLOSED_LOOP),
}
_FILES = (
    "claims.csv",
    "claims.md",
    *(f"figure-{number}.{kind}" for number in _FIGURES for kind in FIGURE_FORMATS),
)


@dataclass(frozen=True, repr=False)
class Reproduction:
    """What `reproduce` returns. `str()` gives both tables."""

    comparison: Comparison
    claims: list[Claim]

    def format_claims(self) -> str:
        rows = [(c.task, c.method, c.claim, c.evidence, c.verdict) for c in self.claims]
        return format_markdown_table(("Task", "Method", "Claim", "Measured [95%]", "Verdict"), rows)

    def to_json(self) -> dict[str, Any]:
        claims = [replace_nonfinite(claim.to_record()) for claim in self.claims]
        return {"caveat": CAVEAT, "claims": claims, **self.comparison.to_json()}

    def __repr__(self) -> str:
        return f"{self.comparison.format_table()}\n\n{self.format_claims()}"

    _repr_markdown_ = __repr__


def reproduce(
    out: str | os.PathLike[str] | None = None,
    *,
    runs: int = 5,
    window: int = 10,
    steps: int = 50_000,
    beside: str | Sequence[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: ProgressCallback | None = None,
) -> Reproduction:
    """Run both case studies with `method="paper"`, and write figures and tables to `out`.

    Args:
        runs: Seeds for each curve.
        window: Episodes in the rolling mean of the reward.
        steps: The length of each run.
        beside: Further methods, such as "plan", to put in the tables.

    The other arguments are those of `compare`.
    """
    seeds = list_seeds(require_integer("runs", runs, 1))
    window, steps = require_integer("window", window, 1), require_integer("steps", steps, 1)
    plotted = TrialConfig(steps, stop_when_solved=False, keep_returns=True)
    trials = [
        Trial(task, arm, seed, plotted if method == "paper" else TrialConfig(steps))
        for task in map(serialize_task, _CASE_STUDIES)
        for method in dict.fromkeys(["paper", *as_list(beside)])
        for arm in _make_arms(task.load_task(), method)
        for seed in seeds
    ]
    directory = None if out is None else prepare_output_directory(out, _FILES)
    comparison = run_sweep(trials, directory, workers, scheduler, on_progress)
    studies = groupby(comparison.groups, key=lambda group: (group.task, group.method))
    claims = [*evaluate_claims({group.advice: group for group in groups}) for _, groups in studies]
    reproduction = Reproduction(comparison, claims)
    if directory is not None:
        _write_outputs(reproduction, directory, window)
    return reproduction


def _make_arms(task: Task, method: str) -> list[Arm]:
    """The advice arrives as scripted replies, so that the re-prompting loop is exercised."""
    if find_method(method).inference is None:
        raise LarlError(f"{method} takes no advice, so the claims do not apply. Use larl compare.")
    compatible, incompatible = (
        format_recorded_reply("A scripted reply with the paper's advice.", task.advice[name])
        for name in (_CASE_STUDIES[task.name], "wrong")
    )
    return [
        Arm(method, COMPATIBLE, llm=Recorded([compatible])),
        Arm(method, CLOSED_LOOP, llm=Recorded([incompatible, compatible])),
        Arm(method, OPEN_LOOP, llm=Recorded([incompatible, compatible]), llm_budget=0),
        Arm(method, NO_ADVICE),
    ]


def _write_outputs(reproduction: Reproduction, directory: Path, window: int) -> None:
    records = [claim.to_record() for claim in reproduction.claims]
    write_atomically(directory / "claims.csv", records_to_csv(records))
    write_atomically(directory / "claims.md", f"{reproduction.format_claims()}\n\n{CAVEAT}\n")
    for number, (task, title, loop) in _FIGURES.items():
        groups = [
            group
            for group in reproduction.comparison.groups
            if (group.task, group.method) == (task, "paper") and group.finished
            if group.advice in (COMPATIBLE, loop, NO_ADVICE)
        ]
        if groups:
            figure = draw_paper_figure(f"Figure {number}, reconstructed: {title}", groups, window)
            save_figure(figure, directory / f"figure-{number}", FIGURE_FORMATS)
