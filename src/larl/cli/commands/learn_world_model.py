"""`larl learn-world-model`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from larl.cli.arguments import TaskArgument
from larl.cli.compiling import explain_compilation
from larl.cli.output import JsonFlag, print_json, print_text, show_progress
lazy from larl.training.learn_world_model import learn_world_model
lazy from larl.training.transfer.model import check_model_directory


def run_command(
    task: TaskArgument,
    out: Annotated[Path, Option(metavar="DIR", help="The directory for the model.")],
    steps: Annotated[int, Option(help="The number of environment steps.")] = 2_000,
    seed: Annotated[int, Option(help="The same seed gives the same model.")] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in --out.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Learn an environment's dynamics and labels, with no reward and no task."""
    check_model_directory(out, overwrite)
    with explain_compilation(), show_progress("Steps", steps) as update_progress:
        model = learn_world_model(task, steps=steps, seed=seed, on_progress=update_progress)
    model.save(out, overwrite)
    if as_json:
        print_json({"kind": model.kind, **asdict(model.info), "out": str(out)})
    else:
        print_text(f"{model}\nSaved in {out}.")
