"""Runs many trials, storing each result so that none is ever repeated."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from larl.arguments import require_integer
from larl.errors import LarlError
from larl.experiments.comparison import TABLE_FILES, Comparison, Group
from larl.experiments.executors import run_locally, run_on_cluster
from larl.experiments.trial import Trial, TrialResult
from larl.storage import read_text, write_atomically

type ProgressCallback = Callable[[int, int], None]  # (completed runs, total runs)

_RESULT_ADAPTER = TypeAdapter(TrialResult)


def prepare_output_directory(out: str | os.PathLike[str], files: Iterable[str]) -> Path:
    """Create the output directory, unless tables or `files` would overwrite unrelated files."""
    directory = Path(out).expanduser()
    if not (directory / "outcomes").is_dir():
        for name in (*TABLE_FILES, *files):
            if (directory / name).exists():
                raise LarlError(f"{directory / name} would be overwritten. Choose another path.")
    try:
        (directory / "outcomes").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LarlError(
            f"Cannot create {directory}: {error.strerror}. Choose another path."
        ) from error
    return directory


def run_sweep(
    trials: Sequence[Trial],
    directory: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: ProgressCallback | None = None,
) -> Comparison:
    """A failed run is not stored, so the next sweep in the directory retries it."""
    if workers is not None and scheduler is not None:
        raise LarlError("Give a number of local workers or a scheduler, not both.")
    workers = None if workers is None else require_integer("workers", workers, 1)
    distinct = {trial.key: trial for trial in trials}
    paths = {key: directory / "outcomes" / f"{key}.json" for key in distinct} if directory else {}
    results = {key: result for key, path in paths.items() if (result := read_result(path))}
    reused = len(results)
    report_progress = on_progress or (lambda done, total: None)
    report_progress(len(results), len(distinct))
    if pending := [trial for key, trial in distinct.items() if key not in results]:
        finished = (
            run_on_cluster(pending, scheduler) if scheduler else run_locally(pending, workers)
        )
        with closing(finished):
            for trial, result in finished:
                results[trial.key] = result
                if directory is not None and result.error is None:
                    write_atomically(paths[trial.key], _RESULT_ADAPTER.dump_json(result))
                report_progress(len(results), len(distinct))
    errors = [results[key].error for key in distinct]
    if all(errors):
        raise LarlError(f"Every run failed. The first: {errors[0]}")
    groups: dict[tuple[str, str, str], Group] = {}
    for trial in trials:
        names = trial.task.name, trial.arm.method, trial.arm.advice
        group = groups.setdefault(names, Group(*names, {}, trial.config))
        group.runs[trial.seed] = results[trial.key]
    comparison = Comparison(list(groups.values()), reused, directory)
    if directory is not None:
        comparison.write_tables(directory)
    return comparison


def read_result(file: Path) -> TrialResult | None:
    """None if the file is missing or corrupt; the run is then repeated."""
    try:
        result = _RESULT_ADAPTER.validate_json(read_text(file))
    except LarlError, ValidationError:
        return None
    return result if result.curve else None
