"""A run directory: a checkpoint and a policy to load, and readable copies of the rest."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from larl.automata import write_traces
from larl.automata.formats.drawing import can_draw
from larl.errors import LarlError
from larl.storage import write_atomically
from larl.training.methods import METHODS
from larl.training.result import RunResult
from larl.training.storage.lock import lock_directory
from larl.training.storage.run_file import CHECKPOINT, PRIOR_MODEL, load_checkpoint, save_checkpoint
lazy from larl.training.curve_plot import render_curve_svg

REPORT = "report.html"
REPLACEMENT = "unfinished-replacement"
DRIFTED = "changed-environment"
POLICY_FILES = tuple({method.policy_file: None for method in METHODS.values()})
# These are slow to write, so only the end of a run does.
FINAL_FILES = ("traces.jsonl", "machine.svg", "curve.svg", REPORT)
FILES = (
    *(CHECKPOINT, PRIOR_MODEL, *POLICY_FILES, "settings.json", "summary.json", "machine.json"),
    *("transcript.json", "events.jsonl", *FINAL_FILES),
)


@contextmanager
def open_run_directory(
    path: str | os.PathLike[str], resume: bool = False, overwrite: bool = False
) -> Iterator[RunDirectory]:
    """The directory, locked against other writers from before its run is read."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise LarlError(f"out is {path!r:.80}. Give the path of a directory.")
    if resume and overwrite:
        raise LarlError("resume keeps the old run and overwrite replaces it. Choose one.")
    path = Path(path).expanduser().absolute()
    # The writer of a run also writes these subdirectories, so they share its lock.
    is_nested = path.name in (REPLACEMENT, DRIFTED) and (path.parent / CHECKPOINT).exists()
    with lock_directory(path.parent if is_nested else path):
        yield RunDirectory(path, resume, overwrite)


class RunDirectory:
    """No file of the run is written or removed until there are steps to save."""

    def __init__(self, path: Path, resume: bool = False, overwrite: bool = False) -> None:
        self.path = path
        has_run = (self.path / CHECKPOINT).exists()
        self.saved = load_checkpoint(self.path, RunResult) if resume and has_run else None
        self._overwrite = overwrite
        self._replaces_run = overwrite and has_run
        # A process killed during its first checkpoint leaves a policy and nothing else.
        self._replaceable_files = (*POLICY_FILES, PRIOR_MODEL) if resume else ()
        self._is_prepared = False
        self._check_no_conflict()

    @cached_property
    def staging(self) -> RunDirectory:
        """Where the run is kept until it finishes, since one that fails must replace nothing."""
        return RunDirectory(self.path / REPLACEMENT, overwrite=True) if self._replaces_run else self

    @property
    def destination(self) -> RunDirectory:
        """Where the finished run goes. A resumed replacement overwrites the old run."""
        is_replacement = self.saved and self.path.name == REPLACEMENT
        if is_replacement and (self.path.parent / CHECKPOINT).exists():
            return RunDirectory(self.path.parent, overwrite=True)
        return self

    def write_checkpoint(self, run: RunResult) -> None:
        if not self._is_prepared:
            self._check_no_conflict()
            self._remove_files(FINAL_FILES if self.saved else FILES)
            self._is_prepared = True
        save_checkpoint(run, self.path)
        self._write_json("settings", run.settings.to_json())
        self._write_json("summary", run.summary())
        run.machine.save(self.path / "machine.json")
        run.transcript.save(self.path / "transcript.json")
        lines = (json.dumps({"version": 1, **asdict(event)}) + "\n" for event in run.events)
        write_atomically(self.path / "events.jsonl", lines)

    def write_run(self, run: RunResult) -> None:
        self.write_checkpoint(run)
        write_traces(self.path / "traces.jsonl", run.history.to_sample().iter_traces())
        write_atomically(self.path / "curve.svg", render_curve_svg(run))
        if can_draw(run.machine):
            run.machine.save(self.path / "machine.svg")
        if self._replaces_run and (self.path / REPLACEMENT).is_dir():
            self.staging._remove_files(FILES)
            with suppress(OSError):  # It holds a file of the user's.
                self.staging.path.rmdir()

    def restore_saved_run(self) -> None:
        """Undo the checkpoints written since the resume."""
        if self.saved is not None and self._is_prepared:
            self.write_run(self.saved)

    def _check_no_conflict(self) -> None:
        existing = (name for name in FILES if os.path.lexists(self.path / name))
        conflicts = [name for name in existing if name not in self._replaceable_files]
        if not conflicts or self._overwrite or self.saved is not None:
            return
        if CHECKPOINT in conflicts:
            raise LarlError(
                f"{self.path} already holds a run. Continue it (resume=True, --resume), replace "
                "it (overwrite=True, --overwrite), or choose another directory."
            )
        raise LarlError(
            f"{self.path} holds no run, but has a {conflicts[0]} that a run would replace. Choose "
            "another directory, or allow it (overwrite=True, --overwrite)."
        )

    def _remove_files(self, names: Sequence[str]) -> None:
        partial_files = [*self.path.glob(f".{name}.*.partial") for name in FILES]
        try:
            for file in (*(self.path / name for name in names), *partial_files):
                file.unlink(missing_ok=True)
        except OSError as error:
            raise LarlError(f"Cannot replace {file}: {error.strerror}. Move it away.") from error

    def _write_json(self, kind: str, document: dict[str, Any]) -> None:
        text = json.dumps({"kind": kind, "version": 1, **document}, indent=1)
        write_atomically(self.path / f"{kind}.json", text + "\n")
