"""`larl train`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from larl.cli.arguments import GammaOption, LlmBudgetOption, TaskArgument
from larl.cli.compiling import explain_compilation
from larl.cli.interrupts import handle_interrupts
from larl.cli.model_options import ModelOptions, add_model_options
from larl.cli.output import JsonFlag, print_diagnostic, print_json, print_text, show_progress
from larl.cli.run_directory import reserve_run_directory
from larl.errors import LarlError
lazy from larl.cli.progress_printer import ProgressPrinter, format_result
lazy from larl.training.loading import load_model
lazy from larl.training.stored_task import evaluate_run
lazy from larl.training.train import train
lazy from larl.training.vector.sub_envs import vectorize_task
lazy from larl.worlds.catalog import find_task

_METHOD = "plan (the default), paper or deep; or a baseline, q-learning or q-events."
_ADVICE = "right, wrong or another of the task's; none; a DFA file; or an LTLf formula. Repeatable."
_OPTION = "A setting of the agent. Repeatable."
_WORLD_MODEL = "Start from the world model in this directory, or from that of the run there."
_NUM_ENVS = "Copies of the environment, each in a process of its own."
_TENSORBOARD = "Also write a log for TensorBoard."
_EVAL_EPISODES = "Evaluation episodes, where no exact value is known."


@add_model_options
def run_command(
    task_name: TaskArgument,
    method: Annotated[str | None, Option(metavar="NAME", help=_METHOD)] = None,
    advice: Annotated[list[str] | None, Option(metavar="A", help=_ADVICE)] = None,
    steps: Annotated[int | None, Option(help="An exact count. Default: until converged.")] = None,
    max_steps: Annotated[int, Option(help="The step limit, without --steps.")] = 1_000_000,
    seed: Annotated[int, Option(help="The same seed gives the same run.")] = 0,
    gamma: GammaOption = 0.99,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: new, under runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    option: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help=_OPTION)] = None,
    eval_episodes: Annotated[int, Option(min=0, metavar="N", help=_EVAL_EPISODES)] = 50,
    world_model: Annotated[Path | None, Option(metavar="DIR", help=_WORLD_MODEL)] = None,
    num_envs: Annotated[int, Option(min=1, max=256, metavar="N", help=_NUM_ENVS)] = 1,
    tensorboard: Annotated[Path | None, Option(metavar="DIR", help=_TENSORBOARD)] = None,
    llm_budget: LlmBudgetOption = 3,
    as_json: JsonFlag = False,
    *,
    model: ModelOptions,
) -> None:
    """Learn a policy and a reward machine for a task."""
    task = find_task(task_name)
    printer = ProgressPrinter(print_diagnostic if as_json else print_text)
    printer.write_line(f"{task.name}: {task.sentence}\n" if task.sentence else f"{task.name}\n")
    with (
        reserve_run_directory(out, task.name, reuse=resume or overwrite) as directory,
        explain_compilation(),
        handle_interrupts() as raise_if_interrupted,
        show_progress("Steps", steps) as update_progress,
    ):

        def on_progress(step: int) -> None:
            raise_if_interrupted()
            update_progress(step)

        run = train(
            task if num_envs == 1 else vectorize_task(task, num_envs),
            llm=model.build_model(),
            prompting=model.build_prompting(),
            advice=advice or None,
            llm_budget=llm_budget,
            method=method,
            options=dict(map(_parse_option, option or ())),
            world_model=load_model(world_model) if world_model else None,
            steps=steps,
            max_steps=max_steps,
            gamma=gamma,
            seed=seed,
            out=directory,
            resume=resume,
            overwrite=overwrite,
            tensorboard=tensorboard,
            on_event=printer.print_event,
            on_progress=on_progress,
        )
    result = evaluate_run(run, task, eval_episodes) if run.exact is None and eval_episodes else None
    if as_json:
        evaluation = result and result.to_json()
        print_json({**run.summary(), "evaluation": evaluation, "out": str(run.folder)})
    else:
        print_text("\n" + format_result(run, result, run.folder or directory))


def _parse_option(text: str) -> tuple[str, Any]:
    key, separator, value = text.partition("=")
    if not separator:
        raise LarlError(f"--option {text} has no value. Write it as KEY=VALUE.")
    try:
        return key, json.loads(value)
    except ValueError, RecursionError:
        return key, value
