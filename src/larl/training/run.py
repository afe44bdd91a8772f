"""What training returns: a `RunResult` that can save and display itself."""

import os
from html import escape
from typing import Any

from larl.training.result import STOP_REASONS, RunResult
from larl.training.storage.directory import open_run_directory
lazy from larl.training.curve_plot import render_curve_svg
lazy from larl.training.export import export_transitions

__all__ = ["STOP_REASONS", "Run"]


class Run(RunResult):
    """A policy and a reward machine, with all that they were learned from."""

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a run directory, which loads and resumes like one from `out`."""
        with open_run_directory(folder, overwrite=overwrite) as directory:
            directory.write_run(self)

    def export_transitions(self, path: str | os.PathLike[str] | None = None) -> Any:
        """The transitions as a `pyarrow.Table`, also written to a .csv or .parquet `path`."""
        return export_transitions(self, path)

    def _repr_html_(self) -> str:
        machine = self.machine._repr_svg_() or f"<pre>{escape(str(self.machine))}</pre>"
        return (
            f"<p><b>{escape(self.settings.env)}</b> {escape(self.settings.task)}<br>"
            f"Stopped at step {self.steps:,}: {STOP_REASONS[self.stopped]}.</p>"
            f'<div style="background: white; overflow-x: auto">{machine}<br>'
            f"{render_curve_svg(self)}</div>"
        )
