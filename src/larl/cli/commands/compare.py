"""`larl compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from larl.cli import sweeps
from larl.cli.arguments import GammaOption, LlmBudgetOption
from larl.cli.model_options import ModelOptions, add_model_options
from larl.cli.output import JsonFlag, format_json, print_text
lazy from larl.experiments import compare
lazy from larl.training.loading import load_model

_METHODS = "Repeat it, or use commas. By default, all that suit the task, baselines included."
_ADVICE = (
    "A task's named advice, a file, an LTLf formula, none, true-machine, recorded or llm. "
    "Repeat it, or separate names with commas. By default right, none and true-machine."
)
_WORLD_MODEL = "Adds the method transfer, which starts from the world model or run in DIR."
_LOG = "Adds the method offline, which trains on growing subsets of this log."
_TARGET = "With no exact model: the mean return that counts as solved."


@add_model_options
def run_command(
    tasks: Annotated[list[str], Argument(help="Built-in names, task files or Gymnasium ids.")],
    method: Annotated[list[str] | None, Option(help=_METHODS, metavar="NAME")] = None,
    advice: Annotated[list[str] | None, Option(help=_ADVICE)] = None,
    seeds: Annotated[int, Option(help="Runs of each combination.")] = 5,
    first_seed: Annotated[int, Option(help="The seed of the first run.")] = 0,
    steps: Annotated[int, Option(help="A run not solved by this step is unsolved.")] = 200_000,
    out: sweeps.OutputOption = Path("runs/compare"),
    stop_when_solved: Annotated[bool, Option(help="Or continue until --steps.")] = True,
    target: Annotated[float | None, Option(help=_TARGET)] = None,
    episodes: Annotated[int, Option(help="With no exact model: episodes per evaluation.")] = 20,
    world_model: Annotated[Path | None, Option(metavar="DIR", help=_WORLD_MODEL)] = None,
    log: Annotated[Path | None, Option(metavar="PATH", help=_LOG)] = None,
    gamma: GammaOption = 0.99,
    workers: sweeps.WorkersOption = None,
    scheduler: sweeps.SchedulerOption = None,
    as_json: JsonFlag = False,
    llm_budget: LlmBudgetOption = 3,
    *,
    model: ModelOptions,
) -> None:
    """Compare methods and advice over many seeds."""
    llm = model.build_model()
    with sweeps.show_sweep_progress() as update_progress:
        comparison = compare(
            tasks,
            methods=_split_commas(method),
            advice=_split_commas(advice) or None,
            seeds=range(first_seed, first_seed + seeds),
            steps=steps,
            out=out,
            world_model=load_model(world_model) if world_model else None,
            log=log,
            llm=llm,
            llm_budget=llm_budget,
            prompting=None if llm is None else model.build_prompting(),
            gamma=gamma,
            episodes=episodes,
            target=target,
            stop_when_solved=stop_when_solved,
            workers=workers,
            scheduler=scheduler,
            on_progress=update_progress,
        )
    print_text(format_json(comparison.to_json()) if as_json else comparison.format_table())
    sweeps.print_sweep_diagnostics(comparison)


def _split_commas(values: list[str] | None) -> list[str]:
    """A comma in a file name or in a formula with quoted names is not a separator."""
    return [
        part.strip()
        for value in values or ()
        for part in ([value] if '"' in value or value.endswith(".json") else value.split(","))
    ]
