"""`larl eval`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from larl.cli.arguments import RunArgument, check_overwrite
from larl.cli.compiling import explain_compilation
from larl.cli.output import JsonFlag, print_json, print_text
from larl.errors import LarlError
lazy from larl.cli.progress_printer import format_evaluation, format_exact_value
lazy from larl.report.animation import save_animation
lazy from larl.training.loading import load_run
lazy from larl.training.stored_task import compute_exact_value, evaluate_run, load_stored_task
lazy from larl.worlds.catalog import find_task

_TASK = "The task file, if it names code. Built-in tasks, maps and MiniGrid need none."
_VIDEO = "Write a GIF of the first episode, beside the reward machine."


def run_command(
    directory: RunArgument,
    task_name: Annotated[str | None, Option("--task", metavar="FILE", help=_TASK)] = None,
    episodes: Annotated[int, Option(help="The number of evaluation episodes.")] = 100,
    seed: Annotated[int | None, Option(help="Default: the run's seed plus one.")] = None,
    video: Annotated[Path | None, Option(metavar="FILE", help=_VIDEO)] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the --video file.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Evaluate a run's policy on new episodes, and print its exact value where that is known."""
    check_overwrite(video, overwrite)
    run = load_run(directory)
    task = load_stored_task(run) if task_name is None else find_task(task_name)
    if task is None:
        raise LarlError(
            f"The run in {directory} used a custom environment, and larl imports no code that a "
            "run directory names. Name the task file with --task, or call larl.evaluate in Python."
        )
    if video is not None:
        save_animation(run, video, task, seed=seed, overwrite=True)
    evaluation = evaluate_run(run, task, episodes, seed)
    with explain_compilation():
        exact = compute_exact_value(run, task)
    if as_json:
        print_json({"task": task.name, **evaluation.to_json(), "exact": exact and exact.to_json()})
        return
    print_text(f"{task.name}, after {run.steps:,} steps of training")
    print_text(format_evaluation(evaluation))
    if exact is not None:
        print_text(format_exact_value(exact))
    if video is not None:
        print_text(f"Wrote {video}.")
