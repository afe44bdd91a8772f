"""The results of a sweep, grouped by task, method and advice."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from larl.experiments.estimates import Estimate, estimate_median
from larl.experiments.tables import format_markdown_table, records_to_csv, replace_nonfinite
from larl.experiments.trial import TrialConfig, TrialResult
from larl.storage import write_atomically

TABLE_FILES = ("runs.csv", "curves.csv", "summary.csv", "summary.md")
_COLUMNS = ("Task", "Method", "Advice", "Solved", "Median steps [95%]", "Resets", "Final score")


@dataclass(frozen=True)
class Group:
    """The runs of one task, method and advice, by seed."""

    task: str
    method: str
    advice: str
    runs: dict[int, TrialResult]
    config: TrialConfig

    @property
    def key(self) -> dict[str, str]:
        return {"task": self.task, "method": self.method, "advice": self.advice}

    @property
    def finished(self) -> list[TrialResult]:
        return [run for run in self.runs.values() if run.error is None]

    @property
    def measure(self) -> str | None:
        return next((run.measure for run in self.finished), None)

    @property
    def has_threshold(self) -> bool:
        """Whether "solved" is defined, which requires an exact model or a target."""
        return self.measure == "share of optimum" or self.config.target is not None

    @property
    def steps(self) -> list[float]:
        """Steps to solve, by seed; infinite for a run that was unsolved or failed."""
        return [math.inf if run.solved_at is None else run.solved_at for run in self.runs.values()]

    @property
    def solved(self) -> int:
        return sum(map(math.isfinite, self.steps))

    @cached_property
    def median_steps(self) -> Estimate:
        return estimate_median(self.steps) if self.has_threshold else Estimate()

    @cached_property
    def final_score(self) -> Estimate:
        scores = [run.curve[-1][1] for run in self.finished]
        return estimate_median(scores) if scores else Estimate()


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns. `str()` gives the table, and the properties give tidy records."""

    groups: list[Group]
    reused: int  # the number of runs that were already in the output directory
    folder: Path | None

    @property
    def runs(self) -> list[dict[str, Any]]:
        """One record for each run."""
        return [
            {
                **group.key,
                "seed": seed,
                "solved_at": run.solved_at,
                "resets_to_solve": run.resets_to_solve,
                "steps": run.steps,
                "resets": run.resets,
                "measure": run.measure,
                "final_score": run.curve[-1][1] if run.curve else None,
                "machine_states": run.states,
                "model_calls": run.model_calls,
                "advice_refuted": run.refuted,
                "error": run.error,
            }
            for group, seed, run in self._iter_runs()
        ]

    @property
    def summary(self) -> list[dict[str, Any]]:
        """One record for each task, method and advice."""
        return [
            {
                **group.key,
                "runs": len(group.runs),
                "solved": group.solved if group.has_threshold else None,
                "failed": len(group.runs) - len(group.finished),
                **group.median_steps.to_record("median_steps"),
                "measure": group.measure,
                **group.final_score.to_record("final_score"),
            }
            for group in self.groups
        ]

    @property
    def failures(self) -> list[str]:
        return [
            f"{group.task}, {group.method}, advice {group.advice}, seed {seed}: {run.error}"
            for group, seed, run in self._iter_runs()
            if run.error is not None
        ]

    def format_table(self) -> str:
        return format_markdown_table(_COLUMNS, map(_format_row, self.groups))

    def to_json(self) -> dict[str, Any]:
        return {
            "folder": self.folder and str(self.folder),
            "reused": self.reused,
            "summary": [replace_nonfinite(record) for record in self.summary],
            "runs": self.runs,
        }

    def write_tables(self, directory: Path) -> None:
        markdown = self.format_table() + "\n"
        points = [
            {**group.key, "seed": seed, "step": step, "measure": run.measure, "score": score}
            for group, seed, run in self._iter_runs()
            for step, score in run.curve
        ]
        texts = [*map(records_to_csv, (self.runs, points, self.summary)), markdown]
        for name, text in zip(TABLE_FILES, texts, strict=True):
            write_atomically(directory / name, text)

    def __repr__(self) -> str:
        return "\n\n".join(
            [self.format_table(), *(f"First failure: {one}" for one in self.failures[:1])]
        )

    _repr_markdown_ = format_table

    def _iter_runs(self) -> Iterator[tuple[Group, int, TrialResult]]:
        return ((group, *run) for group in self.groups for run in group.runs.items())


def _format_row(group: Group) -> list[str]:
    failed = len(group.runs) - len(group.finished)
    solved = f"{group.solved}/{len(group.runs)}" if group.has_threshold else "no target"
    resets = estimate_median([run.resets_to_solve or math.inf for run in group.runs.values()])
    exact = group.measure == "share of optimum"
    return [
        *group.key.values(),
        solved + (f", {failed} failed" if failed else ""),
        group.median_steps.format_interval(",.0f") if group.has_threshold else "",
        f"{resets.value:,.0f}" if math.isfinite(resets.value) else "",
        group.final_score.format_interval(".0%" if exact else ".3g") if group.finished else "",
    ]
